// As terms.py.
#pragma once
#include "_kernels/shared/common.cuh"

enum Kind { LOG, BRIER, LOG_OF_LOGITS, BRIER_OF_LOGITS, HINGE, TOP_K };

__device__ inline bool takes_probabilities(int kind) { return kind == LOG || kind == BRIER; }
__device__ inline double square(double value) { return value * value; }
__device__ inline double clip(double p, double epsilon) {
  return fmin(fmax(p, epsilon), 1 - epsilon);
}
