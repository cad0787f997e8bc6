"""Scores that count the pairs of samples on which two partitions agree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._metrics.label_clustering.tables import of_partitions
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.contingency import Table

# Numbers of samples below which int64 holds their pairs, and products of those.
_PAIRS_FIT, _PRODUCTS_FIT = 3_000_000_000, 40_000


class _Pairs(NamedTuple):
    """Ordered pairs, by the partitions that put them together; Python integers if need be."""

    neither: Any
    only_pred: Any
    only_true: Any
    both: Any


def _count_pairs(table: Table) -> _Pairs:
    cells = table.values
    n = cells.sum(-1, keepdims=True)

    largest = n.max()

    def together(sizes: HostArray) -> Any:
        sizes = sizes if largest < _PAIRS_FIT else sizes.astype(object)
        pairs = np.asarray((sizes * (sizes - 1)).sum(-1))
        return pairs if largest < _PRODUCTS_FIT else pairs.astype(object)

    both, in_true = together(cells), together(table.by_row(cells))
    in_pred = together(table.by_column(cells))
    return _Pairs(together(n) - in_true - in_pred + both, in_pred - both, in_true - both, both)


def _of_pairs(formula: Callable[[_Pairs], HostArray]) -> Metric:
    return of_partitions(lambda table, undefined: formula(_count_pairs(table)))


def _quotient(numerator: Any, denominator: Any, *, if_none: float) -> HostArray:
    top, bottom = (np.asarray(integers, np.float64) for integers in (numerator, denominator))
    return np.where(bottom == 0, if_none, divide(top, bottom))


def _as_matrix(pairs: _Pairs) -> HostArray:
    cells = np.moveaxis(np.array(pairs, object), 0, -1)
    cells = cells.astype(np.int64 if cells.max() < 2**63 else np.float64)
    return cells.reshape(*cells.shape[:-1], 2, 2)


@metric("clustering", lambda: _of_pairs(_as_matrix), greater_is_better=None)
def pair_confusion_matrix(labels_true: ArrayLike, labels_pred: ArrayLike) -> Array:
    """Ordered pairs of samples, by whether truth (rows) and prediction put them together.

    The result is int64, or float64 past three billion samples, where int64 would overflow.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.

    Returns
    -------
    array of shape (2, 2)
        Index 0 is apart, and 1 together.

    See Also
    --------
    rand_score : The share on its diagonal.

    Examples
    --------
    >>> from gpumetrics import pair_confusion_matrix
    >>> pair_confusion_matrix([0, 0, 1, 2], [0, 0, 1, 1])
    array([[8, 2],
           [0, 2]])
    """
    return _of_pairs(_as_matrix).score(labels_true, labels_pred)


def _rand(pairs: _Pairs) -> HostArray:
    return _quotient(pairs.neither + pairs.both, sum(pairs), if_none=1.0)


@metric("clustering", lambda: _of_pairs(_rand), greater_is_better=True)
def rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of pairs that both partitions put together, or both apart.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.

    Returns
    -------
    float
        From 0 to 1; near 1 for any two partitions into many clusters.

    See Also
    --------
    adjusted_rand_score : Corrected for chance.

    References
    ----------
    * Rand (1971). Objective criteria for the evaluation of clustering methods.

    Examples
    --------
    >>> from gpumetrics import rand_score
    >>> rand_score([0, 0, 1, 1], [0, 0, 0, 1])
    0.5
    """
    return _of_pairs(_rand).score(labels_true, labels_pred)


def _adjusted_rand(pairs: _Pairs) -> HostArray:
    neither, only_pred, only_true, both = pairs
    excess = 2 * (both * neither - only_true * only_pred)
    most = (both + only_true) * (only_true + neither) + (both + only_pred) * (only_pred + neither)
    return _quotient(excess, most, if_none=1.0)


@metric("clustering", lambda: _of_pairs(_adjusted_rand), greater_is_better=True)
def adjusted_rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The Rand score rescaled so that chance gives 0 and equal partitions give 1.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.

    Returns
    -------
    float
        From -0.5 to 1.

    See Also
    --------
    rand_score : Uncorrected.
    adjusted_mutual_info_score : From entropies.

    References
    ----------
    * Hubert and Arabie (1985). Comparing partitions.

    Examples
    --------
    >>> from gpumetrics import adjusted_rand_score
    >>> adjusted_rand_score([0, 0, 1, 1], [0, 1, 0, 1])
    -0.5
    """
    return _of_pairs(_adjusted_rand).score(labels_true, labels_pred)


def _fowlkes_mallows(pairs: _Pairs) -> HostArray:
    _, only_pred, only_true, both = pairs
    return np.sqrt(_quotient(both * both, (both + only_true) * (both + only_pred), if_none=0.0))


@metric("clustering", lambda: _of_pairs(_fowlkes_mallows), greater_is_better=True)
def fowlkes_mallows_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The geometric mean of precision and recall over the pairs that are put together.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    pair_confusion_matrix : The counts behind it.

    References
    ----------
    * Fowlkes and Mallows (1983). A method for comparing two hierarchical clusterings.

    Examples
    --------
    >>> from gpumetrics import fowlkes_mallows_score
    >>> fowlkes_mallows_score([0, 0, 1, 1], [5, 5, 3, 3])
    1.0
    """
    return _of_pairs(_fowlkes_mallows).score(labels_true, labels_pred)
