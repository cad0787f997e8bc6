// As log_odds.py.
#pragma once
#include "_kernels/shared/screening.cuh"
#include "_kernels/shared/score_rows.cuh"

struct OtherClasses {
  double top, second, unit;
  int64 rest;
  double scale;

  __device__ static OtherClasses of(double top, double second, int64 rest, double unit) {
    return {top, second, unit, rest, exp(second - top) / unit};
  }

  // 0 for a NaN, which comes of a dropped row, or of a class that is ruled out like the second.
  __device__ int64 share(double logit) const {
    const double gap = logit - second;
    return is_finite(gap) ? (int64)(exp(gap) * unit) : 0;
  }

  __device__ double log_odds(double logit) const {
    if (logit == top) return (top - second) - log((double)rest / unit);
    return (logit - top) - log1p(scale * (double)(rest - share(logit)));
  }
};

// The OtherClasses of every row.
struct OtherClassesByRow {
  const double *top, *second;
  const int64* rest;
  double unit;

  __device__ OtherClasses operator[](int64 n) const {
    return OtherClasses::of(top[n], second[n], rest[n], unit);
  }
};

// Of the first `classes` values of `logit(c)`. Whole warps must call.
template <typename Logit>
__device__ inline OtherClasses reduce_other_classes(int64 classes, Team team, double unit, Logit logit) {
  const auto greater = [](double a, double b) { return fmax(a, b); };
  const auto plus = [](int64 a, int64 b) { return a + b; };
  const double lowest = -cuda::std::numeric_limits<double>::infinity();

  double own_top = lowest, own_second = lowest;
  for (int64 c = team.lane(); c < classes; c += team.size) {
    const double value = logit(c);
    own_second = fmax(own_second, fmin(own_top, value));
    own_top = fmax(own_top, value);
  }
  const double top = team.reduce(own_top, greater);
  const int64 lanes_at_top = team.reduce((int64)(own_top == top), plus);
  const double second = team.reduce(own_top == top ? own_second : own_top, greater);
  const OtherClasses others{top, lanes_at_top > 1 ? top : second, unit, 0};

  int64 rest = 0;
  for (int64 c = team.lane(); c < classes; c += team.size) {
    const double value = logit(c);
    rest += value == top ? (int64)unit : others.share(value);
  }
  rest = team.reduce(rest, plus) - (int64)unit;  // all but one top logit
  return OtherClasses::of(top, others.second, rest, unit);
}
