#include "common.cuh"

constexpr int THREADS = 256;

// In the first two kernels a block takes one piece: consecutive entries of `order`, all of one
// cluster. `lanes` neighbouring threads, a power of two, read one row. Pieces are added up later
// in a fixed order, so there are no atomics.

// A piece's row of `sums` holds the sums of x - anchor, and then that of their squares.
__global__ void __launch_bounds__(THREADS)
    sum_shifted(View points, const int64* order, const int64* piece_starts,
                const int64* piece_clusters, View anchors, int64 width, int lanes, double* sums) {
  __shared__ double partial[THREADS];
  const int64 begin = piece_starts[blockIdx.x] + threadIdx.x / lanes;
  const int64 end = piece_starts[blockIdx.x + 1], cluster = piece_clusters[blockIdx.x];
  double* piece_sums = sums + blockIdx.x * (width + 1);
  double squares = 0;
  for (int64 first = 0; first < width; first += lanes) {
    const int64 feature = first + threadIdx.x % lanes;
    double sum = 0;
    if (feature < width) {
      const double anchor = anchors.at<double>(cluster, feature);
      for (int64 entry = begin; entry < end; entry += THREADS / lanes) {
        const double shifted = points.number(order[entry], feature) - anchor;
        sum += shifted;
        squares += shifted * shifted;
      }
    }
    partial[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < lanes && feature < width) {
      for (int other = threadIdx.x + lanes; other < THREADS; other += lanes) sum += partial[other];
      piece_sums[feature] = sum;
    }
    __syncthreads();
  }
  squares = block_sum(squares);
  if (threadIdx.x == 0) piece_sums[width] = squares;
}

// `lanes` is at most a warp.
__global__ void __launch_bounds__(THREADS)
    sum_radii(View points, const int64* order, const int64* piece_starts,
              const int64* piece_clusters, View anchors, View offsets, int64 width, int lanes,
              double* sums) {
  const int64 end = piece_starts[blockIdx.x + 1], cluster = piece_clusters[blockIdx.x];
  const int lane = threadIdx.x % lanes;
  double sum = 0;
  for (int64 first = piece_starts[blockIdx.x]; first < end; first += THREADS / lanes) {
    const int64 entry = first + threadIdx.x / lanes;
    double square = 0;
    for (int64 feature = lane; entry < end && feature < width; feature += lanes) {
      const double shifted =
          points.number(order[entry], feature) - anchors.at<double>(cluster, feature);
      const double centred = shifted - offsets.at<double>(cluster, feature);
      square += centred * centred;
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
