// The first maximum of a sample's class scores, compared in their own width.
#pragma once
#include "_kernels/shared/screening.cuh"
#include "_kernels/shared/teams.cuh"

template <typename T>
struct Best : Extremes<T> {
  int label = 0;

  // Classes must come in order, though one may come again.
  __device__ void offer(T score, int its_label) {
    const auto to_beat = this->high;
    if (this->include(score) > to_beat) label = its_label;
  }

  __device__ void merge(const Teams& teams) {
    const auto least = [](auto a, auto b) { return min(a, b); };
    const auto top = teams.reduce(this->high, [](auto a, auto b) { return max(a, b); });
    label = teams.reduce(this->high == top ? label : Limits<int>::max(), least);
    this->low = teams.reduce(this->low, least);
    this->high = top;
  }
};

// Calls `visit(item, index)` for this lane's share of the items from `first` to before `end`, with
// IN_FLIGHT loads issued at a time. The last item stands in for those past the end.
template <int IN_FLIGHT, typename Item, typename Visit>
__device__ inline void visit_share(const Teams& teams, const Item* items, int64 stride, int first,
                                   int end, Visit visit) {
#pragma unroll 1
  for (first += teams.lane(); first < end; first += IN_FLIGHT * teams.size) {
    Item loaded[IN_FLIGHT];
    int indices[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) {
      indices[i] = min(first + i * teams.size, end - 1);
      loaded[i] = items[indices[i] * stride];
    }
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) visit(loaded[i], indices[i]);
  }
}

// Whole warps must call. Every lane of a team gets the result.
template <typename T>
__device__ inline Best<T> find_best(const Teams& teams, const T* scores, int64 stride,
                                    int classes) {
  constexpr int SIZE = Packet<T>::SIZE, PACKETS_IN_FLIGHT = 2;
  Best<T> best;
  const auto offer = [&](T score, int label) { best.offer(score, label); };
  if (stride == 1 && classes >= PACKETS_IN_FLIGHT * SIZE * teams.size) {
    const int head = -(uint64)scores % sizeof(Packet<T>) / sizeof(T);
    const int packets = (classes - head) / SIZE;
    visit_share<1>(teams, scores, 1, 0, head, offer);
    visit_share<PACKETS_IN_FLIGHT>(teams, reinterpret_cast<const Packet<T>*>(scores + head), 1, 0,
                                   packets, [&](const Packet<T>& packet, int index) {
#pragma unroll
      for (int i = 0; i < SIZE; ++i) offer(packet.item[i], head + index * SIZE + i);
    });
    visit_share<1>(teams, scores, 1, head + packets * SIZE, classes, offer);
  } else {
    visit_share<SIZE>(teams, scores, stride, 0, classes, offer);
  }
  best.merge(teams);
  return best;
}
