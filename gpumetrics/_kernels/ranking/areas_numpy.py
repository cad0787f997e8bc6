"""Areas from one sort, and two passes over blocks of the sorted samples, all on threads.

The first pass finds the weight above each block, and the second adds up the terms of its steps.
"""

import itertools
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray, plain_booleans
from gpumetrics._kernels.ranking.areas import FlatRankings, areas_by_blocks
from gpumetrics._kernels.ranking.steps import Areas, Weights, area_terms, ratio
from gpumetrics._kernels.shared.keys_numpy import (
    blocks_of_whole_runs,
    falling_flags,
    falling_order,
    gather,
)
from gpumetrics._runtime.threads import parallel_map
from gpumetrics._state.samples import Samples

_SEARCHED_UP_TO = 1 << 12  # rows


class _Block(NamedTuple):
    """Sorted samples that end with a whole step, and hold parts of one or more segments."""

    is_new: HostArray  # whether the sample starts a step
    is_positive: HostArray
    weights: HostArray | None
    segments: HostArray
    starts: HostArray  # of each of those segments, within the block


def rank_areas(rankings: Samples, max_fpr: float | None) -> HostArray:
    rows, width = rankings.true.shape
    is_plain = rankings.weights is None and rankings.groups is None and max_fpr is None
    if is_plain and width == 1 and rows <= _SEARCHED_UP_TO:
        return _searched_areas(rankings.pred[:, 0, 0], rankings.true[:, 0])
    return areas_by_blocks(rankings, lambda part: _sorted_areas(part, max_fpr))


def _searched_areas(scores: HostArray, sides: HostArray) -> HostArray:
    """Finds each positive among the sorted negatives, in few NumPy calls."""
    scores = plain_booleans(scores)  # NumPy sorts them by their bytes
    positives, negatives = scores.compress(sides == 1), scores.compress(sides == 0)
    positives.sort()
    negatives.sort()
    p, n = len(positives), len(negatives)
    below, up_to = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    tp = p - positives.searchsorted(positives)
    roc = (below + up_to).sum() / max(2 * p * n, 1)
    precision = (tp / (tp + (n - below))).sum() / max(p, 1)
    return np.array([p, n, roc, precision]).reshape(-1, 1, 1)


def _sorted_areas(rankings: FlatRankings, max_fpr: float | None) -> Areas:
    blocks = _sort_into_blocks(_counted_only(rankings))
    totals, sums = np.zeros((2, 2, rankings.n_segments))
    above = []
    for block, own in zip(blocks, parallel_map(_total_weights, blocks), strict=True):
        above.append(totals[:, block.segments])
        totals[:, block.segments] += own
    terms = parallel_map(
        lambda i: _sum_terms(blocks[i], above[i], totals[:, blocks[i].segments], max_fpr),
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


def _sort_into_blocks(rankings: FlatRankings) -> list[_Block]:
    scores, sides, weights, segments, n_segments = rankings
    if weights is None:
        is_positive, is_new = falling_flags(scores, segments, sides == 1)
    else:
        order, is_new = falling_order(scores, segments)
        is_positive, weights = gather(sides == 1, order), gather(weights, order)
    sizes = [len(scores)] if segments is None else np.bincount(segments, minlength=n_segments)
    present = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[present]

    def block(rows: slice) -> _Block:
        own = slice(starts.searchsorted(rows.start, "right") - 1, starts.searchsorted(rows.stop))
        own_weights = None if weights is None else weights[rows]
        own_starts = np.maximum(starts[own] - rows.start, 0)
        return _Block(is_new[rows], is_positive[rows], own_weights, present[own], own_starts)

    return list(map(block, blocks_of_whole_runs(is_new)))


def _total_weights(block: _Block) -> HostArray:
    """(2, segments of the block): of the positives and of the negatives."""
    if block.weights is not None:
        return np.add.reduceat(_weights_by_side(block), block.starts, axis=1)
    positives = np.add.reduceat(block.is_positive, block.starts, dtype=np.int64)
    return np.array([positives, _lengths(block.starts, len(block.is_new)) - positives])


def _weights_by_side(block: _Block) -> HostArray:
    by_side = np.empty((2, len(block.is_new)))
    np.multiply(block.weights, block.is_positive, out=by_side[0])
    np.subtract(block.weights, by_side[0], out=by_side[1])
    return by_side


def _lengths(starts: HostArray, stop: int) -> HostArray:
    return np.concatenate([starts[1:], [stop]]) - starts


def _sum_terms(
    block: _Block, above: HostArray, totals: HostArray, max_fpr: float | None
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
        running[0] = np.cumulative_sum(block.is_positive, include_initial=True).take(edges)
        np.subtract(edges, running[0], out=running[1])
        steps, reached = running[:, 1:] - running[:, :-1], running[:, 1:]
        above = above - running[:, firsts]  # counts are exact, so one sum serves all segments
    else:
        steps = _weights_by_side(block)
        if len(edges) <= len(block.is_new):  # some scores are tied
            steps = np.add.reduceat(steps, edges[:-1], axis=1)
        reached = _running_weights(steps, firsts)
    reached += per_step(above)
    terms = area_terms(Weights(*steps), Weights(*reached), Weights(*per_step(totals)), max_fpr)
    return np.array([np.add.reduceat(term, firsts) for term in terms])


def _running_weights(steps: HostArray, firsts: HostArray) -> HostArray:
    """From 0 in each segment, since in one long sum a heavy segment would swamp a light one."""
    both = np.empty(steps.shape[1], complex)  # two sums in the time of one
    both.real, both.imag = steps
    for start, stop in itertools.pairwise([*firsts.tolist(), len(both)]):
        np.add.accumulate(own := both[start:stop], out=own)
    return np.array([both.real, both.imag])
