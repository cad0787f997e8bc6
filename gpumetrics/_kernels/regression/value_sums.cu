// The weighted sum of values that the caller computed, and the sum of their weights.
#include "_kernels/shared/grid_sum.cuh"

// A value stands for `span` entries, one or a row's, and has the mean weight of those that count.
__global__ void sum_values(Samples samples, Faults faults, int64 span, double* totals,
                           double* total_scratch, double* weight_scratch) {
  double total = 0, all_weights = 0;
  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry first = samples.entry(index);
    double weights = 0;
    int64 kept = 0;
    for (Entry e = first; e.s < first.s + span; ++e.s) {
      double weight;
      if (!samples.kept(e) || !samples.read_weight(e, faults, weight)) continue;
      weights += weight;
      ++kept;
    }
    if (weights == 0) continue;
    if (kept > 1) weights /= kept;
    total += weights * samples.pred.number(first.n, 0, first.s);
    all_weights += weights;
  }
  add_over_grid(totals, total, total_scratch);
  add_over_grid(totals + 1, all_weights, weight_scratch);
}
