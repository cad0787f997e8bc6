// Argmax or threshold, mask, ignore_index, validation and counting, in one pass.
#include "counts/pairs.cuh"

constexpr int FALSE_ALARMS = 2;

// Into a table of pairs, or one of hits, misses and false alarms per class.
__device__ inline void add_pair(const Tally& tally, const Pair& pair, int64 group,
                                const Coding& coding, bool pairs) {
  const int64 first_row = group * coding.n_true;
  if (pairs) {
    tally.add((first_row + pair.truth) * coding.n_pred + pair.pred, pair.weight);
    return;
  }
  const bool wrong = pair.truth != pair.pred;
  tally.add((first_row + pair.truth) * 3 + wrong, pair.weight);
  if (wrong) tally.add((first_row + pair.pred) * 3 + FALSE_ALARMS, pair.weight);
}

template <int LANES>
__global__ void count_labels(Samples samples, Faults faults, Coding coding, bool pairs,
                             int64* counts, double* sums, int64 cells, int copies) {
  const Tally tally(counts, sums, cells, copies);
  for (int64 i = first_index() / LANES; i < samples.size(); i += grid_stride() / LANES) {
    const Entry e = samples.entry(i);
    Pair pair;
    if (read_pair<LANES>(samples, e, coding, faults, pair) && threadIdx.x % LANES == 0) {
      add_pair(tally, pair, samples.group(e), coding, pairs);
    }
  }
  tally.flush();
}

// Two plain arrays of integer labels, read at the memory's full speed.
template <typename Label>
__global__ void count_packed_labels(const Packet<Label>* __restrict__ truth,
                                    const Packet<Label>* __restrict__ pred, int64 n, Faults faults,
                                    Coding coding, bool pairs, int64* counts, int64 cells,
                                    int copies) {
  constexpr int SIZE = Packet<Label>::SIZE;
  const Tally tally(counts, nullptr, cells, copies);
  const auto add = [&](int64 true_label, int64 pred_label) {
    if (faults.require((uint64)true_label < (uint64)coding.n_true, TRUE_NOT_ALLOWED) &&
        faults.require((uint64)pred_label < (uint64)coding.n_pred, PRED_NOT_ALLOWED)) {
      add_pair(tally, {true_label, pred_label, 1.0}, 0, coding, pairs);
    }
  };
  for (int64 i = first_index(); i < n / SIZE; i += grid_stride()) {
    const Packet<Label> true_labels = truth[i], pred_labels = pred[i];
#pragma unroll
    for (int j = 0; j < SIZE; ++j) add(true_labels.item[j], pred_labels.item[j]);
  }
  if (const int64 i = n / SIZE * SIZE + first_index(); i < n) {
    add(reinterpret_cast<const Label*>(truth)[i], reinterpret_cast<const Label*>(pred)[i]);
  }
  tally.flush();
}

template <int LANES>
__global__ void list_label_pairs(Samples samples, Faults faults, Coding coding, int64* cells,
                                 int64* counts, double* sums) {
  for (int64 i = first_index() / LANES; i < samples.size(); i += grid_stride() / LANES) {
    Pair pair;
    const bool kept = read_pair<LANES>(samples, samples.entry(i), coding, faults, pair);
    if (threadIdx.x % LANES != 0) continue;
    cells[i] = kept ? pair.truth * coding.n_pred + pair.pred : 0;
    counts[i] = kept;
    if (sums) sums[i] = kept ? pair.weight : 0;
  }
}
