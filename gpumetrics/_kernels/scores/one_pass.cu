// One launch for all the statistics that read the same class scores.
#include "_kernels/shared/grid_sum.cuh"
#include "_kernels/labels/pairs.cuh"
#include "_kernels/scores/reduction.cuh"
#include "_kernels/scores/terms.cuh"

// As one_pass_cuda.py.
constexpr int MOST_CONSUMERS = 6;
enum { COUNTS_CLASSES = -1, COUNTS_PAIRS = -2 };

constexpr int BITS_PER_CONSUMER = 8;  // one for each Fault
constexpr double HUGE_GAP = 600;    // between two logits: the odds of a smaller one fit in a double

// One statistic's part in the pass.
struct Consumer {
  int64 kind;  // of its term, or how it counts
  int64 probabilities, rules_out, k, requires_unit_sum;
  double epsilon, sum_tolerance;
  uint64* first_batches;
  int64* counts;
  double* weights;
  int64 cells, copies, tally_offset;
  double* totals;
  int64* irregular;
  double* scratch;
  int64 totals_offset;

  __device__ Tally tally(const Samples& samples) const {
    const bool weighted = samples.weights.given();
    return Tally(counts, weights, cells, copies, samples.size(), weighted, tally_offset);
  }

  __device__ double& thread_total() const {
    return reinterpret_cast<double*>(dynamic_shared(totals_offset))[threadIdx.x];
  }

  template <typename T>
  __device__ double term(const RowReduction<T>& row) const {
    const double own = row.own, sum = row.sum, gap = row.origin - own;
    switch (kind) {
      case LOG: return -log(clip(own, epsilon));
      case BRIER: return row.squares + square(1 - own);
      case LOG_OF_LOGITS: return gap < HUGE_GAP ? log1p(sum * exp(gap)) : gap + log(sum);
      case BRIER_OF_LOGITS: return (square(sum) + row.squares) / square(sum + exp(-gap));
      case HINGE: return fmax(1 - (own - row.other), 0.0);
      default: return row.ahead < k && is_finite(own);
    }
  }
};

struct Consumers {
  int64 count;
  Consumer each[MOST_CONSUMERS];
};

// Adds a sample to every consumer that accepts its scores. Every thread of the block must construct
// it and call `finish`.
class Accumulation {
 public:
  __device__ Accumulation(const Samples& samples, const Consumers& consumers)
      : samples_(samples), consumers_(consumers) {
    if (threadIdx.x < MOST_CONSUMERS) irregular()[threadIdx.x] = 0;
    for_each([&](int, const Consumer& consumer) {
      if (consumer.totals) consumer.thread_total() = 0;
      consumer.tally(samples).clear();
    });
  }

  // False for a sample that is masked or ignored, or has a bad label or weight.
  __device__ bool read_truth(Entry e, Pair& pair) {
    if (samples_.mask.given() && !samples_.mask.at<unsigned char>(e.n, e.s)) return false;
    pair.truth = read_label(samples_.truth, e.n, e.s);
    if (samples_.has_ignore_index && pair.truth == samples_.ignore_index) return false;
    pair.weight = samples_.weights.given() ? samples_.weights.number(e.n, e.s) : 1;
    Fault fault = WEIGHT_NOT_FINITE;
    if ((uint64)pair.truth >= (uint64)samples_.classes) {
      fault = is_finite(samples_.truth.number(e.n, e.s)) ? TRUE_NOT_ALLOWED : TRUE_NOT_FINITE;
    } else if (is_finite(pair.weight)) {
      return true;
    }
    faults_ |= 0x0101010101010101ull << fault;
    return false;
  }

  template <bool HAS_TERMS, typename T>
  __device__ void add(Entry e, Pair pair, const RowReduction<T>& row) {
    const int64 group = samples_.group(e), classes = samples_.classes;
    pair.pred = row.label;
    for_each([&](int index, const Consumer& consumer) {
      uint64 fault = row.fault(consumer.probabilities, consumer.rules_out);
      if (HAS_TERMS && !fault && consumer.requires_unit_sum &&
          !sums_to_one<T>(row.sum + row.own, samples_, e)) {
        fault = 1 << PRED_NOT_ALLOWED;
      }
      faults_ |= fault << index * BITS_PER_CONSUMER;
      if (fault) return;
      const Tally tally = consumer.tally(samples_);
      if (!HAS_TERMS || !consumer.totals) {
        return add_pair(tally, pair, group, Coding{classes, classes}, consumer.kind == COUNTS_PAIRS);
      }
      tally.add(group * classes + pair.truth, pair.weight);
      const double term = pair.weight ? pair.weight * consumer.term(row) : 0;  // may be infinite
      const bool is_irregular =
          consumer.probabilities && fabs(row.sum + row.own - 1) > consumer.sum_tolerance;
      if (samples_.groups.given()) {
        atomic_add(consumer.totals + group, term);
        if (is_irregular) atomic_add(consumer.irregular + group, (int64)1);
      } else {
        consumer.thread_total() += term;
        if (is_irregular) atomic_add(irregular() + index, 1u);
      }
    });
  }

  __device__ void finish(uint64 batch) const {
    for_each([&](int index, const Consumer& consumer) {
      const int faults = (unsigned char)(faults_ >> index * BITS_PER_CONSUMER);
      flag_each(Faults{consumer.first_batches, batch, 0}, faults);
      consumer.tally(samples_).flush();
      if (!consumer.totals || samples_.groups.given()) return;
      const int64 count = irregular()[index];
      if (threadIdx.x == 0 && count) atomic_add(consumer.irregular, count);
      add_over_grid(consumer.totals, consumer.thread_total(), consumer.scratch);
    });
  }

 private:
  template <typename Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll 1
    for (int index = 0; index < consumers_.count; ++index) visit(index, consumers_.each[index]);
  }

  __device__ static unsigned* irregular() {
    __shared__ unsigned counts[MOST_CONSUMERS];
    return counts;
  }

  const Samples& samples_;
  const Consumers& consumers_;
  uint64 faults_ = 0;
};

// Copies the scores of a warp's samples, which are adjacent, to the start of shared memory, in
// loads that coalesce. Returns this thread's.
template <typename T>
__device__ inline const T* staged(const Samples& samples, int64 index) {
  constexpr int SIZE = Packet<T>::SIZE;
  const int lane = threadIdx.x % WARP, classes = samples.classes;
  const int count = max((int64)0, min((int64)WARP, samples.size() - (index - lane))) * classes;
  const T* from = static_cast<const T*>(samples.pred.data) + (index - lane) * classes;
  T* to = reinterpret_cast<T*>(dynamic_shared(0)) + (threadIdx.x - lane) * classes;
  __syncwarp();  // the last ones may still be read
#pragma unroll 4
  for (int i = lane; i < count / SIZE; i += WARP) {
    reinterpret_cast<Packet<T>*>(to)[i] = reinterpret_cast<const Packet<T>*>(from)[i];
  }
  if (const int i = count / SIZE * SIZE + lane; i < count) to[i] = from[i];
  __syncwarp();
  return to + lane * classes;
}

// `faults` gives the batch's number. With `stages`, a team is one thread, and the scores are dense
// and aligned.
template <typename T, typename Real>
__global__ void __launch_bounds__(BLOCK, 3)
    reduce_scores(Samples samples, Faults faults, Consumers consumers, int needs, int team_size,
                  bool stages) {
  Accumulation accumulation(samples, consumers);
  const RowTeam team{team_size};
  const View& pred = samples.pred;
  const int teams = BLOCK / team.size, classes = samples.classes;
  const bool in_packets = !stages && pred.stride[1] == 1 && classes >= 2 * Packet<T>::SIZE;

  for (int64 first = (int64)blockIdx.x * teams; first < samples.size(); first += gridDim.x * teams) {
    const int64 index = first + threadIdx.x / team.size;
    const Entry e = samples.entry(index);
    Pair pair = {};
    const bool is_read = index < samples.size() && accumulation.read_truth(e, pair);
    const int64 offset = is_read ? e.n * pred.stride[0] + e.s * pred.stride[2] : 0;
    const T* scores = static_cast<const T*>(pred.data) + offset;
    const T* singles = stages ? staged<T>(samples, index) : scores;
    RowReducer<T, Real> reducer(team, needs);
    if (is_read && in_packets) {
      reducer.read_packets(scores, classes, pair.truth);
    } else if (is_read) {
      reducer.read_singly(singles, pred.stride[1], classes, pair.truth);
    }
    const RowReduction<T> row = reducer.result();
    if (is_read && team.lane() == 0) accumulation.add<true>(e, pair, row);
  }
  accumulation.finish(faults.batch);
}

// Only counts, from planes of pixels that are aligned: a thread takes a packet of pixels.
template <typename T>
__global__ void __launch_bounds__(BLOCK, 3)
    argmax_of_planes(Samples samples, Faults faults, Consumers consumers) {
  constexpr int SIZE = Packet<T>::SIZE;
  Accumulation accumulation(samples, consumers);
  const View& pred = samples.pred;

  for (int64 index = first_index() * SIZE; index < samples.size(); index += grid_stride() * SIZE) {
    const Entry first = samples.entry(index);
    const T* pixels = static_cast<const T*>(pred.data) + first.n * pred.stride[0] + first.s;
    Best<T> best[SIZE];
#pragma unroll 4
    for (int label = 0; label < (int)samples.classes; ++label, pixels += pred.stride[1]) {
      const Packet<T> packet = *reinterpret_cast<const Packet<T>*>(pixels);
#pragma unroll
      for (int i = 0; i < SIZE; ++i) best[i].offer(packet.item[i], label);
    }
#pragma unroll 1
    for (int i = 0; i < SIZE; ++i) {
      const Entry e{first.n, first.s + i};
      RowReduction<T> row = {};
      row.low = best[0].low, row.high = best[0].high, row.label = best[0].label;
      if (Pair pair = {}; accumulation.read_truth(e, pair)) accumulation.add<false>(e, pair, row);
#pragma unroll  // an index that varies would move them all out of the registers
      for (int j = 1; j < SIZE; ++j) best[j - 1] = best[j];
    }
  }
  accumulation.finish(faults.batch);
}
