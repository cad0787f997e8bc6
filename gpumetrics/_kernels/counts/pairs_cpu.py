"""Compiled counting. Chunks keep converted copies and predicted labels in the cache."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.core.faults import Fault, Faults
from gpumetrics._kernels.core.jit import kernel, readable
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.steps import Write
from gpumetrics._kernels.core.threads import parallel_map, split
from gpumetrics._kernels.counts.pairs import (
    FALSE_ALARMS,
    Coding,
    Rule,
    Tables,
    do_pairs_pay,
    through_pairs,
)
from gpumetrics._kernels.scores.floats_cpu import FORMATS
from gpumetrics._kernels.scores.one_pass_cpu import DROPPED, Findings, OnePass, Reader
from gpumetrics._kernels.scores.survey import Need

_ELEMENTS_PER_THREAD = 1 << 18
_CHUNK = 1 << 20
_WORTH_A_TABLE = 1 << 11  # samples

# A score that gives no label becomes one of these codes, and a fault if its sample is kept.
_NOT_FINITE, _NOT_ALLOWED = -1, -2
_TRUE_NOT_FINITE, _TRUE_NOT_ALLOWED = 1 << Fault.TRUE_NOT_FINITE, 1 << Fault.TRUE_NOT_ALLOWED
_PRED_NOT_FINITE, _PRED_NOT_ALLOWED = 1 << Fault.PRED_NOT_FINITE, 1 << Fault.PRED_NOT_ALLOWED
_WEIGHT_NOT_FINITE = 1 << Fault.WEIGHT_NOT_FINITE


def label_counter(
    samples: Samples, faults: Faults, coding: Coding, tables: Tables, pairs: bool
) -> Any:
    if coding.rule == Rule.ARGMAX:
        is_read = samples.pred.dtype in FORMATS
        return (
            OnePass(samples, _Counter(faults, coding, tables, pairs)) if is_read else NotImplemented
        )
    if coding.spare:
        return NotImplemented
    decided, own = coding.rule != Rule.LABEL, _flat(tables)
    options = (
        samples.ignore_index,
        coding.first or None,
        coding.n_true,
        coding.n_pred,
        decided,
        pairs,
    )

    def arguments(part: Samples, target: tuple[Any, Any]) -> Any:
        true, pred, weights, mask, groups = part[:5]
        return (
            readable(true).ravel(),
            _decide(pred, coding) if decided else readable(pred).ravel(),
            None if weights is None else readable(weights).ravel(),
            None if mask is None else readable(mask).ravel(),
            None if groups is None else readable(groups).ravel(),
            *options,
            *target,
        )

    def count_run(run: Samples) -> Tables:
        total = tables.zeros()
        for chunk in run.chunks(split_rows=True, elements=_CHUNK):
            # Summing in two levels keeps the rounding of very many weights small.
            part = total if own[1] is None or own[0].size >= _CHUNK else tables.zeros()
            faults.report(_tally(True, *arguments(chunk, _flat(part))))
            total = total if part is total else total.plus(part)
        return total

    def count(samples: Samples) -> list[Write]:
        size = samples.true.size
        if size < max(own[0].size, _WORTH_A_TABLE) and samples.pred.size <= _ELEMENTS_PER_THREAD:
            # Checking first costs less than a table would, and compiles what the write calls.
            batch = arguments(samples, own)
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
        return _tally, True, codes, labels, weights, None, groups, *self._options, *target


def _decide(scores: HostArray, coding: Coding) -> HostArray:
    # Made here, because Ctrl-C in a kernel that returns an array surfaces as SystemError.
    labels = np.empty(scores.size, np.int64)
    _above(readable(scores).ravel(), coding.cut, coding.probabilities, labels)
    return labels


@kernel
def _above(scores: HostArray, cut: float, probabilities: bool, labels: HostArray) -> None:
    for i in range(len(scores)):
        score = np.float64(scores[i])
        label = _NOT_ALLOWED if probabilities and not 0 <= score <= 1 else np.int64(score > cut)
        labels[i] = label if np.isfinite(score) else _NOT_FINITE


@kernel
def _has_code(label: float, first: int, n_codes: int) -> Any:
    return np.uint64(np.int64(label) - first) < np.uint64(n_codes) and np.int64(label) == label


@kernel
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
) -> int:
    """Numba compiles the branches for arguments that are None away. Returns a fault's bit."""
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
        counts[cell] += 1
        if sums is not None:
            sums[cell] += weight
        if not pairs:
            cell = np.uint64(start + p * width + FALSE_ALARMS)
            counts[cell] += wrong
            if sums is not None:
                sums[cell] += weight * wrong
    return 0
