// As terms.py and probabilities.py.
#pragma once
#include "_kernels/shared/common.cuh"

enum Kind { LOG, BRIER, LOG_OF_LOGITS, BRIER_OF_LOGITS, HINGE, TOP_K };

__device__ inline bool takes_probabilities(int kind) { return kind == LOG || kind == BRIER; }
__device__ inline double square(double value) { return value * value; }
__device__ inline double clip(double p, double epsilon) {
  return fmin(fmax(p, epsilon), 1 - epsilon);
}

// The bits that are set in any of a sample's scores.
template <typename Bits>
__device__ inline Bits bits_in_row(const Samples& samples, Entry e) {
  Bits bits = 0;
#pragma unroll 1
  for (int column = 0; column < (int)samples.classes; ++column) {
    bits |= samples.pred.at<Bits>(e.n, column, e.s);
  }
  return bits;
}

template <typename T>
constexpr int MANTISSA_BITS = sizeof(T) == 8 ? 52 : sizeof(T) == 4 ? 23 : 10;
template <>
constexpr int MANTISSA_BITS<__nv_bfloat16> = 7;

// As `screen_row_sums`. Only a row that is off is read again, to see if it is a narrow one's copy.
template <typename T>
__device__ inline bool sums_to_one(double sum, const Samples& samples, Entry e) {
  constexpr double TOLERANCE = 0x1.6a09e667f3bcdp-12;
  const double error = fabs(sum - 1);
  if (error <= TOLERANCE) return true;
  uint64 bits = 0;
  if constexpr (sizeof(T) == 4) bits = bits_in_row<unsigned>(samples, e);
  if constexpr (sizeof(T) == 8) bits = bits_in_row<uint64>(samples, e);
  const auto fits = [&](int kept) {
    if constexpr (sizeof(T) == 2) return kept == MANTISSA_BITS<T>;
    else return !(bits << (64 - MANTISSA_BITS<T> + kept));
  };
  // float16 may be off by 2^-10, and by 2^-25 for each class. In integers, to spare two registers.
  return (sizeof(T) == 4 && fits(3) && error <= 0x1p-3) || (fits(7) && error <= 0x1p-7) ||
         (fits(10) && (int64)ceil(error * 0x1p25) <= samples.classes + (1 << 15));
}
