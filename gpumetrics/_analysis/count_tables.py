"""Resampling a table of counts: rows with the same labels are alike, so it is multinomial."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpumetrics._analysis.bootstrap import Bootstrap, Resampler
from gpumetrics._analysis.scoring import Model, checked_state
from gpumetrics._arrays.libraries import Array, HostArray, namespace, to_numpy
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._inputs.batch import Batch
from gpumetrics._kernels.counts.pairs import Tables
from gpumetrics._kernels.labels.encoding import look_up
from gpumetrics._kernels.resampling.cells import cell_drawer
from gpumetrics._metrics.undefined import divide
from gpumetrics._statistics.base import Holds
from gpumetrics._statistics.contingency import Contingency, Table
from gpumetrics._statistics.label_coding import Codes, read_codes
from gpumetrics._statistics.many_groups import distinct_keys, pair_reader

_CELLS_PER_BLOCK = 1 << 16


def label_codes(batch: Batch) -> Codes:
    """Of a batch that has passed its statistic's checks."""
    return read_codes(batch, batch.faults())[0]


def counts_pairs(model: Model) -> bool:
    return model.statistic.holds is Holds.LABEL_PAIRS and model.has_independent_rows


class JointTable(NamedTuple):
    """The models' tables over common cells: one for each true label and pair of predictions."""

    models: Sequence[Model]
    estimates: Sequence[float]
    tables: Sequence[Table]
    # Per cell, the sums of the weights and of their squares, in units of the largest weight.
    sums: HostArray
    squares: HostArray
    unit: float = 1.0

    def sizes(self, group_of_cells: HostArray, n_groups: int) -> HostArray:
        """Kish's effective number of rows in each group of cells."""
        sums, squares = (np.bincount(group_of_cells, each, n_groups) for each in self[3:5])
        return np.where(squares > 0, sums * divide(sums, squares), 0)

    def row_weights(self, group_of_cells: HostArray, n_groups: int) -> HostArray:
        """The weight of each of those effective rows."""
        sums, squares = (np.bincount(group_of_cells, each, n_groups) for each in self[3:5])
        return np.where(sums > 0, divide(squares, sums), 0) * self.unit

    def class_sizes(self) -> HostArray:
        return self.sizes(self.tables[0].rows, len(self.tables[0].true_classes))


def joint_table(models: Sequence[Model]) -> JointTable:
    pairs, samples = Contingency(), models[0].batch.samples
    tables = [
        pairs.finish(checked_state(pairs, batch), batch.layout, batch.options)
        for batch in (model.batch for model in models)
    ]
    estimates = list(map(Model.estimate, models, map(summary_of_table, models, tables)))
    if not len(tables[0].rows) or (len(models) == 1 and samples.weights is None):
        trimmed = list(map(_trimmed, tables))
        return JointTable(models, estimates, trimmed, tables[0].values, tables[0].values)
    shape = [len(table.rows) for table in tables]
    first, *second = map(_cell_of_rows, models, tables)
    cells, index = distinct_keys(
        first * shape[1] + second[0] if second else first, int(np.prod(shape))
    )

    def per_cell(amounts: Array) -> HostArray:
        return to_numpy(scatter_add(index, amounts, cells.shape[0]))

    counts = per_cell(None)
    tables = [
        _trimmed(table.with_cells(Tables(counts), own))
        for table, own in zip(tables, np.unravel_index(to_numpy(cells), shape), strict=True)
    ]
    if samples.weights is None:
        return JointTable(models, estimates, tables, counts, counts)
    weights, keep = samples.kept_weights(None)[:, 0], samples.kept()
    weights = weights if keep is None else weights[keep[:, 0]]
    unit = float(namespace(weights).max(weights)) or 1.0
    weights = weights / unit
    return JointTable(models, estimates, tables, per_cell(weights), per_cell(weights**2), unit)


def _trimmed(table: Table) -> Table:
    """Without the spare classes of a guessed range, which differ between back ends."""
    is_used = table.true_listed.copy()
    is_used[table.rows] = is_used[table.columns] = True
    if table.declared or not is_used.any():
        return table
    classes, listed, places = (
        table.true_classes[is_used],
        table.true_listed[is_used],
        is_used.cumsum() - 1,
    )
    return Table(
        classes, classes, places[table.rows], places[table.columns], table.tables, listed, listed
    )


def table_bootstrap(joint: JointTable) -> Bootstrap:
    """For rows without weights."""
    resamplers = list(map(resampler_of_cells, joint.models, joint.tables))
    draw = cell_drawer(joint.tables[0].values)
    return Bootstrap(joint.models, joint.estimates, draw, resamplers, on_host=True)


def summary_of_table(model: Model, table: Table) -> object:
    return pair_reader(model.statistic).read(table, model.batch.layout, model.batch.options)


def resampler_of_cells(
    model: Model, table: Table, as_tables: Callable[[HostArray], Tables] = Tables
) -> Resampler:
    return Resampler(
        lambda drawn: summary_of_table(model, table.with_cells(as_tables(drawn))),
        _CELLS_PER_BLOCK // max(len(table.rows), len(table.true_classes), 1),
    )


def _cell_of_rows(model: Model, table: Table) -> Array:
    """Per kept row, its place among the table's cells."""
    true, pred, keep = label_codes(model.batch)
    width = len(table.pred_classes)
    cells = (true * width + pred)[:, 0]
    cells = cells if keep is None else cells[keep[:, 0]]
    return look_up(cells, table.rows * width + table.columns, np.arange(len(table.rows)))
