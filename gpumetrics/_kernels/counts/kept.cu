// The number of samples that the mask and ignore_index leave.
#include "_kernels/shared/common.cuh"

__device__ inline bool has_kept_entry(const Samples& samples, int64 row) {
  for (int64 s = 0; s < samples.entries; ++s) {
    if (samples.kept({row, s})) return true;
  }
  return false;
}

__global__ void count_kept(Samples samples, bool by_row, int64* count) {
  const int64 size = by_row ? samples.rows : samples.size();
  int64 kept = 0;
  for (int64 index = first_index(); index < size; index += grid_stride()) {
    kept += by_row ? has_kept_entry(samples, index) : samples.kept(samples.entry(index));
  }
  kept = block_sum(kept);
  if (threadIdx.x == 0) atomic_add(count, kept);
}
