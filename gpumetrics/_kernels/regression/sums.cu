// One launch validates and reduces regression data, tall or wide, and adds it to a state.
//
// A block covers `width` neighbouring outputs (blockIdx.x) of a strip of rows (blockIdx.y), and a
// thread stays on one output. The last strip to finish merges the strips' sums in a fixed order.
#include "regression/sums.cuh"

constexpr int BLOCK = 256;
constexpr int RESIDENT_BLOCKS = 3;  // left to choose, the compiler spills to fit in more
constexpr int ROWS_IN_FLIGHT = 4;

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

__device__ inline bool is_packed(const View& view) {
  return view.stride[0] == 1 && (uint64)view.data % 16 == 0;
}

// The weights that the unrolled loops take: a branch over all dtypes would bloat them.
__device__ inline bool is_plain(const View& weights) {
  return !weights.given() || weights.dtype == DTYPE_FLOAT32 || weights.dtype == DTYPE_FLOAT64;
}

__device__ inline double plain_weight(const View& weights, int64 row, int64 output) {
  if (!weights.given()) return 1;
  if (weights.dtype == DTYPE_FLOAT64) return weights.at<double>(row, output);
  return widen(weights.at<float>(row, output));
}

// These two scan most of a lane's rows with loads of a known type, and return the first one left.
template <typename T, typename Sums>
__device__ int64 scan_packets(const Samples& samples, const Lane& lane, const Faults& faults,
                              Sums& sums) {
  constexpr int SIZE = Packet<T>::SIZE;
  const int64 packets = samples.rows / SIZE;
  for (int64 packet = lane.first_row; packet < packets; packet += lane.row_step) {
    const Packet<T> truth = static_cast<const Packet<T>*>(samples.truth.data)[packet];
    const Packet<T> pred = static_cast<const Packet<T>*>(samples.pred.data)[packet];
#pragma unroll
    for (int i = 0; i < SIZE; ++i) {
      const double weight = plain_weight(samples.weights, packet * SIZE + i, 0);
      sums.add({{widen(truth.item[i]), 0}, {widen(pred.item[i]), 0}, weight}, faults);
    }
  }
  return packets * SIZE + lane.first_row;
}

template <typename T, typename Sums>
__device__ int64 scan_strided(const Samples& samples, const Lane& lane, const Faults& faults,
                              Sums& sums) {
  const int64 step = lane.row_step;
  int64 row = lane.first_row;
  for (; row + (ROWS_IN_FLIGHT - 1) * step < samples.rows; row += ROWS_IN_FLIGHT * step) {
    T truth[ROWS_IN_FLIGHT], pred[ROWS_IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
      truth[i] = samples.truth.at<T>(row + i * step, lane.output);
      pred[i] = samples.pred.at<T>(row + i * step, 0, lane.output);
    }
#pragma unroll
    for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
      const double weight = plain_weight(samples.weights, row + i * step, lane.output);
      sums.add({{widen(truth[i]), 0}, {widen(pred[i]), 0}, weight}, faults);
    }
  }
  return row;
}

// `is_typed`: the true and the predicted values are both of type T.
template <typename T, typename Sums>
__device__ void scan(const Samples& samples, bool is_typed, const Lane& lane, const Faults& faults,
                     Sums& sums) {
  int64 row = lane.first_row;
  if constexpr (Sums::IS_MEMORY_BOUND) {
    const bool keeps_all = !samples.mask.given() && !samples.has_ignore_index;
    if (is_typed && keeps_all && is_plain(samples.weights)) {
      row = samples.entries == 1 && is_packed(samples.truth) && is_packed(samples.pred)
                ? scan_packets<T>(samples, lane, faults, sums)
                : scan_strided<T>(samples, lane, faults, sums);
    }
  }
  for (; row < samples.rows; row += lane.row_step) {
    const Entry entry = {row, lane.output};
    if (samples.kept(entry)) sums.add(read_sample(samples, entry), faults);
  }
}

// Volatile, because what other blocks wrote must not come from this one's cache.
template <typename Sums>
__device__ Sums load(const volatile double* column, int64 stride) {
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

// True in the one block per blockIdx.x that calls last, which then sees what the others wrote.
__device__ inline bool is_last_strip(unsigned* finished) {
  __threadfence();
  __syncthreads();
  const bool is_last = threadIdx.x == 0 && atomicAdd(finished + blockIdx.x, 1u) == gridDim.y - 1;
  __threadfence();
  return __syncthreads_or(is_last);
}

// `table` is (FIELDS, S). With several strips, `partials` has room for one table per strip, and
// `finished` holds a zero per blockIdx.x.
template <typename T, typename Sums>
__device__ void reduce(Sums sums, const Samples& samples, bool is_typed, const Faults& faults,
                       int width, double* partials, unsigned* finished, double* table, bool adds) {
  const int64 outputs = samples.entries, table_size = Sums::FIELDS * outputs;
  const Lane lane(width, outputs);
  const bool writes = lane.is_active && lane.row == 0;
  if (lane.is_active) scan<T>(samples, is_typed, lane, faults, sums);
  merge_rows(lane, sums);
  if (gridDim.y > 1) {
    if (writes) store(sums, partials + blockIdx.y * table_size + lane.output, outputs);
    if (!is_last_strip(finished)) return;
    sums = {};
    for (int64 strip = lane.row; lane.is_active && strip < gridDim.y; strip += lane.height) {
      sums.merge(load<Sums>(partials + strip * table_size + lane.output, outputs));
    }
    merge_rows(lane, sums);
  }
  if (!writes) return;
  sums.merge(adds ? load<Sums>(table + lane.output, outputs) : Sums{});
  store(sums, table + lane.output, outputs);
}

template <int TERM, typename T>
__global__ void __launch_bounds__(BLOCK, RESIDENT_BLOCKS)
    term_totals(Samples samples, bool is_typed, Faults faults, int width, double* partials,
                unsigned* finished, double* table, bool adds, double parameter) {
  const Totals<TERM> sums{{}, parameter};
  reduce<T>(sums, samples, is_typed, faults, width, partials, finished, table, adds);
}

template <bool CENTRE_ERRORS, typename T>
__global__ void __launch_bounds__(BLOCK, RESIDENT_BLOCKS)
    centred_moments(Samples samples, bool is_typed, Faults faults, int width, double* partials,
                    unsigned* finished, double* table, bool adds) {
  const Moments<CENTRE_ERRORS> sums{};
  reduce<T>(sums, samples, is_typed, faults, width, partials, finished, table, adds);
}
