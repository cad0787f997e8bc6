// Adding samples to the cells of a table.
#pragma once
#include "_kernels/shared/common.cuh"

__device__ inline unsigned char* dynamic_shared(int offset) {
  extern __shared__ __align__(16) unsigned char shared[];
  return shared + offset;
}

// Counts and weights per cell. With `copies` above 0 a block gathers them in shared memory first,
// each lane in its own copy as far as they go, so that samples of one cell do not queue up.
// Every thread of the block must clear it and call `flush`.
class Tally {
 public:
  // A kernel's only tally, cleared.
  __device__ Tally(int64* counts, double* sums, int64 cells, int copies, int64 samples)
      : Tally(counts, sums, cells, copies, samples, true, 0) {
    clear();
  }

  // One that starts `offset` bytes into shared memory. Unless `weighted`, every weight is 1.
  __device__ Tally(int64* counts, double* sums, int64 cells, int copies, int64 samples,
                   bool weighted, int offset)
      : counts_(counts), sums_(sums), cells_(cells), weighted_(weighted) {
    // The samples must pay for clearing and flushing the copies, and not overflow their counts.
    copies_ = cells <= samples && samples < (int64)gridDim.x << 30 ? copies : 0;
    block_sums_ = reinterpret_cast<double*>(dynamic_shared(offset));
    block_counts_ = reinterpret_cast<unsigned*>(block_sums_ + (has_block_sums() ? slots() : 0));
  }

  __device__ void clear() const {
    for (int slot = threadIdx.x; slot < slots(); slot += blockDim.x) {
      block_counts_[slot] = 0;
      if (has_block_sums()) block_sums_[slot] = 0;
    }
    __syncthreads();
  }

  __device__ void add(int64 cell, double weight) const {
    if (copies_) {
      const int slot = (int)cell * copies_ + (threadIdx.x & (copies_ - 1));
      atomic_add(block_counts_ + slot, 1u);
      if (has_block_sums()) atomic_add(block_sums_ + slot, weight);
    } else {
      atomic_add(counts_ + cell, (int64)1);
      if (sums_) atomic_add(sums_ + cell, weight);
    }
  }

  __device__ void flush() const {
    __syncthreads();
    if (!copies_) return;
    for (int cell = threadIdx.x; cell < cells_; cell += blockDim.x) {
      int64 count = 0;
      double sum = 0;
#pragma unroll 1
      for (int turn = 0; turn < copies_; ++turn) {
        const int slot = cell * copies_ + ((turn + cell) & (copies_ - 1));  // a bank per lane
        count += block_counts_[slot];
        if (has_block_sums()) sum += block_sums_[slot];
      }
      if (count) atomic_add(counts_ + cell, count);
      if (count && sums_) atomic_add(sums_ + cell, weighted_ ? sum : count);
    }
  }

 private:
  __device__ bool has_block_sums() const { return sums_ && weighted_; }
  __device__ int slots() const { return copies_ ? (int)cells_ * copies_ : 0; }

  int64* counts_;
  double* sums_;  // null without weights
  int64 cells_;
  bool weighted_;
  int copies_;  // 0 or a power of two
  unsigned* block_counts_;
  double* block_sums_;
};
