// Targets that are probabilities: their labels, and log and Brier terms against them.
#include "_kernels/shared/grid_sum.cuh"

constexpr double INFINITE = cuda::std::numeric_limits<double>::infinity();
constexpr double NOT_A_NUMBER = cuda::std::numeric_limits<double>::quiet_NaN();

// One sample's classes, shared among `size` neighbouring lanes so that their loads coalesce.
struct Team {
  int size;  // 1 or WARP
  int64 classes;

  __device__ int lane() const { return threadIdx.x % size; }

  template <typename Work>
  __device__ void for_each_sample(const Samples& samples, Work work) const {
    for (int64 i = first_index() / size; i < samples.size(); i += grid_stride() / size) {
      work(i, samples.entry(i));
    }
  }

  // Every lane gets the combination of `read(c)` over the classes.
  template <typename T, typename Read, typename Combine>
  __device__ T reduce(T value, Read read, Combine combine) const {
    for (int64 c = lane(); c < classes; c += size) value = combine(value, read(c));
    for (int offset = size / 2; offset > 0; offset /= 2) {
      value = combine(value, __shfl_xor_sync(ALL_LANES, value, offset));
    }
    return value;
  }

  template <typename Read>
  __device__ double sum(Read read) const {
    return reduce(0.0, read, [](double a, double b) { return a + b; });
  }

  // NaN if any value is.
  template <typename Read>
  __device__ double largest(Read read) const {
    return reduce(-INFINITE, read, [](double a, double b) { return a > b || isnan(a) ? a : b; });
  }
};

__device__ inline bool is_fraction(double target) { return target > 0 && target < 1; }

// `samples.truth` holds the targets.
template <typename T>
__global__ void round_targets(Samples samples, T* labels) {
  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry e = samples.entry(index);
    const T target = samples.truth.at<T>(e.n, e.s);
    labels[index] = is_fraction(widen(target)) ? T(widen(target) > 0.5 ? 1.0f : 0.0f) : target;
  }
}

__global__ void label_distributions(Samples samples, View targets, int team_size, double tolerance,
                                    int64 bad_label, int64* labels) {
  const Team team{team_size, samples.classes};
  team.for_each_sample(samples, [&](int64 index, Entry e) {
    const auto target = [&](int64 c) { return targets.number(e.n, c, e.s); };
    const double high = team.largest(target);
    const double low = -team.largest([&](int64 c) { return -target(c); });
    int64 label = bad_label;
    if (samples.has_ignore_index && low == high && low == samples.ignore_index) {
      label = samples.ignore_index;
    } else if (low >= 0 && high <= 1 && fabs(team.sum(target) - 1) <= tolerance) {
      label = -team.largest([&](int64 c) { return target(c) == high ? -(double)c : -INFINITE; });
    }
    if (team.lane() == 0) labels[index] = label;
  });
}

__device__ inline double square(double value) { return value * value; }

// Each function gives NaN for scores that are not allowed.
struct SoftTerm {
  bool is_brier, of_logits;
  double epsilon;

  __device__ double clipped(double p) const { return fmin(fmax(p, epsilon), 1 - epsilon); }

  __device__ double of_single(double score, double truth) const {
    if (of_logits ? !isfinite(score) : !(score >= 0 && score <= 1)) return NOT_A_NUMBER;
    if (!of_logits) {
      if (is_brier) return square(truth - score);
      return -truth * log(clipped(score)) - (1 - truth) * log1p(-clipped(score));
    }
    const double odds = exp(-fabs(score)), wrong_side = score > 0 ? 1 - truth : truth;
    if (is_brier) return square(odds / (1 + odds) - wrong_side);
    return log1p(odds) + wrong_side * fabs(score);
  }

  template <typename Score, typename Target>
  __device__ double of_classes(const Team& team, Score score, Target target) const {
    if (!of_logits) {
      return team.sum([&](int64 c) {
        const double p = score(c), t = target(c);
        if (!(p >= 0 && p <= 1)) return NOT_A_NUMBER;
        return is_brier ? square(p - t) : t > 0 ? -t * log(clipped(p)) : 0.0;
      });
    }
    const double top = team.largest(score);
    if (!isfinite(top)) return NOT_A_NUMBER;
    // The tops are counted apart, so that a tiny loss does not vanish beside their 1.
    const double tops = team.sum([&](int64 c) { return score(c) == top ? 1.0 : 0.0; });
    const double rest = team.sum([&](int64 c) { return score(c) < top ? exp(score(c) - top) : 0; });
    const double least = log1p(rest + (tops - 1));
    return team.sum([&](int64 c) {
      const double loss = (top - score(c)) + least, t = target(c);
      return is_brier ? square(exp(-loss) - t) : t > 0 ? t * loss : 0.0;
    });
  }
};

// Only the total: another launch counts the samples, and flags those that are left out here.
// The targets change with every batch, so they come in `samples.groups`.
__global__ void add_soft_terms(Samples samples, bool is_brier, bool of_logits, double epsilon,
                               int64 positive, bool has_one_target, int team_size, double* totals,
                               double* scratch) {
  const SoftTerm term{is_brier, of_logits, epsilon};
  const Team team{team_size, samples.classes};
  const View& targets = samples.groups;
  double total = 0;
  team.for_each_sample(samples, [&](int64, Entry e) {
    if (!samples.kept(e)) return;
    const int64 code = samples.truth.label(e.n, e.s);
    const double weight = samples.weights.given() ? samples.weights.number(e.n, e.s) : 1.0;
    if ((uint64)code >= max(samples.classes, 2LL) || !isfinite(weight) || weight == 0) return;
    const auto score = [&](int64 c) { return samples.pred.number(e.n, c, e.s); };
    const double first = targets.number(e.n, 0, e.s);
    double value;
    if (samples.classes == 1) {
      const double doubt = is_fraction(first) ? fmin(first, 1 - first) : 0;
      value = term.of_single(score(0), code == positive ? 1 - doubt : doubt);
    } else {
      value = term.of_classes(team, score, [&](int64 c) {
        return !has_one_target ? targets.number(e.n, c, e.s) : c ? first : 1 - first;
      });
    }
    if (team.lane() == 0 && !isnan(value)) total += weight * value;
  });
  add_over_grid(totals, total, scratch);
}
