"""How often what was forecast came true, in bins of the forecast."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import (
    describe_classes,
    is_numeric,
    positions,
    read_labels,
    unite_classes,
)
from gpumetrics._kernels.scores.calibration import (
    TOP,
    Binning,
    ForecastSums,
    forecast_adder,
    screen_forecasts,
    sum_between,
    sum_forecasts,
    with_complement,
    zero_sums,
)
from gpumetrics._kernels.scores.probabilities import screen_row_sums
from gpumetrics._kernels.scores.reduction import RowRequest
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._kernels.shared.scans import nonzero_range, running_sums
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import stored
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Bound, OneLabelRows, Resampling, Takes
from gpumetrics._statistics.classes import (
    ClassStatistic,
    check_scored_class,
    declared_classes,
    scored_classes,
)
from gpumetrics._statistics.kept_scores import KeptScores, RankedRows
from gpumetrics._statistics.ranking import implied_pos_label, rows_by_weight
from gpumetrics._statistics.score_totals import PROBABILITY_IN_ROW

_MAX_BINS_OF_GROUPS = 1 << 22  # 128 MB of sums
_BINS_PER_SAMPLE = 32  # more data may have more, so that the default bins fit any groups
_TWO_COLUMNS = Layout("classes", 2)
_PROBABILITY = "a probability. For logits, use gpumetrics.evaluate with predictions='logits'"


class Bins(NamedTuple):
    """Weighted sums, with the bins on the last axis."""

    weight: HostArray
    came_true: HostArray
    forecast: HostArray
    excess: HostArray  # forecast - came_true, without cancellation

    @classmethod
    def of(cls, sums: HostArray) -> "Bins":
        """From ForecastSums in which outcome 1 is the one that was forecast."""
        failed, came_true = sums[..., 0, :], sums[..., 1, :]
        forecast, excess = failed[..., 0] + came_true[..., 0], failed[..., 0] - came_true[..., 1]
        return cls(failed.sum(-1) + came_true.sum(-1), came_true.sum(-1), forecast, excess)


@dataclasses.dataclass(eq=False)
class ClassBinSums(ForecastSums):
    classes: HostArray = stored("classes", labels=True)

    def under(self, classes: HostArray) -> "ClassBinSums":
        """With its only class moved up if a lesser one has appeared."""
        moves = len(self.classes) == 1 and positions(classes, self.classes)[0] == 1
        sums = namespace(self.sums).flip(self.sums, axis=-2) if moves else self.sums
        return self.replace(sums=sums, classes=classes)


@dataclasses.dataclass(frozen=True)
class EqualBins(ClassStatistic[Bins]):
    name = "calibration_bins"
    takes_groups = True
    key_options = ("n_bins",)
    state_type = ClassBinSums
    resampling = Resampling(sum_axis=0)
    cost = 10
    takes = Takes(class_scores=True, bfloat16_bits=True)

    n_bins: int
    # The positive one of two labels: this one, or else the greater, if that may be assumed.
    pos_label: Any = dataclasses.field(default=None, compare=False)
    assumes_greater: bool = dataclasses.field(default=True, compare=False)
    top: bool = dataclasses.field(default=False, compare=False)  # of two classes too

    @property
    def key(self) -> str:
        """With the class that is judged, which settles the sums of two columns."""
        if self.top:
            return f"{super().key} of top classes"
        return super().key + f" of {self.pos_label!r}" * (self.pos_label is not None)

    def check(self, batch: Batch) -> None:
        batch.pred.require_numbers()
        check_scored_class(batch, self.pos_label)
        if batch.layout.form == "matrix" and not batch.options.predictions:
            raise ValueError(
                f"{batch.describe_shapes()}. Pass one true label per sample, or for multilabel "
                "data use gpumetrics.evaluate with predictions='probabilities'."
            )
        layout = batch.layout
        if self.pos_label is None:
            self._require_evident_positive(batch)
        elif not (self.top or layout.form == "vector" or layout == _TWO_COLUMNS):
            raise ValueError(
                f"pos_label is for two classes, but {batch.describe_shapes()}. "
                "Pass that class's column alone."
            )

    def _require_evident_positive(self, batch: Batch) -> None:
        """The error of two columns is that of either, but their curves are mirror images."""
        labels, options = batch.true.vocabulary, batch.options
        if batch.layout.form == "vector":
            matters = not options.model_outputs  # a Plan has its own check
        else:
            matters = batch.layout == _TWO_COLUMNS and not (self.top or self.assumes_greater)
        labels = read_labels(options.classes) if options.by_name else labels
        if matters and labels is not None and not is_numeric(labels):
            raise InvalidArgumentError(
                f"y_true has the labels {describe_classes(labels)}, so the positive one is not "
                "evident. Pass pos_label=."
            )

    def known_classes(self, layout: Layout, options: InputOptions) -> HostArray | None:
        return declared_classes(layout, options)

    def explain(self, faults: Faults, known: HostArray | None, layout: Layout) -> None:
        faults.pred_allowed = PROBABILITY_IN_ROW if layout.form == "classes" else _PROBABILITY
        if known is not None:
            faults.true_allowed = f"one of the classes {describe_classes(known)}"

    def may_guess_classes(self, batch: Batch) -> bool:
        """Not where the sums would hide which classes occur, or a column is chosen by them."""
        if batch.layout.form == "vector":
            return not (batch.options.streamed or self.top)
        return not batch.options.streamed and (self.top or self.pos_label is None)

    def collect_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> ClassBinSums:
        sums = sum_forecasts(batch.samples, self._binning(batch, classes), faults)
        return ClassBinSums(sums.sums, classes)

    def bind_codes(
        self, batch: Batch, classes: HostArray, faults: Faults, state: ClassBinSums | None
    ) -> Bound:
        binning = self._binning(batch, classes)
        state = state or ClassBinSums(zero_sums(batch.samples, self.n_bins), classes)
        return Bound(state, forecast_adder(batch.samples, binning, faults, state))

    def screen_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> Array:
        logits = batch.options.predictions == "logits"
        return screen_forecasts(batch.samples, Binning(self.n_bins, logits, TOP), faults)

    def row_request(self, batch: Batch) -> RowRequest | None:
        if batch.layout.form != "classes":
            return None
        judged = TOP if self.top or batch.layout.width > 2 else 1  # either of two needs the same
        return Binning(self.n_bins, batch.options.predictions == "logits", judged).request

    def _binning(self, batch: Batch, classes: HostArray) -> Binning:
        layout, logits = batch.layout, batch.options.predictions == "logits"
        _require_fit(classes, scored_classes(layout), exactly=layout.form == "classes")
        _require_room(self.n_bins, batch.samples)
        return Binning(self.n_bins, logits, self._judged(classes, layout))

    def _judged(self, classes: HostArray, layout: Layout) -> int:
        """The sums of a single score are turned to the positive class in `finish`."""
        if self.top or scored_classes(layout) > 2:
            return TOP
        if layout != _TWO_COLUMNS or self.pos_label is None:
            return 1
        if (code := int(positions(classes, read_labels([self.pos_label], "pos_label"))[0])) < 0:
            raise self._no_such_label(classes)
        return code

    def _no_such_label(self, classes: HostArray) -> ValueError:
        return ValueError(
            f"pos_label is {self.pos_label!r}, but the labels of y_true are "
            f"{describe_classes(classes)}. Pass one of them."
        )

    def merge(self, state: ClassBinSums, other: ClassBinSums) -> ClassBinSums:
        if not np.array_equal(state.classes, other.classes):
            _require_fit(classes := unite_classes(state.classes, other.classes), 2)
            state, other = state.under(classes), other.under(classes)
        return super().merge(state, other)

    def one_label_rows(self, state: ClassBinSums, width: int) -> OneLabelRows | None:
        return None if self.top else rows_by_weight(to_numpy(state.sums).sum(axis=(0, 2)), width)

    def finish(self, state: ClassBinSums, layout: Layout, options: InputOptions) -> Bins:
        sums = to_numpy(state.sums)
        if layout.form != "vector":
            return Bins.of(sums)
        classes = present = state.classes
        if self.known_classes(layout, options) is None and not self.top:  # perhaps guessed
            present = classes[np.unique(np.nonzero(sums)[-2])]
        positive = read_labels([self._positive(present, options)], "pos_label")
        code = positions(classes, positive)[0]
        if code >= 0:
            return Bins.of(sums if code else sums[..., ::-1, :])
        if len(present) == 2:
            raise self._no_such_label(present)
        if self.top:  # the only class has code 0, and is negative
            return Bins.of(sums)
        return Bins.of(np.stack([sums.sum(-2), np.zeros_like(sums[..., 0, :])], axis=-2))

    def _positive(self, present: HostArray, options: InputOptions) -> Any:
        if self.pos_label is not None:
            return self.pos_label
        if len(present) == 2 and (self.assumes_greater or options.classes):
            return present[1]
        if self.assumes_greater and not set(present.tolist()) <= {-1, 0, 1}:
            raise ValueError(
                f"y_true has only the label {describe_classes(present)}, which may be the positive "
                "one or not. Pass pos_label=."
            )
        return implied_pos_label(present)


def _require_room(n_bins: int, samples: Samples) -> None:
    if n_bins * samples.n_groups > max(
        _MAX_BINS_OF_GROUPS, _BINS_PER_SAMPLE * size_of(samples.true)
    ):
        raise ValueError(
            f"{n_bins:,} bins for each of {samples.n_groups:,} groups are over the limit of "
            f"{_MAX_BINS_OF_GROUPS:,} in all, or {_BINS_PER_SAMPLE} per sample. Pass fewer bins or "
            "groups."
        )


def _require_fit(classes: HostArray, count: int, *, exactly: bool = False) -> None:
    if len(classes) > count or (exactly and len(classes) < count):
        raise ValueError(
            f"y_true has {len(classes)} classes, {describe_classes(classes)}, but the "
            f"probabilities are for {count}. Pass a column per class, numbered from 0."
        )


@dataclasses.dataclass(frozen=True)
class QuantileBins(KeptScores):
    """Bins of equal weight, whose edges depend on all the scores. `wanted` is a WantedCurve."""

    n_bins: int = dataclasses.field(default=5, compare=False)

    def check(self, batch: Batch) -> None:
        if batch.layout.form != "vector" and batch.layout != _TWO_COLUMNS:
            raise ValueError(
                f"strategy='quantile' takes one probability per sample: {batch.describe_shapes()}."
            )
        super().check(batch)

    def check_layout(self, layout: Layout, options: InputOptions, *, weighted: bool) -> None:
        """Two columns are probabilities here, with or without `predictions`."""

    def finish(self, state: RankedRows, layout: Layout, options: InputOptions) -> Any:
        if layout == _TWO_COLUMNS and options.predictions != "logits":
            _require_unit_sums(state)
        curve = self.table(state, layout, options).curve()
        xp = namespace(curve.thresholds)
        scores, positive, negative = map(xp.flip, (as_float64(curve.thresholds), *curve.steps))
        chance, complement = with_complement(scores, options.predictions == "logits")
        if nonzero_range((chance < 0) | (chance > 1)):
            raise ValueError(f"y_prob contains a value that is not {_PROBABILITY}.")
        if nonzero_range((positive < 0) | (negative < 0)):
            raise ValueError("strategy='quantile' takes no negative sample_weight.")
        edges = _quantiles(chance, positive + negative, self.n_bins)
        amounts = (side * each for side in (negative, positive) for each in (chance, complement))
        sums = sum_between(chance, edges, amounts)
        return Bins.of(to_numpy(xp.stack(sums, axis=1)).reshape(-1, 2, 2))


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
