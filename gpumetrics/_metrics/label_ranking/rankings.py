"""Means over rows, each of which is one ranking."""

import functools
import math
from typing import Any, Literal

import numpy as np

from gpumetrics._inputs.options import check_flag, check_number
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.ranking_totals import RankingTotals, WeightedTotal

_TOO_LARGE = "The sum over the rows is too large for float64. Rescale the gains or the weights."


def _mean(statistic: RankingTotals) -> Metric:
    def formula(totals: WeightedTotal, undefined: Undefined) -> Any:
        overflowed = ~(np.isfinite(totals.total) & np.isfinite(totals.weight))
        return undefined.mean(undefined.refuse(totals.total, overflowed, _TOO_LARGE), totals.weight)

    return Metric(statistic, formula, ("y_true", "y_score"))


_COVERAGE = _mean(RankingTotals("coverage"))
_PRECISION = _mean(RankingTotals("precision"))
_LOSS = _mean(RankingTotals("loss"))


@metric("ranking", lambda: _COVERAGE, greater_is_better=False)
def coverage_error(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """How many of the highest-scored labels it takes, on average, to include every true one.

    Equal scores all take the worst of their ranks. A row with no true label counts as 0.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1 for a true label, and otherwise 0.
    y_score : array-like of shape (n_samples, n_labels)
        The highest score has rank 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float

    See Also
    --------
    label_ranking_loss : Counts pairs in the wrong order.

    Examples
    --------
    >>> from gpumetrics import coverage_error
    >>> coverage_error([[1, 0, 0], [0, 1, 1]], [[0.9, 0.2, 0.1], [0.5, 0.8, 0.3]])
    2.0
    """
    return _COVERAGE.score(y_true, y_score, sample_weight)


@metric("ranking", lambda: _PRECISION, greater_is_better=True)
def label_ranking_average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """The mean, over a row's true labels, of the true share of the labels scored at least as high.

    With one true label per row this is the mean reciprocal rank. A row with none counts as 1.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1 for a true label, and otherwise 0.
    y_score : array-like of shape (n_samples, n_labels)
        The highest score has rank 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float

    See Also
    --------
    average_precision_score : Ranks samples, not a sample's labels.

    Examples
    --------
    >>> from gpumetrics import label_ranking_average_precision_score
    >>> label_ranking_average_precision_score([[1, 0], [0, 1]], [[0.9, 0.2], [0.8, 0.5]])
    0.75
    """
    return _PRECISION.score(y_true, y_score, sample_weight)


@metric("ranking", lambda: _LOSS, greater_is_better=False)
def label_ranking_loss(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """The mean share of a row's pairs of a true and a false label that are in the wrong order.

    A tie is wrong. A row with no such pair counts as 0.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1 for a true label, and otherwise 0.
    y_score : array-like of shape (n_samples, n_labels)
        The highest score has rank 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float

    See Also
    --------
    coverage_error : Looks only at the lowest true label.

    Examples
    --------
    >>> from gpumetrics import label_ranking_loss
    >>> label_ranking_loss([[1, 0, 0]], [[0.5, 0.8, 0.1]])
    0.5
    """
    return _LOSS.score(y_true, y_score, sample_weight)


def _mean_gain(term: Literal["dcg", "ndcg"], k: int | None, ignore_ties: bool) -> Metric:
    if k is not None:
        check_number("k", k, 1, integer=True)
    check_flag("ignore_ties", ignore_ties)
    return _mean(RankingTotals(term, k and int(k), average_ties=not ignore_ties))


def _dcg(k: int | None, log_base: float, ignore_ties: bool) -> Metric:
    check_number("log_base", log_base, 0, ends="()")
    return _mean_gain("dcg", k, ignore_ties).then(lambda gain: gain * math.log2(log_base))


_ndcg = functools.partial(_mean_gain, "ndcg")


@metric("ranking", _dcg, greater_is_better=True)
def dcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: ArrayLike = None,
    ignore_ties: bool = False,
) -> float:
    """Discounted cumulative gain: the mean over rows of the sum of gain / log(rank + 1).

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_documents)
        The gain, or relevance, of each document.
    y_score : array-like of shape (n_samples, n_documents)
        The highest score has rank 1.
    k : int, optional
        Count only the first `k` ranks.
    log_base : float, default=2
        The base of the discount's logarithm.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    ignore_ties : bool, default=False
        Rank the later of two equal scores higher; scikit-learn leaves their order to its sort.
        By default equal scores share the mean of their discounts.

    Returns
    -------
    float

    See Also
    --------
    ndcg_score : As a share of the best possible.

    References
    ----------
    * Järvelin and Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques.

    Examples
    --------
    >>> from gpumetrics import dcg_score
    >>> dcg_score([[3, 0, 2]], [[0.1, 0.5, 0.9]])
    3.5
    """
    return _dcg(k, log_base, ignore_ties).score(y_true, y_score, sample_weight)


@metric("ranking", _ndcg, greater_is_better=True)
def ndcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    sample_weight: ArrayLike = None,
    ignore_ties: bool = False,
) -> float:
    """The mean over rows of the discounted cumulative gain, as a share of the best possible.

    A row with no gain counts as 0.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_documents)
        The gain, or relevance, of each document; not negative.
    y_score : array-like of shape (n_samples, n_documents)
        The highest score has rank 1.
    k : int, optional
        Count only the first `k` ranks.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    ignore_ties : bool, default=False
        Rank the later of two equal scores higher, instead of sharing their discounts.

    Returns
    -------
    float

    See Also
    --------
    dcg_score : Not normalized.

    References
    ----------
    * Järvelin and Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques.

    Examples
    --------
    >>> from gpumetrics import ndcg_score
    >>> ndcg_score([[3, 0, 0]], [[0.1, 0.5, 0.9]])
    0.5
    """
    return _ndcg(k, ignore_ties).score(y_true, y_score, sample_weight)
