"""Hits, misses and false alarms per class, in memory that grows with the classes alone."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    is_sparse,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.counts.multilabel import (
    RowTerm,
    Shares,
    count_multilabel,
    count_sparse_multilabel,
)
from gpumetrics._kernels.counts.pairs import (
    Coding,
    Tables,
    count_classes,
    count_pairs,
    empty_tables,
    pairs_as_classes,
)
from gpumetrics._statistics.base import Adder, State, Statistic
from gpumetrics._statistics.contingency import Contingency, Table
from gpumetrics._statistics.label_coding import (
    as_state,
    check_labels,
    count_found_labels,
    declared_labels,
    host_tables,
    is_ignored,
    label_adder,
    listed_classes,
    require_samples,
    tables_of,
)


class Counts(NamedTuple):
    """Weighted counts, with the sorted classes (or a multilabel task's labels) on the last axis."""

    classes: HostArray
    hits: HostArray
    misses: HostArray
    false_alarms: HostArray
    is_true: HostArray  # whether the class is in y_true, with any weight
    occurs: HostArray  # in y_true or y_pred, and not the ignored one: the classes that averages use
    listed: HostArray  # (k,): the classes that a per-class result has entries for
    declared: bool  # the classes came from num_classes or the scores' shape
    # Multilabel only:
    stored_rejections: HostArray | None = None
    rows: HostArray | None = None  # totals, by RowTerm

    @property
    def support(self) -> HostArray:
        return self.hits + self.misses

    @property
    def predicted(self) -> HostArray:
        return self.hits + self.false_alarms

    @property
    def rejections(self) -> HostArray:
        """True negatives; of all the classes only, not of a selection."""
        if self.stored_rejections is not None:
            return self.stored_rejections
        return sum_of_others(self.support) - self.false_alarms


def sum_of_others(values: HostArray) -> HostArray:
    """Per class, the sum over all others; subtracting it from the total would cancel."""
    zeros = np.zeros((*values.shape[:-1], 1), values.dtype)
    padded = np.concatenate([zeros, values, zeros], axis=-1)
    return padded.cumsum(-1)[..., :-2] + padded[..., ::-1].cumsum(-1)[..., ::-1][..., 2:]


@dataclasses.dataclass(frozen=True)
class ClassCounts(Statistic[Counts]):
    """State: `counts` and, with weights, `weights`, as in `Tables`.

    With one label per sample they are (k, 3): hits, misses, false alarms; `classes` lists labels
    that were not declared. For multilabel data they are (L, 2, 2), by true and predicted value,
    and `rows` holds the RowTerm totals.
    """

    # These two shape the multilabel totals over rows.
    beta: float = 1.0
    columns: tuple[Any, ...] | None = None
    # Why multilabel data is refused, or needed, is the metric's matter and not the state's.
    multilabel: bool = dataclasses.field(default=True, compare=False)

    name = "class_counts"
    takes_sparse = True

    def check(self, batch: Batch) -> None:
        check_labels(batch, multilabel=self.multilabel)
        if batch.layout.form == "matrix" and self.columns is not None:
            check_columns(self.columns, batch.layout.width)

    def served_by(self, other: Statistic[Any]) -> Statistic[Counts] | None:
        if isinstance(other, Contingency) and not other.clusters:
            return dataclasses.replace(other, read=_counts_of_table)  # type: ignore[return-value]
        return None

    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        declared = declared_labels(batch.layout, batch.options)
        if declared is None:
            state, classes, _ = count_found_labels(batch, faults, _count)
            state["classes"] = classes
            return state if into is None else self.merge(into, state)
        coding = declared.explain_to(faults)
        if batch.layout.form == "matrix":
            return self._collect_multilabel(batch.samples, faults, coding, into)
        return _count(batch.samples, faults, coding, into)

    def _collect_multilabel(
        self, samples: Samples, faults: Faults, coding: Coding, into: State | None
    ) -> State:
        samples = select_columns(samples, self.columns)
        sparse = is_sparse(samples.true)
        if into is None:
            beside = samples._replace(true=samples.true.data) if sparse else samples
            tables = empty_tables(beside, samples.true.shape[1], 2, 2)
            xp, shape = namespace(tables.counts), (*tables.counts.shape[:-3], len(RowTerm))
            rows = xp.zeros(shape, dtype=xp.float64, device=device_of(tables.counts))
        else:
            tables, rows = tables_of(into), into["rows"]
        tables, shares = tables.ready_for(samples.weights), Shares.for_beta(self.beta)
        if sparse:
            tables, rows = count_sparse_multilabel(samples, faults, shares, tables, rows)
        else:
            tables, rows = count_multilabel(samples, faults, coding, shares, tables, rows)
        return {**as_state(tables), "rows": rows}

    def small_batch_adder(self, batch: Batch, state: State) -> Adder | None:
        return label_adder(batch, state, pairs=False)

    def merge(self, state: State, other: State) -> State:
        if "classes" not in state:
            merged = as_state(tables_of(state).plus(tables_of(other)))
            return {**merged, "rows": state["rows"] + other["rows"]} if "rows" in state else merged
        classes = unite_classes(state["classes"], other["classes"])
        tables = _spread_over(state, classes).plus(_spread_over(other, classes))
        return {**as_state(tables), "classes": classes}

    def finish(self, state: State, layout: Layout, options: InputOptions) -> Counts:
        tables = host_tables(state)
        require_samples(tables, options, axes=3 if layout.form == "matrix" else 2)
        if layout.form == "matrix":
            return self._multilabel_counts(tables, to_numpy(state["rows"]))
        declared = declared_labels(layout, options)
        return _counts(declared.classes if declared else state["classes"], tables, layout, options)

    def _multilabel_counts(self, tables: Tables, rows: HostArray) -> Counts:
        sums, width = tables.sums(), tables.counts.shape[-3]
        return Counts(
            classes=np.arange(width) if self.columns is None else np.array(self.columns),
            hits=sums[..., 1, 1],
            misses=sums[..., 1, 0],
            false_alarms=sums[..., 0, 1],
            is_true=tables.counts[..., 1, :].any(-1),
            occurs=np.ones(sums.shape[:-2], bool),
            listed=np.ones(width, bool),
            declared=False,
            stored_rejections=sums[..., 0, 0],
            rows=rows,
        )


def _count(samples: Samples, faults: Faults, coding: Coding, into: State | None = None) -> State:
    k = coding.n_true
    if isinstance(samples.true, np.ndarray) and samples.true.size > max(
        _PAIRS_PAY_FROM, 16 * k * k * max(samples.n_groups, 1)
    ):
        pairs = empty_tables(samples, k, k).ready_for(samples.weights)
        pairs = count_pairs(samples, faults, coding, pairs)
        return {name: pairs_as_classes(table) for name, table in as_state(pairs).items()}
    tables = empty_tables(samples, k, 3) if into is None else tables_of(into)
    return as_state(count_classes(samples, faults, coding, tables.ready_for(samples.weights)))


_PAIRS_PAY_FROM = 4096  # a table of pairs takes one addition per sample, not two


def _spread_over(state: State, classes: HostArray) -> Tables:
    """The state's tables with a row for each of `classes`, which include its own."""
    if len(classes) == len(state["classes"]):
        return tables_of(state)
    xp = namespace(state["counts"])
    own = positions(state["classes"], classes) + 1

    def spread(table: Array) -> Array:
        zeros = xp.zeros((1, 3), dtype=table.dtype, device=device_of(table))
        return xp.take(xp.concat([zeros, table]), copy_beside(own, table), axis=0)

    return Tables(*(None if table is None else spread(table) for table in tables_of(state)))


def _counts(classes: HostArray, tables: Tables, layout: Layout, options: InputOptions) -> Counts:
    counts, sums = tables.counts, tables.sums()
    is_true = counts[..., 0] + counts[..., 1] > 0
    occurs = (is_true | (counts[..., 2] > 0)) & ~is_ignored(classes, options)
    listed = listed_classes(classes, occurs, layout, options)
    declared = declared_labels(layout, options) is not None
    return Counts(
        classes, sums[..., 0], sums[..., 1], sums[..., 2], is_true, occurs, listed, declared
    )


def _counts_of_table(table: Table, layout: Layout, options: InputOptions) -> Counts:
    right = table.rows == table.columns

    def fold(cells: HostArray) -> HostArray:
        wrong = cells * ~right
        sums = table.by_row(cells - wrong), table.by_row(wrong), table.by_column(wrong)
        return np.moveaxis(np.stack(sums), 0, -1)  # keeps each sum contiguous

    tables = Tables(*(None if cells is None else fold(cells) for cells in table.tables))
    return _counts(table.true_classes, tables, layout, options)


def check_columns(columns: Any, width: int) -> None:
    if (positions(np.arange(width), np.asarray(columns)) < 0).any():
        raise ValueError(
            f"For multilabel data, labels must be column numbers from 0 to {width - 1}, "
            f"not {np.asarray(columns).tolist()}."
        )


def select_columns(samples: Samples, columns: tuple[Any, ...] | None) -> Samples:
    if columns is None:
        return samples
    chosen = np.array(columns, np.int64)

    def select(array: Array) -> Array:
        if array is None or is_sparse(array):
            return None if array is None else array[:, chosen]
        return namespace(array).take(array, copy_beside(chosen, array), axis=array.ndim - 1)

    true, pred, weights, mask, groups = map(select, samples[:5])
    return samples._replace(true=true, pred=pred, weights=weights, mask=mask, groups=groups)
