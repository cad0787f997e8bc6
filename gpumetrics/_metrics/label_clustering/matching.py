"""Scores that give each cluster a class, and count the samples that then are right."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._metrics.label_clustering.assignment import BipartiteEdges, matching_gains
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


@metric("clustering", lambda: _share(_in_majority), greater_is_better=True)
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
    """The groups' tables are the parts of one graph."""
    values, n_rows, n_columns = table.values, len(table.true_classes), len(table.pred_classes)
    n_groups = math.prod(values.shape[:-1])
    groups, cells = np.nonzero(values.reshape(n_groups, len(table.rows)))
    rows, columns = groups * n_rows + table.rows[cells], groups * n_columns + table.columns[cells]
    gains = matching_gains(BipartiteEdges(rows, columns, values[values != 0]))
    return np.bincount(groups, gains, n_groups).reshape(values.shape[:-1])


@metric("clustering", lambda: _share(_matched), greater_is_better=True)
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
