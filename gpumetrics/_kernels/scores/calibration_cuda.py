"""The sums of forecasts in one launch."""

from typing import Any

from gpumetrics._kernels.scores.calibration import Binning, ForecastSums, zero_sums
from gpumetrics._kernels.shared.teams_cuda import team_size
from gpumetrics._runtime.launcher import FLOATS, Kernel, combinations
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import commit

_ADD_TO_BINS = Kernel("_kernels/scores/calibration.cu", "add_to_bins", combinations(FLOATS))


def sum_forecasts(samples: Samples, binning: Binning, faults: Faults) -> Any:
    sums = ForecastSums(zero_sums(samples, binning.n_bins))
    if (step := forecast_adder(samples, binning, faults, sums)) is NotImplemented:
        return NotImplemented
    commit(step(samples))
    return sums


def forecast_adder(samples: Samples, binning: Binning, faults: Faults, sums: ForecastSums) -> Any:
    if samples.pred.dtype.name not in FLOATS:
        return NotImplemented
    team, (n_bins, logits, judged) = team_size(samples), binning
    return bind_launch(
        _ADD_TO_BINS,
        Grid(samples.true.shape[1] * team),
        *(samples, faults, team, logits, judged, n_bins, sums.sums, sums.sums.size),
        variant=(samples.pred.dtype.name,),
    )
