"""The rows kept so far, and the step that adds a batch's to them."""

import dataclasses
from typing import Any, Self

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._kernels.rows.keep import Kept, Rules, keep_rows
from gpumetrics._kernels.shared.scans import nonzero_indices
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, Write

_OPTIONAL = ("weights", "dropped")  # the columns that only some batches may have


@dataclasses.dataclass(eq=False)
class KeptRows(Record):
    """The columns of `Kept`, over many batches. Each batch's part keeps its dtype."""

    true: Rows = stored("true")
    pred: Rows = stored("pred")
    weights: Rows = stored("weights")
    dropped: Rows = stored("dropped")
    query: Rows = stored("query")
    groups: Rows = stored("groups")  # (rows,) int64 below n_groups
    n_groups: int = 0
    # For labels that are no numbers: the sorted ones that a column indexes.
    true_classes: HostArray = stored("true_classes", labels=True)
    pred_classes: HostArray = stored("pred_classes", labels=True)
    query_classes: HostArray = stored("query_classes", labels=True)

    @classmethod
    def of(cls, kept: Kept) -> Self:
        columns: list[Any] = [None if column is None else Rows.of(column) for column in kept]
        return cls(*columns)

    @property
    def n_rows(self) -> int:
        return sum(chunk.shape[0] for chunk in self.true.chunks())

    def columns(self) -> dict[str, Rows]:
        return {field: each for field, each in self.arrays().items() if isinstance(each, Rows)}

    def joined(self, field: str) -> Array:
        """A column whose parts have one dtype, in one piece; None if there is none."""
        rows = getattr(self, field)
        return None if rows is None else rows.joined()

    def with_columns_of(self, other: "KeptRows") -> Self:
        """With the weights and the marks that only the other has."""
        missing = {
            field: Rows.of(*(_default(field, chunk) for chunk in self.true.chunks()))
            for field in _OPTIONAL
            if getattr(self, field) is None and getattr(other, field) is not None
        }
        return self.replace(**missing) if missing else self

    def dropped_entries(self) -> Array:
        """Boolean (rows, entries); None if there can be none."""
        return self.joined("dropped")

    def to_stored(self) -> dict[str, Array | list[Array]]:
        """Rows in which nothing counts are left out. Waits for the device."""
        return Record.to_stored(self._compacted())

    def _compacted(self) -> Self:
        if (dropped := self.dropped_entries()) is None:
            return self
        xp, state = namespace(dropped), self
        is_gone = xp.all(dropped, axis=1)
        if not xp.any(dropped & ~is_gone[:, None]):
            state = state.replace(dropped=None)
        if not xp.any(is_gone):
            return state
        columns = state.columns().items()
        return state.replace(**{field: _selected(rows, ~is_gone) for field, rows in columns})


def _default(field: str, true: Array) -> Array:
    """An optional column for rows that came without it."""
    xp = namespace(true)
    if field == "weights":
        return xp.ones_like(true[:, 0], dtype=xp.float64)
    return xp.zeros_like(true, dtype=xp.bool)


def _selected(rows: Rows, keep: Array) -> Rows:
    xp, start, chunks = namespace(keep), 0, []
    for chunk in rows.chunks():
        end = start + chunk.shape[0]
        chunks.append(xp.take(chunk, nonzero_indices(keep[start:end]), axis=0))
        start = end
    return Rows.of(*chunks)


@primitive(cuda="keep_cuda")
def row_appender(
    samples: Samples, rules: Rules, faults: Faults, state: KeptRows, *, matrix: bool
) -> Step:
    """Appends what `keep_rows` gives, to a state that has all those columns."""
    fields = [(index, field) for index, field in enumerate(Kept._fields) if vars(state)[field]]

    def append(batch: Samples) -> list[Write]:
        kept, writes = keep_rows(batch, rules, faults, matrix=matrix, copy=False), []
        for index, field in fields:
            rows = _default(field, kept.true) if kept[index] is None else kept[index]
            writes.append(state.appending(field, rows))
        return writes

    return append
