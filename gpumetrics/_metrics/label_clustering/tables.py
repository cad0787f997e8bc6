"""The contingency table of two partitions, which every score here is a formula over."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumetrics._arrays.libraries import Array, is_sparse, to_numpy
from gpumetrics._errors import import_optional, warn
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.options import check_flag, check_number
from gpumetrics._kernels.counts.pairs import Tables
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike, summarize
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.contingency import Contingency, Table

_NAMES = "labels_true", "labels_pred"
_CLUSTERS = Contingency(clusters=True)
_INSTEAD = "Pass sparse=True."


def of_partitions(formula: Callable[[Table, Undefined], Any]) -> Metric:
    def checked(table: Table, undefined: Undefined) -> Any:
        _warn_of_fractions(table)
        return formula(table, undefined)

    return Metric(_CLUSTERS, checked, _NAMES)


def cross_tabulate(labels_true: ArrayLike, labels_pred: ArrayLike) -> Table:
    _warn_of_fractions(table := summarize(_CLUSTERS, labels_true, labels_pred, names=_NAMES))
    return table


def _warn_of_fractions(table: Table) -> None:
    for name, classes in zip(_NAMES, (table.true_classes, table.pred_classes), strict=True):
        if classes.dtype.kind == "f" and (classes != np.floor(classes)).any():
            warn(f"{name} has fractions, as scores do; each distinct value counts as a cluster.")


def table_of_matrix(contingency: ArrayLike) -> Table:
    operand = as_operand(contingency, "contingency")
    operand.require_numbers()
    matrix: Any = operand.values if is_sparse(operand.values) else to_numpy(operand.values)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(f"contingency has shape {matrix.shape}. Pass a matrix of counts.")
    if is_sparse(matrix):
        cells = matrix.tocoo(copy=True)
        cells.sum_duplicates()
        cells.eliminate_zeros()
        rows, columns, values = cells.row, cells.col, cells.data
    else:
        rows, columns = np.nonzero(matrix)
        values = matrix[rows, columns]
    if not (np.isfinite(values) & (values > 0)).all():
        raise ValueError("contingency contains a negative count, NaN or infinity.")
    values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    true, pred = map(np.arange, matrix.shape)
    return Table(true, pred, rows, columns, Tables(values), true >= 0, pred >= 0)


def _contingency(eps: float | None, sparse: bool, dtype: Any) -> Metric:
    check_flag("sparse", sparse)
    if eps is not None:
        check_number("eps", eps, 0, ends="[)")
        if sparse:
            raise ValueError("eps would fill every cell, so it cannot go with sparse=True.")

    def formula(table: Table, undefined: Undefined) -> Any:
        rows, columns = np.flatnonzero(table.true_listed), np.flatnonzero(table.pred_listed)
        if not sparse:
            matrix = table.matrix(rows, columns, _INSTEAD).astype(dtype, copy=False)
            return matrix if eps is None else matrix + eps
        if table.values.ndim > 1:
            raise ValueError("sparse=True has no form per group.")
        scipy_sparse = import_optional("scipy.sparse", needed_for="sparse=True", install="scipy")
        cells = table.cells_among(rows, columns)
        return scipy_sparse.csr_matrix(cells, shape=(len(rows), len(columns)), dtype=dtype)

    statistic = Contingency(clusters=True, instead_of_matrix="" if sparse else _INSTEAD)
    return of_partitions(formula)._replace(statistic=statistic)


@metric("clustering", _contingency, on_host="the result of `sparse=True`", greater_is_better=None)
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: DTypeLike = np.int64,
) -> Array:
    """How many samples each true class (rows) shares with each cluster (columns).

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n_samples,)
        Each sample's class and its cluster. Only the grouping matters, not the labels.
    eps : float, optional
        Added to every cell.
    sparse : bool, default=False
        Return a SciPy CSR matrix, on the host. A dense result may have up to 65,536² cells.
    dtype : NumPy dtype, default=numpy.int64
        That of the result.

    Returns
    -------
    array or sparse matrix of shape (n_classes, n_clusters)
        Both in sorted order.

    See Also
    --------
    confusion_matrix : For labels that mean the same on both sides.

    Examples
    --------
    >>> from gpumetrics.cluster import contingency_matrix
    >>> contingency_matrix(["a", "a", "b"], [7, 9, 9])
    array([[1, 1],
           [0, 1]])
    """
    return _contingency(eps, sparse, dtype).score(labels_true, labels_pred)
