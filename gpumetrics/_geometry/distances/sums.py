"""Sums of distances, per cluster, between two blocks of rows that are sorted by cluster."""

import functools
import itertools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, is_immutable, namespace
from gpumetrics._geometry.distances.partition import cut
from gpumetrics._geometry.distances.runs import run_sums
from gpumetrics._geometry.distances.tiles import HostTile, distance_tile
from gpumetrics._runtime.dispatch import primitive, temporarily
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._runtime.limits import map_beside

TILE = 512
DEVICE_TILE = 2048  # of the portable code: 32 MiB of distances

Norm: TypeAlias = Literal["euclidean", "manhattan"]
BlockSums: TypeAlias = tuple[Array, Array]
# Takes the columns of a tile and their clusters' starts, and gives the tile's sums.
ColumnSummer: TypeAlias = Callable[[Array, HostArray], BlockSums]
# Takes the rows and their starts, so that a strip of tiles prepares them once.
TileSummer: TypeAlias = Callable[[Array, HostArray], ColumnSummer]


class TensorCoreSizes(NamedTuple):
    """The least sizes at which tensor cores save more than preparing the points costs."""

    features: int
    cluster_size: int  # on average
    operations: int  # pairs × features


TENSOR_CORES_FROM = TensorCoreSizes(features=24, cluster_size=512, operations=1 << 34)


def tensor_cores_at_any_size() -> AbstractContextManager[None]:
    """For checks of that kernel on little data."""
    return temporarily(sys.modules[__name__], "TENSOR_CORES_FROM", TensorCoreSizes(0, 0, 0))


def _work(rows: Array, _: HostArray, columns: Array, __: HostArray, norm: Norm) -> int:
    """In units of 512 pairs. Manhattan ones count once per feature, since they have no BLAS."""
    return int(len(rows) * len(columns) * (1 if norm == "euclidean" else rows.shape[1])) >> 9


@primitive(
    numpy="sums_numpy",
    numba="sums_numba",
    cuda="sums_cuda",
    gain=Gain(nanoseconds=500, compile_seconds=2, elements=_work),
)
def distance_sums(
    rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray, norm: Norm
) -> BlockSums:
    """Each row's float64 sum of distances to each cluster of the columns, and the reverse.

    The shapes are (column clusters, rows) and (row clusters, columns). Both blocks come from
    `working_copy` with one scale and dtype. Each pair counts once, also if `rows is columns`.
    Blocks may be of any size, but those of JAX are one tile.
    """
    xp = namespace(rows)
    if is_immutable(rows) or rows.shape[0] * columns.shape[0] <= DEVICE_TILE**2:
        return _sum_tile(rows, row_starts, columns, column_starts, norm)
    zeros = functools.partial(xp.zeros, dtype=xp.float64, device=device_of(rows))
    of_rows = zeros((len(column_starts) - 1, rows.shape[0]))
    of_columns = zeros((len(row_starts) - 1, columns.shape[0]))
    for a, b in itertools.product(cut(row_starts, DEVICE_TILE), cut(column_starts, DEVICE_TILE)):
        tile = rows[a.rows, :], a.starts, columns[b.rows, :], b.starts
        across, down = _sum_tile(*tile, norm)
        of_rows[b.clusters, a.rows] += across
        of_columns[a.clusters, b.rows] += down
    return of_rows, of_columns


def _sum_tile(
    rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray, norm: Norm
) -> BlockSums:
    # Never float32, whose products a library may be set to round to fewer digits.
    xp = namespace(rows)
    a, b = xp.astype(rows, xp.float64), xp.astype(columns, xp.float64)
    is_euclidean = norm == "euclidean"
    tile = distance_tile(a, b, "squares" if is_euclidean else "manhattan")
    tile = xp.sqrt(tile) if is_euclidean else tile
    return run_sums(tile.T, column_starts), run_sums(tile, row_starts)


def summing_job(
    pairs: int, norm: Norm
) -> Callable[[Array, HostArray, Array, HostArray], BlockSums]:
    """`distance_sums` for the blocks of a job of this many pairs, which decides on compiling."""
    return functools.partial(distance_sums.for_work(pairs >> 9), norm=norm)


def summing(distances: HostTile) -> TileSummer:
    """For any function from a tile's rows and columns to its distances."""

    def sums(
        rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray
    ) -> BlockSums:
        tile = distances(rows, columns)
        if columns is rows:
            np.fill_diagonal(tile, 0)
        return run_sums(tile.T, column_starts), run_sums(tile, row_starts)

    return lambda rows, row_starts: functools.partial(sums, rows, row_starts)


def sum_tiles(
    rows: Array,
    row_starts: HostArray,
    columns: Array,
    column_starts: HostArray,
    summer: TileSummer,
    *,
    tile: int = TILE,
    threaded: bool = True,
) -> BlockSums:
    """`distance_sums` on the host. A worker takes a strip of tiles."""
    if row_starts[-1] <= tile and row_starts[-1] * column_starts[-1] <= tile**2:
        return summer(rows, row_starts)(columns, column_starts)
    row_spans, column_spans = cut(row_starts, tile), cut(column_starts, tile)
    is_symmetric = rows is columns
    of_rows = np.zeros((len(column_starts) - 1, rows.shape[0]))
    of_columns = of_rows if is_symmetric else np.zeros((len(row_starts) - 1, columns.shape[0]))

    def sum_strip(index: int) -> HostArray:
        """Returns the sums to its first and last clusters, which other strips may share."""
        strip = row_spans[index]
        strip_rows, inner = rows[strip.rows], of_columns[strip.clusters][1:-1]
        sum_tile = summer(strip_rows, strip.starts)
        ends = np.zeros((2, columns.shape[0]))
        if is_symmetric:
            of_rows[strip.clusters, strip.rows] += sum_tile(strip_rows, strip.starts)[0]
        for span in column_spans[index + 1 if is_symmetric else 0 :]:
            across, down = sum_tile(columns[span.rows], span.starts)
            of_rows[span.clusters, strip.rows] += across
            inner[:, span.rows], ends[:, span.rows] = down[1:-1], (down[0], down[-1])
        return ends

    strips = map_beside(of_rows, sum_strip, range(len(row_spans)), threaded=threaded)
    for strip, (first, last) in zip(row_spans, strips, strict=True):
        of_columns[strip.clusters.start] += first
        if len(strip.starts) > 2:
            of_columns[strip.clusters.stop - 1] += last
    return of_rows, of_columns
