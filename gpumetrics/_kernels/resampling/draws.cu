#include "_kernels/shared/common.cuh"

// The index-th number of SplitMix64, in [0, 1); see draws.py.
__device__ inline double uniform(uint64 seed, uint64 index) {
  uint64 bits = seed + index * 0x9E3779B97F4A7C15ull;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ull;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBull;
  return (double)((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

// Adds to (gridDim.y, rows) counts, of the replicates from `first` on. The additions are of
// integers, so their order does not matter.
__global__ void hit_rows(uint64 seed, int64 first, int64 rows, unsigned* times) {
  unsigned* hits = times + blockIdx.y * rows;
  const int64 start = (first + blockIdx.y) * rows;
  for (int64 draw = first_index(); draw < rows; draw += grid_stride()) {
    atomicAdd(hits + (int64)(uniform(seed, start + draw) * rows), 1u);
  }
}
