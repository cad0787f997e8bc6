"""The ScoreTotals of each term: which data it takes, and how it reads a single score."""

import dataclasses
from typing import Any, Self

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import describe_classes, is_numeric
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._statistics.classes import declared_classes, score_cut
from gpumetrics._statistics.score_totals import ScoreTotals, is_one_hot


@dataclasses.dataclass(frozen=True)
class LogTotals(ScoreTotals):
    term: str = dataclasses.field(default="log", init=False)
    kind, kind_of_logits = TermKind.LOG, TermKind.LOG_OF_LOGITS


@dataclasses.dataclass(frozen=True)
class BrierTotals(ScoreTotals):
    """As in scikit-learn, a single column goes by `pos_label` alone, and not by `labels`."""

    term: str = dataclasses.field(default="brier", init=False)
    kind, kind_of_logits = TermKind.BRIER, TermKind.BRIER_OF_LOGITS

    def known_classes(self, layout: Layout, options: InputOptions) -> HostArray | None:
        if layout.width == 1 and not options.predictions:
            return declared_classes(layout, options)
        return super().known_classes(layout, options)

    def needs_every_class(self, layout: Layout) -> bool:
        return layout.width > 1

    def positive(self, classes: HostArray) -> int:
        if self.pos_label is None and len(classes) and not is_numeric(classes):
            raise ValueError(
                f"y_true has the labels {describe_classes(classes)}. "
                "Pass the one that y_proba is the probability of as pos_label=."
            )
        return super().positive(classes)

    def is_positive_alone(self, label: Any) -> bool:
        return label not in (0, -1)

    def total(
        self, variants: HostArray, irregular: HostArray, layout: Layout, options: InputOptions
    ) -> HostArray:
        """A single score is off by as much for the other class."""
        is_single = layout.form != "classes" and not is_one_hot(layout, options)
        return 2 * variants[..., 0] if is_single else variants[..., 0]


@dataclasses.dataclass(frozen=True)
class HingeTotals(ScoreTotals):
    term: str = dataclasses.field(default="hinge", init=False)
    kind = kind_of_logits = TermKind.HINGE

    def for_options(self, options: InputOptions) -> Self:
        if options.predictions == "probabilities":
            raise ValueError(
                "hinge_loss measures the margin of raw decision values, which probabilities do "
                "not have. Pass the model's raw outputs with predictions='logits'."
            )
        return self

    def check(self, batch: Batch) -> None:
        _check_decision_values(batch, multilabel=batch.options.predictions is not None)

    def needs_every_class(self, layout: Layout) -> bool:
        return layout.width > 1


@dataclasses.dataclass(frozen=True)
class TopKTotals(ScoreTotals):
    """Without `predictions`, a single score is cut at 0.5 if all are in [0, 1], and else at 0."""

    term: str = dataclasses.field(default="top_k", init=False)
    kind = kind_of_logits = TermKind.TOP_K

    def check(self, batch: Batch) -> None:
        _check_decision_values(batch, multilabel=False)
        if self.misorder and not batch.options.by_name:
            raise ValueError(self.misorder)

    def variants(self, term: ScoreTerm, batch: Batch) -> list[ScoreTerm]:
        if batch.options.predictions:
            return [term._replace(cutoff=score_cut(batch.options))]
        return [term._replace(cutoff=cutoff) for cutoff in (0.5, 0.0)]

    def total(
        self, variants: HostArray, irregular: HostArray, layout: Layout, options: InputOptions
    ) -> HostArray:
        return np.where(irregular > 0, variants[..., -1], variants[..., 0])


def _check_decision_values(batch: Batch, *, multilabel: bool) -> None:
    batch.pred.require_numbers()
    if batch.layout.form == "matrix" and not multilabel:
        raise ValueError(f"{batch.describe_shapes()}. Pass one true label per sample.")
    if batch.options.predictions is None and batch.layout.width == 2:
        raise ValueError(
            f"{batch.pred.name} has 2 columns, but two classes take one score per sample, that of "
            "the greater label. For more classes, pass one column for each."
        )
