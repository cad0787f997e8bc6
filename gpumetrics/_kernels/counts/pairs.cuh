// From a sample to its true and predicted labels, and from labels to a table's cells.
#pragma once
#include "core/common.cuh"

enum Rule { RULE_LABEL, RULE_ARGMAX, RULE_THRESHOLD };

// As `Coding` in pairs.py.
struct Coding {
  int64 n_true, n_pred, rule;
  double cut;
  int64 probabilities, spare;
};

// The first maximum of some scores, and whether any was bad.
struct Best {
  double score;
  int64 label;
  int faults;  // a bit per Fault

  __device__ void offer(double other_score, int64 other_label) {
    if (other_score > score || (other_score == score && other_label < label)) {
      score = other_score;
      label = other_label;
    }
  }
};

__device__ inline int score_faults(double score, const Coding& coding) {
  if (!isfinite(score)) return 1 << PRED_NOT_FINITE;
  return coding.probabilities && (score < 0 || score > 1) ? 1 << PRED_NOT_ALLOWED : 0;
}

// LANES neighbouring threads share a sample; with 32, all of them must call.
template <int LANES>
__device__ inline Best best_class(const Samples& samples, Entry e, const Coding& coding) {
  Best best = {-cuda::std::numeric_limits<double>::infinity(), 0, 0};
  for (int64 c = threadIdx.x % LANES; c < samples.classes; c += LANES) {
    const double score = samples.pred.number(e.n, c, e.s);
    best.faults |= score_faults(score, coding);
    best.offer(score, c);
  }
  for (int offset = LANES / 2; offset > 0; offset /= 2) {
    const double score = __shfl_xor_sync(ALL_LANES, best.score, offset);
    best.offer(score, __shfl_xor_sync(ALL_LANES, best.label, offset));
    best.faults |= __shfl_xor_sync(ALL_LANES, best.faults, offset);
  }
  return best;
}

template <int LANES>
__device__ inline bool read_predicted_label(const Samples& samples, Entry e, const Coding& coding,
                                            const Faults& faults, int64& label) {
  if (coding.rule == RULE_LABEL) {
    label = samples.pred.label(e.n, 0, e.s);
    if ((uint64)label < (uint64)(coding.n_pred - coding.spare)) return true;
    const bool wrapped = label < 0 && samples.pred.dtype == DTYPE_UINT64;
    if (coding.spare && !wrapped && label == samples.ignore_index) {
      label = coding.n_pred - 1;
      return true;
    }
    faults.flag(isfinite(samples.pred.number(e.n, 0, e.s)) ? PRED_NOT_ALLOWED : PRED_NOT_FINITE);
    return false;
  }
  const Best best = best_class<LANES>(samples, e, coding);
  label = coding.rule == RULE_ARGMAX ? best.label : best.score > coding.cut;
  const bool all_finite = !(best.faults >> PRED_NOT_FINITE & 1);
  return faults.require(!best.faults, all_finite ? PRED_NOT_ALLOWED : PRED_NOT_FINITE);
}

struct Pair {
  int64 truth, pred;
  double weight;
};

// False for a sample that is masked, ignored or bad.
template <int LANES>
__device__ inline bool read_pair(const Samples& samples, Entry e, const Coding& coding,
                                 const Faults& faults, Pair& pair) {
  return samples.kept(e) && samples.read_weight(e, faults, pair.weight) &&
         samples.read_true_label(e, coding.n_true - coding.spare, faults, pair.truth) &&
         read_predicted_label<LANES>(samples, e, coding, faults, pair.pred);
}

// Counts and weights per cell. With `copies` above 0 a block gathers them in shared memory first,
// each lane in its own copy as far as they go, so that samples of one cell do not queue up.
// Every thread of the block must construct it and call `flush`.
class Tally {
 public:
  __device__ Tally(int64* counts, double* sums, int64 cells, int copies)
      : counts_(counts), sums_(sums), cells_(cells), copies_(copies) {
    extern __shared__ __align__(16) unsigned char shared[];
    const int slots = copies ? (int)cells * copies : 0;
    block_sums_ = reinterpret_cast<double*>(shared);
    block_counts_ = reinterpret_cast<unsigned*>(block_sums_ + (sums ? slots : 0));
    for (int slot = threadIdx.x; slot < slots; slot += blockDim.x) {
      block_counts_[slot] = 0;
      if (sums) block_sums_[slot] = 0;
    }
    __syncthreads();
  }

  __device__ void add(int64 cell, double weight) const {
    if (copies_) {
      const int slot = (int)cell * copies_ + (threadIdx.x & (copies_ - 1));
      atomic_add(block_counts_ + slot, 1u);
      if (sums_) atomic_add(block_sums_ + slot, weight);
    } else {
      atomic_add(counts_ + cell, (int64)1);
      if (sums_) atomic_add(sums_ + cell, weight);
    }
  }

  __device__ void flush() const {
    __syncthreads();
    if (!copies_) return;
    for (int cell = threadIdx.x; cell < cells_; cell += blockDim.x) {
      int64 count = 0;
      double sum = 0;
      for (int turn = 0; turn < copies_; ++turn) {
        const int slot = cell * copies_ + ((turn + cell) & (copies_ - 1));  // a bank per lane
        count += block_counts_[slot];
        if (sums_) sum += block_sums_[slot];
      }
      if (count) atomic_add(counts_ + cell, count);
      if (count && sums_) atomic_add(sums_ + cell, sum);
    }
  }

 private:
  int64* counts_;
  double* sums_;  // null without weights
  int64 cells_;
  int copies_;  // 0 or a power of two
  unsigned* block_counts_;
  double* block_sums_;
};
