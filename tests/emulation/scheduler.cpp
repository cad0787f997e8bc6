// Runs a CUDA grid on one CPU thread: one block at a time, one fiber per CUDA thread.
//
// The schedule is legal but unkind. Blocks, warps and lanes run in shuffled order, and each warp
// runs as far ahead as it may, so a missing barrier changes the result.
//
// This file is never instrumented. Under a sanitizer it only describes the fibers and barriers.
#include "emulator/scheduler.h"

#include <xmmintrin.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "emulator/sanitizer_hooks.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

// Unlike swapcontext, this saves no signal mask and so makes no system call.
extern "C" void switch_stack(void** suspended, void* resumed);
asm(R"(
  .text
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

namespace emulator {

constexpr int kSharedGuardBytes = 256;
alignas(128) unsigned char dynamic_shared[kMaxDynamicShared + kSharedGuardBytes];

// Mirrored by LaunchOptions in module.py.
struct LaunchOptions {
  uint3 grid, block;
  unsigned dynamic_shared_bytes;
  unsigned seed;
  bool flush_denormals;
  bool may_exit_before_barrier;
  bool is_sanitized;
};

namespace {

constexpr int kMaxThreads = 1024;
constexpr int kStackBytes = 128 * 1024 + 320;  // not a power of two, to spread over cache sets
constexpr int kSavedRegisters = 6;
constexpr unsigned kFlushDenormals = 0x8040;  // FTZ and DAZ in MXCSR
constexpr unsigned char kPoison = 0xff;       // reads as NaN or -1

enum class State { kRunnable, kAtWarpCollective, kAtBarrier, kExited };

struct Thread {
  void* stack_pointer;
  void* sanitizer_fiber;
  uint3 index;
  State state;
  int barrier_line;
  WarpOperation operation;
  unsigned mask;
  int source_lane;
  Bits value;
  Bits result;
};

alignas(16) char stacks[kMaxThreads][kStackBytes];
Thread threads[kMaxThreads];
Thread* current;
Thread scheduler;

const Kernel* kernel;
const LaunchOptions* options;
void** arguments;
const char* error;
std::minstd_rand random_bits;

// Addresses that stand for each kind of ordering, for ThreadSanitizer. Barriers alternate between
// two, or a thread that reached the next barrier would be ordered before one leaving this one.
char block_start, block_end, barrier_order[2], warp_order[kMaxThreads];
unsigned barriers_passed;

void transfer(Thread& from, Thread& to) {
  sanitizer::switch_to_fiber(to.sanitizer_fiber);
  switch_stack(&from.stack_pointer, to.stack_pointer);
}

void suspend(State state) {
  current->state = state;
  transfer(*current, scheduler);
}

void resume(Thread& thread) {
  current = &thread;
  threadIdx = thread.index;
  transfer(scheduler, thread);
}

// A fiber serves the same thread of every block in turn.
[[noreturn]] void fiber_main() {
  while (true) {
    sanitizer::acquire(&block_start);
    kernel->run_thread(arguments);
    sanitizer::release(&block_end);
    suspend(State::kExited);
  }
}

uint3 unflatten(unsigned index, uint3 shape) {
  return {index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
}

void create_fiber(int id) {
  Thread& thread = threads[id];
  thread.index = unflatten(id, blockDim);
  if (!thread.sanitizer_fiber) thread.sanitizer_fiber = sanitizer::create_fiber();
  // The slot above the entry point stands for a return address, which aligns the stack.
  void** top = reinterpret_cast<void**>(stacks[id] + kStackBytes);
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(fiber_main);
  thread.stack_pointer = top - 2 - kSavedRegisters;
}

std::vector<int> shuffled(int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random_bits);
  return order;
}

bool has_lane(unsigned mask, int lane) { return mask >> lane & 1; }

struct Warp {
  Thread* lanes;
  int size;

  // The lanes that `caller` waits for, or none if some have yet to arrive.
  unsigned arrived_with(const Thread& caller) const {
    unsigned group = 0;
    for (int lane = 0; lane < size; ++lane) {
      const Thread& other = lanes[lane];
      if (!has_lane(caller.mask, lane) || other.state == State::kExited) continue;
      if (other.state != State::kAtWarpCollective || other.mask != caller.mask ||
          other.operation != caller.operation) {
        return 0;
      }
      group |= 1u << lane;
    }
    return group;
  }

  unsigned lanes_holding(Bits value, unsigned group) const {
    unsigned found = 0;
    for (int lane = 0; lane < size; ++lane) {
      if (lanes[lane].value == value) found |= 1u << lane;
    }
    return found & group;
  }

  Bits result_for(const Thread& thread, unsigned group) const {
    switch (thread.operation) {
      case WarpOperation::kShuffle:
        // CUDA leaves the value of an absent lane undefined.
        return has_lane(group, thread.source_lane) ? lanes[thread.source_lane].value : ~Bits{0};
      case WarpOperation::kBallot:
        return lanes_holding(1, group);
      case WarpOperation::kMatch:
        return lanes_holding(thread.value, group);
      default:
        return 0;
    }
  }

  void release(unsigned group) {
    for (int lane = 0; lane < size; ++lane) {
      if (!has_lane(group, lane)) continue;
      lanes[lane].result = result_for(lanes[lane], group);
      lanes[lane].state = State::kRunnable;
    }
  }

  bool release_complete_groups() {
    bool released = false;
    for (int lane = 0; lane < size; ++lane) {
      if (lanes[lane].state != State::kAtWarpCollective) continue;
      const unsigned group = arrived_with(lanes[lane]);
      release(group);
      released |= group != 0;
    }
    return released;
  }

  void run_until_blocked() {
    do {
      // Any odd step visits all 32 lanes.
      const unsigned first = random_bits(), step = random_bits() | 1;
      for (unsigned turn = 0; turn < kWarpSize && !error; ++turn) {
        const int lane = (first + turn * step) % kWarpSize;
        if (lane < size && lanes[lane].state == State::kRunnable) resume(lanes[lane]);
      }
    } while (!error && release_complete_groups());
  }
};

const char* describe_divergence(const Thread& waiting, const Thread& other) {
  static char message[128];
  const char* cause = other.state == State::kExited ? "have exited" : "wait at another";
  std::snprintf(message, sizeof message,
                "divergent barrier: some threads wait at __syncthreads on line %d, others %s",
                waiting.barrier_line, cause);
  return message;
}

// Called when no thread can run. Returns whether they all waited at one barrier and can go on.
bool release_barrier(int thread_count) {
  const Thread* waiting = nullptr;
  Bits votes = 0;
  for (int id = 0; id < thread_count; ++id) {
    if (threads[id].state == State::kAtWarpCollective) {
      error = "deadlock: a lane in the mask never reached the warp intrinsic";
      return false;
    }
    if (threads[id].state == State::kExited) continue;
    waiting = &threads[id];
    votes += threads[id].value;
  }
  if (!waiting) return false;

  for (int id = 0; id < thread_count; ++id) {
    Thread& thread = threads[id];
    if (thread.state == State::kExited && options->may_exit_before_barrier) continue;
    if (thread.state == State::kExited || thread.barrier_line != waiting->barrier_line) {
      error = describe_divergence(*waiting, thread);
      return false;
    }
    thread.result = votes;
    thread.state = State::kRunnable;
  }
  ++barriers_passed;
  return true;
}

// Volatile, or the compiler would call memset, which the sanitizers intercept.
void poison(void* begin, void* end) {
  for (auto* byte = static_cast<volatile unsigned char*>(begin); byte != end; ++byte) {
    *byte = kPoison;
  }
}

void run_block(int thread_count) {
  unsigned char* guard = dynamic_shared + options->dynamic_shared_bytes;
  poison(kernel->static_shared_begin, kernel->static_shared_end);
  poison(dynamic_shared, guard + kSharedGuardBytes);
  for (int id = 0; id < thread_count; ++id) threads[id].state = State::kRunnable;

  sanitizer::release(&block_start);
  do {
    for (int warp : shuffled((thread_count + kWarpSize - 1) / kWarpSize)) {
      const int first = warp * kWarpSize;
      Warp{threads + first, std::min(kWarpSize, thread_count - first)}.run_until_blocked();
    }
  } while (!error && release_barrier(thread_count));
  sanitizer::acquire(&block_end);

  if (std::count(guard, guard + kSharedGuardBytes, kPoison) != kSharedGuardBytes) {
    error = "write past the end of dynamic shared memory";
  }
}

}  // namespace

int lane() { return (current - threads) % kWarpSize; }

bool is_global_memory(const void* address) {
  auto within = [=](const void* begin, const void* end) { return begin <= address && address < end; };
  return !within(stacks, std::end(stacks)) && !within(dynamic_shared, std::end(dynamic_shared)) &&
         !within(kernel->static_shared_begin, kernel->static_shared_end);
}

int block_barrier(bool vote, int line) {
  char* order = &barrier_order[barriers_passed % 2];
  current->value = vote;
  current->barrier_line = line;
  sanitizer::release(order);
  suspend(State::kAtBarrier);
  sanitizer::acquire(order);
  return current->result;
}

Bits warp_collective(WarpOperation operation, unsigned mask, Bits value, int source_lane) {
  if (!has_lane(mask, lane())) fail("a lane called a warp intrinsic with a mask that omits it");
  current->operation = operation;
  current->mask = mask;
  current->value = value;
  current->source_lane = source_lane;
  // Only __syncwarp orders memory; shuffles and votes do not.
  const bool orders_memory = operation == WarpOperation::kSync;
  char* order = &warp_order[current - threads - lane() + __builtin_ctz(mask)];
  if (orders_memory) sanitizer::release(order);
  suspend(State::kAtWarpCollective);
  if (orders_memory) sanitizer::acquire(order);
  return current->result;
}

void fail(const char* message) {
  error = message;
  suspend(State::kExited);
  __builtin_unreachable();
}

// Returns an error message, or null. Not reentrant: Python holds its lock during the call.
extern "C" const char* launch(const Kernel* launched, const LaunchOptions* chosen, void** values) {
  options = chosen;
  kernel = launched;
  arguments = values;
  error = nullptr;
  gridDim = options->grid;
  blockDim = options->block;
  random_bits.seed(options->seed + 1);
  forget_accesses();
  sanitizer::describe_fibers = options->is_sanitized;

  const int thread_count = blockDim.x * blockDim.y * blockDim.z;
  scheduler.sanitizer_fiber = sanitizer::current_fiber();
  for (int id = 0; id < thread_count; ++id) create_fiber(id);
  sanitizer::limit_access(dynamic_shared, options->dynamic_shared_bytes, sizeof dynamic_shared);

  const unsigned host_float_mode = _mm_getcsr();
  if (options->flush_denormals) _mm_setcsr(host_float_mode | kFlushDenormals);
  for (int block : shuffled(gridDim.x * gridDim.y * gridDim.z)) {
    blockIdx = unflatten(block, gridDim);
    run_block(thread_count);
    if (error) break;
  }
  _mm_setcsr(host_float_mode);
  return error;
}

}  // namespace emulator

// What -fsanitize=alignment calls. A GPU faults on a misaligned access, so every build checks it.
extern "C" void __ubsan_handle_type_mismatch_v1() { emulator::fail("misaligned address"); }
