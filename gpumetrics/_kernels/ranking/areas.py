"""The areas under the ROC and precision-recall curves of many rankings at once.

Here a Samples holds one ranking per entry of a row and per group. `true` holds int8 sides, `pred`
is (N, 1, S), weights are finite float64, and there is no mask.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, namespace, plain_booleans
from gpumetrics._kernels.ranking.host_steps import counted_steps
from gpumetrics._kernels.ranking.steps import (
    Areas,
    Weights,
    ratio,
    segment_areas,
    sort_into_steps,
    step_areas,
)
from gpumetrics._kernels.shared.keys import bit_width, descending_keys
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.samples import Samples, chunk_elements

NARROW_KEYS = 1 << 16
SEGMENT_SPAN = 1 << 32  # a segment's 32-bit keys are centred on its multiple
_SEARCHED = 1 << 12  # rows


class Segments(NamedTuple):
    """Rankings as 1-D arrays. Entry s of group g is segment `g * S + s`."""

    scores: Array
    sides: Array
    weights: Array
    segments: Array  # int64; None if there is only one
    n_segments: int


def as_segments(rankings: Samples) -> Segments:
    xp, (rows, width) = namespace(rankings.true), rankings.true.shape
    n_segments, segments = max(rankings.n_groups, 1) * width, None
    if n_segments > 1:
        segments = xp.arange(width, dtype=xp.int64, device=device_of(rankings.true))
        if rankings.groups is not None:
            segments = xp.astype(rankings.groups, xp.int64, copy=False) * width + segments
        segments = xp.broadcast_to(segments, (rows, width))
    arrays = rankings.pred, rankings.true, rankings.weights, segments
    scores, sides, weights, segments = (
        None if array is None else xp.reshape(array, (-1,)) for array in arrays
    )
    return Segments(scores, sides, weights, segments, n_segments)


def column_blocks(rows: int, width: int, elements: int) -> list[slice]:
    """Runs of columns with about this many elements, and at least one column."""
    step = max(1, elements // max(rows, 1))
    return [slice(start, min(start + step, width)) for start in range(0, width, step)]


def join_columns(blocks: Iterable[Areas], n_groups: int) -> Array:
    """The result of `rank_areas`, from the flat Areas of blocks of columns."""
    parts = list(blocks)
    xp, shape = namespace(parts[0].roc), (len(Areas._fields), max(n_groups, 1), -1)
    return side_by_side([xp.reshape(xp.stack(part), shape) for part in parts])


def side_by_side(blocks: list[Array]) -> Array:
    """One result of `rank_areas` from those of blocks of columns."""
    return blocks[0] if len(blocks) == 1 else namespace(blocks[0]).concat(blocks, axis=2)


def areas_of_counts(positives: Array, negatives: Array, pairs: Array, precisions: Array) -> Areas:
    """From the pairs that the positives win, and the sum of the precision at each."""
    roc = ratio(pairs, positives * negatives)
    return Areas(positives, negatives, roc, ratio(precisions, positives))


def is_countable(rankings: Samples) -> bool:
    """Whether a histogram over every possible score beats a sort."""
    rows, width = rankings.true.shape
    is_single = width == 1 and rankings.n_groups <= 1
    return is_single and bit_width(rankings.pred) <= 16 and rows >= NARROW_KEYS // 16


@primitive(numba="areas_numba", cuda="areas_cuda", gain=Gain(nanoseconds=50, compile_seconds=3))
def rank_areas(rankings: Samples, max_fpr: float | None) -> Array:
    """The fields of Areas as (4, G, S) float64; G is 1 without groups. May wait for the device."""
    if is_countable(rankings):
        return join_columns([step_areas(count_narrow_scores(rankings), max_fpr)], 1)
    rows, width = rankings.true.shape
    is_plain = rankings.weights is None and rankings.groups is None and max_fpr is None
    if is_plain and width == 1 and rows <= _SEARCHED and isinstance(rankings.pred, np.ndarray):
        return _searched_areas(rankings.pred[:, 0, 0], rankings.true[:, 0])
    blocks = column_blocks(rows, width, chunk_elements(rankings.pred))
    parts = (as_segments(rankings.part(slice(None), block)) for block in blocks)
    return join_columns((_sorted_areas(part, max_fpr) for part in parts), rankings.n_groups)


def _searched_areas(scores: HostArray, sides: HostArray) -> HostArray:
    """Places each positive among the negatives, in far fewer NumPy calls than steps take."""
    scores = plain_booleans(scores)  # NumPy sorts them by their bytes
    positives, negatives = scores.compress(sides == 1), scores.compress(sides == 0)
    positives.sort()
    negatives.sort()
    below, up_to = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    true = len(positives) - positives.searchsorted(positives)
    precisions = (true / (true + (len(negatives) - below))).sum()
    sums = len(positives), len(negatives), (below + up_to).sum() / 2, precisions
    return np.array(areas_of_counts(*np.array(sums).reshape(-1, 1, 1)))


def _sorted_areas(part: Segments, max_fpr: float | None) -> Areas:
    if part.segments is None and part.weights is None and isinstance(part.scores, np.ndarray):
        return step_areas(counted_steps(part.scores, part.sides)[1], max_fpr)
    steps = sort_into_steps(part.scores, part.segments)
    weights = steps.weigh(part.sides, part.weights)
    if part.segments is None:
        return step_areas(weights, max_fpr)
    segments = namespace(part.scores).take(part.segments, steps.leaders)
    weighted = part.weights is not None
    return segment_areas(weights, segments, part.n_segments, max_fpr, weighted=weighted)


@primitive(numba="areas_numba")
def count_narrow_scores(ranking: Samples) -> Weights:
    """One ranking of scores of at most 16 bits, as a step for each of their NARROW_KEYS keys."""
    xp = namespace(ranking.true)
    scores, sides, weights, _, _ = as_segments(ranking)
    side_starts = (xp.astype(sides, xp.int32) + 1) * NARROW_KEYS + NARROW_KEYS // 2
    cells = side_starts + xp.astype(descending_keys(scores), xp.int32)
    table = xp.astype(scatter_add(cells, weights, 3 * NARROW_KEYS), xp.float64)
    return Weights(table[2 * NARROW_KEYS :], table[NARROW_KEYS : 2 * NARROW_KEYS])
