// As log_odds.py.
#pragma once
#include "ranking/score_rows.cuh"

struct Rivals {
  double top, second, unit;
  int64 rest;
  double scale;  // exp(second - top) / unit

  __device__ int64 share(double logit) const {
    const bool is_ruled_out = __double2hiint(logit) == (int)0xfff00000;  // as `second` may be too
    return is_ruled_out ? 0 : (int64)(exp(logit - second) * unit);
  }

  __device__ double log_odds(double logit) const {
    if (logit == top) return (top - second) - log((double)rest / unit);
    return (logit - top) - log1p(scale * (double)(rest - share(logit)));
  }
};

// Of the first `classes` values of `logit(c)`. Whole warps must call.
template <typename Logit>
__device__ inline Rivals find_rivals(int64 classes, Team team, double unit, Logit logit) {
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
  Rivals rivals{top, lanes_at_top > 1 ? top : second, unit, 0};

  int64 rest = 0;
  for (int64 c = team.lane(); c < classes; c += team.size) {
    const double value = logit(c);
    rest += value == top ? (int64)unit : rivals.share(value);
  }
  rivals.rest = team.reduce(rest, plus) - (int64)unit;  // all but one top logit
  rivals.scale = exp(rivals.second - top) / unit;
  return rivals;
}
