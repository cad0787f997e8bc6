"""`count_kept` in one launch."""

from typing import Any

from gpumetrics._kernels.counts.kept import KeptCount
from gpumetrics._kernels.counts.pairs import zero_counts
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import commit

COUNT_KEPT = Kernel("_kernels/counts/kept.cu", "count_kept")


def count_kept(samples: Samples, by_row: bool) -> Any:
    if samples.groups is not None:
        return NotImplemented
    kept = KeptCount(zero_counts(samples, 1))
    commit(kept_adder(samples, by_row, kept)(samples))
    return kept


def kept_adder(samples: Samples, by_row: bool, kept: KeptCount) -> Any:
    if samples.groups is not None:
        return NotImplemented
    grid = Grid(1 if by_row else samples.true.shape[1])
    return bind_launch(COUNT_KEPT, grid, samples, by_row, kept.count)
