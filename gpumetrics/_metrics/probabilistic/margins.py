"""Metrics of how the true class's score stands against the others'."""

from typing import Any

from gpumetrics._errors import warn_undefined
from gpumetrics._inputs.options import check_flag, check_number
from gpumetrics._metrics.probabilistic.columns import column_labels, misorder
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.score_terms import HingeTotals, TopKTotals
from gpumetrics._statistics.score_totals import LossTotals


def _hinge(labels: ArrayLike) -> Metric:
    return Metric(
        HingeTotals(column_labels(labels)),
        lambda totals, undefined: undefined.mean(totals.total, totals.weight),
        ("y_true", "pred_decision"),
    )


@metric("classification", _hinge, greater_is_better=False)
def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
) -> float:
    """The mean of max(0, 1 - margin).

    With several columns the margin is the true class's value less the greatest other one, as
    Crammer and Singer define it. An Accumulator takes logits as decision values, refuses
    probabilities, and counts each entry of a multilabel matrix as a binary sample.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    pred_decision : array-like of shape (n_samples,) or (n_samples, n_classes)
        For two classes one value, positive for the greater label; for more, one column per class
        in sorted order or named after it.
    labels : array, optional
        Every class; needed if `y_true` lacks some. Without it, a lone label is the positive class
        if it is 1. (scikit-learn takes a lone label as negative, whatever `labels` says.)
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float

    See Also
    --------
    log_loss : For probabilities.

    References
    ----------
    * Crammer and Singer (2001). On the algorithmic implementation of multiclass kernel-based vector
      machines.

    Examples
    --------
    >>> from gpumetrics import hinge_loss
    >>> hinge_loss([-1, 1], [-2.0, 0.5])
    0.25
    """
    return _hinge(labels).score(y_true, pred_decision, sample_weight)


def _top_k(k: int, normalize: bool, labels: ArrayLike) -> Metric:
    check_number("k", k, 1, integer=True)
    check_flag("normalize", normalize)

    def formula(totals: LossTotals, undefined: Undefined) -> Any:
        if k >= (n_classes := totals.inside.shape[-1]):
            warn_undefined(f"With k={k} and {n_classes} classes every sample is a hit. Lower k.")
        return undefined.mean(totals.total, totals.weight) if normalize else totals.total

    def trials(totals: LossTotals) -> tuple[Any, Any] | None:
        return (totals.total, totals.weight - totals.total) if normalize else None

    statistic = TopKTotals(column_labels(labels), k=int(k), misorder=misorder(labels))
    return Metric(statistic, formula, ("y_true", "y_score"), trials)


@metric("ranking", _top_k, greater_is_better=True)
def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
) -> float:
    """The share of samples whose true class is among the `k` with the highest scores.

    Of equal scores the later column ranks higher, as in scikit-learn. An argmax takes the first,
    so with ties ``k=1`` can differ from accuracy.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples, n_classes) or (n_samples,)
        A column per class, sorted or named, or for two classes the greater label's score. That
        label is predicted above 0.5 if all scores are in [0, 1], and otherwise above 0; an
        Accumulator with `predictions` set uses its threshold instead.
    k : int, default=2
        How many of the highest scores count as a hit.
    normalize : bool, default=True
        Return the share, and otherwise the number or weight of those samples.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    labels : array, optional
        Every class, in sorted order; needed if `y_true` lacks some.

    Returns
    -------
    float

    See Also
    --------
    accuracy_score : For predicted labels.

    Examples
    --------
    >>> from gpumetrics import top_k_accuracy_score
    >>> top_k_accuracy_score([1, 2], [[0.5, 0.3, 0.2], [0.6, 0.3, 0.1]], labels=[0, 1, 2])
    0.5
    """
    return _top_k(k, normalize, labels).score(y_true, y_score, sample_weight)
