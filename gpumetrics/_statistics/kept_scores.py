"""Every sample's score and label, for exact curves and areas."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.ranking.curves import Curve, trace_curve
from gpumetrics._kernels.rows.appending import KeptRows
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import stored
from gpumetrics._state.rows import Rows
from gpumetrics._statistics.base import Bound, Holds, OneLabelRows
from gpumetrics._statistics.kept import KeptStatistic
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

    true: Rows = stored("labels")
    pred: Rows = stored("scores")
    classes: HostArray = stored("classes", labels=True)  # sorted; some may not occur

    def dropped_entries(self) -> Array:
        return self.true.map(lambda codes: codes < 0).joined()


@dataclasses.dataclass(frozen=True)
class KeptScores(RankingStatistic, KeptStatistic[Any]):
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

    def collect_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> RankedRows:
        state: RankedRows = self.collect_rows(batch, score_rules(batch, len(classes)), faults)
        state.classes = classes
        return state

    def bind_codes(
        self, batch: Batch, classes: HostArray, faults: Faults, state: RankedRows | None
    ) -> Bound:
        bound = self.bind_rows(batch, score_rules(batch, len(classes)), faults, state)
        if state is None:
            bound.state.classes = classes
        return bound

    def merge_cost(self, state: RankedRows) -> int:
        """The classes are few, so the rows are seldom recoded."""
        return 0

    def one_label_rows(self, state: RankedRows, width: int) -> OneLabelRows:
        xp, rows = namespace(state.true.block), 0
        for codes in state.true.chunks():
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

    def curves(
        self, state: RankedRows, layout: Layout, options: InputOptions, columns: Sequence[int]
    ) -> Iterator[Curve]:
        """Of these columns, each against the rest."""
        table = self.table(state, layout, options)
        others = table.other_classes()
        return (trace_curve(table.rankings(slice(at, at + 1), others)) for at in columns)

    def table(self, state: RankedRows, layout: Layout, options: InputOptions) -> ScoreTable:
        """The state in one piece, and what is positive in it."""
        classes = state.classes
        table = ScoreTable(
            self._joined(state.pred),
            labels=state.true.joined(),
            weights=state.joined("weights"),
            groups=state.joined("groups"),
            n_groups=state.n_groups,
            positive=None,
            counted=counted_columns(classes, layout, options),
            classes=classes,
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
