// Finds races between blocks, which ThreadSanitizer cannot see because blocks run in turn.
//
// These are the hooks that -fsanitize=thread calls; a preloaded ThreadSanitizer overrides them.
// Two blocks race if they touch one byte of global memory, unless both only read it, both use
// atomics, or the earlier block called __threadfence to publish its work.
#include <array>
#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "emulator/scheduler.h"

namespace emulator {
namespace {

enum Access { kRead, kWrite, kAtomic, kAccessKinds };

constexpr int kNoBlock = 0;
constexpr int kBytesPerEntry = 16;

// For each kind of access to one byte, a block that made it.
using Accessors = std::array<int, kAccessKinds>;

std::unordered_map<std::uintptr_t, std::array<Accessors, kBytesPerEntry>> accessors;
std::unordered_set<int> fenced_blocks;

int this_block() { return 1 + blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }

bool is_unordered(int block) {
  return block != kNoBlock && block != this_block() && !fenced_blocks.count(block);
}

void note_byte(Accessors& earlier, Access access) {
  for (Access other : {kRead, kWrite, kAtomic}) {
    const bool conflicts = other != access || access == kWrite;
    if (conflicts && is_unordered(earlier[other])) fail("race between blocks in global memory");
  }
  if (!is_unordered(earlier[access])) earlier[access] = this_block();
}

void note(const void* address, std::size_t size, Access access) {
  if (!is_global_memory(address)) return;
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  for (auto byte = first; byte != first + size; ++byte) {
    note_byte(accessors[byte / kBytesPerEntry][byte % kBytesPerEntry], access);
  }
}

}  // namespace

void publish_block() { fenced_blocks.insert(this_block()); }

void forget_accesses() {
  accessors.clear();
  fenced_blocks.clear();
}

#define DEFINE_ACCESS_HOOKS(size)                                         \
  void __tsan_read##size(void* address) { note(address, size, kRead); } \
  void __tsan_write##size(void* address) { note(address, size, kWrite); }

// atomics.h makes every atomic of a load and a store.
#define DEFINE_ATOMIC_HOOKS(bits)                                                   \
  uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t* address) { return *address; } \
  void __tsan_atomic##bits##_store(uint##bits##_t* address, uint##bits##_t value) { \
    note(address, sizeof value, kAtomic);                                           \
    *address = value;                                                               \
  }

extern "C" {
DEFINE_ACCESS_HOOKS(1)
DEFINE_ACCESS_HOOKS(2)
DEFINE_ACCESS_HOOKS(4)
DEFINE_ACCESS_HOOKS(8)
DEFINE_ACCESS_HOOKS(16)
DEFINE_ATOMIC_HOOKS(16)
DEFINE_ATOMIC_HOOKS(32)
DEFINE_ATOMIC_HOOKS(64)

void __tsan_read_range(void* address, std::size_t size) { note(address, size, kRead); }
void __tsan_write_range(void* address, std::size_t size) { note(address, size, kWrite); }
void __tsan_init() {}
void __tsan_func_entry() {}
void __tsan_func_exit() {}
}

}  // namespace emulator
