"""One tile of distances, reduced row by row.

Floats that are not negative order as their bits do, and only a minimum of integers runs in SIMD.
"""

import math

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.neighbours import (
    FAR,
    IGNORED_BITS,
    Finding,
    Pairs,
    pair_tile,
)
from gpumetrics._geometry.distances.sums_numba import fill_directly
from gpumetrics._geometry.distances.tiles import Measure
from gpumetrics._runtime.jit import kernel, summing_kernel

_FEW_FEATURES = 24  # up to here, differences are faster than a matrix product
_DEPTH = 8  # features whose differences are added up in registers
_WIDTH = 128  # columns whose features stay in the fastest cache
_FAR_BITS = int(np.float64(FAR).view(np.int64))
_NO_EDGE = np.iinfo(np.int64).max
# Smaller terms of a sum that is at least 1 are dropped, before they turn subnormal and slow.
_NEGLIGIBLE = 2.0**-100


def extremes(points: HostArray, pairs: Pairs, measure: Measure) -> Finding:
    tile, begins, ends = _tile(points, pairs, measure)
    found = np.empty((2, len(tile)))
    _find_extremes(tile.view(np.int64), begins, ends, found.view(np.int64))
    return tuple(found[:, None])


def core_sums(points: HostArray, pairs: Pairs, measure: Measure, power: float) -> Finding:
    tile, begins, ends = _tile(points, pairs, measure)
    found = np.empty((2, len(tile)))
    _sum_core_terms(tile, begins, ends, float(power), found)
    return tuple(found[:, None])


def lightest_edges(
    points: HostArray, pairs: Pairs, measure: Measure, cores: HostArray, groups: HostArray
) -> Finding:
    tile, begins, ends = _tile(points, pairs, measure)
    found = np.full((4, len(tile)), FAR)
    _find_edges(tile, begins, ends, pairs.rows, pairs.columns.start, cores, groups, found)
    return tuple(found[:, None])


def _tile(points: HostArray, pairs: Pairs, measure: Measure) -> tuple[HostArray, ...]:
    """The distances, and each row's range in them."""
    columns = pairs.columns
    if measure == "manhattan" or (measure == "squares" and points.shape[1] <= _FEW_FEATURES):
        tile = np.empty((len(pairs.rows), columns.stop - columns.start))
        fill = fill_directly if points.shape[1] <= _DEPTH // 2 else _fill_in_blocks
        fill(tile, points[pairs.rows], points[columns], measure == "squares")
    else:
        tile = pair_tile(points, pairs, measure)
    return tile, pairs.begins - columns.start, pairs.ends - columns.start


@summing_kernel
def _fill_in_blocks(tile: HostArray, rows: HostArray, columns: HostArray, squared: bool) -> None:
    """`fill_directly`, with the features padded by zeros to whole blocks."""
    n_features, features = rows.shape[1], np.empty((_DEPTH, _WIDTH))
    padded = np.zeros((len(rows), n_features + _DEPTH))
    for i in range(len(rows)):
        for feature in range(n_features):
            padded[i, feature] = rows[i, feature]
    for start in range(0, len(columns), _WIDTH):
        width = min(_WIDTH, len(columns) - start)
        for first in range(0, n_features, _DEPTH):
            features.fill(0)
            for feature in range(min(_DEPTH, n_features - first)):
                for j in range(width):
                    features[feature, j] = columns[start + j, first + feature]
            for i in range(len(rows)):
                sums, x = tile[i, start : start + width], padded[i, first:]
                held = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
                for j in range(width):
                    total = sums[j] if first else 0.0
                    for feature in range(_DEPTH):
                        gap = held[feature] - features[feature, j]
                        total += gap * gap if squared else abs(gap)
                    sums[j] = total


@kernel
def _find_extremes(bits: HostArray, begins: HostArray, ends: HostArray, found: HostArray) -> None:
    for i in range(len(bits)):
        row, least, greatest = bits[i, begins[i] : ends[i]], _FAR_BITS, 0
        for j in range(len(row)):
            least, greatest = min(least, row[j]), max(greatest, row[j])
        found[0, i], found[1, i] = least, greatest


@summing_kernel
def _sum_core_terms(
    tile: HostArray, begins: HostArray, ends: HostArray, power: float, found: HostArray
) -> None:
    """Overwrites the tile. Powers are taken by squaring, a whole row at a time."""
    bits, found_bits, scratch = tile.view(np.int64), found.view(np.int64), np.empty(tile.shape[1])
    exponent = int(power) if power == int(power) else int(2 * power)
    floor = _NEGLIGIBLE ** (1 / power)
    for i in range(len(tile)):
        row, row_bits, least = tile[i, begins[i] : ends[i]], bits[i, begins[i] : ends[i]], _FAR_BITS
        for j in range(len(row)):
            least = min(least, row_bits[j] if row_bits[j] else _FAR_BITS)
        found_bits[0, i] = least
        nearest = found[0, i]
        for j in range(len(row)):
            ratio = nearest / row[j]
            row[j] = ratio if (ratio >= floor) & (ratio <= 1) else 0.0
        if exponent != power:
            for j in range(len(row)):
                row[j] = math.sqrt(row[j])
        found[1, i] = _sum_of_powers(row, exponent, scratch)


@summing_kernel
def _sum_of_powers(bases: HostArray, exponent: int, terms: HostArray) -> float:
    """Overwrites both arrays."""
    terms[: len(bases)] = 1
    while exponent > 1:
        if exponent & 1:
            for j in range(len(bases)):
                terms[j] *= bases[j]
        for j in range(len(bases)):
            bases[j] *= bases[j]
        exponent >>= 1
    total = 0.0
    for j in range(len(bases)):
        total += terms[j] * bases[j]
    return total


@kernel
def _tie_key(bits: int) -> int:
    return (bits + (1 << IGNORED_BITS - 1)) >> IGNORED_BITS


@kernel
def _find_edges(
    tile: HostArray,
    begins: HostArray,
    ends: HostArray,
    rows: HostArray,
    first_column: int,
    cores: HostArray,
    groups: HostArray,
    found: HostArray,
) -> None:
    """A pass over each row for the least weight, then the least lower core, then the distance."""
    bits, core_bits = tile.view(np.int64), cores.view(np.int64)
    for i, point in enumerate(rows):
        row, first = bits[i, begins[i] : ends[i]], first_column + begins[i]
        their_cores, their_groups, group = core_bits[first:], groups[first:], groups[point]
        least = _FAR_BITS
        for j in range(len(row)):
            weight = max(row[j], their_cores[j])
            least = min(least, weight if their_groups[j] != group else _FAR_BITS)
        if least == _FAR_BITS:
            continue
        tied, lower = _tie_key(max(least, core_bits[point])), _FAR_BITS
        for j in range(len(row)):
            is_tied = (_tie_key(max(row[j], their_cores[j])) <= tied) & (their_groups[j] != group)
            lower = min(lower, their_cores[j] if is_tied else _FAR_BITS)
        # If the point's own core is the lower one, all of its edges are still tied.
        tied_core = _tie_key(lower) if _tie_key(lower) < _tie_key(core_bits[point]) else _NO_EDGE
        best = _NO_EDGE
        for j in range(len(row)):
            is_tied = (_tie_key(max(row[j], their_cores[j])) <= tied) & (their_groups[j] != group)
            is_tied &= _tie_key(their_cores[j]) <= tied_core
            # The bits that a key ignores make room for the column.
            best = min(best, _tie_key(row[j]) << IGNORED_BITS | j if is_tied else _NO_EDGE)
        j = best & (1 << IGNORED_BITS) - 1
        distance = tile[i, begins[i] + j]
        found[0, i] = max(distance, cores[point], cores[first + j])
        found[1, i] = min(cores[point], cores[first + j])
        found[2, i], found[3, i] = distance, first + j
