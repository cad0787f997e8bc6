// A query's relevant rows in order, in shared memory. If they do not all fit, they are listed in
// rounds, the best first. Every thread of the team must call each method.
#pragma once
#include "_kernels/retrieval/query.cuh"

// The column sets equal keys apart, so a round may end within a tie.
struct Listed {
  int64 key;
  int column;

  __device__ bool operator<(const Listed& other) const {
    return key < other.key || (key == other.key && column < other.column);
  }
};

template <int TEAM>
struct Shortlist {
  using Threads = Team<TEAM>;
  static constexpr int ROOM = 4 * TEAM, ROUND = ROOM / 2;

  int64 keys[ROOM];
  int columns[ROOM];
  int offered;

  __device__ Listed operator[](int slot) const { return {keys[slot], columns[slot]}; }

  // Returns the number of relevant rows, and has their columns if there is room for all.
  __device__ int take_all(const Query& query, int& fault_bits) {
    start_at(0);
    scan_gains<TEAM>(query, 0, query.size, [&](int i, double gain) {
      if (!is_finite(gain)) fault_bits |= 1 << TRUE_NOT_FINITE;
      if (gain > 0) offer({0, i});
    });
    Threads::sync();
    return offered;
  }

  // Lists the next rows after `last`, by falling gain or score, and returns how many.
  __device__ int next_round(const Query& query, int relevant, bool by_gain, Listed last) {
    const auto key = [&](int i) { return by_gain ? key_of_double(query.gain(i)) : query.key(i); };
    const bool has_all = relevant <= ROOM;
    Listed limit{ALL_BUT_SIGN<int64>, ALL_BUT_SIGN<int>};
    int size = 0;
    // As the limit tightens, ever longer stretches fit. One that does not is taken again in parts.
    for (int begin = 0, stretch = ROOM - ROUND; begin < query.size;) {
      const int end = has_all ? query.size : begin + min(stretch, query.size - begin);
      start_at(has_all ? relevant : size);
      if (has_all) {
        for (int i = Threads::rank(); i < relevant; i += TEAM) keys[i] = key(columns[i]);
      } else {
        scan_gains<TEAM>(query, begin, end, [&](int i, double gain) {
          const Listed row{key(i), i};
          if (gain > 0 && last < row && row < limit) offer(row);
        });
      }
      Threads::sync();
      if (offered > ROOM) {
        stretch = ROOM - ROUND;
        continue;
      }
      size = offered;
      sort(size);
      if (!has_all && size > ROUND) {
        size = ROUND;
        limit = (*this)[size - 1];
      }
      stretch = end - begin + (end - begin) / 2;
      begin = end;
    }
    return size;
  }

 private:
  __device__ void start_at(int size) {
    Threads::sync();
    if (Threads::rank() == 0) offered = size;
    Threads::sync();
  }

  __device__ void put(int slot, Listed row) {
    keys[slot] = row.key;
    columns[slot] = row.column;
  }

  __device__ void offer(Listed row) {
    const int slot = atomicAdd(&offered, 1);
    if (slot < ROOM) put(slot, row);
  }

  // The bitonic network in which every comparison points one way, so that any size will do.
  __device__ void sort(int size) {
    for (int span = 2; span / 2 < size; span *= 2) {
      for (int step = span / 2; step > 0; step /= 2) {
        for (int i = Threads::rank(); i < size; i += TEAM) {
          const int j = i ^ (step == span / 2 ? span - 1 : step);
          if (j < i || j >= size) continue;
          const Listed low = (*this)[i], high = (*this)[j];
          if (high < low) {
            put(i, high);
            put(j, low);
          }
        }
        Threads::sync();
      }
    }
  }
};
