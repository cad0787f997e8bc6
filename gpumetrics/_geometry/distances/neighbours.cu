#include "_kernels/shared/common.cuh"

// A block takes TILE rows, and walks along their columns a tile at a time. Its threads form a
// SIDE x SIDE square. Each keeps SHARE x SHARE distances, and a finding for each of its rows.
constexpr int TILE = 64;
constexpr int SIDE = 16;
constexpr int SHARE = TILE / SIDE;
constexpr int THREADS = SIDE * SIDE;
constexpr int DEPTH = SIDE;  // features in shared memory at a time

// As in neighbours.py.
constexpr double FAR = 0x1p1000;
constexpr int IGNORED_BITS = 20;

// The fields of a Pairs, one after the other.
struct Pairs {
  const int64* fields;
  int64 count;

  // Past the end the last row is repeated, and never stored.
  __device__ int64 field(int which, int64 i) const {
    return fields[which * count + min(i, count - 1)];
  }
  __device__ int64 row(int64 i) const { return field(0, i); }
  __device__ int64 begin(int64 i) const { return field(1, i); }
  __device__ int64 end(int64 i) const { return field(2, i); }
};

template <typename T>
__device__ inline T from_lane_above(T value, int offset) {
  return __shfl_down_sync(ALL_LANES, value, offset, SIDE);
}

// A search has a Finding that starts empty. `of_pair` makes that of one pair, `merge` folds one
// into another, and `Finding::above` fetches another lane's.
struct Extremes {
  struct Finding {
    double least = FAR, greatest = 0;

    __device__ Finding above(int offset) const {
      return {from_lane_above(least, offset), from_lane_above(greatest, offset)};
    }
    __device__ void store(double* fields, int64 stride) const {
      fields[0] = least;
      fields[stride] = greatest;
    }
  };

  __device__ Finding of_pair(int64, int64, double distance) const { return {distance, distance}; }

  __device__ void merge(Finding& found, const Finding& other) const {
    found = {fmin(found.least, other.least), fmax(found.greatest, other.greatest)};
  }
};

struct CoreSums {
  int twice_power;

  struct Finding {
    double nearest = FAR, sum = 0;

    __device__ Finding above(int offset) const {
      return {from_lane_above(nearest, offset), from_lane_above(sum, offset)};
    }
    __device__ void store(double* fields, int64 stride) const {
      fields[0] = nearest;
      fields[stride] = sum;
    }
  };

  __device__ Finding of_pair(int64, int64, double distance) const {
    return distance > 0 ? Finding{distance, 1} : Finding{};
  }

  __device__ void merge(Finding& found, const Finding& other) const {
    const bool is_nearer = other.nearest < found.nearest;
    const Finding near = is_nearer ? other : found, far = is_nearer ? found : other;
    found = {near.nearest, near.sum + far.sum * raised(near.nearest / far.nearest)};
  }

  __device__ double raised(double base) const {
    double result = twice_power % 2 ? sqrt(base) : 1;
    for (int exponent = twice_power / 2; exponent; exponent /= 2, base *= base) {
      if (exponent % 2) result *= base;
    }
    return result;
  }
};

struct LightestEdge {
  const double* cores;
  const int64* groups;

  struct Finding {
    double weight = FAR, lower_core = FAR, distance = FAR;
    int64 end = 0;

    __device__ Finding above(int offset) const {
      return {from_lane_above(weight, offset), from_lane_above(lower_core, offset),
              from_lane_above(distance, offset), from_lane_above(end, offset)};
    }
    __device__ void store(double* fields, int64 stride) const {
      fields[0] = weight;
      fields[stride] = lower_core;
      fields[2 * stride] = distance;
      fields[3 * stride] = (double)end;
    }
  };

  __device__ Finding of_pair(int64 row, int64 column, double distance) const {
    if (groups[row] == groups[column]) return {};
    const double mine = cores[row], theirs = cores[column];
    return {fmax(distance, fmax(mine, theirs)), fmin(mine, theirs), distance, column};
  }

  __device__ void merge(Finding& found, const Finding& other) const {
    int64 excess = tie_key(other.weight) - tie_key(found.weight);
    if (excess == 0) excess = tie_key(other.lower_core) - tie_key(found.lower_core);
    if (excess == 0) excess = tie_key(other.distance) - tie_key(found.distance);
    if (excess == 0) excess = other.end - found.end;
    if (excess < 0) found = other;
  }

  // Floats that are not negative order as their bits do.
  __device__ static int64 tie_key(double value) {
    return (__double_as_longlong(value) + (1 << (IGNORED_BITS - 1))) >> IGNORED_BITS;
  }
};

// From this thread's `rows` to its columns, which are every SIDE-th from `first_column` on.
template <bool SQUARED>
__device__ inline void measure_tile(const double* points, int width, const int64 (&rows)[SHARE],
                                    int64 first_column, int64 last_column,
                                    double (&distances)[SHARE][SHARE]) {
  // By point, then feature. Padded against bank conflicts.
  __shared__ double row_values[TILE][DEPTH + 1], column_values[TILE][DEPTH + 1];
  const int down = threadIdx.x / SIDE, across = threadIdx.x % SIDE;
  for (int first = 0; first < width; first += DEPTH) {
    const int depth = min(width - first, DEPTH);
    if (across < depth) {
#pragma unroll
      for (int slot = 0; slot < SHARE; ++slot) {
        const int point = slot * SIDE + down;
        const int64 column = min(first_column + point, last_column);
        row_values[point][across] = points[rows[slot] * width + first + across];
        column_values[point][across] = points[column * width + first + across];
      }
    }
    __syncthreads();
#pragma unroll 2
    for (int feature = 0; feature < depth; ++feature) {
#pragma unroll
      for (int pair = 0; pair < SHARE * SHARE; ++pair) {
        const int i = pair / SHARE, j = pair % SHARE;
        const double gap =
            row_values[i * SIDE + down][feature] - column_values[j * SIDE + across][feature];
        distances[i][j] += SQUARED ? gap * gap : fabs(gap);
      }
    }
    __syncthreads();
  }
}

// `found` is (fields, gridDim.y, rows): the blocks of one strip take its tiles in turn.
template <bool SQUARED, typename Search>
__device__ inline void search_strip(const double* points, int width, Pairs pairs, Search search,
                                    double* found) {
  const int64 strip = (int64)blockIdx.x * TILE, mine = strip + threadIdx.x / SIDE;
  const int64 end = pairs.end(strip + TILE - 1);
  const int across = threadIdx.x % SIDE;
  int64 rows[SHARE];
  typename Search::Finding findings[SHARE];
#pragma unroll
  for (int i = 0; i < SHARE; ++i) rows[i] = pairs.row(mine + i * SIDE);

  for (int64 first = pairs.begin(strip) + (int64)blockIdx.y * TILE; first < end;
       first += (int64)gridDim.y * TILE) {
    double distances[SHARE][SHARE] = {};
    measure_tile<SQUARED>(points, width, rows, first, end - 1, distances);
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
      const int64 from = pairs.begin(mine + i * SIDE), to = pairs.end(mine + i * SIDE);
#pragma unroll
      for (int j = 0; j < SHARE; ++j) {
        const int64 column = first + j * SIDE + across;
        if (column < from || column >= to) continue;
        search.merge(findings[i], search.of_pair(rows[i], column, distances[i][j]));
      }
    }
  }

#pragma unroll
  for (int i = 0; i < SHARE; ++i) {
    for (int offset = SIDE / 2; offset > 0; offset /= 2) {
      search.merge(findings[i], findings[i].above(offset));
    }
    const int64 row = mine + i * SIDE;
    if (across == 0 && row < pairs.count) {
      findings[i].store(found + blockIdx.y * pairs.count + row, gridDim.y * pairs.count);
    }
  }
}

template <bool SQUARED>
__global__ void __launch_bounds__(THREADS)
    find_extremes(const double* points, int width, const int64* pairs, int64 n_rows,
                  double* found) {
  search_strip<SQUARED>(points, width, {pairs, n_rows}, Extremes{}, found);
}

template <bool SQUARED>
__global__ void __launch_bounds__(THREADS)
    sum_core_terms(const double* points, int width, const int64* pairs, int64 n_rows,
                   int twice_power, double* found) {
  search_strip<SQUARED>(points, width, {pairs, n_rows}, CoreSums{twice_power}, found);
}

template <bool SQUARED>
__global__ void __launch_bounds__(THREADS)
    find_lightest_edges(const double* points, int width, const int64* pairs, int64 n_rows,
                        const double* cores, const int64* groups, double* found) {
  search_strip<SQUARED>(points, width, {pairs, n_rows}, LightestEdge{cores, groups}, found);
}
