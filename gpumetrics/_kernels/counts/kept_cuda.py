"""`kept_counter` in one launch."""

from typing import Any

from gpumetrics._kernels.core.launcher import Kernel
from gpumetrics._kernels.core.launches import Grid, bind_launch
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.counts.kept import KeptCount

COUNT_KEPT = Kernel("counts/kept.cu", "count_kept")


def kept_counter(samples: Samples, by_row: bool, kept: KeptCount) -> Any:
    if samples.groups is not None:
        return NotImplemented
    grid = Grid(1 if by_row else samples.true.shape[1])
    return bind_launch(COUNT_KEPT, grid, samples, by_row, kept.count)
