// The total of a term of each sample's single score, and the samples by true class, in one pass.
#include "_kernels/shared/grid_sum.cuh"
#include "_kernels/shared/screening.cuh"
#include "_kernels/shared/tally.cuh"
#include "_kernels/scores/terms.cuh"

struct Term {
  int kind;
  double epsilon, cutoff;
  int64 k;
  bool only_positives;

  __device__ double of(double score, bool is_positive) const {
    const double margin = is_positive ? score : -score;
    switch (kind) {
      case LOG:
        if (is_positive) return -log(clip(score, epsilon));
        return only_positives ? 0 : -log1p(-clip(score, epsilon));
      case BRIER: return square(is_positive - score);
      case LOG_OF_LOGITS: return fmax(-margin, 0.0) + log1p(exp(-fabs(margin)));
      case BRIER_OF_LOGITS: return square(1 / (1 + exp(margin)));
      case HINGE: return fmax(1 - margin, 0.0);
      default: return k > 1 || (score > cutoff) == is_positive;
    }
  }
};

template <typename T>
__global__ void add_binary_terms(Samples samples, Faults faults, int kind, double epsilon,
                                 double cutoff, int64 k, int64 positive, bool only_positives,
                                 bool per_label, double* totals, int64* irregular, int64* counts,
                                 double* weights, int64 cells, int copies, double* scratch) {
  const Term term{kind, epsilon, cutoff, k, only_positives};
  const Tally tally(counts, weights, cells, copies, samples.size(), samples.weights.given(), 0);
  tally.clear();
  double total = 0;
  int64 outside_unit = 0;

  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry e = samples.entry(index);
    int64 code;
    double weight;
    if (!(samples.kept(e) && samples.read_true_label(e, 2, faults, code) &&
          samples.read_weight(e, faults, weight))) {
      continue;
    }
    const T score = samples.pred.at<T>(e.n, 0, e.s);
    Extremes<T> extremes;
    extremes.include(score);
    if (const int fault = extremes.fault(takes_probabilities(kind))) {
      flag_each(faults, fault);
      continue;
    }

    const double value = weight * term.of(widen(score), code == positive);
    const bool is_outside = kind == TOP_K && extremes.fault(true);
    const int64 group = samples.group(e);
    tally.add((per_label ? group * samples.entries + e.s : group) * 2 + code, weight);
    if (samples.groups.given()) {
      atomic_add(totals + group, value);
      if (is_outside) atomic_add(irregular + group, (int64)1);
    } else {
      total += value;
      outside_unit += is_outside;
    }
  }

  tally.flush();
  if (samples.groups.given()) return;
  outside_unit = block_sum(outside_unit);
  if (threadIdx.x == 0 && outside_unit) atomic_add(irregular, outside_unit);
  add_over_grid(totals, total, scratch);
}
