"""`kept_counter` in one launch."""

from typing import Any

from gpumetrics._kernels.counts.kept import KeptCount
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.samples import Samples

COUNT_KEPT = Kernel("_kernels/counts/kept.cu", "count_kept")


def kept_counter(samples: Samples, by_row: bool, kept: KeptCount) -> Any:
    if samples.groups is not None:
        return NotImplemented
    grid = Grid(1 if by_row else samples.true.shape[1])
    return bind_launch(COUNT_KEPT, grid, samples, by_row, kept.count)
