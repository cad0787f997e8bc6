"""Statistics that keep a row per sample, for formulas that the user writes in NumPy."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.counts.sparse import rows_alone
from gpumetrics._kernels.rows.appending import KeptRows
from gpumetrics._kernels.rows.keep import Kept, Numbers
from gpumetrics._state.faults import Faults
from gpumetrics._state.rows import Rows
from gpumetrics._statistics.base import Takes
from gpumetrics._statistics.class_counts import ClassCounts
from gpumetrics._statistics.kept import KeptStatistic, with_groups
from gpumetrics._statistics.label_coding import screen_pairs
from gpumetrics._statistics.mixed_dtypes import joined_exactly
from gpumetrics._statistics.row_tables import row_cells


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


@dataclasses.dataclass(frozen=True)
class KeptSamples(KeptStatistic[SampleRows]):
    name = "kept_samples"
    takes_groups = True
    keeps = Numbers.UNCHECKED

    def check(self, batch: Batch) -> None:
        """Any data passes: the user's function checks its own."""

    def finish(self, state: KeptRows, layout: Layout, options: InputOptions) -> SampleRows:
        state, counted = state.map(to_numpy), np.ones(state.n_rows, bool)
        if (dropped := state.joined("dropped")) is not None:
            counted = ~dropped.all(axis=1)
            if dropped[counted].any():
                raise ValueError(
                    "The mask or ignore_index leaves out a part of a row, and from_samples can "
                    "pass on only whole rows. If each entry is a sample, flatten the data first."
                )

        def column(rows: Rows | None, classes: HostArray | None = None) -> Any:
            if rows is None:
                return None
            if (values := joined_exactly(rows)) is None:  # only Python's numbers hold them all
                values = np.concatenate(rows.chunks(), dtype=object)
            values = (values[:, 0] if values.shape[1:] == (1,) else values)[counted]
            return values if classes is None else classes[values]

        return SampleRows(
            column(state.true, state.true_classes),
            column(state.pred, state.pred_classes),
            column(state.weights),
            column(state.groups),
            state.n_groups,
        )


@dataclasses.dataclass(frozen=True)
class RowCounts(KeptSamples):
    """Of multilabel rows: `true` is each one's int64 tn, fp, fn and tp, and there is no `pred`."""

    name = "row_counts"
    key_options = ("columns",)
    takes_groups = True
    takes = Takes(sparse=True)

    columns: tuple[Any, ...] | None = None

    def check(self, batch: Batch) -> None:
        if batch.layout.form != "matrix":
            raise ValueError(f"average='samples' needs multilabel data: {batch.describe_shapes()}.")
        ClassCounts(columns=self.columns).check(batch)

    def collect(self, batch: Batch, faults: Faults) -> KeptRows:
        cells, keep = row_cells(batch, self.columns, faults)
        samples, xp, weights, dropped = rows_alone(batch.samples), namespace(cells), None, None
        if samples.weights is not None:
            weights = xp.astype(samples.weights[:, 0], xp.float64, copy=True)
        if keep is not None:
            dropped = xp.zeros_like(cells, dtype=xp.bool) | ~xp.any(keep, axis=1, keepdims=True)
        return with_groups(KeptRows.of(Kept(cells, None, weights, dropped)), samples, matrix=True)

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen_pairs(batch, faults)

    def bind(self, batch: Batch, faults: Faults, state: KeptRows | None) -> None:
        """The counts are no copy of the batch, so each batch is collected and merged."""
