// Rankings, as ranking/areas.py describes them, and their weights, by segment and falling score.
#include "_kernels/shared/keys.cuh"

// A packed word is a 32-bit key above the sample's position, above its side + 1.
constexpr int SIDE_BITS = 2;

__device__ inline int64 segment_of(const Samples& rankings, Entry e) {
  return rankings.group(e) * rankings.entries + e.s;
}

// Unless `packed`, a key has its segment in its upper half, or else in `segments` if given.
__global__ void make_sort_keys(Samples rankings, bool packed, int64* keys, int* segments) {
  for (int64 i = first_index(); i < rankings.size(); i += grid_stride()) {
    const Entry e = rankings.entry(i);
    const int64 key = score_key(rankings.pred, e.n, 0, e.s);
    if (packed) {
      const int side = rankings.truth.at<signed char>(e.n, e.s);
      keys[i] = key * SEGMENT_SPAN + (i << SIDE_BITS) + side + 1;
    } else if (segments) {
      keys[i] = key;
      segments[i] = (int)segment_of(rankings, e);
    } else {
      keys[i] = key + segment_of(rankings, e) * SEGMENT_SPAN;
    }
  }
}

// `order` holds positions, or packed words that become positions. `amounts` is (2, 1 + size): a
// sample's weight on its own side and 0.0 on the other, or -0.0 on both if it does not count.
__global__ void gather_sorted(Samples rankings, bool packed, int64* order, int64* keys,
                              int64* segments, double* amounts) {
  const int64 size = rankings.size();
  for (int64 i = first_index(); i < size; i += grid_stride()) {
    const int64 word = order[i], position = packed ? (unsigned)word >> SIDE_BITS : word;
    const Entry e = rankings.entry(position);
    const int side = packed ? (int)(word & ((1 << SIDE_BITS) - 1)) - 1
                            : rankings.truth.at<signed char>(e.n, e.s);
    const double weight = rankings.weights.given() ? rankings.weights.at<double>(e.n, e.s) : 1.0;
    const bool counts = side >= 0 && weight != 0;
    order[i] = position;
    keys[i] = packed ? word >> 32 : score_key(rankings.pred, e.n, 0, e.s);
    if (segments) segments[i] = segment_of(rankings, e);
    amounts[1 + i] = !counts ? -0.0 : side == 1 ? weight : 0.0;
    amounts[2 + size + i] = !counts ? -0.0 : side == 0 ? weight : 0.0;
  }
}
