// The per-sample terms of terms.py, which explains the formulas.
#pragma once
#include "_kernels/shared/screening.cuh"

// In the order of TermName.
enum TermName {
  SQUARED,
  ABSOLUTE,
  PINBALL,
  PERCENTAGE,
  SQUARED_LOG,
  DEVIANCE,
  LARGEST,
  SYMMETRIC_PERCENTAGE,
  ABSOLUTE_AND_SIZE,
};

// A number as the nearest double, and what rounding to it left over.
struct Exact {
  double value, remainder;

  __device__ double minus(Exact other) const {
    return (value - other.value) - (other.remainder - remainder);
  }

  __device__ Exact minus_exactly(Exact other) const {
    const double difference = value - other.value, moved = difference - value;
    const double lost = (value - (difference - moved)) - (other.value + moved);
    return {difference, lost - (other.remainder - remainder)};
  }
};

template <typename Integer>
__device__ inline Exact split(Integer number) {
  const Integer low_bits = number & 2047;
  const double high = (double)(number - low_bits), low = (double)low_bits, value = high + low;
  return {value, (high - value) + low};
}

__device__ inline Exact read_exact(const View& view, int64 i, int64 j, int64 k = 0) {
  if (view.dtype == DTYPE_INT64) return split(view.at<int64>(i, j, k));
  if (view.dtype == DTYPE_UINT64) return split(view.at<uint64>(i, j, k));
  return {view.number(i, j, k), 0};
}

struct Sample {
  Exact truth, pred;
  double weight;

  __device__ bool is_finite(const Faults& faults) const {
    return faults.require(::is_finite(truth.value), TRUE_NOT_FINITE) &&
           faults.require(::is_finite(pred.value), PRED_NOT_FINITE) &&
           faults.require(::is_finite(weight), WEIGHT_NOT_FINITE);
  }
};

__device__ inline Sample read_sample(const Samples& samples, Entry e) {
  return {read_exact(samples.truth, e.n, e.s), read_exact(samples.pred, e.n, 0, e.s),
          samples.weights.given() ? samples.weights.number(e.n, e.s) : 1.0};
}

__device__ inline double box_cox(double logarithm, double exponent) {
  return exponent == 0 ? logarithm : expm1(exponent * logarithm) / exponent;
}

__device__ inline double deviance(double truth, double mean, double error, double power) {
  const double a = 2 - power, ratio = truth / mean, logarithm = log(fmax(ratio, 0.0));
  double shape;
  if (fabs(logarithm) * fmax(1.0, fabs(a)) < 0x1p-12) {
    const double t = error / mean;
    shape = t * t * (1 + (a - 2) / 3 * t * (1 + (a - 3) / 4 * t * (1 + (a - 4) / 5 * t)));
  } else if (a < 0.5) {
    shape = (box_cox(logarithm, a) - (ratio - 1)) * (2 / (a - 1));
  } else {
    shape = (ratio * box_cox(fmax(logarithm, -700.0), a - 1) - (ratio - 1)) * (2 / a);
  }
  return shape * (a == 0 ? 1.0 : a == 1 ? mean : pow(mean, a));
}

__device__ inline double evaluate(int term, const Sample& sample, double parameter) {
  const double truth = sample.truth.value, pred = sample.pred.value;
  const double error = sample.truth.minus(sample.pred);
  switch (term) {
    case SQUARED: return error * error;
    case PINBALL: return error * (error < 0 ? parameter - 1 : parameter);
    case PERCENTAGE: return fabs(error) / fmax(fabs(truth), 0x1p-52);
    case DEVIANCE: return deviance(truth, pred, error, parameter);
    case SYMMETRIC_PERCENTAGE: {
      const double size = fabs(truth) / 2 + fabs(pred) / 2;
      return fmin(fabs(error) / (magnitude_bits(size) ? size : 1), 2.0);
    }
    case SQUARED_LOG: {
      const double logarithm = log1p(fabs(error) / (1 + fmin(truth, pred)));
      return logarithm * logarithm;
    }
    default: return fabs(error);
  }
}

__device__ inline double weighted_term(int term, const Sample& sample, double parameter) {
  const double unweighted = evaluate(term, sample, parameter);
  const double value = magnitude_bits(sample.weight) ? unweighted : 0;  // which may have overflowed
  return term == LARGEST ? value : sample.weight * value;
}

__device__ inline bool is_valid(int term, const Sample& sample, double power,
                                const Faults& faults) {
  if (!sample.is_finite(faults)) return false;
  const double truth = sample.truth.value, pred = sample.pred.value;
  if (term == SQUARED_LOG) {
    return faults.require(truth > -1, TRUE_NOT_ALLOWED) &&
           faults.require(pred > -1, PRED_NOT_ALLOWED);
  }
  if (term == DEVIANCE) {
    return faults.require(power < 0 || truth > 0 || (truth == 0 && power < 2), TRUE_NOT_ALLOWED) &&
           faults.require(pred > 0, PRED_NOT_ALLOWED);
  }
  return true;
}
