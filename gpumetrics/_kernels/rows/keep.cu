// `keep_rows` of keep.py. Predictions are checked and copied as integers of their size, `Bits`,
// with no float arithmetic.
#include "_kernels/regression/terms.cuh"
#include "_kernels/shared/bits.cuh"
#include "_kernels/shared/score_rows.cuh"

// As Numbers in keep.py, after the one that stands for ScoreRules.
enum Keeps { KEEPS_SCORES, KEEPS_PAIRS, KEEPS_TRUTHS, KEEPS_ERRORS, KEEPS_GAINS, KEEPS_UNCHECKED };

constexpr int QUAD = 4;

template <typename T>
struct alignas(sizeof(T) < 4 ? QUAD * sizeof(T) : 16) Quad {
  T item[QUAD];
};

__device__ inline bool is_aligned(const void* address) { return (uint64)address % 16 == 0; }

// These cannot be copied bit for bit, since any byte but 0 is true.
template <typename Bits>
__device__ inline bool are_booleans(const View& scores) {
  return sizeof(Bits) == 1 && scores.dtype == DTYPE_BOOL;
}

// The bits of a dtype's 1, and of its infinity, which is 0 if it has none.
struct Format {
  int64 one, infinity;

  __device__ static Format of(const View& view) {
    switch (view.dtype) {
      case DTYPE_FLOAT16: return {0x3c00, 0x7c00};
      case DTYPE_BFLOAT16: return {0x3f80, 0x7f80};
      case DTYPE_FLOAT32: return {0x3f800000, 0x7f800000};
      case DTYPE_FLOAT64: return {0x3ffLL << 52, 0x7ffLL << 52};
      default: return {1, 0};
    }
  }

  template <typename Bits>
  __device__ void inspect(Bits bits, Flaws& flaws) const {
    const Bits value = infinity ? bits & cuda::std::numeric_limits<Bits>::max() : bits;
    const bool is_finite = !infinity || value < (Bits)infinity;
    flaws.not_finite |= !is_finite;
    flaws.not_logit |= !is_finite && (bits > 0 || value != (Bits)infinity);
    flaws.has_finite |= is_finite;
    flaws.not_probability |= value != 0 && (bits < 0 || bits > (Bits)one);
  }
};

// Where the samples go. A column that is not wanted is null.
template <typename Bits>
struct Kept {
  unsigned char* truths;
  Bits* preds;
  double* weights;
  unsigned char *dropped, *queries;
  int truth_bytes;
  bool is_matrix;  // its weights are per row, and not per entry
};

__device__ inline int bytes_of(int64 dtype) {
  constexpr int64 BY_DTYPE = 0x8422'8421'8421'1;  // a digit each, from the right
  return BY_DTYPE >> 4 * dtype & 0xf;
}

// In its own dtype.
__device__ inline void copy_entry(const View& from, Entry e, void* to, int64 index) {
  switch (bytes_of(from.dtype)) {
    case 1: static_cast<char*>(to)[index] = (char)from.integer(e.n, e.s); break;  // true is 1
    case 2: static_cast<short*>(to)[index] = from.at<short>(e.n, e.s); break;
    case 4: static_cast<int*>(to)[index] = from.at<int>(e.n, e.s); break;
    default: static_cast<int64*>(to)[index] = from.at<int64>(e.n, e.s);
  }
}

// `flaws` are those of the prediction. The queries' ids come as the groups.
__device__ inline bool check_numbers(const Samples& samples, Entry e, Flaws flaws, int keeps,
                                     const Faults& faults) {
  if (keeps == KEEPS_UNCHECKED) return true;
  if (!faults.require(is_finite(samples.truth.number(e.n, e.s)), TRUE_NOT_FINITE)) return false;
  if (keeps != KEEPS_GAINS) return faults.require(!flaws.not_finite, PRED_NOT_FINITE);
  const double id = samples.groups.number(e.n);
  return faults.require(!flaws.not_logit, PRED_NOT_FINITE) &&
         faults.require(is_finite(id) && id == floor(id), QUERY_NOT_ALLOWED);
}

// All of a sample but its prediction and its weight, which is returned and always finite.
template <typename Bits>
__device__ inline double keep_numbers(const Samples& samples, int64 index, Entry e, Flaws flaws,
                                      int keeps, const Faults& faults, const Kept<Bits>& kept) {
  const double weight = samples.weights.given() ? samples.weights.number(e.n, e.s) : 1.0;
  kept.dropped[index] = !(samples.kept(e) && check_numbers(samples, e, flaws, keeps, faults) &&
                          faults.require(is_finite(weight), WEIGHT_NOT_FINITE));
  if (keeps == KEEPS_ERRORS) {
    const Exact truth = read_exact(samples.truth, e.n, e.s);
    const double error = truth.minus(read_exact(samples.pred, e.n, 0, e.s));
    reinterpret_cast<double*>(kept.truths)[index] = fabs(error);
  } else if (kept.truths) {
    copy_entry(samples.truth, e, kept.truths, index);
  }
  if (kept.queries) copy_entry(samples.groups, e, kept.queries, index);
  return is_finite(weight) ? weight : 0;
}

// Whole warps must call, unless the team is one lane.
template <typename Bits>
__device__ inline void keep_sample(const Samples& samples, int64 index, bool is_real, Team team,
                                   bool is_packed, int keeps, ScoreRules rules,
                                   const Faults& faults, Format format, const Kept<Bits>& kept) {
  const Entry e = samples.entry(index);
  const View& pred = samples.pred;
  const Bits* row =
      static_cast<const Bits*>(pred.data) + e.n * pred.stride[0] + e.s * pred.stride[2];
  Bits* copy = kept.preds && is_real ? kept.preds + index * samples.classes : nullptr;
  Flaws flaws;
  if (is_packed) {
    for (int64 p = team.lane(); p < samples.classes / Packet<Bits>::SIZE; p += team.size) {
      const Packet<Bits> packet = reinterpret_cast<const Packet<Bits>*>(row)[p];
#pragma unroll
      for (const Bits bits : packet.item) format.inspect(bits, flaws);
      if (copy) reinterpret_cast<Packet<Bits>*>(copy)[p] = packet;
    }
  } else {
    for (int64 c = team.lane(); c < samples.classes; c += team.size) {
      Bits bits = row[c * pred.stride[1]];
      if (are_booleans<Bits>(pred)) bits = bits != 0;
      format.inspect(bits, flaws);
      if (copy) copy[c] = bits;
    }
  }
  const bool writes = is_real && team.lane() == 0;
  double weight = 0;
  if (keeps == KEEPS_SCORES) {
    const int64 label = checked_label(samples, e, flaws, team, rules, faults, weight);
    if (writes) store_bits(kept.truths, kept.truth_bytes, index, label);
  } else if (writes) {
    weight = keep_numbers(samples, index, e, flaws, keeps, faults, kept);
  }
  if (!writes || !kept.weights || (kept.is_matrix && e.s != 0)) return;
  kept.weights[kept.is_matrix ? e.n : index] = weight;
}

// Whether the array, whose entries lie along `axis`, is aligned and in the order of the samples.
__device__ inline bool is_flat(const Samples& samples, const View& view, int axis) {
  return is_aligned(view.data) && view.stride[0] == samples.entries &&
         (samples.entries == 1 || view.stride[axis] == 1);
}

template <typename Label>
__device__ inline bool read_sides(const View& truth, int64 quad, Label one,
                                  Quad<signed char>& sides) {
  const Quad<Label> labels = static_cast<const Quad<Label>*>(truth.data)[quad];
  bool is_binary = true;
#pragma unroll
  for (int i = 0; i < QUAD; ++i) {
    sides.item[i] = labels.item[i] == one;
    is_binary &= labels.item[i] == one || labels.item[i] == 0;
  }
  return is_binary;
}

// Keeps four samples of one score each. False if they must be kept again, one by one, because one
// is bad or has a label other than 0 or 1.
template <typename Bits>
__device__ inline bool keep_quad(const Samples& samples, int64 quad, ScoreRules rules,
                                 Format format, int label_bytes, int64 one,
                                 const Kept<Bits>& kept) {
  const Quad<Bits> scores = static_cast<const Quad<Bits>*>(samples.pred.data)[quad];
  Quad<signed char> sides;
  bool is_plain = label_bytes == 8   ? read_sides<int64>(samples.truth, quad, one, sides)
                  : label_bytes == 4 ? read_sides<int>(samples.truth, quad, one, sides)
                  : label_bytes == 2 ? read_sides<short>(samples.truth, quad, one, sides)
                                     : read_sides<signed char>(samples.truth, quad, one, sides);
  Flaws flaws;
#pragma unroll
  for (const Bits bits : scores.item) format.inspect(bits, flaws);
  is_plain &= !flaws.not_finite && !(rules.probabilities && flaws.not_probability);
  reinterpret_cast<Quad<signed char>*>(kept.truths)[quad] = sides;
  if (kept.preds) reinterpret_cast<Quad<Bits>*>(kept.preds)[quad] = scores;
  return is_plain;
}

// The layout is judged here and not by the launcher, so that one launch serves any pointers.
template <typename Bits>
__global__ void keep_rows(Samples samples, int team_size, int keeps, int64 n_classes,
                          bool probabilities, bool negative_weights, bool logits, Faults faults,
                          unsigned char* truths, Bits* preds, double* weights,
                          unsigned char* dropped, unsigned char* queries, int truth_bytes,
                          bool is_matrix) {
  const Team team{team_size};
  const ScoreRules rules{n_classes, probabilities, negative_weights, logits};
  const Format format = Format::of(samples.pred);
  const Kept<Bits> kept{truths, preds, weights, dropped, queries, truth_bytes, is_matrix};
  const View& pred = samples.pred;
  const bool is_binary = samples.classes == 1 && n_classes >= 2 && truth_bytes == 1 &&
                         !(samples.has_ignore_index && (uint64)samples.ignore_index < 2);
  const bool as_stored = !are_booleans<Bits>(pred) && is_aligned(preds);
  if (is_binary && !weights && !samples.mask.given() && is_flat(samples, samples.truth, 1) &&
      is_flat(samples, pred, 2) && as_stored && is_aligned(truths)) {
    const int label_bytes = bytes_of(samples.truth.dtype);
    const int64 one = Format::of(samples.truth).one, size = samples.size();
    for (int64 quad = first_index(); quad * QUAD < size; quad += grid_stride()) {
      // Runs of plain quads get a short loop of their own.
      while (quad < size / QUAD &&
             keep_quad(samples, quad, rules, format, label_bytes, one, kept)) {
        quad += grid_stride();
      }
#pragma unroll 1
      for (int64 index = quad * QUAD; index < min(size, (quad + 1) * QUAD); ++index) {
        keep_sample(samples, index, true, Team{1}, false, KEEPS_SCORES, rules, faults, format,
                    kept);
      }
    }
    return;
  }
  const int64 steps = samples.classes | pred.stride[0] | (samples.entries > 1 ? pred.stride[2] : 0);
  const bool is_packed = pred.stride[1] == 1 && steps % Packet<Bits>::SIZE == 0 &&
                         is_aligned(pred.data) && as_stored;
  team.for_each(samples.size(), [&](int64 index, bool is_real) {
    keep_sample(samples, index, is_real, team, is_packed, keeps, rules, faults, format, kept);
  });
}
