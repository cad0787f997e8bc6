// The total of a term of each row's ranking. A warp takes a row into shared memory, and ranks the
// labels that have a gain by comparing them with all others, which for short rows beats a sort.
#include "_kernels/shared/common.cuh"
#include "_kernels/shared/grid_sum.cuh"
#include "_kernels/shared/gains.cuh"
#include "_kernels/shared/keys.cuh"

enum Measure { COVERAGE, PRECISION, LOSS, DCG, NDCG };

// Compared as integers, since float64 is slow on most GPUs.
struct Label {
  int64 gain;  // its bits, which are in order where the order matters: for gains from 0 up
  int64 key;   // rises as the score falls
};

struct Row {
  Label* labels;       // the kept ones, in their order
  int kept, relevant;  // how many labels are kept, and how many have a gain
  bool any_above_one;  // of the gains
};

// Where one label stands in its row. The counts of those at least as high include itself.
struct Standing {
  int above = 0, at_least = 0, relevant_at_least = 0, tied_later = 0;
  int ideal_place = 0;  // by gain

  __device__ Standing(const Row& row, int column) {
    const Label own = row.labels[column];
    for (int other = 0; other < row.kept; ++other) {
      const Label label = row.labels[other];
      above += label.key < own.key;
      at_least += label.key <= own.key;
      relevant_at_least += label.key <= own.key && label.gain != 0;
      tied_later += label.key == own.key && other > column;
      ideal_place += label.gain > own.gain || (label.gain == own.gain && other > column);
    }
  }
};

// The mean discount of the places from `first` to before `end`; only the first k have one.
__device__ inline double mean_discount(const double* discounts, int k, int first, int end) {
  double sum = 0;
  for (int place = first; place < min(end, k); ++place) sum += discounts[place];
  return sum / (end - first);
}

__device__ inline bool read_gain(const Samples& samples, Entry e, int measure,
                                 const Faults& faults, double& gain) {
  gain = samples.truth.number(e.n, e.s);
  const bool is_allowed = measure == DCG || (measure == NDCG ? gain >= 0 : gain == 0 || gain == 1);
  return faults.require(isfinite(gain), TRUE_NOT_FINITE) &&
         faults.require(is_allowed, TRUE_NOT_ALLOWED);
}

// Fills in the row, and tells whether it counts. Every lane must call.
__device__ inline bool load_row(const Samples& samples, int64 n, int measure, const Faults& faults,
                                Row& row) {
  bool is_valid = true;
  __syncwarp();  // other lanes may still be reading the previous row
  const int lane = threadIdx.x % WARP;
  for (int first = 0; first < samples.entries; first += WARP) {
    const Entry e{n, first + lane};
    const bool is_kept = e.s < samples.entries && samples.kept(e);
    const unsigned kept_lanes = __ballot_sync(ALL_LANES, is_kept);
    double gain = 0;
    if (is_kept) {
      is_valid &= read_gain(samples, e, measure, faults, gain) &&
                  faults.require(isfinite(samples.pred.number(n, 0, e.s)), PRED_NOT_FINITE);
      const int slot = row.kept + __popc(kept_lanes & ((1u << lane) - 1));
      row.labels[slot] = {gain == 0 ? 0 : __double_as_longlong(gain),
                          score_key(samples.pred, n, 0, e.s)};
    }
    row.kept += __popc(kept_lanes);
    row.relevant += __popc(__ballot_sync(ALL_LANES, gain != 0));
    row.any_above_one |= __any_sync(ALL_LANES, gain > 1);
  }
  __syncwarp();
  return __all_sync(ALL_LANES, is_valid) && row.kept > 0;
}

// Lane 0 gets the term. Every lane must call.
__device__ inline double row_term(const Row& row, int measure, const double* discounts, int k,
                                  bool average_ties) {
  const double scale = measure == NDCG ? gain_scale(row.any_above_one) : 1;
  double sum = 0, ideal = 0;
  for (int column = threadIdx.x % WARP; column < row.kept; column += WARP) {
    const double gain = scale * __longlong_as_double(row.labels[column].gain);
    if (gain == 0) continue;
    const Standing own(row, column);
    if (measure == COVERAGE) {
      sum = fmax(sum, (double)own.at_least);
    } else if (measure == PRECISION) {
      sum += (double)own.relevant_at_least / own.at_least;
    } else if (measure == LOSS) {
      sum += own.at_least - own.relevant_at_least;
    } else {
      const int first = average_ties ? own.above : own.above + own.tied_later;
      sum += gain * mean_discount(discounts, k, first, average_ties ? own.at_least : first + 1);
      if (own.ideal_place < k) ideal += gain * discounts[own.ideal_place];
    }
  }
  if (measure == COVERAGE) {
    for (int offset = WARP / 2; offset > 0; offset /= 2) {
      sum = fmax(sum, __shfl_down_sync(ALL_LANES, sum, offset));
    }
    return sum;
  }
  sum = warp_sum(sum);
  if (measure == DCG) return sum;
  if (measure == PRECISION) return row.relevant ? sum / row.relevant : 1;
  const double most = measure == NDCG ? warp_sum(ideal) : row.relevant * (row.kept - row.relevant);
  return most != 0 ? sum / most : 0;
}

// Shared memory holds k discounts, and then a row of Labels per warp.
__global__ void reduce_ranked_rows(Samples samples, Faults faults, int measure, int k,
                                   bool average_ties, double* total, double* weight,
                                   double* total_scratch, double* weight_scratch) {
  extern __shared__ double shared[];
  double* discounts = shared;
  for (int place = threadIdx.x; place < k; place += blockDim.x) {
    discounts[place] = 1 / log2(place + 2.0);
  }
  __syncthreads();

  const int width = samples.entries;
  Label* labels = reinterpret_cast<Label*>(shared + k) + threadIdx.x / WARP * width;
  double own_total = 0, own_weight = 0;
  for (int64 n = first_index() / WARP; n < samples.rows; n += grid_stride() / WARP) {
    Row row{labels, 0, 0, false};
    double row_weight;
    if (!load_row(samples, n, measure, faults, row)) continue;
    if (!samples.read_weight({n, 0}, faults, row_weight)) continue;
    const double term = row_term(row, measure, discounts, k, average_ties);
    if (threadIdx.x % WARP != 0) continue;
    if (samples.groups.given()) {
      atomic_add(total + samples.group({n, 0}), row_weight * term);
      atomic_add(weight + samples.group({n, 0}), row_weight);
    } else {
      own_total += row_weight * term;
      own_weight += row_weight;
    }
  }
  if (samples.groups.given()) return;
  add_over_grid(total, own_total, total_scratch);
  add_over_grid(weight, own_weight, weight_scratch);
}
