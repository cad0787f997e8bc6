#include "_kernels/shared/score_rows.cuh"
#include "_kernels/ranking/log_odds.cuh"

constexpr int FRACTION_BITS = 52, EXPONENT_BIAS = 1023;

// As ScoreBins in histogram.py.
struct ScoreBins {
  int bits, lowest, lowest_gap, highest;
  int64 zero, one;

  __device__ int64 levels_above(int exponent, int64 leading) const {
    const int64 levels = leading - ((int64)(EXPONENT_BIAS + exponent) << bits) + 1;
    const int64 most = ((int64)(highest - exponent) << bits) + 1;
    return levels < 0 ? 0 : levels > most ? most : levels;
  }

  // `exact_below` is where the score may have been rounded already.
  __device__ int64 find(double score, double exact_below, bool& is_rounded) const {
    const bool is_near_one = score >= 0.5 && score <= 1;
    const double magnitude = is_near_one ? 1 - score : fabs(score);
    const int shift = FRACTION_BITS - bits;
    const int64 all_bits = __double_as_longlong(magnitude), leading = all_bits >> shift;
    const int64 levels = levels_above(lowest, leading);
    is_rounded = (levels == 0 && all_bits != 0) || magnitude >= exact_below ||
                 leading << shift != all_bits;
    if (is_near_one) return one - levels_above(lowest_gap, leading);
    if (score > 1) return one - 1 + levels_above(0, leading);
    return score < 0 ? zero - levels : zero + levels;
  }
};

// `table` is (columns, 2, bins). `unit` is 0 unless the scores are several logits.
__global__ void add_to_histogram(Samples samples, int team_size, int64 n_classes,
                                 bool probabilities, bool negative_weights, bool logits,
                                 Faults faults, int bits, int lowest, int lowest_gap, int highest,
                                 int64 zero, int64 one, double exact_below, double unit,
                                 int64 columns, int64 bins, double* table, int64* rounded) {
  const Team team{team_size};
  const ScoreRules rules{n_classes, probabilities, negative_weights, logits};
  const ScoreBins binning{bits, lowest, lowest_gap, highest, zero, one};
  const bool has_classes = samples.classes > 1;
  int64 own_rounded = 0;
  team.for_each(samples.size(), [&](int64 index, bool is_real) {
    const Entry e = samples.entry(index);
    const auto score_of = [&](int64 c) { return samples.pred.number(e.n, c, e.s); };
    Flaws flaws;
#pragma unroll 1
    for (int64 c = team.lane(); c < samples.classes; c += team.size) {
      const double score = score_of(c);
      const bool finite = is_finite(score);
      flaws.not_finite |= !finite;
      flaws.not_logit |= !(score < cuda::std::numeric_limits<double>::infinity());
      flaws.has_finite |= finite;
      flaws.not_probability |= probabilities && (score < 0 || score > 1);
    }
    double weight;
    const int64 label = checked_label(samples, e, flaws, team, rules, faults, weight);
    const int64 classes = is_real && label != DROPPED ? samples.classes : 0;
    const OtherClasses others = unit ? reduce_other_classes(classes, team, unit, score_of) : OtherClasses{};
    for (int64 c = team.lane(); c < classes; c += team.size) {
      const double score = score_of(c);
      bool is_rounded;
      const int64 bin =
          binning.find(unit ? others.log_odds(score) : score, exact_below, is_rounded);
      const int64 column = has_classes || columns == 1 ? c : e.s;
      const int64 side = has_classes ? label == c : label;
      atomic_add(table + (2 * column + side) * bins + bin, weight);
      own_rounded += is_rounded;
    }
  });
  own_rounded = block_sum(own_rounded);
  if (threadIdx.x == 0 && own_rounded) atomic_add(rounded, own_rounded);
}
