"""Confusion matrices."""

from typing import Literal

import numpy as np

from gpumetrics._arrays.lazy import chunk_example
from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._errors import warn
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.options import check_choice, check_flag, invalid_option
from gpumetrics._metrics.classification.selection import (
    as_columns,
    optional_labels,
    select_classes,
    table_classes,
)
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.class_counts import ClassCounts, Counts
from gpumetrics._statistics.contingency import Contingency, Table, check_matrix
from gpumetrics._statistics.row_tables import RowTables

_NORMALIZED_AXES = {"true": -1, "pred": -2, "all": (-2, -1), None: None}
_INSTEAD = (
    "Pass fewer labels, or use multilabel_confusion_matrix or "
    "gpumetrics.cluster.contingency_matrix(sparse=True)."
)


def confusion(labels: ArrayLike, normalize: str | None) -> Metric:
    check_choice("normalize", normalize, _NORMALIZED_AXES)
    labels = optional_labels(labels)
    if labels is not None and not len(labels):
        raise invalid_option("labels", [], "at least one label")
    if labels is not None:
        check_matrix((len(labels), len(labels)), _INSTEAD)

    def formula(table: Table, undefined: Undefined) -> HostArray:
        index = table_classes(table, labels, "y_true")
        matrix = table.matrix(index, index, _INSTEAD)
        if len(index) == 1:
            warn(
                "The confusion matrix is 1 × 1, as there is only one label. "
                "Pass labels to list all."
            )
        if not normalize:
            return matrix
        totals = matrix.sum(_NORMALIZED_AXES[normalize], keepdims=True)
        return np.divide(matrix, totals, out=np.zeros(matrix.shape), where=totals != 0)

    return Metric(Contingency(instead_of_matrix=_INSTEAD if labels is None else ""), formula)


@metric("classification", confusion, greater_is_better=None)
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> Array:
    """How many samples of each true class (rows) were predicted as each class (columns).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted labels.
    labels : array-like, optional
        The classes of the rows and columns, up to 65,536. By default all that occur, sorted.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    normalize : {"true", "pred", "all"}, optional
        Divide by the sum of each row, of each column, or of the whole.

    Returns
    -------
    array of shape (k, k)
        int64, unless normalized, weighted by floats, or with a weight over 2**53 in a cell.

    See Also
    --------
    multilabel_confusion_matrix : One 2 × 2 matrix per class.
    gpumetrics.plot.confusion_matrix : Draws it.

    Examples
    --------
    >>> from gpumetrics import confusion_matrix
    >>> confusion_matrix([1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 1, 0])
    array([[2, 1],
           [1, 2]])
    """

    def typed(matrix: HostArray) -> HostArray:
        is_whole = not normalize and _is_whole(sample_weight) and np.abs(matrix).max() <= 2**53
        return matrix.astype(np.int64) if is_whole else matrix

    counts = confusion(labels, normalize)
    counts = counts if sample_weight is None else counts.then(typed)
    return counts.score(y_true, y_pred, sample_weight)


def _is_whole(weights: ArrayLike) -> bool:
    example = [weights] if np.isscalar(weights) else chunk_example(weights)
    dtype = as_operand(example, "sample_weight").stored_as
    return "int" in dtype or "bool" in dtype


def _one_against_rest(labels: ArrayLike, samplewise: bool) -> Metric:
    check_flag("samplewise", samplewise)
    labels = optional_labels(labels)
    if samplewise:
        return Metric(RowTables(as_columns(labels)), lambda tables, undefined: tables)

    def formula(counts: Counts, undefined: Undefined) -> HostArray:
        counts = select_classes(counts, labels)
        cells = np.stack([counts.tn, counts.fp, counts.fn, counts.tp], -1)
        return cells.reshape(*cells.shape[:-1], 2, 2)

    return Metric(ClassCounts(), formula)


@metric("classification", _one_against_rest, greater_is_better=None)
def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
    samplewise: bool = False,
) -> Array:
    """One matrix [[tn, fp], [fn, tp]] per class, each against the rest.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels, or 0/1 matrices for multilabel data.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    labels : array-like, optional
        The classes, or column numbers, to include.
    samplewise : bool, default=False
        One matrix per row of multilabel data instead.

    Returns
    -------
    array of shape (n_classes, 2, 2)
        With `samplewise`, (n_samples, 2, 2).

    See Also
    --------
    confusion_matrix : Every class against every other.

    Examples
    --------
    >>> from gpumetrics import multilabel_confusion_matrix
    >>> multilabel_confusion_matrix([0, 1, 2], [0, 2, 2], labels=[2])
    array([[[1, 1],
            [0, 1]]])
    """
    return _one_against_rest(labels, samplewise).score(y_true, y_pred, sample_weight)
