// Guesses about the labels from a glance at a few, as guesses.py describes them.
#include "_kernels/labels/label_keys.cuh"

constexpr int64 GLANCE = 2048, LOWEST = -128;
constexpr signed char IGNORED = -1, NEITHER = 2;

// The least and the greatest of some labels. Anything else among them makes `low` NOT_A_LABEL.
struct Span {
  int64 low = cuda::std::numeric_limits<int64>::max(), high = NOT_A_LABEL;

  __device__ void include(const View& labels, int64 row) {
    int64 label = labels.label(row);
    if (label < 0 && labels.dtype == DTYPE_UINT64) label = NOT_A_LABEL;
    low = min(low, label);
    high = max(high, label);
  }
};

// Every thread of the block must call, once, and all get the same.
__device__ inline Span glance(const Samples& samples, bool with_predicted) {
  __shared__ int64 low, high;
  Span own;
  if (threadIdx.x == 0) low = own.low, high = own.high;
  __syncthreads();
  const int64 step = (samples.rows + GLANCE - 1) / GLANCE;
  for (int64 row = threadIdx.x * step; row < samples.rows; row += blockDim.x * step) {
    if (!samples.kept({row, 0})) continue;
    own.include(samples.truth, row);
    if (with_predicted) own.include(samples.pred, row);
  }
  for (int offset = WARP / 2; offset > 0; offset /= 2) {
    own.low = min(own.low, __shfl_down_sync(ALL_LANES, own.low, offset));
    own.high = max(own.high, __shfl_down_sync(ALL_LANES, own.high, offset));
  }
  if (threadIdx.x % WARP == 0) atomicMin(&low, own.low), atomicMax(&high, own.high);
  __syncthreads();
  return {low, high};
}

// One block. Here an offset is free, so there is always room for an unseen -1.
__global__ void guess_window(Samples samples, int64* window) {
  const Span seen = glance(samples, true);
  if (threadIdx.x != 0) return;
  const bool is_unsigned =
      samples.truth.dtype == DTYPE_UINT64 || samples.pred.dtype == DTYPE_UINT64;
  window[0] = window[1] = 0;
  if (seen.low < (is_unsigned ? 0 : LOWEST) || seen.high >= 4 * samples.rows + 256) return;
  int64 first = min(seen.low, (int64)0), stop = max(seen.high, (int64)0) + 1;
  if (samples.rows > GLANCE) {
    first += first / 8 - !is_unsigned;
    stop = max((int64)16, stop + stop / 8 + 1);
  }
  window[0] = first;
  window[1] = stop - first;
}

// Of a whole number that the dtype holds.
template <typename Bits>
__device__ inline Bits key_of(int64 label, int64 dtype) {
  switch (dtype) {
    case DTYPE_FLOAT16: return __half_as_ushort(__float2half((float)label));
    case DTYPE_BFLOAT16: return __float_as_uint((float)label) >> 16;
    case DTYPE_FLOAT32: return __float_as_uint((float)label);
    case DTYPE_FLOAT64: return __double_as_longlong((double)label);
    default: return label;
  }
}

// Each block takes the same glance, so none waits for another.
template <typename Bits>
__global__ void encode_two_labels(Samples samples, signed char* codes, int64* pair) {
  Span two = glance(samples, false);
  if (two.low == NOT_A_LABEL || two.low >= two.high) two = {two.high == -1 ? -1 : 0, 1};
  if (first_index() == 0) pair[0] = two.low, pair[1] = two.high;
  const View& truth = samples.truth;
  const Bits low = key_of<Bits>(two.low, truth.dtype), high = key_of<Bits>(two.high, truth.dtype);
  for_each_key<Bits>(truth, samples.rows, [&](int64 row, Bits key) {
    codes[row] = key == low ? 0 : key == high ? 1 : NEITHER;
    return true;
  });
  if (!samples.has_ignore_index) return;
  for (int64 row = first_index(); row < samples.rows; row += grid_stride()) {
    if (truth.label(row) == samples.ignore_index) codes[row] = IGNORED;
  }
}
