"""Every sample's score and label, for exact curves and areas."""

import dataclasses
from typing import ClassVar

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._kernels.labels.encoding import look_up
from gpumetrics._kernels.ranking.curves import Curve
from gpumetrics._kernels.ranking.kept_scores import (
    KeptRows,
    as_rows,
    keep_scores,
    label_dtype,
    ones_per_row,
    score_keeper,
)
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import stored
from gpumetrics._state.rows import Rows
from gpumetrics._statistics.base import Bound, Holds, OneLabelRows
from gpumetrics._statistics.mixed_dtypes import joined_exactly, joined_in_order
from gpumetrics._statistics.ranking import (
    RankedAreas,
    RankingStatistic,
    WantedCurve,
    counted_columns,
    require_class_per_column,
    score_rules,
)
from gpumetrics._statistics.score_histogram import ScoreHistogram
from gpumetrics._statistics.score_table import ScoreTable


@dataclasses.dataclass(eq=False)
class RankedRows(KeptRows):
    """Logits are kept as they are, and labels as indices into `classes`."""

    classes: HostArray = stored("classes", labels=True)  # sorted; some may not occur
    groups: Array = None  # (rows,)
    n_groups: int = 0

    def ready_for(self, weights: object) -> "RankedRows":
        if weights is None or self.weights is not None:
            return self
        return self.replace(weights=self.codes.map(ones_per_row))


@dataclasses.dataclass(frozen=True)
class KeptScores(RankingStatistic):
    """The samples as they came."""

    name: ClassVar[str] = "kept_scores"
    takes_groups = True
    key_options = ("labels",)
    holds = Holds.SCORES
    state_type = RankedRows
    cost: ClassVar[float] = 40

    def for_options(self, options: InputOptions) -> RankingStatistic:
        wanted = self.wanted
        if options.exact:
            return self
        if isinstance(wanted, WantedCurve):
            refused = "A curve"
        elif wanted.multi_class == "ovo":
            refused = "multi_class='ovo'"
        elif wanted.average == "samples":
            refused = "average='samples'"
        else:
            return ScoreHistogram(wanted, self.labels)
        raise ValueError(f"{refused} needs every sample's score. Accumulate it with exact=True.")

    def bind_codes(
        self, batch: Batch, classes: HostArray, faults: Faults, state: RankedRows | None
    ) -> Bound:
        samples = batch.samples
        state = state or _keep(batch._replace(samples=samples.part(slice(0, 0))), classes, faults)
        state = state.ready_for(samples.weights)
        return Bound(state, score_keeper(samples, score_rules(batch, len(classes)), faults, state))

    def collect_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> RankedRows:
        return _keep(batch, classes, faults)

    def merge(self, state: RankedRows, other: RankedRows) -> RankedRows:
        if not np.array_equal(state.classes, other.classes):
            classes = unite_classes(state.classes, other.classes)
            state, other = _recoded(state, classes), _recoded(other, classes)
        state, theirs = state.ready_for(other.weights), other.ready_for(state.weights).arrays()
        return state.replace(
            **{field: rows.extended(theirs[field]) for field, rows in state.arrays().items()}
        )

    def one_label_rows(self, state: RankedRows, width: int) -> OneLabelRows:
        xp, rows = namespace(state.codes.block), 0
        for codes in state.codes.chunks():
            is_kept, labels = xp.any(codes >= 0, axis=1), xp.count_nonzero(codes == 1, axis=1)
            if xp.any(is_kept & (labels != 1)):
                return OneLabelRows(0)
            rows += int(xp.count_nonzero(is_kept))
        return OneLabelRows(rows)

    def finish(
        self, state: RankedRows, layout: Layout, options: InputOptions
    ) -> RankedAreas | Curve:
        self.check_layout(layout, options, weighted=state.weights is not None)
        table, wanted = self.table(state, layout, options), self.wanted
        if isinstance(wanted, WantedCurve):
            return table.curve()
        if layout.form == "classes" and wanted.multi_class and not options.predictions:
            table.require_probabilities()
        return table.areas(wanted, layout, options)

    def table(self, state: RankedRows, layout: Layout, options: InputOptions) -> ScoreTable:
        """The state in one piece, and what is positive in it."""
        classes = state.classes
        table = ScoreTable(
            self._joined(state.scores),
            labels=state.codes.joined(),
            weights=None if state.weights is None else state.weights.joined(),
            groups=state.groups,
            n_groups=state.n_groups,
            positive=None,
            counted=counted_columns(classes, layout, options),
            logits=layout.form == "classes" and options.predictions == "logits",
            is_binary=layout.form != "classes" and len(classes) <= 2,
        )
        if layout.form != "classes":
            table.positive = self.positive_code(classes, lambda: table.occurring(len(classes)))
            return table
        is_guess = self.known_classes(layout, options) is None
        n_classes = int(table.occurring(len(classes)).sum()) if is_guess else len(classes)
        require_class_per_column(n_classes, layout.width)
        if isinstance(self.wanted, WantedCurve):
            code = self.positive_code(classes, lambda: np.ones(len(classes), bool))
            return table.one_class(code)
        return table

    def _joined(self, scores: Rows) -> Array:
        """An area needs only their order, but a curve's thresholds are the scores themselves."""
        if not isinstance(self.wanted, WantedCurve):
            return joined_in_order(scores)
        if (exact := joined_exactly(scores)) is None:
            raise ValueError(
                "The batches' scores differ in dtype, and none holds them all exactly, as a "
                "curve's thresholds need. Give every batch's scores one dtype."
            )
        return exact


def _keep(batch: Batch, classes: HostArray, faults: Faults) -> RankedRows:
    samples, width = batch.samples, batch.layout.width
    # A function is done with the state before its caller can change the scores.
    kept = keep_scores(
        samples, score_rules(batch, len(classes)), faults, copy=batch.options.streamed
    )
    labels_per_row = width if batch.layout.form == "matrix" else 1
    columns = as_rows(kept, width, labels_per_row)
    state = RankedRows(Rows.of(columns.scores), Rows.of(columns.labels), classes=classes)
    if columns.weights is not None:
        state.weights = Rows.of(columns.weights)
    if samples.groups is not None:
        shape = columns.labels.shape
        state.groups = namespace(samples.groups).reshape(samples.groups, shape)[:, 0]
        state.n_groups = samples.n_groups
    return state


def _recoded(state: RankedRows, classes: HostArray) -> RankedRows:
    codes, dtype = positions(classes, state.classes), label_dtype(len(classes))
    if np.array_equal(codes, np.arange(len(codes))):
        return state.replace(classes=classes)

    def recode(labels: Array) -> Array:
        xp, old = namespace(labels), np.arange(len(codes))
        return xp.astype(look_up(xp.astype(labels, xp.int64), old, codes), getattr(xp, dtype))

    return state.replace(codes=state.codes.map(recode), classes=classes)
