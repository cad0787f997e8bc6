// The doubled ranks of ranks.py, from samples that are sorted by segment and key.
#include "_kernels/shared/keys.cuh"

// `segments` may be null. A sample without a tie needs no search.
__global__ void rank_sorted(const int64* order, const int64* keys, const int64* segments,
                            int64 size, double* ranks) {
  for (int64 i = first_index(); i < size; i += grid_stride()) {
    const int64 key = keys[i];
    Range run = {i, i + 1};
    if ((i > 0 && keys[i - 1] == key) || (i + 1 < size && keys[i + 1] == key)) {
      Range segment = {0, size};
      if (segments) {
        segment = {start_of_run(segments, 0, i), end_of_run(segments, {i + 1, size}, segments[i])};
      }
      run = {start_of_run(keys, segment.begin, i), end_of_run(keys, {i + 1, segment.end}, key)};
    }
    ranks[order[i]] = (double)(run.begin + run.end);
  }
}
