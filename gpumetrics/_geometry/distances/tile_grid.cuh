// Which tile of TILE x TILE pairs a block takes. tile_grid_cuda.py makes the tables and the grids.
#pragma once
#include "_kernels/shared/common.cuh"

constexpr int TILE = 128;

// Up to TILE consecutive points: one side of a tile, and one entry of a table of strips.
struct Strip {
  int first, count, first_cluster;

  __device__ Strip(const int* strips, int index)
      : first(strips[3 * index]),
        count(strips[3 * index + 1]),
        first_cluster(strips[3 * index + 2]) {}
};

// A launch takes every `stride`th strip of rows from `first` on. Blocks that run at the same time
// cover a square of tiles, so that most of their points come from the L2 cache.
struct Tile {
  int row, column;

  __device__ Tile(int first, int stride)
      : row(first + (blockIdx.z * gridDim.x + blockIdx.x) * stride), column(blockIdx.y) {}

  __device__ bool is_needed(int n_row_strips, bool is_symmetric) const {
    return row < n_row_strips && !(is_symmetric && column < row);
  }

  __device__ int64 index() const { return (int64)row * gridDim.y + column; }
};
