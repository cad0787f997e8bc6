"""Weighted quantiles of columns, found on the device that holds them."""

import math

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._arrays.selection import take_each
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.samples import zero_unless

_WEIGHT_BITS = 61
_TIE_BITS = 52  # shares of the weight that agree in this many bits are equal, as 0.1 + 0.2 and 0.3


@primitive(numpy="quantiles_numpy")
@np.errstate(all="ignore")
def quantiles(
    values: Array, level: float, weights: Array = None, groups: Array = None, n_groups: int = 0
) -> Array:
    """Per column of (N, S) float64 values, the point with the share `level` of the weight below it.

    Where a whole interval qualifies, that is its middle; where negative weights make several
    points qualify, the lowest. NaN is left out, and a column with nothing else gives NaN.
    `weights` and `groups` are (N,). The result is ([groups,] S).
    """
    xp = namespace(values)
    if not values.shape[0]:
        shape = (values.shape[1],) if groups is None else (n_groups, values.shape[1])
        return xp.full(shape, math.nan, dtype=xp.float64, device=device_of(values))
    if weights is None and groups is None:
        bounds = sorted_bounds(values.T, level)
    else:
        units = integer_weights(values, weights, groups, n_groups)
        bounds = weighted_bounds(values.T, level, units, groups, n_groups)
    return midpoints(*bounds)[:, 0] if groups is None else midpoints(*bounds).T


def midpoints(lower: Array, upper: Array) -> Array:
    return namespace(lower).where(lower == upper, lower, lower / 2 + upper / 2)


def sorted_bounds(rows: Array, level: float) -> tuple[Array, Array]:
    """Per row, the ends of the interval that qualifies: both (S, 1)."""
    xp = namespace(rows)
    # CuPy has a radix sort for one axis only. NaN sorts last.
    rows = xp.sort(rows[0, :])[None, :] if rows.shape[0] == 1 else xp.sort(rows, axis=1)
    n = xp.astype(xp.count_nonzero(~xp.isnan(rows), axis=1), xp.float64)[:, None]
    low, high = xp.ceil(level * n) - 1, xp.minimum(xp.floor(level * n), n - 1)
    return _at(rows, xp.astype(low, xp.int64)), _at(rows, xp.astype(high, xp.int64))


def weighted_bounds(
    rows: Array, level: float, units: Array, groups: Array, n_groups: int
) -> tuple[Array, Array]:
    """As `sorted_bounds`, with `integer_weights`, and a column per group."""
    xp, device = namespace(rows), device_of(rows)
    order = _argsort(rows, stable=False)
    if groups is None:
        edges = xp.arange(2, device=device) * rows.shape[1]
    else:
        keys = xp.astype(groups, xp.int16) if n_groups < 2**15 else groups  # for a radix sort
        order = xp.take_along_axis(order, _argsort(take_each(keys, order), stable=True), axis=1)
        sizes = scatter_add(groups, None, n_groups)
        edges = xp.cumulative_sum(sizes, include_initial=True)
    rows = xp.take_along_axis(rows, order, axis=1)
    owners = None if groups is None else xp.take(groups, order[0, :])

    def running(counts: Array) -> tuple[Array, Array, Array]:
        """The sums so far, at each group's start, and per group. Wrapping around is harmless."""
        sums = xp.cumulative_sum(xp.astype(counts, xp.int64), axis=1, include_initial=True)
        at_edges = xp.take(sums, edges, axis=1)
        return sums[:, 1:], at_edges[:, :-1], at_edges[:, 1:] - at_edges[:, :-1]

    def per_sample(per_group: Array) -> Array:
        return per_group if owners is None else xp.take(per_group, owners, axis=1)

    sums, starts, totals = running(zero_unless(~xp.isnan(rows), take_each(units, order)))
    below = sums - per_sample(starts)

    def first_reaching(weight: Array) -> Array:
        weight = xp.maximum(xp.minimum(weight, totals), xp.ones_like(totals))
        reaches = below >= per_sample(weight)
        if owners is None:
            position = xp.argmax(xp.astype(reaches, xp.int8), axis=1, keepdims=True)
        else:
            so_far, at_start, _ = running(reaches)
            position = edges[:-1] + running(so_far == per_sample(at_start))[2]
        found = _at(rows, position)
        return xp.where(totals > 0, found, xp.full_like(found, math.nan))

    target, slack = level * xp.astype(totals, xp.float64), totals >> _TIE_BITS
    return (
        first_reaching(xp.astype(xp.ceil(target), xp.int64) - slack),
        first_reaching(xp.astype(xp.floor(target), xp.int64) + slack + 1),
    )


def integer_weights(values: Array, weights: Array, groups: Array, n_groups: int) -> Array:
    """Each group's weights in units so small that they fill an int64, whose sums are exact."""
    xp = namespace(values)
    if weights is None:
        return xp.ones(values.shape[0], dtype=xp.int64, device=device_of(values))
    if groups is None:
        size, total = xp.sum(xp.abs(weights)), xp.sum(weights)
    else:
        size, total = (scatter_add(groups, part, n_groups) for part in (xp.abs(weights), weights))
    scale = xp.copysign(2.0 ** xp.ceil(xp.log2(size)), total)
    scale = xp.where(total == 0, xp.full_like(scale, math.inf), scale)
    shares = weights / (scale if groups is None else xp.take(scale, groups))
    shares *= 2.0**_WEIGHT_BITS
    return xp.astype(xp.round(shares), xp.int64)


def _argsort(rows: Array, *, stable: bool) -> Array:
    xp = namespace(rows)
    if rows.shape[0] == 1:
        return xp.argsort(rows[0, :], stable=stable)[None, :]
    return xp.argsort(rows, axis=1, stable=stable)


def _at(rows: Array, positions: Array) -> Array:
    """A position outside its row gives the first value."""
    inside = (positions >= 0) & (positions < rows.shape[1])
    return namespace(rows).take_along_axis(rows, zero_unless(inside, positions), axis=1)
