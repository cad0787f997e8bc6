// Forecasts and their outcomes in equal bins, as calibration.py describes them.
#include "_kernels/scores/terms.cuh"
#include "_kernels/shared/screening.cuh"
#include "_kernels/shared/score_rows.cuh"

constexpr int SHARED_SUMS = 2048;
constexpr double BELOW_TIES = 1 - 1e-12;
constexpr int TOP = -1;

// A table that fits is gathered in shared memory, in up to one copy per lane, so that the samples
// of a crowded bin do not queue up. Every thread of the block must construct it and call `flush`.
class BinSums {
 public:
  __device__ BinSums(double* sums, int64 size, double* block_sums)
      : sums_(sums), block_sums_(block_sums), size_(size), copies_(WARP) {
    while (copies_ * size > SHARED_SUMS) copies_ /= 2;
    for (int slot = threadIdx.x; slot < copies_ * size; slot += blockDim.x) block_sums_[slot] = 0;
    __syncthreads();
  }

  __device__ void add(int64 cell, double value) const {
    if (!copies_) return atomic_add(sums_ + cell, value);
    atomic_add(block_sums_ + (int)cell * copies_ + (threadIdx.x & (copies_ - 1)), value);
  }

  __device__ void flush() const {
    __syncthreads();
    for (int cell = threadIdx.x; copies_ && cell < size_; cell += blockDim.x) {
      double sum = 0;
      for (int turn = 0; turn < copies_; ++turn) {
        sum += block_sums_[cell * copies_ + ((turn + cell) & (copies_ - 1))];  // a bank per lane
      }
      if (sum != 0) atomic_add(sums_ + cell, sum);
    }
  }

 private:
  double *sums_, *block_sums_;
  int64 size_;
  int copies_;  // 0 or a power of two
};

__device__ inline int bin_of(double chance, int n_bins, double width) {
  const double edge = floor(chance * n_bins + 0.5);
  return min(max((int)edge - (chance <= edge * width), 0), n_bins - 1);
}

// A sample's extremes, and the first class that has the greatest. Whole warps must call.
template <typename T>
__device__ inline int find_top(const T* scores, int64 stride, int classes, Team team,
                               Extremes<T>& extremes) {
  using Key = typename Extremes<T>::Key;
  int best = 0;
  for (int column = team.lane(); column < classes; column += team.size) {
    const Key highest = extremes.high;
    if (extremes.include(scores[column * stride]) > highest) best = column;
  }
  const Key own_high = extremes.high;
  extremes.low = team.reduce(extremes.low, [](Key a, Key b) { return min(a, b); });
  extremes.high = team.reduce(own_high, [](Key a, Key b) { return max(a, b); });
  best = own_high == extremes.high ? best : classes;
  return team.reduce(best, [](int a, int b) { return min(a, b); });
}

// The odds against the top class. Whole warps must call.
template <typename T>
__device__ inline double odds_against(const T* scores, int64 stride, int classes, Team team,
                                      int best, double top) {
  double odds = 0;
  for (int column = team.lane(); column < classes; column += team.size) {
    if (column != best) odds += exp(widen(scores[column * stride]) - top);
  }
  return team.reduce(odds, [](double a, double b) { return a + b; });
}

// Whole warps must call.
template <typename T>
__device__ inline double row_sum(const T* scores, int64 stride, int classes, Team team) {
  double sum = 0;
  for (int column = team.lane(); column < classes; column += team.size) {
    sum += widen(scores[column * stride]);
  }
  return team.reduce(sum, [](double a, double b) { return a + b; });
}

#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 4
#define __maxnreg__(count)
#endif

// For sm_89 the compiler takes more registers than it needs.
template <typename T>
__global__ void __maxnreg__(sizeof(T) == 8 ? 72 : 56)
    add_to_bins(Samples samples, Faults faults, int team_size, bool logits, int judged, int n_bins,
                double* sums, int64 size) {
  __shared__ double block_sums[SHARED_SUMS];
  const BinSums table(sums, size, block_sums);
  const Team team{team_size};
  const View& pred = samples.pred;
  const int classes = samples.classes;
  const double width = 1.0 / n_bins, nudge = logits && judged == TOP ? BELOW_TIES : 1;

  team.for_each(samples.size(), [&](int64 index, bool is_real) {
    const Entry e = samples.entry(index);
    const T* scores = (const T*)pred.data + e.n * pred.stride[0] + e.s * pred.stride[2];
    Extremes<T> extremes;
    const int best = find_top(scores, pred.stride[1], classes, team, extremes);
    const bool needs_odds = logits && classes > 1 && judged == TOP;
    const bool needs_sum = !logits && classes > 1;
    double total = 0;  // one variable for either, which spares registers
    if (needs_odds) {
      const double top = widen(scores[best * pred.stride[1]]);
      total = odds_against(scores, pred.stride[1], classes, team, best, top);
    } else if (needs_sum) {
      total = row_sum(scores, pred.stride[1], classes, team);
    }
    if (logits && classes > 1) {
      // Minus infinity rules a class out, so only the top one must be finite.
      const auto ruled_out = order_key(-Limits<typename Extremes<T>::Float>::infinity());
      if (extremes.low == ruled_out) extremes.low = extremes.high;
    }

    int64 code;
    double weight;
    if (!is_real || team.lane() || !samples.kept(e)) return;
    if (!samples.read_true_label(e, max(classes, 2), faults, code)) return;
    if (const int bits = extremes.fault(!logits)) return flag_each(faults, bits);
    if (needs_sum && !faults.require(sums_to_one<T>(total, samples, e), PRED_NOT_ALLOWED)) return;

    const int column = classes == 1 || judged == TOP ? best : judged;
    const double own = widen(scores[column * pred.stride[1]]);
    double chance = own, complement = 1 - own;
    if (needs_odds) {
      chance = 1 / (1 + total);
      complement = total * chance;
    } else if (logits) {
      const double margin = classes == 1 ? own : own - widen(scores[(1 - column) * pred.stride[1]]);
      const double odds = exp(-fabs(margin)), likelier = 1 / (1 + odds);
      chance = margin < 0 ? odds * likelier : likelier;
      complement = margin < 0 ? likelier : odds * likelier;
    }
    int forecast_class = classes == 1 ? 1 : column;
    if (classes == 1 && judged == TOP && own <= (logits ? 0 : 0.5)) {
      const double of_first = complement;
      complement = chance, chance = of_first, forecast_class = 0;
    }
    if (!samples.read_weight(e, faults, weight)) return;
    const int outcome = code == forecast_class;
    const int bin = bin_of(chance * nudge, n_bins, width);
    const int64 cell = 4 * (samples.group(e) * n_bins + bin) + 2 * outcome;
    table.add(cell, weight * chance);
    table.add(cell + 1, weight * complement);
  });
  table.flush();
}
