#include "_kernels/scores/log_odds.cuh"

__global__ void find_row_rivals(View logits, int64 rows, int64 classes, int team_size, double unit,
                                double* top, double* second, int64* rest) {
  const Team team{team_size};
  team.for_each(rows, [&](int64 n, bool is_real) {
    const Rivals rivals =
        find_rivals(classes, team, unit, [&](int64 c) { return logits.number(n, c); });
    if (!is_real || team.lane() != 0) return;
    top[n] = rivals.top;
    second[n] = rivals.second;
    rest[n] = rivals.rest;
  });
}

__global__ void write_log_odds(View logits, int64 rows, int64 columns, const double* top,
                               const double* second, const int64* rest, double unit,
                               double* log_odds) {
  const RowRivals rivals{top, second, rest, unit};
  for (int64 i = first_index(); i < rows * columns; i += grid_stride()) {
    log_odds[i] = rivals[i / columns].log_odds(logits.number(i / columns, i % columns));
  }
}
