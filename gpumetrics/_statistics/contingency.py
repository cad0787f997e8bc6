"""How often each true label meets each predicted one: a dense table, or its non-empty cells."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.download import to_numpy_together
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    is_all_true,
    is_host_array,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._kernels.counts.pairs import (
    Coding,
    ListedCells,
    Tables,
    count_labels,
    label_adder,
    list_pairs,
    pair_lister,
    zero_counts,
)
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Bound, Holds, State, Statistic, Takes
from gpumetrics._statistics.classes import declared_count
from gpumetrics._statistics.label_coding import (
    check_labels,
    count_found_labels,
    declared_labels,
    listed_classes,
    require_samples,
    screen_pairs,
)

_ALWAYS_DENSE = 1 << 14  # cells
_NEVER_DENSE = 1 << 24
MAX_LABELS_IN_MATRIX = 1 << 16


@dataclasses.dataclass(eq=False)
class Table:
    """The non-empty cells, on the last axis of `tables`, and the labels that index them."""

    true_classes: HostArray
    pred_classes: HostArray
    rows: HostArray
    columns: HostArray
    tables: Tables
    true_listed: HostArray  # the classes that a matrix has rows for
    pred_listed: HostArray
    declared: bool = False

    @property
    def values(self) -> HostArray:
        return self.tables.sums()

    def with_cells(self, tables: Tables, chosen: HostArray | slice = slice(None)) -> "Table":
        """The chosen cells, with other values."""
        cells = self.rows[chosen], self.columns[chosen], tables
        listed = self.true_listed, self.pred_listed
        return Table(self.true_classes, self.pred_classes, *cells, *listed, self.declared)

    def by_row(self, cells: HostArray) -> HostArray:
        return _sum_by(self.rows, cells, len(self.true_classes))

    def by_column(self, cells: HostArray) -> HostArray:
        return _sum_by(self.columns, cells, len(self.pred_classes))

    def matrix(self, rows: HostArray, columns: HostArray, alternative: str) -> HostArray:
        """The dense table over these indices of classes; -1 stands for a class with no samples."""
        shape = len(rows), len(columns)
        check_matrix((*self.values.shape[:-1], *shape), alternative)
        values, (row, column) = self.cells_among(rows, columns)
        matrix = np.zeros((*values.shape[:-1], math.prod(shape)), values.dtype)
        matrix[..., row * shape[1] + column] = values
        return matrix.reshape(*values.shape[:-1], *shape)

    def cells_among(
        self, rows: HostArray, columns: HostArray
    ) -> tuple[HostArray, tuple[HostArray, HostArray]]:
        """The values of the cells in these rows and columns, and their places among them."""
        row = _places(rows, len(self.true_classes))[self.rows]
        column = _places(columns, len(self.pred_classes))[self.columns]
        if is_all_true(inside := (row >= 0) & (column >= 0)):
            return self.values, (row, column)
        return self.values[..., inside], (row[inside], column[inside])


class _LazyTable(Table):
    """Of a large dense state on the host, whose cells a confusion matrix need not list."""

    def __init__(self, state: "DenseTable", **classes: Any) -> None:
        vars(self).update(classes)
        self._state = state

    @functools.cached_property
    def _cells(self) -> "_FlatCells":
        return _cells_of(self._state)

    @functools.cached_property
    def rows(self) -> HostArray:  # type: ignore[override]
        return np.asarray(self._cells.cells // len(self.pred_classes))

    @functools.cached_property
    def columns(self) -> HostArray:  # type: ignore[override]
        return np.asarray(self._cells.cells - self.rows * len(self.pred_classes))

    @functools.cached_property
    def tables(self) -> Tables:  # type: ignore[override]
        return self._cells.tables

    def matrix(self, rows: HostArray, columns: HostArray, alternative: str) -> HostArray:
        if all(np.array_equal(each, np.arange(len(each))) for each in (rows, columns)):
            return self._state.sums()[: len(rows), : len(columns)].copy()
        return super().matrix(rows, columns, alternative)


def check_matrix(shape: tuple[int, ...], alternative: str) -> None:
    if math.prod(shape) > MAX_LABELS_IN_MATRIX**2:
        lengths = " × ".join(f"{length:,}" for length in shape if length > 1)
        raise ValueError(
            f"A {lengths} matrix is over the limit of {MAX_LABELS_IN_MATRIX:,}² cells. "
            f"{alternative}"
        )


def _places(indices: HostArray, size: int) -> HostArray:
    """Where each number below `size` is first among the indices, or -1. They may hold -1 too."""
    places = np.full(size + 1, -1)
    places[indices[::-1]] = np.arange(len(indices) - 1, -1, -1)
    return places


def _sum_by(index: HostArray, cells: HostArray, size: int) -> HostArray:
    if not (leading := cells.shape[:-1]):
        return np.bincount(index, cells, size).astype(cells.dtype, copy=False)
    offsets = np.arange(math.prod(leading)).reshape(*leading, 1) * size
    sums = np.bincount((offsets + index).ravel(), cells.ravel(), math.prod(leading) * size)
    return sums.reshape(*leading, size).astype(cells.dtype, copy=False)


def _as_it_is(table: Table, layout: Layout, options: InputOptions) -> Table:
    return table


@dataclasses.dataclass(eq=False, kw_only=True)
class _FoundLabels(Record):
    """Both sorted, or None if the labels were declared."""

    true_classes: Any = stored("true_classes", labels=True)
    pred_classes: Any = stored("pred_classes", labels=True)


@dataclasses.dataclass(eq=False)
class DenseTable(Tables, _FoundLabels):
    """(n_true, n_pred)."""

    def is_read_on_host(self) -> bool:
        """Finding a small table's cells on a GPU would wait for it twice more."""
        return size_of(self.counts) <= _ALWAYS_DENSE


@dataclasses.dataclass(eq=False)
class CellList(ListedCells, _FoundLabels):
    groups: Rows = stored("groups")  # of each listed cell
    n_groups: int = 0


@dataclasses.dataclass(frozen=True)
class Contingency(Statistic[Table]):
    """The state is a DenseTable, or a CellList where that would be large and mostly empty."""

    # Cluster labels are two unrelated sets, and may be any floats; class labels are one set.
    clusters: bool = False
    # Lets another statistic's summary be read off this state.
    read: Callable[[Table, Layout, InputOptions], Any] = dataclasses.field(
        default=_as_it_is, compare=False
    )
    # If the metric is a matrix over all the classes: what to do instead when they are too many.
    instead_of_matrix: str = dataclasses.field(default="", compare=False)

    name = "contingency"
    takes_groups = True
    key_options = ("clusters",)
    holds = Holds.LABEL_PAIRS

    @property
    def takes(self) -> Takes:
        return Takes(no_rows=self.clusters, bfloat16_bits=True)

    def for_options(self, options: InputOptions) -> "Contingency":
        self._check_matrix(options.num_classes)
        declared = options.predictions or options.num_classes
        return dataclasses.replace(self, clusters=False) if declared else self

    def check(self, batch: Batch) -> None:
        check_labels(batch, multilabel=False, clusters=self.clusters)
        self._check_matrix(declared_count(batch.layout, batch.options))

    def _check_matrix(self, n_classes: int | None) -> None:
        if n_classes and self.instead_of_matrix:
            check_matrix((n_classes, n_classes), self.instead_of_matrix)

    def collect(self, batch: Batch, faults: Faults) -> State:
        if declared := declared_labels(batch.layout, batch.options):
            return _count(batch.samples, faults, declared.explain_to(faults), declared=True)
        state, true, pred = count_found_labels(
            batch, faults, _count, table="pairs", clusters=self.clusters
        )
        state.true_classes, state.pred_classes = true, pred
        return state

    def bind(self, batch: Batch, faults: Faults, state: State | None) -> Bound | None:
        if not (declared := declared_labels(batch.layout, batch.options)):
            return None
        samples, coding = batch.samples, declared.explain_to(faults)
        if isinstance(state, DenseTable) if state else _is_dense(samples, coding, declared=True):
            table = state or DenseTable(zero_counts(samples, coding.n_true, coding.n_pred))
            table = table.ready_for(samples.weights)
            return Bound(table, label_adder(samples, faults, coding, True, table))
        if is_host_array(samples.true):
            return None
        # Summing repeated cells would wait for a GPU, so there it is left to the end.
        listed = state or _as_list(
            _FlatCells(*list_pairs(samples.part(slice(0, 0)), faults, coding))
        )
        listed = listed.ready_for(samples.weights)
        return Bound(listed, pair_lister(samples, faults, coding, listed))

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen_pairs(batch, faults)

    def merge(self, state: State, other: State) -> State:
        theirs = other.labels()
        classes = {name: unite_classes(own, theirs[name]) for name, own in state.labels().items()}
        if classes:
            state, other = _relabelled(state, **classes), _relabelled(other, **classes)
        if isinstance(state, DenseTable) and isinstance(other, DenseTable):
            return state.plus(other).replace(**classes)
        both = _joined(_cells_of(state), _cells_of(other))
        # Summing would wait for a GPU, which an update of declared groups and classes must not.
        is_deferred = both.n_groups and not (classes or is_host_array(both.cells))
        return _as_list(both if is_deferred else _summed(both)).replace(**classes)

    def merge_cost(self, state: State) -> int:
        if isinstance(state, DenseTable):
            return size_of(state.counts) if state.labels() else 0
        return sum(chunk.shape[0] for chunk in state.cells.chunks())

    def restore(self, arrays: Mapping[str, Any]) -> State:
        return (CellList if "cells" in arrays else DenseTable).from_stored(arrays)

    def finish(self, state: State, layout: Layout, options: InputOptions) -> Table:
        declared = declared_labels(layout, options)
        true = declared.classes if declared else state.true_classes
        pred = declared.classes if declared else state.pred_classes
        is_dense = isinstance(state, DenseTable)
        if is_dense and not is_host_array(state.counts) and state.is_read_on_host():
            state = state.map(to_numpy)
        if is_dense and _is_large_on_host(state.counts):
            require_samples(state, options, axes=2)
            filled = state.counts != 0
            classes = self._classes(true, pred, filled.any(1), filled.any(0), layout, options)
            return self.read(_LazyTable(state, **classes), layout, options)
        part = _cells_of(state)
        if part.n_groups:
            cells, tables = _by_cell_and_group(part)
        else:
            cells, tables = (part if is_dense else _summed(part))[:2]
        if not is_host_array(cells):
            cells, *on_host = to_numpy_together([cells, *tables.arrays().values()])
            tables = Tables(*on_host)
        if tables.counts.ndim > 1:
            tables = tables.map(np.transpose)
        require_samples(tables, options, axes=1)
        return self.read(self.table(cells, tables, true, pred, layout, options), layout, options)

    def table(
        self,
        cells: HostArray,
        tables: Tables,
        true: HostArray,
        pred: HostArray,
        layout: Layout,
        options: InputOptions,
    ) -> Table:
        """Of the non-empty cells, by their flat indices in a table over these classes."""
        rows, columns = np.divmod(cells, max(len(pred), 1))
        in_true, in_pred = np.zeros(len(true), bool), np.zeros(len(pred), bool)
        in_true[rows] = in_pred[columns] = True
        classes = self._classes(true, pred, in_true, in_pred, layout, options)
        return Table(rows=rows, columns=columns, tables=tables, **classes)

    def _classes(
        self,
        true: HostArray,
        pred: HostArray,
        in_true: HostArray,
        in_pred: HostArray,
        layout: Layout,
        options: InputOptions,
    ) -> dict[str, Any]:
        """The fields of a Table that are not its cells."""
        occurs = in_true if self.clusters else in_true | in_pred
        listed = listed_classes(true, occurs, layout, options)
        return {
            "true_classes": true,
            "pred_classes": pred,
            "true_listed": listed,
            "pred_listed": in_pred if self.clusters else listed,
            "declared": declared_labels(layout, options) is not None,
        }


def _is_large_on_host(counts: Array) -> bool:
    return is_host_array(counts) and counts.ndim == 2 and counts.size > _ALWAYS_DENSE


class _FlatCells(NamedTuple):
    """Some cells of a table, or of each group's."""

    cells: Array
    tables: Tables
    groups: Array = None
    n_groups: int = 0


def _count(samples: Samples, faults: Faults, coding: Coding, declared: bool = False) -> State:
    if _is_dense(samples, coding, declared=declared):
        return DenseTable(*count_labels(samples, faults, coding, pairs=True))
    part = _FlatCells(*list_pairs(samples, faults, coding))
    if not samples.n_groups:
        return _as_list(part)
    xp = namespace(part.cells)
    groups = xp.astype(xp.reshape(samples.groups, (-1,)), xp.int64)
    return _as_list(part._replace(groups=groups, n_groups=samples.n_groups))


def _is_dense(samples: Samples, coding: Coding, *, declared: bool) -> bool:
    """On a device, a table of declared classes serves all later batches, and a list would grow."""
    cells = coding.n_true * coding.n_pred * max(samples.n_groups, 1)
    if cells <= _ALWAYS_DENSE or cells > _NEVER_DENSE:
        return cells <= _ALWAYS_DENSE
    return (declared and not is_host_array(samples.true)) or cells <= 4 * size_of(samples.true)


def _as_list(part: _FlatCells) -> CellList:
    columns = {"cells": part.cells, **part.tables.arrays(), "groups": part.groups}
    rows: dict[str, Any] = {
        name: Rows.of(each) for name, each in columns.items() if each is not None
    }
    return CellList(**rows, n_groups=part.n_groups)


def _cells_of(state: State) -> _FlatCells:
    if isinstance(state, CellList):
        cells, counts, weights, groups = (
            None if rows is None else rows.joined()
            for rows in (state.cells, state.counts, state.weights, state.groups)
        )
        return _FlatCells(cells, Tables(counts, weights), groups, state.n_groups)
    xp, (*groups, n_true, n_pred) = namespace(state.counts), state.counts.shape
    flat = Tables(state.counts, state.weights).map(lambda table: xp.reshape(table, (-1,)))
    cells = xp.nonzero(flat.counts != 0)[0]
    tables, size = flat.map(lambda table: table[cells]), max(n_true * n_pred, 1)
    return (
        _FlatCells(cells % size, tables, cells // size, *groups)
        if groups
        else _FlatCells(cells, tables)
    )


def _joined(first: _FlatCells, second: _FlatCells) -> _FlatCells:
    ours = first.cells, *first.tables.ready_for(second.tables.weights), first.groups
    theirs = second.cells, *second.tables.ready_for(first.tables.weights), second.groups
    cells, counts, weights, groups = (
        None if pair[0] is None else namespace(pair[0]).concat(pair)
        for pair in zip(ours, theirs, strict=True)
    )
    return _FlatCells(cells, Tables(counts, weights), groups, first.n_groups)


def _summed(part: _FlatCells) -> _FlatCells:
    """So that no cell repeats or is empty."""
    xp, filled, n_groups = namespace(part.cells), part.tables.counts != 0, part.n_groups
    cells, index = xp.unique_inverse(part.cells[filled])
    groups = None
    if n_groups:
        pairs, index = xp.unique_inverse(index * n_groups + part.groups[filled])
        cells, groups = xp.take(cells, pairs // n_groups), pairs % n_groups
    return _FlatCells(cells, _sums(part.tables, filled, index, cells.shape), groups, n_groups)


def _by_cell_and_group(part: _FlatCells) -> tuple[Array, Tables]:
    """The cells that any group has, and (cells, groups) tables."""
    xp, filled = namespace(part.cells), part.tables.counts != 0
    cells, index = xp.unique_inverse(part.cells[filled])
    index = index * part.n_groups + part.groups[filled]
    return cells, _sums(part.tables, filled, index, (cells.shape[0], part.n_groups))


def _sums(tables: Tables, filled: Array, index: Array, shape: tuple[int, ...]) -> Tables:
    def summed(table: Array) -> Array:
        xp, sums = namespace(table), scatter_add(index, table[filled], math.prod(shape))
        return xp.reshape(xp.astype(sums, table.dtype), shape)

    return tables.map(summed)


def _relabelled(state: State, true_classes: HostArray, pred_classes: HostArray) -> State:
    """The state's cells in a table over these classes, which include its own."""
    old_true, old_pred = state.true_classes, state.pred_classes
    if (len(old_true), len(old_pred)) == (len(true_classes), len(pred_classes)):
        return state
    rows = positions(true_classes, old_true) * len(pred_classes)
    columns = positions(pred_classes, old_pred)

    def move(cells: Array) -> Array:
        if not cells.shape[0]:
            return cells
        xp, width = namespace(cells), len(old_pred)
        row_start = xp.take(copy_beside(rows, cells), cells // width)
        return row_start + xp.take(copy_beside(columns, cells), cells % width)

    part = _cells_of(state)
    return _as_list(part._replace(cells=move(part.cells)))
