"""The rows of a bootstrap, drawn on the device."""

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._runtime.launcher import Kernel, blocks_for

HIT_ROWS = Kernel("_kernels/resampling/draws.cu", "hit_rows")


def draw_rows(data: Array, seed: int, replicates: range) -> Array:
    times = cupy.zeros((len(replicates), len(data)), cupy.uint32)
    per_replicate = -(-blocks_for(times.size) // len(replicates))
    HIT_ROWS((per_replicate, len(replicates)), seed, replicates.start, len(data), times)
    return times.view(cupy.int32)
