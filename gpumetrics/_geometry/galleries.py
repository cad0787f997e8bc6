"""The exact order of each query's nearest rows of a gallery, without a matrix of all pairs.

A matrix product gives every value with a bound on its error. Only rows that lie within that bound
of one another are then measured directly, so float32 is enough for most products.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._geometry.distances.directions import unit_rows
from gpumetrics._geometry.distances.nearest import Shortlist, in_order, reach_of, shortlists
from gpumetrics._geometry.distances.points import (
    UNDERFLOW,
    Extent,
    chunk_rows,
    scaled_rows,
    squared_norms,
    take_rows,
)
from gpumetrics._geometry.distances.tiles import quiet_product, replace_cells
from gpumetrics._geometry.inputs import too_wide_a_range
from gpumetrics._kernels.shared.scans import nonzero_indices
from gpumetrics._runtime.limits import multiplies_all_digits
from gpumetrics._runtime.threads import even_slices

_TIE = 1e-13  # values this close, relative to their size, differ by rounding alone
# Measuring one pair directly costs about as much as this many products in float64 and not float32.
_DIRECT_COST = 128
_CENTRED_ON = 64  # rows


class Ranked(NamedTuple):
    """The nearest rows of the gallery for some queries, in order, with all that tie for last."""

    rows: slice
    columns: Array
    places: Array  # int64, rising, and equal where the rows tie
    keep: Array  # false for padding


class _Product(NamedTuple):
    """The gallery's side of it."""

    factor: Array
    dtype: str


class Gallery:
    """Values are squared distances, or for "dot" negated products. The least ranks first."""

    def __init__(self, queries: Array, gallery: Array, metric: str, magnitudes: Extent) -> None:
        """With None for the gallery, each query ranks the others."""
        self._is_own, self._is_dot, xp = gallery is None, metric == "dot", namespace(queries)
        scale = 1.0 if metric == "cosine" else magnitudes.scale("float64")
        self._wide_range = (
            magnitudes if metric == "euclidean" and magnitudes.may_underflow() else None
        )
        self._unit = 1.0 if metric == "cosine" else magnitudes.scale("float32") / scale

        def prepared(points: Array) -> Array:
            rows = _every_row(points)
            return (
                unit_rows(points, rows)
                if metric == "cosine"
                else scaled_rows(points, rows, scale, "float64")
            )

        self._queries = prepared(queries)
        self._points = self._queries if gallery is None else prepared(gallery)
        if metric == "cosine":
            self._queries, self._points = _with_zero_rows_apart(self._queries, self._points)
        some = self._points[:: 1 + self._points.shape[0] // _CENTRED_ON, :]
        self._centre = xp.sort(some, axis=0)[some.shape[0] // 2, :]
        self._longest = math.sqrt(float(xp.max(squared_norms(self._points)))) * self._unit
        self.size = self._points.shape[0] - self._is_own

    @functools.cached_property
    def _narrow(self) -> _Product:
        return self._product("float32")

    @functools.cached_property
    def _wide(self) -> _Product:
        return self._product("float64")

    def _product(self, dtype: str) -> _Product:
        xp, points = namespace(self._points), self._points
        parts = (
            self._terms(points[rows, :])
            for rows in even_slices(points.shape[0], chunk_rows(points))
        )
        return _Product(xp.concat([xp.astype(each, getattr(xp, dtype)) for each in parts]), dtype)

    def _terms(self, rows: Array) -> Array:
        """For distances the rows (y, 1, |y|²), of the centred points y."""
        if self._is_dot:
            return rows * self._unit
        xp, centred = namespace(rows), (rows - self._centre) * self._unit
        norms = squared_norms(centred)[:, None]
        return xp.concat([centred, xp.ones_like(norms), norms], axis=1)

    def ranked(self, rows: slice, depth: int) -> Iterator[Ranked]:
        """At least the first `depth` places of these queries."""
        xp, depth = namespace(self._points), min(depth, self.size) + self._is_own
        if multiplies_all_digits(self._points) and depth * _DIRECT_COST <= self.size:
            tile, is_listed, margins = self._screened(rows, depth, self._narrow)
            if xp.count_nonzero(is_listed) * _DIRECT_COST <= 4 * math.prod(tile.shape):
                return self._resolved(rows.start, tile, is_listed, margins)
        return self._resolved(rows.start, *self._screened(rows, depth, self._wide))

    @quiet_product
    def _screened(
        self, rows: slice, depth: int, product: _Product
    ) -> tuple[Array, Array, "_Margins"]:
        xp, terms = namespace(self._points), self._terms(self._queries[rows, :])
        limits, features = np.finfo(product.dtype), terms.shape[1]
        # Twice the worst error of a sum of that many products, with the rounding of their factors.
        error = (features + 8) * float(limits.eps) + 2 * _TIE
        if self._is_dot:
            factor, sizes = -terms, xp.sqrt(squared_norms(terms))[:, None] * self._longest
            margins = _Margins(error * sizes + features * float(limits.tiny) * 2.0**50, 0.0)
        else:  # the error grows with (|x| + |y|)², which is at most 8 |x|² + 2 |x − y|²
            factor = xp.concat([-2 * terms[:, :-2], terms[:, -1:], terms[:, -2:-1]], axis=1)
            margins = _Margins(8 * error * terms[:, -1:] + features * float(limits.tiny), 3 * error)
        tile = xp.astype(factor, product.factor.dtype) @ product.factor.T
        reach = xp.astype(reach_of(tile, depth), xp.float64)
        return tile, tile <= xp.astype(reach + 1.01 * margins.at(reach), tile.dtype), margins

    def _resolved(
        self, first: int, tile: Array, is_listed: Array, margins: "_Margins"
    ) -> Iterator[Ranked]:
        xp = namespace(tile)
        for listed in shortlists(tile, is_listed):
            own = margins._replace(fixed=margins.fixed[listed.rows, :])
            rows = slice(first + listed.rows.start, first + listed.rows.stop)
            queries = xp.arange(rows.start, rows.stop, device=device_of(tile))[:, None]
            columns, values = listed.columns, listed.values
            keep = values < math.inf
            with np.errstate(invalid="ignore"):  # between two pads
                is_close = keep[:, 1:] & (values[:, 1:] - values[:, :-1] <= own.at(values[:, :-1]))
                is_tied = is_close
                if xp.any(is_close):
                    edge = xp.zeros_like(keep[:, :1])
                    is_unsure = xp.concat([edge, is_close], axis=1) | xp.concat(
                        [is_close, edge], axis=1
                    )
                    columns, is_tied = self._measured(
                        listed._replace(rows=rows), is_unsure, is_close
                    )
            places = xp.cumulative_sum(xp.astype(~is_tied, xp.int64), axis=1, include_initial=True)
            keep = keep & (columns != queries) if self._is_own else keep
            yield Ranked(rows, columns, xp.where(keep, places, xp.iinfo(xp.int64).max), keep)

    def _measured(
        self, listed: Shortlist, is_unsure: Array, is_close: Array
    ) -> tuple[Array, Array]:
        """The columns in their exact order, and which of them tie with the one before."""
        xp, width = namespace(listed.values), listed.values.shape[1]
        cells = nonzero_indices(xp.reshape(is_unsure, (-1,)))
        rows, columns = (
            cells // width + listed.rows.start,
            xp.take(xp.reshape(listed.columns, (-1,)), cells),
        )
        parts = even_slices(cells.shape[0], chunk_rows(self._points))
        exact = xp.concat([self._directly(rows[part], columns[part]) for part in parts])
        # Each is within its margin of the product's value, and so stays among its close ones.
        values = replace_cells(listed.values / self._unit**2, cells, exact)
        _, columns, values = in_order(listed._replace(values=values))
        gaps = values[:, 1:] - values[:, :-1]
        return columns, is_close & (gaps <= _TIE * xp.abs(values[:, 1:]))

    def _directly(self, rows: Array, columns: Array) -> Array:
        xp, queries, points = (
            namespace(rows),
            take_rows(self._queries, rows),
            take_rows(self._points, columns),
        )
        if self._is_dot:
            return -xp.sum(queries * points, axis=1)
        squares = squared_norms(differences := queries - points)
        if self._wide_range and xp.any((squares < UNDERFLOW) & xp.any(differences != 0, axis=1)):
            raise too_wide_a_range(self._wide_range)
        return squares


class _Margins(NamedTuple):
    """By how much two values of a product must differ for their order to be sure."""

    fixed: Array  # (rows, 1)
    relative: float

    def at(self, values: Array) -> Array:
        return self.fixed + self.relative * namespace(values).abs(values)


def _every_row(points: Array) -> Array:
    xp = namespace(points)
    return xp.arange(points.shape[0], dtype=xp.int64, device=device_of(points))


def _with_zero_rows_apart(queries: Array, points: Array) -> tuple[Array, Array]:
    """A row of zeros is at cosine distance 1 from all, so each side's get an axis of their own."""
    xp = namespace(points)
    ours, theirs = (
        xp.astype(squared_norms(each) == 0, xp.float64)[:, None] for each in (queries, points)
    )
    if not (xp.any(ours > 0) or xp.any(theirs > 0)):
        return queries, points
    return xp.concat([queries, ours, 0 * ours], axis=1), xp.concat(
        [points, 0 * theirs, theirs], axis=1
    )
