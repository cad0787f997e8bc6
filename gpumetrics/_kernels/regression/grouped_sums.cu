// The regression sums per group.
#include "_kernels/regression/sums.cuh"

// Groups add atomically, each thread to one of `copies` zeroed tables so that few groups do not
// make all threads queue for the same addresses. A table is (cells, FIELDS).
__device__ inline double* cell_sums(double* tables, int copies, int64 cells, int64 cell,
                                    int fields) {
  return tables + (((unsigned)first_index() % copies) * cells + cell) * fields;
}

__global__ void grouped_totals(Samples samples, Faults faults, double* tables, int copies,
                               int64 cells, int term, double parameter) {
  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry entry = samples.entry(index);
    const Sample sample = read_sample(samples, entry);
    if (!samples.kept(entry) || !is_valid(term, sample, parameter, faults)) continue;
    const int64 cell = samples.group(entry) * samples.entries + entry.s;
    const bool sums_sizes = term == ABSOLUTE_AND_SIZE;
    double* weight = cell_sums(tables, copies, cells, cell, 2 + sums_sizes);
    double* total = weight + 1;
    const double value = weighted_term(term, sample, parameter);
    atomicAdd(weight, sample.weight);
    if (sums_sizes) atomicAdd(total + 1, sample.weight * fabs(sample.truth.value));
    if (term == LARGEST) {  // doubles that are not negative order as their bits
      atomicMax(reinterpret_cast<uint64*>(total), (uint64)__double_as_longlong(value));
    } else {
      atomicAdd(total, value);
    }
  }
}

// `centres` is (2, cells). The tables' own centres stay 0.
template <int PARTNER>
__global__ void grouped_moments(Samples samples, Faults faults, double* tables, int copies,
                                int64 cells, const double* centres) {
  using Sums = Moments<PARTNER>;
  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry entry = samples.entry(index);
    const Sample sample = read_sample(samples, entry);
    if (!samples.kept(entry) || !sample.is_finite(faults)) continue;
    const int64 cell = samples.group(entry) * samples.entries + entry.s;
    Sums one = {{1, sample.weight, centres[cell], centres[cells + cell]}};
    one.add_about_centres(sample);
    double* sums = cell_sums(tables, copies, cells, cell, Sums::FIELDS);
#pragma unroll
    for (int i = 0; i < Sums::FIELDS; ++i) {
      const bool is_sum = i < Sums::CENTRE || i >= Sums::FIRST;
      if (is_sum && one.field[i] != 0) atomicAdd(sums + i, one.field[i]);
    }
  }
}
