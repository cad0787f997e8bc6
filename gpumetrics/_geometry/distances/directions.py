"""Rows scaled to length 1, for cosine and correlation distances."""

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._geometry.distances.partition import every_row
from gpumetrics._geometry.distances.points import (
    map_rows,
    nonzero_or_one,
    scaled_rows,
    squared_norms,
)
from gpumetrics._runtime.dispatch import primitive

BETWEEN_DIRECTIONS = ("cosine", "correlation")

_SPLITTER = 2.0**27 + 1
_MODERATE = 2.0**300


def direction_rows(points: Array, order: Array, metric: str) -> Array:
    """Rows whose squared distances are twice their "cosine" or "correlation" distances."""
    if metric == "correlation":
        return unit_rows(centred_rows(points, order), every_row(order))
    return unit_rows(points, order)


@primitive(cuda="directions_cuda")
def unit_rows(points: Array, order: Array) -> Array:
    """`points[order]` in float64, each of length 1, or 0 if it was. Parallel rows become equal."""
    return map_rows(to_unit_length, points, order, "float64")


def moderate_rows(points: Array, order: Array) -> Array:
    """`points[order]` in float64, with each huge or tiny row scaled by a power of two."""
    rows = scaled_rows(points, order, 1.0, "float64")
    xp = namespace(rows)
    largest = xp.maximum(xp.max(rows, axis=1), -xp.min(rows, axis=1))[:, None]
    factors = xp.where(largest > _MODERATE, 1 / _MODERATE**2, xp.ones_like(largest))
    rows *= xp.where(largest < 1 / _MODERATE, _MODERATE**2, factors)
    return rows


def centred_rows(points: Array, order: Array) -> Array:
    """`moderate_rows`, each less its mean. Their cosines are the rows' correlations."""
    rows = moderate_rows(points, order)
    rows -= namespace(rows).asarray(rows[:, :1], copy=True)  # so that a constant row gives zeros
    rows -= namespace(rows).mean(rows, axis=1, keepdims=True)
    return rows


def to_unit_length(rows: Array) -> Array:
    ratios = namespace(rows).astype(rows, namespace(rows).float64)
    ratios /= _largest(ratios)
    ratios *= _inverse_lengths(ratios)
    return ratios


def unit_residuals(rows: Array) -> Array:
    """The rounding errors of `to_unit_length`, for rows from `moderate_rows`.

    Between nearly parallel rows they are a noticeable part of the distance.
    """
    largest = _largest(rows)
    ratios = rows / largest
    remainders = (rows - ratios * largest) - _product_error(ratios, largest)
    factors = _inverse_lengths(ratios)
    return _product_error(ratios, factors) + remainders / largest * factors


def _largest(rows: Array) -> Array:
    xp = namespace(rows)
    return nonzero_or_one(xp.max(xp.abs(rows), axis=1, keepdims=True))


def _inverse_lengths(rows: Array) -> Array:
    return 1 / namespace(rows).sqrt(nonzero_or_one(squared_norms(rows)))[:, None]


def _product_error(a: Array, b: Array) -> Array:
    """The exact product less the rounded one, by Dekker's split into halves."""
    a_high, b_high = (_SPLITTER * x - (_SPLITTER * x - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    return ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low
