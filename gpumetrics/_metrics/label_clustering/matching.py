"""Scores that give each cluster a class, and count the samples that then are right."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._errors import import_optional
from gpumetrics._metrics.label_clustering.tables import of_partitions
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.contingency import Table


def _share(count_right: Callable[[Table], Any]) -> Metric:
    def formula(table: Table, undefined: Undefined) -> Any:
        n = table.values.sum(-1)
        message = "labels_true and labels_pred are empty. Pass at least one sample."
        return undefined.refuse(count_right(table) / np.maximum(n, 1), n == 0, message)

    return of_partitions(formula)


def _in_majority(table: Table) -> Any:
    largest = np.zeros((len(table.pred_classes), *table.values.shape[:-1]), np.int64)
    np.maximum.at(largest, table.columns, table.values.T)
    return largest.sum(0)


@metric("clustering", lambda: _share(_in_majority))
def purity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of samples that are of their cluster's most common class.

    It rises with the number of clusters, up to 1 for a cluster per sample.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.

    Returns
    -------
    float
        At most 1.

    See Also
    --------
    cluster_accuracy : Lets only one cluster stand for each class.

    Examples
    --------
    >>> from gpumetrics import purity_score
    >>> purity_score([0, 0, 1, 1], [0, 1, 2, 2])
    1.0
    """
    return _share(_in_majority).score(labels_true, labels_pred)


def _matched(table: Table) -> Any:
    return np.apply_along_axis(_best_matching, -1, table.values, table) if table.rows.size else 0


@metric("clustering", lambda: _share(_matched))
def cluster_accuracy(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Accuracy under the best one-to-one matching of clusters to classes. Needs SciPy.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.

    Returns
    -------
    float
        At most 1.

    See Also
    --------
    purity_score : Lets several clusters stand for one class.

    Examples
    --------
    >>> from gpumetrics import cluster_accuracy
    >>> cluster_accuracy([0, 0, 1, 1], [0, 1, 2, 2])
    0.75
    """
    return _share(_matched).score(labels_true, labels_pred)


def _best_matching(cells: HostArray, table: Table) -> int:
    """On the non-empty cells alone, so that many clusters need no k × k array."""
    sparse, graphs = (
        import_optional(module, needed_for="cluster_accuracy", install="scipy")
        for module in ("scipy.sparse", "scipy.sparse.csgraph")
    )
    n_rows, n_columns = len(table.true_classes), len(table.pred_classes)
    # Each class may also stay unmatched, through a column of its own. SciPy takes no zero edges,
    # so every edge is worth one more than its samples.
    own = np.arange(n_rows)
    edges = (
        np.r_[table.rows, own].astype(np.int32),
        np.r_[table.columns, n_columns + own].astype(np.int32),
    )
    worth = np.r_[cells + 1.0, np.ones(n_rows)]
    graph = sparse.csr_array((worth, edges), shape=(n_rows, n_columns + n_rows))
    matched = graphs.min_weight_full_bipartite_matching(graph, maximize=True)
    return int(graph[matched].sum()) - n_rows
