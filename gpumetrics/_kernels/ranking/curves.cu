// From sorted samples, with running sums within each run of equal keys, to the steps of a curve.
#include "_kernels/shared/bits.cuh"

// A step's sum stays -0.0 only if none of its samples counts; see `gather_sorted`.
__global__ void mark_step_ends(const int64* keys, const double* sums, int64 size, bool* is_end) {
  for (int64 i = first_index(); i < size; i += grid_stride()) {
    const bool counts = (uint64)__double_as_longlong(sums[1 + i]) != 1ULL << 63;
    is_end[i] = counts && (i + 1 == size || keys[i + 1] != keys[i]);
  }
}

// `sums` is (2, 1 + size) and `steps` is (2, n_steps).
__global__ void read_steps(const int64* ends, int64 n_steps, const int64* order, const double* sums,
                           int64 size, View scores, int score_bytes, unsigned char* thresholds,
                           double* steps) {
  for (int64 step = first_index(); step < n_steps; step += grid_stride()) {
    const int64 i = ends[step];
    store_bits(thresholds, score_bytes, step, load_bits(scores, score_bytes, order[i]));
    steps[step] = sums[1 + i];
    steps[n_steps + step] = sums[2 + size + i];
  }
}

// Point i is the end of step i - 1.
__global__ void mark_corners(const double* positive, const double* negative, int64 n_steps,
                             bool* is_corner) {
  for (int64 i = first_index(); i <= n_steps; i += grid_stride()) {
    is_corner[i] = i < 2 || i == n_steps || positive[i - 1] != positive[i] ||
                   negative[i - 1] != negative[i];
  }
}
