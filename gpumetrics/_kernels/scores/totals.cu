// The total of a term of each sample's class scores, and the samples by true class, in one pass.
//
// A team of threads takes a sample: one thread if neighbouring samples lie side by side in memory
// or have few classes, and up to a block for very many.
#include "core/grid_sum.cuh"
#include "core/screening.cuh"

constexpr int BLOCK = 256;
constexpr int TALLY_SLOTS = 1024;

// Logits are taken relative to the true class's until one exceeds it by this much. Sums of
// exp(2 × this) still fit in a double, so one pass needs no maximum first.
constexpr double LOGIT_HEADROOM = 300;

enum Kind { LOG, BRIER, LOG_OF_LOGITS, BRIER_OF_LOGITS, HINGE, TOP_K };

// As in terms.py.
struct Term {
  int kind;
  double epsilon, sum_tolerance, cutoff;
  int64 k, positive;
  bool only_positives;

  __device__ bool takes_probabilities() const { return kind == LOG || kind == BRIER; }
  __device__ bool takes_logits() const { return kind == LOG_OF_LOGITS || kind == BRIER_OF_LOGITS; }
  __device__ double clip(double p) const { return fmin(fmax(p, epsilon), 1 - epsilon); }
};

struct Score {
  double term;
  bool is_irregular;
};

__device__ inline bool is_probability(double score) { return score >= 0 && score <= 1; }
__device__ inline double square(double value) { return value * value; }
__device__ inline double softplus(double x) { return fmax(x, 0.0) + log1p(exp(-fabs(x))); }

__device__ inline Score score_binary(const Term& term, double score, bool is_positive) {
  const double margin = is_positive ? score : -score;
  switch (term.kind) {
    case LOG:
      if (is_positive) return {-log(term.clip(score)), false};
      return {term.only_positives ? 0 : -log1p(-term.clip(score)), false};
    case BRIER: return {square(is_positive - score), false};
    case LOG_OF_LOGITS: return {softplus(-margin), false};
    case BRIER_OF_LOGITS: return {square(1 / (1 + exp(margin))), false};
    case HINGE: return {fmax(1 - margin, 0.0), false};
    default:
      return {double(term.k > 1 || (score > term.cutoff) == is_positive), !is_probability(score)};
  }
}

// Gives each thread the combination over its team, whose size is BLOCK or a power of two up to
// WARP. Every thread of the block must call.
template <typename T, typename Combine>
__device__ inline T over_team(int team, T value, Combine combine) {
  for (int offset = min(team, WARP) / 2; offset > 0; offset /= 2) {
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, offset));
  }
  if (team <= WARP) return value;
  __shared__ T of_warp[BLOCK / WARP];
  __syncthreads();  // an earlier call may still be reading
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < BLOCK / WARP; ++warp) value = combine(value, of_warp[warp]);
  return value;
}

// What the terms need of the classes other than the true one. Leaving that out of the sums keeps
// a tiny loss from vanishing beside its 1.
struct Rivals {
  double sum = 0;      // of probabilities, of exp(logit - top), or of those ranked ahead
  double squares = 0;  // of the first two
  double top = 0;      // for HINGE the greatest score, for logits a shift
  int faults = 0;      // bits, also for the true class's score

  __device__ void add(double value) {
    sum += value;
    squares += value * value;
  }

  __device__ void shift_to(double new_top) {
    const double scale = exp(top - new_top);
    sum *= scale;
    squares *= scale * scale;
    top = new_top;
  }

  __device__ void merge_team(const Term& term, int team) {
    const auto plus = [](double a, double b) { return a + b; };
    const double team_top = over_team(team, top, [](double a, double b) { return fmax(a, b); });
    if (term.takes_logits() && team_top != top) shift_to(team_top);
    top = team_top;
    sum = over_team(team, sum, plus);
    squares = over_team(team, squares, plus);
    faults = over_team(team, faults, [](int a, int b) { return a | b; });
  }

  __device__ Score score(const Term& term, double own) const {
    const bool is_unnormalized = fabs(sum + own - 1) > term.sum_tolerance;
    const double gap = top - own;
    switch (term.kind) {
      case LOG: return {-log(term.clip(own)), is_unnormalized};
      case BRIER: return {squares + square(1 - own), is_unnormalized};
      case LOG_OF_LOGITS: return {gap + log1p(sum + expm1(-gap)), false};
      case BRIER_OF_LOGITS: return {(square(sum) + squares) / square(sum + exp(-gap)), false};
      case HINGE: return {fmax(1 + gap, 0.0), false};
      default: return {double(sum < term.k), false};
    }
  }
};

// One thread's share of a sample's class scores.
template <typename T>
struct Share {
  const T* scores;
  int64 stride, classes;
  int lane, team;
  bool packed;

  template <typename Visit>
  __device__ void for_each(Visit visit) const {
    constexpr int SIZE = Packet<T>::SIZE;
    const int64 packets = packed ? classes / SIZE : 0;
    for (int64 index = lane; index < packets; index += team) {
      const Packet<T> packet = reinterpret_cast<const Packet<T>*>(scores)[index];
#pragma unroll
      for (int item = 0; item < SIZE; ++item) visit(index * SIZE + item, packet.item[item]);
    }
    for (int64 column = packets * SIZE + lane; column < classes; column += team) {
      visit(column, scores[column * stride]);
    }
  }
};

template <typename T>
__device__ inline void scan(const Share<T>& share, const Term& term, int64 code, T own,
                            Extremes<T>& extremes, Rivals& rivals) {
  using Key = typename Extremes<T>::Key;
  const auto for_each_rival = [&](auto visit) {
    share.for_each([&](int64 column, T score) {
      const Key key = extremes.include(score);
      if (column != code) visit(column, promote(score), key);
    });
  };
  if (term.takes_probabilities()) {
    for_each_rival([&](int64, auto score, Key) { rivals.add(widen(score)); });
  } else if (term.takes_logits()) {
    rivals.top = widen(own);
    for_each_rival([&](int64, auto score, Key) {
      const double logit = widen(score);
      if (logit - rivals.top > LOGIT_HEADROOM) rivals.shift_to(logit);
      rivals.add(exp(logit - rivals.top));
    });
  } else if (term.kind == HINGE) {
    auto top = -Limits<typename Extremes<T>::Float>::infinity();
    Key top_key = order_key(top);
    for_each_rival([&](int64, auto score, Key key) {
      if (key > top_key) top = score;
      top_key = max(top_key, key);
    });
    rivals.top = widen(top);
  } else {
    const Key own_key = order_key(promote(own));
    int ahead = 0;
    for_each_rival([&](int64 column, auto, Key key) {
      ahead += key > own_key || (key == own_key && column > code);
    });
    rivals.sum = ahead;
  }
}

// Samples and weights by class. A small table is kept in shared memory, in as many copies as fit,
// so that threads with the same class seldom meet at one address.
struct Tally {
  int64* counts;
  double* weights;
  int64 size;
  bool weighted;
  unsigned* block_counts;
  double* block_weights;
  int copies;  // 0 if the table does not fit

  __device__ void clear() const {
    for (int slot = threadIdx.x; slot < size * copies; slot += BLOCK) {
      block_counts[slot] = 0;
      block_weights[slot] = 0;
    }
    __syncthreads();
  }

  __device__ void add(int64 slot, double weight) const {
    if (!copies) return add_globally(slot, 1, weight);
    slot = slot * copies + threadIdx.x % copies;
    atomic_add(block_counts + slot, 1u);
    if (weighted) atomic_add(block_weights + slot, weight);
  }

  __device__ void flush() const {
    __syncthreads();
    for (int slot = threadIdx.x; copies && slot < size; slot += BLOCK) {
      int64 count = 0;
      double weight = 0;
      for (int copy = slot * copies; copy < (slot + 1) * copies; ++copy) {
        count += block_counts[copy];
        weight += block_weights[copy];
      }
      if (count) add_globally(slot, count, weighted ? weight : count);
    }
  }

  __device__ void add_globally(int64 slot, int64 count, double weight) const {
    atomic_add(counts + slot, count);
    atomic_add(weights + slot, weight);
  }
};

// `packed`: each sample's scores are contiguous and start on a 16-byte boundary.
template <typename T>
__global__ void __launch_bounds__(BLOCK, 3)
    reduce_rows(Samples samples, Faults faults, int kind, double epsilon, double sum_tolerance,
                double cutoff, int64 k, int64 positive, bool only_positives, bool per_label,
                int team, bool packed, double* totals, int64* irregular, int64* counts,
                double* weights, int64 table_size, double* scratch) {
  __shared__ unsigned block_counts[TALLY_SLOTS];
  __shared__ double block_weights[TALLY_SLOTS];
  const Term term{kind, epsilon, sum_tolerance, cutoff, k, positive, only_positives};
  const bool may_overflow = samples.size() >= (int64)gridDim.x << 30;  // a block's counts
  const int copies = may_overflow ? 0 : min(TALLY_SLOTS / table_size, (int64)BLOCK);
  const Tally tally{counts,       weights,       table_size, samples.weights.given(),
                    block_counts, block_weights, copies};
  tally.clear();

  const bool is_binary = samples.classes == 1;
  const int64 n_classes = is_binary ? 2 : samples.classes;
  const int lane = threadIdx.x % team, teams = BLOCK / team;
  const View& pred = samples.pred;
  double total = 0;
  int64 irregular_samples = 0;

  for (int64 base = (int64)blockIdx.x * teams; base < samples.size(); base += gridDim.x * teams) {
    const int64 index = base + threadIdx.x / team;
    const Entry e = samples.entry(index);
    int64 code = 0;
    double weight = 0, own = 0;
    const bool is_read = index < samples.size() && samples.kept(e) &&
                         samples.read_true_label(e, n_classes, faults, code) &&
                         samples.read_weight(e, faults, weight);
    Rivals rivals;
    if (is_read) {
      const T* scores = (const T*)pred.data + e.n * pred.stride[0] + e.s * pred.stride[2];
      const T own_score = scores[is_binary ? 0 : code * pred.stride[1]];
      Extremes<T> extremes;
      extremes.include(own_score);
      const Share<T> share{scores, pred.stride[1], samples.classes, lane, team, packed};
      if (!is_binary) scan(share, term, code, own_score, extremes, rivals);
      rivals.faults = extremes.fault(term.takes_probabilities());
      own = widen(own_score);
    }
    if (team > 1) rivals.merge_team(term, team);
    if (!is_read || lane != 0) continue;
    if (rivals.faults) {
      faults.flag(rivals.faults & 1 << PRED_NOT_FINITE ? PRED_NOT_FINITE : PRED_NOT_ALLOWED);
      continue;
    }

    const Score score =
        is_binary ? score_binary(term, own, code == term.positive) : rivals.score(term, own);
    const int64 group = samples.group(e);
    tally.add((per_label ? group * samples.entries + e.s : group) * n_classes + code, weight);
    if (samples.groups.given()) {
      atomic_add(totals + group, weight * score.term);
      if (score.is_irregular) atomic_add(irregular + group, (int64)1);
    } else {
      total += weight * score.term;
      irregular_samples += score.is_irregular;
    }
  }

  tally.flush();
  if (samples.groups.given()) return;
  irregular_samples = block_sum(irregular_samples);
  if (threadIdx.x == 0 && irregular_samples) atomic_add(irregular, irregular_samples);
  add_over_grid(totals, total, scratch);
}
