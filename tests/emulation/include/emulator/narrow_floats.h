// The parts of <cuda_fp16.h> and <cuda_bf16.h> that store and convert.
#pragma once

#include "emulator/bits.h"

struct __half_raw {
  unsigned short x;
};

struct __half {
  _Float16 value;

  __half() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  __half(T number) : value(number) {}
  __half(__half_raw raw) : value(emulator::bit_cast<_Float16>(raw)) {}
  operator __half_raw() const { return emulator::bit_cast<__half_raw>(value); }
  operator float() const { return value; }
};

struct __nv_bfloat16 {
  unsigned short bits;

  __nv_bfloat16() = default;
  __nv_bfloat16(float number) {
    const unsigned wide = __float_as_uint(number);
    const unsigned rounded_to_even = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    bits = number != number ? 0x7fff : rounded_to_even;
  }
  operator float() const { return __uint_as_float(unsigned{bits} << 16); }
};

using half = __half;
using nv_bfloat16 = __nv_bfloat16;

inline float __half2float(__half x) { return x; }
inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __double2half(double x) { return x; }
inline unsigned short __half_as_ushort(__half x) { return emulator::bit_cast<unsigned short>(x); }
inline short __half_as_short(__half x) { return __half_as_ushort(x); }
inline __half __ushort_as_half(unsigned short x) { return __half_raw{x}; }
inline bool __hisnan(__half x) { return __builtin_isnan(float(x)); }
inline int __hisinf(__half x) { return __builtin_isinf_sign(float(x)); }

inline float __bfloat162float(__nv_bfloat16 x) { return x; }
inline __nv_bfloat16 __float2bfloat16(float x) { return x; }
inline __nv_bfloat16 __float2bfloat16_rn(float x) { return x; }
inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 x) { return x.bits; }
inline short __bfloat16_as_short(__nv_bfloat16 x) { return x.bits; }
inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short x) {
  return emulator::bit_cast<__nv_bfloat16>(x);
}
inline bool __hisnan(__nv_bfloat16 x) { return __builtin_isnan(float(x)); }
inline int __hisinf(__nv_bfloat16 x) { return __builtin_isinf_sign(float(x)); }
