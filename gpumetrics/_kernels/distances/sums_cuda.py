"""Pairwise distances from direct differences, summed per cluster as they are made.

Tiles add to float64 sums atomically, so the last bits of a sum can vary from run to run.
"""

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._kernels.core.arguments import is_packed
from gpumetrics._kernels.core.launcher import Kernel, combinations
from gpumetrics._kernels.distances.partition import run_codes
from gpumetrics._kernels.distances.sums import BlockSums, Norm

SUM_DISTANCES = Kernel(
    "distances/sums.cu",
    "sum_distances",
    combinations(["float32"], [True, False], [False, True])
    + combinations(["float64"], [True, False], [False]),
)
_TILE = 128
_CHAINED_FROM = 129  # features


def distance_sums(
    rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray, norm: Norm
) -> BlockSums:
    of_rows = of_columns = cupy.zeros((len(column_starts) - 1, len(rows)), cupy.float64)
    row_block = column_block = _block(rows, row_starts)
    if columns is not rows:
        of_columns = cupy.zeros((len(row_starts) - 1, len(columns)), cupy.float64)
        column_block = _block(columns, column_starts)
    dtype, width = rows.dtype.name, row_block[0].shape[1]
    grid = -(-len(columns) // _TILE), -(-len(rows) // _TILE)
    variant = dtype, norm == "euclidean", dtype == "float32" and width >= _CHAINED_FROM
    SUM_DISTANCES(grid, *row_block, *column_block, width, of_rows, of_columns, variant=variant)
    return of_rows, of_columns


def _block(points: Array, starts: HostArray) -> tuple[Array, Array, int]:
    """The points, padded with zeros to rows of whole packets; their clusters; their number."""
    n, width = points.shape
    padding = -width % (16 // points.itemsize)
    if padding or not is_packed(points):
        padded = cupy.zeros((n, width + padding), points.dtype)
        padded[:, :width] = points
        points = padded
    return points, cupy.asarray(run_codes(starts).astype(np.int32)), n
