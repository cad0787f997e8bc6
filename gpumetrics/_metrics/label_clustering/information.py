"""Scores from the information that two partitions share, in nats."""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._inputs.options import check_choice, check_number
from gpumetrics._metrics.label_clustering.chance import expected_conditional_entropies, surprise
from gpumetrics._metrics.label_clustering.tables import (
    of_partitions,
    table_of_matrix,
)
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.contingency import Table

_Mean: TypeAlias = Literal["arithmetic", "geometric", "min", "max"]
_MEANS: dict[str | None, Callable[[Any, Any], Any]] = {
    "arithmetic": lambda first, second: (first + second) / 2,
    "geometric": lambda first, second: np.sqrt(first * second),
    "min": np.minimum,
    "max": np.maximum,
}


class _Information:
    """Entropies and mutual information of a table, each times the number of samples."""

    def __init__(self, table: Table) -> None:
        self.cells = cells = table.values.astype(np.float64)
        self.true_sizes, self.pred_sizes = table.by_row(cells), table.by_column(cells)
        self.row_sums = self.true_sizes[..., table.rows]
        self.column_sums = self.pred_sizes[..., table.columns]
        self.n = cells.sum(-1)
        self.true, self.pred = self._entropy(self.true_sizes), self._entropy(self.pred_sizes)

    def _entropy(self, sizes: HostArray) -> Any:
        return surprise(sizes, sizes.sum(-1, keepdims=True)).sum(-1)

    def conditional(self) -> tuple[Any, Any]:
        """What is left of the truth given the prediction, and the other way round."""
        return (
            surprise(self.cells, self.column_sums).sum(-1),
            surprise(self.cells, self.row_sums).sum(-1),
        )

    def mutual(self) -> Any:
        # From the smaller entropy, so that the rounding is small beside either.
        given_pred, given_true = self.conditional()
        shared = np.where(self.true < self.pred, self.true - given_pred, self.pred - given_true)
        return np.maximum(shared, 0)


def _mutual_info(contingency: ArrayLike = None) -> Metric:
    if contingency is not None:
        raise ValueError("contingency= takes the place of the data, so nothing would accumulate.")

    def formula(table: Table, undefined: Undefined) -> Any:
        information = _Information(table)
        return information.mutual() / np.where(information.n > 0, information.n, 1)

    return of_partitions(formula)


@metric("clustering", _mutual_info, greater_is_better=True)
def mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, contingency: ArrayLike = None
) -> float:
    """How much one partition tells of the other, in nats.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.
    contingency : matrix of counts, optional
        Used instead of the labels, which may then be None.

    Returns
    -------
    float
        From 0 to the smaller of the two entropies.

    See Also
    --------
    normalized_mutual_info_score : On a scale from 0 to 1.
    adjusted_mutual_info_score : Corrected for chance.

    Examples
    --------
    >>> from gpumetrics import mutual_info_score
    >>> round(mutual_info_score([0, 0, 1, 1], [5, 5, 3, 3]), 4)
    0.6931
    """
    if contingency is None:
        return _mutual_info().score(labels_true, labels_pred)
    return _mutual_info().result(table_of_matrix(contingency))


def _normalized_mutual_info(average_method: str) -> Metric:
    check_choice("average_method", average_method, _MEANS)

    def formula(table: Table, undefined: Undefined) -> Any:
        information = _Information(table)
        mean = _MEANS[average_method](information.true, information.pred)
        return _unless_trivial(divide(information.mutual(), mean), information)

    return of_partitions(formula)


@metric("clustering", _normalized_mutual_info, greater_is_better=True)
def normalized_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: _Mean = "arithmetic"
) -> float:
    """Mutual information over a mean of the two entropies, from 0 to 1.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.
    average_method : {"arithmetic", "geometric", "min", "max"}, default="arithmetic"
        Which mean of the two entropies divides the score.

    Returns
    -------
    float
        1 for equal partitions. More clusters score higher by chance alone.

    See Also
    --------
    adjusted_mutual_info_score : Corrected for that.

    Examples
    --------
    >>> from gpumetrics import normalized_mutual_info_score
    >>> normalized_mutual_info_score([0, 0, 1, 1], [5, 5, 3, 3])
    1.0
    """
    return _normalized_mutual_info(average_method).score(labels_true, labels_pred)


def _unless_trivial(score: Any, information: _Information) -> Any:
    """A single cluster agrees fully with a single cluster, and not at all with anything else."""
    true, pred = information.true == 0, information.pred == 0
    return np.where(true | pred, true & pred, score)


def _adjusted_mutual_info(average_method: str) -> Metric:
    check_choice("average_method", average_method, _MEANS)

    def formula(table: Table, undefined: Undefined) -> Any:
        information = _Information(table)
        # How far each entropy is above the expected mutual information.
        true, pred = expected_conditional_entropies(information.true_sizes, information.pred_sizes)
        given_pred, given_true = information.conditional()
        above_chance = np.where(true < pred, true - given_pred, pred - given_true)
        if average_method == "geometric":  # sqrt((c + true)(c + pred)) - c, without cancelling
            chance = np.where(true < pred, information.true - true, information.pred - pred)
            mean = _MEANS["geometric"](information.true, information.pred)
            most = divide(chance * (true + pred) + true * pred, mean + chance)
        else:
            most = _MEANS[average_method](true, pred)
        return _unless_trivial(np.where(most == 0, 1.0, divide(above_chance, most)), information)

    return of_partitions(formula)


@metric("clustering", _adjusted_mutual_info, greater_is_better=True)
def adjusted_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: _Mean = "arithmetic"
) -> float:
    """Normalized mutual information, rescaled so that chance gives 0.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.
    average_method : {"arithmetic", "geometric", "min", "max"}, default="arithmetic"
        Which mean of the two entropies divides the score.

    Returns
    -------
    float
        1 for equal partitions; negative for less agreement than chance gives.

    See Also
    --------
    normalized_mutual_info_score : Uncorrected, and cheaper.
    adjusted_rand_score : From pairs of samples.

    References
    ----------
    * Vinh, Epps and Bailey (2010). Information theoretic measures for clusterings comparison:
      variants, properties, normalization and correction for chance.

    Examples
    --------
    >>> from gpumetrics import adjusted_mutual_info_score
    >>> round(adjusted_mutual_info_score([0, 0, 1, 1], [0, 1, 0, 1]), 4)
    -0.5
    """
    return _adjusted_mutual_info(average_method).score(labels_true, labels_pred)


def _v_measures(beta: float = 1.0, item: int | slice = slice(None)) -> Metric:
    """Homogeneity, completeness and the V-measure, or one `item` of the three."""
    check_number("beta", beta, 0, ends="[)")

    def formula(table: Table, undefined: Undefined) -> Any:
        information = _Information(table)
        mutual = information.mutual()
        homogeneity, completeness = (
            np.where(entropy == 0, 1.0, divide(mutual, entropy))
            for entropy in (information.true, information.pred)
        )
        base = beta * homogeneity + completeness
        v_measure = np.where(base == 0, 0.0, divide((1 + beta) * homogeneity * completeness, base))
        return (homogeneity, completeness, v_measure)[item]

    return of_partitions(formula)


_homogeneity = functools.partial(_v_measures, item=0)
_completeness = functools.partial(_v_measures, item=1)
_v_measure = functools.partial(_v_measures, item=2)


@metric("clustering", _v_measures, greater_is_better=True)
def homogeneity_completeness_v_measure(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Whether clusters hold one class each, classes lie in one cluster each, and a mean of both.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.
    beta : float, default=1.0
        The weight of completeness against homogeneity in their harmonic mean, the V-measure.

    Returns
    -------
    homogeneity, completeness, v_measure : float
        Each from 0 to 1.

    See Also
    --------
    v_measure_score : The third alone.

    References
    ----------
    * Rosenberg and Hirschberg (2007). V-measure: a conditional entropy-based external cluster
      evaluation measure.

    Examples
    --------
    >>> from gpumetrics import homogeneity_completeness_v_measure
    >>> homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 0, 0])
    (0.0, 1.0, 0.0)
    """
    return _v_measures(beta).score(labels_true, labels_pred)


@metric("clustering", _homogeneity, greater_is_better=True)
def homogeneity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """1 if every cluster holds samples of a single class, down to 0.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.

    Returns
    -------
    float
        The share of the classes' entropy that the clusters explain.

    See Also
    --------
    completeness_score : The same with the roles swapped.
    v_measure_score : Both in one number.

    Examples
    --------
    >>> from gpumetrics import homogeneity_score
    >>> homogeneity_score([0, 0, 1, 1], [0, 1, 2, 3])
    1.0
    """
    return _homogeneity().score(labels_true, labels_pred)


@metric("clustering", _completeness, greater_is_better=True)
def completeness_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """1 if all samples of each class are in a single cluster, down to 0.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.

    Returns
    -------
    float
        The share of the clusters' entropy that the classes explain.

    See Also
    --------
    homogeneity_score : The same with the roles swapped.
    v_measure_score : Both in one number.

    Examples
    --------
    >>> from gpumetrics import completeness_score
    >>> completeness_score([0, 0, 1, 1], [0, 1, 2, 3])
    0.5
    """
    return _completeness().score(labels_true, labels_pred)


@metric("clustering", _v_measure, greater_is_better=True)
def v_measure_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0) -> float:
    """The harmonic mean of homogeneity and completeness, the second with weight `beta`.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.
    beta : float, default=1.0
        The weight of completeness against homogeneity.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    homogeneity_completeness_v_measure : With its two parts.
    normalized_mutual_info_score : Equal to it, under the defaults.

    References
    ----------
    * Rosenberg and Hirschberg (2007). V-measure: a conditional entropy-based external cluster
      evaluation measure.

    Examples
    --------
    >>> from gpumetrics import v_measure_score
    >>> v_measure_score([0, 0, 1, 1], [5, 5, 3, 3])
    1.0
    """
    return _v_measure(beta).score(labels_true, labels_pred)
