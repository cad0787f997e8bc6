// Sums over a whole grid, in a fixed order and in the launch that made them.
#pragma once
#include "core/common.cuh"

// Adds to `*total` the sum of every thread's `value`. Every thread of a one-dimensional grid must
// call. `scratch`, from grid_sum.py, is this sum's own, and is not read if there is one block.
__device__ inline void add_over_grid(double* total, double value, double* scratch) {
  value = block_sum(value);
  if (gridDim.x > 1) {
    volatile double* partials = scratch + 1;
    bool is_last = false;
    if (threadIdx.x == 0) {
      partials[blockIdx.x] = value;
      __threadfence();
      is_last = atomicAdd(scratch, 1.0) == gridDim.x - 1;
      __threadfence();
    }
    if (!__syncthreads_or(is_last)) return;
    value = 0;
    for (int block = threadIdx.x; block < gridDim.x; block += blockDim.x) value += partials[block];
    value = block_sum(value);
  }
  if (threadIdx.x == 0) *total += value;
}
