"""Ratios of counts, such as precision, under every `average` and `zero_division`."""

import abc
import dataclasses
import functools
import math
import numbers
from collections.abc import Callable, Collection
from typing import Any, Literal, TypeAlias, TypedDict, get_args

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._errors import warn
from gpumetrics._inputs.options import check_choice, invalid_option
from gpumetrics._kernels.counts.multilabel import RowTerm, Shares
from gpumetrics._metrics.classification.selection import (
    as_columns,
    optional_labels,
    select_classes,
    select_positive,
)
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.class_counts import ClassCounts, Counts
from gpumetrics._statistics.kept_samples import RowCounts, SampleRows

Average: TypeAlias = Literal["binary", "micro", "macro", "weighted", "samples"]
ZeroDivision: TypeAlias = Literal["warn"] | float


class RatioOptions(TypedDict, total=False):
    """For overloads: the keywords that have no say in the type of the result."""

    labels: ArrayLike
    pos_label: Any
    sample_weight: ArrayLike
    zero_division: ZeroDivision


_AVERAGES = (*get_args(Average), None)
_COUNTS = ClassCounts()
_KINDS_OF_ROW = [RowTerm.NEITHER, RowTerm.ONLY_TRUE, RowTerm.ONLY_PREDICTED, RowTerm.BOTH]


@dataclasses.dataclass(frozen=True)
class ClassScore(abc.ABC):
    """A score of one class's counts."""

    name: str
    _: dataclasses.KW_ONLY
    lacking: str | None = None  # the kind of samples without which it is undefined
    # If ClassCounts has it: the score's total over multilabel rows, and the rows that have none.
    row_total: RowTerm | None = None
    undefined_rows: tuple[RowTerm, ...] = ()

    @abc.abstractmethod
    def of(self, counts: Counts, *, pooled: bool) -> tuple[HostArray, HostArray]:
        """The values per class, or of the classes together, and where they are undefined."""

    def metric(
        self,
        labels: ArrayLike,
        pos_label: Any,
        average: str | None,
        zero_division: Any,
        beta: float = 1.0,
    ) -> Metric:
        """The maker of a function that has `precision_score`'s options."""
        statistic, select = counts_to_average(labels, pos_label, average, zero_division, beta)
        if average == "samples" and self.row_total is None:
            over_rows = functools.partial(_mean_over_rows, self, zero_division)
            return Metric(RowCounts(statistic.columns), over_rows)

        def formula(counts: Counts, undefined: Undefined) -> Any:
            return averaged(self, select(counts), average, zero_division, undefined)

        return Metric(statistic, formula)


@dataclasses.dataclass(frozen=True)
class Ratio(ClassScore):
    part: Callable[[Counts], HostArray]
    base: Callable[[Counts], HostArray]
    is_share: bool = True  # the base is a number of samples, of which the part is some

    def metric(
        self,
        labels: ArrayLike,
        pos_label: Any,
        average: str | None,
        zero_division: Any,
        beta: float = 1.0,
    ) -> Metric:
        metric = super().metric(labels, pos_label, average, zero_division, beta)
        chosen = optional_labels(labels)
        is_one_class = average in ("macro", "weighted") and chosen is not None and len(chosen) == 1
        if not (self.is_share and (average in ("binary", "micro") or is_one_class)):
            return metric

        def trials(counts: Counts) -> tuple[Any, Any] | None:
            if average == "binary":
                return self._trials(select_positive(counts, pos_label))
            return self._trials(select_classes(counts, chosen))

        return metric._replace(trials=trials)

    def _trials(self, counts: Counts) -> tuple[Any, Any] | None:
        """None if a sample can be in the base of several classes."""
        part, base = self.part(counts), self.base(counts)
        is_partition = counts.rows is None and any(
            np.array_equal(base, sizes) for sizes in (counts.support, counts.predicted)
        )
        if len(counts.classes) > 1 and not is_partition:
            return None
        return (part * counts.occurs).sum(), ((base - part) * counts.occurs).sum()

    def of(self, counts: Counts, *, pooled: bool) -> tuple[HostArray, HostArray]:
        part, base = self.part(counts), self.base(counts)
        if pooled:
            part, base = counts.pooled(part), counts.pooled(base)
        return divide(part, base), base == 0


PRECISION = Ratio(
    "precision",
    lambda counts: counts.hits,
    lambda counts: counts.predicted,
    lacking="predicted",
    row_total=RowTerm.PRECISION,
    undefined_rows=(RowTerm.NEITHER, RowTerm.ONLY_TRUE),
)
RECALL = Ratio(
    "recall",
    lambda counts: counts.hits,
    lambda counts: counts.support,
    lacking="true",
    row_total=RowTerm.RECALL,
    undefined_rows=(RowTerm.NEITHER, RowTerm.ONLY_PREDICTED),
)
JACCARD = Ratio(
    "Jaccard score",
    lambda counts: counts.hits,
    lambda counts: counts.support + counts.false_alarms,
    lacking="true or predicted",
    row_total=RowTerm.JACCARD,
    undefined_rows=(RowTerm.NEITHER,),
)


@functools.lru_cache(maxsize=16)
def fscore(beta: float) -> Ratio:
    if beta in (0, math.inf):
        return RECALL if beta else PRECISION
    shares = Shares.for_beta(beta)

    def base(counts: Counts) -> HostArray:
        return counts.hits + shares.true * counts.misses + shares.predicted * counts.false_alarms

    return dataclasses.replace(
        JACCARD, name="f-score", base=base, row_total=RowTerm.FSCORE, is_share=False
    )


def check_zero_division(zero_division: Any) -> None:
    if isinstance(zero_division, str):
        valid = zero_division == "warn"
    else:
        is_number = isinstance(zero_division, numbers.Real)
        valid = is_number and (zero_division in (0, 1) or math.isnan(zero_division))
    if not valid:
        raise invalid_option("zero_division", zero_division, "'warn', 0, 1 or NaN")


def counts_to_average(
    labels: ArrayLike, pos_label: Any, average: str | None, zero_division: Any, beta: float
) -> tuple[ClassCounts, Callable[[Counts], Counts]]:
    """From the options that all ratios share: what to count, and how to select from the counts."""
    check_choice("average", average, _AVERAGES)
    check_zero_division(zero_division)
    is_collection = not isinstance(pos_label, int) and np.ndim(pos_label)
    if is_collection or type(pos_label) in (dict, set, object) or callable(pos_label):
        raise invalid_option("pos_label", pos_label, "one label")
    labels, per_row = optional_labels(labels), average == "samples"

    def select(counts: Counts) -> Counts:
        if average == "binary":
            return select_positive(counts, pos_label)
        if pos_label not in (None, 1):
            warn(
                f"pos_label={pos_label!r} has no effect with average={average!r}. "
                f"To score that class alone, pass labels=[{pos_label!r}]."
            )
        if per_row and counts.rows is None:
            raise ValueError(
                "average='samples' needs multilabel data. Use 'micro' or accuracy_score."
            )
        return select_classes(counts, labels)

    return ClassCounts(float(beta), as_columns(labels)) if per_row else _COUNTS, select


def averaged(
    score: ClassScore,
    counts: Counts,
    average: str | None,
    zero_division: Any,
    undefined: Undefined,
    warn_for: Collection[str] | None = None,
) -> Any:
    """The score per class of the selected counts, or its average."""
    warns = warn_for is None or score.name in warn_for
    fill = functools.partial(_fill, score, zero_division, undefined, warns)
    if average == "samples":
        assert counts.rows is not None
        assert score.row_total is not None
        total = counts.rows[..., score.row_total]
        if _skips_undefined(zero_division):
            defined = [kind for kind in _KINDS_OF_ROW if kind not in score.undefined_rows]
            return divide(total, counts.rows[..., defined].sum(-1))
        lacking = counts.rows[..., score.undefined_rows].sum(-1)
        value = fill(0.0, lacking != 0, "samples", "labels")
        return undefined.mean(total + value * lacking, counts.rows[..., _KINDS_OF_ROW].sum(-1))

    if average in ("micro", "binary"):
        items = "samples" if "negative" in (score.lacking or "") else "positives"
        return fill(*score.of(counts, pooled=True), "data", items)
    (values, lacking), used = score.of(counts, pooled=False), counts.occurs
    lacking = lacking if average is None else lacking & used
    values = fill(values, lacking, "classes", "samples")
    if average is None:
        return values
    skips = _skips_undefined(zero_division)
    weights = used = used & ~lacking if skips else used | np.zeros_like(values, bool)
    if average == "weighted":
        support = counts.support * used
        weights = np.where(support.sum(-1, keepdims=True) != 0, support, used)
    weights = weights * counts.repeats
    return divide((np.where(weights != 0, values, 0) * weights).sum(-1), weights.sum(-1))


def _mean_over_rows(
    score: ClassScore, zero_division: Any, rows: SampleRows, undefined: Undefined
) -> Any:
    """average="samples" from each row's own counts, which stand where a class's would."""
    tn, fp, fn, tp = rows.true.T
    every = np.ones(len(tp), bool)
    counts = Counts(np.arange(len(tp)), tp, fn, fp, every, every, every, False, tn)
    values, lacking = score.of(counts, pooled=False)
    weights = every if rows.weights is None else rows.weights
    skips = _skips_undefined(zero_division)
    counted = (weights != 0) & ~(lacking & skips)
    values = _fill(
        score, zero_division, undefined, True, values, lacking & counted, "samples", "labels"
    )
    total, weight = rows.sum(np.where(counted, values, 0) * weights), rows.sum(counted * weights)
    return divide(total, weight) if skips and len(tp) else undefined.mean(total, weight)


def _skips_undefined(zero_division: Any) -> bool:
    return not isinstance(zero_division, str) and math.isnan(zero_division)


def _fill(
    score: ClassScore,
    zero_division: Any,
    undefined: Undefined,
    warns: bool,
    values: Any,
    where: Any,
    things: str,
    items: str,
) -> Any:
    if not isinstance(zero_division, str):
        return np.where(where, zero_division, values)
    cause = f"with no {score.lacking} {items}" if score.lacking else "where it is 0/0"
    message = (
        f"The {score.name} is undefined for {things} {cause}, and counts as 0. "
        "Pass zero_division to choose the value and silence this."
    )
    return undefined.fill(values, where, 0.0, message if warns else None)
