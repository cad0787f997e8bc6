"""The rows of a bootstrap, each drawn in a few nanoseconds."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.resampling.draws import MULTIPLIERS, STRIDE
from gpumetrics._runtime.jit import kernel

_STRIDE, _FIRST, _SECOND = map(np.uint64, (STRIDE, *MULTIPLIERS))


def draw_rows(data: HostArray, seed: int, replicates: range) -> HostArray:
    # A row is drawn 256 times with a chance below 1e-500.
    times = np.zeros((len(replicates), len(data)), np.uint8)
    _hit_rows(seed, replicates.start, times)
    return times


@kernel
def _uniform(seed: int, index: int) -> Any:
    bits = np.uint64(seed) + np.uint64(index) * _STRIDE
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def _hit_rows(seed: int, first: int, times: HostArray) -> None:
    replicates, n = times.shape
    for replicate in range(replicates):
        hits, start = times[replicate], (first + replicate) * n
        for draw in range(start, start + n):
            hits[np.uint64(np.int64(_uniform(seed, draw) * n))] += 1
