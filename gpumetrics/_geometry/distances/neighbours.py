"""Searches in which each point reduces its distances to a range of the others, for Dunn and DBCV.

A search gives a `Finding`: float64 arrays of shape (parts, rows), with a result for each part of
the range. Its `merge_` function reduces the parts to one, and the portable body is that function
with each pair as a part. All distances are float64, since a rounding can change a spanning tree.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, device_of, namespace
from gpumetrics._geometry.distances.points import take_rows
from gpumetrics._geometry.distances.tiles import Measure, distance_tile
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._runtime.threads import even_slices
from gpumetrics._state.samples import zero_unless

# Where nothing was found. It is above every distance, and finite so that arithmetic gives no NaN.
FAR = 2.0**1000
# Edges are compared without their last bits, so that rounding does not decide a tie.
IGNORED_BITS = 20
# A function such as 1 − cos, in float32, can fall this far below 0.
_ROUNDING = 1e-6
_MOST_PAIRS = 1 << 22  # in one tile of the portable code

Finding: TypeAlias = tuple[Array, ...]


class Pairs(NamedTuple):
    """Each of `rows` with the points from its begin up to its end. All three are sorted."""

    rows: HostArray
    begins: HostArray
    ends: HostArray

    @property
    def columns(self) -> slice:
        return slice(int(self.begins[0]), int(self.ends[-1]))

    @property
    def size(self) -> int:
        return int((self.ends - self.begins).sum())

    def nonempty(self) -> "Pairs":
        return self.select(self.begins < self.ends)

    def select(self, rows: slice | HostArray) -> "Pairs":
        return Pairs(*(field[rows] for field in self))

    def within(self, first: int, last: int) -> "Pairs":
        return Pairs(self.rows, self.begins.clip(first, last), self.ends.clip(first, last))


def _in_strips(find: Callable[..., Finding]) -> Callable[..., Finding]:
    """Bounds the tile of a portable body, which gets a whole launch's pairs if a kernel fails."""

    @functools.wraps(find)
    def in_strips(points: Array, pairs: Pairs, *rest: Any, **options: Any) -> Finding:
        height = max(1, _MOST_PAIRS // (pairs.columns.stop - pairs.columns.start))
        if height >= len(pairs.rows):
            return find(points, pairs, *rest, **options)
        # The first and the last row join every strip, whose own ranges may all be empty.
        strips = [
            find(points, pairs.select(np.r_[0, rows, -1]), *rest, **options)
            for rows in even_slices(len(pairs.rows), height)
        ]
        xp, fields = namespace(strips[0][0]), zip(*strips, strict=True)
        return tuple(xp.concat([part[:, 1:-1] for part in field], axis=1) for field in fields)

    return in_strips


# An element is 64 pairs.
_SEARCH = Gain(nanoseconds=400, compile_seconds=1.5, elements=lambda _, pairs, *__: pairs.size >> 6)


@primitive(numba="neighbours_numba", cuda="neighbours_cuda", gain=_SEARCH)
@_in_strips
def extremes(points: Array, pairs: Pairs, measure: Measure) -> Finding:
    """The least and the greatest distance."""
    tile = pair_tile(points, pairs, measure)
    is_paired = _is_paired(pairs, tile)
    return merge_extremes(_far_unless(is_paired, tile).T, zero_unless(is_paired, tile).T)


def merge_extremes(least: Array, greatest: Array) -> Finding:
    return _least(least), namespace(greatest).max(greatest, axis=0, keepdims=True)


@primitive(numba="neighbours_numba", cuda="neighbours_cuda", gain=_SEARCH)
@_in_strips
def core_sums(points: Array, pairs: Pairs, measure: Measure, power: float) -> Finding:
    """The least distance, and the sum of (that / distance) ** power, of the distances above 0.

    These give the core distance. Every term is at most 1, where the plain powers would overflow.
    Twice `power` is an integer.
    """
    tile = pair_tile(points, pairs, measure)
    counts = _paired_and(tile > 0, pairs)
    return merge_core_sums(_far_unless(counts, tile).T, counts.T, power=power)


def merge_core_sums(nearest: Array, sums: Array, *, power: float) -> Finding:
    xp, least = namespace(nearest), _least(nearest)
    terms = xp.astype(sums, xp.float64, copy=False) * (least / nearest) ** power
    return least, xp.sum(terms, axis=0, keepdims=True)


@primitive(numba="neighbours_numba", cuda="neighbours_cuda", gain=_SEARCH)
@_in_strips
def lightest_edges(
    points: Array, pairs: Pairs, measure: Measure, cores: Array, groups: Array
) -> Finding:
    """The weight, lower core distance, length and far end of the lightest edge to another group.

    An edge's weight is the mutual reachability: the largest of its length and the core distances
    of its ends. Edges are ordered by the four fields in turn.
    """
    tile = pair_tile(points, pairs, measure)
    xp, rows, columns = namespace(tile), copy_beside(pairs.rows, tile), pairs.columns
    leads_out = _paired_and(xp.take(groups, rows)[:, None] != groups[columns], pairs)
    row_cores = xp.take(cores, rows)[:, None]
    weight = xp.maximum(xp.maximum(tile, cores[columns]), row_cores)
    lower_cores = xp.minimum(cores[columns], row_cores)
    ends = xp.astype(_column_indices(pairs, tile), xp.float64)
    return merge_edges(_far_unless(leads_out, weight).T, lower_cores.T, tile.T, ends[:, None])


def merge_edges(weight: Array, *tie_breakers: Array) -> Finding:
    found, values = [_least(weight)], weight
    for field in tie_breakers:
        values = _far_unless(values <= _last_tied(found[-1]), field)
        found.append(_least(values))
    return tuple(found)


def tie_keys(values: Array) -> Array:
    """The values rounded by IGNORED_BITS, with Veltkamp's split."""
    split = values * (2.0**IGNORED_BITS + 1)
    return split - (split - values)


def _last_tied(values: Array) -> Array:
    """The largest values that round to the same keys."""
    xp, keys = namespace(values), tie_keys(values)
    return keys + (xp.nextafter(keys, 2 * keys) - keys) * 2.0 ** (IGNORED_BITS - 1)


def pair_tile(points: Array, pairs: Pairs, measure: Measure) -> Array:
    """(rows, columns). A point's distance to itself is exactly 0."""
    columns = points[pairs.columns, :]
    if not callable(measure):
        return distance_tile(take_rows(points, copy_beside(pairs.rows, points)), columns, measure)
    tile = measure(points[pairs.rows], columns)
    (inside,) = np.nonzero((pairs.rows >= pairs.begins[0]) & (pairs.rows < pairs.ends[-1]))
    tile[inside, pairs.rows[inside] - pairs.begins[0]] = 0
    if not (tile.min() > -_ROUNDING and tile.max() < FAR):
        raise ValueError(
            "metric gives NaN, infinity or a negative distance for some samples of X. "
            "Drop them, or choose a distance that is defined for them."
        )
    return np.abs(tile, dtype=np.float64, order="C")  # the kernels order by bits, so no -0.0


def _column_indices(pairs: Pairs, like: Array) -> Array:
    columns = pairs.columns
    return namespace(like).arange(columns.start, columns.stop, device=device_of(like))


def _is_paired(pairs: Pairs, like: Array) -> Array:
    """(rows, columns); None if all are."""
    if pairs.begins[0] == pairs.begins[-1] and pairs.ends[0] == pairs.ends[-1]:
        return None
    begins, ends = (copy_beside(each[:, None], like) for each in (pairs.begins, pairs.ends))
    columns = _column_indices(pairs, like)
    return (begins <= columns) & (columns < ends)


def _paired_and(holds: Array, pairs: Pairs) -> Array:
    is_paired = _is_paired(pairs, holds)
    return holds if is_paired is None else holds & is_paired


def _far_unless(keep: Array, values: Array) -> Array:
    xp = namespace(values)
    return values if keep is None else xp.where(keep, values, xp.full_like(values[:1, :1], FAR))


def _least(values: Array) -> Array:
    return namespace(values).min(values, axis=0, keepdims=True)
