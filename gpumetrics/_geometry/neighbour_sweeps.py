"""Points under one distance, and sweeps over pairs of them, a bounded tile at a time."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    is_cupy,
    is_sparse,
    namespace,
    to_numpy,
)
from gpumetrics._geometry.cluster_distances import compacted, finite_extent
from gpumetrics._geometry.distances import host_distances
from gpumetrics._geometry.distances.directions import centred_rows, unit_rows
from gpumetrics._geometry.distances.neighbours import Finding, Measure, Pairs
from gpumetrics._geometry.distances.partition import cut
from gpumetrics._geometry.distances.points import (
    UNDERFLOW,
    Extent,
    map_beside,
    scaled_rows,
    squared_norms,
    take_rows,
)
from gpumetrics._geometry.distances.sparse import sparse_tile, sparse_unit_rows
from gpumetrics._geometry.distances.tiles import CentredRows
from gpumetrics._geometry.inputs import Distance, too_wide_a_range
from gpumetrics._runtime.dispatch import Primitive
from gpumetrics._runtime.progress import Advance
from gpumetrics._runtime.threads import even_slices, worker_count


class TileShape(NamedTuple):
    rows: int
    columns: int
    operations: int  # pairs × features


_HOST = TileShape(rows=256, columns=1 << 10, operations=1 << 30)
_CUPY = TileShape(rows=1 << 13, columns=1 << 20, operations=1 << 34)  # one launch
_OTHER = TileShape(rows=1 << 11, columns=1 << 11, operations=1 << 32)

_PAIR_COST = 32  # of reducing a pair, in features
_TILES_PER_WORKER = 16  # between two reports of progress


class Space(NamedTuple):
    """Points whose `measure` is their distance to the power `degree`, in some unit."""

    points: Array
    measure: Measure
    degree: int = 1
    threaded: bool = True
    wide_range: Extent | None = None  # of X, if distances between its samples may underflow

    def require_resolved(self, measured: float) -> None:
        if self.wide_range and measured < UNDERFLOW:
            raise too_wide_a_range(self.wide_range)

    def context(self, values: HostArray) -> Array:
        return values if is_sparse(self.points) else copy_beside(values, self.points)

    def select(self, rows: HostArray) -> "Space":
        points = self.points
        chosen = points[rows] if is_sparse(points) else take_rows(points, self.context(rows))
        return self._replace(points=chosen)

    def sweep(
        self,
        search: Primitive[Any, Finding],
        merge: Callable[..., Finding],
        pairs: Pairs,
        advance: Advance,
        *arguments: object,
    ) -> HostArray:
        """(fields, rows): what `search` finds for each row. No row's range may be empty."""
        total = pairs.size
        search_tile = search.for_work(total >> 6)  # Numba pays by pairs, not by points

        def of_tile(tile: tuple[int, Pairs]) -> tuple[int, HostArray]:
            finding = search_tile(self.points, tile[1], self.measure, *arguments)
            return tile[0], np.stack([to_numpy(field) for field in finding])

        on_threads = self.threaded and self._is_on_host()
        tiles, strips = self._tiles(pairs), dict[int, HostArray]()
        at_once = _TILES_PER_WORKER * worker_count() if on_threads else 1
        while step := list(itertools.islice(tiles, at_once)):
            found = map_beside(pairs.rows if on_threads else None, of_tile, step)
            for strip, group in itertools.groupby(found, operator.itemgetter(0)):
                earlier = [strips[strip]] if strip in strips else []
                parts = np.concatenate([*earlier, *(part for _, part in group)], axis=1)
                strips[strip] = parts if parts.shape[1] == 1 else np.stack(merge(*parts))
            advance(sum(tile.size for _, tile in step) / total)
        return np.concatenate(list(strips.values()), axis=2)[:, 0]

    def _is_on_host(self) -> bool:
        return isinstance(self.points, np.ndarray) or is_sparse(self.points)

    def _tiles(self, pairs: Pairs) -> Iterator[tuple[int, Pairs]]:
        """Each with the number of its strip of rows. Strips end where the rows' ranges move on."""
        shape = _HOST if self._is_on_host() else _CUPY if is_cupy(self.points) else _OTHER
        features = 0 if is_sparse(self.points) else self.points.shape[1]
        width = min(shape.columns, shape.operations // shape.rows // (features + _PAIR_COST))
        moves = np.flatnonzero(np.diff(pairs.ends, prepend=-1, append=-1))
        for number, span in enumerate(cut(moves, shape.rows)):
            strip = pairs.select(span.rows)
            first, last = strip.columns.start, strip.columns.stop
            for window in even_slices(last - first, width):
                yield number, strip.within(first + window.start, first + window.stop)


def space_of(X: Array, distance: Distance, arrange: Callable[[Array], HostArray]) -> Space:
    """Of the rows of X that `arrange` lists, once it is known to be valid."""
    metric, options = distance
    if is_sparse(X):
        X = X.tocsr() if callable(metric) else compacted(X, distance)
    magnitudes, order = finite_extent(X), arrange(X)
    if callable(metric):  # which may not be safe to call from several threads
        return Space(X[order], host_distances.callable_tile(metric, options), threaded=False)
    if not distance.has_kernels:
        return Space(points := X[order], host_distances.named_tile(metric, options, points))
    if metric == "cosine":
        return _directions(X, order)
    if metric == "correlation":
        centred = centred_rows(X, copy_beside(order, X))
        return _directions(centred, np.arange(len(order)))
    scale, degree = magnitudes.scale("float64"), 2 if metric == "euclidean" else 1
    wide_range = magnitudes if magnitudes.may_underflow(1 if metric == "manhattan" else 2) else None
    if is_sparse(X):
        name = "manhattan" if metric == "manhattan" else "sqeuclidean"
        return Space(X[order] * scale, sparse_tile(name), degree, wide_range=wide_range)
    points = scaled_rows(X, copy_beside(order, X), scale, "float64")
    measure: Measure = "manhattan" if metric == "manhattan" else "squares"
    return Space(points, measure, degree, wide_range=wide_range)


def _directions(X: Array, order: HostArray) -> Space:
    """Between unit vectors, |u − v|² is twice the cosine distance."""
    if is_sparse(X):
        unit = sparse_unit_rows(X[order])
        squares = sparse_tile("sqeuclidean")
    else:
        unit = unit_rows(X, copy_beside(order, X))
        if not namespace(unit).any(squared_norms(unit) == 0):
            return Space(unit, "squares")
        unit, squares = to_numpy(unit), lambda a, b: CentredRows(a).squared_distances(b)
    return Space(unit, functools.partial(_with_zero_rows, squares))


def _with_zero_rows(squares: host_distances.Tile, rows: Array, columns: Array) -> HostArray:
    """A row of zeros is at cosine distance 1 from every other row."""
    tile = squares(rows, columns)
    zero_rows, zero_columns = (np.ravel(abs(side).sum(axis=1)) == 0 for side in (rows, columns))
    tile[zero_rows] = tile[:, zero_columns] = 2
    return tile
