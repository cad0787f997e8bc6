"""Class labels and their scores, checked in one compiled pass."""

import sys
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.rows.keep import (
    DROPPED,
    Kept,
    Rules,
    ScoreRules,
    kept_shape,
    label_dtype,
    per_row,
    pred_rows,
)
from gpumetrics._runtime.jit import lean_kernel, read_only, readable
from gpumetrics._runtime.threads import even_slices, parallel_map
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_CHUNK = 1 << 18
_LARGEST = sys.float_info.max

_Checks = tuple[int, float, float, bool]  # classes, bounds of a score, and whether they are logits


def keep_rows(
    samples: Samples, rules: Rules, faults: Faults, *, matrix: bool = False, copy: bool
) -> Any:
    """Declines data with a fault, which the portable body then names."""
    if not isinstance(rules, ScoreRules):
        return NotImplemented
    if (weights := samples.weights) is not None:
        weights = per_row(weights, matrix).astype(np.float64, copy=copy)
        if not (rules.negative_weights and np.isfinite(weights).all()):
            return NotImplemented
    pred, true, mask = pred_rows(samples, matrix), samples.true.ravel(), samples.mask
    scores, mask = pred.reshape(-1, 1) if matrix else pred, None if mask is None else mask.ravel()
    codes = np.empty(len(true), label_dtype(rules.n_classes))
    low, high = (0.0, 1.0) if rules.probabilities else (-_LARGEST, _LARGEST)
    checks = rules.n_classes, low, high, rules.logits
    ignored = samples.ignore_index if samples.may_ignore else None

    def is_clean(part: slice) -> bool:
        own_true, own_scores = read_only(readable(true[part])), read_only(readable(scores[part]))
        own_mask = None if mask is None else readable(mask[part])
        return _encode_if_clean(own_true, own_scores, own_mask, ignored, checks, codes[part])

    if scores.size <= _CHUNK:
        are_clean = is_clean(slice(None))
    else:
        are_clean = all(parallel_map(is_clean, even_slices(len(true), _CHUNK // scores.shape[1])))
    if not are_clean:
        return NotImplemented
    return Kept(codes.reshape(kept_shape(samples, matrix)), pred.copy() if copy else pred, weights)


@lean_kernel
def _encode_if_clean(
    true: HostArray,
    scores: HostArray,
    mask: HostArray | None,
    ignore_index: int | None,
    checks: _Checks,
    codes: HostArray,
) -> bool:
    (n_classes, low, high, logits), is_clean = checks, True
    for row in range(len(true)):
        if (mask is not None and not mask[row]) or (
            ignore_index is not None and true[row] == ignore_index
        ):
            codes[row] = DROPPED
            continue
        codes[row] = np.int64(true[row])
        is_clean &= (codes[row] == true[row]) & (codes[row] >= 0) & (codes[row] < n_classes)
        all_reach = any_reaches = scores[row, 0] >= low
        is_clean &= scores[row, 0] <= high
        for column in range(1, scores.shape[1]):
            is_clean &= scores[row, column] <= high
            all_reach &= scores[row, column] >= low
            any_reaches |= scores[row, column] >= low
        is_clean &= any_reaches if logits else all_reach
    return is_clean
