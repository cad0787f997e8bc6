"""Specificity, the negative predictive value and the two error rates."""

from typing import Any, Unpack, overload

from gpumetrics._arrays.libraries import Array
from gpumetrics._metrics.classification.averaging import Average, Ratio, RatioOptions, ZeroDivision
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike

_SPECIFICITY = Ratio(
    "specificity",
    lambda counts: counts.tn,
    lambda counts: counts.tn + counts.fp,
    lacking="negative",
)
_NEGATIVE_PREDICTIVE_VALUE = Ratio(
    "negative predictive value",
    _SPECIFICITY.part,
    lambda counts: counts.tn + counts.fn,
    lacking="predicted negative",
)
_FALSE_POSITIVE_RATE = Ratio(
    "false positive rate",
    lambda counts: counts.fp,
    _SPECIFICITY.base,
    greater_is_better=False,
    lacking="negative",
)
_FALSE_NEGATIVE_RATE = Ratio(
    "false negative rate",
    lambda counts: counts.fn,
    lambda counts: counts.support,
    greater_is_better=False,
    lacking="true",
)


@overload
def specificity_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def specificity_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", _SPECIFICITY.metric, greater_is_better=True)
def specificity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of negatives that are predicted negative: tn / (tn + fp).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    labels : array-like, optional
        The classes to score, in order, or column numbers. By default all that occur, sorted.
    pos_label : label, default=1
        The class that `average="binary"` scores.
    average : {"binary", "micro", "macro", "weighted", "samples"} or None, default="binary"
        Score `pos_label`; pool the counts; weigh classes equally, or by their support; or score
        each row of multilabel data. None gives a score per class.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    zero_division : {"warn", 0, 1, NaN}, default="warn"
        The score for 0/0. "warn" is 0 with a warning; NaN leaves the class out of an average.

    Returns
    -------
    float, or array of shape (n_classes,)
        From 0 to 1, which is best. A class's negatives are all the other classes.

    See Also
    --------
    recall_score : The same for the positives, also called sensitivity.
    false_positive_rate : 1 minus this.

    Examples
    --------
    >>> from gpumetrics import specificity_score
    >>> specificity_score([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 0, 1, 1])
    0.75
    """
    ratio = _SPECIFICITY.metric(labels, pos_label, average, zero_division)
    return ratio.score(y_true, y_pred, sample_weight)


@overload
def negative_predictive_value(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def negative_predictive_value(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", _NEGATIVE_PREDICTIVE_VALUE.metric, greater_is_better=True)
def negative_predictive_value(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of predicted negatives that are right: tn / (tn + fn).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    labels : array-like, optional
        The classes to score, in order, or column numbers. By default all that occur, sorted.
    pos_label : label, default=1
        The class that `average="binary"` scores.
    average : {"binary", "micro", "macro", "weighted", "samples"} or None, default="binary"
        Score `pos_label`; pool the counts; weigh classes equally, or by their support; or score
        each row of multilabel data. None gives a score per class.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    zero_division : {"warn", 0, 1, NaN}, default="warn"
        The score for 0/0. "warn" is 0 with a warning; NaN leaves the class out of an average.

    Returns
    -------
    float, or array of shape (n_classes,)
        From 0 to 1, which is best. A class's negatives are all the other classes.

    See Also
    --------
    precision_score : The same for the predicted positives.

    Examples
    --------
    >>> from gpumetrics import negative_predictive_value
    >>> negative_predictive_value([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 0, 1, 1])
    0.6
    """
    ratio = _NEGATIVE_PREDICTIVE_VALUE.metric(labels, pos_label, average, zero_division)
    return ratio.score(y_true, y_pred, sample_weight)


@overload
def false_positive_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def false_positive_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", _FALSE_POSITIVE_RATE.metric, greater_is_better=False)
def false_positive_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of negatives that are predicted positive: fp / (fp + tn).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    labels : array-like, optional
        The classes to score, in order, or column numbers. By default all that occur, sorted.
    pos_label : label, default=1
        The class that `average="binary"` scores.
    average : {"binary", "micro", "macro", "weighted", "samples"} or None, default="binary"
        Score `pos_label`; pool the counts; weigh classes equally, or by their support; or score
        each row of multilabel data. None gives a score per class.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    zero_division : {"warn", 0, 1, NaN}, default="warn"
        The score for 0/0. NaN leaves the class out of an average; "warn" is NaN with a warning.

    Returns
    -------
    float, or array of shape (n_classes,)
        From 0, which is best, to 1. A class's negatives are all the other classes.

    See Also
    --------
    specificity_score : 1 minus this.
    roc_curve : This rate at every threshold.

    Examples
    --------
    >>> from gpumetrics import false_positive_rate
    >>> false_positive_rate([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 0, 1, 1])
    0.25
    """
    ratio = _FALSE_POSITIVE_RATE.metric(labels, pos_label, average, zero_division)
    return ratio.score(y_true, y_pred, sample_weight)


@overload
def false_negative_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def false_negative_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", _FALSE_NEGATIVE_RATE.metric, greater_is_better=False)
def false_negative_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of positives that are missed: fn / (fn + tp).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    labels : array-like, optional
        The classes to score, in order, or column numbers. By default all that occur, sorted.
    pos_label : label, default=1
        The class that `average="binary"` scores.
    average : {"binary", "micro", "macro", "weighted", "samples"} or None, default="binary"
        Score `pos_label`; pool the counts; weigh classes equally, or by their support; or score
        each row of multilabel data. None gives a score per class.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    zero_division : {"warn", 0, 1, NaN}, default="warn"
        The score for 0/0. NaN leaves the class out of an average; "warn" is NaN with a warning.

    Returns
    -------
    float, or array of shape (n_classes,)
        From 0, which is best, to 1. A class's negatives are all the other classes.

    See Also
    --------
    recall_score : 1 minus this.
    det_curve : Both error rates at every threshold.

    Examples
    --------
    >>> from gpumetrics import false_negative_rate
    >>> false_negative_rate([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 0, 1, 1])
    0.5
    """
    ratio = _FALSE_NEGATIVE_RATE.metric(labels, pos_label, average, zero_division)
    return ratio.score(y_true, y_pred, sample_weight)


_ALERT_RATE = Ratio(
    "alert rate",
    lambda counts: counts.predicted,
    lambda counts: counts.support + counts.fp + counts.tn,
    greater_is_better=None,
    lacking="counted",
)


@overload
def alert_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def alert_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", _ALERT_RATE.metric, greater_is_better=None)
def alert_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of the samples that are predicted positive. `selection_rate` is another name.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As for `precision_score`.

    Returns
    -------
    float, or an array with a value per class for `average=None`

    See Also
    --------
    best_threshold : To keep it under a bound, with `at_most=`.

    Examples
    --------
    >>> from gpumetrics import alert_rate
    >>> alert_rate([0, 0, 1, 1], [0, 0, 0, 1])
    0.25
    """
    ratio = _ALERT_RATE.metric(labels, pos_label, average, zero_division)
    return ratio.score(y_true, y_pred, sample_weight)


selection_rate = alert_rate
