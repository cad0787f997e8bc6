// Each label's 2 x 2 table and the totals over rows, in one pass.
#include "_kernels/labels/pairs.cuh"
#include "_kernels/shared/tally.cuh"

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
  int tp, truths, predictions, kept;
};

__device__ inline double row_term(int term, const Row& row, double true_share, double pred_share) {
  const int wrong = row.truths + row.predictions - 2 * row.tp;
  switch (term) {
    case ALL_RIGHT: return wrong == 0;
    case ANY_WRONG: return wrong != 0;
    case NEITHER: return !row.truths && !row.predictions;
    case ONLY_TRUE: return row.truths && !row.predictions;
    case ONLY_PREDICTED: return !row.truths && row.predictions;
    case BOTH: return row.truths && row.predictions;
  }
  if (!row.tp) return 0;
  switch (term) {
    case PRECISION: return (double)row.tp / row.predictions;
    case RECALL: return (double)row.tp / row.truths;
    case FSCORE: return row.tp / (true_share * row.truths + pred_share * row.predictions);
    default: return (double)row.tp / (row.tp + wrong);
  }
}

constexpr int64 NO_ROW = -1;

// Tallies the labels of row `n`. Whole warps must call, and every lane of a team gets the result.
template <typename Pred>
__device__ inline Row count_row(const Samples& samples, int64 n, const Coding& coding,
                                const Teams& teams, const Tally& tally, const Faults& faults) {
  Row row = {};
  const int64 first_label = n == NO_ROW ? 0 : samples.group({n, 0}) * samples.entries;
  for (int64 s = teams.lane(); n != NO_ROW && s < samples.entries; s += teams.size) {
    Pair pair;
    if (!read_pair<Pred>(samples, {n, s}, coding, faults, pair)) continue;
    tally.add((first_label + s) * 4 + pair.truth * 2 + pair.pred, pair.weight);
    row.tp += pair.truth & pair.pred;
    row.truths += pair.truth;
    row.predictions += pair.pred;
    row.kept += 1;
  }
  const auto plus = [](int a, int b) { return a + b; };
  const auto sum = [&](int count) { return teams.reduce(count, plus); };
  return {sum(row.tp), sum(row.truths), sum(row.predictions), sum(row.kept)};
}

template <typename Pred>
__global__ void count_label_rows(Samples samples, Faults faults, Coding coding, int team_size,
                                 double true_share, double pred_share, int64* counts, double* sums,
                                 int64 cells, int copies, double* rows) {
  const Tally tally(counts, sums, cells, copies, samples.size());
  const Teams teams(team_size, samples.rows);
  double totals[ROW_TERMS] = {};
  teams.for_each([&](int64 n, bool is_owner) {
    const Row row = teams.in_turns(is_owner ? n : NO_ROW, [&](int64 n) {
      return count_row<Pred>(samples, n, coding, teams, tally, faults);
    });
    if (!row.kept) return;
    const int64 group = samples.group({n, 0});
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
  });
  tally.flush();
#pragma unroll
  for (int term = 0; term < ROW_TERMS; ++term) {
    const double total = block_sum(totals[term]);
    if (threadIdx.x == 0 && total != 0) atomic_add(rows + term, total);
  }
}
