// Copies true and predicted values bit for bit, and marks the entries that do not count.
#include "_kernels/regression/terms.cuh"

template <typename Bits>
__device__ inline void copy_as(const View& from, int64 i, int64 j, int64 k, void* to, int64 index) {
  static_cast<Bits*>(to)[index] = from.at<Bits>(i, j, k);
}

__device__ inline void copy_item(int bytes, const View& from, int64 i, int64 j, int64 k, void* to,
                                 int64 index) {
  switch (bytes) {
    case 1: static_cast<char*>(to)[index] = (char)from.integer(i, j, k); return;  // true is 1
    case 2: return copy_as<short>(from, i, j, k, to, index);
    case 4: return copy_as<int>(from, i, j, k, to, index);
    default: return copy_as<int64>(from, i, j, k, to, index);
  }
}

__global__ void keep_pairs(Samples samples, Faults faults, unsigned char* truths, int truth_bytes,
                           unsigned char* preds, int pred_bytes, unsigned char* dropped) {
  for (int64 index = first_index(); index < samples.size(); index += grid_stride()) {
    const Entry e = samples.entry(index);
    dropped[index] = !(samples.kept(e) && read_sample(samples, e).is_finite(faults));
    copy_item(truth_bytes, samples.truth, e.n, e.s, 0, truths, index);
    copy_item(pred_bytes, samples.pred, e.n, 0, e.s, preds, index);
  }
}
