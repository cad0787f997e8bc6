// Reading and checking the scores of one sample, for the kernels that keep or count them.
#pragma once
#include "_kernels/shared/common.cuh"

constexpr int64 DROPPED = -1;

// The lanes of a warp that share a sample's class scores: a power of two, at most WARP.
struct Team {
  int size;

  __device__ int lane() const { return threadIdx.x % size; }

  // Calls `work(index, is_real)` for each index below `count`. A team past the end repeats the
  // last index, so that whole warps reach the shuffles.
  template <typename Work>
  __device__ void for_each(int64 count, Work work) const {
    const int within_warp = threadIdx.x % WARP / size;
    for (int64 index = first_index() / size; index - within_warp < count;
         index += grid_stride() / size) {
      work(index < count ? index : count - 1, index < count);
    }
  }

  // Every lane gets the result.
  template <typename T, typename Combine>
  __device__ T reduce(T value, Combine combine) const {
    for (int offset = size / 2; offset > 0; offset /= 2) {
      value = combine(value, __shfl_xor_sync(ALL_LANES, value, offset));
    }
    return value;
  }
};

// As ScoreRules in keep.py.
struct ScoreRules {
  int64 n_classes;
  bool probabilities, negative_weights, logits;
};

// What one lane found among a sample's scores.
struct Flaws {
  bool not_finite = false, not_probability = false;
  bool not_logit = false, has_finite = false;  // a logit may be minus infinity
};

// The sample's label, or DROPPED. The weight is always finite. Whole warps must call.
__device__ inline int64 checked_label(const Samples& samples, Entry e, Flaws flaws, Team team,
                                      ScoreRules rules, const Faults& faults, double& weight) {
  if (rules.logits) {
    const int has_finite = team.reduce((int)flaws.has_finite, [](int a, int b) { return a | b; });
    flaws.not_finite = flaws.not_logit || !has_finite;
  }
  int64 label = DROPPED;
  int is_good = samples.kept(e) && samples.read_true_label(e, rules.n_classes, faults, label) &&
                faults.require(!flaws.not_finite, PRED_NOT_FINITE) &&
                faults.require(!(rules.probabilities && flaws.not_probability), PRED_NOT_ALLOWED);
  is_good = team.reduce(is_good, [](int a, int b) { return a & b; });

  weight = samples.weights.given() ? samples.weights.number(e.n, e.s) : 1.0;
  is_good = is_good && faults.require(isfinite(weight), WEIGHT_NOT_FINITE) &&
            faults.require(rules.negative_weights || weight >= 0, WEIGHT_NEGATIVE);
  if (!isfinite(weight)) weight = 0;
  return is_good ? label : DROPPED;
}
