"""Counting multilabel predictions, per label and per row."""

import dataclasses
import enum
from typing import NamedTuple

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._arrays.scatter import add_at
from gpumetrics._kernels.counts.pairs import Coding, Tables, in_group, read_pairs, zero_tables
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import stored
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, Write


class RowTerm(enum.IntEnum):
    """The weighted totals kept over rows; `multilabel.cu` has the same list."""

    ALL_RIGHT = 0
    ANY_WRONG = 1
    # Rows by whether they have true labels and predicted ones, which decides what is defined.
    NEITHER = 2
    ONLY_TRUE = 3
    ONLY_PREDICTED = 4
    BOTH = 5
    # Scores of one row, 0 where undefined.
    PRECISION = 6
    RECALL = 7
    FSCORE = 8
    JACCARD = 9


class Shares(NamedTuple):
    """The weights in F-beta = tp / (true × (tp + fn) + predicted × (tp + fp))."""

    true: float
    predicted: float

    @classmethod
    def for_beta(cls, beta: float) -> "Shares":
        ratio = min(beta, 1 / beta) ** 2 if beta else 0.0  # below 1, so it cannot overflow
        small, large = ratio / (1 + ratio), 1 / (1 + ratio)
        return cls(large, small) if beta > 1 else cls(small, large)


@dataclasses.dataclass(eq=False)
class LabelTables(Tables):
    """Each label's (true, predicted) table, (L, 2, 2), and the float64 totals by RowTerm."""

    rows: Array = stored("rows")

    def plus(self, other: Tables) -> "LabelTables":
        assert isinstance(other, LabelTables)
        return super().plus(other).replace(rows=self.rows + other.rows)


def zero_label_tables(samples: Samples) -> LabelTables:
    counts, weights = zero_tables(samples, samples.true.shape[1], 2, 2)
    xp, shape = namespace(counts), (*counts.shape[:-3], len(RowTerm))
    rows = xp.zeros(shape, dtype=xp.float64, device=device_of(counts))
    return LabelTables(counts, weights, rows)


@primitive(cuda="multilabel_cuda")
def count_multilabel(
    samples: Samples, faults: Faults, coding: Coding, shares: Shares
) -> LabelTables:
    xp, width, tables = namespace(samples.true), samples.true.shape[1], zero_label_tables(samples)
    label_offsets = xp.arange(width, device=device_of(samples.true)) * 4
    for chunk in samples.chunks():
        true, pred, keep = read_pairs(chunk, faults, coding)
        cells = in_group(label_offsets + true * 2 + pred, chunk, width * 4)
        tables.add_samples(cells, keep, chunk)
        row_keep = None if keep is None else xp.any(keep, axis=1, keepdims=True)
        tables.rows = _add_rows(tables.rows, overlaps(true, pred, keep), row_keep, chunk, shares)
    return tables


@primitive(cuda="multilabel_cuda")
def multilabel_adder(
    samples: Samples, faults: Faults, coding: Coding, shares: Shares, tables: LabelTables
) -> Step:
    """Adds `count_multilabel` of each batch to these tables."""

    def add(batch: Samples) -> list[Write]:
        part = count_multilabel(batch, faults, coding, shares)
        return [*tables.adding_tables(part), tables.adding("rows", part.rows)]

    return add


def overlaps(true: Array, pred: Array, keep: Array) -> tuple[Array, Array, Array]:
    """Per row, the numbers of true positives, true labels and predicted labels."""
    xp = namespace(true)
    if keep is not None:
        true, pred = (codes * xp.astype(keep, xp.int64) for codes in (true, pred))
    return xp.sum(true * pred, axis=1), xp.sum(true, axis=1), xp.sum(pred, axis=1)


def row_terms(sizes: tuple[Array, Array, Array], shares: Shares) -> Array:
    """(RowTerm, N), from the `overlaps` of the rows."""
    xp = namespace(sizes[0])
    tp, true, pred = (xp.astype(size, xp.float64) for size in sizes)
    wrong, has_true, has_pred = true + pred - 2 * tp, true > 0, pred > 0
    kinds = [wrong == 0, wrong > 0, ~has_true & ~has_pred]
    kinds += [has_true & ~has_pred, ~has_true & has_pred, has_true & has_pred]
    bases = pred, true, shares.true * true + shares.predicted * pred, tp + wrong
    scores = [tp / xp.where(base > 0, base, xp.ones_like(base)) for base in bases]
    return xp.stack([xp.astype(kind, xp.float64) for kind in kinds] + scores)


def _add_rows(
    rows: Array, sizes: tuple[Array, Array, Array], keep: Array, samples: Samples, shares: Shares
) -> Array:
    xp, terms = namespace(rows), row_terms(sizes, shares)
    per_row = samples._replace(
        true=sizes[0], weights=None if samples.weights is None else samples.weights[:, :1]
    )
    if (weights := per_row.kept_weights(keep)) is not None:
        terms = terms * weights[:, 0]
    if samples.groups is None:
        rows += xp.sum(terms, axis=1)
        return rows
    offsets = xp.arange(len(RowTerm), device=device_of(rows))[:, None]
    return add_at(rows, offsets + xp.astype(samples.groups[:, 0], xp.int64) * len(RowTerm), terms)
