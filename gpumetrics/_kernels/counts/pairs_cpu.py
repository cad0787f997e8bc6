"""Compiled counting. Chunks keep converted copies and predicted labels in the cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.core.faults import Fault, Faults
from gpumetrics._kernels.core.jit import kernel, readable
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.threads import parallel_map, split
from gpumetrics._kernels.counts.pairs import FALSE_ALARMS, Coding, Rule, Tables

_ELEMENTS_PER_THREAD = 1 << 18
_CHUNK = 1 << 20

# A score that gives no label becomes one of these codes, and a fault if its sample is kept.
_NOT_FINITE, _NOT_ALLOWED = -1, -2
_TRUE_NOT_FINITE, _TRUE_NOT_ALLOWED = 1 << Fault.TRUE_NOT_FINITE, 1 << Fault.TRUE_NOT_ALLOWED
_PRED_NOT_FINITE, _PRED_NOT_ALLOWED = 1 << Fault.PRED_NOT_FINITE, 1 << Fault.PRED_NOT_ALLOWED
_WEIGHT_NOT_FINITE = 1 << Fault.WEIGHT_NOT_FINITE


def count_pairs(samples: Samples, faults: Faults, coding: Coding, tables: Tables) -> Tables:
    return _count(samples, faults, coding, tables, True)


def count_classes(samples: Samples, faults: Faults, coding: Coding, tables: Tables) -> Tables:
    return _count(samples, faults, coding, tables, False)


def small_batch_counter(
    samples: Samples, faults: Faults, coding: Coding, tables: Tables, pairs: bool
) -> Callable[[HostArray, HostArray], object]:
    if coding.spare or tables.weights is not None:
        return NotImplemented
    decided = coding.rule != Rule.LABEL
    rest = samples.ignore_index, coding.n_true, coding.n_pred, decided, pairs, tables.counts.ravel()

    def add(true: HostArray, pred: HostArray) -> None:
        labels = _decide(pred.reshape(len(true), -1, 1), coding) if decided else readable(pred)
        faults.report(_tally_unless_bad(readable(true), labels.ravel(), *rest))

    def add_in_one_call(true: HostArray, scores: HostArray) -> None:
        rows = readable(scores.reshape(len(true), -1))
        faults.report(_tally_argmax(readable(true), rows, coding.probabilities, *rest))

    return add_in_one_call if coding.rule == Rule.ARGMAX else add


def _count(samples: Samples, faults: Faults, coding: Coding, tables: Tables, pairs: bool) -> Tables:
    if coding.spare:
        return NotImplemented
    if samples.pred.size <= _ELEMENTS_PER_THREAD:
        faults.report(_count_chunk(samples, coding, tables, pairs))
        return tables

    def zeros() -> Tables:
        return Tables(*(None if table is None else np.zeros_like(table) for table in tables))

    def count_run(run: slice) -> Tables:
        total = zeros()
        for chunk in samples.part(run).chunks(split_rows=True, elements=_CHUNK):
            # Summing in two levels keeps the rounding of very many weights small.
            part = zeros() if tables.weights is not None and tables.counts.size < _CHUNK else total
            faults.report(_count_chunk(chunk, coding, part, pairs))
            total = total if part is total else total.plus(part)
        return total

    rows, row_size = len(samples.pred), samples.pred[0].size
    worth_a_table = max(_ELEMENTS_PER_THREAD, tables.counts.size)
    for part in parallel_map(count_run, split(rows, at_least=-(-worth_a_table // row_size))):
        tables = tables.plus(part)
    return tables


def _count_chunk(samples: Samples, coding: Coding, tables: Tables, pairs: bool) -> int:
    decided = coding.rule != Rule.LABEL
    weights, mask, groups = samples.weights, samples.mask, samples.groups
    return _tally(
        readable(samples.true).ravel(),
        _decide(samples.pred, coding) if decided else readable(samples.pred).ravel(),
        None if weights is None else readable(weights).ravel(),
        None if mask is None else readable(mask).ravel(),
        None if groups is None else readable(groups).ravel(),
        samples.ignore_index,
        coding.n_true,
        coding.n_pred,
        decided,
        pairs,
        tables.counts.ravel(),
        None if tables.weights is None else tables.weights.ravel(),
    )


def _decide(scores: HostArray, coding: Coding) -> HostArray:
    n, classes, entries = scores.shape
    # Made here, because Ctrl-C in a kernel that returns an array surfaces as SystemError.
    labels = np.empty(n * entries, np.int64)
    if coding.rule == Rule.THRESHOLD:
        _above(readable(scores).ravel(), coding.cut, coding.probabilities, labels)
    elif entries == 1:
        _argmax_of_rows(readable(scores[:, :, 0]), coding.probabilities, labels)
    elif scores.strides[1] < scores.strides[2]:  # channels last
        rows = readable(scores.transpose(0, 2, 1)).reshape(-1, classes)
        _argmax_of_rows(rows, coding.probabilities, labels)
    else:
        _argmax_of_planes(readable(scores), coding.probabilities, labels.reshape(n, entries))
    return labels


@kernel
def _checked(label: Any, low: float, high: float, zero: float, probabilities: bool) -> int:
    """`zero` is the sum of x - x over the scores, which NaN or infinity makes NaN."""
    if zero != 0:
        return _NOT_FINITE
    return _NOT_ALLOWED if probabilities and (low < 0 or high > 1) else label


@kernel
def _above(scores: HostArray, cut: float, probabilities: bool, labels: HostArray) -> None:
    for i in range(len(scores)):
        score = np.float64(scores[i])
        labels[i] = _checked(np.int64(score > cut), score, score, score - score, probabilities)


@kernel
def _argmax_of_rows(scores: HostArray, probabilities: bool, labels: HostArray) -> None:
    for i in range(len(scores)):
        label, high = 0, scores[i, 0]
        low, zero = high, high - high
        for c in range(1, scores.shape[1]):
            score = scores[i, c]
            is_higher = score > high
            label = c if is_higher else label
            high = score if is_higher else high
            low = min(low, score)
            zero += score - score
        labels[i] = _checked(label, low, high, zero, probabilities)


@kernel
def _argmax_of_planes(scores: HostArray, probabilities: bool, labels: HostArray) -> None:
    """Class by class, so that memory is read in order."""
    n, classes, entries = scores.shape
    labels[:] = 0
    for i in range(n):
        label, high, low = labels[i], scores[i, 0].copy(), scores[i, 0].copy()
        zero = high - high
        for c in range(1, classes):
            for s in range(entries):
                score = scores[i, c, s]
                label[s] = c if score > high[s] else label[s]
                high[s] = max(high[s], score)
                low[s] = min(low[s], score)
                zero[s] += score - score
        for s in range(entries):
            label[s] = _checked(label[s], low[s], high[s], zero[s], probabilities)


@kernel
def _is_code(label: float, n_codes: int) -> Any:
    return np.uint64(np.int64(label)) < np.uint64(n_codes) and np.int64(label) == label


@kernel
def _tally(
    true: HostArray,
    pred: HostArray,
    weights: HostArray | None,
    mask: HostArray | None,
    groups: HostArray | None,
    ignore_index: int | None,
    n_true: int,
    n_pred: int,
    decided: bool,
    pairs: bool,
    counts: HostArray | None,
    sums: HostArray | None,
) -> int:
    """Numba compiles the branches for arguments that are None away. Returns a fault's bit."""
    width = n_pred if pairs else 3
    for i in range(len(true)):
        if mask is not None and not mask[i]:
            continue
        if ignore_index is not None and true[i] == ignore_index:
            continue
        if weights is not None and not np.isfinite(weights[i]):
            return _WEIGHT_NOT_FINITE
        if not _is_code(true[i], n_true):
            return _TRUE_NOT_ALLOWED if np.isfinite(true[i]) else _TRUE_NOT_FINITE
        if not _is_code(pred[i], n_pred):
            is_finite = pred[i] != _NOT_FINITE if decided else np.isfinite(pred[i])
            return _PRED_NOT_ALLOWED if is_finite else _PRED_NOT_FINITE
        if counts is None:
            continue
        t, p = np.int64(true[i]), np.int64(pred[i])
        start = 0 if groups is None else np.int64(groups[i]) * n_true * width
        weight = 1 if weights is None else weights[i]
        wrong = np.int64(t != p)
        cell = np.uint64(start + t * width + (p if pairs else wrong))
        counts[cell] += 1
        if sums is not None:
            sums[cell] += weight
        if not pairs:
            cell = np.uint64(start + p * width + FALSE_ALARMS)
            counts[cell] += wrong
            if sums is not None:
                sums[cell] += weight * wrong
    return 0


@kernel
def _tally_unless_bad(
    true: HostArray,
    pred: HostArray,
    ignore_index: int | None,
    n_true: int,
    n_pred: int,
    decided: bool,
    pairs: bool,
    counts: HostArray,
) -> int:
    """Without `counts`, `_tally` only looks for faults."""
    batch = true, pred, None, None, None, ignore_index, n_true, n_pred, decided, pairs
    return _tally(*batch, None, None) or _tally(*batch, counts, None)


@kernel
def _tally_argmax(true: HostArray, scores: HostArray, probabilities: bool, *rest: Any) -> int:
    labels = np.empty(len(true), np.int64)
    _argmax_of_rows(scores, probabilities, labels)
    return _tally_unless_bad(true, labels, *rest)
