"""Checks a batch and adds it to the histogram in one launch."""

from gpumetrics._kernels.ranking.histogram import Binning, Histogram
from gpumetrics._kernels.ranking.log_odds import fixed_point_unit
from gpumetrics._kernels.rows.keep import ScoreRules
from gpumetrics._kernels.shared.teams_cuda import team_size
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step

_ADD_TO_HISTOGRAM = Kernel("_kernels/ranking/histogram.cu", "add_to_histogram")


def histogram_adder(
    samples: Samples,
    histogram: Histogram,
    binning: Binning,
    rules: ScoreRules,
    faults: Faults,
    *,
    logits: bool,
) -> Step:
    team, classes = team_size(samples), samples.pred.shape[1]
    columns, _, bins = histogram.weights.shape
    return bind_launch(
        _ADD_TO_HISTOGRAM,
        Grid(samples.true.shape[1] * team),
        samples,
        team,
        *rules,
        faults,
        *(binning.bits, binning.lowest, binning.lowest_gap, binning.highest),
        *(binning.zero, binning.one, binning.exact_below(samples.pred)),
        fixed_point_unit(classes) if logits and classes > 1 else 0,
        columns,
        bins,
        histogram.weights,
        histogram.rounded,
    )
