"""Kept samples, arranged into the rankings that a curve or an average asks for."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    dtype_name,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import InputOptions, Layout
from gpumetrics._kernels.core.samples import Samples, chunk_elements, zero_unless
from gpumetrics._kernels.core.scatter import scatter_add
from gpumetrics._kernels.core.threads import parallel_map
from gpumetrics._kernels.ranking.areas import column_blocks, pair_wins, rank_areas, side_by_side
from gpumetrics._kernels.ranking.curves import Curve, trace_curve
from gpumetrics._kernels.ranking.keys import bits_of
from gpumetrics._kernels.ranking.steps import DROPPED, Areas, ratio
from gpumetrics._kernels.scores.log_odds import Rivals, find_rivals, log_odds
from gpumetrics._statistics.ranking import RankedAreas, WantedAreas, by_column

R = TypeVar("R")

_ALL = slice(None)
_CHUNKS_PER_BLOCK = 8


class ScoreTable(NamedTuple):
    scores: Array  # (N, columns)
    labels: Array  # (N, 1) or (N, columns); negative where dropped
    weights: Array  # (N,) or None, like the next
    groups: Array
    n_groups: int
    positive: int | None  # the positive label; None if it is each column's index
    counted: HostArray  # (columns,): those that an average covers
    logits: bool  # the columns rank by their log-odds
    is_binary: bool = False  # no label is above 1

    def occurring(self, n_classes: int) -> HostArray:
        xp = namespace(self.labels)
        counts = scatter_add(xp.astype(self.labels, xp.int64) + 1, None, n_classes + 1)
        return to_numpy(counts)[1:] > 0

    def one_class(self, column: int) -> "ScoreTable":
        if column >= self.scores.shape[1]:
            raise ValueError("pos_label is not the class of any column of y_score.")
        scores = self._scores(slice(column, column + 1), self._rivals())
        return self._replace(scores=scores, positive=column, logits=False)

    def require_probabilities(self) -> None:
        xp = namespace(self.scores)
        with np.errstate(all="ignore"):  # a dropped row may hold anything
            sums = xp.sum(self.scores, axis=1, dtype=xp.float64)
        errors = zero_unless(self.labels[:, 0] >= 0, xp.abs(sums - 1))
        worst = float(xp.max(errors)) if errors.shape[0] else 0
        if worst > 1e-5 and worst > _rounding_of(self.scores):
            raise ValueError(
                f"The rows of y_score must be probabilities, but one's sum is {worst:.3g} away "
                "from 1. For logits, use gpumetrics.evaluate with predictions='logits'."
            )

    def curve(self) -> Curve:
        if self.groups is not None:
            raise ValueError("A curve cannot be computed per group. Call it on each group's rows.")
        curve = trace_curve(self.pooled())
        if not curve.thresholds.shape[0]:
            raise ValueError("No sample counts, so there is no curve: all are masked or ignored.")
        return curve

    def areas(self, wanted: WantedAreas, layout: Layout, options: InputOptions) -> RankedAreas:
        if self.scores.shape[1] == 1 or wanted.average == "micro":
            areas = rank_areas(self.pooled(), wanted.max_fpr)
            return RankedAreas(self._on_host(areas), None, is_single=True)
        if wanted.average == "samples":
            return self._row_areas(wanted.max_fpr)
        if wanted.multi_class == "ovo" and self.positive is None:
            return self._pair_areas(wanted.average)
        blocks = self.map_columns(lambda rankings: rank_areas(rankings, wanted.max_fpr))
        areas = self._on_host(side_by_side(blocks))
        return by_column(areas, wanted, self.counted, layout, options)

    def pooled(self) -> Samples:
        """All columns as one ranking."""
        xp, whole = namespace(self.scores), self._rankings(_ALL, self._rivals())
        if self.scores.shape[1] == 1:
            return whole
        sides, weights, groups = (
            None if array is None else xp.reshape(array, (-1, 1))
            for array in (self._counted_only(whole.true), whole.weights, whole.groups)
        )
        scores = xp.reshape(whole.pred, (-1, 1, 1))
        return Samples(sides, scores, weights, None, groups, self.n_groups)

    def map_columns(self, function: Callable[[Samples], R]) -> list[R]:
        """`function` of the rankings of each block of columns."""
        rivals, (rows, width) = self._rivals(), self.scores.shape
        return self._map_blocks(lambda block: function(self._rankings(block, rivals)), rows, width)

    def _map_blocks(self, function: Callable[[slice], R], length: int, count: int) -> list[R]:
        blocks = column_blocks(length, count, _CHUNKS_PER_BLOCK * chunk_elements(self.scores))
        is_host = isinstance(self.scores, np.ndarray)
        return parallel_map(function, blocks) if is_host else list(map(function, blocks))

    def _rivals(self) -> Rivals | None:
        return find_rivals(self.scores) if self.logits else None

    def _scores(self, columns: slice, rivals: Rivals | None) -> Array:
        scores = self.scores[:, columns]
        return scores if rivals is None else log_odds(scores, rivals)

    def _sides(self, columns: slice) -> Array:
        xp, labels, positive = namespace(self.labels), self.labels, self.positive
        if positive is None:
            indices = xp.arange(self.scores.shape[1], dtype=labels.dtype, device=device_of(labels))
            is_positive = labels == indices[columns]
        else:
            labels = labels[:, columns]
            if self.is_binary and positive == 1:
                return labels
            is_positive = xp.astype(labels, xp.int32) == positive
        return xp.astype(is_positive, xp.int8) - xp.astype(labels < 0, xp.int8)

    def _counted_only(self, sides: Array) -> Array:
        if self.counted.all():
            return sides
        xp = namespace(sides)
        return xp.where(copy_beside(self.counted, sides), sides, xp.full_like(sides, DROPPED))

    def _rankings(self, columns: slice, rivals: Rivals | None) -> Samples:
        xp, sides = namespace(self.scores), self._sides(columns)
        weights, groups = (
            None if array is None else xp.broadcast_to(array[:, None], sides.shape)
            for array in (self.weights, self.groups)
        )
        scores = self._scores(columns, rivals)[:, None, :]
        return Samples(sides, scores, weights, None, groups, self.n_groups)

    def _on_host(self, areas: Array) -> Areas:
        """From (4, G, rankings) on the device."""
        fields = to_numpy(areas)
        return Areas(*(fields[:, 0] if self.groups is None else fields))

    def _group_of_rows(self) -> Array:
        xp = namespace(self.labels)
        if self.groups is None:
            return xp.zeros_like(self.labels[:, 0], dtype=xp.int64)
        return xp.astype(self.groups, xp.int64)

    def _row_areas(self, max_fpr: float | None) -> RankedAreas:
        """Each row is a ranking. The mean row of each kind stands for them all on the host."""
        xp, (rows, width) = namespace(self.scores), self.scores.shape
        if not rows:
            return self._no_areas()
        whole = self._rankings(_ALL, self._rivals())
        across = Samples(self._counted_only(whole.true).T, whole.pred[:, 0, :].T[:, None, :])
        blocks = self._map_blocks(
            lambda block: rank_areas(across.part(_ALL, block), max_fpr), width, rows
        )
        areas = Areas(*xp.unstack(side_by_side(blocks)[:, 0, :]))
        shares = xp.astype(areas.positives + areas.negatives > 0, xp.float64)
        shares = shares if self.weights is None else shares * self.weights
        # The kinds are rows with both sides, with no positives, and with no negatives.
        kinds = xp.astype(areas.positives == 0, xp.int64)
        kinds = kinds + 2 * xp.astype((areas.negatives == 0) & (kinds == 0), xp.int64)
        cells, shape = 3 * self._group_of_rows() + kinds, (max(self.n_groups, 1), 3)
        totals = scatter_add(cells, shares, 3 * shape[0])
        means = (ratio(scatter_add(cells, shares * field, 3 * shape[0]), totals) for field in areas)
        summary = self._on_host(xp.stack([xp.reshape(mean, shape) for mean in means]))
        return with_shares(summary, to_numpy(totals).reshape(summary.roc.shape))

    def _no_areas(self) -> RankedAreas:
        nothing = np.zeros(1 if self.groups is None else (self.n_groups, 1))
        return RankedAreas(Areas(nothing, nothing, nothing, nothing), None, is_single=True)

    def _pair_areas(self, average: str | None) -> RankedAreas:
        """Each ordered pair of classes is a ranking, by the first one's column."""
        xp, width = namespace(self.scores), self.scores.shape[1]
        blocks = self.map_columns(lambda rankings: pair_wins(rankings, self.labels, width))
        wins = to_numpy(xp.concat(blocks, axis=1))
        # Against its own class, n samples win n²/2 times.
        counts = np.sqrt(2 * np.diagonal(wins, axis1=1, axis2=2))
        positives, negatives = np.broadcast_arrays(counts[:, :, None], counts[:, None, :])
        shares = (positives * negatives > 0) * (1 - np.eye(width))
        shares = shares * (positives + negatives) if average == "weighted" else shares
        roc = ratio(wins, positives * negatives)
        shape = (-1,) if self.groups is None else (self.n_groups, -1)
        fields = positives, negatives, roc, np.full_like(roc, np.nan)
        return with_shares(Areas(*(each.reshape(shape) for each in fields)), shares.reshape(shape))


def with_shares(areas: Areas, shares: HostArray) -> RankedAreas:
    """For rankings of which those with no share are placeholders, and not undefined."""
    positives, negatives = (np.where(shares == 0, 1, side) for side in areas[:2])
    return RankedAreas(areas._replace(positives=positives, negatives=negatives), shares)


def _rounding_of(probabilities: Array) -> float:
    """How far from 1 rounding to 16 bits can take their sum."""
    name = dtype_name(probabilities)
    if name == "float32" and isinstance(probabilities, np.ndarray):  # may stand for bfloat16
        name = name if (bits_of(probabilities) & 0xFFFF).any() else "bfloat16"
    return {"float16": 2.0**-10, "bfloat16": 2.0**-7}.get(name, 0.0)
