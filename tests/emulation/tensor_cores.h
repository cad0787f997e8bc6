// mma.sync, ldmatrix and cp.async, as the PTX manual defines them. compiler.py puts this before the
// sources that use them. Its variables count as shared memory, so a block finds all their bits set.

namespace emulator {

constexpr int kMaxTensorThreads = 256;

// What the lanes of one warp have given to an mma.sync.
struct Multiplicands {
  float a[16][16], b[8][16];  // by row or column, then k
};
static Multiplicands multiplicands[kMaxTensorThreads / kWarpSize];

// Like a vote, and unlike __syncwarp, this orders no memory.
inline void meet_whole_warp() {
  if (__ballot_sync(~0u, 1) != ~0u) fail("not every lane of the warp reached mma.sync");
}

// mma.sync.aligned.m16n8k{8,16}.row.col.f32.f16.f16.f32. The manual leaves its rounding open. Here
// the exact products and the addend are cut to the 24 bits of the largest, and so is their sum.
template <int K>
[[gnu::no_sanitize("thread"), gnu::optimize("O3"), gnu::noinline]]
void mma_m16n8(float* c, const unsigned* a, const unsigned* b) {
  if (threadIdx.x >= kMaxTensorThreads) fail("the block is too large for the emulated mma.sync");
  Multiplicands& warp = multiplicands[threadIdx.x / kWarpSize];
  const int group = lane() >> 2, in_group = lane() % 4;
  for (int i = 0; i < K / 2; ++i) {
    const int row = group + (i & 2 ? 8 : 0), k = in_group * 2 + (i & 1) + (i >= 4 ? 8 : 0);
    warp.a[row][k] = reinterpret_cast<const _Float16*>(a)[i];
  }
  for (int i = 0; i < K / 4; ++i) {
    const int k = in_group * 2 + (i & 1) + (i >= 2 ? 8 : 0);
    warp.b[group][k] = reinterpret_cast<const _Float16*>(b)[i];
  }
  meet_whole_warp();

  constexpr unsigned kExponent = 0x7f800000;
  constexpr unsigned long long kBeyondFloat = (1ull << 29) - 1;  // of a double's bits
  for (int i = 0; i < 4; ++i) {
    const float *row = warp.a[group + (i >= 2 ? 8 : 0)], *column = warp.b[in_group * 2 + (i & 1)];
    float products[K];
    unsigned largest = __builtin_bit_cast(unsigned, c[i]) & kExponent;
    for (int k = 0; k < K; ++k) {
      products[k] = row[k] * column[k];
      const unsigned exponent = __builtin_bit_cast(unsigned, products[k]) & kExponent;
      largest = exponent > largest ? exponent : largest;
    }
    if (largest == kExponent) c[i] = __builtin_nanf("");
    if (largest == kExponent || largest == 0) continue;
    const float unit = __builtin_bit_cast(float, largest) * 0x1p-23f, per_unit = 1 / unit;
    int units = c[i] * per_unit;
    for (int k = 0; k < K; ++k) units += int(products[k] * per_unit);
    const auto sum = __builtin_bit_cast(unsigned long long, double(units) * unit);
    c[i] = __builtin_bit_cast(double, sum & ~kBeyondFloat);
  }
  meet_whole_warp();
}

// ldmatrix.sync.aligned.m8n8.x4.shared.b16
inline void ldmatrix_x4(unsigned* matrices, const void* row) {
  if (is_global_memory(row) || bit_cast<Bits>(row) % 16) {
    fail("ldmatrix reads rows of shared memory that are aligned to 16 bytes");
  }
  for (int matrix = 0; matrix < 4; ++matrix) {
    const void* mine = __shfl_sync(~0u, row, 8 * matrix + lane() / 4);
    matrices[matrix] = static_cast<const unsigned*>(mine)[lane() % 4];
  }
}

// A copy spoils its target when it starts, and arrives as late as it may.
struct PendingCopies {
  static constexpr int kCapacity = 32;
  struct {
    uint4* target;
    const uint4* source;
    int group;
  } ring[kCapacity];
  int last_started, last_done, open_group;  // all start at -1
};
static PendingCopies pending_copies[kMaxTensorThreads];

inline void cp_async(void* target, const void* source) {
  if (threadIdx.x >= kMaxTensorThreads) fail("the block is too large for the emulated cp.async");
  if (is_global_memory(target) || !is_global_memory(source)) {
    fail("cp.async copies from global to shared memory");
  }
  PendingCopies& mine = pending_copies[threadIdx.x];
  if (++mine.last_started - mine.last_done > mine.kCapacity) fail("too many cp.async in flight");
  auto& copy = mine.ring[mine.last_started % mine.kCapacity];
  copy = {static_cast<uint4*>(target), static_cast<const uint4*>(source), mine.open_group};
  *copy.target = {~0u, ~0u, ~0u, ~0u};
}

inline void cp_async_commit_group() { ++pending_copies[threadIdx.x].open_group; }

inline void cp_async_wait_group(int newest_groups) {
  PendingCopies& mine = pending_copies[threadIdx.x];
  for (; mine.last_done < mine.last_started; ++mine.last_done) {
    const auto& copy = mine.ring[(mine.last_done + 1) % mine.kCapacity];
    if (copy.group >= mine.open_group - newest_groups) break;
    *copy.target = *copy.source;
  }
}

}  // namespace emulator
