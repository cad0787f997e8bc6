// Rankings without weights need no order of the samples: each side's keys are sorted alone.
#include "_kernels/shared/keys.cuh"

constexpr int PACKETS_PER_LANE = 4;
constexpr int64 NARROW_KEYS = 1 << 16;

// Reserves `count` slots for this lane's warp, and returns the first.
__device__ inline int64 reserve(uint64* cursor, int count) {
  const int total = warp_sum(count);
  const uint64 first = threadIdx.x % WARP == 0 ? atomicAdd(cursor, (uint64)total) : 0;
  return (int64)__shfl_sync(ALL_LANES, first, 0);
}

// Of the reserved slots, the next for this lane; the lanes that take one get adjacent slots.
__device__ inline int next_slot(int& first_free, bool takes_one) {
  const unsigned takers = __ballot_sync(ALL_LANES, takes_one);
  const int slot = first_free + __popc(takers & ((1u << threadIdx.x % WARP) - 1));
  first_free += __popc(takers);
  return slot;
}

template <typename T, int SIZE>
struct alignas(SIZE * sizeof(T)) Items {
  T item[SIZE];
};

// In one load, unless the array ends among them.
template <int SIZE, typename T>
__device__ inline Items<T, SIZE> load_items(const Packet<T>* packets, int64 start, int64 size,
                                            T past_the_end) {
  const T* array = reinterpret_cast<const T*>(packets);
  if (start + SIZE <= size) return *reinterpret_cast<const Items<T, SIZE>*>(array + start);
  Items<T, SIZE> tail;
#pragma unroll
  for (int i = 0; i < SIZE; ++i) tail.item[i] = start + i < size ? array[start + i] : past_the_end;
  return tail;
}

// Positives fill `keys` from the front and negatives from the back, in no order. `counts` gets
// their numbers. `segments` is null unless Key is wider than Bits.
template <typename Bits, typename Key>
__global__ void split_keys(const Packet<Bits>* scores, Bits magnitude,
                           const Packet<signed char>* sides, const int64* segments, int64 size,
                           Key* keys, uint64* counts) {
  constexpr int SIZE = Packet<Bits>::SIZE, PER_WARP = WARP * PACKETS_PER_LANE * SIZE;
  const int lane = threadIdx.x % WARP;
  for (int64 tile = first_index() / WARP * PER_WARP; tile < size;
       tile += grid_stride() / WARP * PER_WARP) {
    Items<Bits, SIZE> packets[PACKETS_PER_LANE];
    unsigned positives = 0, negatives = 0;  // one bit per item of this lane
#pragma unroll
    for (int p = 0; p < PACKETS_PER_LANE; ++p) {
      const int64 start = tile + (p * WARP + lane) * SIZE;
      packets[p] = load_items<SIZE, Bits>(scores, start, size, 0);
      const auto own_sides = load_items<SIZE, signed char>(sides, start, size, -1);
#pragma unroll
      for (int i = 0; i < SIZE; ++i) {
        positives |= (unsigned)(own_sides.item[i] == 1) << (p * SIZE + i);
        negatives |= (unsigned)(own_sides.item[i] == 0) << (p * SIZE + i);
      }
    }
    Key* const first = keys + reserve(counts, __popc(positives));
    Key* const last = keys + size - 1 - reserve(counts + 1, __popc(negatives));
    int front = 0, back = 0;
#pragma unroll
    for (int item = 0; item < PACKETS_PER_LANE * SIZE; ++item) {
      const bool is_positive = positives >> item & 1, is_negative = negatives >> item & 1;
      const int from_front = next_slot(front, is_positive);
      const int from_back = next_slot(back, is_negative);
      if (!is_positive && !is_negative) continue;
      Key key = key_of(packets[item / SIZE].item[item % SIZE], magnitude);
      if constexpr (sizeof(Key) > sizeof(Bits)) {
        key += segments[tile + (item / SIZE * WARP + lane) * SIZE + item % SIZE] * SEGMENT_SPAN;
      }
      *(is_positive ? first + from_front : last - from_back) = key;
    }
  }
}

// One ranking of scores of at most 16 bits. `table` is (2, 1 + NARROW_KEYS), with the positives
// first. Counts are exact in any order.
__global__ void count_keys(Samples ranking, double* table) {
  for (int64 i = first_index(); i < ranking.rows; i += grid_stride()) {
    const int side = ranking.truth.at<signed char>(i);
    const int64 cell = 1 + score_key(ranking.pred, i) + NARROW_KEYS / 2;
    if (side >= 0) atomic_add(table + (1 - side) * (1 + NARROW_KEYS) + cell, 1.0);
  }
}
