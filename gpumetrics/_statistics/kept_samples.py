"""Statistics that keep a row per sample, for formulas that the user writes in NumPy."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._kernels.counts.sparse import rows_alone
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Holds, Statistic, Takes
from gpumetrics._statistics.class_counts import ClassCounts
from gpumetrics._statistics.mixed_dtypes import joined_exactly
from gpumetrics._statistics.row_tables import row_cells

_COUNTS, _TORN = 1, 2


class SampleRows(NamedTuple):
    """The samples that count, in their order."""

    true: HostArray
    pred: HostArray
    weights: HostArray | None
    groups: HostArray | None
    n_groups: int

    def sum(self, values: HostArray) -> Any:
        """Of a value per row; per group if there are groups."""
        if self.groups is None:
            return values.sum()
        return np.bincount(self.groups, values, self.n_groups)

    def by_group(self) -> Iterator[tuple[int, "SampleRows"]]:
        """Each group that has any."""
        assert self.groups is not None
        order, sizes = np.argsort(self.groups, kind="stable"), np.bincount(self.groups)
        for group, rows in enumerate(np.split(order, sizes.cumsum()[:-1])):
            if len(rows):
                weights = None if self.weights is None else self.weights[rows]
                yield group, SampleRows(self.true[rows], self.pred[rows], weights, None, 0)


@dataclasses.dataclass(eq=False)
class MarkedRows(Record):
    """A row per sample, whether it counts or not: dropping any would wait for the device."""

    true: Rows = stored("true")  # in its own dtype, like pred
    pred: Rows = stored("pred")
    marks: Rows = stored("marks")  # int8: 1 if the row counts, 2 if only a part of it does, else 0
    weights: Rows = stored("weights")  # float64, once a batch had some
    # For labels that are no numbers: the sorted ones that `true` or `pred` indexes.
    true_classes: HostArray = stored("true_classes", labels=True)
    pred_classes: HostArray = stored("pred_classes", labels=True)
    groups: Array = None
    n_groups: int = 0

    def ready_for(self, other: "MarkedRows") -> "MarkedRows":
        """With the other's weights and classes, too."""
        xp, state = namespace(self.marks.block), self
        if self.weights is None and other.weights is not None:
            ones = self.marks.map(lambda marks: xp.ones_like(marks, dtype=xp.float64))
            state = state.replace(weights=ones)
        if self.labels().keys() != other.labels().keys():
            raise ValueError(
                "Only some batches have integers beyond 64 bits. Pass them as strings."
            )
        for field, own in self.labels().items():
            classes, side = (
                unite_classes(own, getattr(other, field)),
                field.removesuffix("_classes"),
            )
            state = state.replace(
                **{field: classes, side: recoded(getattr(self, side), own, classes)}
            )
        return state


def recoded(codes: Rows, own: HostArray, classes: HostArray) -> Rows:
    if len(own) == len(classes):
        return codes
    xp, table = namespace(codes.block), copy_beside(positions(classes, own), codes.block)
    return codes.map(lambda old: xp.reshape(xp.take(table, xp.reshape(old, (-1,))), old.shape))


def _joined(rows: Rows) -> HostArray:
    """As Python's numbers if no dtype holds them all."""
    values = joined_exactly(rows)
    return np.concatenate(rows.chunks(), dtype=object) if values is None else values


@dataclasses.dataclass(frozen=True)
class KeptSamples(Statistic[SampleRows]):
    name = "kept_samples"
    takes_groups = True
    state_type = MarkedRows
    holds = Holds.SAMPLES

    def check(self, batch: Batch) -> None:
        """What the function can take is its own matter."""

    def collect(self, batch: Batch, faults: Faults) -> MarkedRows:
        samples, xp = batch.samples, namespace(batch.samples.true)
        keep, marks = samples.screen_weights(faults, samples.kept()), None
        if batch.layout.form == "matrix":
            true, pred = samples.true, samples.pred[:, 0, :]
            if keep is not None:
                some, whole = (xp.astype(test(keep, axis=1), xp.int8) for test in (xp.any, xp.all))
                marks = _TORN * (some - whole) + whole
        else:
            true, marks = xp.reshape(samples.true, (-1,)), keep
            columns = (batch.layout.width,) if batch.layout.form == "classes" else ()
            pred = xp.reshape(xp.permute_dims(samples.pred, (0, 2, 1)), (-1, *columns))
        state = _marked(samples, xp.asarray(true, copy=True), xp.asarray(pred, copy=True), marks)
        return state.replace(true_classes=batch.true.vocabulary, pred_classes=batch.pred.vocabulary)

    def merge(self, state: MarkedRows, other: MarkedRows) -> MarkedRows:
        state, theirs = state.ready_for(other), other.ready_for(state).arrays()
        return state.replace(
            **{field: rows.extended(theirs[field]) for field, rows in state.arrays().items()}
        )

    def merge_cost(self, state: MarkedRows) -> int:
        """A new label has every row recoded."""
        return sum(marks.shape[0] for marks in state.marks.chunks()) if state.labels() else 0

    def finish(self, state: MarkedRows, layout: Layout, options: InputOptions) -> SampleRows:
        marks = to_numpy(state.marks.joined())
        if (marks == _TORN).any():
            raise ValueError(
                "The mask or ignore_index leaves out a part of a row, and from_samples can pass on "
                "only whole rows. If each entry is a sample, flatten the data first."
            )
        counted = marks == _COUNTS

        def of_counted(rows: Rows, classes: HostArray | None = None) -> HostArray:
            values = _joined(rows.map(to_numpy))[counted]
            return values if classes is None else classes[values]

        return SampleRows(
            of_counted(state.true, state.true_classes),
            of_counted(state.pred, state.pred_classes),
            None if state.weights is None else of_counted(state.weights),
            None if state.groups is None else to_numpy(state.groups)[counted],
            state.n_groups,
        )


@dataclasses.dataclass(frozen=True)
class RowCounts(KeptSamples):
    """As KeptSamples, of multilabel rows: `true` is int64 tn, fp, fn and tp, and `pred` is 0."""

    name = "row_counts"
    takes_groups = True
    key_options = ("columns",)
    takes = Takes(sparse=True)

    columns: tuple[Any, ...] | None = None

    def check(self, batch: Batch) -> None:
        if batch.layout.form != "matrix":
            raise ValueError(f"average='samples' needs multilabel data: {batch.describe_shapes()}.")
        ClassCounts(columns=self.columns).check(batch)

    def collect(self, batch: Batch, faults: Faults) -> MarkedRows:
        cells, keep = row_cells(batch, self.columns, faults)
        samples, xp = rows_alone(batch.samples), namespace(cells)
        marks = None if keep is None else xp.any(keep, axis=1)
        return _marked(samples, cells, xp.zeros_like(cells[:, 0], dtype=xp.int8), marks)


def _marked(samples: Samples, true: Array, pred: Array, marks: Array) -> MarkedRows:
    """Of arrays with a row for each of the samples' rows, or for each of their entries."""
    xp, n = namespace(true), true.shape[0]
    entries = slice(1 if n == samples.true.shape[0] else None)

    def column(array: Array, dtype: Any) -> Array:
        return xp.reshape(xp.astype(array, dtype), (-1,))

    marks = xp.ones(n, dtype=xp.int8, device=device_of(true)) if marks is None else marks
    state = MarkedRows(Rows.of(true), Rows.of(pred), Rows.of(column(marks, xp.int8)))
    if samples.weights is not None:
        state.weights = Rows.of(column(samples.weights[:, entries], xp.float64))
    if samples.groups is not None:
        state.groups = column(samples.groups[:, entries], xp.int64)
        state.n_groups = samples.n_groups
    return state
