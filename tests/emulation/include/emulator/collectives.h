// Barriers, shuffles and votes.
#pragma once

#include "emulator/bits.h"
#include "emulator/scheduler.h"

constexpr int warpSize = emulator::kWarpSize;

inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return emulator::block_barrier(vote, line);
}
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(vote, line) != 0;
}
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(!vote, line) == 0;
}
inline void __syncthreads(int line = __builtin_LINE()) { __syncthreads_count(0, line); }

inline void __syncwarp(unsigned mask = ~0u) {
  emulator::warp_collective(emulator::WarpOperation::kSync, mask, 0);
}

// One thread runs at a time, so fences matter only to the search for races.
inline void __threadfence() { emulator::publish_block(); }
inline void __threadfence_block() {}

namespace emulator {

template <class T>
T shuffle(unsigned mask, T value, int source_lane) {
  static_assert(sizeof(T) <= sizeof(Bits), "a shuffle moves at most 8 bytes");
  return bit_cast<T>(
      warp_collective(WarpOperation::kShuffle, mask, bit_cast<Bits>(value), source_lane));
}

}  // namespace emulator

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return emulator::shuffle(mask, value, (emulator::lane() & -width) + (source & (width - 1)));
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, int delta, int width = warpSize) {
  const int lane = emulator::lane();
  return emulator::shuffle(mask, value, lane % width + delta < width ? lane + delta : lane);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int delta, int width = warpSize) {
  const int lane = emulator::lane();
  return emulator::shuffle(mask, value, lane % width >= delta ? lane - delta : lane);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize) {
  const int lane = emulator::lane(), source = lane ^ flipped;
  return emulator::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emulator::warp_collective(emulator::WarpOperation::kBallot, mask, vote != 0);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  const auto bits = emulator::bit_cast<emulator::Bits>(value);
  return emulator::warp_collective(emulator::WarpOperation::kMatch, mask, bits);
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* all_equal) {
  const unsigned present = __ballot_sync(mask, 1);
  *all_equal = __match_any_sync(mask, value) == present;
  return *all_equal ? mask : 0;
}

// CUDA promises no convergence, and here lanes never run together.
inline unsigned __activemask() { return 1u << emulator::lane(); }
