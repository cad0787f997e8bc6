// Vector types, aligned as in CUDA so that a misaligned wide load is caught.
#pragma once

#define DEFINE_VECTORS(name, T)                                            \
  struct alignas(2 * sizeof(T)) name##2 {                                  \
    T x, y;                                                                \
  };                                                                       \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {             \
    T x, y, z, w;                                                          \
  };                                                                       \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }               \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

DEFINE_VECTORS(char, signed char)
DEFINE_VECTORS(uchar, unsigned char)
DEFINE_VECTORS(short, short)
DEFINE_VECTORS(ushort, unsigned short)
DEFINE_VECTORS(int, int)
DEFINE_VECTORS(uint, unsigned)
DEFINE_VECTORS(longlong, long long)
DEFINE_VECTORS(ulonglong, unsigned long long)
DEFINE_VECTORS(float, float)
DEFINE_VECTORS(double, double)

#undef DEFINE_VECTORS
