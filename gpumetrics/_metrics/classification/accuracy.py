"""How often the prediction is right, and how often wrong."""

import functools
from typing import Any

import numpy as np

from gpumetrics._errors import warn
from gpumetrics._inputs.options import check_flag
from gpumetrics._kernels.counts.multilabel import RowTerm
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.class_counts import ClassCounts, Counts

_COUNTS = ClassCounts()


def right_and_wrong(counts: Counts) -> tuple[Any, Any]:
    """The weight of the samples that are wholly right, and of the rest."""
    if counts.rows is not None:
        return counts.rows[..., RowTerm.ALL_RIGHT], counts.rows[..., RowTerm.ANY_WRONG]
    return counts.tp.sum(-1), counts.fn.sum(-1)


def _share_of_samples(side: int, normalize: bool) -> Metric:
    check_flag("normalize", normalize)

    def formula(counts: Counts, undefined: Undefined) -> Any:
        sides = right_and_wrong(counts)
        return undefined.mean(sides[side], sides[0] + sides[1]) if normalize else sides[side]

    def trials(counts: Counts) -> tuple[Any, Any] | None:
        sides = right_and_wrong(counts)
        return (sides[side], sides[1 - side]) if normalize else None

    return Metric(_COUNTS, formula, trials=trials)


_accuracy = functools.partial(_share_of_samples, 0)
_zero_one = functools.partial(_share_of_samples, 1)


@metric("classification", _accuracy, greater_is_better=True)
def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike = None
) -> float:
    """The share of samples that are predicted right; for multilabel data, in every label.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    normalize : bool, default=True
        False gives the number, or weight, of those samples.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        From 0 to 1, or with `normalize=False` a number of samples.

    See Also
    --------
    balanced_accuracy_score : Counts each class alike, however rare.
    zero_one_loss : The complement.

    Examples
    --------
    >>> from gpumetrics import accuracy_score
    >>> accuracy_score(["cat", "dog", "dog", "eel"], ["cat", "dog", "eel", "eel"])
    0.75
    """
    return _accuracy(normalize).score(y_true, y_pred, sample_weight)


@metric("classification", _zero_one, greater_is_better=False)
def zero_one_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike = None
) -> float:
    """The share of samples that are predicted wrong.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    normalize : bool, default=True
        False gives the number, or weight, of those samples.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        From 0 to 1, or with `normalize=False` a number of samples.

    See Also
    --------
    accuracy_score : The complement.
    hamming_loss : Counts single labels, not whole rows.

    Examples
    --------
    >>> from gpumetrics import zero_one_loss
    >>> zero_one_loss([0, 1, 1, 2], [0, 1, 2, 2])
    0.25
    """
    return _zero_one(normalize).score(y_true, y_pred, sample_weight)


def _hamming() -> Metric:
    def formula(counts: Counts, undefined: Undefined) -> Any:
        if counts.rows is None:
            right, wrong = right_and_wrong(counts)
        else:
            right = counts.pooled(counts.tp + counts.tn)
            wrong = counts.pooled(counts.fn + counts.fp)
        return undefined.mean(wrong, right + wrong)

    def trials(counts: Counts) -> tuple[Any, Any] | None:
        return right_and_wrong(counts)[::-1] if counts.rows is None else None

    return Metric(_COUNTS, formula, trials=trials)


@metric("classification", _hamming, greater_is_better=False)
def hamming_loss(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The share of single labels that are wrong: `zero_one_loss`, unless the data is multilabel.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    zero_one_loss : Counts a row as wrong if any of its labels is.

    Examples
    --------
    >>> from gpumetrics import hamming_loss
    >>> hamming_loss([[0, 1], [1, 1]], [[0, 1], [1, 0]])
    0.25
    """
    return _hamming().score(y_true, y_pred, sample_weight)


def _balanced_accuracy(adjusted: bool) -> Metric:
    check_flag("adjusted", adjusted)

    def formula(counts: Counts, undefined: Undefined) -> Any:
        has_support = counts.support != 0
        if (counts.occurs & ~has_support).any() and not undefined.is_nan:
            warn("Some classes have no samples, or no weight, in y_true, and are left out.")
        recalls = np.where(has_support, divide(counts.tp, counts.support), 0).sum(-1)
        k = has_support.sum(-1)
        score = undefined.mean(recalls, k)
        if not adjusted:
            return score
        score = divide(recalls - 1, k - 1)
        # With one true class any error gives minus infinity. It counts as chance, as for MCC.
        return np.where((k == 1) & (recalls < 1), 0.0, score) if undefined.keeps_failures else score

    return Metric(ClassCounts(multilabel=False), formula)


@metric("classification", _balanced_accuracy, greater_is_better=True)
def balanced_accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in `y_true`.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted labels.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    adjusted : bool, default=False
        Rescale so that guessing scores 0.

    Returns
    -------
    float
        At most 1. Guessing scores 1 / n_classes, or 0 if adjusted.

    See Also
    --------
    accuracy_score : Counts each sample alike.
    recall_score : Per class.

    References
    ----------
    * Brodersen, Ong, Stephan and Buhmann (2010). The balanced accuracy and its posterior
      distribution.

    Examples
    --------
    >>> from gpumetrics import balanced_accuracy_score
    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    return _balanced_accuracy(adjusted).score(y_true, y_pred, sample_weight)
