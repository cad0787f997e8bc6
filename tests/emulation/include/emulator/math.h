// CUDA's additions to <math.h>.
#pragma once

#define DEFINE_MIN_MAX(Result, X, Y)                    \
  inline Result min(X x, Y y) { return y < x ? y : x; } \
  inline Result max(X x, Y y) { return y > x ? y : x; }

#define DEFINE_MIN_MAX_FOR_BOTH_SIGNS(T)    \
  DEFINE_MIN_MAX(T, T, T)                   \
  DEFINE_MIN_MAX(unsigned T, unsigned T, T) \
  DEFINE_MIN_MAX(unsigned T, T, unsigned T) \
  DEFINE_MIN_MAX(unsigned T, unsigned T, unsigned T)

DEFINE_MIN_MAX_FOR_BOTH_SIGNS(int)
DEFINE_MIN_MAX_FOR_BOTH_SIGNS(long)
DEFINE_MIN_MAX_FOR_BOTH_SIGNS(long long)

#undef DEFINE_MIN_MAX
#undef DEFINE_MIN_MAX_FOR_BOTH_SIGNS

// These skip a NaN, unlike std::min and std::max.
inline float min(float x, float y) { return fminf(x, y); }
inline float max(float x, float y) { return fmaxf(x, y); }
inline double min(double x, double y) { return fmin(x, y); }
inline double max(double x, double y) { return fmax(x, y); }
inline double min(float x, double y) { return fmin(x, y); }
inline double max(float x, double y) { return fmax(x, y); }
inline double min(double x, float y) { return fmin(x, y); }
inline double max(double x, float y) { return fmax(x, y); }

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

// The host's <math.h> declares these names for its own use.
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf

// The host's lgamma also writes the global signgam, which would be a race.
inline double lgamma_without_sign(double x) {
  int sign;
  return lgamma_r(x, &sign);
}
inline float lgamma_without_sign(float x) { return lgamma_without_sign(double(x)); }
#define lgamma lgamma_without_sign
#define lgammaf(x) lgamma_without_sign(float(x))

// CUDA never makes these sums and products part of a fused multiply-add.
template <class Real>
inline Real unfused(Real x) {
  asm("" : "+x"(x));
  return x;
}
inline float __fadd_rn(float x, float y) { return unfused(x) + unfused(y); }
inline float __fsub_rn(float x, float y) { return unfused(x) - unfused(y); }
inline float __fmul_rn(float x, float y) { return unfused(x * y); }
inline float __fdiv_rn(float x, float y) { return x / y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __dadd_rn(double x, double y) { return unfused(x) + unfused(y); }
inline double __dsub_rn(double x, double y) { return unfused(x) - unfused(y); }
inline double __dmul_rn(double x, double y) { return unfused(x * y); }
inline double __ddiv_rn(double x, double y) { return x / y; }
inline double __dsqrt_rn(double x) { return sqrt(x); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
inline float __double2float_rn(double x) { return x; }

namespace emulator {

// Out of range, a GPU gives the nearest integer, where C++ leaves the result undefined.
template <class Integer>
Integer saturate(double x) {
  using Limits = std::numeric_limits<Integer>;
  if (x >= static_cast<double>(Limits::max())) return Limits::max();
  return x > static_cast<double>(Limits::min()) ? static_cast<Integer>(x) : Limits::min();
}

}  // namespace emulator

inline int __float2int_rn(float x) { return x != x ? 0 : emulator::saturate<int>(rintf(x)); }
inline int __float2int_rz(float x) { return x != x ? 0 : emulator::saturate<int>(x); }
inline int __float2int_rd(float x) { return x != x ? 0 : emulator::saturate<int>(floorf(x)); }
inline int __double2int_rn(double x) { return emulator::saturate<int>(rint(x)); }
inline int __double2int_rz(double x) { return emulator::saturate<int>(x); }
inline int __double2int_rd(double x) { return emulator::saturate<int>(floor(x)); }
inline long long __double2ll_rn(double x) { return emulator::saturate<long long>(rint(x)); }
inline long long __double2ll_rz(double x) { return emulator::saturate<long long>(x); }
inline long long __double2ll_rd(double x) { return emulator::saturate<long long>(floor(x)); }
