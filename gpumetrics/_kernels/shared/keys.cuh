// Scores as integer keys that rise as the scores fall, as in keys.py, and searches in sorted keys.
#pragma once
#include "_kernels/shared/common.cuh"

constexpr int64 SEGMENT_SPAN = 1LL << 32;  // a segment's 32-bit keys are centred on its multiple

template <typename Bits>
constexpr Bits ALL_BUT_SIGN = cuda::std::numeric_limits<Bits>::max();

// `magnitude` has a float's bits outside the sign; it is 0 if `bits` is a key already.
template <typename Bits>
__device__ inline Bits key_of(Bits bits, Bits magnitude = ALL_BUT_SIGN<Bits>) {
  if (!magnitude) return bits;
  return bits < 0 ? bits & magnitude : -bits;
}

__device__ inline int64 key_of_double(double score) { return key_of(__double_as_longlong(score)); }

// The key fits a signed integer as wide as the score, or of 16 bits.
__device__ inline int64 score_key(const View& scores, int64 i, int64 j = 0, int64 k = 0) {
  switch (scores.dtype) {
    case DTYPE_FLOAT32: return key_of(scores.at<int>(i, j, k));
    case DTYPE_FLOAT64: return key_of(scores.at<int64>(i, j, k));
    case DTYPE_FLOAT16:
    case DTYPE_BFLOAT16: return key_of(scores.at<short>(i, j, k));
    case DTYPE_UINT16: return scores.at<short>(i, j, k) ^ ALL_BUT_SIGN<short>;
    case DTYPE_UINT32: return scores.at<int>(i, j, k) ^ ALL_BUT_SIGN<int>;
    case DTYPE_UINT64: return scores.at<int64>(i, j, k) ^ ALL_BUT_SIGN<int64>;
    default: return ~scores.integer(i, j, k);
  }
}

struct Range {
  int64 begin, end;

  __device__ int64 size() const { return end - begin; }
};

// The first index in the range whose key is not below `key`, or with INCLUSIVE is above it.
template <bool INCLUSIVE, typename Key>
__device__ inline int64 search(const Key* keys, Range range, int64 key) {
  while (range.begin < range.end) {
    const int64 middle = (range.begin + range.end) >> 1;
    if (INCLUSIVE ? keys[middle] <= key : keys[middle] < key) {
      range.begin = middle + 1;
    } else {
      range.end = middle;
    }
  }
  return range.begin;
}

// The end of the run of `key` that starts the range. Most are short or empty, and need no search.
template <typename Key>
__device__ inline int64 end_of_run(const Key* keys, Range range, int64 key) {
  if (range.size() == 0 || keys[range.begin] != key) return range.begin;
  return keys[range.end - 1] == key ? range.end : search<true>(keys, range, key);
}

// The start, from `limit` on, of the run of equal keys that holds `index`.
__device__ inline int64 start_of_run(const int64* keys, int64 limit, int64 index) {
  int64 reach = 1;
  while (index - reach >= limit && keys[index - reach] == keys[index]) reach *= 2;
  return search<false>(keys, {max(limit, index - reach + 1), index - reach / 2}, keys[index]);
}

// Rankings laid end to end in one sorted array.
struct Segments {
  const int64* bounds;  // count + 1 of them; null if there is one segment
  int64 count, size;

  __device__ int64 begin(int64 segment) const { return bounds ? bounds[segment] : segment * size; }
  __device__ Range operator[](int64 segment) const { return {begin(segment), begin(segment + 1)}; }
};
