// What kernels, scheduler.cpp and block_races.cpp call of each other.
#pragma once

struct uint3 {
  unsigned x, y, z;
};

// The scheduler sets these before it resumes a thread.
extern "C" uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

using Bits = unsigned long long;

constexpr int kWarpSize = 32;
constexpr int kMaxDynamicShared = 227 * 1024;

extern unsigned char dynamic_shared[];

// One compiled kernel, as entry.h describes it.
struct Kernel {
  void (*run_thread)(void** arguments);
  char* static_shared_begin;
  char* static_shared_end;
};

enum class WarpOperation { kSync, kShuffle, kBallot, kMatch };

int lane();

// Waits for the whole block, and returns how many of its threads passed `vote`.
int block_barrier(bool vote, int line);

// Waits for the lanes in `mask`, and returns this lane's result.
Bits warp_collective(WarpOperation operation, unsigned mask, Bits value, int source_lane = 0);

// False for shared memory and for a thread's own variables.
bool is_global_memory(const void* address);

// Orders this block's accesses before those of later blocks, for block_races.cpp.
void publish_block();
void forget_accesses();

// Ends the launch with an error.
[[noreturn]] void fail(const char* message);

}  // namespace emulator
