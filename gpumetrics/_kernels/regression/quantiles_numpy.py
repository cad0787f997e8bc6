"""Quantiles by selection. In a long column, a strided sample first rules out most of the values."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._kernels.regression.quantiles import (
    integer_weights,
    midpoints,
    sorted_bounds,
    weighted_bounds,
)
from gpumetrics._runtime.threads import parallel_map

_SAMPLE_ROWS = 1 << 14
_SAMPLE_MARGIN = 0.02  # of the weight: several standard errors
_CHUNK = 1 << 17


@np.errstate(all="ignore")
def quantiles(
    values: HostArray, level: float, weights: Array = None, groups: Array = None, n_groups: int = 0
) -> Any:
    if groups is not None or not len(values):
        return NotImplemented
    if weights is None:
        width = max(1, _CHUNK // len(values))
        parts = [values.T[start : start + width] for start in range(0, values.shape[1], width)]
        bounds = np.concat(parallel_map(lambda rows: _selected_bounds(rows, level), parts), axis=1)
    elif len(values) >= 4 * _SAMPLE_ROWS and weights.min() >= 0:
        units = integer_weights(values, weights, None, 0)
        bounds = np.stack([_bracketed_bounds(row, level, units) for row in values.T], axis=1)
    else:
        return NotImplemented
    return midpoints(*bounds)[:, 0]


def _selected_bounds(rows: HostArray, level: float) -> tuple[HostArray, HostArray]:
    n = rows.shape[1]
    low, high = max(math.ceil(level * n) - 1, 0), min(math.floor(level * n), n - 1)
    if n > 2 * _CHUNK:  # then there is one row
        sample = np.sort(rows[0, :: n // _SAMPLE_ROWS])
        places = (level + np.array([-_SAMPLE_MARGIN, _SAMPLE_MARGIN])) * len(sample)
        below, near, _ = _between(rows[0], *sample.take(places.astype(int), mode="clip"))
        if below <= low and high < below + len(near) and not np.isnan(near).any():
            return _at_ranks(near[None, :], low - below, high - below)
    rows = np.array(rows, order="C")
    return sorted_bounds(rows, level) if np.isnan(rows).any() else _at_ranks(rows, low, high)


def _at_ranks(rows: HostArray, low: int, high: int) -> tuple[HostArray, HostArray]:
    """Of ranks that are equal or neighbours. Reorders the rows."""
    rows.partition(low)  # NumPy vectorises the selection of one rank, but not of two
    lower = rows[:, low, None].copy()
    return lower, lower if low == high else rows[:, high:].min(axis=1, keepdims=True)


def _bracketed_bounds(values: HostArray, level: float, units: HostArray) -> HostArray:
    """(2, 1). Sorts only the values near the sample's quantile, with each tail as one value."""

    def bounds(values: HostArray, level: float, units: HostArray) -> HostArray:
        return np.concat(weighted_bounds(values[None, :], level, units, None, 0))

    sample, its_units = (each[:: len(values) // _SAMPLE_ROWS].copy() for each in (values, units))
    low = bounds(sample, max(level - _SAMPLE_MARGIN, 0), its_units)[0, 0]
    high = bounds(sample, min(level + _SAMPLE_MARGIN, 1), its_units)[1, 0]
    below, near, rows = _between(values, low, high, units)
    tails = below, units.sum() - below - units[rows].sum()
    found = bounds(np.append(near, [-np.inf, np.inf]), level, np.append(units[rows], tails))
    return found if np.isfinite(found).all() else bounds(values, level, units)


def _between(
    values: HostArray, low: float, high: float, units: HostArray | None = None
) -> tuple[int, HostArray, HostArray]:
    """The count or the units below `low`. Then the values up to `high` and NaNs, and their rows."""

    def in_chunk(start: int) -> tuple[int, HostArray, HostArray]:
        rows = slice(start, start + _CHUNK)
        chunk = np.ascontiguousarray(values[rows])
        is_below = chunk < low
        near = np.flatnonzero(is_below == (chunk > high))
        below = np.count_nonzero(is_below) if units is None else (units[rows] * is_below).sum()
        return int(below), chunk[near], near + start

    below, near, rows = zip(*parallel_map(in_chunk, range(0, len(values), _CHUNK)), strict=True)
    return sum(below), np.concatenate(near), np.concatenate(rows)
