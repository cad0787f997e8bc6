"""Counting pairs of a true and a predicted label, with argmax and validation in the same pass."""

import enum
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, is_floating, namespace
from gpumetrics._kernels.core.dispatch import primitive
from gpumetrics._kernels.core.faults import Fault, Faults
from gpumetrics._kernels.core.labels import are_codes, checked_codes
from gpumetrics._kernels.core.samples import Samples, zero_unless
from gpumetrics._kernels.core.scatter import add_at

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


class Tables(NamedTuple):
    """The number of samples in each cell and, once any were weighted, their weight.

    Counts are int64 and weights float64. Counts stay beside the weights, because a class whose
    samples weigh nothing still occurs.
    """

    counts: Array
    weights: Array = None

    def sums(self) -> Array:
        return self.counts if self.weights is None else self.weights

    def ready_for(self, weights: Array) -> "Tables":
        """These tables, with one for weights if some are to be added."""
        if weights is None or self.weights is not None:
            return self
        xp = namespace(self.counts)
        return Tables(self.counts, xp.astype(self.counts, xp.float64))

    def plus(self, other: "Tables") -> "Tables":
        if self.weights is None and other.weights is None:
            return Tables(self.counts + other.counts)
        ours, theirs = self.ready_for(other.weights), other.ready_for(self.weights)
        return Tables(self.counts + other.counts, ours.weights + theirs.weights)

    def add(self, cells: Array, keep: Array, samples: Samples) -> "Tables":
        """Add the kept samples at their flat indices."""
        counts = add_at(self.counts, cells, keep)
        if self.weights is None:
            return Tables(counts)
        return Tables(counts, add_at(self.weights, cells, samples.kept_weights(keep)))


def empty_tables(samples: Samples, *shape: int) -> Tables:
    """Zeros beside the samples, with a leading axis if they have groups."""
    shape = (samples.n_groups, *shape) if samples.n_groups else shape
    if isinstance(samples.true, np.ndarray):
        return Tables(np.zeros(shape, np.int64))
    xp = namespace(samples.true)
    return Tables(xp.zeros(shape, dtype=xp.int64, device=device_of(samples.true)))


def in_group(cells: Array, samples: Samples, cells_per_group: int) -> Array:
    if samples.groups is None:
        return cells
    xp = namespace(cells)
    return cells + xp.astype(samples.groups, xp.int64, copy=False) * cells_per_group


def read_pairs(samples: Samples, faults: Faults, coding: Coding) -> tuple[Array, Array, Array]:
    """The int64 true and predicted codes, each (N, S), and which entries are kept."""
    keep = samples.screen_weights(faults, samples.kept())
    true, keep = checked_codes(samples.true, coding.n_true - coding.spare, keep, faults)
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
        return checked_codes(labels, coding.n_pred - coding.spare, keep, faults, predicted=True)
    labels = zero_unless(is_class, labels)
    codes, keep = checked_codes(labels, coding.n_pred - 1, keep, faults, predicted=True)
    return xp.where(is_class, codes, xp.full_like(codes, coding.n_pred - 1)), keep


def _are_probabilities(scores: HostArray) -> bool:
    return bool(scores.min(initial=0) >= 0 and scores.max(initial=1) <= 1)


def _screen_scores(scores: Array, faults: Faults, coding: Coding, keep: Array) -> Array:
    if not coding.probabilities:
        return faults.screen_finite(Fault.PRED_NOT_FINITE, scores, keep)
    xp = namespace(scores)
    if xp is np and _are_probabilities(scores):
        return keep
    keep = faults.screen_finite(Fault.PRED_NOT_FINITE, scores, keep)
    scores = scores if is_floating(scores) else xp.astype(scores, xp.float64)
    return faults.screen(Fault.PRED_NOT_ALLOWED, xp.any((scores < 0) | (scores > 1), axis=1), keep)


@primitive(cpu="pairs_cpu", cuda="pairs_cuda")
def count_pairs(samples: Samples, faults: Faults, coding: Coding, tables: Tables) -> Tables:
    """Add to (n_true, n_pred) tables, in place where possible."""
    for chunk in samples.chunks(split_rows=True):
        true, pred, keep = read_pairs(chunk, faults, coding)
        cells = in_group(true * coding.n_pred + pred, chunk, coding.n_true * coding.n_pred)
        tables = tables.add(cells, keep, chunk)
    return tables


@primitive(cpu="pairs_cpu", cuda="pairs_cuda")
def count_classes(samples: Samples, faults: Faults, coding: Coding, tables: Tables) -> Tables:
    """Add to (n_true, 3) tables of hits, misses and false alarms, in place where possible."""
    for chunk in samples.chunks(split_rows=True):
        true, pred, keep = read_pairs(chunk, faults, coding)
        own_cells, other_cells, wrong = _class_cells(true, pred)
        tables = tables.add(in_group(own_cells, chunk, coding.n_true * 3), keep, chunk)
        keep = wrong if keep is None else wrong & keep
        tables = tables.add(in_group(other_cells, chunk, coding.n_true * 3), keep, chunk)
    return tables


def _class_cells(true: Array, pred: Array) -> tuple[Array, Array, Array]:
    """Where each sample is a hit or a miss, where it would be a false alarm, and whether it is."""
    xp, wrong = namespace(true), true != pred
    return true * 3 + xp.astype(wrong, xp.int64), pred * 3 + FALSE_ALARMS, wrong


@primitive(cpu="pairs_cpu")
def small_batch_counter(
    samples: Samples, faults: Faults, coding: Coding, tables: Tables, pairs: bool
) -> Callable[[HostArray, HostArray], object]:
    """`count_pairs` or `count_classes` for NumPy batches like these samples, of one chunk at most.

    The function takes (N,) labels and their predictions, and adds nothing if it raises.
    """
    count, ignored = (count_pairs if pairs else count_classes).portable, samples.ignore_index

    def add(true: HostArray, pred: HostArray) -> None:
        batch = Samples(true[:, None], pred.reshape(len(true), -1, 1), ignore_index=ignored)
        count(batch, faults, coding, tables)

    if coding.rule != Rule.ARGMAX or tables.weights is not None or samples.true.dtype != np.int64:
        return add

    def add_if_clean(true: HostArray, scores: HostArray) -> None:
        """With nothing to leave out or report, a few NumPy calls do."""
        is_clean = _are_probabilities(scores) if coding.probabilities else np.isfinite(scores).all()
        if not (is_clean and are_codes(true, coding.n_true)) or (
            ignores_a_class and ignored in true
        ):
            add(true, scores)
        elif pairs:
            np.add.at(flat_counts, true * coding.n_pred + scores.argmax(1), 1)
        else:
            own_cells, other_cells, wrong = _class_cells(true, scores.argmax(1))
            np.add.at(flat_counts, np.concatenate([own_cells, other_cells[wrong]]), 1)

    flat_counts = tables.counts.reshape(-1)
    ignores_a_class = ignored is not None and 0 <= ignored < coding.n_true
    return add_if_clean


def pairs_as_classes(pairs: np.ndarray) -> np.ndarray:
    """Class counts from square tables, without subtracting, which would cancel with weights."""
    wrong = pairs * ~np.eye(pairs.shape[-1], dtype=bool)
    return np.stack([np.diagonal(pairs, 0, -2, -1), wrong.sum(-1), wrong.sum(-2)], axis=-1)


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
