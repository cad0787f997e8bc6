// What every kernel shares. arguments.py packs the structs; keep the two in step.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/std/limits>

typedef long long int64;
typedef unsigned long long uint64;

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

__device__ inline int64 first_index() { return (int64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int64 grid_stride() { return (int64)gridDim.x * blockDim.x; }

// Sixteen bytes in one load. The launcher checks the alignment of a `Packet<T>*`.
template <typename T>
struct alignas(16) Packet {
  static constexpr int SIZE = 16 / sizeof(T);
  T item[SIZE];
};

// Exact, also for the subnormal floats that CuPy's -ftz=true makes a plain cast flush to zero.
template <typename T>
__device__ inline double widen(T value) {
  return (double)value;
}
__device__ inline double widen(float value) {
#ifdef __CUDACC_RTC__
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
  return wide;
#else  // the emulated device
  const unsigned bits = __float_as_uint(value);
  if ((bits & 0x7f800000u) != 0 || (bits << 1) == 0) return (double)value;
  return (double)(int)(bits & 0x007fffffu) * (bits >> 31 ? -0x1p-149 : 0x1p-149);
#endif
}
__device__ inline double widen(__half value) { return (double)__half2float(value); }
__device__ inline double widen(__nv_bfloat16 value) {
  return widen(__uint_as_float((unsigned)__bfloat16_as_ushort(value) << 16));
}

enum Fault {
  TRUE_NOT_FINITE,
  PRED_NOT_FINITE,
  WEIGHT_NOT_FINITE,
  TRUE_NOT_ALLOWED,
  PRED_NOT_ALLOWED,
  WEIGHT_NEGATIVE,
  QUERY_NOT_ALLOWED,
};

// Bad samples are left out and noted here, so that the host need not wait to hear of them.
struct Faults {
  uint64* first_batches;
  uint64 batch;
  mutable unsigned flagged;  // by this thread, a bit per Fault

  // Atomics on one address queue up, so a thread reports a cause once, and one lane speaks for all
  // those of its warp that arrive with it.
  __device__ void flag(Fault fault) const {
    if (flagged >> fault & 1) return;
    flagged |= 1 << fault;
    const unsigned lanes = __match_any_sync(__activemask(), (int)fault);
    if (threadIdx.x % WARP == __ffs(lanes) - 1) atomicMin(first_batches + fault, batch);
  }

  __device__ bool require(bool holds, Fault otherwise) const {
    if (!holds) flag(otherwise);
    return holds;
  }
};

enum DType {
  DTYPE_BOOL,
  DTYPE_INT8,
  DTYPE_INT16,
  DTYPE_INT32,
  DTYPE_INT64,
  DTYPE_UINT8,
  DTYPE_UINT16,
  DTYPE_UINT32,
  DTYPE_UINT64,
  DTYPE_FLOAT16,
  DTYPE_BFLOAT16,
  DTYPE_FLOAT32,
  DTYPE_FLOAT64,
};

constexpr int64 NOT_A_LABEL = cuda::std::numeric_limits<int64>::min();

// An array of up to three axes with any strides. Its dtype is a branch that all threads take
// alike, which costs less than one instantiation per combination of dtypes.
struct View {
  const void* data;  // null for an argument that was not given
  int64 stride[3];   // in elements
  int64 dtype;

  __device__ bool given() const { return data != nullptr; }
  __device__ bool is_floating() const { return dtype >= DTYPE_FLOAT16; }

  // For a kernel that is instantiated for this array's dtype.
  template <typename T>
  __device__ T at(int64 i, int64 j = 0, int64 k = 0) const {
    return static_cast<const T*>(data)[i * stride[0] + j * stride[1] + k * stride[2]];
  }

  __device__ double number(int64 i, int64 j = 0, int64 k = 0) const {
    switch (dtype) {
      case DTYPE_FLOAT32: return widen(at<float>(i, j, k));
      case DTYPE_FLOAT64: return at<double>(i, j, k);
      case DTYPE_FLOAT16: return widen(at<__half>(i, j, k));
      case DTYPE_BFLOAT16: return widen(at<__nv_bfloat16>(i, j, k));
      case DTYPE_UINT64: return (double)at<uint64>(i, j, k);
      default: return (double)integer(i, j, k);
    }
  }

  // For boolean and integer dtypes.
  __device__ int64 integer(int64 i, int64 j = 0, int64 k = 0) const {
    switch (dtype) {
      case DTYPE_INT8: return at<signed char>(i, j, k);
      case DTYPE_INT16: return at<short>(i, j, k);
      case DTYPE_INT32: return at<int>(i, j, k);
      case DTYPE_BOOL:  // any byte but 0 is true
      case DTYPE_UINT8: return min((int)at<unsigned char>(i, j, k), dtype == DTYPE_BOOL ? 1 : 255);
      case DTYPE_UINT16: return at<unsigned short>(i, j, k);
      case DTYPE_UINT32: return at<unsigned>(i, j, k);
      default: return at<int64>(i, j, k);
    }
  }

  // NOT_A_LABEL for a float that is not whole.
  __device__ int64 label(int64 i, int64 j = 0, int64 k = 0) const {
    if (!is_floating()) return integer(i, j, k);
    const double value = number(i, j, k);
    return fabs(value) < 0x1p63 && value == floor(value) ? (int64)value : NOT_A_LABEL;
  }
};

// Row n, entry s of a Samples.
struct Entry {
  int64 n, s;
};

// As samples.py describes it: truth, weights, mask and groups are (N, S), and pred is (N, C, S).
struct Samples {
  View truth, pred, weights, mask, groups;
  int64 rows, classes, entries;
  int64 has_ignore_index, ignore_index;

  __device__ int64 size() const { return rows * entries; }

  __device__ Entry entry(int64 index) const {
    if (entries == 1) return {index, 0};  // spares the common case a 64-bit division
    return {index / entries, index % entries};
  }

  __device__ bool kept(Entry e) const {
    if (mask.given() && !mask.at<unsigned char>(e.n, e.s)) return false;
    return !has_ignore_index || truth.label(e.n, e.s) != ignore_index;
  }

  __device__ int64 group(Entry e) const { return groups.given() ? groups.integer(e.n, e.s) : 0; }

  // The read_ functions flag a bad value and return false.
  __device__ bool read_weight(Entry e, const Faults& faults, double& weight) const {
    weight = weights.given() ? weights.number(e.n, e.s) : 1.0;
    return faults.require(isfinite(weight), WEIGHT_NOT_FINITE);
  }

  __device__ bool read_true_label(Entry e, int64 n_classes, const Faults& faults,
                                  int64& label) const {
    label = truth.label(e.n, e.s);
    if ((uint64)label < (uint64)n_classes) return true;
    faults.flag(isfinite(truth.number(e.n, e.s)) ? TRUE_NOT_ALLOWED : TRUE_NOT_FINITE);
    return false;
  }
};

// Lane 0 gets the sum over its warp. Every lane must call.
template <typename T>
__device__ inline T warp_sum(T value) {
  for (int offset = WARP / 2; offset > 0; offset /= 2) {
    value += __shfl_down_sync(ALL_LANES, value, offset);
  }
  return value;
}

// Thread 0 gets the sum over its block, in a fixed order. Every thread must call, and the block
// is one-dimensional and made of whole warps.
template <typename T>
__device__ inline T block_sum(T value) {
  __shared__ T warp_sums[WARP];
  value = warp_sum(value);
  __syncthreads();  // an earlier call may still be reading warp_sums
  if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = value;
  __syncthreads();
  if (threadIdx.x >= WARP) return value;
  return warp_sum(threadIdx.x < blockDim.x / WARP ? warp_sums[threadIdx.x] : T(0));
}

// CUDA has no atomic addition of signed 64-bit integers; two's complement makes this the same.
__device__ inline void atomic_add(int64* total, int64 value) {
  atomicAdd(reinterpret_cast<uint64*>(total), (uint64)value);
}
__device__ inline void atomic_add(double* total, double value) { atomicAdd(total, value); }
__device__ inline void atomic_add(unsigned* total, unsigned value) { atomicAdd(total, value); }
