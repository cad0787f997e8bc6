"""ROC AUC and average precision in fixed memory, with bounds on their error."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

import numpy as np

from gpumetrics._arrays.libraries import (
    HostArray,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import find_classes, positions, unite_classes
from gpumetrics._kernels.ranking.curves import Curve
from gpumetrics._kernels.ranking.histogram import (
    Histogram,
    HistogramRules,
    ScoreBins,
    count_scores,
    histogram_adder,
)
from gpumetrics._kernels.ranking.steps import Areas, Weights, ratio, step_areas
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import stored
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Write
from gpumetrics._statistics.base import Bound, OneLabelRows
from gpumetrics._statistics.classes import encoded_batch
from gpumetrics._statistics.ranking import (
    RankedAreas,
    RankingStatistic,
    WantedAreas,
    counted_columns,
    ranked_areas,
    require_binary,
    require_class_per_column,
    rows_by_weight,
    score_rules,
)

_BINS_IN_ALL = 1 << 22  # 64 MB
_EVERY_16_BIT_FLOAT = ScoreBins(bits=10, lowest=-133, highest=128)
_EVERY_FLOAT16 = ScoreBins(bits=10, lowest=-32, highest=16)
_USUAL_LOGITS = ScoreBins(bits=10, lowest=-5, highest=8)


def choose_binning(width: int, *, logits: bool) -> ScoreBins:
    """The finest that keeps `width` columns within the budget. Checkpoints depend on it."""
    narrow = _USUAL_LOGITS if logits else _EVERY_FLOAT16
    coarser = [narrow._replace(bits=bits) for bits in range(10, 1, -1)]
    choices = [_EVERY_16_BIT_FLOAT, _EVERY_FLOAT16, *coarser]
    return next((each for each in choices if width * each.size <= _BINS_IN_ALL), choices[-1])


@dataclasses.dataclass(eq=False)
class ClassHistogram(Histogram):
    """With class scores, the sides are the other classes and then the column's own; else they go by
    the label's index in `classes`. While `rounded` is 0, the results are exact.
    """

    classes: HostArray = stored("classes", labels=True)  # sorted

    def under(self, classes: HostArray) -> "ClassHistogram":
        """With its only class moved up if a lesser one has appeared."""
        if len(classes) == len(self.classes):
            return self
        weights = self.weights
        if len(self.classes) == 1 and positions(classes, self.classes)[0] == 1:
            weights = namespace(weights).stack([weights[:, 1, :], weights[:, 0, :]], axis=1)
        return self.replace(weights=weights, classes=classes)


@dataclasses.dataclass(frozen=True)
class ScoreHistogram(RankingStatistic):
    """The weight of each side in fixed bins of the score. Samples that share a bin count as tied.

    One column takes 9 MB, and many take at most 64 MB until each is down to a few hundred bins.
    Up to 7 columns every float16 and bfloat16 value has a bin of its own, and up to 32 every
    float16 value; several logits count by their log-odds, which are float64.
    """

    name: ClassVar[str] = "score_histogram"
    key_options = ("labels",)
    state_type = ClassHistogram

    # Which order to assume within a bin.
    outlook: Literal["tied", "worst", "best"] = dataclasses.field(default="tied", compare=False)

    def bounding(self) -> tuple["ScoreHistogram", "ScoreHistogram"]:
        """Variants that give a metric's lowest and highest possible value on the same state."""
        return dataclasses.replace(self, outlook="worst"), dataclasses.replace(self, outlook="best")

    def may_guess_classes(self, batch: Batch) -> bool:
        return False

    def collect_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> ClassHistogram:
        histogram = count_scores(batch.samples, _rules(batch, classes), faults)
        return ClassHistogram(**histogram.arrays(), classes=classes)

    def bind_codes(
        self, batch: Batch, classes: HostArray, faults: Faults, state: ClassHistogram | None
    ) -> Bound:
        rules = _rules(batch, classes)
        state = (state or _empty_state(batch, classes)).under(classes)
        return Bound(state, histogram_adder(batch.samples, rules, faults, state))

    def bind(self, batch: Batch, faults: Faults, state: ClassHistogram | None) -> Bound:
        """Also for labels that must be found or encoded: a table per batch would cost megabytes."""
        if bound := super().bind(batch, faults, state):
            return bound
        layout, batch_of = batch.layout, batch.batch_of
        known = self.known_classes(layout, batch.options)
        table = state or _empty_state(batch, np.empty(0))

        def step(samples: Samples) -> list[Write]:
            later, classes = batch_of(samples), known
            if classes is None:
                found = find_classes(later.true, samples.kept(), faults)
                classes = unite_classes(table.classes, found)
            later = encoded_batch(later, classes)
            added, add = self.bind_codes(later, classes, faults, table)
            return [*add(later.samples), (vars(table).update, vars(added))]

        return Bound(table, step)

    def merge(self, state: ClassHistogram, other: ClassHistogram) -> ClassHistogram:
        classes = unite_classes(state.classes, other.classes)
        if len(classes) > max(len(state.classes), len(other.classes)):
            require_binary(classes)
        return super().merge(state.under(classes), other.under(classes))

    def one_label_rows(self, state: ClassHistogram, width: int) -> OneLabelRows:
        return rows_by_weight(
            to_numpy(namespace(state.weights).sum(state.weights, axis=(0, 2))), width
        )

    def finish(self, state: ClassHistogram, layout: Layout, options: InputOptions) -> RankedAreas:
        self.check_layout(layout, options, weighted=False)
        wanted, classes = self.wanted, state.classes
        assert isinstance(wanted, WantedAreas)
        steps, counted = self._steps(state, layout), counted_columns(classes, layout, options)
        if wanted.arrangement(layout) == "pooled":
            steps = Weights(*(side[counted].sum(axis=0, keepdims=True) for side in steps))
        areas = _areas(steps, wanted.max_fpr, self.outlook if int(state.rounded[0]) else "tied")
        return ranked_areas(areas, wanted, classes, layout, options)

    def curves(
        self, state: ClassHistogram, layout: Layout, options: InputOptions, columns: Sequence[int]
    ) -> Iterator[Curve]:
        """As KeptScores' are, with the bins' ranks for thresholds."""
        steps = self._steps(state, layout)
        for at in columns:
            used = np.flatnonzero(steps.positive[at] + steps.negative[at])
            yield Curve(-used.astype(np.float64), Weights(*(side[at, used] for side in steps)))

    def _steps(self, state: ClassHistogram, layout: Layout) -> Weights:
        """The bins that are not empty, from the highest down, on the host."""
        table, classes = to_numpy(state.weights), state.classes
        table = table.take(np.flatnonzero(table.any(axis=(0, 1)))[::-1], axis=-1)
        first, second = table[:, 0, :], table[:, 1, :]
        if layout.form == "classes":
            return Weights(second, first)
        code = self.positive_code(classes, lambda: np.ones(len(classes), bool))
        if code == len(classes):
            return Weights(np.zeros_like(first), first + second)
        return Weights(second, first) if code else Weights(first, second)


def _rules(batch: Batch, classes: HostArray) -> HistogramRules:
    """Refuses classes that the scores do not fit."""
    if batch.layout.form == "classes":
        require_class_per_column(len(classes), batch.layout.width)
    else:
        require_binary(classes)
    checks = score_rules(batch, len(classes), negative_weights=False)
    return HistogramRules(batch.layout.width, _binning(batch), checks)


def _binning(batch: Batch) -> ScoreBins:
    return choose_binning(batch.layout.width, logits=batch.options.predictions == "logits")


def _empty_state(batch: Batch, classes: HostArray) -> ClassHistogram:
    empty = Histogram.zeros(batch.layout.width, _binning(batch), batch.samples.pred)
    return ClassHistogram(**empty.arrays(), classes=classes)


def _areas(steps: Weights, max_fpr: float | None, outlook: str) -> Areas:
    if outlook == "tied":
        return step_areas(steps, max_fpr)

    def in_half_steps(side: HostArray, is_first: bool) -> HostArray:
        halves = np.zeros((len(side), 2 * side.shape[1]))
        halves[:, 0 if is_first else 1 :: 2] = side
        return halves

    is_best = outlook == "best"
    apart = in_half_steps(steps.positive, is_best), in_half_steps(steps.negative, not is_best)
    areas = step_areas(Weights(*apart), max_fpr)
    return areas if is_best else areas._replace(precision=_lowest_precision(steps))


def _lowest_precision(steps: Weights) -> HostArray:
    """With each bin's positives after its negatives, untied, and as finely divided as can be.

    That is the integral of t / (t + f) over the bin's positive weight.
    """
    false = np.cumulative_sum(steps.negative, axis=-1)
    true_above = np.cumulative_sum(steps.positive, axis=-1, include_initial=True)[..., :-1]
    lost = false * np.log1p(ratio(steps.positive, true_above + false))
    return ratio(np.sum(steps.positive - lost, axis=-1), np.sum(steps.positive, axis=-1))
