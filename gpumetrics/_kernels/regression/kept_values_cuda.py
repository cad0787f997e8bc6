"""Checks and keeps a batch's values in one launch."""

from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.launcher import Kernel
from gpumetrics._kernels.core.launches import Grid, bind_launch, ends_of
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.steps import Step
from gpumetrics._kernels.regression.kept_values import KeptValues

KEPT_VALUES = Kernel("regression/kept_values.cu", "kept_values")


def value_keeper(samples: Samples, of_errors: bool, faults: Faults, kept: KeptValues) -> Step:
    ends = ends_of(kept, 1)
    outputs = ends["values"], ends.get("remainders"), ends.get("weights")
    grid = Grid(samples.true.shape[1])
    return bind_launch(KEPT_VALUES, grid, samples, faults, of_errors, *outputs)
