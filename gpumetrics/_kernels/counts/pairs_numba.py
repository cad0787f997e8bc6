"""Compiled counting. Chunks keep converted copies and predicted labels in the cache."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.counts.pairs import (
    FALSE_ALARMS,
    Coding,
    Rule,
    Tables,
    do_pairs_pay,
    through_pairs,
)
from gpumetrics._kernels.scores.one_pass_numba import DROPPED, Findings, OnePass, Reader
from gpumetrics._kernels.scores.survey import Need
from gpumetrics._kernels.shared.floats_numba import FORMATS
from gpumetrics._runtime.jit import kernel, lean_kernel, readable, subroutine
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.faults import Fault, FaultError, Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import AT_ONCE_UP_TO, Step, Write

_ELEMENTS_PER_THREAD = 1 << 18
_CHUNK = 1 << 20
_CACHED_CELLS = 1 << 17
_WORTH_A_TABLE = 1 << 11  # samples

# A score that gives no label becomes one of these codes, and a fault if its sample is kept.
_NOT_FINITE, _NOT_ALLOWED = -1, -2
_TRUE_NOT_FINITE, _TRUE_NOT_ALLOWED = 1 << Fault.TRUE_NOT_FINITE, 1 << Fault.TRUE_NOT_ALLOWED
_PRED_NOT_FINITE, _PRED_NOT_ALLOWED = 1 << Fault.PRED_NOT_FINITE, 1 << Fault.PRED_NOT_ALLOWED
_WEIGHT_NOT_FINITE = 1 << Fault.WEIGHT_NOT_FINITE


def label_counter(
    samples: Samples, faults: Faults, coding: Coding, tables: Tables, pairs: bool
) -> Any:
    is_argmax = coding.rule == Rule.ARGMAX
    if coding.spare or (is_argmax and samples.pred.dtype not in FORMATS):
        return NotImplemented
    step: Any
    if is_argmax:
        step = OnePass(samples, _Counter(faults, coding, tables, pairs))
    else:
        step = _pair_counter(samples, faults, coding, tables, pairs)
    step.at_once = _at_once(samples, coding, tables, pairs)
    return step


def _at_once(samples: Samples, coding: Coding, tables: Tables, pairs: bool) -> Write | None:
    true, pred = samples[:2]
    is_plain = tables.weights is None and samples.mask is None and samples.groups is None
    is_small = pred.size <= AT_ONCE_UP_TO and true.shape[1] == 1
    is_square = coding.n_true == coding.n_pred and not coding.first
    as_labels, as_scores = "?bBhHiIlLqQfd", "fd"
    allowed = as_labels if coding.rule == Rule.LABEL else as_scores
    are_readable = true.dtype.char in as_labels and pred.dtype.char in allowed
    if not (is_plain and is_small and is_square and are_readable):
        return None
    target = _flat(tables)[0], coding.n_true, pairs, samples.ignore_index
    if coding.rule == Rule.LABEL:
        return _add_labels_or_raise, *target
    columns = pred.shape[1] if coding.rule == Rule.ARGMAX else 0
    return _add_scores_or_raise, *target, columns, coding.cut, coding.probabilities


def _pair_counter(
    samples: Samples, faults: Faults, coding: Coding, tables: Tables, pairs: bool
) -> Step:
    decided, own = coding.rule != Rule.LABEL, _flat(tables)
    options = (
        samples.ignore_index,
        coding.first or None,
        coding.n_true,
        coding.n_pred,
        decided,
        pairs,
    )

    def arguments(part: Samples, target: tuple[Any, Any], low_bytes: HostArray | None) -> Any:
        true, pred, weights, mask, groups = part[:5]
        return (
            readable(true).ravel(),
            _decide(pred, coding) if decided else readable(pred).ravel(),
            None if weights is None else readable(weights).ravel(),
            None if mask is None else readable(mask).ravel(),
            None if groups is None else readable(groups).ravel(),
            *options,
            *target,
            low_bytes,
        )

    def count_run(run: Samples) -> Tables:
        total, is_large = tables.zeros(), own[1] is None and own[0].size > _CACHED_CELLS
        low_bytes = np.zeros(own[0].size, np.uint8) if is_large else None
        for chunk in run.chunks(split_rows=True, elements=_CHUNK):
            # Summing in two levels keeps the rounding of very many weights small.
            part = total if own[1] is None or own[0].size >= _CHUNK else tables.zeros()
            faults.report(_tally(True, *arguments(chunk, _flat(part), low_bytes)))
            total = total if part is total else total.plus(part)
        if low_bytes is not None:
            total.counts += low_bytes.reshape(total.counts.shape)
        return total

    def count(samples: Samples) -> list[Write]:
        size = samples.true.size
        if size < max(own[0].size, _WORTH_A_TABLE) and samples.pred.size <= _ELEMENTS_PER_THREAD:
            # Checking first costs less than a table would, and compiles what the write calls.
            batch = arguments(samples, own, None)
            faults.report(_tally(False, *batch))
            return [(_tally, True, *batch)]
        if not pairs and do_pairs_pay(samples, coding):
            return through_pairs(label_counter, samples, faults, coding, tables)
        rows_per_table = -(-max(_ELEMENTS_PER_THREAD, own[0].size) // samples.pred[0].size)
        runs = map(samples.part, split(len(samples.pred), at_least=rows_per_table))
        parts = parallel_map(count_run, runs)
        return [write for part in parts for write in tables.adding_tables(part)]

    return count


def _flat(tables: Tables) -> tuple[HostArray, HostArray | None]:
    counts, weights = tables.counts.reshape(-1, copy=False), tables.weights
    return counts, None if weights is None else weights.reshape(-1, copy=False)


class _Counter(Reader):
    def __init__(self, faults: Faults, coding: Coding, tables: Tables, pairs: bool) -> None:
        is_logit = not coding.probabilities
        super().__init__(tables, faults, Need.LABEL, probabilities=not is_logit, rules_out=is_logit)
        self._options = DROPPED, None, coding.n_true, coding.n_pred, True, pairs
        self._own = _flat(tables)

    def adding(self, found: Findings, record: Tables) -> Write:
        codes, labels, _, weights, groups = found
        target = self._own if record is self.record else _flat(record)
        return _tally, True, codes, labels, weights, None, groups, *self._options, *target, None


def _decide(scores: HostArray, coding: Coding) -> HostArray:
    # Made here, because Ctrl-C in a kernel that returns an array surfaces as SystemError.
    labels = np.empty(scores.size, np.int64)
    _above(readable(scores).ravel(), coding.cut, coding.probabilities, labels)
    return labels


@lean_kernel
def _above(scores: HostArray, cut: float, probabilities: bool, labels: HostArray) -> None:
    for i in range(len(scores)):
        score = np.float64(scores[i])
        label = _NOT_ALLOWED if probabilities and not 0 <= score <= 1 else np.int64(score > cut)
        labels[i] = label if np.isfinite(score) else _NOT_FINITE


@subroutine
def _first_maxima(scores: HostArray, classes: int, probabilities: bool, labels: HostArray) -> None:
    """For a few rows, which a survey takes longer to be set up for."""
    real = scores.dtype.type
    lowest, highest = (real(0), real(1)) if probabilities else (real(-np.inf), np.finfo(real).max)
    for row in range(len(labels)):
        first = np.uint64(row * classes)
        label, high, is_allowed = 0, scores[first], True
        for column in range(classes):
            score = scores[first + np.uint64(column)]
            label, high = column if score > high else label, score if score > high else high
            is_allowed &= score >= lowest
        labels[row] = label if is_allowed & (-np.inf < high <= highest) else _NOT_ALLOWED


@lean_kernel
def _add_labels_or_raise(
    counts: HostArray, k: int, pairs: bool, ignored: int | None, true: HostArray, pred: HostArray
) -> None:
    if _add_if_clean(counts, k, pairs, ignored, true, pred):
        raise FaultError


@kernel
def _add_scores_or_raise(
    counts: HostArray,
    k: int,
    pairs: bool,
    ignored: int | None,
    columns: int,
    cut: float,
    probabilities: bool,
    true: HostArray,
    scores: HostArray,
) -> None:
    labels = np.empty(len(true), np.int64)
    if columns:
        _first_maxima(scores, columns, probabilities, labels)
    else:
        _above(scores, cut, probabilities, labels)
    if _add_if_clean(counts, k, pairs, ignored, true, labels):
        raise FaultError


@subroutine
def _add_if_clean(
    counts: HostArray, k: int, pairs: bool, ignored: int | None, true: HostArray, pred: HostArray
) -> int:
    found = 0
    for adds in range(2):
        found = found or _tally(
            adds > 0,
            true,
            pred,
            None,
            None,
            None,
            ignored,
            None,
            k,
            k,
            k > 0,
            pairs,
            counts,
            None,
            None,
        )
    return found


@subroutine
def _has_code(label: float, first: int, n_codes: int) -> Any:
    return np.uint64(np.int64(label) - first) < np.uint64(n_codes) and np.int64(label) == label


@lean_kernel
def _tally(
    adds: bool,
    true: HostArray,
    pred: HostArray,
    weights: HostArray | None,
    mask: HostArray | None,
    groups: HostArray | None,
    ignore_index: int | None,
    offset: int | None,
    n_true: int,
    n_pred: int,
    decided: bool,
    pairs: bool,
    counts: HostArray,
    sums: HostArray | None,
    low_bytes: HostArray | None,
) -> int:
    """Numba compiles the branches for arguments that are None away. Returns a fault's bit.

    `low_bytes` stay in the cache where the counts would not, and carry into them.
    """
    width, first = n_pred if pairs else 3, 0
    if offset is not None:
        first = offset
    for i in range(len(true)):
        if mask is not None and not mask[i]:
            continue
        if ignore_index is not None and true[i] == ignore_index:
            continue
        if weights is not None and not np.isfinite(weights[i]):
            return _WEIGHT_NOT_FINITE
        if not _has_code(true[i], first, n_true):
            return _TRUE_NOT_ALLOWED if np.isfinite(true[i]) else _TRUE_NOT_FINITE
        if not _has_code(pred[i], first, n_pred):
            is_finite = pred[i] != _NOT_FINITE if decided else np.isfinite(pred[i])
            return _PRED_NOT_ALLOWED if is_finite else _PRED_NOT_FINITE
        if not adds:
            continue
        t, p = np.int64(true[i]) - first, np.int64(pred[i]) - first
        start = 0 if groups is None else np.int64(groups[i]) * n_true * width
        weight = 1 if weights is None else weights[i]
        wrong = np.int64(t != p)
        cell = np.uint64(start + t * width + (p if pairs else wrong))
        if low_bytes is None:
            counts[cell] += 1
        else:
            low_bytes[cell] += 1
            if not low_bytes[cell]:
                counts[cell] += 256
        if sums is not None:
            sums[cell] += weight
        if not pairs:
            cell = np.uint64(start + p * width + FALSE_ALARMS)
            counts[cell] += wrong
            if sums is not None:
                sums[cell] += weight * wrong
    return 0
