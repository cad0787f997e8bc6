"""Draws of a table of counts that allow for the errors that were not seen.

A resample leaves an empty cell empty, so a class with no hit, or no miss, seems certain. These
draws are from the table's Dirichlet posterior. Each of k classes gets 1/k of a hit and 1/k of a
miss: for two classes that is Jeffreys' prior, and for more it adds up to no more than that.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from gpumetrics._analysis.bootstrap import Bootstrap
from gpumetrics._analysis.count_tables import JointTable, resampler_of_cells
from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.counts.pairs import Tables
from gpumetrics._statistics.contingency import Table

FEW_CLASSES = 10  # with more, the small classes' errors average out
_FEW_OUTCOMES, _FEW_ROWS = 10, 20


def has_two_classes(joint: JointTable) -> bool:
    return all(len(_occurring(table)) >= 2 for table in joint.tables)


def has_small_counts(joint: JointTable) -> bool:
    """Whether a count that decides the value is too small for resamples to show its spread."""

    def is_small(table: Table) -> bool:
        is_right, classes = table.rows == table.columns, len(_occurring(table))
        if classes == 2:
            tp_fn_fp_tn = 2 * (table.rows == _occurring(table)[0]) + is_right
            return bool(joint.sizes(tp_fn_fp_tn, 4).min() < _FEW_OUTCOMES)
        if joint.sizes(is_right.astype(np.int64), 2).min() < _FEW_OUTCOMES:
            return True
        sizes = joint.class_sizes()
        return classes <= FEW_CLASSES and bool(((sizes > 0) & (sizes < _FEW_ROWS)).any())

    return any(map(is_small, joint.tables))


def posterior(joint: JointTable) -> Bootstrap:
    """A weighted cell is its effective number of rows, each of the weight that keeps its sum."""
    seen = joint.tables[0]
    present, of_cells = np.unique(seen.rows, return_inverse=True)
    true, predicted, prior = _unseen_cells(joint.tables)
    each_cell = np.arange(len(seen.rows))
    sizes = np.concatenate([joint.sizes(each_cell, len(each_cell)), prior])
    of_classes = joint.row_weights(of_cells, len(present))
    weights = np.concatenate([joint.row_weights(each_cell, len(each_cell)), of_classes[true]])
    total = sizes[: len(each_cell)].sum()

    def draw(seed: int, block: range) -> HostArray:
        drawn = np.random.default_rng([seed, block.start]).gamma(
            sizes, size=(len(block), len(sizes))
        )
        return drawn * weights * (total / drawn.sum(axis=1, keepdims=True))

    resamplers = []
    for model, table, columns in zip(joint.models, joint.tables, predicted, strict=True):
        wider = table.with_cells(Tables(sizes))
        wider.rows = np.concatenate([table.rows, np.unique(table.rows)[true]])
        wider.columns = np.concatenate([table.columns, columns])
        resamplers.append(resampler_of_cells(model, wider, _with_every_cell))
    return Bootstrap(joint.models, joint.estimates, draw, resamplers, on_host=True)


def _with_every_cell(drawn: HostArray) -> Tables:
    """A class occurs in each draw, though its weight may round to 0."""
    return Tables(np.ones(drawn.shape, np.int64), drawn)


def _occurring(table: Table) -> HostArray:
    return np.union1d(table.rows, table.columns)


def _unseen_cells(tables: Sequence[Table]) -> tuple[HostArray, list[HostArray], HostArray]:
    """The prior's cells: which of y_true's classes, each model's prediction, and how many rows."""
    true, predicted, prior = [], [], []
    for outcomes in itertools.product(*map(_outcomes, tables)):
        columns, chances = zip(*outcomes, strict=True)
        true.append(np.arange(k := len(columns[0])))
        predicted.append(columns)
        prior.append(np.full(k, np.prod(chances) * 2 / max(k, 2)))
    by_model = [np.concatenate(columns) for columns in zip(*predicted, strict=True)]
    return np.concatenate(true), by_model, np.concatenate(prior)


def _outcomes(table: Table) -> list[tuple[HostArray, float]]:
    """Predictions for y_true's classes, and their chances: half right, half for other classes."""
    classes = _occurring(table)
    own = np.searchsorted(classes, np.unique(table.rows))
    others = len(classes) - 1 if len(classes) <= FEW_CLASSES else 1
    return [
        (classes[(own + step) % len(classes)], 0.5 / others if step else 0.5)
        for step in range(others + 1)
    ]
