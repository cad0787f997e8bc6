"""Scores that give each cluster a class, and count the samples that then are right."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._errors import import_optional
from gpumetrics._metrics.label_clustering.tables import cross_tabulate
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike, deliver
from gpumetrics._metrics.undefined import refuse_undefined
from gpumetrics._statistics.contingency import Table


def _share(right: Any, table: Table) -> Any:
    n = table.values.sum(-1)
    message = "labels_true and labels_pred are empty. Pass at least one sample."
    return refuse_undefined(right / np.maximum(n, 1), n == 0, message)


@metric("clustering")
def purity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of samples that are of their cluster's most common class.

    It rises with the number of clusters, up to 1 for a cluster per sample.

    Examples
    --------
    >>> from gpumetrics import purity_score
    >>> purity_score([0, 0, 1, 1], [0, 1, 2, 2])
    1.0
    """
    table = cross_tabulate(labels_true, labels_pred)
    largest = np.zeros((len(table.pred_classes), *table.values.shape[:-1]), np.int64)
    np.maximum.at(largest, table.columns, table.values.T)
    return deliver(_share(largest.sum(0), table), labels_pred)


@metric("clustering")
def cluster_accuracy(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Accuracy under the best one-to-one matching of clusters to classes. Needs SciPy.

    Examples
    --------
    >>> from gpumetrics import cluster_accuracy
    >>> cluster_accuracy([0, 0, 1, 1], [0, 1, 2, 2])
    0.75
    """
    table = cross_tabulate(labels_true, labels_pred)
    right = np.apply_along_axis(_best_matching, -1, table.values, table) if table.rows.size else 0
    return deliver(_share(right, table), labels_pred)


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
