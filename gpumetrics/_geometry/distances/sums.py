"""Sums of distances, per cluster, between two blocks of rows that are sorted by cluster."""

import functools
import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, is_immutable, namespace
from gpumetrics._geometry.distances.partition import cut, one_run
from gpumetrics._geometry.distances.points import map_beside
from gpumetrics._geometry.distances.runs import finite_run_sums, host_run_sums, run_sums
from gpumetrics._geometry.distances.tiles import CentredRows, manhattan_tile
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain

TILE = 512
DEVICE_TILE = 2048  # of the portable code: 32 MiB of distances

Norm: TypeAlias = Literal["euclidean", "manhattan"]
BlockSums: TypeAlias = tuple[Array, Array]
# From a tile's columns and their starts to its sums; and from its rows and theirs to that.
ColumnSummer: TypeAlias = Callable[[Array, HostArray], BlockSums]
TileSummer: TypeAlias = Callable[[Array, HostArray], ColumnSummer]


class Worthwhile(NamedTuple):
    """The least that repays centring and splitting the points for tensor cores."""

    features: int
    cluster_size: int  # on average
    operations: int  # pairs × features


TENSOR_CORES_FROM = Worthwhile(features=24, cluster_size=512, operations=1 << 34)


def tensor_cores_at_any_size() -> AbstractContextManager[object]:
    """For checks of that kernel on little data."""
    from unittest import mock  # slow to import

    return mock.patch(f"{__name__}.TENSOR_CORES_FROM", Worthwhile(0, 0, 0))


def _work(rows: Array, _: HostArray, columns: Array, __: HostArray, norm: Norm) -> int:
    """In 512s of pairs. NumPy has a matrix product for Euclidean ones alone."""
    return int(len(rows) * len(columns) * (1 if norm == "euclidean" else rows.shape[1])) >> 9


@primitive(
    numba="sums_numba",
    cuda="sums_cuda",
    gain=Gain(nanoseconds=500, compile_seconds=2, elements=_work),
)
def distance_sums(
    rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray, norm: Norm
) -> BlockSums:
    """Each row's float64 sum of distances to each cluster of the columns, and the reverse.

    The shapes are (column clusters, rows) and (row clusters, columns). Both blocks come from
    `scaled_rows` with one scale and dtype. Each pair counts once, also if `rows is columns`.
    Blocks may be of any size, but those of JAX are one tile.
    """
    xp, is_euclidean = namespace(rows), norm == "euclidean"
    if xp is np and is_euclidean and rows is columns and _fit_one_tile_each(row_starts):
        return (_cluster_by_cluster(rows, row_starts),) * 2
    if xp is np:
        summer = _euclidean_summer if is_euclidean else summing(manhattan_tile)
        return sum_tiles(rows, row_starts, columns, column_starts, summer)
    if is_immutable(rows) or rows.shape[0] * columns.shape[0] <= DEVICE_TILE**2:
        return _sum_device_tile(rows, row_starts, columns, column_starts, norm)
    zeros = functools.partial(xp.zeros, dtype=xp.float64, device=device_of(rows))
    of_rows = zeros((len(column_starts) - 1, rows.shape[0]))
    of_columns = zeros((len(row_starts) - 1, columns.shape[0]))
    for a, b in itertools.product(cut(row_starts, DEVICE_TILE), cut(column_starts, DEVICE_TILE)):
        tile = rows[a.rows, :], a.starts, columns[b.rows, :], b.starts
        across, down = _sum_device_tile(*tile, norm)
        of_rows[b.clusters, a.rows] += across
        of_columns[a.clusters, b.rows] += down
    return of_rows, of_columns


def _sum_device_tile(
    rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray, norm: Norm
) -> BlockSums:
    # Never float32, whose products a library may be set to round to fewer digits.
    xp, is_euclidean = namespace(rows), norm == "euclidean"
    a, b = xp.astype(rows, xp.float64), xp.astype(columns, xp.float64)
    tile = xp.sqrt(CentredRows(a).squared_distances(b)) if is_euclidean else manhattan_tile(a, b)
    return run_sums(tile.T, column_starts), run_sums(tile, row_starts)


def _fit_one_tile_each(starts: HostArray) -> bool:
    n_rows, n_clusters = starts[-1], len(starts) - 1
    return bool(TILE // 8 * n_clusters <= n_rows <= 3 * TILE and np.diff(starts).max() <= TILE)


def _cluster_by_cluster(rows: HostArray, starts: HostArray) -> HostArray:
    """Among few rows most square tiles would hold several whole clusters, whose pairs cancel."""
    sums = np.empty((len(starts) - 1, len(rows)))
    for cluster, (first, stop) in enumerate(itertools.pairwise(starts.tolist())):
        tile = CentredRows(rows[first:stop]).onward(rows[first:])
        np.sqrt(tile, out=tile)
        sums[cluster, stop:] = host_run_sums(tile, one_run(tile))[0, stop - first :]
        sums[cluster:, first:stop] = np.add.reduceat(tile, starts[cluster:-1] - first, axis=1).T
    return sums


def _euclidean_summer(rows: HostArray, row_starts: HostArray) -> ColumnSummer:
    centred = CentredRows(rows)

    def sums(columns: HostArray, column_starts: HostArray) -> BlockSums:
        if columns is rows:
            tile = centred.among_themselves(row_starts)
            return (finite_run_sums(np.sqrt(tile, out=tile).T, row_starts),) * 2
        tile = centred.squared_distances(columns)
        np.sqrt(tile, out=tile)
        return finite_run_sums(tile.T, column_starts), finite_run_sums(tile, row_starts)

    return sums


def summing(distances: Callable[[Array, Array], HostArray]) -> TileSummer:
    """For any function from a tile's rows and columns to its distances."""

    def sums(
        rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray
    ) -> BlockSums:
        tile = distances(rows, columns)
        if columns is rows:
            np.fill_diagonal(tile, 0)
        return host_run_sums(tile.T, column_starts), host_run_sums(tile, row_starts)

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
        across, down = summer(rows, row_starts)(columns, column_starts)
        return across.astype(np.float64, copy=False), down.astype(np.float64, copy=False)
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

    strips = map_beside(of_rows if threaded else None, sum_strip, range(len(row_spans)))
    for strip, (first, last) in zip(row_spans, strips, strict=True):
        of_columns[strip.clusters.start] += first
        if len(strip.starts) > 2:
            of_columns[strip.clusters.stop - 1] += last
    return of_rows, of_columns
