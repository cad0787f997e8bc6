"""The sum of the caller's values in one launch."""

from typing import Any

import cupy

from gpumetrics._kernels.regression.value_sums import ValueSums
from gpumetrics._kernels.shared.grid_sum import lasting_scratch
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import commit

SUM_VALUES = Kernel("_kernels/regression/value_sums.cu", "sum_values")


def value_totals(samples: Samples, faults: Faults) -> Any:
    if samples.groups is not None:
        return NotImplemented
    sums = ValueSums(cupy.zeros(2))
    commit(value_adder(samples, faults, sums)(samples))
    return sums


def value_adder(samples: Samples, faults: Faults, sums: ValueSums) -> Any:
    if samples.groups is not None:
        return NotImplemented
    values_per_row = samples.pred.shape[2]
    span, scratch = samples.true.shape[1] // values_per_row, lasting_scratch(faults, 2)
    arguments = samples, faults, span, sums.totals, *scratch
    return bind_launch(SUM_VALUES, Grid(values_per_row), *arguments)
