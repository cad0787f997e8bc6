"""Checks a batch and adds it to the histogram in one launch."""

from gpumetrics._kernels.ranking.histogram import Histogram, HistogramRules
from gpumetrics._kernels.ranking.log_odds import fixed_point_unit
from gpumetrics._kernels.shared.teams_cuda import team_size
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, commit

_ADD_TO_HISTOGRAM = Kernel("_kernels/ranking/histogram.cu", "add_to_histogram")


def count_scores(samples: Samples, rules: HistogramRules, faults: Faults) -> Histogram:
    histogram = Histogram.zeros(rules.columns, rules.binning, samples.pred)
    commit(histogram_adder(samples, rules, faults, histogram)(samples))
    return histogram


def histogram_adder(
    samples: Samples, rules: HistogramRules, faults: Faults, histogram: Histogram
) -> Step:
    team, binning = team_size(samples), rules.binning
    return bind_launch(
        _ADD_TO_HISTOGRAM,
        Grid(samples.true.shape[1] * team),
        samples,
        team,
        *rules.checks,
        faults,
        *(binning.bits, binning.lowest, binning.lowest_gap, binning.highest),
        *(binning.zero, binning.one, binning.exact_below(samples.pred)),
        fixed_point_unit(rules.columns) if rules.checks.logits else 0,
        rules.columns,
        binning.size,
        histogram.weights,
        histogram.rounded,
    )
