// How the lanes of a warp share the reading of samples that each have a run of values.
#pragma once
#include "_kernels/shared/common.cuh"

// A team of neighbouring lanes reads a sample together, so that its loads coalesce. What remains to
// do for the sample takes only one lane, its owner. So where samples are plenty, a team has several
// owners and reads for each in turn, and then they finish side by side.
class Teams {
 public:
  const int size;  // a power of two, at most WARP

  __device__ Teams(int size, int64 samples) : size(size), samples_(samples), shift_(0) {
    while (1 << shift_ < size && samples << shift_ < MIN_TRIPS * grid_stride()) ++shift_;
  }

  __device__ int lane() const { return threadIdx.x & (size - 1); }

  // Calls `work(sample, is_owner)` in whole warps. Only an owner's sample need exist.
  template <typename Work>
  __device__ void for_each(Work work) const {
    const int64 end = samples_ << shift_;
    for (int64 i = first_index(); i - threadIdx.x % WARP < end; i += grid_stride()) {
      work(i >> shift_, i < end && (threadIdx.x & ((1 << shift_) - 1)) == 0);
    }
  }

  // Each owner gets what its whole team makes of `read(request)`. Whole warps must call.
  template <typename Read>
  __device__ auto in_turns(int64 request, Read read) const {
    decltype(read(request)) own = {};
#pragma unroll 1
    for (int owner = 0; owner < size; owner += 1 << shift_) {
      const auto result = read(__shfl_sync(ALL_LANES, request, owner, size));
      if (lane() == owner) own = result;
    }
    return own;
  }

  // Every lane gets the combination over its team. Whole warps must call.
  template <typename T, typename Combine>
  __device__ T reduce(T value, Combine combine) const {
#pragma unroll 1
    for (int offset = size / 2; offset > 0; offset /= 2) {
      value = combine(value, __shfl_xor_sync(ALL_LANES, value, offset));
    }
    return value;
  }

 private:
  static constexpr int MIN_TRIPS = 4;  // per thread; with fewer, the last one leaves many idle

  int64 samples_;
  int shift_;  // owners are 2 to this power lanes apart
};
