// One query's rows, and the threads that read them together.
#pragma once
#include "_kernels/shared/screening.cuh"
#include "_kernels/shared/keys.cuh"

// A warp or a whole block.
template <int SIZE>
struct Team {
  __device__ static int rank() { return threadIdx.x % SIZE; }
  __device__ static void sync() { SIZE == WARP ? __syncwarp() : __syncthreads(); }
  __device__ static bool any(bool holds) {
    return SIZE == WARP ? __any_sync(ALL_LANES, holds) : __syncthreads_or(holds);
  }
};

__device__ inline int lane() { return threadIdx.x % WARP; }

// One entry of a view. Its readers branch on every dtype, and inlining them at each use would
// double the time to compile.
struct Element {
  const void* data;
  int64 offset, dtype;

  __device__ Element(const View& view, int64 i, int64 j, int64 k = 0)
      : data(view.data),
        offset(i * view.stride[0] + j * view.stride[1] + k * view.stride[2]),
        dtype(view.dtype) {}

  __device__ View view() const { return {data, {1, 0, 0}, dtype}; }
};

__device__ __noinline__ double read_number(Element e) { return e.view().number(e.offset); }
__device__ __noinline__ int64 read_label(Element e) { return e.view().label(e.offset); }
__device__ __noinline__ int64 read_key(Element e) { return score_key(e.view(), e.offset); }

// The entries from `first` on in row `n`.
struct Query {
  const Samples& samples;
  int64 n, first;
  int size;

  __device__ bool kept(int i) const {
    if (samples.mask.given() && !samples.mask.at<unsigned char>(n, first + i)) return false;
    if (!samples.has_ignore_index) return true;
    return read_label({samples.truth, n, first + i}) != samples.ignore_index;
  }
  __device__ double gain(int i) const { return read_number({samples.truth, n, first + i}); }
  __device__ int64 key(int i) const { return read_key({samples.pred, n, 0, first + i}); }
};

// A float's bits outside the sign, and those of its infinity. Both are 0 for an integer.
struct FloatBits {
  int64 magnitude, infinity;

  __device__ static FloatBits of(const View& view) {
    switch (view.dtype) {
      case DTYPE_FLOAT16: return {ALL_BUT_SIGN<short>, 0x7c00};
      case DTYPE_BFLOAT16: return {ALL_BUT_SIGN<short>, 0x7f80};
      case DTYPE_FLOAT32: return {ALL_BUT_SIGN<int>, 0x7f800000};
      case DTYPE_FLOAT64: return {ALL_BUT_SIGN<int64>, 0x7ff0000000000000};
      default: return {0, 0};
    }
  }

  // NaN or plus infinity.
  __device__ bool is_bad(int64 key) const {
    return infinity && (key <= -infinity || key > infinity);
  }

  // Any score but minus infinity.
  __device__ bool is_retrieved(int64 key) const { return !infinity || key != infinity; }
};

constexpr int AHEAD = 8;  // loads that a thread keeps in flight

// A bit for each of a thread's next entries whose bits pass the test.
template <typename Bits, int TEAM, typename Test>
__device__ inline unsigned passing(const View& view, int64 offset, int64 stride, int left,
                                   Test test) {
  const Bits* next = static_cast<const Bits*>(view.data) + offset;
  Bits bits[AHEAD];
#pragma unroll
  for (int i = 0; i < AHEAD; ++i) bits[i] = i * TEAM < left ? next[i * TEAM * stride] : 0;
  unsigned passed = 0;
#pragma unroll
  for (int i = 0; i < AHEAD; ++i) passed |= (i * TEAM < left && test(bits[i])) << i;
  return passed;
}

// Visits the entries from `begin` to before `end` whose bits pass the test. Most do not, and so
// cost no branch on their dtype. `axis` is the one along which the view has the query.
template <int TEAM, typename Test, typename Visit>
__device__ inline void scan(const Query& query, const View& view, int axis, int begin, int end,
                            Test test, Visit visit) {
  const int64 stride = view.stride[axis];
  for (int i = begin + Team<TEAM>::rank(); i < end; i += AHEAD * TEAM) {
    const int64 offset = query.n * view.stride[0] + (query.first + i) * stride;
    unsigned passed;
    switch (view.dtype) {
      case DTYPE_BOOL:
      case DTYPE_INT8:
      case DTYPE_UINT8:
        passed = passing<signed char, TEAM>(view, offset, stride, end - i, test);
        break;
      case DTYPE_INT16:
      case DTYPE_UINT16:
      case DTYPE_FLOAT16:
      case DTYPE_BFLOAT16: passed = passing<short, TEAM>(view, offset, stride, end - i, test); break;
      case DTYPE_INT32:
      case DTYPE_UINT32:
      case DTYPE_FLOAT32: passed = passing<int, TEAM>(view, offset, stride, end - i, test); break;
      default: passed = passing<int64, TEAM>(view, offset, stride, end - i, test);
    }
    for (; passed; passed &= passed - 1) visit(i + (__ffs(passed) - 1) * TEAM);
  }
}

// Visits, with its gain, each entry that is kept and has one other than zero.
template <int TEAM, typename Visit>
__device__ inline void scan_gains(const Query& query, int begin, int end, Visit visit) {
  const auto is_nonzero = [](auto bits) { return bits != 0; };
  scan<TEAM>(query, query.samples.truth, 1, begin, end, is_nonzero, [&](int i) {
    if (query.kept(i)) visit(i, query.gain(i));
  });
}
