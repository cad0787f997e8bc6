"""How often the prediction is right, and how often wrong."""

from typing import Any

import numpy as np

from gpumetrics._errors import warn
from gpumetrics._inputs.options import check_flag
from gpumetrics._kernels.counts.multilabel import RowTerm
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike, deliver, summarize
from gpumetrics._metrics.undefined import divide, is_undefined_nan, weighted_mean
from gpumetrics._statistics.class_counts import ClassCounts, Counts


def right_and_wrong(counts: Counts) -> tuple[Any, Any]:
    """The weight of the samples that are wholly right, and of the rest."""
    if counts.rows is not None:
        return counts.rows[..., RowTerm.ALL_RIGHT], counts.rows[..., RowTerm.ANY_WRONG]
    return counts.hits.sum(-1), counts.misses.sum(-1)


@metric("classification")
def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike = None
) -> float:
    """The share of samples that are predicted right; for multilabel data, in every label.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,), or 0/1 matrices of shape (n, n_labels)
    normalize : bool
        False gives the number, or weight, of those samples.
    sample_weight : array-like of shape (n,), optional

    Examples
    --------
    >>> from gpumetrics import accuracy_score
    >>> accuracy_score(["cat", "dog", "dog", "eel"], ["cat", "dog", "eel", "eel"])
    0.75
    """
    check_flag("normalize", normalize)
    right, wrong = right_and_wrong(summarize(ClassCounts(), y_true, y_pred, sample_weight))
    return deliver(weighted_mean(right, right + wrong) if normalize else right, y_pred)


@metric("classification")
def zero_one_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike = None
) -> float:
    """The share of samples that are predicted wrong. The parameters are `accuracy_score`'s.

    Examples
    --------
    >>> from gpumetrics import zero_one_loss
    >>> zero_one_loss([0, 1, 1, 2], [0, 1, 2, 2])
    0.25
    """
    check_flag("normalize", normalize)
    right, wrong = right_and_wrong(summarize(ClassCounts(), y_true, y_pred, sample_weight))
    return deliver(weighted_mean(wrong, right + wrong) if normalize else wrong, y_pred)


@metric("classification")
def hamming_loss(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The share of single labels that are wrong: `zero_one_loss`, unless the data is multilabel.

    Examples
    --------
    >>> from gpumetrics import hamming_loss
    >>> hamming_loss([[0, 1], [1, 1]], [[0, 1], [1, 0]])
    0.25
    """
    counts = summarize(ClassCounts(), y_true, y_pred, sample_weight)
    if counts.rows is None:
        right, wrong = right_and_wrong(counts)
    else:
        right = (counts.hits + counts.rejections).sum(-1)
        wrong = (counts.misses + counts.false_alarms).sum(-1)
    return deliver(weighted_mean(wrong, right + wrong), y_pred)


@metric("classification")
def balanced_accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in `y_true`.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    sample_weight : array-like of shape (n,), optional
    adjusted : bool
        Rescale so that guessing scores 0.

    Examples
    --------
    >>> from gpumetrics import balanced_accuracy_score
    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    check_flag("adjusted", adjusted)
    counts = summarize(ClassCounts(multilabel=False), y_true, y_pred, sample_weight)
    has_support = counts.support != 0
    if (counts.occurs & ~has_support).any() and not is_undefined_nan():
        warn("Some classes have no samples, or no weight, in y_true, and are left out.")
    recalls = np.where(has_support, divide(counts.hits, counts.support), 0).sum(-1)
    k = has_support.sum(-1)
    score = weighted_mean(recalls, k)
    return deliver(divide(recalls - 1, k - 1) if adjusted else score, y_pred)
