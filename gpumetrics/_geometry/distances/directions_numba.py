"""Unit rows in one pass."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.jit import summing_kernel
from gpumetrics._runtime.threads import parallel_map, split


def unit_rows(points: HostArray, order: HostArray) -> Any:
    if points.dtype != np.float32 or not points.flags.c_contiguous:
        return NotImplemented
    unit = np.empty((len(order), points.shape[1]))
    shares = split(len(order), at_least=1024)
    parallel_map(lambda share: _fill(points, order[share], unit[share]), shares)
    return unit


@summing_kernel
def _fill(points: HostArray, order: HostArray, unit: HostArray) -> None:
    magnitudes = points.view(np.int32)  # order as their bits do, and integer maxima get SIMD
    top = np.empty(1, np.int32)
    for i, row in enumerate(order):
        bits = 0
        for feature in range(points.shape[1]):
            bits = max(bits, magnitudes[row, feature] & 0x7FFFFFFF)
        top[0] = bits
        largest, square = np.float64(top.view(np.float32)[0]) if bits else 1.0, 0.0
        for feature in range(points.shape[1]):
            unit[i, feature] = ratio = points[row, feature] / largest
            square += ratio * ratio
        factor = 1 / np.sqrt(max(square, 1.0))
        for feature in range(points.shape[1]):
            unit[i, feature] *= factor
