// What a thread accumulates. `field` holds one column of the tables that sums.py describes.
//
// `add` takes any sample. A hot loop gives valid ones to `add_weighted` or `add_unweighted`,
// counts them in an integer, and ends with `count`.
#pragma once
#include "_kernels/regression/terms.cuh"

template <int TERM>
struct Totals {
  static constexpr bool SUMS_SIZES = TERM == ABSOLUTE_AND_SIZE;
  enum { WEIGHT, TOTAL, SIZE, FIELDS = SIZE + SUMS_SIZES };
  // Logarithms cost more than any way of loading their arguments.
  static constexpr bool IS_MEMORY_BOUND = TERM != SQUARED_LOG && TERM != DEVIANCE;
  static constexpr bool IS_LIGHT =  // few float64 steps
      IS_MEMORY_BOUND && TERM != PERCENTAGE && TERM != SYMMETRIC_PERCENTAGE && !SUMS_SIZES;

  double field[FIELDS];
  double parameter;

  __device__ void add(const Sample& sample, const Faults& faults) {
    if (is_valid(TERM, sample, parameter, faults)) add_weighted(sample);
  }

  __device__ void add_weighted(const Sample& sample) {
    field[WEIGHT] += sample.weight;
    include(weighted_term(TERM, sample, parameter));
    if constexpr (SUMS_SIZES) field[SIZE] += sample.weight * fabs(sample.truth.value);
  }

  __device__ void add_unweighted(const Sample& sample, bool /* is_first */) {
    include(evaluate(TERM, sample, parameter));
    if constexpr (SUMS_SIZES) field[SIZE] += fabs(sample.truth.value);
  }

  __device__ void count(int samples, bool were_weighted) {
    if (!were_weighted) field[WEIGHT] += samples;
  }

  __device__ void merge(Totals other) {
    field[WEIGHT] += other.field[WEIGHT];
    include(other.field[TOTAL]);
    if constexpr (SUMS_SIZES) field[SIZE] += other.field[SIZE];
  }

  __device__ void include(double total) {
    field[TOTAL] = TERM == LARGEST ? fmax(field[TOTAL], total) : field[TOTAL] + total;
  }
};

// In the order of Partner in moments.py.
enum Partner { PLAIN_ERROR, CENTRED_ERROR, PREDICTION };

// A thread centres its sums on about its heaviest sample. That needs no division, and cancellation
// can then cost no more than a factor of the thread's own number of samples.
template <int PARTNER>
struct Moments {
  static constexpr bool CENTRES_BOTH = PARTNER != PLAIN_ERROR, HAS_CROSS = PARTNER == PREDICTION;
  enum { COUNT, WEIGHT, CENTRE, FIRST = CENTRE + 2, SECOND = FIRST + 2, CROSS = SECOND + 2 };
  static constexpr int FIELDS = CROSS + HAS_CROSS;
  static constexpr int TRUTH = 0, OTHER = 1;  // added to the fields that come in pairs
  static constexpr bool IS_MEMORY_BOUND = true, IS_LIGHT = false;

  double field[FIELDS];
  uint64 weight_to_beat;  // as magnitude_bits

  __device__ void add(const Sample& sample, const Faults& faults) {
    if (!sample.is_finite(faults)) return;
    add_weighted(sample);
    count(1, true);
  }

  __device__ void add_weighted(const Sample& sample) {
    if (magnitude_bits(sample.weight) > weight_to_beat) {
      weight_to_beat = magnitude_bits(2 * sample.weight);
      move(TRUTH, sample.truth.value);
      if (CENTRES_BOTH) move(OTHER, partner_of(sample));
    }
    field[WEIGHT] += sample.weight;
    add_about_centres(sample);
  }

  // The sums must be empty before the first.
  __device__ void add_unweighted(const Sample& sample, bool is_first) {
    if (is_first) {
      field[CENTRE + TRUTH] = sample.truth.value;
      if (CENTRES_BOTH) field[CENTRE + OTHER] = partner_of(sample);
    }
    add_about_centres(sample);
  }

  __device__ void count(int samples, bool were_weighted) {
    field[COUNT] += samples;
    if (!were_weighted) field[WEIGHT] += samples;
  }

  __device__ static double partner_of(const Sample& sample) {
    return PARTNER == PREDICTION ? sample.pred.value : sample.truth.minus(sample.pred);
  }

  __device__ void add_about_centres(const Sample& sample) {
    const double weight = sample.weight, deviation = add_powers(TRUTH, sample.truth, weight);
    if constexpr (PARTNER == PREDICTION) {
      field[CROSS] += weight * deviation * add_powers(OTHER, sample.pred, weight);
    } else if constexpr (PARTNER == CENTRED_ERROR) {
      add_powers(OTHER, sample.truth.minus_exactly(sample.pred), weight);
    } else {
      const double error = sample.truth.minus(sample.pred);
      field[SECOND + OTHER] += weight * error * error;
    }
  }

  // Returns the deviation from the centre.
  __device__ double add_powers(int x, Exact value, double weight) {
    const double deviation = value.minus({field[CENTRE + x], 0}), weighted = weight * deviation;
    field[FIRST + x] += weighted;
    field[SECOND + x] += weighted * deviation;
    return deviation;
  }

  __device__ void move(int x, double centre) {
    const double step = field[CENTRE + x] - centre, first = field[FIRST + x] + field[WEIGHT] * step;
    field[SECOND + x] += step * (field[FIRST + x] + first);
    if constexpr (HAS_CROSS) field[CROSS] += step * field[FIRST + (1 - x)];
    field[FIRST + x] = first;
    field[CENTRE + x] = centre;
  }

  __device__ bool is_empty(int x) const {
    return field[WEIGHT] == 0 && field[FIRST + x] == 0 && field[SECOND + x] == 0;
  }

  // As merge_moments in moments.py.
  __device__ void merge(Moments other) {
#pragma unroll
    for (int x = TRUTH; x <= OTHER; ++x) {
      if (other.is_empty(x) || fabs(field[WEIGHT]) > fabs(other.field[WEIGHT])) {
        other.move(x, field[CENTRE + x]);
      } else {
        move(x, other.field[CENTRE + x]);
      }
    }
#pragma unroll
    for (int i = FIRST; i < FIELDS; ++i) field[i] += other.field[i];
    field[COUNT] += other.field[COUNT];
    field[WEIGHT] += other.field[WEIGHT];
    recentre(TRUTH);
    if (CENTRES_BOTH) recentre(OTHER);
  }

  __device__ void recentre(int x) {
    const double step = field[FIRST + x] / field[WEIGHT];
    if (fabs(step * field[FIRST + x]) <= 2 * fabs(field[SECOND + x])) {
      move(x, field[CENTRE + x] + step);
    }
  }
};
