"""Means, over queries, of how well each one's relevant rows are ranked."""

import functools
import math
from typing import Any, Literal, TypeAlias

from gpumetrics._inputs.id_lists import gains_and_scores
from gpumetrics._inputs.options import check_choice, check_number
from gpumetrics._kernels.retrieval.terms import AT_R, WHOLE_LIST, QueryTerm
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.query_totals import CutoffTotals, QueryTotals

Empty: TypeAlias = Literal["skip", "zero"]


def _mean(term: QueryTerm, *, k: int | None, empty: Empty) -> Metric:
    if k is not None:
        check_number("k", k, 1, 2**53, integer=True)
    return _mean_at(term, WHOLE_LIST if k is None else int(k), empty=empty)


def _mean_at(term: QueryTerm, cutoff: int, *, empty: Empty) -> Metric:
    check_choice("empty", empty, ("skip", "zero"))
    counted, wanted = QueryTerm.HAS_RELEVANT, "a relevant row"
    if term == QueryTerm.AUC:
        counted, wanted = QueryTerm.HAS_BOTH, "both relevant and other rows"
    message = f"The mean over queries is NaN: none has {wanted}. Relevant means y_true above 0."

    def formula(summary: CutoffTotals, undefined: Undefined) -> Any:
        totals = summary.at(cutoff)
        queries = totals[..., counted] + (empty == "zero") * totals[..., QueryTerm.HAS_NO_RELEVANT]
        means = divide(totals[..., term], queries).clip(0, 1)  # sums of chances may round past 1
        return undefined.fill(means, queries == 0, math.nan, message)

    return Metric(QueryTotals((cutoff,)), formula, ("y_true", "y_score"))


def _score(
    mean: Metric,
    y_true: ArrayLike,
    y_score: ArrayLike,
    weights: ArrayLike,
    query: ArrayLike,
    predictions: str | None,
) -> Any:
    check_choice("predictions", predictions, ("ids", None))
    if predictions:
        y_true, y_score = gains_and_scores(y_true, y_score, query)
    return mean.score(y_true, y_score, weights, query)


@metric("retrieval", functools.partial(_mean, QueryTerm.NDCG), greater_is_better=True)
def ndcg(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    k: int | None = None,
    empty: Empty = "zero",
    sample_weight: ArrayLike = None,
    predictions: Literal["ids"] | None = None,
) -> float:
    """Normalised discounted cumulative gain, averaged over the queries.

    The sum of gain / log2(rank + 1), over that of the best order. Gains are linear; for the
    exponential kind pass `2 ** y_true - 1`.

    Parameters
    ----------
    y_true : array-like of shape (queries, items), or (rows,) with `query`
        The gains. Above 0 is relevant, and anything else counts as 0. Or, of shape (queries,),
        the column of each query's one relevant item.
    y_score : array-like of shape (queries, items), or (rows,) with `query`
        Higher ranks first, and ties give the mean over all their orders. Minus infinity means
        not retrieved: such a row takes no place, but counts among the relevant ones.
    query : array-like of shape (rows,), optional
        The id of each row's query, in any order.
    k : int, optional
        How many places count. By default all do.
    empty : {"zero", "skip"}, default="zero"
        Whether a query with nothing relevant counts as 0, or is left out.
    sample_weight : array-like of shape (queries,), or (rows,) with `query`, optional
        How much each query counts. With `query`, that is the sum over its rows.
    predictions : "ids", optional
        `y_score` then lists each query's item ids, best first, and `y_true` its relevant ones.
        Either may be ragged or padded with -1.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.ndcg_score : scikit-learn's, for a matrix of finite scores.
    gpumetrics.retrieval.average_precision : For relevance without grades.

    References
    ----------
    * Järvelin and Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques.
    * McSherry and Najork (2008). Computing information retrieval performance measures efficiently
      in the presence of tied scores.

    Examples
    --------
    >>> from gpumetrics.retrieval import ndcg
    >>> round(ndcg([[0, 2, 1]], [[0.9, 0.5, 0.1]], k=2), 4)
    0.4796
    """
    return _score(
        _mean(QueryTerm.NDCG, k=k, empty=empty), y_true, y_score, sample_weight, query, predictions
    )


@metric("retrieval", functools.partial(_mean, QueryTerm.PRECISION), greater_is_better=True)
def precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    k: int | None = None,
    empty: Empty = "zero",
    sample_weight: ArrayLike = None,
    predictions: Literal["ids"] | None = None,
) -> float:
    """The share of the first k places that hold a relevant row, averaged over the queries.

    It divides by k even if a query has fewer rows, and without k by the rows retrieved.

    Parameters
    ----------
    y_true : array-like of shape (queries, items), or (rows,) with `query`
        The gains. Above 0 is relevant, and anything else counts as 0. Or, of shape (queries,),
        the column of each query's one relevant item.
    y_score : array-like of shape (queries, items), or (rows,) with `query`
        Higher ranks first, and ties give the mean over all their orders. Minus infinity means
        not retrieved: such a row takes no place, but counts among the relevant ones.
    query : array-like of shape (rows,), optional
        The id of each row's query, in any order.
    k : int, optional
        How many places count. By default all do.
    empty : {"zero", "skip"}, default="zero"
        Whether a query with nothing relevant counts as 0, or is left out.
    sample_weight : array-like of shape (queries,), or (rows,) with `query`, optional
        How much each query counts. With `query`, that is the sum over its rows.
    predictions : "ids", optional
        `y_score` then lists each query's item ids, best first, and `y_true` its relevant ones.
        Either may be ragged or padded with -1.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.retrieval.recall : The same hits, over the relevant rows.

    References
    ----------
    * McSherry and Najork (2008). Computing information retrieval performance measures efficiently
      in the presence of tied scores.

    Examples
    --------
    >>> from gpumetrics.retrieval import precision
    >>> precision([[0, 1, 1]], [[0.9, 0.5, 0.1]], k=2)
    0.5
    """
    return _score(
        _mean(QueryTerm.PRECISION, k=k, empty=empty),
        y_true,
        y_score,
        sample_weight,
        query,
        predictions,
    )


@metric("retrieval", functools.partial(_mean, QueryTerm.RECALL), greater_is_better=True)
def recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    k: int | None = None,
    empty: Empty = "zero",
    sample_weight: ArrayLike = None,
    predictions: Literal["ids"] | None = None,
) -> float:
    """The share of a query's relevant rows in its first k places, averaged over the queries.

    It divides by all the query's relevant rows, even if they are more than k.

    Parameters
    ----------
    y_true : array-like of shape (queries, items), or (rows,) with `query`
        The gains. Above 0 is relevant, and anything else counts as 0. Or, of shape (queries,),
        the column of each query's one relevant item.
    y_score : array-like of shape (queries, items), or (rows,) with `query`
        Higher ranks first, and ties give the mean over all their orders. Minus infinity means
        not retrieved: such a row takes no place, but counts among the relevant ones.
    query : array-like of shape (rows,), optional
        The id of each row's query, in any order.
    k : int, optional
        How many places count. By default all do.
    empty : {"zero", "skip"}, default="zero"
        Whether a query with nothing relevant counts as 0, or is left out.
    sample_weight : array-like of shape (queries,), or (rows,) with `query`, optional
        How much each query counts. With `query`, that is the sum over its rows.
    predictions : "ids", optional
        `y_score` then lists each query's item ids, best first, and `y_true` its relevant ones.
        Either may be ragged or padded with -1.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.retrieval.precision : The same hits, over k.
    gpumetrics.retrieval.hit_rate : Whether there is any.

    References
    ----------
    * McSherry and Najork (2008). Computing information retrieval performance measures efficiently
      in the presence of tied scores.

    Examples
    --------
    >>> from gpumetrics.retrieval import recall
    >>> recall([1, 0, 1, 1], [0.9, 0.5, 0.1, 0.3], query=["a", "a", "a", "b"], k=2)
    0.75
    """
    return _score(
        _mean(QueryTerm.RECALL, k=k, empty=empty),
        y_true,
        y_score,
        sample_weight,
        query,
        predictions,
    )


@metric("retrieval", functools.partial(_mean, QueryTerm.HIT_RATE), greater_is_better=True)
def hit_rate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    k: int | None = None,
    empty: Empty = "zero",
    sample_weight: ArrayLike = None,
    predictions: Literal["ids"] | None = None,
) -> float:
    """The share of queries with a relevant row in their first k places.

    Parameters
    ----------
    y_true : array-like of shape (queries, items), or (rows,) with `query`
        The gains. Above 0 is relevant, and anything else counts as 0. Or, of shape (queries,),
        the column of each query's one relevant item.
    y_score : array-like of shape (queries, items), or (rows,) with `query`
        Higher ranks first, and ties give the mean over all their orders. Minus infinity means
        not retrieved: such a row takes no place, but counts among the relevant ones.
    query : array-like of shape (rows,), optional
        The id of each row's query, in any order.
    k : int, optional
        How many places count. By default all do.
    empty : {"zero", "skip"}, default="zero"
        Whether a query with nothing relevant counts as 0, or is left out.
    sample_weight : array-like of shape (queries,), or (rows,) with `query`, optional
        How much each query counts. With `query`, that is the sum over its rows.
    predictions : "ids", optional
        `y_score` then lists each query's item ids, best first, and `y_true` its relevant ones.
        Either may be ragged or padded with -1.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.retrieval.reciprocal_rank : Also rewards an earlier hit.

    References
    ----------
    * McSherry and Najork (2008). Computing information retrieval performance measures efficiently
      in the presence of tied scores.

    Examples
    --------
    >>> from gpumetrics.retrieval import hit_rate
    >>> hit_rate([[0, 1, 0], [0, 0, 1]], [[0.9, 0.5, 0.1], [0.9, 0.5, 0.1]], k=2)
    0.5
    """
    return _score(
        _mean(QueryTerm.HIT_RATE, k=k, empty=empty),
        y_true,
        y_score,
        sample_weight,
        query,
        predictions,
    )


@metric("retrieval", functools.partial(_mean, QueryTerm.RECIPROCAL_RANK), greater_is_better=True)
def reciprocal_rank(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    k: int | None = None,
    empty: Empty = "zero",
    sample_weight: ArrayLike = None,
    predictions: Literal["ids"] | None = None,
) -> float:
    """MRR: one over the rank of the first relevant row, averaged over the queries.

    A query with none in its first k places gets 0.

    Parameters
    ----------
    y_true : array-like of shape (queries, items), or (rows,) with `query`
        The gains. Above 0 is relevant, and anything else counts as 0. Or, of shape (queries,),
        the column of each query's one relevant item.
    y_score : array-like of shape (queries, items), or (rows,) with `query`
        Higher ranks first, and ties give the mean over all their orders. Minus infinity means
        not retrieved: such a row takes no place, but counts among the relevant ones.
    query : array-like of shape (rows,), optional
        The id of each row's query, in any order.
    k : int, optional
        How many places count. By default all do.
    empty : {"zero", "skip"}, default="zero"
        Whether a query with nothing relevant counts as 0, or is left out.
    sample_weight : array-like of shape (queries,), or (rows,) with `query`, optional
        How much each query counts. With `query`, that is the sum over its rows.
    predictions : "ids", optional
        `y_score` then lists each query's item ids, best first, and `y_true` its relevant ones.
        Either may be ragged or padded with -1.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.retrieval.average_precision : Also judges the later relevant rows.

    References
    ----------
    * McSherry and Najork (2008). Computing information retrieval performance measures efficiently
      in the presence of tied scores.

    Examples
    --------
    >>> from gpumetrics.retrieval import reciprocal_rank
    >>> reciprocal_rank([[0, 1, 0], [1, 0, 0]], [[0.9, 0.5, 0.1], [0.9, 0.5, 0.1]])
    0.75
    """
    return _score(
        _mean(QueryTerm.RECIPROCAL_RANK, k=k, empty=empty),
        y_true,
        y_score,
        sample_weight,
        query,
        predictions,
    )


@metric("retrieval", functools.partial(_mean, QueryTerm.AVERAGE_PRECISION), greater_is_better=True)
def average_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    k: int | None = None,
    empty: Empty = "zero",
    sample_weight: ArrayLike = None,
    predictions: Literal["ids"] | None = None,
) -> float:
    """MAP: the mean precision at the relevant rows' ranks, averaged over the queries.

    A relevant row below the first k places has precision 0, and is still counted, as in trec_eval.

    Parameters
    ----------
    y_true : array-like of shape (queries, items), or (rows,) with `query`
        The gains. Above 0 is relevant, and anything else counts as 0. Or, of shape (queries,),
        the column of each query's one relevant item.
    y_score : array-like of shape (queries, items), or (rows,) with `query`
        Higher ranks first, and ties give the mean over all their orders. Minus infinity means
        not retrieved: such a row takes no place, but counts among the relevant ones.
    query : array-like of shape (rows,), optional
        The id of each row's query, in any order.
    k : int, optional
        How many places count. By default all do.
    empty : {"zero", "skip"}, default="zero"
        Whether a query with nothing relevant counts as 0, or is left out.
    sample_weight : array-like of shape (queries,), or (rows,) with `query`, optional
        How much each query counts. With `query`, that is the sum over its rows.
    predictions : "ids", optional
        `y_score` then lists each query's item ids, best first, and `y_true` its relevant ones.
        Either may be ragged or padded with -1.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.average_precision_score : For one ranking of all the rows.
    gpumetrics.retrieval.ndcg : For graded relevance.

    References
    ----------
    * McSherry and Najork (2008). Computing information retrieval performance measures efficiently
      in the presence of tied scores.

    Examples
    --------
    >>> from gpumetrics.retrieval import average_precision
    >>> average_precision([[0, 1, 1]], [[0.9, 0.5, 0.1]], k=2)
    0.25
    """
    return _score(
        _mean(QueryTerm.AVERAGE_PRECISION, k=k, empty=empty),
        y_true,
        y_score,
        sample_weight,
        query,
        predictions,
    )


@metric("retrieval", functools.partial(_mean, QueryTerm.AUC), greater_is_better=True)
def auc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    k: int | None = None,
    empty: Empty = "skip",
    sample_weight: ArrayLike = None,
) -> float:
    """The chance that a relevant row outranks another of its query, averaged over the queries.

    The rows below the first k places, and those not retrieved, tie with each other. A query whose
    rows are all relevant has no such pair, and is always left out.

    Parameters
    ----------
    y_true : array-like of shape (queries, items), or (rows,) with `query`
        The gains. Above 0 is relevant, and anything else counts as 0. Or, of shape (queries,),
        the column of each query's one relevant item.
    y_score : array-like of shape (queries, items), or (rows,) with `query`
        Higher ranks first, and minus infinity last. Ties give the mean over all their orders.
    query : array-like of shape (rows,), optional
        The id of each row's query, in any order.
    k : int, optional
        How many places count. By default all do.
    empty : {"skip", "zero"}, default="skip"
        Whether a query with nothing relevant is left out, or counts as 0.
    sample_weight : array-like of shape (queries,), or (rows,) with `query`, optional
        How much each query counts. With `query`, that is the sum over its rows.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.roc_auc_score : For one ranking of all the rows.

    References
    ----------
    * McSherry and Najork (2008). Computing information retrieval performance measures efficiently
      in the presence of tied scores.

    Examples
    --------
    >>> from gpumetrics.retrieval import auc
    >>> auc([1, 0, 0, 0, 1], [0.5, 0.9, 0.1, 0.2, 0.3], query=[7, 7, 7, 8, 8])
    0.75
    """
    return _mean(QueryTerm.AUC, k=k, empty=empty).score(y_true, y_score, sample_weight, query)


@metric("retrieval", functools.partial(_mean_at, QueryTerm.PRECISION, AT_R), greater_is_better=True)
def r_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    empty: Empty = "zero",
    sample_weight: ArrayLike = None,
    predictions: Literal["ids"] | None = None,
) -> float:
    """The precision in the first R places of a query with R relevant rows, averaged over queries.

    Parameters
    ----------
    y_true, y_score, query, empty, sample_weight, predictions
        As for `precision`.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.retrieval.map_at_r : Also judges the order within those places.

    Examples
    --------
    >>> from gpumetrics.retrieval import r_precision
    >>> r_precision([[0, 1, 1]], [[0.9, 0.5, 0.1]])
    0.5
    """
    mean = _mean_at(QueryTerm.PRECISION, AT_R, empty=empty)
    return _score(mean, y_true, y_score, sample_weight, query, predictions)


@metric(
    "retrieval",
    functools.partial(_mean_at, QueryTerm.AVERAGE_PRECISION, AT_R),
    greater_is_better=True,
)
def map_at_r(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike = None,
    empty: Empty = "zero",
    sample_weight: ArrayLike = None,
    predictions: Literal["ids"] | None = None,
) -> float:
    """MAP@R: `average_precision` of the first R places, for a query with R relevant rows.

    Parameters
    ----------
    y_true, y_score, query, empty, sample_weight, predictions
        As for `precision`.

    Returns
    -------
    float
        From 0 to 1, the best. NaN, with a warning, if no query counts.

    See Also
    --------
    gpumetrics.embeddings.evaluate : Finds it from embeddings, with no matrix of scores.

    References
    ----------
    * Musgrave, Belongie and Lim (2020). A metric learning reality check.

    Examples
    --------
    >>> from gpumetrics.retrieval import map_at_r
    >>> map_at_r([[0, 1, 1]], [[0.9, 0.5, 0.1]])
    0.25
    """
    mean = _mean_at(QueryTerm.AVERAGE_PRECISION, AT_R, empty=empty)
    return _score(mean, y_true, y_score, sample_weight, query, predictions)
