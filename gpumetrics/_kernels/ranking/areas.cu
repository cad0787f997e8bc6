// The areas of sorted rankings. Each is cut into pieces of one length, a warp sums the terms of a
// piece, and `finish_areas` adds the pieces in a fixed order.
#include "_kernels/shared/keys.cuh"

struct Piece {
  int64 segment;
  Range range;  // may be empty
  bool is_first;
};

struct Pieces {
  Segments segments;
  int64 length;

  // This numbering leaves each segment enough pieces, and needs no running sum over the segments.
  __device__ int64 first_of(int64 segment) const {
    return segment + segments.begin(segment) / length;
  }

  __device__ int64 count() const { return segments.count + segments.size / length; }

  __device__ Piece operator[](int64 index) const {
    int64 low = max(0LL, index - segments.size / length), high = min(index, segments.count - 1);
    while (low < high) {
      const int64 middle = (low + high + 1) >> 1;
      if (first_of(middle) <= index) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    const Range whole = segments[low];
    const int64 begin = min(whole.end, whole.begin + (index - first_of(low)) * length);
    return {low, {begin, min(whole.end, begin + length)}, index == first_of(low)};
  }
};

// A power of two near 1 / total. Scaling by it is exact, and keeps a product of weights in range.
__device__ inline double scale_for(double total) {
  const int exponent = __double2hiint(total) >> 20 & 0x7ff;
  return __hiloint2double(max(1, 2046 - exponent) << 20, 0);
}

// What a lane adds up over a piece: the pairs won, times `scale_for` the positives, and each
// positive's precision.
struct Terms {
  double positives, negatives;  // of the whole segment
  double pairs = 0, precision = 0;

  // `partials` is (pieces, 2) and `areas` is (4, segments). Every lane must call.
  __device__ void store(const Pieces& pieces, int64 index, const Piece& piece, double* partials,
                        double* areas) const {
    const double all_pairs = warp_sum(pairs), all_precision = warp_sum(precision);
    if (threadIdx.x % WARP != 0) return;
    partials[2 * index] = all_pairs;
    partials[2 * index + 1] = all_precision;
    if (!piece.is_first) return;
    areas[piece.segment] = positives + 0.0;  // an empty sum is -0.0
    areas[pieces.segments.count + piece.segment] = negatives + 0.0;
  }
};

// Segment s has the sorted values around s * `spacing`.
__global__ void find_segments(const int64* values, int64 size, int64 spacing, int64 n_segments,
                              int64* bounds) {
  for (int64 s = first_index(); s <= n_segments; s += grid_stride()) {
    bounds[s] = search<false>(values, {0, size}, s * spacing - spacing / 2);
  }
}

// The pairs that a positive wins among the first `limit` negatives, ties spread evenly.
__device__ inline double pairs_won(double above, double reached, double limit) {
  if (reached <= limit) return limit - (above + reached) / 2;
  return above < limit ? (limit - above) * (limit - above) / (2 * (reached - above)) : 0;
}

// Without weights. A piece of the positives searches only the negatives that it spans.
template <typename Key>
__global__ void place_positives(const Key* positives, const Key* negatives,
                                const int64* negative_bounds, int64 n_negatives, double max_fpr,
                                const int64* bounds, int64 n_segments, int64 size, int64 length,
                                double* partials, double* areas) {
  const Pieces pieces{{bounds, n_segments, size}, length};
  const Segments of_negatives{negative_bounds, n_segments, n_negatives};
  for (int64 index = first_index() / WARP; index < pieces.count(); index += grid_stride() / WARP) {
    const Piece piece = pieces[index];
    const Range own = pieces.segments[piece.segment], opposed = of_negatives[piece.segment];
    Terms terms{(double)own.size(), (double)opposed.size()};
    if (piece.range.size()) {
      const Key last = positives[piece.range.end - 1];
      Range window{search<false>(negatives, opposed, positives[piece.range.begin]),
                   search<true>(negatives, opposed, last)};
      const int64 ties_end = end_of_run(positives, {piece.range.end, own.end}, last);
      for (int64 i = piece.range.begin + threadIdx.x % WARP; i < piece.range.end; i += WARP) {
        const Key key = positives[i];
        window.begin = search<false>(negatives, window, key);
        const double fp = end_of_run(negatives, window, key) - opposed.begin;
        const double tp = end_of_run(positives, {i + 1, ties_end}, key) - own.begin;
        terms.pairs += pairs_won(window.begin - opposed.begin, fp, max_fpr * terms.negatives);
        terms.precision += tp / (tp + fp);
      }
    }
    terms.pairs *= scale_for(terms.positives);
    terms.store(pieces, index, piece, partials, areas);
  }
}

// `sums` is (2, 1 + size), the running weights of each segment. A step is a run of equal `keys`,
// or one entry if they are null. The terms are those of `area_terms` in steps.py.
__global__ void add_step_terms(const int64* keys, const double* sums, double max_fpr,
                               const int64* bounds, int64 n_segments, int64 size, int64 length,
                               double* partials, double* areas) {
  const Pieces pieces{{bounds, n_segments, size}, length};
  const double *tps = sums, *fps = sums + 1 + size;
  for (int64 index = first_index() / WARP; index < pieces.count(); index += grid_stride() / WARP) {
    const Piece piece = pieces[index];
    const Range whole = pieces.segments[piece.segment];
    // Entry 0 holds zeros, which stand for the sums before any segment.
    const auto before = [&](int64 i) { return i > whole.begin ? i : 0; };
    Terms terms{tps[before(whole.end)], fps[before(whole.end)]};
    const double scale = scale_for(terms.positives), limit = max_fpr * terms.negatives;
    for (int64 i = piece.range.begin + threadIdx.x % WARP; i < piece.range.end; i += WARP) {
      if (keys && i + 1 < whole.end && keys[i + 1] == keys[i]) continue;
      const int64 above = before(keys ? start_of_run(keys, whole.begin, i) : i);
      const double tp = tps[i + 1], fp = fps[i + 1], gain = tp - tps[above];
      double width = fp - fps[above], rise = gain;
      if (const double room = fmax(limit - fps[above], 0.0); max_fpr < 1 && width > room) {
        rise *= 2 - room / width;
        width = room;
      }
      terms.pairs += width * ((tp - rise / 2) * scale);
      if (gain != 0 && tp + fp != 0) terms.precision += gain * (tp / (tp + fp));
    }
    terms.store(pieces, index, piece, partials, areas);
  }
}

__global__ void finish_areas(const int64* bounds, int64 n_segments, int64 size, int64 length,
                             const double* partials, double* areas) {
  const Pieces pieces{{bounds, n_segments, size}, length};
  for (int64 s = first_index() / WARP; s < n_segments; s += grid_stride() / WARP) {
    double pairs = 0, precision = 0;
    for (int64 i = pieces.first_of(s) + threadIdx.x % WARP; i < pieces.first_of(s + 1); i += WARP) {
      pairs += partials[2 * i];
      precision += partials[2 * i + 1];
    }
    pairs = warp_sum(pairs);
    precision = warp_sum(precision);
    if (threadIdx.x % WARP != 0) continue;
    const double positives = areas[s];
    const double all_pairs = positives * scale_for(positives) * areas[n_segments + s];
    areas[2 * n_segments + s] = all_pairs != 0 ? pairs / all_pairs : 0;
    areas[3 * n_segments + s] = positives != 0 ? precision / positives : 0;
  }
}
