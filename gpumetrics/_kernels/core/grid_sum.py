"""The host's side of grid_sum.cuh."""

import cupy

from gpumetrics._arrays.libraries import Array


def scratch_for(blocks: int, sums: int, *, per_block: int = 1) -> list[Array]:
    """For each sum, room to count the blocks that have finished, and for their partial sums.

    A launch leaves it zeroed. So scratch for `largest_grid()` serves any launches in a row.
    """
    return [None] * sums if blocks == 1 else list(cupy.zeros((sums, blocks * (1 + per_block))))
