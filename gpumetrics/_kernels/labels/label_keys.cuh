// Labels compared as they are stored, which takes no branch on the dtype and no float64.
#pragma once
#include "_kernels/shared/common.cuh"

// Equal labels have equal keys: their bits, with both zeros of a float as 0. `Bits` is the unsigned
// type of their width.
template <typename Bits>
__device__ inline Bits key_at(const View& labels, int64 i) {
  const Bits bits = labels.at<Bits>(i);
  return labels.is_floating() && (Bits)(bits << 1) == 0 ? 0 : bits;
}

// Calls `visit(index, key)` for this thread's share of the labels, with several loads in flight,
// until that returns false.
template <typename Bits, typename Visit>
__device__ inline void for_each_key(const View& labels, int64 size, Visit visit) {
  constexpr int LOADS = 4;
  const int64 stride = grid_stride();
  int64 i = first_index();
  for (; i + (LOADS - 1) * stride < size; i += LOADS * stride) {
    Bits keys[LOADS];
#pragma unroll
    for (int j = 0; j < LOADS; ++j) keys[j] = key_at<Bits>(labels, i + j * stride);
#pragma unroll
    for (int j = 0; j < LOADS; ++j) {
      if (!visit(i + j * stride, keys[j])) return;
    }
  }
  while (i < size && visit(i, key_at<Bits>(labels, i))) i += stride;
}
