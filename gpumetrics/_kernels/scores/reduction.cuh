// Argmax, the true class's rank and the other classes' sums, from one reading of a sample's scores.
//
// The other classes are all but the true one. `Real` is the type of their exponentials.
#pragma once
#include "_kernels/shared/screening.cuh"

constexpr int BLOCK = 256;

// As reduction.py.
enum Need { LABEL = 1, OWN = 2, RANK = 4, SUM = 8, SQUARES = 16, EXPONENTIALS = 32 };

// The threads that read one sample: a block, or a power of two up to a warp.
struct RowTeam {
  int size;

  __device__ int lane() const { return threadIdx.x & (size - 1); }

  // Gives each of them the combination over all. Every thread of the block must call.
  template <typename T, typename Combine>
  __device__ T reduce(T value, Combine combine) const {
#pragma unroll 1
    for (int offset = min(size, WARP) / 2; offset > 0; offset /= 2) {
      value = combine(value, __shfl_xor_sync(ALL_LANES, value, offset));
    }
    if (size <= WARP) return value;
    __shared__ T of_warp[BLOCK / WARP];
    __syncthreads();  // an earlier call may still be reading
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < BLOCK / WARP; ++warp) value = combine(value, of_warp[warp]);
    return value;
  }
};

template <typename T>
struct RowReduction : Extremes<T> {
  int label, ahead;  // as in reduction.py
  double own, other;
  double sum, squares, origin;  // exponentials are of the logits less the origin
};

// Kahan's sum in float, which is accurate enough here and avoids the slow float64 unit.
template <typename Real>
struct Total {
  Real rounded = 0, excess = 0;

  __device__ void add(Real value) {
    const Real before = rounded;
    value -= excess;
    rounded += value;
    if constexpr (sizeof(Real) < sizeof(double)) excess = (rounded - before) - value;
  }
  __device__ void scale(Real factor) { rounded *= factor, excess *= factor; }
  __device__ double value() const { return widen(rounded) - widen(excess); }
};

// Exponentials relative to an origin, which stays within HEADROOM of the greatest logit so far.
template <typename Real>
struct Origin {
  static constexpr float HEADROOM = 30;
  double logit = -Limits<double>::infinity();

  __device__ static Origin near(double logit) { return {logit}; }
  __device__ double value() const { return logit; }
  __device__ double odds(double other) const { return is_finite(other) ? exp(other - logit) : 0; }
  __device__ double odds(const Origin& earlier) const { return odds(earlier.logit); }
};

// In two parts, so that the power is rounded once: the shift is 0, or so large that subtracting it
// from the logits that matter is exact.
template <>
struct Origin<float> {
  static constexpr float HEADROOM = 2, LOG2_E = 1.442695041f;
  float shift = 0, doublings = 0;

  __device__ static Origin near(float logit) {
    return fabsf(logit) < 64 ? Origin{0, rintf(logit * LOG2_E)} : Origin{logit, 0};
  }
  __device__ double value() const { return widen(shift) + widen(doublings) * (1.0 / LOG2_E); }
  __device__ float odds(float other) const { return exp2f(fmaf(other - shift, LOG2_E, -doublings)); }
  __device__ float odds(const Origin& earlier) const {
    const float power = fmaf(earlier.shift - shift, LOG2_E, earlier.doublings - doublings);
    return exp2f(fminf(power, 0));  // the first origin is arbitrary, and has nothing to scale
  }
};

__device__ inline void count_if_above(int& count, double score, double bar) {
  count += order_key(score) > order_key(bar);
}
// Two instructions, and exact for the subnormals that -ftz=true would take for zero.
__device__ inline void count_if_above(int& count, float score, float bar) {
#ifdef __CUDACC_RTC__
  asm("{.reg .pred p; setp.gt.f32 p, %1, %2; @p add.s32 %0, %0, 1;}"
      : "+r"(count)
      : "f"(score), "f"(bar));
#else  // the emulated device
  count += order_key(score) > order_key(bar);
#endif
}

__device__ inline int bits_of(float score) { return __float_as_int(score); }
__device__ inline int64 bits_of(double score) { return __double_as_longlong(score); }
__device__ inline unsigned as_unsigned(int key) { return key; }
__device__ inline uint64 as_unsigned(int64 key) { return key; }

template <typename Item>
__device__ inline auto unpack(const Item& loaded, int index) {
  return promote(loaded.item[index]);
}
// One instruction for either half of a word.
__device__ inline float unpack(const Packet<__nv_bfloat16>& loaded, int index) {
  unsigned word;
  memcpy(&word, loaded.item + index / 2 * 2, sizeof(word));
  return __uint_as_float(index % 2 ? word & 0xffff0000u : word << 16);
}

// Not from <cuda/std/type_traits>, which takes NVRTC longer to read than a kernel to compile.
template <int N>
struct Constant {
  static constexpr int value = N;
};

// One thread's share of a sample.
template <typename T, typename Real>
class RowReducer {
  using Float = typename Extremes<T>::Float;
  using Key = typename Extremes<T>::Key;
  using Bits = decltype(as_unsigned(Key()));
  static constexpr int SIZE = Packet<T>::SIZE, IN_FLIGHT = 4;

  struct Single {
    static constexpr int SIZE = 1;
    T item[1];
  };

 public:
  __device__ RowReducer(RowTeam team, int needs) : team_(team), needs_(needs) {}

  // The scan skips the true class's whole packet. That and the unaligned ends are then read singly.
  __device__ void read_packets(const T* scores, int classes, int code) {
    start(scores[code], code);
    const int head = min(classes, (int)(-(uint64)scores % sizeof(Packet<T>) / sizeof(T)));
    const int packets = (classes - head) / SIZE, tail = head + packets * SIZE;
    const int own_packet = code >= head && code < tail ? (code - head) / SIZE : packets;
    scan(reinterpret_cast<const Packet<T>*>(scores + head), 1, head, packets, own_packet);
    if (needs_ & LABEL && other_ > ruled_out()) {
      while (order_key(promote(scores[label_])) != other_) ++label_;
    }
    const int spare = own_packet < packets ? SIZE : 0;
#pragma unroll 1
    for (int i = team_.lane(); i < head + spare + classes - tail; i += team_.size) {
      const int column = i < head ? i : i < head + spare ? i + own_packet * SIZE
                                                         : i - head - spare + tail;
      if (column == code) continue;
      const Single single[] = {{{scores[column]}}};
      const bool ties = order_key(promote(single[0].item[0])) == other_;
      if (ties) label_ = min(label_, column);
      add(single, {column});
    }
  }

  __device__ void read_singly(const T* scores, int64 stride, int classes, int code) {
    start(scores[code * stride], code);
    scan(reinterpret_cast<const Single*>(scores), stride, 0, classes, code);
  }

  // Of the whole team. Every thread of the block must call.
  __device__ RowReduction<T> result() const {
    const auto least = [](auto a, auto b) { return a < b ? a : b; };
    const auto greatest = [](auto a, auto b) { return a > b ? a : b; };
    const auto plus = [](auto a, auto b) { return a + b; };
    const Key other = team_.reduce(other_, greatest);
    RowReduction<T> row = {};
    const Bits lowest = team_.reduce(least_if_negative_, greatest);
    row.low = min((Key)lowest < 0 ? negative_key(lowest) : 0, own_);  // enough to find faults
    row.high = max(other, own_);
    if (needs_ & LABEL) {
      const int best = team_.reduce(other_ == other ? label_ : Limits<int>::max(), least);
      row.label = own_ > other ? code_ : own_ == other ? min(code_, best) : best;
    }
    if (needs_ & OWN) row.own = widen(from_key(own_)), row.other = widen(from_key(other));
    if (needs_ & RANK) row.ahead = team_.reduce(ahead_, plus);
    if (!(needs_ & SUM)) return row;
    double factor = 1;
    if (needs_ & EXPONENTIALS) {
      const double own = limit_ > ruled_out() ? origin_.value() : -Limits<double>::infinity();
      row.origin = team_.reduce(own, greatest);
      if (own != row.origin) factor = exp(own - row.origin);
    }
    row.sum = team_.reduce(sum_.value() * factor, plus);
    if (needs_ & SQUARES) row.squares = team_.reduce(squares_.value() * factor * factor, plus);
    return row;
  }

 private:
  __device__ static Key ruled_out() { return order_key(-Limits<Float>::infinity()); }

  __device__ static Key negative_key(Bits bits) { return (Bits)Limits<Key>::min() - bits; }

  __device__ void start(T own, int code) { own_ = order_key(promote(own)), code_ = code; }

  // Adds this thread's share of the items, all but the one `skipped`.
  template <typename Item>
  __device__ void scan(const Item* items, int64 stride, int first_column, int count, int skipped) {
    constexpr int MANY = Item::SIZE > 1 || sizeof(Real) > sizeof(float) ? IN_FLIGHT : 2 * IN_FLIGHT;
    count -= skipped < count;
    int next = team_.lane();
    const auto take = [&](auto at_once) {
      constexpr int N = decltype(at_once)::value;
#pragma unroll 1
      for (; next + (N - 1) * team_.size < count; next += N * team_.size) {
        Item loaded[N];
        int columns[N];
#pragma unroll
        for (int i = 0; i < N; ++i) {
          int index = next + i * team_.size;
          index += index >= skipped;
          loaded[i] = items[index * stride];
          columns[i] = first_column + index * Item::SIZE;
        }
        add(loaded, columns);
      }
    };
    // Float64 exponentials take long enough to hide a single packet's load.
    if constexpr (Item::SIZE == 1 || sizeof(Real) == sizeof(float) || sizeof(T) == sizeof(double)) {
      take(Constant<MANY>());
    }
    take(Constant<1>());
  }

  // `columns` has each item's first. The label becomes that of the first item with the best score.
  template <typename Item, int N>
  __device__ void add(const Item (&items)[N], const int (&columns)[N]) {
    Float scores[N * Item::SIZE];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const Float bar = from_key(columns[i] > code_ ? (Key)((Bits)own_ - 1) : own_);
      // Bits need no conversion: as signed they order the positive scores, and as unsigned the
      // negative ones, in reverse.
      Key top_if_positive = Limits<Key>::min();
      Bits top_if_negative = ~Bits(0);
#pragma unroll
      for (int j = 0; j < Item::SIZE; ++j) {
        const Float score = scores[i * Item::SIZE + j] = unpack(items[i], j);
        top_if_positive = max(top_if_positive, bits_of(score));
        top_if_negative = min(top_if_negative, (Bits)bits_of(score));
        least_if_negative_ = max(least_if_negative_, (Bits)bits_of(score));
        count_if_above(ahead_, score, bar);
      }
      const Key top = top_if_positive >= 0 ? top_if_positive : negative_key(top_if_negative);
      if (top > other_) label_ = columns[i];
      other_ = max(other_, top);
    }
    if (needs_ & EXPONENTIALS) {
      if (other_ > limit_) move_origin();
      add_to_sums(scores, [&](Float logit) { return origin_.odds(as_real(logit)); });
    } else if (sizeof(Real) == sizeof(double) && needs_ & SUM) {
      add_to_sums(scores, as_real);
    }
  }

  __device__ static Real as_real(Float score) {
    if constexpr (sizeof(Real) == sizeof(Float)) return score;
    else return widen(score);
  }

  __device__ void move_origin() {
    const Float top = from_key(other_);
    const Origin<Real> moved = Origin<Real>::near(as_real(top));
    const Real factor = moved.odds(origin_);
    sum_.scale(factor);
    squares_.scale(factor * factor);
    origin_ = moved;
    limit_ = order_key(top + Origin<Real>::HEADROOM);
  }

  // In several short sums, each of which rounds little.
  template <int N, typename Convert>
  __device__ void add_to_sums(const Float (&scores)[N], Convert convert) {
    constexpr int SUMS = N < 4 ? N : 4;
    Real sums[SUMS], squares[SUMS];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const Real value = convert(scores[i]);
      sums[i % SUMS] = i < SUMS ? value : sums[i % SUMS] + value;
      squares[i % SUMS] = i < SUMS ? value * value : squares[i % SUMS] + value * value;
    }
#pragma unroll
    for (int half = SUMS / 2; half > 0; half /= 2) {
#pragma unroll
      for (int i = 0; i < half; ++i) sums[i] += sums[i + half], squares[i] += squares[i + half];
    }
    sum_.add(sums[0]);
    squares_.add(squares[0]);
  }

  RowTeam team_;
  int needs_, code_ = 0, label_ = 0, ahead_ = 0;
  Key own_ = 0, limit_ = ruled_out();  // a logit above the limit moves the origin
  Key other_ = Limits<Key>::min();
  Bits least_if_negative_ = 0;
  Origin<Real> origin_;
  Total<Real> sum_, squares_;
};
