#include "_geometry/distances/tile_grid.cuh"

// A block takes a tile of TILE x TILE pairs. Its threads form a SIDE x SIDE square, and each
// keeps SHARE x SHARE distances in registers. The tile itself is never stored.
constexpr int SIDE = 16;
constexpr int SHARE = TILE / SIDE;
constexpr int THREADS = SIDE * SIDE;
constexpr int DEPTH = 16;  // features in shared memory at a time
constexpr int CHAIN = 64;  // features per partial sum, where CHAINED

// One side of a tile: up to TILE points of a block that is sorted by cluster.
template <typename T>
struct Side {
  static constexpr int PACK = Packet<T>::SIZE;

  // By feature, then point; later partial sums, by thread. Padded against bank conflicts.
  Packet<T> values[DEPTH][TILE / PACK + 1];
  static_assert(DEPTH >= SIDE);
  int clusters[TILE];  // -1 past the end

  // A thread's points come in packets, interleaved so that a warp reads without bank conflicts.
  __device__ static int point_of(int thread, int slot) {
    return (slot / PACK * SIDE + thread) * PACK + slot % PACK;
  }

  __device__ T& at(int feature, int point) {
    return values[feature][point / PACK].item[point % PACK];
  }

  __device__ void load_clusters(const int* codes, int count) {
    if (threadIdx.x < TILE) clusters[threadIdx.x] = threadIdx.x < count ? codes[threadIdx.x] : -1;
  }

  // `depth` features from `first` on. Past the end the last point is repeated, and never counted.
  __device__ void load(const Packet<T>* points, int count, int width, int first, int depth) {
    const int point = threadIdx.x % TILE;
    const Packet<T>* row = points + ((int64)min(point, count - 1) * width + first) / PACK;
#pragma unroll
    for (int step = 0; step < DEPTH / PACK; step += THREADS / TILE) {
      const int index = step + threadIdx.x / TILE;
      if (index * PACK >= depth) break;
      const Packet<T> packet = row[index];
#pragma unroll
      for (int i = 0; i < PACK; ++i) at(index * PACK + i, point) = packet.item[i];
    }
  }

  __device__ void read(int feature, int thread, T (&mine)[SHARE]) const {
#pragma unroll
    for (int slot = 0; slot < SHARE; slot += PACK) {
      const Packet<T> packet = values[feature][point_of(thread, slot) / PACK];
#pragma unroll
      for (int i = 0; i < PACK; ++i) mine[slot + i] = packet.item[i];
    }
  }

  __device__ void write(int feature, int thread, const T (&mine)[SHARE]) {
#pragma unroll
    for (int slot = 0; slot < SHARE; slot += PACK) {
      Packet<T> packet;
#pragma unroll
      for (int i = 0; i < PACK; ++i) packet.item[i] = mine[slot + i];
      values[feature][point_of(thread, slot) / PACK] = packet;
    }
  }
};

// Within 2 ulp, in three instructions. Squares are zero or normal, because the points are scaled.
__device__ inline float root(float square) {
  return square * rsqrtf(fmaxf(square, cuda::std::numeric_limits<float>::min()));
}
__device__ inline double root(double square) { return sqrt(square); }

template <typename T, bool EUCLIDEAN>
__device__ inline void add_features(const Side<T>& rows, const Side<T>& columns, int depth,
                                    T (&sums)[SHARE][SHARE]) {
  for (int first = 0; first < depth; first += Side<T>::PACK) {
#pragma unroll
    for (int step = 0; step < Side<T>::PACK; ++step) {
      T x[SHARE], y[SHARE];
      rows.read(first + step, threadIdx.x / SIDE, x);
      columns.read(first + step, threadIdx.x % SIDE, y);
#pragma unroll
      for (int pair = 0; pair < SHARE * SHARE; ++pair) {
        const T gap = x[pair / SHARE] - y[pair % SHARE];
        sums[pair / SHARE][pair % SHARE] += EUCLIDEAN ? gap * gap : fabs(gap);
      }
    }
  }
}

// For each cluster of `other`, add the distances to it to the sums of the points of `own`, which
// are the tile's rows or, if TRANSPOSED, its columns: one atomic per point and cluster.
template <typename T, bool TRANSPOSED>
__device__ inline void flush(const T (&distances)[SHARE][SHARE], Side<T>& own, int own_count,
                             const Side<T>& other, int other_count, double* sums, int64 stride) {
  const int own_thread = TRANSPOSED ? threadIdx.x % SIDE : threadIdx.x / SIDE;
  const int other_thread = TRANSPOSED ? threadIdx.x / SIDE : threadIdx.x % SIDE;
  for (int cluster = other.clusters[0]; cluster <= other.clusters[other_count - 1]; ++cluster) {
    T partial[SHARE] = {};
#pragma unroll
    for (int j = 0; j < SHARE; ++j) {
      if (other.clusters[Side<T>::point_of(other_thread, j)] != cluster) continue;
#pragma unroll
      for (int i = 0; i < SHARE; ++i) partial[i] += TRANSPOSED ? distances[j][i] : distances[i][j];
    }
    own.write(other_thread, own_thread, partial);
    __syncthreads();
    if (threadIdx.x < own_count) {
      T sum = 0;
#pragma unroll
      for (int thread = 0; thread < SIDE; ++thread) sum += own.at(thread, threadIdx.x);
      atomic_add(sums + cluster * stride + threadIdx.x, (double)sum);
    }
    __syncthreads();
  }
}

// Two blocks share a multiprocessor's registers if a thread's sums take only 64, unless CHAINED.
template <typename T>
constexpr int RESIDENT_BLOCKS = sizeof(T) == 4 ? 2 : 1;

// `width` is a whole number of packets. `of_rows` is (column clusters, n_rows), `of_columns` is
// (row clusters, n_columns), and both are added to. If they are one array, so are the two blocks,
// and only one triangle is computed. CHAINED keeps long float32 sums from drifting. Unless
// `pending` is null, only the tiles that it marks are added.
template <typename T, bool EUCLIDEAN, bool CHAINED>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS<T> - CHAINED)
    sum_distances(const Packet<T>* rows, const int* row_strips, const int* row_codes,
                  double* of_rows, int64 n_rows, const Packet<T>* columns, const int* column_strips,
                  const int* column_codes, double* of_columns, int64 n_columns, int width,
                  int n_row_strips, const bool* pending, int first_strip, int stride) {
  __shared__ Side<T> row_side, column_side;
  const Tile tile(first_strip, stride);
  const bool is_symmetric = of_rows == of_columns;
  if (!tile.is_needed(n_row_strips, is_symmetric) || (pending && !pending[tile.index()])) return;
  const Strip row(row_strips, tile.row), column(column_strips, tile.column);
  rows += (int64)row.first * width / Side<T>::PACK;
  columns += (int64)column.first * width / Side<T>::PACK;
  row_side.load_clusters(row_codes + row.first, row.count);
  column_side.load_clusters(column_codes + column.first, column.count);

  T distances[SHARE][SHARE] = {}, chain[SHARE][SHARE] = {};
  for (int first = 0; first < width; first += DEPTH) {
    const int depth = min(width - first, DEPTH);
    row_side.load(rows, row.count, width, first, depth);
    column_side.load(columns, column.count, width, first, depth);
    __syncthreads();
    add_features<T, EUCLIDEAN>(row_side, column_side, depth, chain);
    __syncthreads();
    if (CHAINED && (first + DEPTH) % CHAIN == 0) {
#pragma unroll
      for (int pair = 0; pair < SHARE * SHARE; ++pair) {
        distances[pair / SHARE][pair % SHARE] += chain[pair / SHARE][pair % SHARE];
        chain[pair / SHARE][pair % SHARE] = 0;
      }
    }
  }
#pragma unroll
  for (int pair = 0; pair < SHARE * SHARE; ++pair) {
    T& distance = distances[pair / SHARE][pair % SHARE];
    const T last = chain[pair / SHARE][pair % SHARE];
    distance = CHAINED ? distance + last : last;
    if (EUCLIDEAN) distance = root(distance);
  }

  flush<T, false>(distances, row_side, row.count, column_side, column.count, of_rows + row.first,
                  n_rows);
  if (is_symmetric && tile.row == tile.column) return;
  flush<T, true>(distances, column_side, column.count, row_side, row.count,
                 of_columns + column.first, n_columns);
}
