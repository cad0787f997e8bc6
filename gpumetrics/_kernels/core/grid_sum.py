"""The host's side of grid_sum.cuh."""

import cupy

from gpumetrics._arrays.libraries import Array


def scratch_for(blocks: int, sums: int) -> list[Array]:
    """For each sum, a count of the blocks that have finished and room for their parts."""
    return [None] * sums if blocks == 1 else list(cupy.zeros((sums, 1 + blocks)))
