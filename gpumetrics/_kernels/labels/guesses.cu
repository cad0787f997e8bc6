// Guesses about the labels from a strided sample, as guesses.py describes them.
#include "_kernels/labels/label_keys.cuh"

constexpr int64 SAMPLED_ROWS = 2048, LOWEST = -128;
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

// Of the strided sample. Every thread of the block must call, once, and all get the same result.
__device__ inline Span sampled_span(const Samples& samples, bool with_predicted) {
  __shared__ int64 low, high;
  Span own;
  if (threadIdx.x == 0) low = own.low, high = own.high;
  __syncthreads();
  const int64 step = (samples.rows + SAMPLED_ROWS - 1) / SAMPLED_ROWS;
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

// Runs as one block. An offset costs the GPU nothing, so the margin always includes -1.
__global__ void guess_label_range(Samples samples, int64* label_range) {
  const Span seen = sampled_span(samples, true);
  if (threadIdx.x != 0) return;
  const bool is_unsigned =
      samples.truth.dtype == DTYPE_UINT64 || samples.pred.dtype == DTYPE_UINT64;
  label_range[0] = label_range[1] = 0;
  if (seen.low < (is_unsigned ? 0 : LOWEST) || seen.high >= 4 * samples.rows + 256) return;
  int64 first = min(seen.low, (int64)0), stop = max(seen.high, (int64)0) + 1;
  if (samples.rows > SAMPLED_ROWS) {
    first += first / 8 - !is_unsigned;
    stop = max((int64)16, stop + stop / 8 + 1);
  }
  label_range[0] = first;
  label_range[1] = stop - first;
}

// The key, as `key_at` gives it, of a whole number that the dtype holds.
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

// Each block reads the same strided sample, so none waits for another.
template <typename Bits>
__global__ void encode_two_labels(Samples samples, signed char* codes, int64* pair) {
  Span two = sampled_span(samples, false);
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
