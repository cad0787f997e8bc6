// The hot loop of the regression sums: runs of rows of one output, loaded with a known type.
#pragma once
#include "_kernels/regression/terms.cuh"

// Exactly `widen` for finite values, on the integer units. It takes ten instructions, so it pays
// only in loops that the float64 unit would hold up.
__device__ inline double widen_by_bits(float value) {
  constexpr unsigned SIGN = 1u << 31, LEAST_NORMAL = 1 << 23, EXTRA_BIAS = 1023 - 127;
  const unsigned bits = __float_as_uint(value);
  unsigned magnitude = bits & ~SIGN, bias = EXTRA_BIAS;
  if (magnitude < LEAST_NORMAL) {  // a whole number of 2^-149, which a subtraction normalises
    bias = magnitude ? EXTRA_BIAS - 149 : 0;
    magnitude = __float_as_uint(__uint_as_float(magnitude | __float_as_uint(0x1p23f)) - 0x1p23f);
  }
  return __hiloint2double((bits & SIGN) | ((magnitude >> 3) + (bias << 20)), magnitude << 29);
}
__device__ inline double widen_by_bits(double value) { return value; }

template <typename T, int SIZE>
struct alignas(SIZE * sizeof(T) < 16 ? SIZE * sizeof(T) : 16) Run {
  T item[SIZE];
};

// One output's values in one array.
struct Column {
  bool given;
  const char* data;
  int64 stride;

  __device__ Column(const View& view, int item_bytes, int64 output, int axis = 1)
      : given(view.given()),
        data(static_cast<const char*>(view.data) + output * view.stride[axis] * item_bytes),
        stride(view.stride[0]) {}

  __device__ bool is_packed() const { return !given || (stride == 1 && (uint64)data % 16 == 0); }

  // If PACKED the rows are adjacent, and otherwise `step` apart.
  template <typename T, int SIZE, bool PACKED>
  __device__ Run<T, SIZE> load(int64 row, int64 step) const {
    const T* items = reinterpret_cast<const T*>(data);
    if constexpr (PACKED) return *reinterpret_cast<const Run<T, SIZE>*>(items + row);
    Run<T, SIZE> run;
#pragma unroll
    for (int i = 0; i < SIZE; ++i) run.item[i] = items[row * stride + i * (step * stride)];
    return run;
  }
};

// For true and predicted values of type T, and weights of float32 or float64.
template <typename T>
class Runs {
 public:
  __device__ Runs(const Samples& samples, int64 output)
      : has_wide_weights_(samples.weights.dtype == DTYPE_FLOAT64),
        truth_(samples.truth, sizeof(T), output),
        pred_(samples.pred, sizeof(T), output, 2),
        weights_(samples.weights, has_wide_weights_ ? sizeof(double) : sizeof(float), output),
        mask_(samples.mask, sizeof(bool), output),
        rows_(samples.rows) {}

  // Adds to empty `sums` most of the share of thread `first` of `step`. Its rows that are left are
  // `step` apart, from the one returned on.
  template <typename Sums>
  __device__ int64 scan(int64 first, int64 step, const Faults& faults, Sums& sums) const {
    const bool is_packed =
        truth_.is_packed() && pred_.is_packed() && weights_.is_packed() && mask_.is_packed();
    if (weights_.given) {
      return is_packed ? scan<true, true>(first, step, faults, sums)
                       : scan<false, true>(first, step, faults, sums);
    }
    return is_packed ? scan<true, false>(first, step, faults, sums)
                     : scan<false, false>(first, step, faults, sums);
  }

 private:
  static constexpr int ROWS_IN_FLIGHT = 4;  // the addresses of weights leave registers for half

  template <bool PACKED, bool WEIGHTED, typename Sums>
  __device__ int64 scan(int64 first, int64 step, const Faults& faults, Sums& sums) const {
    constexpr int SIZE = PACKED ? Packet<T>::SIZE : ROWS_IN_FLIGHT / (WEIGHTED ? 2 : 1);
    const int64 end = rows_ - (SIZE - 1) * (PACKED ? 1 : step);
    int64 row = PACKED ? first * SIZE : first;
    int added = 0;
    bool has_bad_truth = false, has_bad_pred = false, has_bad_weight = false;
#pragma unroll 1
    for (; row < end; row += SIZE * step) {
      const auto truths = truth_.load<T, SIZE, PACKED>(row, step);
      const auto preds = pred_.load<T, SIZE, PACKED>(row, step);
      Run<unsigned char, SIZE> kept = {};
      if (mask_.given) kept = mask_.load<unsigned char, SIZE, PACKED>(row, step);
      Run<double, SIZE> weights;
      if constexpr (WEIGHTED) weights = load_weights<SIZE, PACKED>(row, step);
#pragma unroll
      for (int i = 0; i < SIZE; ++i) {
        const auto truth = promote(truths.item[i]), pred = promote(preds.item[i]);
        const double weight = WEIGHTED ? weights.item[i] : 1;
        bool is_added = !mask_.given | (kept.item[i] != 0);
        screen(truth, is_added, has_bad_truth);
        screen(pred, is_added, has_bad_pred);
        screen(weight, is_added, has_bad_weight);
        if (!is_added) continue;
        const double wide_pred = WEIGHTED || !Sums::IS_LIGHT ? widen_by_bits(pred) : widen(pred);
        const Sample sample = {{widen(truth), 0}, {wide_pred, 0}, weight};
        WEIGHTED ? sums.add_weighted(sample) : sums.add_unweighted(sample, added == 0);
        ++added;
      }
    }
    sums.count(added, WEIGHTED);
    flag_each(faults, has_bad_truth << TRUE_NOT_FINITE | has_bad_pred << PRED_NOT_FINITE |
                          has_bad_weight << WEIGHT_NOT_FINITE);
    return PACKED ? rows_ / SIZE * SIZE + first : row;
  }

  // With no branch.
  template <typename Float>
  __device__ static void screen(Float value, bool& is_added, bool& has_bad) {
    has_bad |= is_added & !is_finite(value);
    is_added &= is_finite(value);
  }

  template <int SIZE, bool PACKED>
  __device__ Run<double, SIZE> load_weights(int64 row, int64 step) const {
    if (has_wide_weights_) return weights_.load<double, SIZE, PACKED>(row, step);
    const auto narrow = weights_.load<float, SIZE, PACKED>(row, step);
    Run<double, SIZE> wide;
#pragma unroll
    for (int i = 0; i < SIZE; ++i) wide.item[i] = widen(narrow.item[i]);
    return wide;
  }

  bool has_wide_weights_;
  Column truth_, pred_, weights_, mask_;
  int64 rows_;
};
