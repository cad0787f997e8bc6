// Checks and compares floats by their bits. That keeps off the float64 unit, which on most GPUs is
// 32 or 64 times as slow as the others, and tells subnormals apart, which -ftz=true would not.
#pragma once
#include "_kernels/shared/common.cuh"

// The same number as a float or a double.
template <typename T>
__device__ inline T promote(T value) {
  return value;
}
__device__ inline float promote(__half value) { return __half2float(value); }
__device__ inline float promote(__nv_bfloat16 value) {
  return __uint_as_float((unsigned)__bfloat16_as_ushort(value) << 16);
}

template <typename T>
using Limits = cuda::std::numeric_limits<T>;

// Integers that order as the numbers do. Both zeros are 0, and NaNs lie beyond the infinities.
__device__ inline int order_key(float value) {
  const int bits = __float_as_int(value);
  return bits < 0 ? Limits<int>::min() - bits : bits;
}
__device__ inline int64 order_key(double value) {
  const int64 bits = __double_as_longlong(value);
  return bits < 0 ? Limits<int64>::min() - bits : bits;
}

__device__ inline float from_key(int key) {
  return __int_as_float(key < 0 ? Limits<int>::min() - key : key);
}
__device__ inline double from_key(int64 key) {
  return __longlong_as_double(key < 0 ? Limits<int64>::min() - key : key);
}

__device__ inline uint64 magnitude_bits(double value) {
  return (uint64)__double_as_longlong(value) << 1 >> 1;
}

__device__ inline bool is_finite(float value) { return isfinite(value); }
__device__ inline bool is_finite(double value) {
  return (unsigned)__double2hiint(value) << 1 < 0xffe00000u;
}

// The keys of the least and the greatest of some scores, which show whether any was bad.
template <typename T>
struct Extremes {
  using Float = decltype(promote(T()));
  using Key = decltype(order_key(Float()));

  Key low = Limits<Key>::max(), high = Limits<Key>::min();

  // Returns the score's key.
  __device__ Key include(T score) {
    const Key key = order_key(promote(score));
    low = min(low, key);
    high = max(high, key);
    return key;
  }

  // The bit of a Fault, or 0. With `rules_out`, some of the scores may be minus infinity.
  __device__ int fault(bool are_probabilities, bool rules_out = false) const {
    const Key infinity = order_key(Limits<Float>::infinity());
    const bool is_too_low = rules_out ? low < -infinity || high <= -infinity : low <= -infinity;
    if (is_too_low || high >= infinity) return 1 << PRED_NOT_FINITE;
    return are_probabilities && (low < 0 || high > order_key(Float(1))) ? 1 << PRED_NOT_ALLOWED : 0;
  }
};

// Hot loops gather a bit per Fault, and flag them afterwards.
__device__ inline void flag_each(const Faults& faults, int bits) {
  for (; bits; bits &= bits - 1) faults.flag(Fault(__ffs(bits) - 1));
}
