"""A confusion matrix for each row of multilabel data."""

import dataclasses
from typing import Any

from gpumetrics._arrays.libraries import Array, is_sparse, namespace
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.counts.multilabel import overlaps
from gpumetrics._kernels.counts.pairs import read_pairs
from gpumetrics._kernels.counts.sparse import rows_alone
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._statistics.base import Holds, Statistic, Takes
from gpumetrics._statistics.class_counts import ClassCounts
from gpumetrics._statistics.label_coding import screen_pairs


@dataclasses.dataclass(eq=False)
class KeptTables(Record):
    tables: Rows = stored("tables")  # (rows, 2, 2): int64, or float64 for weighted batches


@dataclasses.dataclass(frozen=True)
class RowTables(Statistic[Array]):
    columns: tuple[Any, ...] | None = None

    name = "row_tables"
    takes_groups = True
    state_type = KeptTables
    key_options = ("columns",)
    takes = Takes(sparse=True)
    holds = Holds.SAMPLES

    def check(self, batch: Batch) -> None:
        if batch.layout.form != "matrix":
            raise ValueError(
                f"samplewise=True needs multilabel data, but {batch.describe_shapes()}."
            )
        ClassCounts(columns=self.columns).check(batch)

    def collect(self, batch: Batch, faults: Faults) -> KeptTables:
        if batch.samples.n_groups:
            raise ValueError("samplewise=True has no form per group: index its rows instead.")
        cells, keep = row_cells(batch, self.columns, faults)
        samples, xp = rows_alone(batch.samples), namespace(cells)
        tables = xp.reshape(cells, (cells.shape[0], 2, 2))
        if samples.weights is not None:
            row_keep = None if keep is None else xp.any(keep, axis=1, keepdims=True)
            weights = samples.part(slice(None), slice(0, 1)).kept_weights(row_keep)
            tables = xp.astype(tables, xp.float64) * weights[..., None]
        return KeptTables(Rows.of(tables))

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen_pairs(batch, faults)

    def merge(self, state: KeptTables, other: KeptTables) -> KeptTables:
        return KeptTables(state.tables.extended(other.tables))

    def finish(self, state: KeptTables, layout: Layout, options: InputOptions) -> Array:
        parts = state.tables.chunks()
        xp = namespace(parts[0])
        dtype = xp.float64 if any(part.dtype == xp.float64 for part in parts) else xp.int64
        return xp.concat([xp.astype(part, dtype, copy=False) for part in parts])


def row_cells(batch: Batch, columns: tuple[Any, ...] | None, faults: Faults) -> tuple[Array, Array]:
    """Each row's tn, fp, fn and tp, and the entries that were kept (None for all)."""
    if is_sparse(batch.samples.true):
        rows = ClassCounts(columns=columns).sparse_rows(batch, faults)
        return rows.cells, rows.is_kept[:, None]
    samples, coding = ClassCounts(columns=columns).multilabel_samples(batch, faults)
    true, pred, keep = read_pairs(samples, faults, coding)
    xp = namespace(true)
    tp, n_true, n_pred = overlaps(true, pred, keep)
    kept = true.shape[1] if keep is None else xp.sum(xp.astype(keep, xp.int64), axis=1)
    cells = [kept - n_true - n_pred + tp, n_pred - tp, n_true - tp, tp]
    return xp.stack(cells, axis=1), keep
