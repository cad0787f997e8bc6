// Finding labels of any values, and turning them into indices, in one pass each.
#include "core/label_keys.cuh"

constexpr int SLOT_BITS = 11, SLOTS = 1 << SLOT_BITS;  // labels_cuda.py has the same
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

// `found` is an empty set and then a flag for too many labels. Only a key that is new to its block
// goes to global memory.
template <typename Bits>
__global__ void find_labels(View labels, View keep, int64 size, uint64* found) {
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
    if (insertion == ADDED) insertion = insert(found, key);
    if (insertion == NO_ROOM) atomicExch(found + SLOTS + 1, 1ull);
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
