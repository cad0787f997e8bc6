"""How often what was forecast came true, in bins of the forecast."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    device_of,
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
    sum_forecasts,
    with_complement,
    zero_sums,
)
from gpumetrics._kernels.scores.reduction import RowRequest
from gpumetrics._kernels.shared.keys import as_float64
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
from gpumetrics._statistics.ranking import counted_columns, implied_pos_label, rows_by_weight
from gpumetrics._statistics.score_totals import PROBABILITY_IN_ROW

_MAX_BINS_OF_GROUPS = 1 << 22  # 128 MB of sums
_BINS_PER_SAMPLE = 32  # more data may have more, so that the default bins fit any groups
_TWO_COLUMNS = Layout("classes", 2)
PROBABILITY = "a probability. For logits, use gpumetrics.evaluate with predictions='logits'"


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
        faults.pred_allowed = PROBABILITY_IN_ROW if layout.form == "classes" else PROBABILITY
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
class ClasswiseBins(EqualBins):
    """Each class against the rest. The summary has an axis for them, before that of the bins."""

    name = "classwise_calibration_bins"
    takes_groups = True
    key_options = ("n_bins",)

    def collect_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> ClassBinSums:
        if not has_several_forecasts(batch.layout):
            return super().collect_codes(batch, classes, faults)
        binning, samples, width = self._binning(batch, classes), batch.samples, batch.layout.width
        _require_room(self.n_bins * width, samples)
        keep = screen_forecasts(samples, binning, faults)
        parts = samples._replace(mask=keep, ignore_index=None).chunks()
        of_classes = (_class_by_class(part, batch.layout, binning.logits) for part in parts)
        sums = sum(
            sum_forecasts(each, Binning(self.n_bins, False, 1), faults).sums for each in of_classes
        )
        groups = (samples.n_groups,) if samples.n_groups else ()
        return ClassBinSums(
            namespace(sums).reshape(sums, (*groups, width, self.n_bins, 2, 2)), classes
        )

    def bind(self, batch: Batch, faults: Faults, state: ClassBinSums | None) -> Bound | None:
        return None if has_several_forecasts(batch.layout) else super().bind(batch, faults, state)

    def row_request(self, batch: Batch) -> None:
        """It needs every score."""

    def one_label_rows(self, state: ClassBinSums, width: int) -> OneLabelRows | None:
        return rows_by_weight(to_numpy(state.sums).sum(axis=(0, 1, 3)), width)

    def finish(self, state: ClassBinSums, layout: Layout, options: InputOptions) -> Bins:
        if not has_several_forecasts(layout):
            return Bins._make(each[..., None, :] for each in super().finish(state, layout, options))
        counted = counted_columns(state.classes, layout, options)
        return Bins.of(to_numpy(state.sums)[..., counted, :, :, :])


def has_several_forecasts(layout: Layout) -> bool:
    """Those of two classes are mirror images."""
    return layout.form != "vector" and layout != _TWO_COLUMNS


@np.errstate(all="ignore")  # a dropped sample may hold anything
def probabilities_of(scores: Array, layout: Layout, logits: bool) -> Array:
    """In float64, of scores with the classes or labels on their second axis."""
    xp, scores = namespace(scores), as_float64(scores)
    if not logits or layout.form != "classes":
        return with_complement(scores, logits)[0]
    odds = xp.exp(scores - xp.max(scores, axis=1, keepdims=True))
    return odds / xp.sum(odds, axis=1, keepdims=True)


def _class_by_class(part: Samples, layout: Layout, logits: bool) -> Samples:
    """As binary samples, with a group for each class or label of each group."""
    xp, n, width = namespace(part.true), part.true.shape[0], layout.width
    columns = xp.arange(width, dtype=xp.int64, device=device_of(part.true))
    chances, true = probabilities_of(part.pred, layout, logits), xp.astype(part.true, xp.float64)
    if layout.form == "classes":
        columns = columns[:, None]
        outcomes = true[:, None, :] == xp.astype(columns, xp.float64)
    else:
        outcomes = true[:, None, :] == 1
    groups = 0 if part.groups is None else xp.astype(part.groups, xp.int64)[:, None, :] * width

    def flat(values: Array) -> Array:
        return (
            None if values is None else xp.reshape(xp.broadcast_to(values, chances.shape), (n, -1))
        )

    weights, mask = (
        None if each is None else each[:, None, :] for each in (part.weights, part.mask)
    )
    true, pred = flat(xp.astype(outcomes, xp.int8)), flat(chances)[:, None, :]
    return Samples(
        true, pred, flat(weights), flat(mask), flat(groups + columns), max(part.n_groups, 1) * width
    )
