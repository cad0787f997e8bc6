"""Tiles in which one pass after BLAS recomputes the suspect pairs, takes the roots and sums.

The kernels fill arrays and return none: a Ctrl-C that Numba meets while it returns an array
becomes a SystemError.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.runs import CHAIN, LANES
from gpumetrics._geometry.distances.sums import BlockSums, Norm, sum_tiles
from gpumetrics._geometry.distances.tiles import CentredRows
from gpumetrics._runtime.jit import summing_kernel

# Up to here, differences are as fast as a matrix product, and SIMD runs along the tile's rows.
_FEW_FEATURES = 8
# From here BLAS takes nearly all the time, and NumPy's tiles recompute close pairs with it too.
_MANY_FEATURES = 512


def distance_sums(
    rows: HostArray,
    row_starts: HostArray,
    columns: HostArray,
    column_starts: HostArray,
    norm: Norm,
) -> Any:
    euclidean = norm == "euclidean"
    if euclidean and rows.shape[1] >= _MANY_FEATURES:
        return NotImplemented
    by_product = euclidean and rows.shape[1] > _FEW_FEATURES

    def summer(a: HostArray, a_starts: HostArray) -> Callable[[HostArray, HostArray], BlockSums]:
        centred = _CompiledRows(a) if by_product else None
        limits = centred.limits if centred else np.zeros(len(a), a.dtype)

        def sums(b: HostArray, b_starts: HostArray) -> BlockSums:
            if centred:
                tile = centred.expansion(b)
            else:
                fill_directly(tile := np.empty((len(a), len(b)), a.dtype), a, b, euclidean)
            of_a, of_b = (
                np.empty((len(a), len(b_starts) - 1)),
                np.zeros((len(a_starts) - 1, len(b))),
            )
            _sum_tile(tile, limits, a, a_starts, b, b_starts, euclidean, of_a, of_b)
            return of_a.T, of_b

        return sums

    return sum_tiles(rows, row_starts, columns, column_starts, summer)


class _CompiledRows(CentredRows):
    """Centres the points in one pass. It takes no offsets."""

    def _terms(self, points: HostArray, offsets: None) -> HostArray:
        terms = np.empty((len(points), points.shape[1] + 2), points.dtype)
        _fill_terms(terms, points, self._centre)
        return terms


@summing_kernel
def _fill_terms(terms: HostArray, points: HostArray, centre: HostArray) -> None:
    n_features = len(centre)
    for i in range(len(points)):
        for feature in range(n_features):
            terms[i, feature] = points[i, feature] - centre[feature]
        norm = points.dtype.type(0)
        for feature in range(n_features):
            norm += terms[i, feature] * terms[i, feature]
        terms[i, n_features], terms[i, n_features + 1] = 1, norm


@summing_kernel
def _pair(rows: HostArray, i: int, columns: HostArray, j: int, squared: bool) -> float:
    total = rows.dtype.type(0)
    for feature in range(rows.shape[1]):
        gap = rows[i, feature] - columns[j, feature]
        total += gap * gap if squared else abs(gap)
    return total


@summing_kernel
def fill_directly(tile: HostArray, rows: HostArray, columns: HostArray, squared: bool) -> None:
    if rows.shape[1] > 2 * _FEW_FEATURES:
        for i in range(len(rows)):
            for j in range(len(columns)):
                tile[i, j] = _pair(rows, i, columns, j, squared)
        return
    features = np.ascontiguousarray(columns.T)
    for i in range(len(rows)):
        tile[i] = 0
        for feature in range(len(features)):
            value = rows[i, feature]
            for j in range(len(columns)):
                gap = value - features[feature, j]
                tile[i, j] += gap * gap if squared else abs(gap)


@summing_kernel
def _sum_tile(
    tile: HostArray,
    limits: HostArray,
    rows: HostArray,
    row_starts: HostArray,
    columns: HostArray,
    column_starts: HostArray,
    squared: bool,
    of_rows: HostArray,
    of_columns: HostArray,
) -> None:
    """Overwrites the tile with its distances."""
    height, width = tile.shape
    chain, cluster = np.zeros(width, tile.dtype), 0
    for i in range(height):
        if squared:
            _take_roots(tile, i, limits[i], rows, columns)
        for run in range(len(column_starts) - 1):
            of_rows[i, run], stop = 0, column_starts[run + 1]
            for start in range(column_starts[run], stop, LANES * CHAIN):
                total = tile.dtype.type(0)
                # Unsigned, so that Numba emits no test for negative indices, which would stop SIMD.
                for j in range(np.uint64(start), np.uint64(min(start + LANES * CHAIN, stop))):
                    total += tile[i, j]
                    chain[j] += tile[i, j]
                of_rows[i, run] += total
        ends_cluster = i + 1 == row_starts[cluster + 1]
        if ends_cluster or (i + 1) % CHAIN == 0:
            for j in range(width):
                of_columns[cluster, j] += chain[j]
                chain[j] = 0
        cluster += ends_cluster


@summing_kernel
def _take_roots(tile: HostArray, i: int, limit: float, rows: HostArray, columns: HostArray) -> None:
    # Usually the only suspect is the point itself, and then the sum of the indices is its index.
    count = place = np.int32(0)
    for j in range(len(columns)):
        is_suspect = tile[i, j] < limit
        count, place = np.int32(count + is_suspect), np.int32(place + is_suspect * j)
    for j in range(place, place + count) if count < 2 else range(len(columns)):
        if tile[i, j] < limit:
            tile[i, j] = _pair(rows, i, columns, j, True)
    for j in range(len(columns)):
        tile[i, j] = np.sqrt(tile[i, j])
