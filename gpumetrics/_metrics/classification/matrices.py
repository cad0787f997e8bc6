"""Confusion matrices."""

import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._errors import warn
from gpumetrics._inputs.labels import positions
from gpumetrics._inputs.options import check_choice, check_flag, invalid_option
from gpumetrics._metrics.classification.selection import (
    as_columns,
    optional_labels,
    select_classes,
    table_classes,
)
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike, deliver, summarize
from gpumetrics._statistics.class_counts import ClassCounts
from gpumetrics._statistics.contingency import Contingency
from gpumetrics._statistics.row_tables import RowTables

_NORMALIZED_AXES = {"true": -1, "pred": -2, "all": (-2, -1), None: None}


@metric("classification")
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
    normalize: str | None = None,
) -> Array:
    """How many samples of each true class (rows) were predicted as each class (columns).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    labels : array-like, optional
        The classes of the rows and columns, up to 65,536. By default all that occur, sorted.
    sample_weight : array-like of shape (n,), optional
    normalize : {"true", "pred", "all"}, optional
        Divide by the sum of each row, of each column, or of the whole.

    Returns
    -------
    array of shape (k, k)
        int64, unless normalized, weighted by floats, or with a weight over 2**53 in a cell.

    Examples
    --------
    >>> from gpumetrics import confusion_matrix
    >>> confusion_matrix([1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 1, 0])
    array([[2, 1],
           [1, 2]])
    """
    check_choice("normalize", normalize, _NORMALIZED_AXES)
    labels = optional_labels(labels)
    if labels is not None and not len(labels):
        raise invalid_option("labels", [], "at least one label")
    table = summarize(Contingency(), y_true, y_pred, sample_weight)
    index = table_classes(table, labels, "y_true")
    matrix = table.matrix(
        index,
        index,
        "Pass fewer labels, or use multilabel_confusion_matrix or "
        "gpumetrics.cluster.contingency_matrix(sparse=True).",
    )
    if normalize:
        totals = matrix.sum(_NORMALIZED_AXES[normalize], keepdims=True)
        matrix = np.divide(matrix, totals, out=np.zeros(matrix.shape), where=totals != 0)
    elif _is_whole(sample_weight) and np.abs(matrix).max() <= 2**53:
        matrix = matrix.astype(np.int64)
    if len(index) == 1:
        warn("The confusion matrix is 1 × 1, as there is only one label. Pass labels to list all.")
    return deliver(matrix, y_pred)


def _is_whole(weights: ArrayLike) -> bool:
    dtype = str(weights.dtype if hasattr(weights, "dtype") else np.asarray(weights).dtype).lower()
    return "int" in dtype or "bool" in dtype


@metric("classification")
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
    y_true, y_pred : array-like of shape (n,), or 0/1 matrices of shape (n, n_labels)
    sample_weight : array-like of shape (n,), optional
    labels : array-like, optional
        The classes, or column numbers, to include.
    samplewise : bool
        One matrix per row of multilabel data instead.

    Examples
    --------
    >>> from gpumetrics import multilabel_confusion_matrix
    >>> multilabel_confusion_matrix([0, 1, 2], [0, 2, 2], labels=[2])
    array([[[1, 1],
            [0, 1]]])
    """
    check_flag("samplewise", samplewise)
    labels = optional_labels(labels)
    if samplewise:
        tables = summarize(RowTables(as_columns(labels)), y_true, y_pred, sample_weight)
        return deliver(tables, y_pred)
    everything = summarize(ClassCounts(), y_true, y_pred, sample_weight)
    counts = select_classes(everything, labels)
    # A class that has no samples is rightly rejected by all of them.
    total = everything.support.sum(-1, keepdims=True)
    rejections = np.concatenate([everything.rejections, total], axis=-1)
    rejections = rejections[..., positions(everything.classes, counts.classes)]
    cells = np.stack([rejections, counts.false_alarms, counts.misses, counts.hits], axis=-1)
    return deliver(cells.reshape(*cells.shape[:-1], 2, 2), y_pred)
