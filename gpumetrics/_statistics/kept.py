"""The base of every statistic that keeps its samples."""

import dataclasses
from typing import ClassVar

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._kernels.labels.encoding import look_up
from gpumetrics._kernels.rows.appending import KeptRows, row_appender
from gpumetrics._kernels.rows.keep import (
    Numbers,
    Rules,
    keep_rows,
    label_dtype,
    per_row,
    screen_rows,
)
from gpumetrics._state.faults import Faults
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Bound, Holds, State, Statistic, Summary

# For each list of labels that a state may have, the column that holds indices into it.
_CODED_COLUMNS = {
    "classes": "true",
    "true_classes": "true",
    "pred_classes": "pred",
    "query_classes": "query",
}


@dataclasses.dataclass(frozen=True)
class KeptStatistic(Statistic[Summary]):
    """Collects, streams, merges and stores a KeptRows. A subclass adds `check` and `finish`.

    `PerOutput` has those too, for a value of each output of a regression.
    """

    state_type: ClassVar[type[KeptRows]] = KeptRows
    holds = Holds.SAMPLES
    keeps: ClassVar[Numbers] = Numbers.PAIRS

    def collect(self, batch: Batch, faults: Faults) -> State:
        state = self.collect_rows(batch, self.keeps, faults)
        state.true_classes, state.pred_classes, state.query_classes = _vocabularies(batch)
        return state

    def bind(self, batch: Batch, faults: Faults, state: State | None) -> Bound | None:
        if (state and state.labels()) or any(each is not None for each in _vocabularies(batch)):
            return None  # each batch numbers its labels anew
        return self.bind_rows(batch, self.keeps, faults, state)

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen_rows(batch.samples, self.keeps, faults)

    def collect_rows(self, batch: Batch, rules: Rules, faults: Faults) -> State:
        samples, matrix = batch.samples, batch.layout.form == "matrix"
        # A function is done with the state before its caller can change the data.
        kept = keep_rows(samples, rules, faults, matrix=matrix, copy=batch.options.streamed)
        return with_groups(self.state_type.of(kept), samples, matrix)

    def bind_rows(self, batch: Batch, rules: Rules, faults: Faults, state: State | None) -> Bound:
        samples, matrix = batch.samples, batch.layout.form == "matrix"
        query = None if samples.query is None else samples.query[:0, :]
        no_rows = samples.part(slice(0, 0))._replace(query=query)
        empty = self.state_type.of(keep_rows(no_rows, rules, faults, matrix=matrix, copy=True))
        state = empty if state is None else state.with_columns_of(empty)
        return Bound(state, row_appender(samples, rules, faults, state, matrix=matrix))

    def merge(self, state: State, other: State) -> State:
        """Arrays that a subclass keeps beside the rows add up."""
        state, other = _with_common_labels(state, other)
        state, theirs = state.with_columns_of(other), vars(other.with_columns_of(state))
        merged = {
            field: own.extended(theirs[field]) if isinstance(own, Rows) else own + theirs[field]
            for field, own in state.arrays().items()
        }
        return state.replace(**merged)

    def merge_cost(self, state: State) -> int:
        """A new label has every row recoded."""
        return int(state.n_rows) if state.labels() else 0


def with_groups(state: KeptRows, samples: Samples, matrix: bool) -> KeptRows:
    if samples.groups is None:
        return state
    xp = namespace(samples.groups)
    groups = xp.astype(per_row(samples.groups, matrix), xp.int64, copy=False)
    return state.replace(groups=Rows.of(groups), n_groups=samples.n_groups)


def _vocabularies(batch: Batch) -> tuple[HostArray | None, ...]:
    return (
        batch.true.vocabulary,
        batch.pred.vocabulary,
        batch.query.vocabulary if batch.query else None,
    )


def _with_common_labels(state: KeptRows, other: KeptRows) -> tuple[KeptRows, KeptRows]:
    for field in _CODED_COLUMNS:
        ours, theirs = getattr(state, field, None), getattr(other, field, None)
        if (ours is None) != (theirs is None):
            raise ValueError(
                "Only some batches have integers beyond 64 bits. Pass them as strings."
            )
        if not (ours is None or theirs is None or np.array_equal(ours, theirs)):
            classes = unite_classes(ours, theirs)
            state, other = _recoded(state, field, classes), _recoded(other, field, classes)
    return state, other


def _recoded(state: KeptRows, field: str, classes: HostArray) -> KeptRows:
    """With these classes, which include its own, in `field`."""
    column, new = _CODED_COLUMNS[field], positions(classes, getattr(state, field))
    old, rows = np.arange(len(new)), getattr(state, column)

    def recode(codes: Array) -> Array:
        xp = namespace(codes)
        found = look_up(xp.astype(codes, xp.int64), old, new)  # DROPPED stays as it is
        return xp.astype(found, getattr(xp, label_dtype(len(classes))))

    rows = rows if np.array_equal(old, new) else rows.map(recode)
    return state.replace(**{field: classes, column: rows})
