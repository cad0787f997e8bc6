// Columns with few positives; few_positives_numba.py describes the cells. Here tied positives
// keep a pair of cells each, of which only the first is used, and rough scores are 32-bit keys.
// `columns` has an entry per column: its truth holds labels, and its pred is (N, 1, columns).
#include "_kernels/shared/bits.cuh"
#include "_kernels/shared/keys.cuh"
#include "_kernels/ranking/log_odds.cuh"

constexpr int64 OWN_INDEX = -1;  // as `positive`: each column's positives have its index as label
constexpr int NEAREST_TO_ZERO = 0x03000000;  // the key of about -1e-294, safe from underflow

// The leading bits of a key, which keep its order.
__device__ inline int rough_key(int64 key, bool is_wide) { return is_wide ? key >> 32 : key; }

// Its rounding error is far below one step of a rough key.
__device__ inline int rough_key_of_log_probability(double value) {
  return max(__double2hiint(value) & ALL_BUT_SIGN<int>, NEAREST_TO_ZERO);
}

// `extremes` start at zero, and get the bits of the greatest magnitude, and those of the least
// that is not zero, inverted.
__global__ void find_weight_range(View weights, int64 rows, uint64* extremes) {
  uint64 greatest = 0, least = 0;
  for (int64 n = first_index(); n < rows; n += grid_stride()) {
    const uint64 bits = weights.at<int64>(n) & ALL_BUT_SIGN<int64>;
    greatest = max(greatest, bits);
    if (bits) least = max(least, ~bits);
  }
  const auto greater = [](uint64 a, uint64 b) { return max(a, b); };
  greatest = Team{WARP}.reduce(greatest, greater);
  least = Team{WARP}.reduce(least, greater);
  if (threadIdx.x % WARP != 0) return;
  atomicMax(extremes, greatest);
  atomicMax(extremes + 1, least);
}

// The positives, which are at `entries` of the labels, as a ranking with a group per segment and
// integer scores. Also what each row's negatives share: `log_totals`, if the scores are logits, and
// `limbs`, (N, 2): the weight times 2^`shift`, in two integers of `limb_bits`.
__global__ void read_positives(Samples columns, int64 positive, const int64* entries, int64 size,
                               const double* top, const double* second, const int64* rest,
                               double unit, int shift, int limb_bits, signed char* sides,
                               unsigned char* scores, int score_bytes, double* weights,
                               int64* segments, double* log_totals, int64* limbs) {
  const OtherClassesByRow others{top, second, rest, unit};
  for (int64 i = first_index(); i < size; i += grid_stride()) {
    const Entry e = positive == OWN_INDEX ? Entry{entries[i], columns.truth.integer(entries[i])}
                                          : columns.entry(entries[i]);
    const int64 key = unit ? key_of_double(others[e.n].log_odds(columns.pred.number(e.n, 0, e.s)))
                           : score_key(columns.pred, e.n, 0, e.s);
    sides[i] = 1;
    store_bits(scores, score_bytes, i, ~key);
    if (weights) weights[i] = columns.weights.at<double>(e.n);
    segments[i] = columns.group(e) * columns.entries + e.s;
  }
  for (int64 n = first_index(); n < columns.rows; n += grid_stride()) {
    if (unit) log_totals[n] = log1p(exp(second[n] - top[n]) * ((double)rest[n] / unit));
    if (!limbs) continue;
    const double scaled = ldexp(columns.weights.at<double>(n), shift), high = trunc(scaled);
    limbs[2 * n] = (int64)high;
    limbs[2 * n + 1] = (int64)rint(ldexp(scaled - high, limb_bits));
  }
}

__global__ void index_positives(const int64* keys, const int64* segments, int64 size,
                                int64 n_segments, bool are_logits, bool is_wide, int* rough,
                                int64* bounds) {
  for (int64 i = first_index(); i < size; i += grid_stride()) {
    if (are_logits) {
      const double magnitude = __longlong_as_double(llabs(keys[i]));
      const double log_probability = (keys[i] > 0 ? -magnitude : 0) - log1p(exp(-magnitude));
      rough[i] = rough_key_of_log_probability(log_probability);
    } else {
      rough[i] = rough_key(keys[i], is_wide);
    }
  }
  for (int64 segment = first_index(); segment <= n_segments; segment += grid_stride()) {
    bounds[segment] = search<false>(segments, {0, size}, segment);
  }
}

// A thread keeps to one column, and takes every `lanes`-th row. A warp's columns are adjacent, and
// a block's warps share them, so that their positives stay in the first-level cache. `cells` has
// two limbs per cell with weights, else one; integers add up to the same in any order.
__global__ void count_negatives(Samples columns, int64 positive, int64 lanes, const double* top,
                                const double* second, const int64* rest, double unit,
                                const double* log_totals, const int64* limbs, const int64* keys,
                                const int* rough, const int64* bounds, bool is_wide, int64* cells) {
  const OtherClassesByRow others{top, second, rest, unit};
  const int64 strip = min(columns.entries, (int64)WARP);
  const int64 tasks = (columns.entries + strip - 1) / strip * strip * lanes;
  const int slack = unit ? 1 : 0;
  for (int64 task = first_index(); task < tasks; task += grid_stride()) {
    const int64 column = task / (strip * lanes) * strip + task % strip;
    if (column >= columns.entries) continue;
    const int64 own_label = positive == OWN_INDEX ? column : positive;
    // A good model puts most negatives in one cell, so a run of them costs one atomic.
    int64 open_cell = 0, high = 0, low = 0;
    const auto flush = [&] {
      if (high) atomic_add(cells + (limbs ? 2 * open_cell : open_cell), high);
      if (low) atomic_add(cells + 2 * open_cell + 1, low);
      high = low = 0;
    };
    for (int64 n = task / strip % lanes; n < columns.rows; n += lanes) {
      const int64 label = columns.truth.integer(n, column);
      const double logit = unit ? columns.pred.number(n, 0, column) : 0;
      int64 key = unit ? 0 : score_key(columns.pred, n, 0, column);
      if (label < 0 || label == own_label) continue;
      const int own = unit ? rough_key_of_log_probability((logit - top[n]) - log_totals[n])
                           : rough_key(key, is_wide);
      const int64 segment = columns.group({n, 0}) * columns.entries + column;
      const Range range{bounds[segment], bounds[segment + 1]};
      int64 place = range.end;
      if (range.size() && rough[range.end - 1] >= own - slack) {
        place = search<false>(rough, range, own - slack);
      }
      bool is_tied = false;
      if (place < range.end && rough[place] <= own + slack) {
        if (unit) key = key_of_double(others[n].log_odds(logit));
        if (keys[place] < key) place = search<false>(keys, {place, range.end}, key);
        is_tied = place < range.end && keys[place] == key;
      }
      if (const int64 cell = 2 * place + segment + is_tied; cell != open_cell) {
        flush();
        open_cell = cell;
      }
      high += limbs ? limbs[2 * n] : 1;
      if (limbs) low += limbs[2 * n + 1];
    }
    flush();
  }
}

// The cells as the fields of SortedSamples, with `cell_bounds` of their segments. `gains` holds the
// positives' weights from index 1 on, and `limb_bits` is 0 without weights.
__global__ void lay_out_cells(const int64* keys, const int64* segments, const double* gains,
                              int64 size, const int64* bounds, int64 n_segments, const int64* cells,
                              int shift, int limb_bits, int64* cell_keys, int64* cell_segments,
                              double* amounts, int64* cell_bounds) {
  const int64 n_cells = 2 * size + n_segments;
  const auto lay_out = [&](int64 cell, int64 key, int64 segment, double gain) {
    cell_keys[cell] = key;
    cell_segments[cell] = segment;
    amounts[1 + cell] = gain;
    amounts[2 + n_cells + cell] =
        limb_bits ? ldexp(cells[2 * cell] + ldexp((double)cells[2 * cell + 1], -limb_bits), -shift)
                  : (double)cells[cell];
  };
  for (int64 i = first_index(); i < size; i += grid_stride()) {
    const int64 segment = segments[i], gap = 2 * i + segment;
    const int64 tie = 2 * start_of_run(keys, bounds[segment], i) + segment + 1;
    lay_out(gap, min(gap, tie), segment, 0);
    lay_out(gap + 1, tie, segment, gains[1 + i]);
  }
  for (int64 segment = first_index(); segment <= n_segments; segment += grid_stride()) {
    const int64 first = cell_bounds[segment] = 2 * bounds[segment] + segment;
    if (segment) lay_out(first - 1, first - 1, segment - 1, 0);
  }
}
