// From a sample to its true and predicted labels.
//
// `Pred` is the type of the scores, or int64 for predicted labels of any dtype.
#pragma once
#include "_kernels/labels/argmax.cuh"
#include "_kernels/shared/tally.cuh"

enum Rule { RULE_LABEL, RULE_ARGMAX, RULE_THRESHOLD };

// As `Coding` in counts/pairs.py, but `cut` is the order key above which a score is positive.
struct Coding {
  int64 n_true, n_pred, rule, cut, probabilities, spare, first;
  const int64* label_range;

  // Adopts the guessed label range. False if that is empty, or too long for the table.
  __device__ bool adopt_label_range() {
    if (label_range[1] == 0 || label_range[1] > n_true) return false;
    first = label_range[0];
    n_true = n_pred = label_range[1];
    return true;
  }

  __device__ bool is_true_class(int64 label) const {
    return (uint64)label < (uint64)(n_true - spare);
  }

  // Whether a predicted label is allowed. An ignored one is moved to the spare code.
  __device__ bool encode_predicted(int64& label, int64 ignore_index) const {
    if ((uint64)label < (uint64)(n_pred - spare)) return true;
    if (!spare || label != ignore_index) return false;
    label = n_pred - 1;
    return true;
  }
};

struct Pair {
  int64 truth, pred;
  double weight;
};

constexpr int FP = 2;

// Into a table of pairs, or one of tp, fn and fp per class.
// No table has room for 2^32 classes, so codes are compared in 32 bits.
__device__ inline void add_pair(const Tally& tally, const Pair& pair, int64 group,
                                const Coding& coding, bool pairs) {
  const int64 first_row = group * coding.n_true;
  if (pairs) {
    tally.add((first_row + pair.truth) * coding.n_pred + pair.pred, pair.weight);
    return;
  }
  const bool wrong = (unsigned)pair.truth != (unsigned)pair.pred;
  tally.add((first_row + pair.truth) * 3 + wrong, pair.weight);
  if (wrong) tally.add((first_row + pair.pred) * 3 + FP, pair.weight);
}

template <typename Pred>
constexpr bool ARE_SCORES = true;
template <>
constexpr bool ARE_SCORES<int64> = false;

// `View::label`, with shortcuts for int64 and for the 0 and 1 of float32 targets.
__device__ inline int64 read_label(const View& view, int64 i, int64 j, int64 k = 0) {
  const int dtype = view.dtype;  // compared in one instruction
  if (dtype == DTYPE_INT64) return view.at<int64>(i, j, k);
  if (dtype == DTYPE_FLOAT32) {
    const int bits = view.at<int>(i, j, k);
    if (bits == 0 || bits == __float_as_int(1)) return bits != 0;
  }
  return view.label(i, j, k);
}

__device__ inline int64 code_of(int64 label, int64 first) { return (uint64)label - first; }

// Reads the true label and the weight. False for a sample that is masked, ignored or bad.
__device__ inline bool read_truth(const Samples& samples, Entry e, const Coding& coding,
                                  const Faults& faults, Pair& pair, int64 first = 0) {
  if (samples.mask.given() && !samples.mask.at<unsigned char>(e.n, e.s)) return false;
  pair.truth = read_label(samples.truth, e.n, e.s);
  if (samples.has_ignore_index && pair.truth == samples.ignore_index) return false;
  pair.truth = code_of(pair.truth, first);
  pair.weight = 1;
  if (samples.weights.given() && !samples.read_weight(e, faults, pair.weight)) return false;
  if (coding.is_true_class(pair.truth)) return true;
  faults.flag(is_finite(samples.truth.number(e.n, e.s)) ? TRUE_NOT_ALLOWED : TRUE_NOT_FINITE);
  return false;
}

// For a sample with one prediction, a label or a score. False as for `read_truth`.
template <typename Pred>
__device__ inline bool read_pair(const Samples& samples, Entry e, const Coding& coding,
                                 const Faults& faults, Pair& pair) {
  if constexpr (ARE_SCORES<Pred>) {
    const Pred score = samples.pred.at<Pred>(e.n, 0, e.s);  // in flight beside the true label
    if (!read_truth(samples, e, coding, faults, pair)) return false;
    Extremes<Pred> extremes;
    pair.pred = extremes.include(score) > (typename Extremes<Pred>::Key)coding.cut;
    const int fault = extremes.fault(coding.probabilities);
    flag_each(faults, fault);
    return !fault;
  } else {
    if (!read_truth(samples, e, coding, faults, pair, coding.first)) return false;
    pair.pred = code_of(read_label(samples.pred, e.n, 0, e.s), coding.first);
    const bool wrapped = pair.pred < 0 && (int)samples.pred.dtype == DTYPE_UINT64;
    if (!wrapped && coding.encode_predicted(pair.pred, samples.ignore_index)) return true;
    faults.flag(is_finite(samples.pred.number(e.n, 0, e.s)) ? PRED_NOT_ALLOWED : PRED_NOT_FINITE);
    return false;
  }
}

// Calls `visit(index, entry, is_kept, pair)` once for each entry. Every thread must call.
template <typename Pred, typename Visit>
__device__ inline void for_each_pair(const Samples& samples, const Coding& coding, int team_size,
                                     const Faults& faults, Visit visit) {
  if constexpr (ARE_SCORES<Pred>) {
    if (coding.rule == RULE_ARGMAX) {
      const View& pred = samples.pred;
      const Teams teams(team_size, samples.size());
      return teams.for_each([&](int64 index, bool is_owner) {
        const Entry e = samples.entry(index);
        Pair pair = {};
        const bool is_read = is_owner && read_truth(samples, e, coding, faults, pair);
        constexpr int64 UNREAD = Limits<int64>::min();
        const int64 start = is_read ? e.n * pred.stride[0] + e.s * pred.stride[2] : UNREAD;
        const Best<Pred> best = teams.in_turns(start, [&](int64 start) {
          const Pred* scores = static_cast<const Pred*>(pred.data) + (start == UNREAD ? 0 : start);
          return find_best(teams, scores, pred.stride[1], start == UNREAD ? 0 : samples.classes);
        });
        if (!is_owner) return;
        const int fault = is_read ? best.fault(coding.probabilities, !coding.probabilities) : 0;
        flag_each(faults, fault);
        pair.pred = best.label;
        visit(index, e, is_read && !fault, pair);
      });
    }
  }
  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry e = samples.entry(index);
    Pair pair = {};
    const bool is_kept = read_pair<Pred>(samples, e, coding, faults, pair);
    visit(index, e, is_kept, pair);
  }
}
