#include "_kernels/ranking/log_odds.cuh"

__global__ void reduce_logit_rows(View logits, int64 rows, int64 classes, int team_size, double unit,
                                double* top, double* second, int64* rest) {
  const Team team{team_size};
  team.for_each(rows, [&](int64 n, bool is_real) {
    const OtherClasses others =
        reduce_other_classes(classes, team, unit, [&](int64 c) { return logits.number(n, c); });
    if (!is_real || team.lane() != 0) return;
    top[n] = others.top;
    second[n] = others.second;
    rest[n] = others.rest;
  });
}

__global__ void write_log_odds(View logits, int64 rows, int64 columns, const double* top,
                               const double* second, const int64* rest, double unit,
                               double* log_odds) {
  const OtherClassesByRow others{top, second, rest, unit};
  for (int64 i = first_index(); i < rows * columns; i += grid_stride()) {
    log_odds[i] = others[i / columns].log_odds(logits.number(i / columns, i % columns));
  }
}
