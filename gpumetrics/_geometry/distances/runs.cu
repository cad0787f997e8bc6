#include "_kernels/shared/common.cuh"

// A warp per run and column, adding in a fixed order.
__global__ void add_runs(View values, const int64* starts, int64 runs, int64 width, double* sums) {
  const int lane = threadIdx.x % WARP;
  for (int64 cell = first_index() / WARP; cell < runs * width; cell += grid_stride() / WARP) {
    const int64 run = cell / width, column = cell % width;
    double sum = 0;
    for (int64 row = starts[run] + lane; row < starts[run + 1]; row += WARP) {
      sum += values.number(row, column);
    }
    sum = warp_sum(sum);
    if (lane == 0) sums[cell] = sum;
  }
}
