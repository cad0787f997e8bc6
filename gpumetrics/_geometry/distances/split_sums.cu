// Euclidean tiles on tensor cores. With u and v the residuals of x and y about the centroids c and
// e of their clusters, |x - y|^2 = t(x, e) + t(y, c) - 2 u.v, where
// t(x, e) = |x - e|^2 - |c - e|^2 / 2. Each residual is scaled and split into two float16 halves.
#include "_geometry/distances/tensor_cores.cuh"
#include "_geometry/distances/tile_grid.cuh"

constexpr int PACK = Packet<float>::SIZE;
constexpr int STEP = QUAD * PACK;  // features in one multiplication

constexpr int THREADS = 4 * WARP;  // each warp takes a quarter of a tile
constexpr int QUARTER = TILE / 2;
constexpr int QUADS = WARP / QUAD;
constexpr int ROWS = QUARTER / QUADS, COLUMNS = QUARTER / QUAD;  // of one thread
static_assert(THREADS == TILE, "a thread stands for one row and one column");

// Steps in shared memory at a time. Two blocks must fit a multiprocessor.
constexpr int STAGES = SINCE_AMPERE ? 3 : 2;

// A square under this share of its terms has lost too many digits, and is redone directly. So is
// one so small that its terms may have underflowed.
constexpr float GUARD = 1.0f / 32;
constexpr float LEAST_TERM = 0x1p-95f;
// A tile with more suspect pairs is cheaper by direct differences throughout.
constexpr int MOST_SUSPECTS = TILE * TILE / 32;

// The rows of `terms`, which has TILE columns for each strip. One t follows per opposite cluster.
enum Term { SCALE, SQUARED_RESIDUAL, FIRST_T };

// One step of one strip, in units of each point's SCALE. A half takes two packets of a point, and
// each lane of its quad fills one word of each.
struct Halves {
  static constexpr int HIGH = 0, LOW = 2;
  Packet<unsigned> packets[4][TILE];

  __device__ void write(int half, int point, int lane, const __half (&features)[PACK]) {
#pragma unroll
    for (int i = 0; i < PACK; i += 2) {
      const unsigned even = __half_as_ushort(features[i]), odd = __half_as_ushort(features[i + 1]);
      packets[half + i / 2][point].item[lane] = even | odd << 16;
    }
  }

  __device__ float read(int half, int point, int lane, int i) const {
    return __half2float(__ushort_as_half(packets[half + i / 2][point].item[lane] >> i % 2 * 16));
  }
};

template <typename T>
__device__ inline T quad_sum(T value) {
  value += __shfl_xor_sync(ALL_LANES, value, 1);
  return value + __shfl_xor_sync(ALL_LANES, value, 2);
}

// A block per strip, and a quad per point. `halves` is (strips, steps) of Halves. Past a strip's
// end t is NaN, so that no pair there counts.
__global__ void __launch_bounds__(TILE * QUAD)
    split_residuals(const Packet<float>* points, const int* strips, const double* centroids,
                    const double* opposite_centroids, int n_opposite, int width,
                    Packet<unsigned>* halves, float* terms) {
  const Strip strip(strips, blockIdx.x);
  const int slot = threadIdx.x / QUAD, lane = threadIdx.x % QUAD, first_feature = lane * PACK;
  const int steps = (width + STEP - 1) / STEP;
  points += (int64)(strip.first + min(slot, strip.count - 1)) * width / PACK;
  const double* centroid = centroids + (int64)strip.first_cluster * width;
  Halves* mine = reinterpret_cast<Halves*>(halves) + (int64)blockIdx.x * steps;

  const auto residuals = [&](int feature) {
    Packet<float> packet = {};
    if (feature >= width) return packet;
    packet = points[feature / PACK];
#pragma unroll
    for (int i = 0; i < PACK; ++i) packet.item[i] = widen(packet.item[i]) - centroid[feature + i];
    return packet;
  };
  const auto store = [&](int term, float value) {
    if (lane == 0) terms[((int64)term * gridDim.x + blockIdx.x) * TILE + slot] = value;
  };

  float largest = 0x1p-60f, square = 0;
  for (int feature = first_feature; feature < width; feature += STEP) {
    for (const float residual : residuals(feature).item) {
      largest = fmaxf(largest, fabsf(residual));
      square += residual * residual;
    }
  }
  largest = fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, 1));
  largest = fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, 2));
  // A power of two, which brings the largest into float16's last binade but one.
  const float scale = __uint_as_float(__float_as_uint(largest) & 0x7f800000u) * 0x1p-14f;
  store(SCALE, scale);
  store(SQUARED_RESIDUAL, quad_sum(square));

  for (int step = 0; step < steps; ++step) {
    const Packet<float> packet = residuals(step * STEP + first_feature);
    __half high[PACK], low[PACK];
#pragma unroll
    for (int i = 0; i < PACK; ++i) {
      const float scaled = packet.item[i] * (1 / scale);
      high[i] = __float2half_rn(scaled);
      low[i] = __float2half_rn(scaled - __half2float(high[i]));
    }
    mine[step].write(Halves::HIGH, slot, lane, high);
    mine[step].write(Halves::LOW, slot, lane, low);
  }

  // From the halves, so that their rounding only moves the point, and no cancellation enlarges it.
  for (int cluster = 0; cluster < n_opposite; ++cluster) {
    const double* opposite = opposite_centroids + (int64)cluster * width;
    double to_point = 0, to_centroid = 0;
    for (int feature = first_feature; feature < width; feature += STEP) {
      const Halves& step = mine[feature / STEP];
#pragma unroll
      for (int i = 0; i < PACK; ++i) {
        const float residual =
            step.read(Halves::HIGH, slot, lane, i) + step.read(Halves::LOW, slot, lane, i);
        const double apart = centroid[feature + i] - opposite[feature + i];
        const double gap = apart + widen(residual * scale);
        to_point += gap * gap;
        to_centroid += apart * apart;
      }
    }
    const float t = quad_sum(to_point - to_centroid / 2);
    store(FIRST_T + cluster, slot < strip.count ? t : nanf(""));
  }
}

// Where in the tile a thread's ROWS x COLUMNS pairs are, as `multiply_add` deals them out.
struct Share {
  int quad = threadIdx.x % WARP / QUAD, lane = threadIdx.x % QUAD;
  int lower = threadIdx.x / WARP / 2, right = threadIdx.x / WARP % 2;  // the warp's quarter

  __device__ int row(int i) const { return lower * QUARTER + i * QUADS + quad; }
  __device__ int column(int j) const { return right * QUARTER + j / 2 * QUADS + 2 * lane + j % 2; }
};

struct Stage {
  Halves rows, columns;
};

struct alignas(16) PointTerms {
  float scale, t, least_square;
};

// What a tile keeps once it has its products. The sums are padded against bank conflicts.
struct Totals {
  PointTerms rows[TILE], columns[TILE];
  float row_sums[2 * QUAD][TILE + QUADS], column_sums[2 * QUADS][TILE + QUADS];
  unsigned n_suspects;
  unsigned short suspects[MOST_SUSPECTS];  // row * TILE + column
};

// Tensor cores truncate, so they start from zero in each step, and take the small products first.
__device__ inline void add_step(const Stage& stage, float (&dots)[ROWS][COLUMNS]) {
  const Share share;
  const int lane = threadIdx.x % WARP;
  unsigned high[ROWS / 2][4], low[ROWS / 2][4];
#pragma unroll
  for (int i = 0; i < ROWS; i += 2) {
    const int row = share.lower * QUARTER + i * QUADS + lane % 16;
    load_matrices(high[i / 2], &stage.rows.packets[Halves::HIGH + lane / 16][row]);
    load_matrices(low[i / 2], &stage.rows.packets[Halves::LOW + lane / 16][row]);
  }
#pragma unroll
  for (int j = 0; j < COLUMNS; j += 2) {
    unsigned halves[4];
    const int column = share.right * QUARTER + j / 2 * QUADS + lane % 8;
    load_matrices(halves, &stage.columns.packets[lane / 8][column]);
#pragma unroll
    for (int i = 0; i < ROWS; i += 2) {
      float sums[4] = {};
      multiply_add(sums, low[i / 2], halves + Halves::HIGH);
      multiply_add(sums, high[i / 2], halves + Halves::LOW);
      multiply_add(sums, high[i / 2], halves + Halves::HIGH);
#pragma unroll
      for (int k = 0; k < 4; ++k) dots[i + k / 2][j + k % 2] += sums[k];
    }
  }
}

// Later steps are on their way into shared memory while one is multiplied.
__device__ inline void multiply(const Halves* rows, const Halves* columns, int steps,
                                Stage (&stages)[STAGES], float (&dots)[ROWS][COLUMNS]) {
  const auto fetch = [&](int step) {
    if (step < steps) {
      Stage& stage = stages[step % STAGES];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        start_copy(&stage.rows.packets[i][threadIdx.x], &rows[step].packets[i][threadIdx.x]);
        start_copy(&stage.columns.packets[i][threadIdx.x], &columns[step].packets[i][threadIdx.x]);
      }
    }
    end_group_of_copies();
  };
#pragma unroll
  for (int step = 0; step < STAGES - 1; ++step) fetch(step);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    fetch(step + STAGES - 1);
    add_step(stages[step % STAGES], dots);
  }
  __syncthreads();
}

__device__ inline PointTerms terms_of(const float* terms, int n_strips, int strip, int opposite) {
  const auto load = [&](int term) {
    return terms[((int64)term * n_strips + strip) * TILE + threadIdx.x];
  };
  const float t = load(FIRST_T + opposite);
  return {load(SCALE), t, GUARD * fmaxf(fmaxf(fabsf(t), load(SQUARED_RESIDUAL)), LEAST_TERM)};
}

__device__ inline void store_products(const float (&dots)[ROWS][COLUMNS], const Totals& totals,
                                      float* products) {
  const Share share;
#pragma unroll
  for (int pair = 0; pair < ROWS * COLUMNS; ++pair) {
    const int row = share.row(pair % ROWS), column = share.column(pair / ROWS);
    const float scale = totals.rows[row].scale * totals.columns[column].scale;
    products[row * TILE + column] = dots[pair % ROWS][pair / ROWS] * scale;
  }
}

// `suspects` has a bit for each of a thread's pairs from `first_pair` on. Once the list is full
// they are only counted.
__device__ inline void list_suspects(unsigned suspects, int first_pair, Totals& totals) {
  unsigned next = atomicAdd(&totals.n_suspects, (unsigned)__popc(suspects));
  for (; suspects && next < MOST_SUSPECTS; suspects &= suspects - 1) {
    const int pair = first_pair + __ffs(suspects) - 1;
    totals.suspects[next++] = Share().row(pair % ROWS) * TILE + Share().column(pair / ROWS);
  }
}

// Sums the distances that pass the guard, and lists the others: the suspects.
__device__ inline void sum_trusted(const float (&dots)[ROWS][COLUMNS], Totals& totals) {
  const Share share;
  PointTerms rows[ROWS];
#pragma unroll
  for (int i = 0; i < ROWS; ++i) rows[i] = totals.rows[share.row(i)];
  float row_sums[ROWS] = {};
  unsigned suspects = 0;
#pragma unroll
  for (int j = 0; j < COLUMNS; ++j) {
    const PointTerms column = totals.columns[share.column(j)];
    float column_sum = 0;
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      const float terms = rows[i].t + column.t;
      const float square = fmaf(dots[i][j] * rows[i].scale, -2 * column.scale, terms);
      const float least = rows[i].least_square + column.least_square;
      // NaN marks padding, which is neither summed nor listed.
      const float root = square * rsqrtf(square), distance = square >= least ? root : 0;
      if (square < least) suspects |= 1u << (j * ROWS + i) % 32;
      row_sums[i] += distance;
      column_sum += distance;
    }
    totals.column_sums[share.lower * QUADS + share.quad][share.column(j)] = column_sum;
    if ((j + 1) * ROWS % 32 == 0 && suspects) {
      list_suspects(suspects, (j + 1) * ROWS - 32, totals);
      suspects = 0;
    }
  }
#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    totals.row_sums[share.right * QUAD + share.lane][share.row(i)] = row_sums[i];
  }
}

template <int PARTS>
__device__ inline void flush(const float (&parts)[PARTS][TILE + QUADS], int count, double* sums) {
  if (!sums || threadIdx.x >= count) return;
  float sum = 0;
#pragma unroll
  for (int part = 0; part < PARTS; ++part) sum += parts[part][threadIdx.x];
  atomic_add(sums + threadIdx.x, (double)sum);
}

// By direct differences, a quad per pair.
__device__ inline void redo_suspects(const Totals& totals, const Packet<float>* rows,
                                   const Packet<float>* columns, int packets, double* of_rows,
                                   double* of_columns) {
  for (unsigned first = 0; first < totals.n_suspects; first += THREADS / QUAD) {
    const unsigned suspect = first + threadIdx.x / QUAD;
    const int pair = totals.suspects[min(suspect, totals.n_suspects - 1)];
    const int row = pair / TILE, column = pair % TILE;
    float squares[PACK] = {};
    for (int index = threadIdx.x % QUAD; index < packets; index += QUAD) {
      const Packet<float> x = rows[row * packets + index], y = columns[column * packets + index];
#pragma unroll
      for (int i = 0; i < PACK; ++i) {
        const float gap = x.item[i] - y.item[i];
        squares[i] += gap * gap;
      }
    }
    const float distance = sqrtf(quad_sum((squares[0] + squares[1]) + (squares[2] + squares[3])));
    if (suspect >= totals.n_suspects || threadIdx.x % QUAD) continue;
    atomic_add(of_rows + row, (double)distance);
    if (of_columns) atomic_add(of_columns + column, (double)distance);
  }
}

// Adds to the sums as `sum_distances` does, for strips of one cluster each, and clears the tile's
// `pending`. A tile with too many suspects adds nothing. `tally` counts tiles added and refused.
// The test of a device gives `products`, for the u.v of its one tile.
__global__ void __launch_bounds__(THREADS, 2)
    sum_split_distances(const Packet<float>* rows, const int* row_strips,
                        const Packet<unsigned>* row_halves, const float* row_terms, double* of_rows,
                        int64 n_rows, const Packet<float>* columns, const int* column_strips,
                        const Packet<unsigned>* column_halves, const float* column_terms,
                        double* of_columns, int64 n_columns, int width, int n_row_strips,
                        bool* pending, int64* tally, float* products, int first_strip, int stride) {
  __shared__ union {
    Stage stages[STAGES];
    Totals totals;
  } shared;
  const Tile tile(first_strip, stride);
  const bool is_symmetric = of_rows == of_columns;
  if (!tile.is_needed(n_row_strips, is_symmetric)) return;
  const int row_cluster = Strip(row_strips, tile.row).first_cluster;
  const int column_cluster = Strip(column_strips, tile.column).first_cluster;
  const PointTerms of_row = terms_of(row_terms, n_row_strips, tile.row, column_cluster);
  const PointTerms of_column = terms_of(column_terms, gridDim.y, tile.column, row_cluster);

  const int steps = (width + STEP - 1) / STEP, packets = width / PACK;
  float dots[ROWS][COLUMNS] = {};
  multiply(reinterpret_cast<const Halves*>(row_halves) + (int64)tile.row * steps,
           reinterpret_cast<const Halves*>(column_halves) + (int64)tile.column * steps, steps,
           shared.stages, dots);

  Totals& totals = shared.totals;
  totals.rows[threadIdx.x] = of_row;
  totals.columns[threadIdx.x] = of_column;
  if (threadIdx.x == 0) totals.n_suspects = 0;
  __syncthreads();
  if (products) store_products(dots, totals, products);
  sum_trusted(dots, totals);
  __syncthreads();

  const bool is_refused = totals.n_suspects > MOST_SUSPECTS;
  if (threadIdx.x == 0) {
    pending[tile.index()] = is_refused;
    atomic_add(tally + is_refused, (int64)1);
  }
  if (is_refused) return;
  // Read again, since no registers are free to keep them.
  const Strip row(row_strips, tile.row), column(column_strips, tile.column);
  of_rows += column.first_cluster * n_rows + row.first;
  of_columns += row.first_cluster * n_columns + column.first;
  if (is_symmetric && tile.row == tile.column) of_columns = nullptr;  // it has each pair twice
  flush(totals.row_sums, row.count, of_rows);
  flush(totals.column_sums, column.count, of_columns);
  redo_suspects(totals, rows + (int64)row.first * packets, columns + (int64)column.first * packets,
              packets, of_rows, of_columns);
}
