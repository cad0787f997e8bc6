"""ROC AUC and average precision."""

from typing import Any, Literal, TypeAlias, TypedDict, Unpack, get_args, overload

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._errors import warn
from gpumetrics._inputs.labels import read_labels
from gpumetrics._inputs.options import check_choice, check_number
from gpumetrics._metrics.ranking.curves import NAMES, check_pos_label
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import RankedAreas, WantedAreas

_Average: TypeAlias = Literal["micro", "macro", "samples", "weighted"]
_AVERAGES = (*get_args(_Average), None)


class _RocOptions(TypedDict, total=False):
    sample_weight: ArrayLike
    max_fpr: float | None
    multi_class: Literal["raise", "ovr", "ovo"]
    labels: ArrayLike


class _PrecisionOptions(TypedDict, total=False):
    pos_label: Any
    sample_weight: ArrayLike


def _roc_auc(
    average: str | None,
    max_fpr: float | None,
    multi_class: Literal["raise", "ovr", "ovo"],
    labels: ArrayLike,
) -> Metric:
    check_choice("average", average, _AVERAGES)
    check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None:
        check_number("max_fpr", max_fpr, 0, 1, ends="(]")
    limit = None if max_fpr is None or max_fpr == 1 else float(max_fpr)
    classes = None if labels is None else tuple(read_labels(labels).tolist())

    def formula(ranked: RankedAreas, undefined: Undefined) -> Any:
        positives, negatives, area, _ = ranked.areas
        if limit is not None:
            chance = limit / 2
            area = (1 + (area / limit - chance) / (1 - chance)) / 2
        one_sided = ((positives <= 0) | (negatives <= 0)) & ~_skipped(ranked)
        message = (
            "ROC AUC is NaN where y_true has only one class. It needs positives and negatives."
        )
        area = undefined.fill(area, one_sided, np.nan, message)
        nothing_to_average = 0.0 if average == "weighted" and multi_class != "ovo" else np.nan
        return _average(area, ranked, nothing_to_average, undefined)

    statistic = KeptScores(WantedAreas(average, None, limit, multi_class), classes)
    return Metric(statistic, formula, NAMES)


@overload
def roc_auc_score(
    y_true: ArrayLike, y_score: ArrayLike, *, average: None, **options: Unpack[_RocOptions]
) -> Array: ...
@overload
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: _Average = ...,
    **options: Unpack[_RocOptions],
) -> float: ...
@metric("ranking", _roc_auc, greater_is_better=True)
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: _Average | None = "macro",
    sample_weight: ArrayLike = None,
    max_fpr: float | None = None,
    multi_class: Literal["raise", "ovr", "ovo"] = "raise",
    labels: ArrayLike = None,
) -> float | Array:
    """Area under the ROC curve: the chance that a positive outscores a negative, ties as half.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        Labels, of which the greater is positive if there are two, or a multilabel indicator.
    y_score : array-like of shape (n_samples,) or (n_samples, n_columns)
        Scores that rise with the positive class. With more than two classes, probabilities
        that sum to 1, one column per class, in sorted order or named after it.
    average : {"macro", "weighted", "micro", "samples"} or None, default="macro"
        Over the columns equally, or by their positives; all columns as one ranking; or each
        row of multilabel data as a ranking. None gives one value per column.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    max_fpr : float in (0, 1], optional
        Cover false positive rates up to this only, rescaled so that chance gives 0.5 and a
        perfect ranking 1 (McClish's correction). Not for more than two classes.
    multi_class : {"raise", "ovr", "ovo"}, default="raise"
        With more than two classes: each against the rest, or each against each other one.
    labels : array-like, optional
        The sorted class of each column, for when some do not occur in `y_true`.

    Returns
    -------
    float, or array of shape (n_columns,)
        NaN, with a warning, where positives or negatives are absent.

    See Also
    --------
    roc_curve : The curve itself.
    average_precision_score : More telling when positives are rare.

    References
    ----------
    * McClish (1989). Analyzing a portion of the ROC curve.
    * Hand and Till (2001). A simple generalisation of the area under the ROC curve for multiple
      class classification problems.

    Examples
    --------
    >>> from gpumetrics import roc_auc_score
    >>> roc_auc_score([0, 1, 0, 1], [0.2, 0.9, 0.5, 0.5])
    0.875
    """
    return _roc_auc(average, max_fpr, multi_class, labels).score(y_true, y_score, sample_weight)


def _gini(pos_label: Any) -> Metric:
    check_pos_label(pos_label)
    statistic = KeptScores(
        WantedAreas("macro", pos_label, None, "raise"), needs_positive_class=True
    )
    auc = _roc_auc("macro", None, "raise", None)
    return auc._replace(statistic=statistic).then(lambda area: 2 * area - 1)


@metric("ranking", _gini, greater_is_better=True)
def gini(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Any = None, sample_weight: ArrayLike = None
) -> float:
    """The Gini coefficient of a binary ranking, 2 AUC − 1: 0 by chance, and 1 if it is perfect.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Two labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive label.
    pos_label : label, optional
        By default the greater of two numbers. Other labels need it.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        NaN, with a warning, if there is only one class.

    See Also
    --------
    roc_auc_score : The same on another scale.
    gains_table : The ranking by deciles.

    Examples
    --------
    >>> from gpumetrics import gini
    >>> gini([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    return _gini(pos_label).score(y_true, y_score, sample_weight)


def _average_precision(average: str | None, pos_label: Any) -> Metric:
    check_choice("average", average, _AVERAGES)
    check_pos_label(pos_label, optional=False)

    def formula(ranked: RankedAreas, undefined: Undefined) -> Any:
        precision = np.maximum(ranked.areas.precision, 0)  # negative weights can take it below
        absent = (ranked.areas.positives == 0) & ~_skipped(ranked)
        message = "Average precision is set to 0 where y_true has no positives."
        precision = undefined.fill(precision, absent, 0.0, message, warn)
        return _average(precision, ranked, 0.0 if average == "weighted" else np.nan, undefined)

    return Metric(KeptScores(WantedAreas(average, pos_label)), formula, NAMES)


@overload
def average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, average: None, **options: Unpack[_PrecisionOptions]
) -> Array: ...
@overload
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: _Average = ...,
    **options: Unpack[_PrecisionOptions],
) -> float: ...
@metric("ranking", _average_precision, greater_is_better=True)
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: _Average | None = "macro",
    pos_label: Any = 1,
    sample_weight: ArrayLike = None,
) -> float | Array:
    """The mean, over the positives, of the precision at their score. Nothing is interpolated.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        Labels, or a multilabel indicator.
    y_score : array-like of shape (n_samples,) or (n_samples, n_columns)
        Scores that rise with the positive class; with more than two classes, one column per
        class, in sorted order or named after it.
    average : {"macro", "weighted", "micro", "samples"} or None, default="macro"
        Over the columns equally, or by their positives; all columns as one ranking; or each row of
        multilabel data as a ranking. None gives one value per column.
    pos_label : int, float, bool or str, default=1
        The positive one of two labels.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float, or array of shape (n_columns,)
        0, with a warning, where there are no positives.

    See Also
    --------
    precision_recall_curve : The curve that it sums.
    roc_auc_score : Does not depend on how common positives are.

    Examples
    --------
    >>> from gpumetrics import average_precision_score
    >>> average_precision_score([1, 0, 0, 1], [0.9, 0.7, 0.4, 0.1])
    0.75
    """
    return _average_precision(average, pos_label).score(y_true, y_score, sample_weight)


def _skipped(ranked: RankedAreas) -> HostArray:
    return (ranked.areas.positives == 0) & ranked.skips_absent


def _average(
    values: HostArray, ranked: RankedAreas, nothing_to_average: float, undefined: Undefined
) -> Any:
    if ranked.shares is None:
        return values[..., 0] if ranked.is_single else values
    message = "The average leaves out the classes that have no positives in y_true."
    skipped = _skipped(ranked)
    values = undefined.fill(values, skipped, np.nan, message)
    shares = np.where(skipped, 0, ranked.shares)
    total = shares.sum(axis=-1)
    mean = divide((np.where(shares == 0, 0, values) * shares).sum(axis=-1), total)
    message = "y_true leaves no class, pair of classes or row to average over."
    return undefined.fill(mean, total == 0, nothing_to_average, message)
