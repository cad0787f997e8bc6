#include "_kernels/shared/score_rows.cuh"

// `largest` gets the bits of a double, which for one that is not negative are in its order.
__global__ void find_largest_sum_error(View scores, View labels, int64 rows, int64 classes,
                                       int team_size, uint64* largest) {
  const Team team{team_size};
  double own_largest = 0;
  team.for_each(rows, [&](int64 n, bool) {
    double sum = 0;
    for (int64 c = team.lane(); c < classes; c += team.size) sum += scores.number(n, c);
    sum = team.reduce(sum, [](double a, double b) { return a + b; });
    if (labels.integer(n) >= 0) own_largest = fmax(own_largest, fabs(sum - 1));
  });
  own_largest = Team{WARP}.reduce(own_largest, [](double a, double b) { return fmax(a, b); });
  if (threadIdx.x % WARP == 0) atomicMax(largest, (uint64)__double_as_longlong(own_largest));
}

__global__ void mark_labels(View labels, int64 size, unsigned* occurs) {
  unsigned marked_small = 0;  // a bit per label, so that a few classes cost few atomics
  for (int64 i = first_index(); i < size; i += grid_stride()) {
    const int64 label = labels.integer(i);
    if (label < 0 || (label < 32 && marked_small >> label & 1)) continue;
    if (label < 32) marked_small |= 1u << label;
    atomicExch(occurs + label, 1u);
  }
}
