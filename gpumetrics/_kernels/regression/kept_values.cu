// The values that a quantile needs: true values or absolute errors, NaN where not kept.
#include "_kernels/regression/terms.cuh"

// `remainders` may be null, and so may `weights`, which has one per row.
__global__ void kept_values(Samples samples, Faults faults, bool of_errors, double* values,
                            double* remainders, double* weights) {
  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry entry = samples.entry(index);
    const Sample sample = read_sample(samples, entry);
    const double value = of_errors ? evaluate(ABSOLUTE, sample, 0) : sample.truth.value;
    const bool is_kept = samples.kept(entry) && sample.is_finite(faults);
    values[index] = is_kept ? value : cuda::std::numeric_limits<double>::quiet_NaN();
    if (remainders) remainders[index] = sample.truth.remainder;
    if (weights && entry.s == 0) weights[entry.n] = sample.weight;
  }
}
