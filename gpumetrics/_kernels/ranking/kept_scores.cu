#include "ranking/score_rows.cuh"

// Values are moved as integers of their size: every thread takes the same branch.
__device__ inline int64 load_bits(const View& view, int bytes, Entry e, int64 c) {
  switch (bytes) {
    case 1: return view.at<signed char>(e.n, c, e.s);
    case 2: return view.at<short>(e.n, c, e.s);
    case 4: return view.at<int>(e.n, c, e.s);
    default: return view.at<int64>(e.n, c, e.s);
  }
}

__device__ inline void store_bits(void* array, int bytes, int64 index, int64 value) {
  switch (bytes) {
    case 1: static_cast<signed char*>(array)[index] = (signed char)value; break;
    case 2: static_cast<short*>(array)[index] = (short)value; break;
    case 4: static_cast<int*>(array)[index] = (int)value; break;
    default: static_cast<int64*>(array)[index] = value;
  }
}

// `scores` and `weights` may be null.
__global__ void keep_scores(Samples samples, int team_size, int64 n_classes, bool probabilities,
                            bool negative_weights, Faults faults, unsigned char* scores,
                            int score_bytes, unsigned char* labels, int label_bytes,
                            double* weights) {
  const Team team{team_size};
  const ScoreRules rules{n_classes, probabilities, negative_weights};
  team.for_each(samples.size(), [&](int64 index, bool is_real) {
    const Entry e = samples.entry(index);
    double weight;
    const int64 label = checked_label(samples, e, team, rules, faults, weight);
    if (!is_real) return;
    if (team.lane() == 0) {
      store_bits(labels, label_bytes, index, label);
      if (weights) weights[index] = weight;
    }
    for (int64 c = team.lane(); scores && c < samples.classes; c += team.size) {
      const int64 bits = load_bits(samples.pred, score_bytes, e, c);
      store_bits(scores, score_bytes, index * samples.classes + c, bits);
    }
  });
}
