"""Counts per group, where a table of groups × classes would be far larger than the data.

The data is then read once into a list, and scored a block of groups at a time. A block has only
the classes that occur in it, and those that the metric needs whether they occur or not.
"""

import bisect
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from gpumetrics._arrays.download import to_numpy_together
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    is_floating,
    is_host_array,
    is_sparse,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.labels import positions, read_labels
from gpumetrics._kernels.counts.pairs import Coding, Tables, list_pairs
from gpumetrics._kernels.counts.sparse import SparseRows, membership, rows_alone
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.class_counts import ClassCounts
from gpumetrics._statistics.contingency import MAX_LABELS_IN_MATRIX, Contingency, Table
from gpumetrics._statistics.label_coding import count_found_labels, declared_labels

Formula: TypeAlias = Callable[[Any], Any]
# From a statistic that shares the reading, a metric's formula and its options: the results of
# consecutive blocks of groups.
Scorer: TypeAlias = Callable[[Any, Formula, Mapping[str, Any]], Iterable[Any]]

BLOCK = 1 << 16  # cells


def pair_reader(statistic: Statistic[Any]) -> Contingency:
    """For one that holds label pairs: the Contingency whose `read` gives its summary."""
    return cast(Contingency, statistic.sharing([Contingency()]))


def read_sparse_rows(statistic: Statistic[Any], batch: Batch, faults: Faults) -> SparseRows:
    """For one that holds label pairs and takes sparse data, as ClassCounts does."""
    return cast(ClassCounts, statistic).sparse_rows(batch, faults)


def read_in_blocks(statistic: Statistic[Any], batch: Batch, faults: Faults) -> Scorer:
    if batch.layout.form != "matrix":
        return _list_cells(pair_reader(statistic), batch, faults).results
    return functools.partial(_sparse_results, read_sparse_rows(statistic, batch, faults), batch)


def fits_one_table(statistic: Statistic[Any], batch: Batch) -> bool:
    samples = batch.samples
    n = size_of(rows_alone(samples).true)
    room = _most_cells(n) / samples.n_groups
    if batch.layout.form == "matrix":  # dense data is no smaller than its tables
        return not is_sparse(samples.true) or batch.layout.width <= room
    reader = pair_reader(statistic)
    if declared := declared_labels(batch.layout, batch.options):
        k: float = declared.coding.n_true
    elif 4 * n + 256 <= room:  # the widest range of integers that is taken for the classes
        return True
    elif reader.clusters and any(map(is_floating, samples[:2])):
        return False  # any number of clusters may lie between two integers
    else:
        k = _range_of_labels(samples)
    has_cell_per_pair = reader.key == statistic.key
    return k <= room and (not has_cell_per_pair or min(k * k, n) <= room)


def _most_cells(n_samples: int) -> int:
    """That one table for all the groups may have."""
    return max(1 << 20, 4 * n_samples)


def _range_of_labels(samples: Samples) -> float:
    """An upper bound on the number of classes; NaN if a masked label is."""
    xp, sides = namespace(samples.true), (comparable(samples.true), comparable(samples.pred))
    ends = [xp.astype(end(side), xp.float64) for side in sides for end in (xp.min, xp.max)]
    return float(np.ptp(np.append(to_numpy(xp.stack(ends)), 0))) + 1


class _Cells(NamedTuple):
    """The non-empty cells of each group's table of label pairs, group after group."""

    batch: Batch
    pairs: Table  # the cells that any group has, as one group with a sample in each
    starts: HostArray  # where each group's cells begin, and the last one's end
    cells: HostArray  # their indices among those of `pairs`
    tables: Tables

    def results(
        self, statistic: Any, formula: Formula, options: Mapping[str, Any]
    ) -> Iterator[Any]:
        reader, pairs = pair_reader(statistic), self.pairs

        def result(table: Table) -> Any:
            return formula(reader.read(table, self.batch.layout, self.batch.options))

        # Scored on all the classes first: a metric that refuses them may accept a block's few.
        size = _checked_size(result(pairs), len(self.starts) - 1)
        labels = _labels_among(pairs.true_classes, options)
        is_on_scale = pairs.declared and options.get("weights")  # kappa's span all the classes
        if is_on_scale or size >= max(pairs.true_listed.sum(), pairs.pred_listed.sum()):
            rows, columns = np.flatnonzero(pairs.true_listed), np.flatnonzero(pairs.pred_listed)
        elif reader.clusters:
            rows = columns = labels
        else:  # and two that occur, so that binary data stays binary
            rows = columns = np.r_[labels, np.union1d(pairs.rows, pairs.columns)[:2]]
        # Formulas ask whether any of `labels` is in y_true, so each block has a cell that says so.
        cell = np.flatnonzero(np.isin(pairs.rows, labels))[:1]
        for groups in _blocks(self.starts, len(pairs.rows), len(rows) + size):
            yield result(self._table(groups, cell, rows, columns, reader.clusters))

    def _table(
        self, groups: range, cell: HostArray, rows: HostArray, columns: HostArray, clusters: bool
    ) -> Table:
        """Of these groups, with their own cells and classes and those given."""
        pairs, starts = self.pairs, self.starts[groups.start : groups.stop + 1]
        own = slice(starts[0], starts[-1])
        cells = np.union1d(self.cells[own], cell)
        at = _group_of_entries(starts), np.searchsorted(cells, self.cells[own])

        def spread(values: HostArray) -> HostArray:
            table = np.zeros((len(groups), len(cells)), values.dtype)
            table[at] = values[own]
            return table

        rows, columns = (
            np.union1d(rows, pairs.rows[cells]),
            np.union1d(columns, pairs.columns[cells]),
        )
        if not clusters:
            rows = columns = np.union1d(rows, columns)
        return Table(
            pairs.true_classes[rows],
            pairs.pred_classes[columns],
            np.searchsorted(rows, pairs.rows[cells]),
            np.searchsorted(columns, pairs.columns[cells]),
            self.tables.map(spread),
            pairs.true_listed[rows],
            pairs.pred_listed[columns],
            pairs.declared,
        )


def _list_cells(contingency: Contingency, batch: Batch, faults: Faults) -> _Cells:
    if declared := declared_labels(batch.layout, batch.options):
        listed = _summed_cells(batch.samples, faults, declared.explain_to(faults))
        true = pred = declared.classes
    else:
        listed, true, pred = count_found_labels(
            batch, faults, _summed_cells, clusters=contingency.clusters
        )
    cells, keys, *sums = listed if is_host_array(listed[0]) else to_numpy_together(listed)
    groups, index = np.divmod(keys, max(len(cells), 1))
    once_each = Tables(np.ones((1, len(cells)), np.int64))
    pairs = contingency.table(cells, once_each, true, pred, batch.layout, batch.options)
    starts = np.searchsorted(groups, np.arange(batch.samples.n_groups + 1))
    return _Cells(batch, pairs, starts, index, Tables(*sums))


def _summed_cells(samples: Samples, faults: Faults, coding: Coding) -> list[Array]:
    """The cells that occur, the pairs of a group and such a cell that do, and the sums of those."""
    cells, tables = list_pairs(samples, faults, coding)
    xp, kept = namespace(cells), tables.counts != 0
    cells, index = distinct_keys(cells[kept], coding.n_true * coding.n_pred)
    groups = xp.astype(xp.reshape(samples.groups, (-1,))[kept], xp.int64)
    keys, index = distinct_keys(groups * cells.shape[0] + index, samples.n_groups * cells.shape[0])
    weights = [] if tables.weights is None else [tables.weights[kept]]
    return [cells, keys, *(scatter_add(index, each, keys.shape[0]) for each in (None, *weights))]


def distinct_keys(keys: Array, size: int) -> tuple[Array, Array]:
    """Of integers below `size`: those that occur, sorted, and each one's index among them."""
    xp = namespace(keys)
    if size > keys.shape[0]:
        distinct, index = xp.unique_inverse(keys)
        return distinct, index
    occurs = scatter_add(keys, None, size) > 0
    return xp.nonzero(occurs)[0], xp.take(xp.cumulative_sum(xp.astype(occurs, xp.int64)) - 1, keys)


def _sparse_results(
    rows: SparseRows,
    batch: Batch,
    statistic: ClassCounts,
    formula: Formula,
    options: Mapping[str, Any],
) -> Iterator[Any]:
    def summary(rows: SparseRows, times: Any) -> Any:
        return statistic.finish(rows.tables(times), batch.layout, batch.options)

    whole = summary(rows, np.ones((1, len(rows.cells)), np.int64))
    size = _checked_size(formula(whole), batch.samples.n_groups)
    needed = _labels_among(whole.classes, options) if size < rows.width else np.arange(rows.width)
    members = membership(batch.samples.groups[:, 0], batch.samples.n_groups)
    rows, first_rows = rows.take(members.indices), members.indptr
    for groups in _blocks(rows.outcomes.indptr[first_rows], rows.width, len(needed) + size):
        starts = first_rows[groups.start : groups.stop + 1]
        own = rows.take(slice(starts[0], starts[-1]))
        labels, repeats = _with_one_absent(np.union1d(needed, own.stored_labels()), rows.width)
        counts = summary(own.among(labels), membership(_group_of_entries(starts), len(groups)))
        are_chosen = options.get("labels") is not None
        yield formula(
            counts._replace(classes=whole.classes[labels], repeats=1 if are_chosen else repeats)
        )


def _with_one_absent(labels: HostArray, width: int) -> tuple[HostArray, HostArray]:
    """The first label that is absent stands for all that are: each has only true negatives."""
    ones = np.ones(len(labels), np.int64)
    if len(labels) == width:
        return labels, ones
    first = np.count_nonzero(labels == np.arange(len(labels)))
    return np.insert(labels, first, first), np.insert(ones, first, width - len(labels))


def _labels_among(classes: HostArray, options: Mapping[str, Any]) -> HostArray:
    """The indices of those that a metric's `labels` name."""
    labels = options.get("labels")
    index = positions(classes, classes[:0] if labels is None else read_labels(labels))
    return index[index >= 0]


def _checked_size(result: Any, n_groups: int) -> int:
    """How many numbers the largest array in one group's result has."""
    parts = result if isinstance(result, tuple) else (result,)
    size = int(max(map(np.size, parts)))
    if size * n_groups > MAX_LABELS_IN_MATRIX**2:
        raise ValueError(
            f"{size:,} numbers for each of {n_groups:,} groups are over the limit of "
            f"{MAX_LABELS_IN_MATRIX:,}² in all. Choose an average, or pass fewer labels or groups."
        )
    return size


def _blocks(starts: HostArray, most: int, fixed: int) -> Iterator[range]:
    """A block's table has a column for each of its entries, up to `most`, and `fixed` more."""

    def cells(start: int, stop: int) -> int:
        return (stop - start) * (min(int(starts[stop] - starts[start]), most) + fixed)

    start = 0
    while start < len(starts) - 1:
        stops = range(start + 2, len(starts))
        stop = start + 1 + bisect.bisect(stops, BLOCK, key=functools.partial(cells, start))
        yield range(start, stop)
        start = stop


def _group_of_entries(starts: HostArray) -> HostArray:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))
