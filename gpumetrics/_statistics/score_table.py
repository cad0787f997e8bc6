"""Kept samples, arranged into the rankings that a curve or an average asks for."""

import dataclasses
from collections.abc import Callable

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    dtype_name,
    is_floating,
    namespace,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._inputs.batch import InputOptions, Layout
from gpumetrics._kernels.ranking.areas import rank_areas, side_by_side
from gpumetrics._kernels.ranking.columns import (
    Columns,
    R,
    column_areas,
    largest_sum_error,
    occurring_labels,
)
from gpumetrics._kernels.ranking.curves import Curve, trace_curve
from gpumetrics._kernels.ranking.steps import DROPPED, Areas, ratio
from gpumetrics._kernels.shared.keys import bits_of
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._statistics.ranking import (
    Arrangement,
    RankedAreas,
    WantedAreas,
    one_against_one,
    ranked_areas,
    with_shares,
)

_ALL = slice(None)
_NARROW_MANTISSAS = 3, 7, 10  # the bits of float8, bfloat16 and float16


@dataclasses.dataclass(eq=False)
class ScoreTable(Columns):
    counted: HostArray  # (columns,): those that an average covers
    classes: HostArray

    def occurring(self, n_classes: int) -> HostArray:
        return occurring_labels(self.labels, n_classes)

    def one_class(self, column: int) -> "ScoreTable":
        if column >= self.scores.shape[1]:
            raise ValueError("pos_label is not the class of any column of y_score.")
        scores = self.ranked_scores(slice(column, column + 1), self.other_classes())
        return dataclasses.replace(self, scores=scores, positive=column, logits=False)

    def require_probabilities(self) -> None:
        worst = largest_sum_error(self.scores, self.labels)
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
        match wanted.arrangement(layout):
            case "rows":
                return self._row_areas(wanted.max_fpr)
            case "pooled":
                areas = self._on_host(rank_areas(self.pooled(), wanted.max_fpr))
            case "columns":
                areas = self._column_areas(wanted.max_fpr)
            case "pairs":
                sizes = self.class_sizes()
                tables = {False: self, True: self.balanced(sizes)}
                return one_against_one(wanted, sizes, lambda key: tables[key]._column_areas(None))
        return ranked_areas(areas, wanted, self.classes, layout, options)

    def map_rankings(self, function: Callable[[Samples], R], arrangement: Arrangement) -> list[R]:
        """`function` of the pooled ranking, or else of each block of columns."""
        return [function(self.pooled())] if arrangement == "pooled" else self.map_columns(function)

    def pooled(self) -> Samples:
        """All columns as one ranking."""
        xp, whole = namespace(self.scores), self.rankings(_ALL, self.other_classes())
        if self.scores.shape[1] == 1:
            return whole
        sides, weights, groups = (
            None if array is None else xp.reshape(array, (-1, 1))
            for array in (self._counted_only(whole.true), whole.weights, whole.groups)
        )
        scores = xp.reshape(whole.pred, (-1, 1, 1))
        return Samples(sides, scores, weights, None, groups, self.n_groups)

    def _counted_only(self, sides: Array) -> Array:
        if self.counted.all():
            return sides
        xp = namespace(sides)
        return xp.where(copy_beside(self.counted, sides), sides, xp.full_like(sides, DROPPED))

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
        """Each row is a ranking. Only the mean areas of each kind of row come to the host."""
        xp, (rows, width) = namespace(self.scores), self.scores.shape
        if not rows:
            return self._no_areas()
        whole = self.rankings(_ALL, self.other_classes())
        across = Samples(self._counted_only(whole.true).T, whole.pred[:, 0, :].T[:, None, :])
        blocks = self.map_blocks(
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

    def class_sizes(self) -> HostArray:
        """The number of samples in each column's class, after an axis for any groups."""
        xp, width, is_kept = namespace(self.labels), self.scores.shape[1], self.labels[:, 0] >= 0
        ones = xp.astype(is_kept, xp.float64)
        sizes = to_numpy(scatter_add(self._class_of_rows(), ones, self.n_segments))
        return sizes if self.groups is None else sizes.reshape(-1, width)

    def balanced(self, sizes: HostArray) -> "ScoreTable":
        """With weights that give each class, of these sizes, a total of 1."""
        weights = copy_beside(1 / np.maximum(sizes.ravel(), 1), self.labels)
        return dataclasses.replace(
            self, weights=namespace(weights).take(weights, self._class_of_rows())
        )

    def _class_of_rows(self) -> Array:
        """As the index of a segment. A dropped row gets the first class."""
        xp = namespace(self.labels)
        labels = xp.astype(self.labels[:, 0], xp.int64)
        return self._group_of_rows() * self.scores.shape[1] + zero_unless(labels >= 0, labels)

    def _column_areas(self, max_fpr: float | None) -> Areas:
        return self._on_host(column_areas(self.scores, self, max_fpr))


def _rounding_of(probabilities: Array) -> float:
    """How far rounding to a narrow dtype can move their sum, also after a cast to float32."""
    xp = namespace(probabilities)
    if not is_floating(probabilities) or dtype_name(probabilities) == "float64":
        return 0.0
    bits = bits_of(xp.astype(probabilities, xp.float32, copy=False))
    fitting = (kept for kept in _NARROW_MANTISSAS if not xp.any(bits & (2 ** (23 - kept) - 1) != 0))
    return 2.0 ** -next(fitting, 23)
