"""Counting pairs of a true and a predicted label, with argmax and validation in the same pass."""

import dataclasses
import enum
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    device_of,
    is_host_array,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._arrays.scatter import add_at
from gpumetrics._kernels.labels.encoding import checked_codes
from gpumetrics._kernels.scores.reduction import predicted_labels, row_chunks, screen_labels
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step, Write

TP, FN, FP = range(3)  # the columns of a table of class counts

_SMALL_TABLE = 1 << 15  # cells; a pass over it costs less than adding samples one by one


class Rule(enum.IntEnum):
    """How a prediction becomes a label; `pairs.cuh` has the same list."""

    LABEL = 0
    ARGMAX = 1
    THRESHOLD = 2


class Coding(NamedTuple):
    """True labels are below `n_true`, and predicted ones below `n_pred`."""

    n_true: int
    n_pred: int
    rule: Rule = Rule.LABEL
    cut: float = 0.0  # under THRESHOLD, scores above it are positive
    probabilities: bool = False  # scores outside [0, 1] are faults
    spare: bool = False  # a predicted ignore_index gets the last code, which is no class's
    first: int = 0  # under LABEL, the label of code 0
    # A guess of `guess_label_range` that is still on the GPU. It replaces `first` and the number of
    # labels. Its table is laid out at the start of the one given, or left empty if it is too large.
    label_range: Array = None


@dataclasses.dataclass(eq=False)
class Tables(Record):
    """The number of samples in each cell and, once any were weighted, their weight.

    Counts are int64 and weights float64. Counts stay beside the weights, because a class whose
    samples weigh nothing still occurs.
    """

    counts: Array = stored("counts")
    weights: Array = stored("weights")

    def __iter__(self) -> Iterator[Array]:
        return iter((self.counts, self.weights))

    def sums(self) -> Array:
        return self.counts if self.weights is None else self.weights

    def ready_for(self, weights: Array) -> Self:
        """These tables, with one for weights if some are to be added."""
        if weights is None or self.weights is not None:
            return self
        xp = namespace(self.counts)
        return self.replace(weights=xp.astype(self.counts, xp.float64))

    def plus(self, other: "Tables") -> Self:
        if self.weights is None and other.weights is None:
            return self.replace(counts=self.counts + other.counts)
        ours, theirs = self.ready_for(other.weights), other.ready_for(self.weights)
        return self.replace(
            counts=self.counts + other.counts, weights=ours.weights + theirs.weights
        )

    def add_samples(self, cells: Array, keep: Array, samples: Samples) -> None:
        """Add the kept samples at these flat indices."""
        self.counts = add_at(self.counts, cells, keep)
        if self.weights is not None:
            self.weights = add_at(self.weights, cells, samples.kept_weights(keep))

    def adding_tables(self, part: "Tables") -> list[Write]:
        counts = self.adding("counts", part.counts)
        return [counts] if self.weights is None else [counts, self.adding("weights", part.sums())]

    def adding_samples(self, cells: Array, keep: Array, samples: Samples) -> list[Write]:
        """`add_samples` as writes, for tables on the host."""
        ones = 1 if keep is None else keep.ravel().astype(np.int64)
        writes = [(np.add.at, self.counts.reshape(-1, copy=False), cells.ravel(), ones)]
        if self.weights is None:
            return writes
        weights = 1.0 if (kept := samples.kept_weights(keep)) is None else kept.ravel()
        return [*writes, (np.add.at, self.weights.reshape(-1, copy=False), cells.ravel(), weights)]


def zero_counts(samples: Samples, *shape: int) -> Array:
    """Beside the samples, with a leading axis if they have groups."""
    xp, shape = namespace(samples.true), (samples.n_groups, *shape) if samples.n_groups else shape
    return xp.zeros(shape, dtype=xp.int64, device=device_of(samples.true))


def zero_tables(samples: Samples, *shape: int) -> Tables:
    """`zero_counts`, and a table of weights if the samples have any."""
    counts = zero_counts(samples, *shape)
    if samples.weights is None:
        return Tables(counts)
    xp = namespace(counts)
    return Tables(counts, xp.zeros(counts.shape, dtype=xp.float64, device=device_of(counts)))


def table_shape(coding: Coding, pairs: bool) -> tuple[int, int]:
    return coding.n_true, coding.n_pred if pairs else 3


def in_group(cells: Array, samples: Samples, cells_per_group: int) -> Array:
    if samples.groups is None:
        return cells
    xp = namespace(cells)
    return cells + xp.astype(samples.groups, xp.int64, copy=False) * cells_per_group


def read_pairs(samples: Samples, faults: Faults, coding: Coding) -> tuple[Array, Array, Array]:
    """The int64 true and predicted codes, each (N, S), and which entries are kept."""
    keep = samples.screen_weights(faults, samples.kept())
    true, keep = checked_codes(
        samples.true, coding.n_true - coding.spare, keep, faults, first=coding.first
    )
    if coding.rule == Rule.LABEL:
        pred, keep = _read_predicted_labels(samples, faults, coding, keep)
    elif coding.rule == Rule.THRESHOLD:
        pred, keep = _read_thresholded(samples.pred[:, 0, :], faults, coding, keep)
    else:
        pred = predicted_labels(samples, coding.probabilities)
        keep = screen_labels(pred, faults, keep)
        pred = zero_unless(keep, pred)
    return true, pred, keep


def _read_predicted_labels(
    samples: Samples, faults: Faults, coding: Coding, keep: Array
) -> tuple[Array, Array]:
    labels, xp = samples.pred[:, 0, :], namespace(samples.pred)
    is_class = samples._replace(true=labels, mask=None).kept() if coding.spare else None
    if is_class is None:
        return checked_codes(
            labels, coding.n_pred - coding.spare, keep, faults, predicted=True, first=coding.first
        )
    labels = zero_unless(is_class, labels)
    codes, keep = checked_codes(labels, coding.n_pred - 1, keep, faults, predicted=True)
    return xp.where(is_class, codes, xp.full_like(codes, coding.n_pred - 1)), keep


def _read_thresholded(
    scores: Array, faults: Faults, coding: Coding, keep: Array
) -> tuple[Array, Array]:
    xp, keep = namespace(scores), faults.screen_finite(Fault.PRED_NOT_FINITE, scores, keep)
    scores = xp.astype(scores, xp.float64, copy=False)  # so that the cut is not rounded
    if coding.probabilities:
        keep = faults.screen(Fault.PRED_NOT_ALLOWED, (scores < 0) | (scores > 1), keep)
    return xp.astype(scores > coding.cut, xp.int64), keep


def _read_cells(
    samples: Samples, faults: Faults, coding: Coding, pairs: bool
) -> list[tuple[Array, Array]]:
    """Flat indices into the table, each array with the entries that count there (None for all).

    In a table of classes, a wrong sample is an fn of its true class and an fp of the predicted one.
    """
    true, pred, keep = read_pairs(samples, faults, coding)
    if pairs:
        return [
            (in_group(true * coding.n_pred + pred, samples, coding.n_true * coding.n_pred), keep)
        ]
    xp, wrong, size = namespace(true), true != pred, coding.n_true * 3
    return [
        (in_group(true * 3 + xp.astype(wrong, xp.int64), samples, size), keep),
        (in_group(pred * 3 + FP, samples, size), wrong if keep is None else wrong & keep),
    ]


def _number_of_samples(samples: Samples, *_: object, **__: object) -> int:
    return size_of(samples.true)


@primitive(
    numpy="pairs_numpy",
    numba="pairs_numba",
    cuda="pairs_cuda",
    gain=Gain(nanoseconds=2, compile_seconds=1, elements=_number_of_samples),
)
def count_labels(samples: Samples, faults: Faults, coding: Coding, pairs: bool) -> Tables:
    """The (n_true, n_pred) tables of `pairs`, or else the (n_true, 3) tables of tp, fn and fp."""
    if coding.label_range is not None:
        first, size = to_numpy(coding.label_range).tolist()
        if not 0 < size <= coding.n_true:
            return zero_tables(samples, *table_shape(coding, pairs))
        coding = Coding(size, size, first=first)
    tables = zero_tables(samples, *table_shape(coding, pairs))
    for chunk in row_chunks(samples):
        for cells, keep in _read_cells(chunk, faults, coding, pairs):
            tables.add_samples(cells, keep, chunk)
    return tables


@primitive(cuda="pairs_cuda")
def label_adder(
    samples: Samples, faults: Faults, coding: Coding, pairs: bool, tables: Tables
) -> Step:
    """Adds `count_labels` of each batch to these tables."""
    size = size_of(tables.counts)
    is_large = is_host_array(tables.counts) and size > _SMALL_TABLE

    def add(batch: Samples) -> list[Write]:
        if is_large and 8 * batch.true.size < size:  # a table for the batch would be nearly empty
            listed = _read_cells(batch, faults, coding, pairs)
            return [write for each in listed for write in tables.adding_samples(*each, batch)]
        return tables.adding_tables(count_labels(batch, faults, coding, pairs))

    return add


@primitive(cuda="pairs_cuda")
def list_pairs(samples: Samples, faults: Faults, coding: Coding) -> tuple[Array, Tables]:
    """For a table too large to hold: each sample's cell, with its count (1 or 0) and weight."""
    xp = namespace(samples.true)
    true, pred, keep = read_pairs(samples, faults, coding)
    cells = xp.reshape(true * coding.n_pred + pred, (-1,))
    counts = xp.ones_like(cells) if keep is None else xp.astype(xp.reshape(keep, (-1,)), xp.int64)
    if samples.weights is None:
        return cells, Tables(counts)
    return cells, Tables(
        counts, xp.reshape(xp.asarray(samples.kept_weights(keep), copy=True), (-1,))
    )


@dataclasses.dataclass(eq=False)
class ListedCells(Record):
    """`Tables` as a list of flat indices, in which a cell may repeat, and what each adds."""

    cells: Rows = stored("cells")
    counts: Rows = stored("counts")
    weights: Rows = stored("weights")

    def ready_for(self, weights: Array) -> Self:
        if weights is None or self.weights is not None:
            return self
        xp = namespace(weights)
        return self.replace(weights=self.counts.map(lambda counts: xp.astype(counts, xp.float64)))


@primitive(cuda="pairs_cuda")
def pair_lister(samples: Samples, faults: Faults, coding: Coding, listed: ListedCells) -> Step:
    """Appends what `list_pairs` gives."""

    def append(samples: Samples) -> list[Write]:
        cells, tables = list_pairs(samples, faults, coding)
        parts = {"cells": cells, **tables.ready_for(listed.weights).arrays()}
        return list(map(listed.appending, parts, parts.values()))

    return append
