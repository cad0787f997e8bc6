"""Counting pairs of a true and a predicted label, with argmax and validation in the same pass."""

import dataclasses
import enum
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    device_of,
    is_all_true,
    is_floating,
    namespace,
    to_numpy,
)
from gpumetrics._kernels.labels.encoding import are_codes, checked_codes
from gpumetrics._kernels.shared.scatter import Additions
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless
from gpumetrics._state.steps import Step, Write, commit

_PAIRS_PAY_FROM = 4096  # samples

# The columns of a table of class counts.
HITS, MISSES, FALSE_ALARMS = range(3)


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

    def zeros(self) -> "Tables":
        """Of host tables. Unlike `zeros_like`, this touches no page."""
        shape = self.counts.shape
        return Tables(np.zeros(shape, np.int64), None if self.weights is None else np.zeros(shape))

    def adding_tables(self, part: "Tables") -> list[Write]:
        counts = self.adding("counts", part.counts)
        return [counts] if self.weights is None else [counts, self.adding("weights", part.weights)]


class Tally:
    """Samples on their way into tables."""

    def __init__(self, tables: Tables) -> None:
        self._counts = Additions(tables, "counts")
        self._weights = None if tables.weights is None else Additions(tables, "weights")

    def add(self, cells: Array, keep: Array, samples: Samples) -> None:
        """Add the kept samples at their flat indices."""
        self._counts.add(cells, keep)
        if self._weights is not None:
            self._weights.add(cells, samples.kept_weights(keep))

    def writes(self) -> list[Write]:
        return self._counts.writes() + (self._weights.writes() if self._weights else [])


def zero_counts(samples: Samples, *shape: int) -> Array:
    """Beside the samples, with a leading axis if they have groups."""
    shape = (samples.n_groups, *shape) if samples.n_groups else shape
    if isinstance(samples.true, np.ndarray):
        return np.zeros(shape, np.int64)
    xp = namespace(samples.true)
    return xp.zeros(shape, dtype=xp.int64, device=device_of(samples.true))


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
        return true, pred, keep
    scores, xp = samples.pred, namespace(samples.pred)
    keep = _screen_scores(scores, faults, coding, keep)
    if coding.rule == Rule.THRESHOLD:
        return true, xp.astype(xp.astype(scores[:, 0, :], xp.float64) > coding.cut, xp.int64), keep
    if xp is np:
        return true, scores.argmax(1), keep
    scores = scores if is_floating(scores) else xp.astype(scores, xp.int64)
    return true, xp.astype(xp.argmax(scores, axis=1), xp.int64, copy=False), keep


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


def _are_probabilities(scores: HostArray) -> bool:
    return bool(scores.min(initial=0) >= 0 and scores.max(initial=1) <= 1)


def _screen_scores(scores: Array, faults: Faults, coding: Coding, keep: Array) -> Array:
    if not coding.probabilities:
        return faults.screen_logits(scores, keep)
    xp = namespace(scores)
    if xp is np and _are_probabilities(scores):
        return keep
    keep = faults.screen_finite(Fault.PRED_NOT_FINITE, scores, keep)
    scores = scores if is_floating(scores) else xp.astype(scores, xp.float64)
    return faults.screen(Fault.PRED_NOT_ALLOWED, xp.any((scores < 0) | (scores > 1), axis=1), keep)


Counter = Callable[[Samples, Faults, Coding, Tables, bool], Step]


@primitive(numba="pairs_numba", cuda="pairs_cuda", gain=Gain(nanoseconds=3, compile_seconds=1.5))
def label_counter(
    samples: Samples, faults: Faults, coding: Coding, tables: Tables, pairs: bool
) -> Step:
    """Adds to (n_true, n_pred) tables of `pairs`, or else to (n_true, 3) tables of classes."""
    if coding.label_range is not None:
        first, size = to_numpy(coding.label_range).tolist()
        if not 0 < size <= coding.n_true:
            return lambda samples: []
        coding = Coding(size, size, first=first)
    cells_per_group = coding.n_true * (coding.n_pred if pairs else 3)

    def count(samples: Samples) -> list[Write]:
        if not pairs and do_pairs_pay(samples, coding):
            return through_pairs(label_counter.portable, samples, faults, coding, tables)
        tally = Tally(tables)
        for chunk in samples.chunks(split_rows=True):
            true, pred, keep = read_pairs(chunk, faults, coding)
            if pairs:
                tally.add(
                    in_group(true * coding.n_pred + pred, chunk, cells_per_group), keep, chunk
                )
                continue
            own_cells, other_cells, wrong = _class_cells(true, pred)
            tally.add(in_group(own_cells, chunk, cells_per_group), keep, chunk)
            keep = wrong if keep is None else wrong & keep
            tally.add(in_group(other_cells, chunk, cells_per_group), keep, chunk)
        return tally.writes()

    is_plain = tables.weights is None and samples.mask is None and samples.groups is None
    if not (is_plain and isinstance(samples.true, np.ndarray) and _holds_codes(samples, coding)):
        return count
    flat_counts, small = tables.counts.reshape(-1, copy=False), chunk_elements(samples.pred)
    ignored = samples.ignore_index
    ignores_a_class = ignored is not None and 0 <= ignored < coding.n_true

    def count_if_clean(samples: Samples) -> list[Write]:
        """With nothing to leave out or report, a few NumPy calls do."""
        if samples.pred.size > small or samples.true.size > _PAIRS_PAY_FROM:
            return count(samples)
        true = samples.true.astype(np.int64, copy=False).ravel()
        if not are_codes(true, coding.n_true) or (ignores_a_class and ignored in true):
            return count(samples)
        if (pred := _labels_if_clean(to_numpy(samples.pred), coding)) is None:
            return count(samples)
        if pairs:
            return [(np.add.at, flat_counts, true * coding.n_pred + pred, 1)]
        own_cells, other_cells, wrong = _class_cells(true, pred)
        return [(np.add.at, flat_counts, np.concatenate([own_cells, other_cells[wrong]]), 1)]

    return count_if_clean


def _holds_codes(samples: Samples, coding: Coding) -> bool:
    """Whether the labels are integers that stand for themselves."""
    sides = samples[:2] if coding.rule == Rule.LABEL else samples[:1]
    return not (coding.first or coding.spare) and all(side.dtype.kind in "biu" for side in sides)


def _labels_if_clean(pred: HostArray, coding: Coding) -> HostArray | None:
    if coding.rule == Rule.LABEL:
        labels = pred.astype(np.int64, copy=False).ravel()
        return labels if are_codes(labels, coding.n_pred) else None
    if not (_are_probabilities(pred) if coding.probabilities else is_all_true(np.isfinite(pred))):
        return None
    if coding.rule == Rule.ARGMAX:
        return pred.argmax(1).ravel()
    return (pred.ravel() > np.float64(coding.cut)).astype(np.int64)


def _class_cells(true: Array, pred: Array) -> tuple[Array, Array, Array]:
    """Where each sample is a hit or a miss, where it would be a false alarm, and whether it is."""
    xp, wrong = namespace(true), true != pred
    return true * 3 + xp.astype(wrong, xp.int64), pred * 3 + FALSE_ALARMS, wrong


def do_pairs_pay(samples: Samples, coding: Coding) -> bool:
    """On the host, a table of pairs takes one addition per sample, and one of classes two."""
    size = samples.true.size if isinstance(samples.true, np.ndarray) else 0
    return size > _PAIRS_PAY_FROM and size > 16 * coding.n_true**2 * max(samples.n_groups, 1)


def through_pairs(
    counter: Counter, samples: Samples, faults: Faults, coding: Coding, classes: Tables
) -> list[Write]:
    pairs = Tables(zero_counts(samples, coding.n_true, coding.n_pred)).ready_for(classes.weights)
    commit(counter(samples, faults, coding, pairs, True)(samples))
    return classes.adding_tables(pairs.map(_as_classes))


def _as_classes(pairs: HostArray) -> HostArray:
    """Without subtracting, which would cancel with weights."""
    wrong = pairs * ~np.eye(pairs.shape[-1], dtype=bool)
    return np.stack([np.diagonal(pairs, 0, -2, -1), wrong.sum(-1), wrong.sum(-2)], axis=-1)


@primitive(cuda="pairs_cuda")
def list_pairs(samples: Samples, faults: Faults, coding: Coding) -> tuple[Array, Tables]:
    """For a table too large to hold: each sample's cell, with its count (1 or 0) and weight."""
    xp = namespace(samples.true)
    true, pred, keep = read_pairs(samples.in_floats(), faults, coding)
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
