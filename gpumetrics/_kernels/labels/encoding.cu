// Finding labels of any values, and turning them into indices, in one pass each.
#include "_kernels/labels/label_keys.cuh"

// encoding_cuda.py has the same.
constexpr int SLOT_BITS = 11, SLOTS = 1 << SLOT_BITS, SMALL_KEYS = 1024;

constexpr int MOST_PROBES = 64;

enum Insertion { ADDED, PRESENT, NO_ROOM };

// A hash set in which 0 marks a free slot, so the key 0 is noted in one more slot, at the end.
__device__ inline Insertion insert(uint64* set, uint64 key) {
  if (key == 0) return atomicExch(set + SLOTS, 1ull) ? PRESENT : ADDED;
  const int home = (key ^ key >> 32) * 0x9e3779b97f4a7c15ull >> (64 - SLOT_BITS);
  for (int probe = 0; probe < MOST_PROBES; ++probe) {
    const uint64 held = atomicCAS(set + (home + probe) % SLOTS, 0ull, key);
    if (held == 0 || held == key) return held == 0 ? ADDED : PRESENT;
  }
  return NO_ROOM;
}

// Starts as zeros. Its first few words are usually all that the host needs.
struct Found {
  uint64 small[SMALL_KEYS / 64];  // a bit per key
  uint64 is_full, count;
  uint64 listed[SLOTS];  // the other keys
  uint64 set[SLOTS + 1];

  __device__ Insertion add(uint64 key) {
    if (key < SMALL_KEYS) {
      atomicOr(small + key / 64, 1ull << key % 64);
      return ADDED;
    }
    const Insertion insertion = insert(set, key);
    if (insertion == ADDED) listed[atomicAdd(&count, 1ull)] = key;
    return insertion;
  }
};

// Only a key that is new to its block goes to global memory.
template <typename Bits>
__global__ void find_labels(View labels, View keep, int64 size, uint64* words) {
  Found& found = *reinterpret_cast<Found*>(words);
  __shared__ uint64 block_set[SLOTS + 1];
  for (int slot = threadIdx.x; slot <= SLOTS; slot += blockDim.x) block_set[slot] = 0;
  __syncthreads();
  // Atomics on one slot queue up, so a thread remembers enough keys for binary labels.
  Bits latest = 0, earlier = 0;
  bool has_any = false;
  for_each_key<Bits>(labels, size, [&](int64 i, Bits key) {
    if (has_any && (key == latest || key == earlier)) return true;
    if (keep.given() && !keep.at<unsigned char>(i)) return true;
    earlier = has_any ? latest : key;
    latest = key;
    has_any = true;
    Insertion insertion = insert(block_set, key);
    if (insertion == ADDED) insertion = found.add(key);
    if (insertion == NO_ROOM) atomicExch(&found.is_full, 1ull);
    return insertion != NO_ROOM;
  });
}

// `table` has `count` sorted keys, at least one, and then the code of each. Other labels get -1.
template <typename Bits, typename Code>
__global__ void look_up_labels(View labels, int64 size, const uint64* table, int64 count,
                               Code* codes) {
  for_each_key<Bits>(labels, size, [&](int64 i, Bits key) {
    const uint64* nearest = table;
    for (int64 left = count; left > 1; left -= left / 2) {
      if (nearest[left / 2] <= key) nearest += left / 2;
    }
    codes[i] = *nearest == key ? (Code)nearest[count] : -1;
    return true;
  });
}
