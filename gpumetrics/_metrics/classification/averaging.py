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
    greater_is_better: bool | None = True
    lacking: str | None = None  # the kind of samples without which it is undefined
    # If ClassCounts has it: the score's total over multilabel rows, and the rows that have none.
    row_total: RowTerm | None = None
    undefined_rows: tuple[RowTerm, ...] = ()

    @abc.abstractmethod
    def of(self, counts: Counts, *, pooled: bool) -> tuple[HostArray, HostArray]:
        """The values per class, or of the classes together, and where they are undefined."""

    def at(self, tp: int, fp: int, fn: int, tn: int) -> float:
        """The value on one table; NaN where it is undefined."""
        return float(self.of(_counts_of(np.array([[tn, fp, fn, tp]], float)), pooled=False)[0][0])

    @functools.cached_property
    def costs(self) -> tuple[float, float]:
        """How one more false positive, and one more false negative, change a typical value."""
        typical = self.at(tp=7, fp=2, fn=3, tn=11)
        return self.at(tp=7, fp=3, fn=3, tn=10) - typical, self.at(
            tp=6, fp=2, fn=4, tn=11
        ) - typical

    @functools.cached_property
    def is_zero_bad(self) -> bool:
        """Whether 0, the conventional value of 0/0, is worse than a typical value."""
        typical, rises = self.at(tp=7, fp=2, fn=3, tn=11), self.greater_is_better
        if rises is None:
            rises = not any(cost > 0 for cost in self.costs)
        return typical >= 0 if rises else typical <= 0

    @functools.cached_property
    def failure(self) -> float:
        """0 if that is bad, else the value of a model that is always wrong; NaN if that varies."""
        if self.is_zero_bad:
            return 0.0
        few, many = (self.at(tp=0, fp=n, fn=n, tn=0) for n in (1, 2**40))
        return few if few == many else math.nan

    def with_failures(
        self, values: HostArray, lacking: HostArray, fp: HostArray, fn: HostArray
    ) -> tuple[HostArray, HostArray]:
        """As `of`, with a bad value where there is none despite errors that this score counts.

        So precision is 0 for a class that was missed, and recall has no value for one that was
        only predicted: no prediction could give it one.
        """
        fp_cost, fn_cost = self.costs
        failed = lacking & (((fp != 0) & (fp_cost != 0)) | ((fn != 0) & (fn_cost != 0)))
        return np.where(failed, self.failure, values), lacking & ~failed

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
        return Metric(statistic, functools.partial(self._formula, select, average, zero_division))

    def _formula(
        self,
        select: Callable[[Counts], Counts],
        average: str | None,
        zero_division: Any,
        counts: Counts,
        undefined: Undefined,
    ) -> Any:
        return averaged(self, select(counts), average, zero_division, undefined)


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
        """The successes and failures; None if a sample can be in the base of several classes."""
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
    lambda counts: counts.tp,
    lambda counts: counts.predicted,
    lacking="predicted",
    row_total=RowTerm.PRECISION,
    undefined_rows=(RowTerm.NEITHER, RowTerm.ONLY_TRUE),
)
RECALL = Ratio(
    "recall",
    lambda counts: counts.tp,
    lambda counts: counts.support,
    lacking="true",
    row_total=RowTerm.RECALL,
    undefined_rows=(RowTerm.NEITHER, RowTerm.ONLY_PREDICTED),
)
JACCARD = Ratio(
    "Jaccard score",
    lambda counts: counts.tp,
    lambda counts: counts.support + counts.fp,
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
        return counts.tp + shares.true * counts.fn + shares.predicted * counts.fp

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
    labels = optional_labels(labels)
    statistic = ClassCounts(float(beta), as_columns(labels)) if average == "samples" else _COUNTS
    return statistic, functools.partial(_select, labels, pos_label, average)


def _select(
    labels: HostArray | None, pos_label: Any, average: str | None, counts: Counts
) -> Counts:
    if average == "binary":
        return select_positive(counts, pos_label)
    if pos_label not in (None, 1):
        warn(
            f"pos_label={pos_label!r} has no effect with average={average!r}. "
            f"To score that class alone, pass labels=[{pos_label!r}]."
        )
    if average == "samples" and counts.rows is None:
        raise ValueError("average='samples' needs multilabel data. Use 'micro' or accuracy_score.")
    return select_classes(counts, labels)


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
        by_failures = undefined.keeps_failures and isinstance(zero_division, str)
        if by_failures or _skips_undefined(zero_division):
            defined = [kind for kind in _KINDS_OF_ROW if kind not in score.undefined_rows]
            if by_failures:
                errors = zip((RowTerm.ONLY_PREDICTED, RowTerm.ONLY_TRUE), score.costs, strict=True)
                defined += [kind for kind, cost in errors if cost and kind not in defined]
            return divide(total, counts.rows[..., defined].sum(-1))
        lacking = counts.rows[..., score.undefined_rows].sum(-1)
        value = fill(0.0, lacking != 0, "samples", "labels")
        return undefined.mean(total + value * lacking, counts.rows[..., _KINDS_OF_ROW].sum(-1))

    pooled = average in ("micro", "binary")
    values, lacking, skips = _scored(score, counts, pooled, zero_division, undefined)
    if pooled:
        items = "samples" if "negative" in (score.lacking or "") else "positives"
        return fill(values, lacking, "data", items)
    used = counts.occurs
    lacking = lacking if average is None else lacking & used
    values = fill(values, lacking, "classes", "samples")
    if average is None:
        return values
    weights = used = used & ~lacking if skips else used | np.zeros_like(values, bool)
    if average == "weighted":
        support = counts.support * used
        weights = np.where(support.sum(-1, keepdims=True) != 0, support, used)
    weights = weights * counts.repeats
    return divide((np.where(weights != 0, values, 0) * weights).sum(-1), weights.sum(-1))


def _scored(
    score: ClassScore, counts: Counts, pooled: bool, zero_division: Any, undefined: Undefined
) -> tuple[HostArray, HostArray, bool]:
    """The values, where they are undefined, and whether an average leaves those out."""
    values, lacking = score.of(counts, pooled=pooled)
    if not isinstance(zero_division, str):
        return values, lacking, _skips_undefined(zero_division)
    if not lacking.any() or (not undefined.keeps_failures and score.is_zero_bad):
        return values, lacking, False
    errors = counts.fp, counts.fn
    fp, fn = map(counts.pooled, errors) if pooled else errors
    values, lacking = score.with_failures(values, lacking, fp, fn)
    if undefined.keeps_failures and (np.isnan(values) & ~lacking).any():
        raise ValueError(
            f"{score.name} is undefined on an image with errors, and has no worst value to count "
            "there. Give the formula a value for that case, or pass zero_division."
        )
    return values, lacking, True


def _counts_of(cells: HostArray) -> Counts:
    """Treats each row of tn, fp, fn and tp as the counts of one class."""
    tn, fp, fn, tp = cells.T
    every = np.ones(len(tp), bool)
    return Counts(np.arange(len(tp)), tp, fn, fp, every, every, every, False, tn)


def _mean_over_rows(
    score: ClassScore, zero_division: Any, rows: SampleRows, undefined: Undefined
) -> Any:
    """average="samples" from each row's own counts."""
    counts = _counts_of(rows.true)
    values, lacking, skips = _scored(score, counts, False, zero_division, undefined)
    weights = counts.occurs if rows.weights is None else rows.weights
    lacking = lacking & (weights != 0)
    values = _fill(score, zero_division, undefined, True, values, lacking, "samples", "labels")
    counted = (weights != 0) & ~(lacking & skips)
    total, weight = rows.sum(np.where(counted, values, 0) * weights), rows.sum(counted * weights)
    return divide(total, weight) if skips and len(values) else undefined.mean(total, weight)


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
    if not np.count_nonzero(where):
        return values
    value, outcome = (0.0, "counts as 0") if score.is_zero_bad else (np.nan, "is left out, or NaN")
    cause = f"with no {score.lacking} {items}" if score.lacking else "where it is 0/0"
    message = (
        f"The {score.name} is undefined for {things} {cause}, and {outcome}. "
        "Pass zero_division to choose the value and silence this."
    )
    return undefined.fill(values, where, value, message if warns else None)
