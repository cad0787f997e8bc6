"""Checks and keeps a batch's values in one launch."""

from gpumetrics._kernels.regression.kept_values import KeptValues
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Grid, bind_launch, ends_of
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step

KEPT_VALUES = Kernel("_kernels/regression/kept_values.cu", "kept_values")


def value_keeper(samples: Samples, of_errors: bool, faults: Faults, kept: KeptValues) -> Step:
    ends = ends_of(kept, 1)
    outputs = ends["values"], ends.get("remainders"), ends.get("weights")
    grid = Grid(samples.true.shape[1])
    return bind_launch(KEPT_VALUES, grid, samples, faults, of_errors, *outputs)
