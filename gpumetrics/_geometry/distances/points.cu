#include "_kernels/shared/common.cuh"

// Magnitudes order as their bits do, with NaN above infinity. `bounds` starts as zeros, and gets
// the bits of the largest and the complement of those of the smallest that is not zero.
__global__ void find_extent(View points, int64 rows, int64 width, uint64* bounds) {
  uint64 largest = 0, smallest_flipped = 0;
  for (int64 index = first_index(); index < rows * width; index += grid_stride()) {
    const double value = points.number(index / width, index % width);
    const uint64 bits = (uint64)__double_as_longlong(value) << 1 >> 1;
    largest = max(largest, bits);
    if (bits) smallest_flipped = max(smallest_flipped, ~bits);
  }
  for (int offset = WARP / 2; offset > 0; offset /= 2) {
    largest = max(largest, __shfl_down_sync(ALL_LANES, largest, offset));
    smallest_flipped = max(smallest_flipped, __shfl_down_sync(ALL_LANES, smallest_flipped, offset));
  }
  if (threadIdx.x % WARP == 0) {
    atomicMax(bounds, largest);
    atomicMax(bounds + 1, smallest_flipped);
  }
}

template <typename T>
__global__ void gather_rows(View points, View order, int64 rows, int64 width, double scale,
                            T* gathered) {
  for (int64 index = first_index(); index < rows * width; index += grid_stride()) {
    gathered[index] = (T)(points.number(order.integer(index / width), index % width) * scale);
  }
}
