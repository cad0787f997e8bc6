"""Distances between the float64 rows of CSR matrices that store no zeros and no duplicates."""

import functools

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._geometry.distances.partition import one_run, run_codes
from gpumetrics._geometry.distances.sums import sum_tiles, summing
from gpumetrics._geometry.distances.tiles import TOLERANCE, HostTile, suspect_ratio
from gpumetrics._runtime.threads import even_slices

_RECOMPUTED_PAIRS = 4096  # at a time


def sparse_tile(name: str) -> HostTile:
    """For "manhattan", "euclidean" or "sqeuclidean"."""
    if name == "manhattan":
        return functools.partial(_from_overlap, power=1, overlap=_manhattan_overlap)
    return _euclidean if name == "euclidean" else _squares


def sparse_unit_rows(points: Array) -> Array:
    """As `unit_rows`."""
    unit, counts = points.copy(), np.diff(points.indptr)
    unit.data /= _per_row(np.maximum, np.abs(unit.data), unit).repeat(counts)
    unit.data /= np.sqrt(sparse_norms(unit, 2)).repeat(counts)
    return unit


def sparse_norms(points: Array, power: int) -> HostArray:
    """Σ|x|^power of each row."""
    return _per_row(np.add, np.abs(points.data) ** power, points)


def sparse_squared_sums(points: Array, norms: HostArray, starts: HostArray) -> HostArray:
    """(clusters, points) sums of squared distances to the clusters whose rows begin at `starts`.

    They come from each cluster's sum of rows, and from its members only where that cancels.
    """
    members, sizes = points[starts[0] : starts[-1]], np.diff(starts)
    (k,), codes, n_features = sizes.shape, run_codes(starts), points.shape[1]
    cells = members.indices.astype(np.intp) * k + codes.repeat(np.diff(members.indptr))
    totals = np.bincount(cells, members.data, n_features * k).reshape(n_features, k)
    own_terms = sizes[:, None] * norms
    sums = own_terms + np.bincount(codes, norms[starts[0] : starts[-1]])[:, None]
    sums -= 2 * (points @ totals).T
    is_suspect = sums < _suspect_ratio(points) * own_terms
    alone = np.flatnonzero(sizes == 1)
    sums[alone, starts[alone]] = is_suspect[alone, starts[alone]] = 0
    for cluster in np.flatnonzero(is_suspect.any(axis=1)):
        blocks = points[is_suspect[cluster]], points[starts[cluster] : starts[cluster + 1]]
        rows, columns = ((block, one_run(block)) for block in blocks)
        sums[cluster, is_suspect[cluster]] = sum_tiles(*rows, *columns, summing(_squares))[0][0]
    return sums


def _per_row(operation: np.ufunc, values: HostArray, points: Array) -> HostArray:
    """Reduces a value for each stored entry; to 0 for an empty row."""
    reduced, filled = np.zeros(points.shape[0]), np.flatnonzero(np.diff(points.indptr))
    reduced[filled] = operation.reduceat(values, points.indptr[filled])
    return reduced


def _suspect_ratio(points: Array) -> float:
    return suspect_ratio("float64", np.diff(points.indptr).max(), TOLERANCE["float64"])


def _euclidean(rows: Array, columns: Array) -> HostArray:
    return np.sqrt(tile := _squares(rows, columns), out=tile)


def _squares(rows: Array, columns: Array) -> HostArray:
    return _from_overlap(rows, columns, power=2, overlap=lambda a, b: (-2 * a @ b.T).toarray())


def _from_overlap(rows: Array, columns: Array, *, power: int, overlap: HostTile) -> HostArray:
    """Σ|x − y|^power as Σ|x|^power + Σ|y|^power + the `overlap` of shared features."""
    row_norms, tile = sparse_norms(rows, power)[:, None], overlap(rows, columns)
    tile += row_norms
    tile += sparse_norms(columns, power)
    i, j = np.divmod(np.flatnonzero(tile < _suspect_ratio(rows) * row_norms), tile.shape[1])
    for part in even_slices(len(i), _RECOMPUTED_PAIRS):
        tile[i[part], j[part]] = sparse_norms(rows[i[part]] - columns[j[part]], power)
    return tile


def _manhattan_overlap(rows: Array, columns: Array) -> HostArray:
    entries, shape = rows.tocoo(), (rows.shape[0], columns.shape[0])
    met = columns.tocsc()[:, entries.col].tocoo()  # per entry of the rows, those of its feature
    x, y = entries.data[met.col], met.data
    shared = -2 * np.minimum(np.abs(x), np.abs(y)) * ((x > 0) == (y > 0))
    pairs = np.ravel_multi_index((entries.row[met.col], met.row), shape)
    return np.bincount(pairs, shared, shape[0] * shape[1]).astype(float, copy=False).reshape(shape)
