"""Sums over runs of rows, in a fixed order."""

import cupy

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._runtime.launcher import WARP, Kernel, blocks_for

ADD_RUNS = Kernel("_geometry/distances/runs.cu", "add_runs")


def run_sums(values: Array, starts: HostArray) -> Array:
    sums = cupy.empty((len(starts) - 1, values.shape[1]), cupy.float64)
    ADD_RUNS(blocks_for(sums.size * WARP), values, cupy.asarray(starts), *sums.shape, sums)
    return sums
