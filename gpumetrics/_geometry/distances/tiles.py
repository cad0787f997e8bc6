"""One tile of distances between two sets of rows."""

import math

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, dtype_name, namespace
from gpumetrics._geometry.distances.points import chunk_rows, squared_norms, take_rows
from gpumetrics._geometry.distances.runs import CHAIN, LANES, quiet_product
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._runtime.threads import even_slices
from gpumetrics._state.samples import chunk_elements

# The relative error allowed in one squared distance, by the dtype of the points. It is set
# against an estimate of the error that is about six standard deviations.
TOLERANCE = {"float32": 6e-6, "float64": 6e-13}
# With a larger share of suspect pairs, a float64 product is cheaper than recomputing each.
_MANY_SUSPECTS = 1 / 64
_CENTRED_ON = 32  # rows, whose mean is nearly as good a centre as that of all
_SYMMETRY_PAYS_FROM = 256  # features
_LONG_ROW = 32  # features, from which NumPy sums a row about as fast as it reads it


def suspect_ratio(dtype: str, n_features: int, tolerance: float) -> float:
    """Below this multiple of |x|², the expansion of |x − y|² has lost too many digits.

    |y| need not be looked at: if it is much larger than |x|, so is the distance.
    """
    return min(0.5, math.sqrt(n_features) * float(np.finfo(dtype).eps) / tolerance)


class CentredRows:
    """Squared Euclidean distances from some rows, as |x|² − 2x·y + |y|² in one matrix product.

    Both sides are centred on these rows, which makes cancellation rare when they are one
    cluster's. Pairs that cancel all the same are recomputed from their differences. A point may
    be given as a row plus an offset, where rounding their sum would lose it.
    """

    _made_factor: Array = None

    def __init__(self, rows: Array, offsets: Array = None, tolerance: float | None = None) -> None:
        xp, dtype = namespace(rows), dtype_name(rows)
        self._rows, self._offsets = rows, offsets
        self._tolerance = tolerance or TOLERANCE[dtype]
        some = rows[:: 1 + rows.shape[0] // _CENTRED_ON, :] - rows[0, :]
        self._centre = rows[0, :] + xp.sum(some, axis=0) / some.shape[0]  # exact if all are equal
        self._own_terms = terms = self._terms(rows, offsets)
        self.limits = terms[:, -1] * suspect_ratio(dtype, rows.shape[1], self._tolerance)

    @property
    def _factor(self) -> Array:
        """The rows (−2x, |x|², 1)."""
        if self._made_factor is None:
            terms = self._own_terms
            if isinstance(terms, np.ndarray):
                factor = terms * -2
                factor[:, -2], factor[:, -1] = terms[:, -1], 1
            else:
                parts = [-2 * terms[:, :-2], terms[:, -1:], terms[:, -2:-1]]
                factor = namespace(terms).concat(parts, axis=1)
            self._made_factor = factor
        return self._made_factor

    @quiet_product
    def expansion(self, columns: Array, offsets: Array = None) -> Array:
        """(rows, columns). An entry below its row's `limits` is not to be trusted."""
        return self._factor @ self._terms(columns, offsets).T

    def squared_distances(self, columns: Array, offsets: Array = None) -> Array:
        return self._guarded(self.expansion(columns, offsets), columns, offsets)

    def onward(self, points: HostArray) -> HostArray:
        """To NumPy points without offsets, of which these rows are the first."""
        tile = self.expansion(points)
        np.fill_diagonal(tile, np.inf)
        tile = self._guarded(tile, points, None)
        np.fill_diagonal(tile, 0)
        return tile

    def among_themselves(self, starts: HostArray) -> HostArray:
        """Of NumPy rows without offsets, which are sorted by cluster.

        Pairs within a cluster cancel most, and are expanded about its own centre where they do.
        """
        tile, tight = self._own_expansion(), []
        np.fill_diagonal(tile, np.inf)
        for cluster in np.flatnonzero(np.diff(starts) >= _CENTRED_ON) if len(starts) > 2 else ():
            run = slice(starts[cluster], starts[cluster + 1])
            if tile[run, run].min() < self.limits[run].max():
                tile[run, run] = np.inf
                tight.append(run)
        tile = self._guarded(tile, self._rows, None)
        for run in tight:
            tile[run, run] = CentredRows(self._rows[run]).among_themselves(starts[:0])
        np.fill_diagonal(tile, 0)
        return tile

    def _own_expansion(self) -> HostArray:
        centred, norms = self._own_terms[:, :-2], self._own_terms[:, -1]
        if centred.shape[1] < _SYMMETRY_PAYS_FROM:
            return self._factor @ self._own_terms.T
        tile = centred @ centred.T  # BLAS computes one half
        tile *= -2
        tile += norms[:, None]
        tile += norms.copy()
        return tile

    def _guarded(self, tile: Array, columns: Array, offsets: Array) -> Array:
        xp = namespace(columns)
        if xp.min(tile) >= xp.max(self.limits):
            return tile
        (suspects,) = xp.nonzero(xp.reshape(tile < self.limits[:, None], (-1,)))
        if not suspects.shape[0]:
            return tile
        if tile.dtype == xp.float32 and suspects.shape[0] > _MANY_SUSPECTS * math.prod(tile.shape):
            wide = CentredRows(xp.astype(self._rows, xp.float64), tolerance=self._tolerance / 16)
            return wide.squared_distances(xp.astype(columns, xp.float64))
        parts = even_slices(suspects.shape[0], chunk_rows(columns))
        exact = [self._from_differences(suspects[part], columns, offsets) for part in parts]
        return _replaced(tile, suspects, xp.concat(exact))

    def _terms(self, points: Array, offsets: Array) -> Array:
        """The rows (y, 1, |y|²), for the centred points y."""
        if isinstance(points, np.ndarray):  # the same, with no copy
            terms = np.empty((len(points), points.shape[1] + 2), points.dtype)
            centred = np.subtract(points, self._centre, out=terms[:, :-2])
            if offsets is not None:
                centred += offsets
            terms[:, -2], terms[:, -1] = 1, squared_norms(centred)
            return terms
        centred = points - self._centre
        if offsets is not None:
            centred = centred + offsets
        xp, norms = namespace(points), squared_norms(centred)[:, None]
        return xp.concat([centred, xp.ones_like(norms), norms], axis=1)

    def _from_differences(self, pairs: Array, columns: Array, offsets: Array) -> Array:
        i, j = pairs // columns.shape[0], pairs % columns.shape[0]
        differences = take_rows(self._rows, i) - take_rows(columns, j)
        if self._offsets is not None:
            differences = differences + take_rows(self._offsets, i)
        if offsets is not None:
            differences = differences - take_rows(offsets, j)
        return squared_norms(differences)


def _replaced(tile: Array, flat_indices: Array, values: Array) -> Array:
    if isinstance(tile, np.ndarray):
        tile.put(flat_indices, values)
        return tile
    xp, size = namespace(tile), math.prod(tile.shape)
    is_replaced = xp.reshape(scatter_add(flat_indices, None, size), tile.shape) > 0
    return xp.where(
        is_replaced, xp.reshape(scatter_add(flat_indices, values, size), tile.shape), tile
    )


def manhattan_tile(rows: Array, columns: Array) -> Array:
    xp, (height, n_features) = namespace(rows), rows.shape
    tile = xp.zeros((height, columns.shape[0]), dtype=xp.float64, device=device_of(rows))
    if xp is np and rows is columns and n_features >= _LONG_ROW:
        _add_manhattan_diagonals(tile, rows)
        return tile + tile.T
    if xp is np:
        _add_manhattan(tile, rows, np.ascontiguousarray(columns.T))
        return tile
    for feature in range(n_features):
        tile += xp.abs(rows[:, feature][:, None] - columns[:, feature])
    return tile


def _add_manhattan_diagonals(tile: HostArray, rows: HostArray) -> None:
    """Those above the main one. The differences of each are those of two dense runs of rows."""
    n, cells = len(rows), tile.reshape(-1)
    for chain in even_slices(rows.shape[1], LANES * CHAIN):
        block = np.ascontiguousarray(rows[:, chain])
        scratch, ones = np.empty_like(block), np.ones(block.shape[1], rows.dtype)
        for shift in range(1, n):
            gaps = np.subtract(block[shift:], block[:-shift], out=scratch[shift:])
            cells[shift : (n - shift) * n : n + 1] += np.vecdot(np.abs(gaps, out=gaps), ones)


@quiet_product
def _add_manhattan(tile: HostArray, rows: HostArray, features: HostArray) -> None:
    """A few rows and features at a time, so that their differences stay in the cache."""
    for chain in even_slices(len(features), 2 * CHAIN):
        columns = features[chain]
        ones = np.ones(len(columns), rows.dtype)
        for part in even_slices(len(rows), chunk_elements(rows) // columns.size):
            gaps = rows[part, chain, None] - columns
            tile[part] += ones @ np.abs(gaps, out=gaps)
