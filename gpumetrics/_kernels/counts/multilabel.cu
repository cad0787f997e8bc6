// Each label's 2 x 2 table and the totals over rows, in one pass.
#include "counts/pairs.cuh"

enum RowTerm {
  ALL_RIGHT,
  ANY_WRONG,
  NEITHER,
  ONLY_TRUE,
  ONLY_PREDICTED,
  BOTH,
  PRECISION,
  RECALL,
  FSCORE,
  JACCARD,
  ROW_TERMS,
};

struct Row {
  int hits, truths, predictions, kept;
};

__device__ inline double row_term(int term, const Row& row, double true_share, double pred_share) {
  const int wrong = row.truths + row.predictions - 2 * row.hits;
  switch (term) {
    case ALL_RIGHT: return wrong == 0;
    case ANY_WRONG: return wrong != 0;
    case NEITHER: return !row.truths && !row.predictions;
    case ONLY_TRUE: return row.truths && !row.predictions;
    case ONLY_PREDICTED: return !row.truths && row.predictions;
    case BOTH: return row.truths && row.predictions;
  }
  if (!row.hits) return 0;
  switch (term) {
    case PRECISION: return (double)row.hits / row.predictions;
    case RECALL: return (double)row.hits / row.truths;
    case FSCORE: return row.hits / (true_share * row.truths + pred_share * row.predictions);
    default: return (double)row.hits / (row.hits + wrong);
  }
}

// LANES neighbouring threads share a row.
template <int LANES>
__global__ void count_label_rows(Samples samples, Faults faults, Coding coding, double true_share,
                                 double pred_share, int64* counts, double* sums, int64 cells,
                                 int copies, double* rows) {
  const Tally tally(counts, sums, cells, copies);
  double totals[ROW_TERMS] = {};
  for (int64 n = first_index() / LANES; n < samples.rows; n += grid_stride() / LANES) {
    const int64 group = samples.group({n, 0});
    Row row = {};
    for (int64 s = threadIdx.x % LANES; s < samples.entries; s += LANES) {
      Pair pair;
      if (!read_pair<1>(samples, {n, s}, coding, faults, pair)) continue;
      tally.add((group * samples.entries + s) * 4 + pair.truth * 2 + pair.pred, pair.weight);
      row.hits += pair.truth & pair.pred;
      row.truths += pair.truth;
      row.predictions += pair.pred;
      row.kept += 1;
    }
    if (LANES == WARP) {
      row = {warp_sum(row.hits), warp_sum(row.truths), warp_sum(row.predictions),
             warp_sum(row.kept)};
    }
    if (threadIdx.x % LANES != 0 || !row.kept) continue;
    const double weight = samples.weights.given() ? samples.weights.number(n) : 1.0;
#pragma unroll
    for (int term = 0; term < ROW_TERMS; ++term) {
      const double value = weight * row_term(term, row, true_share, pred_share);
      if (!samples.groups.given()) {
        totals[term] += value;
      } else if (value != 0) {
        atomic_add(rows + group * ROW_TERMS + term, value);
      }
    }
  }
  tally.flush();
#pragma unroll
  for (int term = 0; term < ROW_TERMS; ++term) {
    const double total = block_sum(totals[term]);
    if (threadIdx.x == 0 && total != 0) atomic_add(rows + term, total);
  }
}
