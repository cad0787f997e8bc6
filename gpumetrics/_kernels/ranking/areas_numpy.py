"""Areas from one sort, and two passes over blocks of the sorted samples, all on threads.

The first pass finds the weight above each block, and the second adds up the terms of its steps.
A short ranking is searched instead, and a long one of 16-bit scores is counted.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._kernels.ranking.areas import FlatRankings, areas_by_blocks
from gpumetrics._kernels.ranking.steps import Areas, Weights, area_terms, ratio, step_areas
from gpumetrics._kernels.shared.keys import descending_keys, falling_order
from gpumetrics._kernels.shared.keys_numpy import (
    blocks_of_whole_runs,
    falling_flags,
    gather,
)
from gpumetrics._runtime.threads import even_slices, parallel_map
from gpumetrics._state.samples import Samples

_SMALL = 1 << 12  # scores; with so few, the number of NumPy calls is what takes time
_NARROW_KEYS = 1 << 16
_COUNTED_FROM = 1 << 17  # rows
_COUNTED_AT_ONCE = 1 << 20


class SortedBlock(NamedTuple):
    """Sorted samples that end with a whole step, and hold parts of one or more segments."""

    is_new: HostArray  # whether the sample starts a step
    is_positive: HostArray
    weights: Array  # or None
    segments: HostArray
    starts: HostArray  # of each of those segments, within the block


# From a block, and the (2, its segments) weights above it and in all: as `sum_terms`.
TermSums: TypeAlias = Callable[[SortedBlock, HostArray, HostArray], HostArray]


def rank_areas(rankings: Samples, max_fpr: float | None) -> Any:
    return find_areas(rankings, max_fpr, functools.partial(sum_terms, max_fpr=max_fpr))


def find_areas(rankings: Samples, max_fpr: float | None, terms_of: TermSums) -> Any:
    rows, width = rankings.true.shape
    if rows * width <= _SMALL:
        is_plain = rankings.weights is None and rankings.groups is None and max_fpr is None
        if not is_plain or width > 1:
            return NotImplemented
        return _searched_areas(rankings.pred[:, 0, 0], rankings.true[:, 0])

    def areas_of(part: FlatRankings) -> Areas:
        if part.segments is None and part.scores.itemsize <= 2 and rows >= _COUNTED_FROM:
            return step_areas(_count_scores(part), max_fpr)
        return _sorted_areas(part, terms_of)

    return areas_by_blocks(rankings, areas_of)


def _searched_areas(scores: HostArray, sides: HostArray) -> HostArray:
    """Finds each positive among the sorted negatives, in few NumPy calls."""
    scores = comparable(scores)  # NumPy sorts booleans by their bytes, and can misorder float16
    positives, negatives = scores.compress(sides == 1), scores.compress(sides == 0)
    positives.sort()
    negatives.sort()
    p, n = len(positives), len(negatives)
    below, up_to = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    tp = p - positives.searchsorted(positives)
    roc = (below + up_to).sum() / max(2 * p * n, 1)
    precision = (tp / (tp + (n - below))).sum() / max(p, 1)
    return np.array([p, n, roc, precision]).reshape(-1, 1, 1)


def _count_scores(ranking: FlatRankings) -> Weights:
    """One ranking of scores of at most 16 bits, as a step for each possible key."""

    def count(rows: slice) -> HostArray:
        side_starts = ranking.sides[rows] * np.int32(_NARROW_KEYS) + 3 * _NARROW_KEYS // 2
        cells = side_starts + descending_keys(ranking.scores[rows])
        weights = None if ranking.weights is None else ranking.weights[rows]
        return np.bincount(cells, weights, 3 * _NARROW_KEYS)

    tables = parallel_map(count, even_slices(len(ranking.sides), _COUNTED_AT_ONCE))
    _, negative, positive = sum(tables, np.zeros(3 * _NARROW_KEYS)).reshape(3, -1)
    return Weights(positive, negative)


def _sorted_areas(rankings: FlatRankings, terms_of: TermSums) -> Areas:
    blocks = _sort_into_blocks(_counted_only(rankings))
    totals, sums = np.zeros((2, 2, rankings.n_segments))
    above = []
    for block, own in zip(blocks, parallel_map(_total_weights, blocks), strict=True):
        above.append(totals[:, block.segments])
        totals[:, block.segments] += own
    terms = parallel_map(
        lambda i: terms_of(blocks[i], above[i], totals[:, blocks[i].segments]),
        range(len(blocks)),
    )
    for block, own in zip(blocks, terms, strict=True):
        sums[:, block.segments] += own
    roc, precision = ratio(sums, totals[::-1])
    return Areas(totals[0], totals[1], roc, precision)


def _counted_only(rankings: FlatRankings) -> FlatRankings:
    if rankings.sides.min(initial=0) >= 0:
        return rankings
    kept = np.flatnonzero(rankings.sides >= 0)
    scores, sides, weights, segments = (
        None if array is None else array[kept] for array in rankings[:4]
    )
    return FlatRankings(scores, sides, weights, segments, rankings.n_segments)


def _sort_into_blocks(rankings: FlatRankings) -> list[SortedBlock]:
    scores, sides, weights, segments, n_segments = rankings
    if weights is None:
        is_positive, is_new = falling_flags(scores, segments, sides == 1)
    else:
        order, is_new = falling_order(scores, segments)
        is_positive, weights = gather(sides == 1, order), gather(weights, order)
    sizes = [len(scores)] if segments is None else np.bincount(segments, minlength=n_segments)
    present = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[present]

    def block(rows: slice) -> SortedBlock:
        own = slice(starts.searchsorted(rows.start, "right") - 1, starts.searchsorted(rows.stop))
        own_weights = None if weights is None else weights[rows]
        own_starts = np.maximum(starts[own] - rows.start, 0)
        return SortedBlock(is_new[rows], is_positive[rows], own_weights, present[own], own_starts)

    return list(map(block, blocks_of_whole_runs(is_new)))


def _total_weights(block: SortedBlock) -> HostArray:
    """(2, segments of the block): of the positives and of the negatives."""
    if block.weights is not None:
        totals = np.add.reduceat(_weights_by_side(block), block.starts)
        return np.array([totals.real, totals.imag])
    if len(block.starts) == 1:
        positives = np.array([np.count_nonzero(block.is_positive)])
    else:
        positives = np.add.reduceat(block.is_positive, block.starts, dtype=np.int64)
    return np.array([positives, _lengths(block.starts, len(block.is_new)) - positives])


def _weights_by_side(block: SortedBlock) -> HostArray:
    """The positives' as the real part and the negatives' as the imaginary: one sum serves both."""
    by_side = np.empty(len(block.is_new), complex)
    np.multiply(block.weights, block.is_positive, out=by_side.real)
    np.subtract(block.weights, by_side.real, out=by_side.imag)
    return by_side


def _lengths(starts: HostArray, stop: int) -> HostArray:
    return np.concatenate([starts[1:], [stop]]) - starts


def sum_terms(
    block: SortedBlock, above: HostArray, totals: HostArray, max_fpr: float | None = None
) -> HostArray:
    """(2, segments of the block): the sums of both `area_terms`."""
    edges = np.flatnonzero(np.concatenate([block.is_new, [True]]))
    firsts = edges.searchsorted(block.starts)  # the first step of each segment

    def per_step(per_segment: HostArray) -> HostArray:
        if len(firsts) == 1:
            return per_segment
        return per_segment.repeat(_lengths(firsts, len(edges) - 1), axis=1)

    if block.weights is None:
        running = np.empty((2, len(edges)))
        running[0] = _running_count(block.is_positive).take(edges)
        np.subtract(edges, running[0], out=running[1])
        steps, reached = running[:, 1:] - running[:, :-1], running[:, 1:]
        above = above - running[:, firsts]  # counts are exact, so one sum serves all segments
    else:
        steps, reached = _weigh_steps(block, edges, firsts)
    reached += per_step(above)
    terms = area_terms(Weights(*steps), Weights(*reached), Weights(*per_step(totals)), max_fpr)
    return np.array([np.add.reduceat(term, firsts) for term in terms])


def _running_count(flags: HostArray) -> HostArray:
    """From 0. NumPy holds the GIL through a running sum that casts, or that is in place."""
    counts = np.zeros(len(flags) + 1, np.int32 if len(flags) < 2**31 else np.int64)
    np.add.accumulate(flags.astype(counts.dtype), dtype=counts.dtype, out=counts[1:])
    return counts


def _weigh_steps(
    block: SortedBlock, edges: HostArray, firsts: HostArray
) -> tuple[HostArray, HostArray]:
    """(2, steps) weights, and their running sums.

    Those start again in each segment, or a heavy one would swamp a light one after it.
    """
    steps = _weights_by_side(block)
    if len(edges) <= len(steps):  # some scores are tied
        steps = np.add.reduceat(steps, edges[:-1])
    reached = np.empty_like(steps)
    for start, stop in itertools.pairwise([*firsts.tolist(), len(steps)]):
        np.add.accumulate(steps[start:stop], out=reached[start:stop])
    return np.array([steps.real, steps.imag]), np.array([reached.real, reached.imag])
