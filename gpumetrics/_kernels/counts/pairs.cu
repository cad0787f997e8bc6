// Threshold, mask, ignore_index, validation and counting, in one pass.
#include "_kernels/labels/pairs.cuh"

// With a guessed label range, `cells` comes in as the room in shared memory, and leaves as the size
// of that range's table. False if there is nothing to count.
__device__ inline bool fit_to_label_range(Coding& coding, bool pairs, int64& cells, int& copies) {
  if (!coding.label_range) return true;
  if (!coding.adopt_label_range()) return false;
  const int64 room = cells;
  cells = coding.n_true * (pairs ? coding.n_pred : 3);
  copies = WARP;
  while (copies * cells > room) copies /= 2;
  return true;
}

template <typename Pred>
__global__ void count_labels(Samples samples, Faults faults, Coding coding, bool pairs,
                             int64* counts, double* sums, int64 cells, int copies) {
  if (!ARE_SCORES<Pred> && !fit_to_label_range(coding, pairs, cells, copies)) return;
  const Tally tally(counts, sums, cells, copies, samples.size());
  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry e = samples.entry(index);
    if (Pair pair = {}; read_pair<Pred>(samples, e, coding, faults, pair)) {
      add_pair(tally, pair, samples.group(e), coding, pairs);
    }
  }
  tally.flush();
}

// Two dense, aligned arrays of integer labels, read at the memory's full speed.
template <typename Label>
__global__ void count_packed_labels(Samples samples, Faults faults, Coding coding, bool pairs,
                                    int64* counts, int64 cells, int copies) {
  constexpr int SIZE = Packet<Label>::SIZE;
  const int64 n = samples.size();
  const Label* truth = static_cast<const Label*>(samples.truth.data);
  const Label* pred = static_cast<const Label*>(samples.pred.data);
  if (!fit_to_label_range(coding, pairs, cells, copies)) return;
  const Tally tally(counts, nullptr, cells, copies, n);
  int found = 0;
  const auto add = [&](int64 true_label, int64 pred_label) {
    if (samples.has_ignore_index && true_label == samples.ignore_index) return;
    true_label = code_of(true_label, coding.first);
    pred_label = code_of(pred_label, coding.first);
    if (!coding.is_true_class(true_label)) {
      found |= 1 << TRUE_NOT_ALLOWED;
    } else if (!coding.encode_predicted(pred_label, samples.ignore_index)) {
      found |= 1 << PRED_NOT_ALLOWED;
    } else {
      add_pair(tally, {(unsigned)true_label, (unsigned)pred_label, 1.0}, 0, coding, pairs);
    }
  };
  for (int64 i = first_index(); i < n / SIZE; i += grid_stride()) {
    const Packet<Label> true_labels = reinterpret_cast<const Packet<Label>*>(truth)[i];
    const Packet<Label> pred_labels = reinterpret_cast<const Packet<Label>*>(pred)[i];
#pragma unroll
    for (int j = 0; j < SIZE; ++j) add(true_labels.item[j], pred_labels.item[j]);
  }
  if (const int64 i = n / SIZE * SIZE + first_index(); i < n) {
    add(truth[i], pred[i]);
  }
  flag_each(faults, found);
  tally.flush();
}

template <typename Pred>
__global__ void list_label_pairs(Samples samples, Faults faults, Coding coding, int team_size,
                                 int64* cells, int64* counts, double* sums) {
  for_each_pair<Pred>(samples, coding, team_size, faults,
                      [&](int64 index, Entry, bool is_kept, const Pair& pair) {
    cells[index] = is_kept ? pair.truth * coding.n_pred + pair.pred : 0;
    counts[index] = is_kept;
    if (sums) sums[index] = is_kept ? pair.weight : 0;
  });
}
