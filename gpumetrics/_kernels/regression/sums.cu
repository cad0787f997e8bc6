// One launch validates and reduces regression data, tall or wide, and adds it to a state.
//
// A block covers `width` neighbouring outputs (blockIdx.x) of a strip of rows (blockIdx.y), and a
// thread stays on one output. The last strip to finish merges the strips' sums in a fixed order.
#include "_kernels/shared/grid_sum.cuh"
#include "_kernels/regression/runs.cuh"
#include "_kernels/regression/sums.cuh"

constexpr int BLOCK = 256;
constexpr int RESIDENT_BLOCKS = 3;  // left to choose, the compiler spills to fit in more

// A thread's place in its block, and the entries that it reads.
struct Lane {
  int width, height, row;
  int64 output, first_row, row_step;
  bool is_active;

  __device__ Lane(int width, int64 outputs)
      : width(width),
        height(BLOCK / width),
        row(threadIdx.x / width),
        output((int64)blockIdx.x * width + threadIdx.x % width),
        first_row((int64)blockIdx.y * height + row),
        row_step((int64)gridDim.y * height),
        is_active(row < height && output < outputs) {}
};

// `is_typed`: the true and the predicted values are both of type T.
template <typename T, typename Sums>
__device__ void scan(const Samples& samples, bool is_typed, const Lane& lane, const Faults& faults,
                     Sums& sums) {
  int64 row = lane.first_row;
  if constexpr (Sums::IS_MEMORY_BOUND) {
    const View& weights = samples.weights;
    const bool are_weights_typed =
        !weights.given() || weights.dtype == DTYPE_FLOAT32 || weights.dtype == DTYPE_FLOAT64;
    if (is_typed && are_weights_typed && !samples.has_ignore_index) {
      row = Runs<T>(samples, lane.output).scan(row, lane.row_step, faults, sums);
    }
  }
  for (; row < samples.rows; row += lane.row_step) {
    const Entry entry = {row, lane.output};
    if (samples.kept(entry)) sums.add(read_sample(samples, entry), faults);
  }
}

template <typename Sums>
__device__ Sums load(const double* column, int64 stride) {
  Sums sums = {};
#pragma unroll
  for (int i = 0; i < Sums::FIELDS; ++i) sums.field[i] = column[i * stride];
  return sums;
}

template <typename Sums>
__device__ void store(const Sums& sums, double* column, int64 stride) {
#pragma unroll
  for (int i = 0; i < Sums::FIELDS; ++i) column[i * stride] = sums.field[i];
}

// Row 0 of the block gets the sums of all its rows. Every thread must call.
template <typename Sums>
__device__ void merge_rows(const Lane& lane, Sums& sums) {
  __shared__ double columns[Sums::FIELDS * BLOCK];
  for (int rows = lane.height; rows > 1; rows = (rows + 1) / 2) {
    const int kept = (rows + 1) / 2;
    if (lane.row >= kept && lane.row < rows) store(sums, columns + threadIdx.x, BLOCK);
    __syncthreads();
    if (lane.row + kept < rows) {
      sums.merge(load<Sums>(columns + threadIdx.x + kept * lane.width, BLOCK));
    }
  }
}

// `table` is (FIELDS, S). With several strips, `scratch` is as in grid_sum.cuh, with room for
// FIELDS × `width` values per block.
template <typename T, typename Sums>
__device__ void reduce(Sums sums, const Samples& samples, bool is_typed, const Faults& faults,
                       int width, double* scratch, double* table) {
  const int64 outputs = samples.entries, table_size = Sums::FIELDS * outputs;
  const Lane lane(width, outputs);
  const bool writes = lane.is_active && lane.row == 0;
  if (lane.is_active) scan<T>(samples, is_typed, lane, faults, sums);
  merge_rows(lane, sums);
  if (gridDim.y > 1) {
    double* partials = scratch + gridDim.x;
    if (writes) store(sums, partials + blockIdx.y * table_size + lane.output, outputs);
    if (!is_last_block(scratch + blockIdx.x, gridDim.y)) return;
    sums = {};
    for (int64 strip = lane.row; lane.is_active && strip < gridDim.y; strip += lane.height) {
      Sums partial = {};
#pragma unroll
      for (int i = 0; i < Sums::FIELDS; ++i) {
        partial.field[i] = take_partial(partials + strip * table_size + i * outputs + lane.output);
      }
      sums.merge(partial);
    }
    merge_rows(lane, sums);
  }
  if (!writes) return;
  sums.merge(load<Sums>(table + lane.output, outputs));
  store(sums, table + lane.output, outputs);
}

// Whether one more resident block leaves these loops enough registers.
template <int TERM, typename T>
constexpr bool FITS_ANOTHER = Totals<TERM>::IS_LIGHT && sizeof(T) == sizeof(float);

template <int TERM, typename T>
__global__ void __launch_bounds__(BLOCK, RESIDENT_BLOCKS + FITS_ANOTHER<TERM, T>)
    term_totals(Samples samples, bool is_typed, Faults faults, int width, double* scratch,
                double* table, double parameter) {
  const Totals<TERM> sums{{}, parameter};
  reduce<T>(sums, samples, is_typed, faults, width, scratch, table);
}

template <int PARTNER, typename T>
__global__ void __launch_bounds__(BLOCK, RESIDENT_BLOCKS - Moments<PARTNER>::CENTRES_BOTH)
    centred_moments(Samples samples, bool is_typed, Faults faults, int width, double* scratch,
                    double* table) {
  const Moments<PARTNER> sums{};
  reduce<T>(sums, samples, is_typed, faults, width, scratch, table);
}
