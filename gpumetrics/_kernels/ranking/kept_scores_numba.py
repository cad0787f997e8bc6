"""A batch's labels, weights and scores, checked in one compiled pass."""

import math
import sys
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking import kept_scores
from gpumetrics._kernels.ranking.kept_scores import (
    Kept,
    KeptRows,
    ScoreRules,
    label_dtype,
    score_rows,
)
from gpumetrics._kernels.ranking.steps import DROPPED
from gpumetrics._runtime.jit import lean_kernel, read_only, readable
from gpumetrics._runtime.threads import parallel_map
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Write

_PER_THREAD = 1 << 18
_LARGEST = sys.float_info.max

_Checks = tuple[int, float, float, bool]  # classes, bounds of a score, and whether they are logits


def keep_scores(samples: Samples, rules: ScoreRules, faults: Faults, *, copy: bool) -> Any:
    """Declines data with a fault, which the portable kernel then names."""
    weights = samples.weights
    if weights is not None:
        weights = weights.astype(np.float64, copy=copy).ravel()
        if not (np.isfinite(weights).all() and rules.negative_weights):
            return NotImplemented
    scores, true, mask = score_rows(samples), samples.true.ravel(), samples.mask
    mask = None if mask is None else readable(mask).ravel()
    labels, checks = np.empty(len(true), label_dtype(rules.n_classes)), _checks(rules)
    ignored = samples.ignore_index if samples.may_ignore else None

    def is_clean(part: slice) -> bool:
        own_true, own_scores = read_only(readable(true[part])), read_only(readable(scores[part]))
        own_mask = None if mask is None else read_only(mask[part])
        return _label_if_clean(own_true, own_scores, None, own_mask, ignored, checks, labels[part])

    height = 1 + _PER_THREAD // scores.shape[1]
    parts = [slice(start, start + height) for start in range(0, len(true), height)]
    if not all(parallel_map(is_clean, parts)):
        return NotImplemented
    return Kept(scores.copy() if copy else scores, labels, weights)


def _checks(rules: ScoreRules) -> _Checks:
    low, high = (0.0, 1.0) if rules.probabilities else (-_LARGEST, _LARGEST)
    return rules.n_classes, low, high, rules.logits


def score_keeper(samples: Samples, rules: ScoreRules, faults: Faults, kept: KeptRows) -> Any:
    if not rules.negative_weights:
        return NotImplemented
    classes, columns, codes = samples.pred.shape[1], kept.scores.block.shape[1], kept.codes.block
    dtype, labels_per_row = codes.dtype, codes.shape[1]
    ignored, checks = samples.ignore_index if samples.may_ignore else None, _checks(rules)

    def keep(samples: Samples) -> list[Write]:
        true, pred, weights, mask = samples[:4]
        scores = pred.transpose(0, 2, 1).reshape(-1, classes)
        # The labels are written straight into the room behind the kept ones.
        codes = kept.codes.longer_by(count := true.size // labels_per_row, dtype, np.empty)
        labels = codes.block[codes.used - count : codes.used].ravel()
        weights = None if weights is None else weights.astype(np.float64).ravel()
        mask = None if mask is None else readable(mask).ravel()
        arrays = readable(true).ravel(), readable(scores), weights, mask
        if _label_if_clean(*arrays, ignored, checks, labels):
            rows = kept.scores.plus(scores.reshape(count, columns))
            writes: list[Write] = [(setattr, kept, "scores", rows), (setattr, kept, "codes", codes)]
            if kept.weights is not None:
                weights = np.ones(count) if weights is None else weights[::labels_per_row]
                writes.append(kept.appending("weights", weights))
            return writes
        screened = kept_scores.keep_scores.portable(samples, rules, faults, copy=False)
        return kept.appending_kept(screened)  # unless that named a fault

    return keep


@lean_kernel
def _label_if_clean(
    true: HostArray,
    scores: HostArray,
    weights: HostArray | None,
    mask: HostArray | None,
    ignore_index: int | None,
    checks: _Checks,
    labels: HostArray,
) -> bool:
    """Fills `labels`, and zeroes the weights of dropped samples."""
    (n_classes, low, high, logits), is_clean = checks, True
    for row in range(len(true)):
        if (mask is not None and not mask[row]) or (
            ignore_index is not None and true[row] == ignore_index
        ):
            labels[row] = DROPPED
            if weights is not None:
                weights[row] = 0
            continue
        labels[row] = np.int64(true[row])
        is_clean &= (labels[row] == true[row]) & (labels[row] >= 0) & (labels[row] < n_classes)
        if weights is not None:
            is_clean &= abs(weights[row]) < math.inf
        all_reach = any_reaches = scores[row, 0] >= low
        is_clean &= scores[row, 0] <= high
        for column in range(1, scores.shape[1]):
            is_clean &= scores[row, column] <= high
            all_reach &= scores[row, column] >= low
            any_reaches |= scores[row, column] >= low
        is_clean &= any_reaches if logits else all_reach
    return is_clean
