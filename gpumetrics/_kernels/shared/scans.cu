// Running sums and selection. A warp takes a span of the array in order, so that no result depends
// on the grid or on timing.
#include "_kernels/shared/common.cuh"

__device__ inline int64 spans_in(int64 size, int64 span) { return (size + span - 1) / span; }

struct Sums {
  // Adding -0.0 changes nothing, not even the sign of a zero.
  double positive = -0.0, negative = -0.0;

  __device__ Sums operator+(Sums other) const {
    return {positive + other.positive, negative + other.negative};
  }

  __device__ Sums of_lane(int lane) const {
    return {__shfl_sync(ALL_LANES, positive, lane), __shfl_sync(ALL_LANES, negative, lane)};
  }
};

// Sklansky's scan, from lane `first` on. A later half adds the last sum of the half before it, so
// rounding cannot make the sums of weights fall, nor change them across a weight of zero. The
// carries between tiles and between spans are added in the same way.
__device__ inline Sums scan_warp(Sums own, int first) {
  const int lane = threadIdx.x % WARP;
#pragma unroll
  for (int half = 1; half < WARP; half *= 2) {
    const int source = (lane & -2 * half) + half - 1;
    const Sums earlier = own.of_lane(source);
    if (lane > source && source >= first) own = earlier + own;
  }
  return own;
}

// The sums start again wherever `runs`, which are sorted or null, change. With null `sums`, this
// leaves each span's last sums in `carries`. After `carry_over_spans`, it fills (2, 1 + size)
// `sums`, which may hold the input.
__global__ void scan_spans(View positive, View negative, const int64* runs, int64 size, int64 span,
                           double* carries, double* sums) {
  const int lane = threadIdx.x % WARP;
  Sums* last_sums = reinterpret_cast<Sums*>(carries);
  if (sums && first_index() == 0) sums[0] = sums[1 + size] = 0;
  for (int64 s = first_index() / WARP; s < spans_in(size, span); s += grid_stride() / WARP) {
    Sums before_span = sums && s ? last_sums[s - 1] : Sums{}, before_tile;
    const int64 end = min(size, (s + 1) * span);
    for (int64 i = s * span + lane; i - lane < end; i += WARP) {
      Sums own = i < end ? Sums{positive.at<double>(i), negative.at<double>(i)} : Sums{};
      const unsigned starts =
          __ballot_sync(ALL_LANES, runs && i && i < end && runs[i] != runs[i - 1]);
      const int first = WARP - 1 - __clz(starts & (ALL_LANES >> (WARP - 1 - lane)));
      own = scan_warp(own, first);
      if (first < 0) own = before_tile + own;
      if (sums && i < end) {
        const Sums whole = first < 0 ? before_span + own : own;
        sums[1 + i] = whole.positive;
        sums[2 + size + i] = whole.negative;
      }
      before_tile = own.of_lane(WARP - 1);
      if (starts) before_span = Sums{};
    }
    if (!sums && lane == 0) last_sums[s] = before_tile;
  }
}

// One warp adds to each span's last sums those of the spans before it.
__global__ void carry_over_spans(const int64* runs, int64 size, int64 span, double* carries) {
  const int lane = threadIdx.x;
  const int64 needed = spans_in(size, span) - 1;
  Sums* last_sums = reinterpret_cast<Sums*>(carries);
  Sums running;
  for (int64 s = lane; s - lane < needed; s += WARP) {
    const Sums own = s < needed ? last_sums[s] : Sums{};
    const unsigned starts = __ballot_sync(
        ALL_LANES, runs && s && s < needed && runs[(s + 1) * span - 1] != runs[s * span - 1]);
    for (int turn = 0; turn < WARP; ++turn) {
      running = (starts >> turn & 1 ? Sums{} : running) + own.of_lane(turn);
      if (turn == lane && s < needed) last_sums[s] = running;
    }
  }
}

// Calls `work(start, lanes)` for each tile of span `s`, with the lanes whose value is not zero.
template <typename Work>
__device__ inline void for_nonzero(const View& values, int64 size, int64 span, int64 s, Work work) {
  const int64 end = min(size, (s + 1) * span);
  for (int64 start = s * span; start < end; start += WARP) {
    const int64 i = start + threadIdx.x % WARP;
    const bool is_set =
        i < end && (values.is_floating() ? values.number(i) != 0 : values.integer(i));
    if (const unsigned lanes = __ballot_sync(ALL_LANES, is_set)) work(start, lanes);
  }
}

// `totals` start at zero, and get the count, the distance of the first from the end, and the index
// after the last.
__global__ void count_nonzero(View values, int64 size, int64 span, int64* counts, uint64* totals) {
  for (int64 s = first_index() / WARP; s < spans_in(size, span); s += grid_stride() / WARP) {
    int64 count = 0, first = 0, stop = 0;
    for_nonzero(values, size, span, s, [&](int64 start, unsigned lanes) {
      if (!count) first = start + __ffs(lanes) - 1;
      stop = start + WARP - __clz(lanes);
      count += __popc(lanes);
    });
    if (threadIdx.x % WARP != 0) continue;
    counts[s] = count;
    if (!count) continue;
    atomicAdd(totals, (uint64)count);
    atomicMax(totals + 1, (uint64)(size - first));
    atomicMax(totals + 2, (uint64)stop);
  }
}

__global__ void list_nonzero(View values, int64 size, int64 span, const int64* counts,
                             int64* indices) {
  const int lane = threadIdx.x % WARP;
  for (int64 s = first_index() / WARP; s < spans_in(size, span); s += grid_stride() / WARP) {
    int64 slot = 0;
    for (int64 earlier = lane; earlier < s; earlier += WARP) slot += counts[earlier];
    slot = __shfl_sync(ALL_LANES, warp_sum(slot), 0);
    for_nonzero(values, size, span, s, [&](int64 start, unsigned lanes) {
      if (lanes >> lane & 1) indices[slot + __popc(lanes & ((1u << lane) - 1))] = start + lane;
      slot += __popc(lanes);
    });
  }
}
