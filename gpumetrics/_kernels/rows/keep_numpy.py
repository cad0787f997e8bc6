"""Absolute errors on every core, with no temporary that leaves the cache."""

import math
from typing import Any

import numpy as np

from gpumetrics._kernels.rows.keep import Kept, Numbers, Rules, kept_shape, per_row
from gpumetrics._kernels.shared.keys import may_round
from gpumetrics._runtime.threads import even_slices, parallel_map
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_CHUNK = 1 << 16


def keep_rows(
    samples: Samples, rules: Rules, faults: Faults, *, matrix: bool = False, copy: bool
) -> Any:
    """Declines data that is not all finite, which the portable body then screens."""
    if rules is not Numbers.ERRORS:
        return NotImplemented
    true, pred, weights = samples.true, samples.pred[:, 0, :], samples.weights
    if may_round(true) or may_round(pred):
        return NotImplemented
    if weights is not None:
        weights = per_row(weights, matrix).astype(np.float64, copy=copy)
        if not np.isfinite(weights).all():
            return NotImplemented
    errors = np.empty_like(true, np.float64)

    @np.errstate(all="ignore")
    def fill(rows: slice) -> bool:
        chunk = errors[rows]
        chunk[...] = true[rows]
        chunk -= pred[rows]
        return math.isfinite(np.abs(chunk, out=chunk).max())

    if not all(parallel_map(fill, even_slices(len(true), _CHUNK // true.shape[1]))):
        return NotImplemented
    shape, keep = kept_shape(samples, matrix), samples.kept()
    return Kept(
        errors.reshape(shape), None, weights, None if keep is None else ~keep.reshape(shape)
    )
