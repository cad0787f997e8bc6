"""Precision, recall, the F-scores and the Jaccard score."""

from collections.abc import Collection
from typing import Any, Literal, TypeAlias, Unpack, overload

from gpumetrics._arrays.libraries import Array
from gpumetrics._inputs.options import check_number, invalid_option
from gpumetrics._metrics.classification.averaging import (
    JACCARD,
    PRECISION,
    RECALL,
    Average,
    RatioOptions,
    ZeroDivision,
    averaged,
    counts_to_average,
    fscore,
)
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.class_counts import Counts

_Scores: TypeAlias = Collection[Literal["precision", "recall", "f-score"]]
_F1 = fscore(1.0)


class _AllFourOptions(RatioOptions, total=False):
    beta: float
    warn_for: _Scores


def _all_four(
    beta: float,
    labels: ArrayLike,
    pos_label: Any,
    average: str | None,
    warn_for: Collection[str],
    zero_division: Any,
) -> Metric:
    check_number("beta", beta, 0)
    if not isinstance(warn_for, list | tuple | set):
        raise invalid_option("warn_for", warn_for, "a list, tuple or set")
    statistic, select = counts_to_average(labels, pos_label, average, zero_division, beta)

    def formula(counts: Counts, undefined: Undefined) -> tuple[Any, ...]:
        counts = select(counts)
        scores = (
            averaged(ratio, counts, average, zero_division, undefined, warn_for)
            for ratio in (PRECISION, RECALL, fscore(beta))
        )
        return *scores, None if average else counts.support

    return Metric(statistic, formula)


@overload
def precision_recall_fscore_support(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None = ..., **options: Unpack[_AllFourOptions]
) -> tuple[Array, Array, Array, Array]: ...
@overload
def precision_recall_fscore_support(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average, **options: Unpack[_AllFourOptions]
) -> tuple[float, float, float, None]: ...
@metric("classification", _all_four, greater_is_better=None)
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = None,
    warn_for: _Scores = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-beta and the weight of each class's true samples, from one pass.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    beta : float, default=1.0
        How many times as much recall matters as precision.
    labels : array-like, optional
        The classes to score, in order; for multilabel data, column numbers. By default, all that
        occur in `y_true` or `y_pred`, sorted.
    pos_label : label, default=1
        The class that `average="binary"` scores.
    average : {"binary", "micro", "macro", "weighted", "samples"} or None, default=None
        "micro" pools the counts, "macro" weighs classes equally, "weighted" by their support, and
        "samples" scores each row of multilabel data. None gives a score per class.
    warn_for : collection of str
        The scores that may warn of being undefined.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    zero_division : "warn", 0, 1 or NaN, default="warn"
        The score where its denominator is zero. "warn" is 0 with a warning; NaN leaves the class
        out of an average.

    Returns
    -------
    precision, recall, fscore, support
        Arrays if `average` is None; else three floats and None.

    See Also
    --------
    classification_report : The same as a table.

    Examples
    --------
    >>> from gpumetrics import precision_recall_fscore_support
    >>> precision_recall_fscore_support([0, 1, 1, 1], [0, 0, 1, 1], average="micro")
    (0.75, 0.75, 0.75, None)
    """
    scores = _all_four(beta, labels, pos_label, average, warn_for, zero_division)
    return scores.score(y_true, y_pred, sample_weight)


@overload
def precision_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def precision_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", PRECISION.metric, greater_is_better=True)
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of predicted positives that are right: tp / (tp + fp).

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
        From 0 to 1; an array if `average` is None.

    See Also
    --------
    recall_score : The share of the positives that are found.
    precision_recall_curve : At every threshold.

    Examples
    --------
    >>> from gpumetrics import precision_score
    >>> precision_score([1, 1, 1, 1, 0], [1, 0, 0, 0, 1])
    0.5
    """
    precision = PRECISION.metric(labels, pos_label, average, zero_division)
    return precision.score(y_true, y_pred, sample_weight)


@overload
def recall_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def recall_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", RECALL.metric, greater_is_better=True)
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of true positives that are found: tp / (tp + fn).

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
        From 0 to 1; an array if `average` is None.

    See Also
    --------
    precision_score : The share of the predicted positives that are right.
    balanced_accuracy_score : Its mean over the classes.

    Examples
    --------
    >>> from gpumetrics import recall_score
    >>> recall_score([1, 1, 1, 1, 0], [1, 0, 0, 0, 1])
    0.25
    """
    recall = RECALL.metric(labels, pos_label, average, zero_division)
    return recall.score(y_true, y_pred, sample_weight)


@overload
def f1_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def f1_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", _F1.metric, greater_is_better=True)
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The harmonic mean of precision and recall: 2 tp / (2 tp + fp + fn).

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
        From 0 to 1; an array if `average` is None.

    See Also
    --------
    fbeta_score : With another balance of the two.
    jaccard_score : Orders a class's predictions alike, on another scale.

    Examples
    --------
    >>> from gpumetrics import f1_score
    >>> f1_score([1, 1, 1, 1, 0], [1, 0, 0, 0, 1])
    0.3333333333333333
    """
    f1 = _F1.metric(labels, pos_label, average, zero_division)
    return f1.score(y_true, y_pred, sample_weight)


def _fbeta(
    beta: float, labels: ArrayLike, pos_label: Any, average: str | None, zero_division: Any
) -> Metric:
    check_number("beta", beta, 0)
    return fscore(beta).metric(labels, pos_label, average, zero_division, beta)


@overload
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    average: None,
    **options: Unpack[RatioOptions],
) -> Array: ...
@overload
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    average: Average = ...,
    **options: Unpack[RatioOptions],
) -> float: ...
@metric("classification", _fbeta, greater_is_better=True)
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The harmonic mean of precision and recall, with recall `beta` times as important.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    beta : float
        How many times as much recall matters as precision.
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
        From 0 to 1; an array if `average` is None.

    See Also
    --------
    f1_score : The case beta=1.

    Examples
    --------
    >>> from gpumetrics import fbeta_score
    >>> fbeta_score([1, 1, 1, 1, 0], [1, 0, 0, 0, 1], beta=0)
    0.5
    """
    fbeta = _fbeta(beta, labels, pos_label, average, zero_division)
    return fbeta.score(y_true, y_pred, sample_weight)


@overload
def jaccard_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@overload
def jaccard_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@metric("classification", JACCARD.metric, greater_is_better=True)
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """Intersection over union: tp / (tp + fp + fn).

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
        From 0 to 1; an array if `average` is None.

    See Also
    --------
    f1_score : The Dice coefficient.

    Examples
    --------
    >>> from gpumetrics import jaccard_score
    >>> jaccard_score([1, 1, 1, 1, 0], [1, 0, 0, 0, 1])
    0.2
    """
    jaccard = JACCARD.metric(labels, pos_label, average, zero_division)
    return jaccard.score(y_true, y_pred, sample_weight)
