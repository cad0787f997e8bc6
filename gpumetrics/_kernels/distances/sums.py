"""Sums of distances, per cluster, between two blocks of rows that are sorted by cluster."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._kernels.core.dispatch import primitive
from gpumetrics._kernels.distances.partition import cut
from gpumetrics._kernels.distances.points import map_beside
from gpumetrics._kernels.distances.runs import host_run_sums, run_sums
from gpumetrics._kernels.distances.tiles import CentredRows, manhattan_tile

TILE = 512

Norm: TypeAlias = Literal["euclidean", "manhattan"]
BlockSums: TypeAlias = tuple[Array, Array]
# Given a tile's rows, the function from its columns to its distances.
TileMaker: TypeAlias = Callable[[Array], Callable[[Array], Array]]
# Given a tile's rows and their starts, the function from its columns and theirs to its sums.
TileSummer: TypeAlias = Callable[[Array, HostArray], Callable[[Array, HostArray], BlockSums]]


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


@primitive(cpu="sums_cpu", cuda="sums_cuda")
def distance_sums(
    rows: Array, row_starts: HostArray, columns: Array, column_starts: HostArray, norm: Norm
) -> BlockSums:
    """Each row's float64 sum of distances to each cluster of the columns, and the reverse.

    The shapes are (column clusters, rows) and (row clusters, columns). Both blocks come from
    `scaled_rows` with one scale and dtype. Each pair is computed once, also if `rows is columns`.
    NumPy and CuPy blocks may be of any size; those of other libraries are one tile.
    """
    xp, make_tile = namespace(rows), _TILE_MAKERS[norm]
    if xp is np:
        return sum_tiles(rows, row_starts, columns, column_starts, summing(make_tile))
    # Never float32, whose products a library may be set to round to fewer digits.
    tile = make_tile(xp.astype(rows, xp.float64))(xp.astype(columns, xp.float64))
    return run_sums(tile.T, column_starts), run_sums(tile, row_starts)


def _euclidean_from(rows: Array) -> Callable[[Array], Array]:
    xp, centred = namespace(rows), CentredRows(rows)

    def distances(columns: Array) -> Array:
        tile = centred.squared_distances(columns)
        return np.sqrt(tile, out=tile) if xp is np else xp.sqrt(tile)

    return distances


_TILE_MAKERS: dict[Norm, TileMaker] = {
    "euclidean": _euclidean_from,
    "manhattan": lambda rows: functools.partial(manhattan_tile, rows),
}


def summing(make_tile: TileMaker) -> TileSummer:
    def from_rows(rows: Array, row_starts: HostArray) -> Callable[[Array, HostArray], BlockSums]:
        distances = make_tile(rows)

        def sums(columns: Array, column_starts: HostArray) -> BlockSums:
            tile = distances(columns)
            if columns is rows:
                np.fill_diagonal(tile, 0)
            return host_run_sums(tile.T, column_starts), host_run_sums(tile, row_starts)

        return sums

    return from_rows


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
