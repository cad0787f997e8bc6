// The scheduler's calls into a sanitizer. Each does nothing unless that sanitizer is loaded.
#pragma once

#include <cstddef>

extern "C" {
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
[[gnu::weak]] void __asan_poison_memory_region(void* address, std::size_t size);
[[gnu::weak]] void __asan_unpoison_memory_region(void* address, std::size_t size);
}

namespace emulator::sanitizer {

// Off while a kernel runs that is not instrumented, where it would only cost time.
inline bool describe_fibers;

inline void* current_fiber() {
  return __tsan_get_current_fiber ? __tsan_get_current_fiber() : nullptr;
}

inline void* create_fiber() {
  return describe_fibers && __tsan_create_fiber ? __tsan_create_fiber(0) : nullptr;
}

inline void switch_to_fiber(void* fiber) {
  constexpr unsigned kNoOrdering = 1;
  if (describe_fibers && __tsan_switch_to_fiber) __tsan_switch_to_fiber(fiber, kNoOrdering);
}

inline void acquire(void* address) {
  if (describe_fibers && __tsan_acquire) __tsan_acquire(address);
}

inline void release(void* address) {
  if (describe_fibers && __tsan_release) __tsan_release(address);
}

// Makes an access to `buffer` beyond its first `allowed` bytes an error.
inline void limit_access(void* buffer, std::size_t allowed, std::size_t size) {
  if (!__asan_poison_memory_region) return;
  __asan_poison_memory_region(buffer, size);
  __asan_unpoison_memory_region(buffer, allowed);
}

}  // namespace emulator::sanitizer
