// The instructions that multiply on tensor cores and feed them. Without NVRTC they are emulated.
#pragma once
#include "_kernels/shared/common.cuh"

#define SINCE_AMPERE (__CUDA_ARCH__ >= 800)

// An 8 x 8 matrix of float16 takes one register of each lane: the four lanes of quad q hold row q.
constexpr int QUAD = 4;

// Four such matrices from shared memory. Lane 8m + q names row q of matrix m.
__device__ inline void load_matrices(unsigned (&matrices)[4], const Packet<unsigned>* row) {
#ifdef __CUDACC_RTC__
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"((unsigned)__cvta_generic_to_shared(row))
               : "memory");
#else
  emulator::ldmatrix_x4(matrices, row);
#endif
}

// Adds to `sums` the dot products of 16 x 8 points over 16 features. `a` holds eight features of
// the upper eight points, the same of the lower, and then the other eight features of each. `b`
// holds two matrices likewise. Lane t of quad q gets the columns 2t and 2t + 1 of row q, and then
// those of row q + 8. Products are exact, but their sums may be truncated rather than rounded.
__device__ inline void multiply_add(float (&sums)[4], const unsigned* a, const unsigned* b) {
#if SINCE_AMPERE && defined(__CUDACC_RTC__)
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#elif SINCE_AMPERE
  emulator::mma_m16n8<16>(sums, a, b);
#else
#pragma unroll
  for (int half = 0; half < 2; ++half, a += 2, ++b) {
#ifdef __CUDACC_RTC__
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(b[0]));
#else
    emulator::mma_m16n8<8>(sums, a, b);
#endif
  }
#endif
}

// From global to shared memory. Before Ampere the copy is done at once.
__device__ inline void start_copy(Packet<unsigned>* shared, const Packet<unsigned>* global) {
#if !SINCE_AMPERE
  *shared = *global;
#elif defined(__CUDACC_RTC__)
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"((unsigned)__cvta_generic_to_shared(shared)), "l"(global)
               : "memory");
#else
  emulator::cp_async(shared, global);
#endif
}

__device__ inline void end_group_of_copies() {
#if SINCE_AMPERE && defined(__CUDACC_RTC__)
  asm volatile("cp.async.commit_group;" ::: "memory");
#elif SINCE_AMPERE
  emulator::cp_async_commit_group();
#endif
}

// For all but the newest `GROUPS` of this thread's copies.
template <int GROUPS>
__device__ inline void wait_for_copies() {
#if SINCE_AMPERE && defined(__CUDACC_RTC__)
  asm volatile("cp.async.wait_group %0;" : : "n"(GROUPS) : "memory");
#elif SINCE_AMPERE
  emulator::cp_async_wait_group(GROUPS);
#endif
}
