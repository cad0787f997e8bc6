// Atomics, for exactly the types CUDA has them for.
#pragma once

namespace emulator {

// Signed atomics wrap around on a GPU.
inline int wrapping_add(int x, unsigned y) { return x + y; }

}  // namespace emulator

// Real atomic instructions, so that ThreadSanitizer tells them from plain accesses. No template,
// since g++ would instantiate it for all of these anew in every kernel, precompiled or not.
#define UPDATE_ATOMICALLY(T, updated)               \
  T old;                                            \
  __atomic_load(address, &old, __ATOMIC_RELAXED);   \
  T next = updated;                                 \
  __atomic_store(address, &next, __ATOMIC_RELAXED); \
  return old

#define DEFINE_ATOMIC(name, T, updated) \
  inline T name(T* address, T value) { UPDATE_ATOMICALLY(T, updated); }

#define DEFINE_INTEGER_ATOMIC(name, updated) \
  DEFINE_ATOMIC(name, int, updated)          \
  DEFINE_ATOMIC(name, unsigned, updated)     \
  DEFINE_ATOMIC(name, long long, updated)    \
  DEFINE_ATOMIC(name, unsigned long long, updated)

#define DEFINE_ATOMIC_CAS(T)                             \
  inline T atomicCAS(T* address, T expected, T value) {  \
    UPDATE_ATOMICALLY(T, old == expected ? value : old); \
  }

DEFINE_ATOMIC(atomicAdd, int, emulator::wrapping_add(old, value))
DEFINE_ATOMIC(atomicAdd, unsigned, old + value)
DEFINE_ATOMIC(atomicAdd, unsigned long long, old + value)
DEFINE_ATOMIC(atomicAdd, float, old + value)
DEFINE_ATOMIC(atomicAdd, double, old + value)
DEFINE_ATOMIC(atomicSub, int, emulator::wrapping_add(old, -unsigned(value)))
DEFINE_ATOMIC(atomicSub, unsigned, old - value)
DEFINE_ATOMIC(atomicExch, int, value)
DEFINE_ATOMIC(atomicExch, unsigned, value)
DEFINE_ATOMIC(atomicExch, unsigned long long, value)
DEFINE_ATOMIC(atomicExch, float, value)
DEFINE_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
DEFINE_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
DEFINE_INTEGER_ATOMIC(atomicMin, value < old ? value : old)
DEFINE_INTEGER_ATOMIC(atomicMax, value > old ? value : old)
DEFINE_INTEGER_ATOMIC(atomicAnd, old & value)
DEFINE_INTEGER_ATOMIC(atomicOr, old | value)
DEFINE_INTEGER_ATOMIC(atomicXor, old ^ value)
DEFINE_ATOMIC_CAS(int)
DEFINE_ATOMIC_CAS(unsigned)
DEFINE_ATOMIC_CAS(unsigned short)
DEFINE_ATOMIC_CAS(unsigned long long)

#undef UPDATE_ATOMICALLY
#undef DEFINE_ATOMIC
#undef DEFINE_INTEGER_ATOMIC
#undef DEFINE_ATOMIC_CAS

#define atomicAdd_block atomicAdd
