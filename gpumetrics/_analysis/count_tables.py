"""Resampling a table of counts: rows with the same labels are alike, so it is multinomial."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpumetrics._analysis.bootstrap import Bootstrap, Resampler
from gpumetrics._analysis.scoring import Model, checked_state, faults_of
from gpumetrics._arrays.libraries import Array, namespace, to_numpy
from gpumetrics._inputs.batch import Batch
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.labels import look_up
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.scatter import scatter_add
from gpumetrics._kernels.counts.pairs import Coding, Tables, read_pairs
from gpumetrics._kernels.resampling.cells import cell_drawer
from gpumetrics._statistics.contingency import Contingency, Table
from gpumetrics._statistics.label_coding import count_found_labels, declared_labels, label_decider

_CELLS_PER_BLOCK = 1 << 16


class Codes(NamedTuple):
    """(N, S) indices of the true and the predicted class, and the entries kept (None for all)."""

    true: Array
    pred: Array
    keep: Array


def label_codes(batch: Batch) -> Codes:
    """Of a batch that has passed its statistic's checks."""

    def read(samples: Samples, faults: Faults, coding: Coding) -> Codes:
        return Codes(*read_pairs(samples, faults, coding))

    if declared := declared_labels(batch.layout, batch.options):
        decide = label_decider(batch)
        return read(
            decide(batch.samples) if decide else batch.samples, faults_of(batch), declared.coding
        )
    return count_found_labels(batch, faults_of(batch), read)[0]


def is_count_table(model: Model) -> bool:
    counts_labels = model.statistic.reads_label_pairs
    return counts_labels and model.is_plain and model.batch.layout.form != "matrix"


def table_bootstrap(models: Sequence[Model]) -> Bootstrap:
    """Two models are resampled by the cells of their joint table."""
    pairs = Contingency()
    tables = [
        pairs.finish(checked_state(pairs, batch), batch.layout, batch.options)
        for batch in (model.batch for model in models)
    ]
    estimates = list(map(Model.estimate, models, map(_summary, models, tables)))
    class_sizes = tables[0].by_row(tables[0].values)
    if len(models) == 2:
        tables = _over_joint_cells(models, tables)
    draw = cell_drawer(tables[0].values)
    resamplers = list(map(_resampler, models, tables))
    return Bootstrap(models, estimates, draw, resamplers, on_host=True, class_sizes=class_sizes)


def _summary(model: Model, table: Table) -> object:
    reader = model.statistic.served_by(Contingency()) or model.statistic
    assert isinstance(reader, Contingency)
    return reader.read(table, model.batch.layout, model.batch.options)


def _resampler(model: Model, table: Table) -> Resampler:
    return Resampler(
        lambda drawn: _summary(model, table.with_cells(Tables(drawn))),
        _CELLS_PER_BLOCK // max(len(table.rows), len(table.true_classes), 1),
    )


def _over_joint_cells(models: Sequence[Model], tables: Sequence[Table]) -> list[Table]:
    """Each model's table with its cells divided by the other's, so that they share their counts."""
    first, second = map(_cell_of_rows, models, tables)
    xp, width = namespace(first), max(len(tables[1].rows), 1)
    joint, size = first * width + second, len(tables[0].rows) * width
    if size <= joint.shape[0]:
        counts = to_numpy(scatter_add(joint, None, size))
        cells, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        cells, counts = map(to_numpy, xp.unique_counts(joint))
        cells, counts = np.sort(cells), counts[np.argsort(cells)].astype(np.int64)
    return [
        table.with_cells(Tables(counts), own)
        for table, own in zip(tables, np.divmod(cells, width), strict=True)
    ]


def _cell_of_rows(model: Model, table: Table) -> Array:
    """Per kept row, its place among the table's cells."""
    true, pred, keep = label_codes(model.batch)
    width = len(table.pred_classes)
    cells = (true * width + pred)[:, 0]
    cells = cells if keep is None else cells[keep[:, 0]]
    return look_up(cells, table.rows * width + table.columns, np.arange(len(table.rows)))
