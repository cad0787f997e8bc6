// The totals of the queries' terms, as terms.py defines them. A team takes a query: it lists the
// relevant rows in order, and only counts the others above and beside them. Those that can no
// longer reach the deepest cutoff are dropped on the way, so most scores cost one comparison.
#include "_kernels/shared/grid_sum.cuh"
#include "_kernels/shared/gains.cuh"
#include "_kernels/retrieval/shortlist.cuh"

enum QueryTerm {
  NDCG,
  PRECISION,
  RECALL,
  HIT_RATE,
  RECIPROCAL_RANK,
  AVERAGE_PRECISION,
  AUC,
  HAS_RELEVANT,
  HAS_BOTH,
  HAS_NO_RELEVANT,
};

constexpr int TERMS = HAS_NO_RELEVANT + 1, MOST_CUTOFFS = 8, BLOCK = 256;
constexpr int64 WHOLE_LIST = 1LL << 62;

struct Cutoffs {
  int64 count, k[MOST_CUTOFFS];  // ascending
};

// Of one query at one cutoff, over the places that count.
struct Sums {
  double dcg, ideal, hits, hit, reciprocal_rank, precisions;
  double margin;  // concordant less discordant pairs, without the constant part
};

// The rows that share the score of some listed ones.
struct Tie {
  int above, relevant_above, size, relevant;
  int listed;   // of the relevant ones, those in this round
  double gain;  // theirs
  bool is_retrieved;
};

__device__ inline double discount(int place) { return 1 / log2(place + 2.0); }

// The listed rows' part of the sums. The first tie also adds the hit and the reciprocal rank.
__device__ inline void add_tie(Sums& sums, const Tie& tie, bool is_first, int k, int rows) {
  const int places = min(tie.size, k - tie.above);
  const double share = (double)tie.listed / tie.size, mean_gain = tie.gain / tie.size;
  const double other_share = tie.relevant > 1 ? (tie.relevant - 1.0) / (tie.size - 1) : 0;
  sums.margin += share * places * (rows - tie.above - tie.size);
  sums.margin += (double)tie.listed * (k - tie.above);
  if (!tie.is_retrieved) return;
  double none_yet = is_first;
  for (int earlier = 0; earlier < places; ++earlier) {
    const int place = tie.above + earlier;
    const double reciprocal = 1 / (place + 1.0);
    sums.dcg += mean_gain * discount(place);
    sums.precisions += share * (tie.relevant_above + 1 + earlier * other_share) * reciprocal;
    if (none_yet > 0) {
      const double hazard = (double)tie.relevant / (tie.size - earlier);
      sums.hit += none_yet * hazard;
      sums.reciprocal_rank += none_yet * hazard * reciprocal;
      none_yet *= 1 - hazard;
    }
  }
  sums.hits += share * places;
}

__device__ inline void add_over_warp(double& total, double value) {
  value = warp_sum(value);
  if (lane() == 0) total += value;
}

// A team's shared memory. Every thread of the team must call each method.
template <int TEAM>
struct Ranking {
  using Threads = Team<TEAM>;
  static constexpr int ROOM = Shortlist<TEAM>::ROOM;

  Shortlist<TEAM> list;
  // By the first slot of each key: the rows since the previous key, and those with this one.
  int between[ROOM], tied[ROOM], tied_relevant[ROOM];
  int listed_before;  // of the first tie, in earlier rounds
  int kept;
  int unretrieved;  // of those; may be too few if the deepest cutoff ends above them
  double scale;     // of the gains
  Sums sums[MOST_CUTOFFS];  // only the first warp touches these
  double totals[MOST_CUTOFFS * TERMS];

  __device__ int count_kept(const Query& query) {
    if (!query.samples.mask.given() && !query.samples.has_ignore_index) return query.size;
    int own = 0;
    for (int i = Threads::rank(); i < query.size; i += TEAM) own += query.kept(i);
    own = warp_sum(own);
    if (Threads::rank() == 0) kept = 0;
    Threads::sync();
    if (lane() == 0) atomicAdd(&kept, own);
    Threads::sync();
    return kept;
  }

  // Calls `visit(slot, rows above it)` in one lane of this warp for each of the first slots.
  template <typename Visit>
  __device__ void for_each_slot(int slots, Visit visit) const {
    for (int first = 0, before = 0; first < slots; first += WARP) {
      const int slot = first + lane();
      int through = slot < slots ? between[slot] + tied[slot] : 0;
      for (int offset = 1; offset < WARP; offset *= 2) {
        const int lower = __shfl_up_sync(ALL_LANES, through, offset);
        if (lane() >= offset) through += lower;
      }
      if (slot < slots) visit(slot, before + through - tied[slot]);
      before += __shfl_sync(ALL_LANES, through, WARP - 1);
    }
  }

  // Returns how many slots have fewer than `depth` rows above them. Only their counts are whole.
  __device__ int count_rows(const Query& query, int slots, int depth, bool is_whole_list,
                            int& fault_bits) {
    for (int i = Threads::rank(); i < slots; i += TEAM) between[i] = tied[i] = tied_relevant[i] = 0;
    if (Threads::rank() == 0) listed_before = unretrieved = 0;
    const FloatBits format = FloatBits::of(query.samples.pred);
    for (int begin = 0, end; begin < query.size; begin = end) {
      end = begin + min(max(AHEAD * TEAM, 2 * begin), query.size - begin);
      const int64 limit = slots ? list.keys[slots - 1] : Limits<int64>::min();
      const int64 reach = max(limit, -format.infinity);
      const auto may_matter = [&](auto bits) {
        using Key = decltype(+bits);
        const Key key = bits < 0 ? bits & (Key)format.magnitude : -bits;
        const Key last_skipped = (Key)format.infinity - is_whole_list;  // so -inf is counted
        return !format.infinity || key <= (Key)reach || key > last_skipped;
      };
      Threads::sync();
      scan<TEAM>(query, query.samples.pred, 2, begin, end, may_matter, [&](int i) {
        if (!query.kept(i)) return;
        const int64 key = query.key(i);
        if (format.is_bad(key)) fault_bits |= 1 << PRED_NOT_FINITE;
        if (!format.is_retrieved(key)) atomicAdd(&unretrieved, 1);
        if (!slots || key > limit) return;
        const int slot = search<false>(list.keys, {0, slots}, key);
        const bool is_tied = list.keys[slot] == key;
        atomicAdd(is_tied ? tied + slot : between + slot, 1);
        if (!is_tied || !(query.gain(i) > 0)) return;
        atomicAdd(tied_relevant + slot, 1);
        if (slot == 0 && i < list.columns[0]) atomicAdd(&listed_before, 1);
      });
      Threads::sync();
      int within = 0;
      for_each_slot(slots, [&](int, int above) { within += above < depth; });
      slots = __shfl_sync(ALL_LANES, warp_sum(within), 0);
    }
    return slots;
  }

  // For the first warp. `done` rows were listed in earlier rounds.
  __device__ void add_ideal(const Query& query, int done, int size, int k, Sums& total) const {
    double ideal = 0;
    for (int slot = lane(); slot < min(size, k - done); slot += WARP) {
      ideal += scale * query.gain(list.columns[slot]) * discount(done + slot);
    }
    add_over_warp(total.ideal, ideal);
  }

  // For the first warp.
  __device__ void add_ties(const Query& query, int done, int size, int slots, int k, int rows,
                           Sums& total) const {
    Sums own{};
    for_each_slot(slots, [&](int slot, int above) {
      if (!tied[slot] || above >= k) return;
      Tie tie{above, done + (slot ? slot : -listed_before), tied[slot], tied_relevant[slot]};
      tie.is_retrieved = above < rows - unretrieved;
      for (int i = slot; i < size && list.keys[i] == list.keys[slot]; ++i, ++tie.listed) {
        tie.gain += scale * query.gain(list.columns[i]);
      }
      add_tie(own, tie, done + slot == 0, k, rows);
    });
    add_over_warp(total.dcg, own.dcg);
    add_over_warp(total.hits, own.hits);
    add_over_warp(total.hit, own.hit);
    add_over_warp(total.reciprocal_rank, own.reciprocal_rank);
    add_over_warp(total.precisions, own.precisions);
    add_over_warp(total.margin, own.margin);
  }

  // Fills in the sums: first from the rows in their ideal order, then in that of the scores.
  __device__ void sum(const Query& query, const Cutoffs& cutoffs, int rows, int relevant,
                      int& fault_bits) {
    const int depth = min(cutoffs.k[cutoffs.count - 1], (int64)rows);
    if (Threads::rank() < cutoffs.count) sums[Threads::rank()] = {};
#pragma unroll 1
    for (int by_gain = relevant > 0; by_gain >= 0; --by_gain) {
      Listed last{Limits<int64>::min(), -1};
      for (int done = 0;;) {
        const int size = list.next_round(query, relevant, by_gain, last);
        const int slots =
            by_gain ? size : count_rows(query, size, depth, depth == rows, fault_bits);
        if (!slots) break;
        if (by_gain && !done && Threads::rank() == 0) {
          scale = gain_scale(list.keys[0] < key_of_double(1));
        }
        __syncwarp();
        for (int c = 0; c < cutoffs.count && Threads::rank() < WARP; ++c) {
          const int k = min(cutoffs.k[c], (int64)rows);
          if (by_gain) add_ideal(query, done, size, k, sums[c]);
          if (!by_gain) add_ties(query, done, size, slots, k, rows, sums[c]);
        }
        last = list[size - 1];
        done += size;
        if (done == relevant || (by_gain ? done >= depth : list.keys[slots - 1] != last.key)) break;
      }
    }
    Threads::sync();
  }
};

template <typename Add>
__device__ inline void add_terms(const Sums& sums, int64 cutoff, int rows, int retrieved,
                                 int relevant, Add add) {
  if (!relevant) return add(HAS_NO_RELEVANT, 1);
  add(NDCG, sums.dcg / sums.ideal);
  add(PRECISION, sums.hits / (cutoff == WHOLE_LIST ? max(retrieved, 1) : cutoff));
  add(RECALL, sums.hits / relevant);
  add(HIT_RATE, sums.hit);
  add(RECIPROCAL_RANK, sums.reciprocal_rank);
  add(AVERAGE_PRECISION, sums.precisions / relevant);
  add(HAS_RELEVANT, 1);
  if (relevant == rows) return;
  const int64 pairs = (int64)relevant * (rows - relevant);
  add(AUC, (pairs - relevant * min(cutoff, (int64)rows) + sums.margin) / (2 * pairs));
  add(HAS_BOTH, 1);
}

// Each row of the samples is a query; or, with `starts`, each of `runs` runs of their one row. The
// groups' totals lie `group_stride` apart. `scratch` has room for one group's in every block.
template <int TEAM>
__global__ void __launch_bounds__(BLOCK, 2)
    add_queries(const Samples samples, Faults faults, const Cutoffs cutoffs, const int64* starts,
                int64 runs, double* totals, int64 group_stride, double* scratch) {
  __shared__ Ranking<TEAM> rankings[BLOCK / TEAM];
  Ranking<TEAM>& ranking = rankings[threadIdx.x / TEAM];
  const int rank = Team<TEAM>::rank(), cells = cutoffs.count * TERMS;
  for (int cell = rank; cell < cells; cell += TEAM) ranking.totals[cell] = 0;

  const int64 queries = starts ? runs : samples.rows;
  for (int64 q = first_index() / TEAM; q < queries; q += grid_stride() / TEAM) {
    const Query query{samples, starts ? 0 : q, starts ? starts[q] : 0,
                      int(starts ? starts[q + 1] - starts[q] : samples.entries)};
    int fault_bits = 0;
    const int rows = ranking.count_kept(query), relevant = ranking.list.take_all(query, fault_bits);
    ranking.sum(query, cutoffs, rows, relevant, fault_bits);
    flag_each(faults, fault_bits);
    if (Team<TEAM>::any(fault_bits) || !rows || rank >= cutoffs.count) continue;
    double* of_group = totals + samples.group({query.n, query.first}) * group_stride;
    const auto add = [&](int term, double value) {
      if (samples.groups.given()) return atomic_add(of_group + rank * TERMS + term, value);
      ranking.totals[rank * TERMS + term] += value;
    };
    add_terms(ranking.sums[rank], cutoffs.k[rank], rows, rows - ranking.unretrieved, relevant, add);
  }
  if (samples.groups.given()) return;

  __syncthreads();
  double* partials = scratch + 1;
  if (threadIdx.x < cells) {
    double total = 0;
    for (const auto& each : rankings) total += each.totals[threadIdx.x];
    partials[threadIdx.x * gridDim.x + blockIdx.x] = total;
  }
  if (!is_last_block(scratch, gridDim.x)) return;
  for (int cell = threadIdx.x / WARP; cell < cells; cell += BLOCK / WARP) {
    double total = 0;
    for (int block = lane(); block < gridDim.x; block += WARP) {
      total += take_partial(partials + cell * gridDim.x + block);
    }
    add_over_warp(totals[cell], total);
  }
}
