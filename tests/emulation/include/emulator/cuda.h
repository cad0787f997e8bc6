// CUDA C++ as NVRTC predefines it, for g++. Precompiled, and included before every kernel.
#pragma once

// Leaves out C++'s special functions, which CUDA lacks and g++ would instantiate in every kernel.
#define _GLIBCXX_BITS_SPECFUN_H

#include <math.h>
#include <stddef.h>
#include <string.h>

#include <limits>
#include <type_traits>
#include <utility>

// NVRTC's 64-bit integers are long long and the host's are long, which overloads tell apart.
#define int64_t nvrtc_int64_t
#define uint64_t nvrtc_uint64_t

#define __CUDA_ARCH__ 900
#define __CUDACC_VER_MAJOR__ 13

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition)

// Blocks run one at a time, so they can share one copy. See entry.h for how it is poisoned.
#define __shared__ static

#include "emulator/atomics.h"
#include "emulator/bits.h"
#include "emulator/collectives.h"
#include "emulator/entry.h"
#include "emulator/math.h"
#include "emulator/narrow_floats.h"
#include "emulator/vectors.h"

template <class T>
T __ldg(const T* address) {
  return *address;
}

// Cache hints mean nothing here.
#define __ldca __ldg
#define __ldcg __ldg
#define __ldcs __ldg
#define __ldcv __ldg

inline void __trap() { emulator::fail("the kernel called __trap"); }

#define assert(condition) ((condition) ? void() : emulator::fail("assertion failed: " #condition))
