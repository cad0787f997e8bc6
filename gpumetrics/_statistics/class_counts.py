"""Each class's tp, fn and fp, in memory that grows with the classes alone."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    is_host_array,
    is_sparse,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._arrays.scatter import take_or_zero
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._kernels.counts.multilabel import (
    LabelTables,
    RowTerm,
    Shares,
    count_multilabel,
    multilabel_adder,
    zero_label_tables,
)
from gpumetrics._kernels.counts.pairs import (
    FN,
    FP,
    TP,
    Coding,
    Tables,
    count_labels,
    label_adder,
    zero_counts,
)
from gpumetrics._kernels.counts.sparse import SparseRows, membership, read_sparse
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import stored
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import (
    Bound,
    Holds,
    OneLabelRows,
    Resampling,
    State,
    Statistic,
    Takes,
)
from gpumetrics._statistics.contingency import Contingency, Table
from gpumetrics._statistics.label_coding import (
    check_labels,
    count_found_labels,
    declared_labels,
    label_decider,
    listed_classes,
    require_samples,
    screen_pairs,
    unless_ignored,
)

_CLASS_PAIRS = Contingency()


class Counts(NamedTuple):
    """Weighted counts, with the sorted classes (or a multilabel task's labels) on the last axis."""

    classes: HostArray
    tp: HostArray
    fn: HostArray
    fp: HostArray
    is_true: HostArray  # whether the class is in y_true, with any weight
    occurs: HostArray  # in y_true or y_pred, and not the ignored one: the classes that averages use
    listed: HostArray  # (k,): the classes that a per-class result has entries for
    declared: bool  # the classes came from num_classes or the scores' shape
    # Multilabel only:
    stored_tn: HostArray | None = None
    rows: HostArray | None = None  # totals, by RowTerm
    repeats: Any = 1  # (k,): how many labels with these counts each one stands for

    @property
    def support(self) -> HostArray:
        return self.tp + self.fn

    @property
    def predicted(self) -> HostArray:
        return self.tp + self.fp

    def pooled(self, values: HostArray) -> Any:
        """The sum over the classes that averages use."""
        return (values * (self.occurs * self.repeats)).sum(-1)

    @property
    def tn(self) -> HostArray:
        """True negatives; of all the classes only, not of a selection."""
        if self.stored_tn is not None:
            return self.stored_tn
        if self.tp.dtype.kind != "f":
            return sum_of_others(self.support) - self.fp
        # The errors among the other classes, by whichever of two subtractions cancels less.
        errors = np.where(
            abs(self.fp) <= abs(self.fn),
            sum_of_others(self.fn) - self.fp,
            sum_of_others(self.fp) - self.fn,
        )
        return sum_of_others(self.tp) + errors


def sum_of_others(values: HostArray) -> HostArray:
    """Per class, the sum over all others; subtracting it from the total would cancel."""
    if values.shape[-1] == 2:
        return values[..., ::-1]
    zeros = np.zeros((*values.shape[:-1], 1), values.dtype)
    padded = np.concatenate([zeros, values, zeros], axis=-1)
    return padded.cumsum(-1)[..., :-2] + padded[..., ::-1].cumsum(-1)[..., ::-1][..., 2:]


@dataclasses.dataclass(eq=False)
class ClassTables(Tables):
    """(k, 3): tp, fn and fp."""

    classes: HostArray | None = stored("classes", labels=True)  # sorted; None if declared


@dataclasses.dataclass(frozen=True)
class ClassCounts(Statistic[Counts]):
    """The state is ClassTables with one label per sample, and LabelTables for multilabel data."""

    # These two shape the multilabel totals over rows.
    beta: float = 1.0
    columns: tuple[Any, ...] | None = None
    # Whether the metric takes multilabel data. That does not change the state.
    multilabel: bool = dataclasses.field(default=True, compare=False)

    name = "class_counts"
    takes_groups = True
    key_options = ("beta", "columns")
    holds = Holds.LABEL_PAIRS
    resampling = Resampling(sum_axis=0)
    takes = Takes(sparse=True, bfloat16_bits=True)

    def check(self, batch: Batch) -> None:
        check_labels(batch, multilabel=self.multilabel)
        if batch.layout.form == "matrix" and self.columns is not None:
            check_columns(self.columns, batch.layout.width)

    def sharing(self, others: Sequence[Statistic[Any]]) -> Statistic[Any]:
        for other in others:
            if other == _CLASS_PAIRS:
                return dataclasses.replace(other, read=_counts_of_table)
        return self

    def collect(self, batch: Batch, faults: Faults) -> State:
        if batch.layout.form == "matrix":
            return self._collect_multilabel(batch, faults)
        if declared := declared_labels(batch.layout, batch.options):
            return _count_classes(batch.samples, faults, declared.explain_to(faults))
        tables, classes, _ = count_found_labels(batch, faults, _count_classes, table="classes")
        tables.classes = classes
        return tables

    def _collect_multilabel(self, batch: Batch, faults: Faults) -> LabelTables:
        if is_sparse(batch.samples.true):
            return _sparse_tables(self.sparse_rows(batch, faults), batch.samples)
        samples, coding = self.multilabel_samples(batch, faults)
        return count_multilabel(samples, faults, coding, Shares.for_beta(self.beta))

    def sparse_rows(self, batch: Batch, faults: Faults) -> SparseRows:
        samples, coding = self.multilabel_samples(batch, faults)
        return read_sparse(samples, faults, coding, Shares.for_beta(self.beta))

    def multilabel_samples(self, batch: Batch, faults: Faults) -> tuple[Samples, Coding]:
        """With the chosen columns, and any thresholds per label applied; and how to read them."""
        declared = declared_labels(batch.layout, batch.options)
        assert declared
        return self._prepared(batch.samples, label_decider(batch)), declared.explain_to(faults)

    def _prepared(self, samples: Samples, decide: Callable[[Samples], Samples] | None) -> Samples:
        return select_columns(decide(samples) if decide else samples, self.columns)

    def bind(self, batch: Batch, faults: Faults, state: State | None) -> Bound | None:
        declared, samples = declared_labels(batch.layout, batch.options), batch.samples
        if declared is None or is_sparse(samples.true):
            return None
        coding = declared.explain_to(faults)
        if batch.layout.form != "matrix":
            tables = state or ClassTables(zero_counts(samples, coding.n_true, 3))
            tables = tables.ready_for(samples.weights)
            return Bound(tables, label_adder(samples, faults, coding, False, tables))
        samples = self._prepared(samples, decide := label_decider(batch))
        tables = (state or zero_label_tables(samples)).ready_for(samples.weights)
        add = multilabel_adder(samples, faults, coding, Shares.for_beta(self.beta), tables)
        if decide is None and self.columns is None:
            return Bound(tables, add)
        return Bound(tables, lambda later: add(self._prepared(later, decide)))

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen_pairs(batch, faults)

    def merge(self, state: State, other: State) -> State:
        if not state.labels():
            return state.plus(other)
        classes = unite_classes(state.classes, other.classes)
        return _spread_over(state, classes).plus(_spread_over(other, classes))

    def merge_cost(self, state: State) -> int:
        return size_of(state.counts) if state.labels() else 0

    def one_label_rows(self, state: LabelTables, width: int) -> OneLabelRows | None:
        if self.columns is not None:
            return None
        counts, totals = to_numpy(state.counts), to_numpy(state.rows)
        rows = int(counts.sum(axis=(-2, -1)).max())
        has_empty_rows = totals[[RowTerm.NEITHER, RowTerm.ONLY_PREDICTED]].any()
        return OneLabelRows(rows if counts[:, 1].sum() == rows and not has_empty_rows else 0)

    def restore(self, arrays: Mapping[str, Any]) -> State:
        return (LabelTables if "rows" in arrays else ClassTables).from_stored(arrays)

    def finish(self, state: State, layout: Layout, options: InputOptions) -> Counts:
        tables = state if is_host_array(state.counts) else state.map(to_numpy)
        require_samples(tables, options, axes=3 if layout.form == "matrix" else 2)
        if layout.form == "matrix":
            return self._multilabel_counts(tables)
        declared = declared_labels(layout, options)
        return _counts(declared.classes if declared else state.classes, tables, layout, options)

    def _multilabel_counts(self, tables: LabelTables) -> Counts:
        sums, width = tables.sums(), tables.counts.shape[-3]
        return Counts(
            classes=np.arange(width) if self.columns is None else np.array(self.columns),
            tp=sums[..., 1, 1],
            fn=sums[..., 1, 0],
            fp=sums[..., 0, 1],
            is_true=tables.counts[..., 1, :].any(-1),
            occurs=np.ones(sums.shape[:-2], bool),
            listed=np.ones(width, bool),
            declared=False,
            stored_tn=sums[..., 0, 0],
            rows=tables.rows,
        )


def _count_classes(samples: Samples, faults: Faults, coding: Coding) -> ClassTables:
    return ClassTables(*count_labels(samples, faults, coding, pairs=False))


def _sparse_tables(rows: SparseRows, samples: Samples) -> LabelTables:
    if samples.n_groups:
        return rows.tables(membership(samples.groups[:, 0], samples.n_groups))
    # A later batch may be dense, and then is added to these arrays as flat ones.
    whole = rows.tables(np.ones((1, len(rows.cells)), np.int64))
    return whole.map(lambda table: np.ascontiguousarray(table[0]))


def _spread_over(tables: ClassTables, classes: HostArray) -> ClassTables:
    """With a row for each of `classes`, which include the tables' own."""
    assert tables.classes is not None
    if len(classes) > len(tables.classes):
        own = positions(tables.classes, classes)
        tables = tables.map(lambda table: take_or_zero(table, own, table.ndim - 2))
    return tables.replace(classes=classes)


def _counts(classes: HostArray, tables: Tables, layout: Layout, options: InputOptions) -> Counts:
    counts, sums = tables.counts, tables.sums()
    is_true = counts[..., TP] + counts[..., FN] > 0
    occurs = unless_ignored(is_true | (counts[..., FP] > 0), classes, options)
    listed = listed_classes(classes, occurs, layout, options)
    declared = declared_labels(layout, options) is not None
    return Counts(
        classes, sums[..., TP], sums[..., FN], sums[..., FP], is_true, occurs, listed, declared
    )


def _counts_of_table(table: Table, layout: Layout, options: InputOptions) -> Counts:
    right = table.rows == table.columns

    def fold(cells: HostArray) -> HostArray:
        wrong = cells * ~right
        sums = table.by_row(cells - wrong), table.by_row(wrong), table.by_column(wrong)
        return np.moveaxis(np.stack(sums), 0, -1)  # keeps each sum contiguous

    tables = table.tables.map(fold)
    return _counts(table.true_classes, tables, layout, options)._replace(listed=table.true_listed)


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
    if is_sparse(samples.true):
        return samples._replace(true=samples.true[:, chosen], pred=samples.pred[:, chosen])

    def select(array: Array) -> Array:
        if array is None:
            return None
        return namespace(array).take(array, copy_beside(chosen, array), axis=array.ndim - 1)

    true, pred, weights, mask, groups = map(select, samples[:5])
    return samples._replace(true=true, pred=pred, weights=weights, mask=mask, groups=groups)
