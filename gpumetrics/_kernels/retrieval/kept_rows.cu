// Keeps flat rows, with a gain of NaN for those left out. The queries' ids come as the groups.
#include "core/screening.cuh"

__global__ void keep_query_rows(Samples samples, Faults faults, int64* ids, double* gains,
                                double* scores) {
  for (int64 n = first_index(); n < samples.rows; n += grid_stride()) {
    const int64 id = samples.groups.label(n);
    const double gain = samples.truth.number(n), score = samples.pred.number(n);
    const bool is_kept =
        samples.kept({n, 0}) && faults.require(is_finite(gain), TRUE_NOT_FINITE) &&
        faults.require(score < Limits<double>::infinity(), PRED_NOT_FINITE) &&
        faults.require(id != NOT_A_LABEL || !samples.groups.is_floating(), QUERY_NOT_ALLOWED);
    ids[n] = is_kept ? id : 0;
    gains[n] = is_kept ? gain : Limits<double>::quiet_NaN();
    scores[n] = score;
  }
}
