"""How often each true label meets each predicted one: a dense table, or its non-empty cells."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.scatter import scatter_add
from gpumetrics._kernels.counts.pairs import Coding, Tables, count_pairs, empty_tables, list_pairs
from gpumetrics._statistics.base import Adder, State, Statistic
from gpumetrics._statistics.label_coding import (
    as_state,
    check_labels,
    count_found_labels,
    declared_labels,
    host_tables,
    label_adder,
    listed_classes,
    require_samples,
    tables_of,
)

_FEW_CLASSES = 32
_ALWAYS_DENSE = 1 << 14  # cells
_NEVER_DENSE = 1 << 24
MAX_LABELS_IN_MATRIX = 1 << 16
_MAX_CELLS_OF_GROUPS = 1 << 28


class Table(NamedTuple):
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

    def by_row(self, cells: HostArray) -> HostArray:
        return _sum_by(self.rows, cells, len(self.true_classes))

    def by_column(self, cells: HostArray) -> HostArray:
        return _sum_by(self.columns, cells, len(self.pred_classes))

    def matrix(self, rows: HostArray, columns: HostArray, alternative: str) -> HostArray:
        """The dense table over these indices of classes; -1 stands for a class with no samples."""
        shape = len(rows), len(columns)
        if math.prod(shape) > MAX_LABELS_IN_MATRIX**2:
            raise ValueError(
                f"A {shape[0]:,} × {shape[1]:,} matrix is over the limit of "
                f"{MAX_LABELS_IN_MATRIX:,}² cells. {alternative}"
            )
        values, (row, column) = self.cells_among(rows, columns)
        matrix = np.zeros((*values.shape[:-1], math.prod(shape)), values.dtype)
        matrix[..., row * shape[1] + column] = values
        return matrix.reshape(*values.shape[:-1], *shape)

    def cells_among(
        self, rows: HostArray, columns: HostArray
    ) -> tuple[HostArray, tuple[HostArray, HostArray]]:
        """The values of the cells in these rows and columns, and their places among them."""
        row = positions(rows, np.arange(len(self.true_classes)))[self.rows]
        column = positions(columns, np.arange(len(self.pred_classes)))[self.columns]
        if (inside := (row >= 0) & (column >= 0)).all():
            return self.values, (row, column)
        return self.values[..., inside], (row[inside], column[inside])


def _sum_by(index: HostArray, cells: HostArray, size: int) -> HostArray:
    leading = cells.shape[:-1]
    if leading and size <= _FEW_CLASSES:  # for many small tables, a product is several times faster
        members = (np.arange(size)[:, None] == index).astype(np.float64)
        return (members @ cells.astype(np.float64, copy=False).T).T.astype(cells.dtype, copy=False)
    offsets = np.arange(math.prod(leading)).reshape(*leading, 1) * size
    sums = np.bincount((offsets + index).ravel(), cells.ravel(), math.prod(leading) * size)
    return sums.reshape(*leading, size).astype(cells.dtype, copy=False)


def _as_it_is(table: Table, layout: Layout, options: InputOptions) -> Table:
    return table


@dataclasses.dataclass(frozen=True)
class Contingency(Statistic[Table]):
    """State: `counts` and, with weights, `weights`, as in `Tables`.

    They are either (n_true, n_pred), or lists beside the list `cells` of flat indices into such a
    table, in which a cell may repeat. `true_classes` and `pred_classes` list undeclared labels.
    """

    # Cluster labels are two unrelated sets, and may be any floats; class labels are one set.
    clusters: bool = False
    # Lets another statistic's summary be read off this state.
    read: Callable[[Table, Layout, InputOptions], Any] = dataclasses.field(
        default=_as_it_is, compare=False
    )

    name = "contingency"

    @property
    def takes_empty(self) -> bool:  # type: ignore[override]
        return self.clusters

    def for_options(self, options: InputOptions) -> "Contingency":
        declared = options.predictions or options.num_classes
        return dataclasses.replace(self, clusters=False) if declared else self

    def check(self, batch: Batch) -> None:
        check_labels(batch, multilabel=False, clusters=self.clusters)

    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        if declared := declared_labels(batch.layout, batch.options):
            return _count(batch.samples, faults, declared.explain_to(faults), into, streamed=True)
        state, true, pred = count_found_labels(batch, faults, _count, clusters=self.clusters)
        state.update(true_classes=true, pred_classes=pred)
        return state if into is None else self.merge(into, state)

    def small_batch_adder(self, batch: Batch, state: State) -> Adder | None:
        return label_adder(batch, state, pairs=True)

    def merge(self, state: State, other: State) -> State:
        classes = {}
        if "true_classes" in state:
            names = "true_classes", "pred_classes"
            classes = {name: unite_classes(state[name], other[name]) for name in names}
            state, other = _relabelled(state, **classes), _relabelled(other, **classes)
        if "cells" not in state and "cells" not in other:
            return as_state(tables_of(state).plus(tables_of(other))) | classes
        runs = _runs(state)
        for run in _runs(other):
            runs.append(run)
            # Merging runs of like length keeps both their number and the work per cell logarithmic.
            while len(runs) > 1 and 2 * runs[-1].cells.shape[0] >= runs[-2].cells.shape[0]:
                runs[-2:] = [_summed(runs[-2:])]
        return _state_of(runs) | classes

    def finish(self, state: State, layout: Layout, options: InputOptions) -> Table:
        declared = declared_labels(layout, options)
        true = declared.classes if declared else state["true_classes"]
        pred = declared.classes if declared else state["pred_classes"]
        if "cells" not in state and size_of(state["counts"]) <= _ALWAYS_DENSE:
            state = as_state(host_tables(state))  # finding its cells on a GPU would wait twice more
        runs = _runs(state)
        cells, tables = _summed(runs) if "cells" in state and runs[0].is_flat else runs[0]
        rows, columns = np.divmod(to_numpy(cells), max(len(pred), 1))
        tables = Tables(*(None if table is None else to_numpy(table).T for table in tables))
        require_samples(tables, options, axes=1)
        in_true, in_pred = np.zeros(len(true), bool), np.zeros(len(pred), bool)
        in_true[rows] = in_pred[columns] = True
        if not self.clusters:
            in_true = in_pred = in_true | in_pred
        listed = listed_classes(true, in_true, layout, options)
        pred_listed = in_pred if self.clusters else listed
        table = Table(true, pred, rows, columns, tables, listed, pred_listed, bool(declared))
        return self.read(table, layout, options)


class _Run(NamedTuple):
    """Some cells of a table. With groups, the tables have a second axis for them."""

    cells: Array
    tables: Tables

    @property
    def is_flat(self) -> bool:
        return bool(self.tables.counts.ndim == 1)


def _count(
    samples: Samples,
    faults: Faults,
    coding: Coding,
    into: State | None = None,
    *,
    streamed: bool = False,
) -> State:
    if _is_dense(samples, coding, streamed) if into is None else "cells" not in into:
        tables = tables_of(into) if into else empty_tables(samples, coding.n_true, coding.n_pred)
        return as_state(count_pairs(samples, faults, coding, tables.ready_for(samples.weights)))
    run = _Run(*list_pairs(samples, faults, coding))
    if into and "weights" in into:
        run = run._replace(tables=run.tables.ready_for(into["weights"]))
    if samples.n_groups:
        return _state_of([_summed_by_group(run, samples)])
    # Summing repeated cells would wait for a GPU, so there it is left to the end.
    part = _state_of([run])
    if into is None or into.keys() != part.keys():
        return _state_of([*_runs(into), run]) if into else part
    for name, arrays in part.items():
        into[name] += arrays
    return into


def _is_dense(samples: Samples, coding: Coding, streamed: bool) -> bool:
    cells = coding.n_true * coding.n_pred * max(samples.n_groups, 1)
    if cells <= _ALWAYS_DENSE or cells > _NEVER_DENSE:
        return cells <= _ALWAYS_DENSE
    is_added_to_in_place = streamed and not isinstance(samples.true, np.ndarray)
    return is_added_to_in_place or cells <= 4 * size_of(samples.true)


def _runs(state: State) -> list[_Run]:
    counts, weights = tables_of(state)
    if "cells" in state:
        tables = map(Tables, counts, weights or [None] * len(counts))
        return list(map(_Run, state["cells"], tables))
    xp = namespace(counts)
    shape = (*counts.shape[:-2], math.prod(counts.shape[-2:]))
    filled = xp.reshape(counts, shape) != 0
    cells = xp.nonzero(filled if filled.ndim == 1 else xp.any(filled, axis=0))[0]

    def gather(table: Array) -> Array:
        taken = xp.take(xp.reshape(table, shape), cells, axis=len(shape) - 1)
        return taken if taken.ndim == 1 else taken.T

    return [_Run(cells, Tables(gather(counts), None if weights is None else gather(weights)))]


def _state_of(runs: list[_Run]) -> State:
    state = {"cells": [run.cells for run in runs], "counts": [run.tables.counts for run in runs]}
    for weighted in (run for run in runs if run.tables.weights is not None):
        weights = [run.tables.ready_for(weighted.tables.weights).weights for run in runs]
        return {**state, "weights": weights}
    return state


def _summed(runs: list[_Run]) -> _Run:
    """One run in which no cell repeats or is empty."""
    xp = namespace(runs[0].cells)
    joined = {name: xp.concat(parts) for name, parts in _state_of(runs).items()}
    filled = joined["counts"] != 0
    cells, index = xp.unique_inverse(joined.pop("cells")[filled])
    sums = {
        name: xp.astype(scatter_add(index, table[filled], cells.shape[0]), table.dtype)
        for name, table in joined.items()
    }
    return _Run(cells, tables_of(sums))


def _summed_by_group(run: _Run, samples: Samples) -> _Run:
    xp, filled = namespace(run.cells), run.tables.counts != 0
    cells, index = xp.unique_inverse(run.cells[filled])
    shape = cells.shape[0], samples.n_groups
    if math.prod(shape) > _MAX_CELLS_OF_GROUPS:
        raise ValueError(
            f"{shape[0]:,} distinct pairs of labels in each of {shape[1]:,} groups are over the "
            f"limit of {_MAX_CELLS_OF_GROUPS:,} cells. Score fewer groups at a time."
        )
    index = index * shape[1] + xp.astype(xp.reshape(samples.groups, (-1,))[filled], xp.int64)

    def summed(table: Array) -> Array:
        sums = scatter_add(index, table[filled], math.prod(shape))
        return xp.reshape(xp.astype(sums, table.dtype), shape)

    return _Run(cells, Tables(*(None if table is None else summed(table) for table in run.tables)))


def _relabelled(state: State, true_classes: HostArray, pred_classes: HostArray) -> State:
    """The state's cells in a table over these classes, which include its own."""
    old_true, old_pred = state["true_classes"], state["pred_classes"]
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

    return _state_of([run._replace(cells=move(run.cells)) for run in _runs(state)])
