"""The host's side of grid_sum.cuh."""

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._runtime.launcher import largest_grid
from gpumetrics._state.faults import Faults


def scratch_for(blocks: int, sums: int, *, per_block: int = 1) -> list[Array]:
    """For each sum, room to count the blocks that have finished, and for their partial sums.

    A launch leaves it zeroed. So scratch for `largest_grid()` serves any launches in a row.
    """
    return [None] * sums if blocks == 1 else list(cupy.zeros((sums, blocks * (1 + per_block))))


def lasting_scratch(faults: Faults, sums: int, *, per_block: int = 1) -> list[Array]:
    """For all of one statistic's launches, under any grid."""
    if (sums, per_block) not in faults.scratch:
        faults.scratch[sums, per_block] = scratch_for(largest_grid(), sums, per_block=per_block)
    return faults.scratch[sums, per_block]
