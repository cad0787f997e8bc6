"""Rank areas from sorted integer keys, on several threads."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.cpu.jit import kernel
from gpumetrics._kernels.cpu.score_keys import dense_key_source, key_of, sort_all, sorted_samples
from gpumetrics._kernels.rank_areas import (
    NARROW_KEYS,
    Segments,
    as_segments,
    column_blocks,
    is_countable,
    join_columns,
)
from gpumetrics._kernels.rank_steps import Areas, Weights, ratio
from gpumetrics._kernels.samples import Samples, chunk_elements
from gpumetrics._kernels.threads import parallel_map, split

_PER_THREAD = 1 << 18
_SHORTEST_SPLIT = 1 << 11  # shorter rankings share one sort

# What `_walk` keeps per segment: sums with their rounding errors, and where the open step began.
_SUMS = ("positives", "negatives", "tp", "fp", "roc", "precision")
_FLOATS = (*_SUMS, *(f"{name}_error" for name in _SUMS), "tp_above", "fp_above")
_TALLY = np.dtype([*((name, np.float64) for name in _FLOATS), ("open_step", np.int64)], align=True)


def rank_areas(rankings: Samples, max_fpr: float | None) -> Any:
    if is_countable(rankings):
        return NotImplemented
    rows, width = rankings.true.shape
    is_plain = rankings.weights is None and rankings.n_groups <= 1
    if width == 1 or rows >= _SHORTEST_SPLIT:
        blocks, method = column_blocks(rows, width, 1), _split_areas if is_plain else _walked_areas
    else:
        blocks, method = column_blocks(rows, width, chunk_elements(rankings.pred)), _walked_areas
    parts = (as_segments(rankings.part(slice(None), block)) for block in blocks)
    return join_columns((method(part, max_fpr or 1.0) for part in parts), rankings.n_groups)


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


@kernel
def _count_keys(
    bits: HostArray, magnitude: int, sides: HostArray, weights: HostArray | None, table: HostArray
) -> None:
    for i in range(len(bits)):
        if sides[i] >= 0:
            cell = key_of(bits[i], magnitude) + NARROW_KEYS // 2
            table[sides[i], cell] += 1.0 if weights is None else weights[i]


def _split_areas(ranking: Segments, max_fpr: float) -> Areas:
    """One unweighted ranking: sort each side's keys alone, then place the positives."""
    positives, negatives = _keys_by_side(ranking.scores, np.ascontiguousarray(ranking.sides))
    sort_all([positives, negatives])
    limit = max_fpr * len(negatives)
    sums = parallel_map(
        lambda start: _place_positives(positives, negatives, start, start + _PER_THREAD, limit),
        range(0, len(positives), _PER_THREAD),
    )
    pairs, precision = (math.fsum(part[field] for part in sums) for field in range(2))
    counts = len(positives), len(negatives)
    areas = pairs / max(counts[0] * counts[1], 1), precision / max(counts[0], 1)
    return Areas(*np.array([*counts, *areas]))


def _keys_by_side(scores: HostArray, sides: HostArray) -> tuple[HostArray, HostArray]:
    bits, magnitude = dense_key_source(scores)
    parts = split(len(sides), at_least=_PER_THREAD)
    counts = np.array(parallel_map(lambda part: _count_sides(sides[part]), parts))
    positives, negatives = counts.sum(axis=0)
    starts = counts.cumsum(axis=0) - counts + [0, positives]
    keys = np.empty(positives + negatives + 1, bits.dtype)

    def fill(index: int) -> None:
        _split_keys(bits[parts[index]], magnitude, sides[parts[index]], keys, *starts[index])

    parallel_map(fill, range(len(parts)))
    return keys[:positives], keys[positives:-1]


@kernel
def _count_sides(sides: HostArray) -> tuple[int, int]:
    positives = negatives = 0
    for i in range(len(sides)):
        positives += sides[i] == 1
        negatives += sides[i] == 0
    return positives, negatives


@kernel
def _split_keys(
    bits: HostArray, magnitude: int, sides: HostArray, keys: HostArray, positive: int, negative: int
) -> None:
    """Dropped samples go to the spare last slot, so that the loop has no branch to mispredict."""
    spare = len(keys) - 1
    for i in range(len(bits)):
        is_positive, is_negative = sides[i] == 1, sides[i] == 0
        slot = spare + is_positive * (positive - spare) + is_negative * (negative - spare)
        keys[np.uint64(slot)] = key_of(bits[i], magnitude)
        positive += is_positive
        negative += is_negative


@kernel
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


@kernel
def _place_positives(
    positives: HostArray, negatives: HostArray, start: int, stop: int, limit: float
) -> tuple[float, float]:
    """Sums over positives[start:stop]: pairs won among the first `limit` negatives, precision."""
    pairs = precision = 0.0
    reached = int(np.searchsorted(negatives, positives[start]))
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


def _walked_areas(part: Segments, max_fpr: float) -> Areas:
    """Any weights and segments: one sort by score, and running sums per segment."""
    is_new, columns = sorted_samples(part.scores, [part.sides, part.weights, part.segments])
    sides, weights, segments = columns
    tallies = np.zeros(part.n_segments, _TALLY)
    _total(sides, weights, segments, tallies)
    _walk(is_new, sides, weights, segments, max_fpr, tallies)
    positives, negatives = tallies["positives"], tallies["negatives"]
    areas = ratio(tallies["roc"], negatives), ratio(tallies["precision"], positives)
    return Areas(positives, negatives, *areas)


@kernel
def _add(total: float, error: float, value: float) -> tuple[float, float]:
    """Kahan's summation: a hundred million equal weights would drift by more than 1e-9."""
    corrected = value - error
    return total + corrected, ((total + corrected) - total) - corrected


@kernel
def _total(
    sides: HostArray, weights: HostArray | None, segments: HostArray | None, tallies: HostArray
) -> None:
    for i in range(len(sides)):
        t = tallies[0 if segments is None else segments[i]]
        weight = 1.0 if weights is None else weights[i]
        gain, loss = weight * (sides[i] == 1), weight * (sides[i] == 0)
        t.positives, t.positives_error = _add(t.positives, t.positives_error, gain)
        t.negatives, t.negatives_error = _add(t.negatives, t.negatives_error, loss)


@kernel
def _walk(
    is_new: HostArray,
    sides: HostArray,
    weights: HostArray | None,
    segments: HostArray | None,
    max_fpr: float,
    tallies: HostArray,
) -> None:
    """A segment's step is closed when the segment next meets a lower score."""
    step = 0
    for i in range(len(sides)):
        step += is_new[i]
        t = tallies[0 if segments is None else segments[i]]
        if t.open_step != step:
            t.open_step = step
            _close_step(t, max_fpr)
        weight = 1.0 if weights is None else weights[i]
        t.tp, t.tp_error = _add(t.tp, t.tp_error, weight * (sides[i] == 1))
        t.fp, t.fp_error = _add(t.fp, t.fp_error, weight * (sides[i] == 0))
    for t in tallies:
        _close_step(t, max_fpr)


@kernel
def _close_step(t: Any, max_fpr: float) -> None:
    """Adds the terms of `rank_steps._terms` to one tally."""
    gain, width = t.tp - t.tp_above, t.fp - t.fp_above
    rise, room = gain, max(max_fpr * t.negatives - t.fp_above, 0.0)
    if max_fpr < 1 and width > room:
        rise, width = gain * (2 - room / width), room
    if t.positives != 0:
        t.roc, t.roc_error = _add(t.roc, t.roc_error, width * ((t.tp - rise / 2) / t.positives))
    if t.tp + t.fp != 0:
        term = gain * (t.tp / (t.tp + t.fp))
        t.precision, t.precision_error = _add(t.precision, t.precision_error, term)
    t.tp_above, t.fp_above = t.tp, t.fp
