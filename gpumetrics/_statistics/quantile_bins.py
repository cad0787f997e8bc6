"""Calibration in bins of equal weight, whose edges depend on all the scores."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, namespace, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.ranking.curves import Curve, trace_curve
from gpumetrics._kernels.ranking.steps import DROPPED
from gpumetrics._kernels.scores.calibration import sum_between, with_complement
from gpumetrics._kernels.scores.probabilities import screen_row_sums
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._kernels.shared.scans import nonzero_range, running_sums
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Holds
from gpumetrics._statistics.calibration import (
    PROBABILITY,
    Bins,
    has_several_forecasts,
    probabilities_of,
)
from gpumetrics._statistics.kept_scores import KeptScores, RankedRows
from gpumetrics._statistics.ranking import counted_columns, require_class_per_column
from gpumetrics._statistics.score_totals import PROBABILITY_IN_ROW


@dataclasses.dataclass(frozen=True)
class QuantileBins(KeptScores):
    """Shares its state with the curves and areas. `wanted` is a WantedCurve."""

    takes_groups = False
    holds = Holds.SAMPLES

    n_bins: int = dataclasses.field(default=5, compare=False)
    kind: str | None = dataclasses.field(default=None, compare=False)
    assumes_greater: bool = dataclasses.field(default=False, compare=False)  # as for EqualBins

    def check(self, batch: Batch) -> None:
        if batch.layout.form == "matrix" and not batch.options.predictions:
            raise ValueError(
                f"{batch.describe_shapes()}. Pass one true label per sample, or for multilabel "
                "data use gpumetrics.evaluate with predictions='probabilities'."
            )
        super().check(batch)

    def check_layout(self, layout: Layout, options: InputOptions, *, weighted: bool) -> None:
        """Columns are probabilities here, with or without `predictions`."""

    def positive_code(self, classes: HostArray, occurring: Any) -> int:
        is_greater = self.assumes_greater and self.wanted.pos_label is None and len(classes) == 2
        return 1 if is_greater else super().positive_code(classes, occurring)

    def finish(self, state: RankedRows, layout: Layout, options: InputOptions) -> Any:
        logits = options.predictions == "logits"
        if layout.form == "classes" and not logits:
            _require_unit_sums(state)
        if has_several_forecasts(layout) or self.kind == "top":
            curves = map(trace_curve, self._forecasts(state, layout, options))
            sums = np.stack([self._sums(curve, logits=False) for curve in curves])
        else:
            table = self.table(state, layout, options)
            sums = self._sums(trace_curve(table.pooled()), logits)[None]
        return Bins.of(sums if self.kind == "classwise" else sums[0])

    def _forecasts(
        self, state: RankedRows, layout: Layout, options: InputOptions
    ) -> Iterator[Samples]:
        """Rankings by probability, whose positives came true."""
        labels, weights = state.true.joined(), state.joined("weights")
        xp, scores = namespace(labels), state.pred.map(as_float64).joined()
        chances = probabilities_of(scores, layout, options.predictions == "logits")

        def ranking(came_true: Array, chances: Array, labels: Array) -> Samples:
            sides = xp.where(
                labels < 0, xp.full_like(labels, DROPPED), xp.astype(came_true, labels.dtype)
            )
            own = None if weights is None else xp.broadcast_to(weights[:, None], labels.shape)
            own = None if own is None else xp.reshape(own, (-1, 1))
            return Samples(xp.reshape(sides, (-1, 1)), xp.reshape(chances, (-1, 1, 1)), own)

        if layout.form == "classes":
            require_class_per_column(len(state.classes), layout.width)
        if self.kind == "classwise":
            for at in np.flatnonzero(counted_columns(state.classes, layout, options)).tolist():
                own = labels if layout.form == "classes" else labels[:, at : at + 1]
                yield ranking(own == (at if layout.form == "classes" else 1), chances[:, at], own)
        elif layout.form == "classes":
            top = xp.astype(xp.argmax(scores, axis=1, keepdims=True), labels.dtype)
            yield ranking(labels == top, xp.max(chances, axis=1), labels)
        else:
            positive = 1 if layout.form == "matrix" else self.table(state, layout, options).positive
            came_true = labels == positive
            if self.kind == "top":
                came_true, chances = came_true == (chances > 0.5), xp.maximum(chances, 1 - chances)
            yield ranking(came_true, chances, labels)

    def _sums(self, curve: Curve, logits: bool) -> HostArray:
        if not curve.thresholds.shape[0]:
            return np.zeros((self.n_bins, 2, 2))
        xp = namespace(curve.thresholds)
        scores, positive, negative = map(xp.flip, (as_float64(curve.thresholds), *curve.steps))
        chance, complement = with_complement(scores, logits)
        if nonzero_range((chance < 0) | (chance > 1)):
            raise ValueError(f"y_prob contains a value that is not {PROBABILITY}.")
        if nonzero_range((positive < 0) | (negative < 0)):
            raise ValueError("strategy='quantile' takes no negative sample_weight.")
        edges = _quantiles(chance, positive + negative, self.n_bins)
        amounts = (side * each for side in (negative, positive) for each in (chance, complement))
        return to_numpy(xp.stack(sum_between(chance, edges, amounts), axis=1)).reshape(-1, 2, 2)


@np.errstate(all="ignore")  # a dropped sample may hold anything
def _require_unit_sums(state: RankedRows) -> None:
    """At the end, since the kept rows may also serve rankings, which take any scores."""
    faults = Faults(("y_true", "y_prob"))
    faults.pred_allowed = PROBABILITY_IN_ROW
    codes, start = state.true.joined(), 0
    for scores in state.pred.chunks():  # each has its own dtype, and so its own rounding
        xp, rows = namespace(scores), slice(start, start := start + scores.shape[0])
        sums = xp.sum(xp.astype(scores, xp.float64), axis=1, keepdims=True)
        screen_row_sums(scores[..., None], sums, faults, codes[rows, :] >= 0)
    faults.check()


def _quantiles(values: Array, weights: Array, n_bins: int) -> HostArray:
    """The inner edges, of rising values. Whole weights count as repeats do in `np.percentile`."""
    xp = namespace(values)
    reached = running_sums(weights, weights)[0][1:]
    shares, total = np.linspace(0, 1, n_bins + 1)[1:-1] * 100 / 100, float(reached[-1])

    def value_at(ranks: HostArray) -> HostArray:
        places = xp.searchsorted(reached[:-1], copy_beside(ranks, reached), side="right")
        return to_numpy(xp.take(values, places))

    if nonzero_range(weights != xp.floor(weights)):
        return value_at(shares * total * (1 - 1e-12))  # where a share is just reached, to rounding
    ranks = shares * (total - 1)
    below, above = value_at(np.floor(ranks)), value_at(np.floor(ranks) + 1)
    # Rounded as NumPy's are, since an edge that should be a score can end just below it.
    part, gap = ranks % 1, above - below
    return np.where(part < 0.5, below + gap * part, above - gap * (1 - part))
