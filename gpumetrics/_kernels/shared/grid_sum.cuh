// Sums over a whole grid, in a fixed order and in the launch that made them.
//
// Their scratch, from grid_sum.py, holds zeros before a launch and again after it.
#pragma once
#include "_kernels/shared/common.cuh"

// True in the last of `blocks` blocks to call, which then sees what the others wrote, if it reads
// with `take_partial`. Every thread must call.
__device__ inline bool is_last_block(double* finished, unsigned blocks) {
  __threadfence();
  __syncthreads();
  const bool is_last = threadIdx.x == 0 && atomicAdd(finished, 1.0) == blocks - 1;
  __threadfence();
  if (is_last) *finished = 0;
  return __syncthreads_or(is_last);
}

// Volatile, because what another block wrote must not come from this one's cache.
__device__ inline double take_partial(volatile double* partial) {
  const double value = *partial;
  *partial = 0;
  return value;
}

// Adds to `*total` the sum of every thread's `value`. Every thread of a one-dimensional grid must
// call. `scratch` is this sum's own, and is not read if there is one block.
__device__ inline void add_over_grid(double* total, double value, double* scratch) {
  value = block_sum(value);
  if (gridDim.x > 1) {
    double* partials = scratch + 1;
    if (threadIdx.x == 0) partials[blockIdx.x] = value;
    if (!is_last_block(scratch, gridDim.x)) return;
    value = 0;
    for (int block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
      value += take_partial(partials + block);
    }
    value = block_sum(value);
  }
  if (threadIdx.x == 0) *total += value;
}
