#include "_kernels/shared/common.cuh"

constexpr int THREADS = 256;
constexpr int RESIDENT_BLOCKS = 4;  // left to itself, the compiler aims at 8 and spills

// In the first two kernels a block takes one piece: consecutive entries of `order`, all of one
// cluster. `lanes` neighbouring threads, a power of two, read one row. Pieces are added up later
// in a fixed order, so there are no atomics.

// PACK features of a row: one of any dtype and strides, or a packet of dense float32 points.
template <int PACK>
__device__ inline void read_features(View points, int64 row, int64 first, double (&values)[PACK]) {
  if constexpr (PACK == 1) {
    values[0] = points.number(row, first);
  } else {
    static_assert(PACK == Packet<float>::SIZE);
    const Packet<float> packet =
        static_cast<const Packet<float>*>(points.data)[(row * points.stride[0] + first) / PACK];
#pragma unroll
    for (int i = 0; i < PACK; ++i) values[i] = widen(packet.item[i]);
  }
}

// A piece's row of `sums` holds the sums of x - anchor, and then that of their squares.
template <int PACK>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    sum_shifted(View points, const int64* order, const int64* piece_starts,
                const int64* piece_clusters, View anchors, int64 width, int lanes, double* sums) {
  __shared__ double partial[PACK][THREADS];
  const int64 begin = piece_starts[blockIdx.x] + threadIdx.x / lanes;
  const int64 end = piece_starts[blockIdx.x + 1], cluster = piece_clusters[blockIdx.x];
  double* piece_sums = sums + blockIdx.x * (width + 1);
  double squares = 0;
  for (int64 first = 0; first < width; first += lanes * PACK) {
    const int64 feature = first + threadIdx.x % lanes * PACK;
    double own[PACK] = {};
    if (feature < width) {
      double anchor[PACK], values[PACK];
#pragma unroll
      for (int i = 0; i < PACK; ++i) anchor[i] = anchors.at<double>(cluster, feature + i);
      for (int64 entry = begin; entry < end; entry += THREADS / lanes) {
        read_features(points, order[entry], feature, values);
#pragma unroll
        for (int i = 0; i < PACK; ++i) {
          const double shifted = values[i] - anchor[i];
          own[i] += shifted;
          squares += shifted * shifted;
        }
      }
    }
#pragma unroll
    for (int i = 0; i < PACK; ++i) partial[i][threadIdx.x] = own[i];
    __syncthreads();
    for (int i = 0; i < PACK && threadIdx.x < lanes && feature < width; ++i) {
      double sum = 0;
      for (int thread = threadIdx.x; thread < THREADS; thread += lanes) sum += partial[i][thread];
      piece_sums[feature + i] = sum;
    }
    __syncthreads();
  }
  squares = block_sum(squares);
  if (threadIdx.x == 0) piece_sums[width] = squares;
}

// `lanes` is at most a warp.
template <int PACK>
__global__ void __launch_bounds__(THREADS)
    sum_radii(View points, const int64* order, const int64* piece_starts,
              const int64* piece_clusters, View anchors, View offsets, int64 width, int lanes,
              double* sums) {
  const int64 end = piece_starts[blockIdx.x + 1], cluster = piece_clusters[blockIdx.x];
  const int lane = threadIdx.x % lanes;
  double sum = 0;
  for (int64 first = piece_starts[blockIdx.x]; first < end; first += THREADS / lanes) {
    const int64 entry = first + threadIdx.x / lanes;
    double square = 0, values[PACK];
    for (int64 feature = lane * PACK; entry < end && feature < width; feature += lanes * PACK) {
      read_features(points, order[entry], feature, values);
#pragma unroll
      for (int i = 0; i < PACK; ++i) {
        const double shifted = values[i] - anchors.at<double>(cluster, feature + i);
        const double centred = shifted - offsets.at<double>(cluster, feature + i);
        square += centred * centred;
      }
    }
    for (int offset = lanes / 2; offset > 0; offset /= 2) {
      square += __shfl_down_sync(ALL_LANES, square, offset);
    }
    if (lane == 0) sum += sqrt(square);
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

constexpr int SIDE = 16;  // of a tile of pairs, and the features that it takes at a time

struct SplitTile {
  double base[SIDE][SIDE + 1], offset[SIDE][SIDE + 1];  // padded against bank conflicts

  __device__ void load(View bases, View offsets, int64 first_row, int64 rows, int64 first_feature,
                       int64 width) {
    const int row = threadIdx.x / SIDE, feature = threadIdx.x % SIDE;
    const int64 i = first_row + row, j = first_feature + feature;
    const bool exists = i < rows && j < width;
    base[row][feature] = exists ? bases.at<double>(i, j) : 0.0;
    offset[row][feature] = exists && offsets.given() ? offsets.at<double>(i, j) : 0.0;
  }
};

// `squares` is (n_centroids, n_points). The grid is tiles of points by tiles of centroids.
__global__ void __launch_bounds__(THREADS)
    measure_to_centroids(View points, View shifts, View anchors, View offsets, int64 n_points,
                         int64 n_centroids, int64 width, double* squares) {
  __shared__ SplitTile these, centroids;
  const int64 first_point = (int64)blockIdx.x * SIDE, first_centroid = (int64)blockIdx.y * SIDE;
  const int p = threadIdx.x % SIDE, c = threadIdx.x / SIDE;
  double square = 0;
  for (int64 first = 0; first < width; first += SIDE) {
    these.load(points, shifts, first_point, n_points, first, width);
    centroids.load(anchors, offsets, first_centroid, n_centroids, first, width);
    __syncthreads();
    for (int f = 0; f < SIDE; ++f) {
      const double gap = (these.base[p][f] - centroids.base[c][f]) +
                         (these.offset[p][f] - centroids.offset[c][f]);
      square += gap * gap;
    }
    __syncthreads();
  }
  if (first_point + p < n_points && first_centroid + c < n_centroids) {
    squares[(first_centroid + c) * n_points + first_point + p] = square;
  }
}
