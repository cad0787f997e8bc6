// Keeps flat rows, with a gain of NaN for those left out. The queries' ids come as the groups.
#include "_kernels/shared/screening.cuh"

// The bits of a value in the dtype that `exact_dtype` names.
__device__ inline int64 exact_bits(const View& view, int64 n) {
  return view.is_floating() ? __double_as_longlong(view.number(n)) : view.integer(n);
}

__global__ void keep_query_rows(Samples samples, Faults faults, int64* ids, double* gains,
                                int64* scores) {
  for (int64 n = first_index(); n < samples.rows; n += grid_stride()) {
    const double id = samples.groups.number(n), gain = samples.truth.number(n);
    const bool is_kept =
        samples.kept({n, 0}) && faults.require(is_finite(gain), TRUE_NOT_FINITE) &&
        faults.require(samples.pred.number(n) < Limits<double>::infinity(), PRED_NOT_FINITE) &&
        faults.require(is_finite(id) && id == floor(id), QUERY_NOT_ALLOWED);
    ids[n] = is_kept ? exact_bits(samples.groups, n) : 0;
    gains[n] = is_kept ? gain : Limits<double>::quiet_NaN();
    scores[n] = exact_bits(samples.pred, n);
  }
}
