"""Counting two SciPy matrices of multilabel data, in time and memory for their stored entries.

In their Samples, `true` and `pred` are (N, L) CSR matrices, and the other arrays have one column.
"""

import dataclasses
import functools
from typing import Any, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import HostArray, is_sparse
from gpumetrics._kernels.counts.multilabel import LabelTables, Shares, row_terms
from gpumetrics._kernels.counts.pairs import Coding, read_pairs
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

Matrix: TypeAlias = Any  # in CSR format

_OUTCOMES = 4  # 2 × true + predicted


def csr(values: HostArray, columns: HostArray, starts: HostArray, width: int) -> Matrix:
    from scipy.sparse import csr_array

    return csr_array((values, columns, starts), shape=(len(starts) - 1, width))


def canonical(matrix: Matrix) -> Matrix:
    """A copy in which no entry is stored twice."""
    matrix = matrix.copy()
    matrix.sum_duplicates()
    return matrix


def membership(group_of_rows: HostArray, n_groups: int) -> Matrix:
    """(groups, N): 1 where a row is in a group."""
    n = len(group_of_rows)
    return csr(np.ones(n, np.int64), group_of_rows, np.arange(n + 1), n_groups).T.tocsr()


def rows_alone(samples: Samples) -> Samples:
    """Sparse samples as a blank column with their weights, groups and mask; others as they are."""
    if not is_sparse(samples.true):
        return samples
    (n, width), keep = samples.true.shape, samples.mask
    if samples.ignore_index is not None:
        is_ignored = canonical(samples.true).astype(np.float64) == samples.ignore_index
        counts = np.diff(is_ignored.indptr)[:, None] < width
        keep = counts if keep is None else keep & counts
    blank = np.zeros((n, 1), np.int8)
    return samples._replace(true=blank, pred=blank[:, None], mask=keep, ignore_index=None)


def true_labels(samples: Samples) -> Matrix:
    """A boolean matrix of the positives, in the rows that are not masked."""
    positives = canonical(samples.true) == 1
    if samples.mask is not None:
        positives.data &= np.repeat(samples.mask[:, 0], np.diff(positives.indptr))
        positives.eliminate_zeros()
    return positives


@dataclasses.dataclass(frozen=True)
class SparseRows:
    """What each row adds to the labels' tables, so that any sum of rows is a matrix product."""

    # (N, 4 L): 1 at L × outcome + label. No true negative is stored, and outcome 0 is "ignored".
    outcomes: Matrix
    cells: HostArray  # (N, 4): each row's tn, fp, fn and tp
    weights: HostArray | None  # (N,), 0 for a row that does not count
    shares: Shares

    @property
    def width(self) -> int:
        return int(self.outcomes.shape[1]) // _OUTCOMES

    @functools.cached_property
    def is_kept(self) -> HostArray:
        return np.asarray(self.cells.any(axis=1))

    @functools.cached_property
    def _terms(self) -> HostArray:
        _, fp, fn, tp = self.cells.T
        return np.asarray(row_terms((tp, tp + fn, tp + fp), self.shares)).T

    def tables(self, times: Any) -> LabelTables:
        """Of G sums of rows. `times` is a (G, N) array or matrix of integers."""
        counted = times * self.is_kept
        if self.weights is None:
            return LabelTables(self._sums(counted), rows=counted @ self._terms)
        weighted = times * self.weights
        return LabelTables(self._sums(counted), self._sums(weighted), rows=weighted @ self._terms)

    def _sums(self, times: Any) -> HostArray:
        sums = times @ self.outcomes
        sums = (sums.toarray() if is_sparse(sums) else sums).reshape(-1, _OUTCOMES, self.width)
        sums[:, 0] = times.sum(axis=1).reshape(-1, 1) - sums.sum(axis=1)
        return np.moveaxis(sums.reshape(-1, 2, 2, self.width), -1, 1)

    def take(self, rows: HostArray | slice) -> "SparseRows":
        weights = None if self.weights is None else self.weights[rows]
        return SparseRows(self.outcomes[rows], self.cells[rows], weights, self.shares)

    def stored_labels(self) -> HostArray:
        return np.asarray(self.outcomes.indices % self.width)

    def among(self, labels: HostArray) -> "SparseRows":
        """With only these labels, which are sorted and include all that are stored."""
        outcome, label = np.divmod(self.outcomes.indices, self.width)
        columns = outcome.astype(np.int64) * len(labels) + np.searchsorted(labels, label)
        narrow = csr(self.outcomes.data, columns, self.outcomes.indptr, _OUTCOMES * len(labels))
        return dataclasses.replace(self, outcomes=narrow)


def read_sparse(samples: Samples, faults: Faults, coding: Coding, shares: Shares) -> SparseRows:
    """Under options by which an entry that is not stored is a negative."""
    (n, width), whole = samples.true.shape, rows_alone(samples)
    keep = whole.screen_weights(faults, whole.mask)
    either, true, pred = _stored_in_either(canonical(samples.true), canonical(samples.pred))
    rows = np.repeat(np.arange(n), np.diff(either.indptr))
    entries = Samples(
        true[:, None],
        pred[:, None, None],
        mask=None if keep is None else keep[rows],
        ignore_index=samples.ignore_index,
    )
    true, pred, is_read = read_pairs(entries, faults, coding)
    outcome = (2 * true + pred)[:, 0]
    is_listed = outcome != 0
    if is_read is not None:
        outcome, is_listed = outcome * is_read[:, 0], is_listed | ~is_read[:, 0]
    rows, outcome = rows[is_listed], outcome[is_listed]
    cells = np.bincount(rows * _OUTCOMES + outcome, minlength=n * _OUTCOMES).reshape(n, _OUTCOMES)
    listed = cells.sum(axis=1)
    cells[:, 0] = width - listed
    outcomes = csr(
        np.ones(len(rows), np.int64),
        outcome * width + either.indices[is_listed],
        np.r_[0, listed.cumsum()],
        _OUTCOMES * width,
    )
    weights = None if samples.weights is None else whole.kept_weights(keep)[:, 0]
    return SparseRows(outcomes, cells if keep is None else cells * keep, weights, shares)


def _stored_in_either(true: Matrix, pred: Matrix) -> tuple[Matrix, HostArray, HostArray]:
    """A matrix of those entries, and the two values of each."""

    def numbered(matrix: Matrix, step: int) -> Matrix:
        numbers = np.arange(1, matrix.nnz + 1) * step
        return csr(numbers, matrix.indices, matrix.indptr, matrix.shape[1])

    def values(matrix: Matrix, numbers: HostArray) -> HostArray:
        return np.insert(matrix.data, 0, 0)[numbers]

    either = numbered(true, 1) + numbered(pred, true.nnz + 1)
    in_pred, in_true = np.divmod(either.data, true.nnz + 1)
    return either, values(true, in_true), values(pred, in_pred)
