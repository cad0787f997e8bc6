"""Pairwise distances, summed per cluster as they are made.

Tensor cores take the tiles that they can, and direct differences the rest. Tiles add to float64
sums atomically, so the last bits of a sum can vary from run to run.
"""

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._geometry.distances import split_sums_cuda
from gpumetrics._geometry.distances.partition import run_codes
from gpumetrics._geometry.distances.sums import BlockSums, Norm
from gpumetrics._geometry.distances.tile_grid_cuda import Block, launches
from gpumetrics._runtime.launcher import Kernel, combinations

SUM_DISTANCES = Kernel(
    "_geometry/distances/sums.cu",
    "sum_distances",
    combinations(["float32"], [True, False], [False, True])
    + combinations(["float64"], [True, False], [False]),
)
_CHAINED_FROM = 129  # features


def distance_sums(
    rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray, norm: Norm
) -> BlockSums:
    splits = norm == "euclidean" and split_sums_cuda.suits(rows, row_starts, column_starts)
    row_block = column_block = Block(rows, row_starts, len(column_starts) - 1, by_cluster=splits)
    if columns is not rows:
        column_block = Block(columns, column_starts, len(row_starts) - 1, by_cluster=splits)
    if not splits:
        _add_directly(row_block, column_block, norm, None)
    elif (left := split_sums_cuda.add_tiles(row_block, column_block)) is not None:
        _add_directly(row_block, column_block, norm, left)
    return row_block.sums, column_block.sums


def _add_directly(rows: Block, columns: Block, norm: Norm, pending: Array) -> None:
    """Add the tiles that are `pending`, or all for None."""
    of_rows = _arguments(rows)
    of_columns = of_rows if columns is rows else _arguments(columns)
    dtype, width = rows.points.dtype.name, rows.points.shape[1]
    variant = dtype, norm == "euclidean", dtype == "float32" and width >= _CHAINED_FROM
    arguments = *of_rows, *of_columns, width, len(rows.strips), pending
    for grid, first, stride in launches(rows, columns):
        SUM_DISTANCES(grid, *arguments, first, stride, variant=variant)


def _arguments(block: Block) -> tuple[object, ...]:
    codes = cupy.asarray(run_codes(block.starts).astype(np.int32))
    return block.points, block.strips, codes, block.sums, len(codes)
