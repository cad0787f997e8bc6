"""Single points of the ROC and precision-recall curves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._inputs.options import check_number
from gpumetrics._kernels.ranking.steps import Weights, ratio
from gpumetrics._metrics.ranking.curves import NAMES, check_pos_label
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._state.samples import zero_unless
from gpumetrics._statistics.operating_points import KeptPoints, OperatingPoints
from gpumetrics._statistics.ranking import WantedCurve

# Relative. Nine weights of 0.1 in ten must meet a bound of 0.9, however their sums round.
_SLACK = 1e-12


def _largest(
    value_at: Callable[[OperatingPoints], Array],
    name: str,
    pos_label: Any,
    needs: tuple[str, ...] = Weights._fields,
) -> Metric:
    """The metric that is the largest of a value per threshold, given the sides that it `needs`."""
    check_pos_label(pos_label)

    def formula(points: OperatingPoints, undefined: Undefined) -> Any:
        value = points.largest(value_at(points))
        for side in needs:
            is_absent = points.largest(getattr(points.whole, side)) <= 0
            message = f"{name} is NaN where y_true has no {side} samples."
            value = undefined.fill(value, is_absent, np.nan, message)
        return value

    return Metric(KeptPoints(WantedCurve(pos_label)), formula, NAMES)


def _recall(points: OperatingPoints) -> Array:
    return ratio(points.passed.positive, points.whole.positive)


def _precision(points: OperatingPoints) -> Array:
    return ratio(points.passed.positive, points.passed.positive + points.passed.negative)


def _false_positive_rate(points: OperatingPoints) -> Array:
    return ratio(points.passed.negative, points.whole.negative)


def _recall_at_precision(precision: float, pos_label: Any) -> Metric:
    check_number("precision", precision, 0, 1)

    def value_at(points: OperatingPoints) -> Array:
        return zero_unless(_precision(points) >= float(precision) * (1 - _SLACK), _recall(points))

    return _largest(value_at, "Recall", pos_label, needs=("positive",))


@metric("ranking", _recall_at_precision, greater_is_better=True)
def recall_at_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    precision: float,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
) -> float:
    """The highest recall among the thresholds that give at least this precision.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    precision : float in [0, 1]
        The least that is acceptable.
    pos_label : label, optional
        The positive label. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        0 if no threshold is that precise. NaN, with a warning, if there are no positives.

    See Also
    --------
    precision_at_recall : The other way round.
    precision_recall_curve : Every point, with its threshold.

    Examples
    --------
    >>> from gpumetrics import recall_at_precision
    >>> recall_at_precision([1, 0, 1, 1, 0, 1], [9, 8, 7, 6, 5, 4], precision=0.7)
    0.75
    """
    return _recall_at_precision(precision, pos_label).score(y_true, y_score, sample_weight)


def _precision_at_recall(recall: float, pos_label: Any) -> Metric:
    check_number("recall", recall, 0, 1)

    def value_at(points: OperatingPoints) -> Array:
        return zero_unless(_recall(points) >= float(recall) * (1 - _SLACK), _precision(points))

    return _largest(value_at, "Precision", pos_label, needs=("positive",))


@metric("ranking", _precision_at_recall, greater_is_better=True)
def precision_at_recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    recall: float,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
) -> float:
    """The highest precision among the thresholds that give at least this recall.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    recall : float in [0, 1]
        The least that is acceptable. Even for 0, a threshold must pass some sample.
    pos_label : label, optional
        The positive label. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        NaN, with a warning, if there are no positives.

    See Also
    --------
    recall_at_precision : The other way round.
    precision_recall_curve : Every point, with its threshold.

    Examples
    --------
    >>> from gpumetrics import precision_at_recall
    >>> precision_at_recall([1, 0, 1, 1, 0, 1], [9, 8, 7, 6, 5, 4], recall=0.5)
    0.75
    """
    return _precision_at_recall(recall, pos_label).score(y_true, y_score, sample_weight)


def _tpr_at_fpr(fpr: float, pos_label: Any) -> Metric:
    check_number("fpr", fpr, 0, 1)

    def value_at(points: OperatingPoints) -> Array:
        is_allowed = _false_positive_rate(points) <= float(fpr) * (1 + _SLACK)
        return zero_unless(is_allowed, _recall(points))

    return _largest(value_at, "The true positive rate at a false one", pos_label)


@metric("ranking", _tpr_at_fpr, greater_is_better=True)
def tpr_at_fpr(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    fpr: float,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
) -> float:
    """The highest true positive rate among the thresholds with at most this false positive rate.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    fpr : float in [0, 1]
        The most that is acceptable: 1 minus the least specificity. Nothing is interpolated.
    pos_label : label, optional
        The positive label. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        NaN, with a warning, if positives or negatives are absent.

    See Also
    --------
    roc_curve : Every point, with its threshold.

    Examples
    --------
    >>> from gpumetrics import tpr_at_fpr
    >>> tpr_at_fpr([1, 0, 1, 1, 0, 1], [9, 8, 7, 6, 5, 4], fpr=0.1)
    0.25
    """
    return _tpr_at_fpr(fpr, pos_label).score(y_true, y_score, sample_weight)


def _equal_error_rate(pos_label: Any) -> Metric:
    def value_at(points: OperatingPoints) -> Array:
        """The false positive rate as far along each step as it stays below the other rate."""
        xp, (steps, passed, whole, *_) = namespace(points.steps.positive), points
        rise, run = map(ratio, steps, whole)
        missed = ratio(whole.positive - passed.positive + steps.positive, whole.positive)
        false = ratio(passed.negative - steps.negative, whole.negative)
        gone = xp.minimum(run, ratio(run * (missed - false), rise + run))
        return zero_unless(missed > false, false + gone)

    return _largest(value_at, "The equal error rate", pos_label)


@metric("ranking", _equal_error_rate, greater_is_better=False)
def equal_error_rate(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Any = None, sample_weight: ArrayLike = None
) -> float:
    """The false positive rate where it equals the false negative rate.

    The ROC curve is taken to run straight from each threshold to the next.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    pos_label : label, optional
        The positive label. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        0 is best, and chance gives 0.5. NaN, with a warning, if positives or negatives are absent.

    See Also
    --------
    det_curve : Both rates at every threshold.

    Examples
    --------
    >>> from gpumetrics import equal_error_rate
    >>> equal_error_rate([1, 0, 1, 1, 0, 1], [9, 8, 7, 6, 5, 4])
    0.5
    """
    return _equal_error_rate(pos_label).score(y_true, y_score, sample_weight)


def _ks_statistic(pos_label: Any) -> Metric:
    def value_at(points: OperatingPoints) -> Array:
        return abs(_recall(points) - _false_positive_rate(points))

    return _largest(value_at, "The KS statistic", pos_label)


@metric("ranking", _ks_statistic, greater_is_better=True)
def ks_statistic(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Any = None, sample_weight: ArrayLike = None
) -> float:
    """The Kolmogorov-Smirnov distance between the scores of positives and of negatives.

    That is the widest gap between the true and the false positive rate, in either direction.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    pos_label : label, optional
        The positive label. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        From 0 to 1, which is best. NaN, with a warning, if positives or negatives are absent.

    See Also
    --------
    roc_auc_score : Also tells whether the scores point the right way.

    Examples
    --------
    >>> from gpumetrics import ks_statistic
    >>> ks_statistic([1, 0, 1, 1, 0, 1], [9, 8, 7, 6, 5, 4])
    0.25
    """
    return _ks_statistic(pos_label).score(y_true, y_score, sample_weight)
