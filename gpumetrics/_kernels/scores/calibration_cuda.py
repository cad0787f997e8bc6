"""`bin_adder` in one launch."""

from typing import Any

from gpumetrics._kernels.scores.calibration import BinSums
from gpumetrics._kernels.shared.teams_cuda import team_size
from gpumetrics._runtime.launcher import FLOATS, Kernel, combinations
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_ADD_TO_BINS = Kernel("_kernels/scores/calibration.cu", "add_to_bins", combinations(FLOATS))


def bin_adder(samples: Samples, faults: Faults, bins: BinSums, logits: bool, judged: int) -> Any:
    if samples.pred.dtype.name not in FLOATS:
        return NotImplemented
    team = team_size(samples)
    return bind_launch(
        _ADD_TO_BINS,
        Grid(samples.true.shape[1] * team),
        *(samples, faults, team, logits, judged, bins.sums.shape[-3], bins.sums, bins.sums.size),
        variant=(samples.pred.dtype.name,),
    )
