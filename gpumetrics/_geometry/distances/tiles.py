"""One tile of distances between two sets of rows. `distance_tile` is the way in."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, dtype_name, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._geometry.distances.points import chunk_rows, squared_norms, take_rows
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.threads import even_slices

# From two sets of rows on the host, dense or sparse, to their (rows, columns) distances.
HostTile: TypeAlias = Callable[[Array, Array], HostArray]
# The sum of squared differences, that of absolute differences, or any distance on the host.
Measure: TypeAlias = Literal["squares", "manhattan"] | HostTile

# The relative error allowed in one squared distance, by the dtype of the points. It is set
# against an estimate of the error that is about six standard deviations.
TOLERANCE = {"float32": 6e-6, "float64": 6e-13}
# With a larger share of suspect pairs, a float64 product is cheaper than recomputing each.
_MANY_SUSPECTS = 1 / 64
_CENTRED_ON = 32  # rows, whose mean is nearly as good a centre as that of all

# A float32 product with a short side may raise these flags though its operands and result are
# finite. OpenBLAS does so now and then with AVX-512.
quiet_product = np.errstate(invalid="ignore", over="ignore")


def distance_tile(rows: Array, columns: Array, measure: Measure) -> Array:
    """(rows, columns), where the points are. The caller bounds the size and scales the points."""
    if callable(measure):
        return measure(rows, columns)
    if measure == "manhattan":
        return manhattan_tile(rows, columns)
    return CentredRows(rows).squared_distances(columns)


@primitive(numpy="tiles_numpy")
def manhattan_tile(rows: Array, columns: Array) -> Array:
    xp, shape = namespace(rows), (rows.shape[0], columns.shape[0])
    tile = xp.zeros(shape, dtype=xp.float64, device=device_of(rows))
    for feature in range(rows.shape[1]):
        tile += xp.abs(rows[:, feature][:, None] - columns[:, feature])
    return tile


def suspect_ratio(dtype: str, n_features: int, tolerance: float) -> float:
    """Below this multiple of |x|², the expansion of |x − y|² has lost too many digits.

    |y| need not be looked at: if it is much larger than |x|, so is the distance.
    """
    return min(0.5, math.sqrt(n_features) * float(np.finfo(dtype).eps) / tolerance)


class CentredRows:
    """Squared Euclidean distances from some rows, as |x|² − 2x·y + |y|² in one matrix product.

    Both sides are centred on these rows, which makes cancellation rare when they are one
    cluster's. Pairs that cancel all the same, the *suspects*, are recomputed from their
    differences. A point may be given as a row plus an offset, where their sum would be rounded.
    """

    def __init__(self, rows: Array, offsets: Array = None, tolerance: float | None = None) -> None:
        xp, dtype = namespace(rows), dtype_name(rows)
        self._rows, self._offsets = rows, offsets
        self._tolerance = tolerance or TOLERANCE[dtype]
        some = rows[:: 1 + rows.shape[0] // _CENTRED_ON, :] - rows[0, :]
        self._centre = rows[0, :] + xp.sum(some, axis=0) / some.shape[0]  # exact if all are equal
        terms = self._terms(rows, offsets)
        centred, ones, norms = terms[:, :-2], terms[:, -2:-1], terms[:, -1:]
        self._factor = xp.concat([-2 * centred, norms, ones], axis=1)
        self.limits = norms[:, 0] * suspect_ratio(dtype, rows.shape[1], self._tolerance)

    def squared_distances(self, columns: Array, offsets: Array = None) -> Array:
        return self.corrected(self.expansion(columns, offsets), columns, offsets)

    @quiet_product
    def expansion(self, columns: Array, offsets: Array = None) -> Array:
        """(rows, columns). An entry below its row's `limits` is a suspect."""
        return self._factor @ self._terms(columns, offsets).T

    def corrected(self, tile: Array, columns: Array, offsets: Array = None) -> Array:
        """An `expansion`, which may be overwritten, with its suspects recomputed."""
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
        return replace_cells(tile, suspects, xp.concat(exact))

    def _terms(self, points: Array, offsets: Array) -> Array:
        """The rows (y, 1, |y|²), for the centred points y."""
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


@primitive(numpy="tiles_numpy")
def replace_cells(tile: Array, flat_indices: Array, values: Array) -> Array:
    """The tile, which may be overwritten, with these values at these distinct places."""
    xp, size = namespace(tile), math.prod(tile.shape)
    is_replaced = xp.reshape(scatter_add(flat_indices, None, size), tile.shape) > 0
    return xp.where(
        is_replaced, xp.reshape(scatter_add(flat_indices, values, size), tile.shape), tile
    )
