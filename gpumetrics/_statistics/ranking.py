"""The options and summaries of the ranking statistics, and the checks of their input."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import (
    describe_classes,
    positions,
    read_labels,
)
from gpumetrics._inputs.targets import NAME_THE_CLASSES
from gpumetrics._kernels.ranking.steps import Areas, ratio
from gpumetrics._kernels.rows.keep import ScoreRules, screen_rows
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.base import Holds, OneLabelRows
from gpumetrics._statistics.classes import (
    ClassStatistic,
    check_scored_class,
    declared_classes,
    require_positive_class,
)

# What a ranking is: all scores, each column, each row, or each class against each other one.
Arrangement = Literal["pooled", "columns", "rows", "pairs"]


class WantedAreas(NamedTuple):
    """Asks for a RankedAreas."""

    average: str | None
    # None makes the greater label positive, as ROC AUC does. Average precision names one.
    pos_label: Any = None
    max_fpr: float | None = None
    multi_class: Literal["raise", "ovr", "ovo"] | None = None  # None for average precision

    @property
    def grows_with_samples(self) -> bool:
        return False

    def arrangement(self, layout: Layout) -> Arrangement:
        if layout.width == 1 or self.average == "micro":
            return "pooled"
        if self.average == "samples":
            return "rows"
        return "pairs" if self.multi_class == "ovo" and layout.form == "classes" else "columns"

    def positive(self, options: InputOptions) -> Any:
        """The metric's own pos_label, or else the call's."""
        return options.pos_label if self.pos_label is None else self.pos_label

    def is_of_one_class(self, layout: Layout) -> bool:
        """By default two columns are scored on the positive class, as one column is."""
        return layout == ("classes", 2) and self.average == "macro" and self.multi_class != "ovo"


class WantedCurve(NamedTuple):
    """Asks for a Curve."""

    pos_label: Any = None  # None means 1, among labels 0 and 1 or -1 and 1
    binary_only: bool = False  # else all labels but pos_label are negative

    @property
    def grows_with_samples(self) -> bool:
        return True


class RankedAreas(NamedTuple):
    """On the host; the last axis runs over the rankings to average."""

    areas: Areas
    # Each ranking's weight in the average; None if there is one ranking or no average is wanted.
    shares: HostArray | None
    is_single: bool = False
    skips_absent: bool = False  # the average leaves out rankings with no positives
    classes: HostArray | None = None  # of the columns, if they are those of class scores


@dataclasses.dataclass(frozen=True)
class RankingStatistic(ClassStatistic[Any]):
    """What the kept scores and their histogram share."""

    wanted: WantedAreas | WantedCurve = dataclasses.field(compare=False)
    labels: tuple[Any, ...] | None = None  # the class of each column of class scores

    def check(self, batch: Batch) -> None:
        batch.pred.require_numbers()
        if self.needs_positive_class and self.wanted.pos_label is None:
            require_positive_class(batch)
        is_implied = isinstance(self.wanted, WantedCurve) and self.wanted.pos_label is None
        check_scored_class(batch, 1 if is_implied else self.wanted.pos_label)
        self.check_layout(batch.layout, batch.options, weighted=batch.samples.weights is not None)

    def check_layout(self, layout: Layout, options: InputOptions, *, weighted: bool) -> None:
        wanted = self.wanted
        if isinstance(wanted, WantedCurve):
            if layout.form == "matrix" or (layout.form == "classes" and not options.predictions):
                raise ValueError(
                    f"y_score has {layout.width} columns, but a curve takes one score per sample. "
                    "Pass the column of one class or label."
                )
            return
        if wanted.is_of_one_class(layout) and options.predictions:
            first, second = options.classes or (0, 1)
            positive = wanted.positive(options)
            is_symmetric = wanted.multi_class and wanted.max_fpr is None
            if options.by_name and not is_symmetric and positive in (None, 1):
                raise ValueError(
                    f"Either of the columns {first!r} and {second!r} may be the positive one. "
                    "Pass pos_label=."
                )
            if positive not in (None, 1, first, second):
                raise ValueError(
                    f"pos_label is {positive!r}, but the classes are {first!r} and {second!r}. "
                    "Name the columns of scores with classes=."
                )
        elif layout.form != "vector" and wanted.pos_label not in (None, 1):
            raise ValueError(
                f"pos_label is {wanted.pos_label!r}, but with several columns of scores each has "
                "its own positives. Leave pos_label at 1."
            )
        if layout.form == "classes":
            _check_class_scores(wanted, layout, options, weighted=weighted)
            self._check_labels(layout.width, options)

    def _check_labels(self, width: int, options: InputOptions) -> None:
        if self.labels is None:
            return
        check_named_labels(self.labels, options)
        if list(self.labels) != sorted(set(self.labels)) and not options.by_name:
            raise ValueError("labels must be sorted and distinct, as the columns of y_score are.")
        if len(self.labels) != width:
            raise ValueError(
                f"labels has {len(self.labels)} entries but y_score has {width} columns. "
                "Give one label per column."
            )

    def known_classes(self, layout: Layout, options: InputOptions) -> HostArray | None:
        if layout.form == "classes" and self.labels is not None and not options.by_name:
            return read_labels(self.labels)
        return declared_classes(layout, options)

    def explain(self, faults: Faults, known: HostArray | None, layout: Layout) -> None:
        if known is not None:
            faults.true_allowed = f"one of the classes {describe_classes(known)}"
            if layout.form != "matrix" and self.labels is None:
                faults.advice = faults.advice or NAME_THE_CLASSES
        faults.pred_allowed = "a probability. Use predictions='logits' for other scores"

    def screen_codes(self, batch: Batch, classes: HostArray, faults: Faults) -> Array:
        rules = score_rules(batch, len(classes), negative_weights=self.holds is Holds.SCORES)
        return screen_rows(batch.samples, rules, faults)

    def positive_code(self, classes: HostArray, occurring: Callable[[], HostArray]) -> int:
        """Where there is one score per label: the positive class's index, or len(classes).

        `occurring` tells which of the classes the data holds, and may cost a pass over it.
        """
        wanted, pos_label = self.wanted, self.wanted.pos_label
        if len(classes) == 2:
            two = classes.tolist()
            if pos_label is None and (isinstance(wanted, WantedAreas) or two in ([0, 1], [-1, 1])):
                return 1
            if pos_label in two:
                return int(two.index(pos_label))
        present = classes[occurring()]
        if isinstance(wanted, WantedAreas) or wanted.binary_only:
            require_binary(present)
        if isinstance(wanted, WantedCurve):
            pos_label = implied_pos_label(present) if pos_label is None else pos_label
        elif pos_label is None:
            return int(positions(classes, present)[-1]) if len(present) else len(classes)
        elif len(present) == 2 and positions(present, read_labels([pos_label]))[0] < 0:
            raise ValueError(
                f"pos_label is {pos_label!r}, but the labels of y_true are "
                f"{describe_classes(present)}. Pass one of them."
            )
        code = int(positions(classes, read_labels([pos_label]))[0])
        return len(classes) if code < 0 else code


def _check_class_scores(
    wanted: WantedAreas, layout: Layout, options: InputOptions, *, weighted: bool
) -> None:
    width = layout.width
    if width == 2 and not options.predictions:
        raise ValueError(
            "y_score has 2 columns, but a binary task takes one score per sample. "
            "Pass the positive class's column, such as y_score[:, 1]."
        )
    if wanted.multi_class is None or wanted.is_of_one_class(layout):
        return
    if wanted.max_fpr is not None:
        raise ValueError("max_fpr is not defined for class scores. Pass one class's column.")
    if wanted.multi_class == "raise" and not options.predictions:
        raise ValueError(
            f"y_score has {width} columns of class scores. Choose multi_class='ovr' or 'ovo'."
        )
    is_pairwise = wanted.multi_class == "ovo"
    if wanted.average == "samples" or (is_pairwise and wanted.average == "micro"):
        raise ValueError(
            f"average={wanted.average!r} is not defined for this multiclass ROC AUC. "
            "Use 'macro' or 'weighted'."
        )
    if is_pairwise and wanted.average is None:
        raise NotImplementedError("multi_class='ovo' needs average='macro' or 'weighted'.")
    if is_pairwise and weighted:
        raise ValueError("multi_class='ovo' takes no sample_weight. Use multi_class='ovr'.")


def score_rules(batch: Batch, n_classes: int, *, negative_weights: bool = True) -> ScoreRules:
    predictions, has_classes = batch.options.predictions, batch.layout.form == "classes"
    logits = has_classes and predictions == "logits"
    return ScoreRules(n_classes, predictions == "probabilities", negative_weights, logits)


def require_binary(classes: HostArray) -> None:
    if len(classes) > 2:
        raise ValueError(
            f"y_true has {len(classes)} labels, {describe_classes(classes)}, but one score per "
            "label can rank only two. Pass binary labels, or a column of scores per class."
        )


def implied_pos_label(present: HostArray) -> int:
    found = set(present.tolist())
    if not (found <= {0, 1} or found <= {-1, 1}):
        raise InvalidArgumentError(
            f"y_true has the labels {describe_classes(present)}, so the positive one is not "
            "evident. Pass pos_label=, or use the labels 0 and 1, or -1 and 1."
        )
    return 1


def require_class_per_column(n_classes: int, width: int) -> None:
    if n_classes != width:
        raise ValueError(
            f"y_true has {n_classes} classes but y_score has {width} columns. Pass one column "
            "per class; roc_auc_score takes labels= if a class does not occur."
        )


def check_named_labels(labels: tuple[Any, ...], options: InputOptions) -> None:
    """A metric's `labels` may list the names of a frame's columns in any order, but no others."""
    if options.by_name and options.classes and set(labels) != set(options.classes):
        raise ValueError(
            f"labels is {describe_classes(read_labels(labels))}, but the columns of the scores "
            f"are named {describe_classes(read_labels(options.classes))}. Leave labels out."
        )


def rows_by_weight(sides: HostArray, width: int) -> OneLabelRows:
    """From the weight of all the negatives and all the positives of `width` labels."""
    negatives, positives = sides.tolist()
    has_one_each = math.isclose(positives * width, negatives + positives)
    return OneLabelRows(round(positives) if has_one_each else 0, is_sure=False)


def counted_columns(classes: HostArray, layout: Layout, options: InputOptions) -> HostArray:
    """Which columns an average covers: all but that of an ignored class."""
    if layout.form != "classes" or options.ignore_index is None:
        return np.ones(layout.width, bool)
    return np.arange(layout.width) != positions(classes, np.array([options.ignore_index]))[0]


def ranked_areas(
    areas: Areas, wanted: WantedAreas, classes: HostArray, layout: Layout, options: InputOptions
) -> RankedAreas:
    """The summary of (..., rankings) areas on the host, in any arrangement but rows."""
    arrangement = wanted.arrangement(layout)
    if arrangement == "pooled":
        return RankedAreas(areas, None, is_single=True)
    if arrangement == "pairs":
        sizes = areas.positives + areas.negatives if wanted.average == "weighted" else 1.0
        return with_shares(areas, (areas.positives * areas.negatives > 0) * sizes)
    if wanted.average is None:
        return RankedAreas(areas, None, classes=classes if layout.form == "classes" else None)
    if wanted.is_of_one_class(layout):
        column = 0 if wanted.positive(options) == (options.classes or (0, 1))[0] else 1
        return RankedAreas(Areas(*(field[..., [column]] for field in areas)), None, is_single=True)
    counted = counted_columns(classes, layout, options)
    areas = Areas(*(field[..., counted] for field in areas))
    if wanted.average == "weighted":
        return RankedAreas(areas, areas.positives)
    return RankedAreas(areas, np.ones_like(areas.roc), skips_absent=bool(options.predictions))


def one_against_one(
    wanted: WantedAreas, sizes: HostArray, areas_of: Callable[[bool], Areas]
) -> RankedAreas:
    """The average over pairs of classes, from each class against the rest: no table of pairs.

    `areas_of(True)` gives every class the same weight, and so a column's area is its mean against
    each other class. `areas_of(False)` is unweighted, and so their mean by the others' `sizes`.
    """
    areas, occurs = areas_of(True), sizes > 0
    roc, shares = areas.roc, occurs * (occurs.sum(-1, keepdims=True) - 1.0)
    if wanted.average == "weighted":  # a pair counts by its own class's size plus the other's
        own, others = shares * sizes, occurs * (sizes.sum(-1, keepdims=True) - sizes)
        roc, shares = ratio(own * roc + others * areas_of(False).roc, own + others), own + others
    # The weights are rounded, but a perfect ranking must give 1.
    return with_shares(areas._replace(roc=np.where(roc > 1 - 1e-12, 1.0, roc)), shares)


def with_shares(areas: Areas, shares: HostArray) -> RankedAreas:
    """A ranking with no share is left out of the average, and must not warn of an absent class."""
    positives, negatives = (np.where(shares == 0, 1, side) for side in areas[:2])
    return RankedAreas(areas._replace(positives=positives, negatives=negatives), shares)
