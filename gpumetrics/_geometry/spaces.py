"""Points made ready for one distance, so that any tile of their distances is a single call.

space = space_of(X, read_distance("cosine", {}))
tile = space.tile(slice(0, 256), slice(0, 1024))
"""

import functools
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    is_sparse,
    namespace,
    to_numpy,
)
from gpumetrics._geometry.distances.directions import BETWEEN_DIRECTIONS, direction_rows
from gpumetrics._geometry.distances.points import (
    UNDERFLOW,
    Extent,
    scaled_rows,
    squared_norms,
    take_rows,
)
from gpumetrics._geometry.distances.sparse import sparse_tile, sparse_unit_rows
from gpumetrics._geometry.distances.tiles import HostTile, Measure, distance_tile
from gpumetrics._geometry.inputs import Distance, compacted, finite_extent, too_wide_a_range


class Space(NamedTuple):
    """Points whose `measure` is their distance to the power `degree`, in some unit."""

    points: Array
    measure: Measure
    degree: int = 1
    threaded: bool = True  # whether tiles may be made on several threads
    wide_range: Extent | None = None  # of X, if distances between its samples may underflow

    def tile(self, rows: slice, columns: slice) -> Array:
        """(rows, columns) float64 measures, which order as the distances do."""
        return distance_tile(self.points[rows, :], self.points[columns, :], self.measure)

    def require_resolved(self, measured: float) -> None:
        """Refuses a measure that decides a score, if it may have underflowed."""
        if self.wide_range and measured < UNDERFLOW:
            raise too_wide_a_range(self.wide_range)

    def beside_points(self, values: HostArray) -> Array:
        return values if is_sparse(self.points) else copy_beside(values, self.points)

    def select(self, rows: HostArray) -> "Space":
        return self._replace(points=take_rows(self.points, self.beside_points(rows)))


def space_of(
    X: Array, distance: Distance, order: HostArray | None = None, *, name: str = "X"
) -> Space:
    """Of `X[order]`, or all of X; with "precomputed", only of all. Raises for bad values."""
    X, metric = compacted(X, distance), distance.metric
    magnitudes, order = finite_extent(X, name), np.arange(X.shape[0]) if order is None else order
    if metric == "precomputed":
        return Space(X, _as_given)
    if not distance.has_kernels:
        points = X[order]
        return Space(points, distance.host_tile(points), threaded=distance.is_thread_safe)
    if metric in BETWEEN_DIRECTIONS:
        return _directions(X, order, str(metric))
    scale, degree = magnitudes.scale("float64"), 2 if metric == "euclidean" else 1
    wide_range = magnitudes if magnitudes.may_underflow(1 if metric == "manhattan" else 2) else None
    if is_sparse(X):
        kind = "manhattan" if metric == "manhattan" else "sqeuclidean"
        return Space(X[order] * scale, sparse_tile(kind), degree, wide_range=wide_range)
    points = scaled_rows(X, copy_beside(order, X), scale, "float64")
    measure: Measure = "manhattan" if metric == "manhattan" else "squares"
    return Space(points, measure, degree, wide_range=wide_range)


def _as_given(rows: Array, columns: Array) -> Array:
    """A copy of whole rows of a matrix of distances."""
    rows = rows.toarray() if is_sparse(rows) else rows
    return namespace(rows).astype(rows, namespace(rows).float64)


def _directions(X: Array, order: HostArray, metric: str) -> Space:
    """Between unit vectors, |u − v|² is twice the cosine distance."""
    if is_sparse(X):
        unit = sparse_unit_rows(X[order])
        squares = sparse_tile("sqeuclidean")
    else:
        unit = direction_rows(X, copy_beside(order, X), metric)
        if not namespace(unit).any(squared_norms(unit) == 0):
            return Space(unit, "squares")
        unit, squares = to_numpy(unit), functools.partial(distance_tile, measure="squares")
    return Space(unit, functools.partial(_with_zero_rows, squares))


def _with_zero_rows(squares: HostTile, rows: Array, columns: Array) -> HostArray:
    """A row of zeros is at cosine distance 1 from every other row."""
    tile = squares(rows, columns)
    zero_rows, zero_columns = (np.ravel(abs(side).sum(axis=1)) == 0 for side in (rows, columns))
    tile[zero_rows] = tile[:, zero_columns] = 2
    return tile
