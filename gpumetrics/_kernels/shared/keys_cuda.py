"""Subnormal scores survive one conversion of our own."""

from typing import Any

import cupy

from gpumetrics._arrays.libraries import Array, dtype_name
from gpumetrics._runtime.launcher import Kernel, blocks_for

_WIDEN_SCORES = Kernel("_kernels/shared/keys.cu", "widen_scores")


def as_float64(scores: Array) -> Any:
    if dtype_name(scores) not in ("float32", "bfloat16"):
        return NotImplemented
    wide = cupy.empty(scores.shape, cupy.float64)
    _WIDEN_SCORES(blocks_for(scores.size), scores.reshape(-1), scores.size, wide)
    return wide
