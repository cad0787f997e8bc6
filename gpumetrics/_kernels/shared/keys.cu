#include "_kernels/shared/common.cuh"

__global__ void widen_scores(View scores, int64 size, double* wide) {
  for (int64 i = first_index(); i < size; i += grid_stride()) wide[i] = scores.number(i);
}
