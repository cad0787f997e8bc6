// Rank areas without weights: split the keys by side, let CuPy sort each side, then place each
// positive among the negatives. Keys rise as scores fall; see keys.py.
#include "core/common.cuh"

constexpr int PACKETS_PER_LANE = 4;
constexpr int64 SEGMENT_SPAN = 1LL << 32;  // a segment's 32-bit keys are centred on its multiple
constexpr int64 NARROW_KEYS = 1 << 16;

// `magnitude` has a float's bits outside the sign; it is 0 if `bits` is a key already.
template <typename Bits>
__device__ inline Bits key_of(Bits bits, Bits magnitude) {
  if (!magnitude) return bits;
  return bits < 0 ? bits & magnitude : -bits;
}

// Reserves `count` slots for this lane's warp, and returns the first.
__device__ inline int64 reserve(uint64* cursor, int count) {
  const int total = warp_sum(count);
  const uint64 first = threadIdx.x % WARP == 0 ? atomicAdd(cursor, (uint64)total) : 0;
  return (int64)__shfl_sync(ALL_LANES, first, 0);
}

// Of the reserved slots, the next for this lane; the lanes that take one get adjacent slots.
__device__ inline int64 next_slot(int64& first_free, bool takes_one) {
  const unsigned takers = __ballot_sync(ALL_LANES, takes_one);
  const int64 slot = first_free + __popc(takers & ((1u << threadIdx.x % WARP) - 1));
  first_free += __popc(takers);
  return slot;
}

template <typename Bits>
__device__ inline Packet<Bits> load_packet(const Packet<Bits>* packets, int64 start, int64 size) {
  if (start + Packet<Bits>::SIZE <= size) return packets[start / Packet<Bits>::SIZE];
  Packet<Bits> tail{};
#pragma unroll
  for (int i = 0; i < Packet<Bits>::SIZE; ++i) {
    if (start + i < size) tail.item[i] = reinterpret_cast<const Bits*>(packets)[start + i];
  }
  return tail;
}

// Positives fill `keys` from the front and negatives from the back, in no order. `counts` gets
// their numbers. `segments` is null unless Key is wider than Bits.
template <typename Bits, typename Key>
__global__ void split_keys(const Packet<Bits>* scores, Bits magnitude, const signed char* sides,
                           const int64* segments, int64 size, Key* keys, uint64* counts) {
  constexpr int SIZE = Packet<Bits>::SIZE, PER_WARP = WARP * PACKETS_PER_LANE * SIZE;
  const int lane = threadIdx.x % WARP;
  for (int64 tile = first_index() / WARP * PER_WARP; tile < size;
       tile += grid_stride() / WARP * PER_WARP) {
    Packet<Bits> packets[PACKETS_PER_LANE];
    unsigned positives = 0, negatives = 0;  // one bit per item of this lane
#pragma unroll
    for (int p = 0; p < PACKETS_PER_LANE; ++p) {
      const int64 start = tile + (p * WARP + lane) * SIZE;
      packets[p] = load_packet(scores, start, size);
#pragma unroll
      for (int i = 0; i < SIZE; ++i) {
        const int side = start + i < size ? sides[start + i] : -1;
        positives |= (unsigned)(side == 1) << (p * SIZE + i);
        negatives |= (unsigned)(side == 0) << (p * SIZE + i);
      }
    }
    int64 front = reserve(counts, __popc(positives)), back = reserve(counts + 1, __popc(negatives));
#pragma unroll
    for (int item = 0; item < PACKETS_PER_LANE * SIZE; ++item) {
      const bool is_positive = positives >> item & 1, is_negative = negatives >> item & 1;
      const int64 from_front = next_slot(front, is_positive);
      const int64 from_back = next_slot(back, is_negative);
      if (!is_positive && !is_negative) continue;
      Key key = key_of(packets[item / SIZE].item[item % SIZE], magnitude);
      if constexpr (sizeof(Key) > sizeof(Bits)) {
        key += segments[tile + (item / SIZE * WARP + lane) * SIZE + item % SIZE] * SEGMENT_SPAN;
      }
      keys[is_positive ? from_front : size - 1 - from_back] = key;
    }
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
    const int64 middle = range.begin + range.size() / 2;
    if (INCLUSIVE ? keys[middle] <= key : keys[middle] < key) {
      range.begin = middle + 1;
    } else {
      range.end = middle;
    }
  }
  return range.begin;
}

// The part of the range with keys from `first` to `last`.
template <typename Key>
__device__ inline Range between(const Key* keys, Range range, int64 first, int64 last) {
  return {search<false>(keys, range, first), search<true>(keys, range, last)};
}

// The end of the run of `key` that starts the range. Most are short or empty, and need no search.
template <typename Key>
__device__ inline int64 end_of_run(const Key* keys, Range range, int64 key) {
  if (range.size() == 0 || keys[range.begin] != key) return range.begin;
  return keys[range.end - 1] == key ? range.end : search<true>(keys, range, key);
}

template <typename Key>
__device__ inline Range segment_of(const Key* keys, int64 size, int64 segment, int64 n_segments) {
  if (n_segments == 1) return {0, size};
  const int64 first = segment * SEGMENT_SPAN - SEGMENT_SPAN / 2;
  return between(keys, {0, size}, first, first + SEGMENT_SPAN - 1);
}

// The pairs that a positive wins among the first `limit` negatives, ties spread evenly.
__device__ inline double pairs_won(double above, double reached, double limit) {
  if (reached <= limit) return limit - (above + reached) / 2;
  return above < limit ? (limit - above) * (limit - above) / (2 * (reached - above)) : 0;
}

// A warp takes one slice of one segment's positives, and searches only the keys that the slice
// spans. `sums` is (4, n_segments, slices): positives, negatives, pairs won and precisions.
template <typename Key>
__global__ void place_positives(const Key* positives, int64 n_positives, const Key* negatives,
                                int64 n_negatives, int64 n_segments, int64 slices, double max_fpr,
                                double* sums) {
  const int64 tasks = n_segments * slices;
  for (int64 task = first_index() / WARP; task < tasks; task += grid_stride() / WARP) {
    const int64 segment = task / slices, part = task % slices;
    const Range own = segment_of(positives, n_positives, segment, n_segments);
    const Range rivals = segment_of(negatives, n_negatives, segment, n_segments);
    const Range slice{own.begin + own.size() * part / slices,
                      own.begin + own.size() * (part + 1) / slices};
    double pairs = 0, precision = 0;
    if (slice.size()) {
      const Key last = positives[slice.end - 1];
      const Range window = between(negatives, rivals, positives[slice.begin], last);
      const int64 ties_end = end_of_run(positives, {slice.end, own.end}, last);
      for (int64 i = slice.begin + threadIdx.x % WARP; i < slice.end; i += WARP) {
        const Key key = positives[i];
        const int64 above = search<false>(negatives, window, key);
        const int64 fp = end_of_run(negatives, {above, window.end}, key) - rivals.begin;
        const int64 tp = end_of_run(positives, {i + 1, ties_end}, key) - own.begin;
        pairs += pairs_won(above - rivals.begin, fp, max_fpr * rivals.size());
        precision += (double)tp / (double)(tp + fp);
      }
    }
    pairs = warp_sum(pairs);
    precision = warp_sum(precision);
    if (threadIdx.x % WARP == 0) {
      sums[task] = slice.size();
      sums[tasks + task] = part == 0 ? rivals.size() : 0;
      sums[2 * tasks + task] = pairs;
      sums[3 * tasks + task] = precision;
    }
  }
}

// One ranking of 16-bit scores. `table` is (2, NARROW_KEYS), by side.
__global__ void count_keys(Samples ranking, short magnitude, double* table) {
  for (int64 i = first_index(); i < ranking.rows; i += grid_stride()) {
    const int side = ranking.truth.at<signed char>(i);
    if (side < 0) continue;
    const int64 cell = key_of(ranking.pred.at<short>(i), magnitude) + NARROW_KEYS / 2;
    const double weight = ranking.weights.given() ? ranking.weights.at<double>(i) : 1.0;
    atomic_add(table + side * NARROW_KEYS + cell, weight);
  }
}
