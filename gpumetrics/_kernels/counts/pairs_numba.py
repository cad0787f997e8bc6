"""Compiled counting: each thread counts a run of chunks into a table of its own."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.counts.pairs import FP, Coding, Rule, Tables, table_shape, zero_tables
from gpumetrics._kernels.counts.pairs_numpy import as_classes, do_pairs_pay
from gpumetrics._kernels.scores.reduction import (
    NOT_FINITE,
    NOT_PROBABILITY,
    predicted_labels,
    row_chunks,
)
from gpumetrics._runtime.jit import lean_kernel, readable, subroutine
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples

_LABELS_PER_CHUNK = 1 << 18
_CACHED_CELLS = 1 << 17

_TRUE_NOT_FINITE, _TRUE_NOT_ALLOWED = 1 << Fault.TRUE_NOT_FINITE, 1 << Fault.TRUE_NOT_ALLOWED
_PRED_NOT_FINITE, _PRED_NOT_ALLOWED = 1 << Fault.PRED_NOT_FINITE, 1 << Fault.PRED_NOT_ALLOWED
_WEIGHT_NOT_FINITE = 1 << Fault.WEIGHT_NOT_FINITE


def count_labels(samples: Samples, faults: Faults, coding: Coding, pairs: bool) -> Any:
    if coding.spare:
        return NotImplemented
    if not pairs and do_pairs_pay(samples, coding):
        return count_labels(samples, faults, coding, pairs=True).map(as_classes)
    chunks = row_chunks(samples, _LABELS_PER_CHUNK if coding.rule == Rule.LABEL else 0)
    if len(chunks) == 1:
        return _count_chunks(chunks, faults, coding, pairs)
    cells = max(samples.n_groups, 1) * math.prod(table_shape(coding, pairs))
    runs = split(len(chunks), at_least=1 + cells // chunks[0].true.size)  # more samples than cells
    count_run = functools.partial(_count_chunks, faults=faults, coding=coding, pairs=pairs)
    return functools.reduce(Tables.plus, parallel_map(count_run, [chunks[run] for run in runs]))


def _count_chunks(chunks: Sequence[Samples], faults: Faults, coding: Coding, pairs: bool) -> Tables:
    tables = zero_tables(chunks[0], *table_shape(coding, pairs))
    counts, weights = (
        tables.counts.ravel(),
        None if tables.weights is None else tables.weights.ravel(),
    )
    is_cached = counts.size <= _CACHED_CELLS
    low_bytes = None if is_cached or weights is not None else np.zeros(counts.size, np.uint8)
    for chunk in chunks:
        # Summing each chunk apart keeps the rounding of very many weights small.
        is_summed_apart = weights is not None and counts.size <= 4 * chunk.true.size
        sums = np.zeros(counts.size) if is_summed_apart else weights
        fault = _count(
            readable(chunk.true).ravel(),
            _predicted(chunk, coding),
            None if chunk.weights is None else readable(chunk.weights).ravel(),
            None if chunk.mask is None else readable(chunk.mask).ravel(),
            None if chunk.groups is None else readable(chunk.groups).ravel(),
            chunk.ignore_index,
            coding.first or None,
            coding.n_true,
            coding.n_pred,
            coding.rule != Rule.LABEL,
            pairs,
            counts,
            sums,
            low_bytes,
        )
        faults.report(fault)
        if weights is not None and is_summed_apart:
            weights += sums
    if low_bytes is not None:
        counts += low_bytes
    return tables


def _predicted(samples: Samples, coding: Coding) -> HostArray:
    """Flat labels. Where a score gives none, the error flags of `predicted_labels`."""
    if coding.rule == Rule.LABEL:
        return readable(samples.pred).ravel()
    if coding.rule == Rule.ARGMAX:
        return np.asarray(predicted_labels(samples, coding.probabilities)).ravel()
    # Made here, because Ctrl-C in a kernel that returns an array surfaces as SystemError.
    labels = np.empty(samples.pred.size, np.int64)
    _threshold(readable(samples.pred).ravel(), coding.cut, coding.probabilities, labels)
    return labels


@lean_kernel
def _threshold(scores: HostArray, cut: float, probabilities: bool, labels: HostArray) -> None:
    for i in range(len(scores)):
        score = np.float64(scores[i])
        label = NOT_PROBABILITY if probabilities and not 0 <= score <= 1 else np.int64(score > cut)
        labels[i] = label if np.isfinite(score) else NOT_FINITE


@subroutine
def _has_code(label: float, first: int, n_codes: int) -> Any:
    return np.uint64(np.int64(label) - first) < np.uint64(n_codes) and np.int64(label) == label


@lean_kernel
def _count(
    true: HostArray,
    pred: HostArray,
    weights: HostArray | None,
    mask: HostArray | None,
    groups: HostArray | None,
    ignore_index: int | None,
    offset: int | None,
    n_true: int,
    n_pred: int,
    from_scores: bool,
    pairs: bool,
    counts: HostArray,
    sums: HostArray | None,
    low_bytes: HostArray | None,
) -> int:
    """Returns a fault's bit, or 0. Numba compiles away the branches for arguments that are None.

    `low_bytes` hold each count modulo 256, in a table that fits the cache where `counts` do not.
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
            is_finite = pred[i] != NOT_FINITE if from_scores else np.isfinite(pred[i])
            return _PRED_NOT_ALLOWED if is_finite else _PRED_NOT_FINITE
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
            cell = np.uint64(start + p * width + FP)
            counts[cell] += wrong
            if sums is not None:
                sums[cell] += weight * wrong
    return 0
