// The unit of a row's gains for NDCG, as `rescaled` in label_rankings.py chooses it.
#pragma once

// With its gains times this, a row's DCG neither overflows nor underflows.
__device__ inline double gain_scale(bool any_above_one) {
  return any_above_one ? 0x1p-128 : 0x1p128;
}
