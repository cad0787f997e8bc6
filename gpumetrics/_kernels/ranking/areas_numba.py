"""Rank areas from sorted integer keys, on several threads."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.areas import (
    NARROW_KEYS,
    SEGMENT_SPAN,
    Segments,
    areas_of_counts,
    as_segments,
    column_blocks,
    is_countable,
    join_columns,
)
from gpumetrics._kernels.ranking.radix_sort_numba import radix_sorted
from gpumetrics._kernels.ranking.steps import Areas, Weights
from gpumetrics._kernels.ranking.walk_numba import walked_areas
from gpumetrics._kernels.shared.keys import bit_width
from gpumetrics._kernels.shared.keys_numba import dense_key_source, key_of
from gpumetrics._runtime.jit import lean_kernel, subroutine
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.samples import Samples, chunk_elements

_PER_THREAD = 1 << 18
_SORTED_ALONE = 1 << 13  # shorter columns share one sort


def rank_areas(rankings: Samples, max_fpr: float | None) -> Any:
    if is_countable(rankings):
        return NotImplemented
    rows, width = rankings.true.shape
    blocks = column_blocks(
        rows, width, 1 if rows >= _SORTED_ALONE else chunk_elements(rankings.pred)
    )
    parts = (as_segments(rankings.part(slice(None), block)) for block in blocks)
    return join_columns((_areas(part, max_fpr or 1.0) for part in parts), rankings.n_groups)


def _areas(part: Segments, max_fpr: float) -> Areas:
    if part.weights is not None or (part.segments is not None and bit_width(part.scores) > 32):
        return walked_areas(part, max_fpr)
    # Each side's keys are sorted alone, with the segment in their upper half.
    positives, negatives = map(radix_sorted, _keys_by_side(part))
    if part.segments is None:
        sums = _sums_of_one(positives, negatives, max_fpr)
    else:
        sums = _sums_by_segment(positives, negatives, part.n_segments, max_fpr)
    return areas_of_counts(*sums)


def count_narrow_scores(ranking: Samples) -> Weights:
    part = as_segments(ranking)

    def count(rows: slice) -> HostArray:
        table = np.zeros((2, NARROW_KEYS))
        weights = None if part.weights is None else np.ascontiguousarray(part.weights[rows])
        sides = np.ascontiguousarray(part.sides[rows])
        _count_keys(*dense_key_source(part.scores[rows]), sides, weights, table)
        return table

    table = np.sum(parallel_map(count, split(len(part.sides), at_least=_PER_THREAD)), axis=0)
    return Weights(table[1], table[0])


@lean_kernel
def _count_keys(
    bits: HostArray, magnitude: int, sides: HostArray, weights: HostArray | None, table: HostArray
) -> None:
    for i in range(len(bits)):
        if sides[i] >= 0:
            cell = key_of(bits[i], magnitude) + NARROW_KEYS // 2
            table[sides[i], cell] += 1.0 if weights is None else weights[i]


def _sums_of_one(positives: HostArray, negatives: HostArray, max_fpr: float) -> HostArray:
    limit = max_fpr * len(negatives)

    def place(start: int) -> tuple[float, float]:
        reached = negatives.searchsorted(positives[start])
        return _place_positives(positives, negatives, start, start + _PER_THREAD, reached, limit)

    parts = parallel_map(place, range(0, len(positives), _PER_THREAD))
    return np.array([len(positives), len(negatives), *np.sum([(0, 0), *parts], axis=0)], float)


def _sums_by_segment(
    positives: HostArray, negatives: HostArray, n_segments: int, max_fpr: float
) -> HostArray:
    first_keys = np.arange(n_segments + 1) * SEGMENT_SPAN - SEGMENT_SPAN // 2
    starts = np.stack([side.searchsorted(first_keys) for side in (positives, negatives)])
    sums = np.zeros((4, n_segments))
    sums[:2] = np.diff(starts)
    parallel_map(
        lambda run: _place_segments(
            positives, negatives, starts, run.start, run.stop, max_fpr, sums
        ),
        split(n_segments, at_least=1 + n_segments * _PER_THREAD // (1 + len(positives))),
    )
    return sums


def _keys_by_side(part: Segments) -> tuple[HostArray, HostArray]:
    (bits, magnitude), sides = dense_key_source(part.scores), np.ascontiguousarray(part.sides)
    runs = split(len(sides), at_least=_PER_THREAD)
    counts = np.array(parallel_map(lambda run: _count_sides(sides[run]), runs))
    positives, negatives = counts.sum(axis=0)
    starts = counts.cumsum(axis=0) - counts + [0, positives]
    keys = np.empty(positives + negatives + 1, bits.dtype if part.segments is None else np.int64)

    def fill(index: int) -> None:
        run = runs[index]
        segments = None if part.segments is None else np.ascontiguousarray(part.segments[run])
        _split_keys(bits[run], magnitude, sides[run], segments, keys, *starts[index])

    parallel_map(fill, range(len(runs)))
    return keys[:positives], keys[positives:-1]


@lean_kernel
def _count_sides(sides: HostArray) -> tuple[int, int]:
    positives = negatives = 0
    for i in range(len(sides)):
        positives += sides[i] == 1
        negatives += sides[i] == 0
    return positives, negatives


@lean_kernel
def _split_keys(
    bits: HostArray,
    magnitude: int,
    sides: HostArray,
    segments: HostArray | None,
    keys: HostArray,
    positive: int,
    negative: int,
) -> None:
    """Dropped samples go to the spare last slot, so that the loop has no branch to mispredict."""
    spare = len(keys) - 1
    for i in range(len(bits)):
        is_positive, is_negative = sides[i] == 1, sides[i] == 0
        slot = spare + is_positive * (positive - spare) + is_negative * (negative - spare)
        offset = 0 if segments is None else segments[i] * SEGMENT_SPAN
        keys[np.uint64(slot)] = offset + key_of(bits[i], magnitude)
        positive += is_positive
        negative += is_negative


@subroutine
def _skip_through(keys: HostArray, start: int, key: int) -> int:
    """The end of the sorted keys that are at most `key`, four at a time to spare branches."""
    while start + 4 <= len(keys):
        passed = 0
        for offset in range(4):
            passed += keys[np.uint64(start + offset)] <= key
        start += passed
        if passed < 4:
            return start
    while start < len(keys) and keys[start] <= key:
        start += 1
    return start


@lean_kernel
def _place_positives(
    positives: HostArray, negatives: HostArray, start: int, stop: int, reached: int, limit: float
) -> tuple[float, float]:
    """Sums over positives[start:stop]: pairs won among the first `limit` negatives, precision.

    So many negatives as `reached` come before the first of them.
    """
    pairs = precision = 0.0
    stop = min(stop, len(positives))
    above, lowest = reached, positives[start]
    while start < stop:
        key = positives[start]
        if key > lowest:  # else key - 1 might wrap
            above = _skip_through(negatives, reached, key - 1)
        reached = _skip_through(negatives, above, key)
        end = _skip_through(positives, start + 1, key)
        won = limit - (above + reached) / 2
        if reached > limit:
            won = (limit - above) ** 2 / (2 * (reached - above)) if above < limit else 0.0
        count = min(end, stop) - start
        pairs += count * won
        precision += count * (end / (end + reached))
        start = end
    return pairs, precision


@lean_kernel
def _place_segments(
    positives: HostArray,
    negatives: HostArray,
    starts: HostArray,
    first: int,
    stop: int,
    max_fpr: float,
    sums: HostArray,
) -> None:
    zero: Any = np.int64(0)  # a literal would be compiled for
    for segment in range(first, stop):
        own = positives[starts[0, segment] : starts[0, segment + 1]]
        rivals = negatives[starts[1, segment] : starts[1, segment + 1]]
        if len(own):
            reached = _skip_through(rivals, zero, own[0] - 1)  # keys of segments never wrap
            limit = max_fpr * len(rivals)
            pairs, precision = _place_positives(own, rivals, zero, len(own), reached, limit)
            sums[2, segment], sums[3, segment] = pairs, precision
