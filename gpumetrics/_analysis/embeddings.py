"""Retrieval metrics of embeddings."""

import functools
import re
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from gpumetrics._analysis.relevance import Listed, SameLabel
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import HostArray, copy_beside, device_of, namespace, to_numpy
from gpumetrics._geometry.distances.nearest import over_strips
from gpumetrics._geometry.distances.points import Extent
from gpumetrics._geometry.galleries import Gallery, Ranked
from gpumetrics._geometry.inputs import finite_extent, read_cluster_labels, read_points
from gpumetrics._inputs.options import check_choice, check_flag
from gpumetrics._kernels.retrieval.terms import (
    AT_R,
    Cutoffs,
    QuerySizes,
    QueryTerm,
    depth_for,
    ranked_terms,
)
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.value import Metric
from gpumetrics._runtime.progress import progress_bar
from gpumetrics._statistics.query_totals import CutoffTotals
from gpumetrics._streaming.requests import MetricLike, Metrics, read_request


def evaluate(
    metrics: Metrics,
    X: ArrayLike,
    labels: ArrayLike = None,
    *,
    gallery: ArrayLike = None,
    gallery_labels: ArrayLike = None,
    relevant: ArrayLike = None,
    metric: Literal["cosine", "euclidean", "dot"] = "cosine",
    progress: bool = False,
) -> dict[str, float]:
    """Let each row of X rank a gallery, or else the other rows, and score those rankings.

    The search is exact, and its memory grows with the rows and not with their pairs. Rows at equal
    distances give the mean over all their orders. A query with nothing relevant is left out.

    Parameters
    ----------
    metrics : str, or a list or dict of them
        Retrieval metrics, such as "precision@1", "hit_rate@5", "ndcg@10", "r_precision" and
        "map@r"; and "knn_accuracy@k", of the majority among the k nearest.
    X : array-like of shape (n_queries, n_features)
        The queries.
    labels : array-like of shape (n_queries,), optional
        The rows with a query's label are relevant to it.
    gallery : array-like of shape (n_gallery, n_features), optional
        What the queries rank.
    gallery_labels : array-like of shape (n_gallery,), optional
        The labels of its rows.
    relevant : array-like, optional
        In the place of labels: for each query, a list of its relevant rows of the gallery. The
        lists may be ragged, or padded with -1.
    metric : {"cosine", "euclidean", "dot"}, default="cosine"
        How nearness is measured.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    dict
        The mean over the queries, by each metric's name.

    See Also
    --------
    gpumetrics.retrieval.map_at_r : For scores, or lists of ids, that are already at hand.

    Examples
    --------
    >>> from gpumetrics import embeddings
    >>> X = [[0, 0], [1, 0], [5, 0], [2.5, 0]]
    >>> embeddings.evaluate(["precision@1", "mrr"], X, ["a", "a", "b", "b"], metric="euclidean")
    {'precision@1': 0.75, 'mrr': 0.8541666666666666}
    """
    check_choice("metric", metric, ("cosine", "euclidean", "dot"))
    check_flag("progress", progress)
    wanted = _read_metrics(metrics)
    votes = sorted({each for each in wanted.values() if isinstance(each, int)})
    statistics: list[Any] = [each.statistic for each in wanted.values() if isinstance(each, Metric)]
    cutoffs = tuple(sorted({k for each in statistics for k in each.cutoffs}))
    queries = read_points(X)
    points = None if gallery is None else read_points(gallery, name="gallery")
    n, width = queries.shape[0], (queries if points is None else points).shape[0]
    _check_arguments(queries, points, labels, gallery_labels, relevant, votes)
    own = None if labels is None else read_cluster_labels(labels, n)
    theirs = (
        None
        if gallery_labels is None
        else read_cluster_labels(gallery_labels, width, "gallery_labels", "gallery")
    )
    with choose_device([queries, points], cost=width / 16) as context:
        queries, points = context.take(queries), None if points is None else context.take(points)
        relevance = (
            SameLabel.of(own, theirs, context)
            if own
            else Listed.of(relevant, n, width, context, is_own=points is None)
        )
        if not (scored := np.count_nonzero(relevance.counts)):
            raise ValueError("No query has a relevant row. Check the labels, or relevant.")
        sides = [
            finite_extent(each, name)
            for each, name in ((queries, "X"), (points, "gallery"))
            if each is not None
        ]
        magnitudes = Extent(
            max(each.largest for each in sides), min(each.smallest for each in sides)
        )
        of_strip = functools.partial(
            _sums, Gallery(queries, points, metric, magnitudes), relevance, cutoffs, votes
        )
        with progress_bar("embeddings", shown=progress) as advance:
            sums = np.sum(over_strips(queries, (n, width), of_strip, advance), axis=0)
    totals = CutoffTotals(cutoffs, sums[len(votes) :].reshape(len(cutoffs), len(QueryTerm)))
    return {
        key: each.result(totals)
        if isinstance(each, Metric)
        else float(sums[votes.index(each)] / scored)
        for key, each in wanted.items()
    }


evaluate.__module__ = "gpumetrics.embeddings"


def _read_metrics(metrics: Metrics) -> dict[str, Metric | int]:
    """For knn_accuracy, its k."""
    given = [metrics] if isinstance(metrics, str) or callable(metrics) else metrics
    if not isinstance(given, Mapping):
        given = {each if isinstance(each, str) else read_request(each).name: each for each in given}
    if not given:
        raise ValueError("metrics is empty. Name at least one, such as ['precision@1'].")
    return {key: _read_metric(each) for key, each in given.items()}


def _read_metric(given: MetricLike) -> Metric | int:
    if isinstance(given, str) and given.startswith("knn_accuracy"):
        if not (vote := re.fullmatch(r"knn_accuracy@([1-9][0-9]*)", given)):
            raise ValueError(f"{given!r} needs a number of neighbours, as in 'knn_accuracy@5'.")
        return int(vote[1])
    request = read_request(given)
    if request.declaration.family != "retrieval":
        raise ValueError(
            f"{given!r} is no metric of a ranking. Use one such as 'precision@1', 'recall@10', "
            "'map@r' or 'knn_accuracy@5'."
        )
    return request._replace(options={"empty": "skip", **request.options}).make(request.name)


def _check_arguments(
    X: Any, gallery: Any, labels: Any, gallery_labels: Any, relevant: Any, votes: list[int]
) -> None:
    if gallery is not None and gallery.shape[1] != X.shape[1]:
        raise ValueError(f"gallery has {gallery.shape[1]} columns, but X has {X.shape[1]}.")
    if (labels is None) == (relevant is None):
        raise ValueError("Pass either labels or relevant.")
    if (gallery_labels is not None) != (gallery is not None and labels is not None):
        raise ValueError(
            "gallery_labels goes with gallery and labels. Pass all three, or relevant."
        )
    if votes and labels is None:
        raise ValueError("knn_accuracy needs labels, and not relevant.")


def _sums(
    gallery: Gallery, relevance: Any, cutoffs: Cutoffs, votes: list[int], rows: slice
) -> HostArray:
    """Over these queries: their wins of each vote, and then their terms at each cutoff."""
    most = int(relevance.counts[rows].max())
    depth = max(1, *votes, *(most if k == AT_R else k for k in cutoffs))
    parts = (
        _of_part(each, gallery.size, relevance, cutoffs, votes)
        for each in gallery.ranked(rows, depth)
    )
    return np.sum(list(parts), axis=0)


def _of_part(
    ranked: Ranked, size: int, relevance: Any, cutoffs: Cutoffs, votes: list[int]
) -> HostArray:
    xp, counts = namespace(ranked.places), relevance.counts[ranked.rows, None].astype(np.float64)
    relevant = copy_beside(counts, ranked.places)
    is_scored = xp.astype(relevant[:, 0] > 0, xp.float64)
    sums = [xp.sum(relevance.wins_vote(ranked, k) * is_scored, keepdims=True) for k in votes]
    if cutoffs:
        is_relevant, rows = relevance.among(ranked) & ranked.keep, xp.full_like(relevant, size)
        depth = depth_for(cutoffs, counts, min(size, ranked.places.shape[1]))
        ideal = xp.arange(depth, dtype=xp.float64, device=device_of(rows)) < relevant
        gains, ideal = (xp.astype(each, xp.float64) for each in (is_relevant, ideal))
        terms = ranked_terms(
            gains,
            is_relevant,
            ranked.places,
            ranked.keep,
            ideal,
            QuerySizes(rows, relevant, rows),
            cutoffs,
        )
        sums.append(xp.reshape(xp.sum(terms, axis=0), (-1,)))
    return to_numpy(xp.concat(sums))
