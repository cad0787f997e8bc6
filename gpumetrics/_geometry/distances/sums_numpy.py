"""Tiles in the points' own dtype, on threads, and only one triangle of a symmetric block."""

import itertools

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.runs import run_sums
from gpumetrics._geometry.distances.sums import (
    TILE,
    BlockSums,
    ColumnSummer,
    Norm,
    sum_tiles,
    summing,
)
from gpumetrics._geometry.distances.tiles import CentredRows, manhattan_tile

_OWN_CENTRE_FROM = 64  # rows per cluster, on average
_IN_FLOAT64_UP_TO = 192  # rows: their few distances would average out no rounding


def distance_sums(
    rows: HostArray,
    row_starts: HostArray,
    columns: HostArray,
    column_starts: HostArray,
    norm: Norm,
) -> BlockSums:
    if norm == "manhattan":
        return sum_tiles(rows, row_starts, columns, column_starts, summing(manhattan_tile))
    if rows is columns and len(rows) <= _IN_FLOAT64_UP_TO:
        rows = columns = rows.astype(np.float64, copy=False)
    if rows is columns and _has_few_whole_clusters(row_starts):
        return (_cluster_by_cluster(rows, row_starts),) * 2
    return sum_tiles(rows, row_starts, columns, column_starts, _euclidean_summer)


def _has_few_whole_clusters(starts: HostArray) -> bool:
    """Whether a few tiles would hold them all, with several sizeable clusters in each."""
    n_rows, n_clusters = starts[-1], len(starts) - 1
    is_few = _OWN_CENTRE_FROM * n_clusters <= n_rows <= 3 * TILE
    return bool(is_few and np.diff(starts).max() <= TILE)


def _cluster_by_cluster(rows: HostArray, starts: HostArray) -> HostArray:
    """Each cluster with itself and the later ones, about its own centre, where few pairs cancel."""
    sums = np.empty((len(starts) - 1, len(rows)))
    for cluster, (first, stop) in enumerate(itertools.pairwise(starts.tolist())):
        tile = _distances_from(CentredRows(rows[first:stop]), rows[first:])
        sums[cluster, stop:] = tile[:, stop - first :].sum(axis=0, dtype=np.float64)
        sums[cluster:, first:stop] = run_sums(tile.T, starts[cluster:] - first)
    return sums


def _euclidean_summer(rows: HostArray, row_starts: HostArray) -> ColumnSummer:
    centred = CentredRows(rows)

    def sums(columns: HostArray, column_starts: HostArray) -> BlockSums:
        if columns is not rows:
            tile = centred.squared_distances(columns)
            np.sqrt(tile, out=tile)
            return run_sums(tile.T, column_starts), run_sums(tile, row_starts)
        if len(row_starts) > 2 and _has_few_whole_clusters(row_starts):
            return (_cluster_by_cluster(rows, row_starts),) * 2
        return (run_sums(_distances_from(centred, rows).T, row_starts),) * 2

    return sums


def _distances_from(centred: CentredRows, points: HostArray) -> HostArray:
    """To points that begin with the centred rows, whose distances to themselves are known."""
    tile = centred.expansion(points)
    np.fill_diagonal(tile, np.inf)
    tile = centred.corrected(tile, points)
    np.fill_diagonal(tile, 0)
    return np.sqrt(tile, out=tile)
