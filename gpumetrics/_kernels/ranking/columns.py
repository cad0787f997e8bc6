"""A matrix of scores in which each column is a ranking, in each group of rows."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, namespace, to_numpy
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.ranking.areas import column_blocks, rank_areas, side_by_side
from gpumetrics._kernels.ranking.log_odds import OtherClasses, log_odds, reduce_other_classes
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._runtime.threads import map_parts
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless

R = TypeVar("R")

_CHUNKS_PER_BLOCK = 8
_ENTRIES_PER_POSITIVE = 8


@dataclasses.dataclass(eq=False)
class Columns:
    scores: Array  # (N, columns)
    labels: Array  # (N, 1) or (N, columns); negative where dropped
    weights: Array  # (N,) or None, like the next
    groups: Array
    n_groups: int
    positive: int | None  # the positive label; None if it is each column's index
    logits: bool  # the columns rank by their log-odds
    is_binary: bool  # no label is above 1

    @property
    def n_segments(self) -> int:
        """Column c of group g is segment `g * columns + c`."""
        return max(self.n_groups, 1) * int(self.scores.shape[1])

    def has_positive(self) -> Array:
        """Per entry of `labels`, flat: whether it makes one of the scores a positive."""
        marks = self.labels >= 0 if self.positive is None else self.labels == self.positive
        return namespace(marks).reshape(marks, (-1,))

    def are_few(self, positives: int) -> bool:
        """Whether to sort the positives alone, and count the negatives between them."""
        rows, width = self.scores.shape
        return bool(0 < positives * _ENTRIES_PER_POSITIVE <= rows * width)

    def map_columns(self, function: Callable[[Samples], R]) -> list[R]:
        """`function` of the rankings of each block of columns."""
        others, (rows, width) = self.other_classes(), self.scores.shape
        return self.map_blocks(lambda block: function(self.rankings(block, others)), rows, width)

    def map_blocks(self, function: Callable[[slice], R], length: int, count: int) -> list[R]:
        blocks = column_blocks(length, count, _CHUNKS_PER_BLOCK * chunk_elements(self.scores))
        return map_parts(self.scores, function, blocks)

    def other_classes(self) -> OtherClasses | None:
        return reduce_other_classes(self.scores) if self.logits else None

    def ranked_scores(self, columns: slice, others: OtherClasses | None) -> Array:
        scores = self.scores[:, columns]
        return scores if others is None else log_odds(scores, others)

    def rankings(self, columns: slice, others: OtherClasses | None) -> Samples:
        return self.as_samples(self._sides(columns), self.ranked_scores(columns, others))

    def as_samples(self, true: Array, scores: Array) -> Samples:
        """With one entry per column of `scores`."""
        spread, weights, groups = namespace(scores).broadcast_to, self.weights, self.groups
        weights = None if weights is None else spread(weights[:, None], scores.shape)
        groups = None if groups is None else spread(groups[:, None], scores.shape)
        return Samples(true, scores[:, None, :], weights, None, groups, self.n_groups)

    def _sides(self, columns: slice) -> Array:
        xp, labels, positive = namespace(self.labels), self.labels, self.positive
        if positive is None:
            indices = xp.arange(self.scores.shape[1], dtype=labels.dtype, device=device_of(labels))
            is_positive = labels == indices[columns]
        else:
            labels = labels[:, columns]
            if self.is_binary and positive in (0, 1):
                return labels if positive else labels ^ xp.astype(labels >= 0, labels.dtype)
            is_positive = xp.astype(labels, xp.int32) == positive
        return xp.astype(is_positive, xp.int8) - xp.astype(labels < 0, xp.int8)


@primitive(
    numba="few_positives_numba",
    cuda="few_positives_cuda",
    gain=Gain(nanoseconds=100, compile_seconds=4),
)
def column_areas(scores: Array, columns: Columns, max_fpr: float | None) -> Array:
    """As `rank_areas`, for `columns` of these scores. The overrides need positives to be few."""
    return side_by_side(columns.map_columns(lambda rankings: rank_areas(rankings, max_fpr)))


@primitive(cuda="columns_cuda")
def largest_sum_error(scores: Array, labels: Array) -> float:
    """How far from 1 the sum of a row is at most, among those whose (N, 1) label is not dropped."""
    xp = namespace(scores)
    with np.errstate(all="ignore"):  # a dropped row may hold anything
        sums = xp.sum(scores, axis=1, dtype=xp.float64)
    errors = zero_unless(labels[:, 0] >= 0, xp.abs(sums - 1))
    return float(xp.max(errors)) if errors.shape[0] else 0


@primitive(cuda="columns_cuda")
def occurring_labels(labels: Array, n_classes: int) -> HostArray:
    """Whether each class is among the 2-D labels. Waits for the device."""
    xp = namespace(labels)
    return to_numpy(scatter_add(xp.astype(labels, xp.int64) + 1, None, n_classes + 1))[1:] > 0
