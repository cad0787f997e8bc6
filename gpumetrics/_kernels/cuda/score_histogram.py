"""Checks a batch and adds it to the histogram in one launch."""

from gpumetrics._kernels.cuda.kept_scores import team_size
from gpumetrics._kernels.cuda.launcher import Kernel, blocks_for
from gpumetrics._kernels.faults import Faults
from gpumetrics._kernels.kept_scores import ScoreRules
from gpumetrics._kernels.log_odds import fixed_point_unit
from gpumetrics._kernels.samples import Samples
from gpumetrics._kernels.score_histogram import Binning, Histogram

_ADD_TO_HISTOGRAM = Kernel("score_histogram.cu", "add_to_histogram")


def add_to_histogram(
    samples: Samples,
    histogram: Histogram,
    binning: Binning,
    rules: ScoreRules,
    faults: Faults,
    *,
    logits: bool,
) -> Histogram:
    team, classes = team_size(samples), samples.pred.shape[1]
    columns, _, bins = histogram.weights.shape
    _ADD_TO_HISTOGRAM(
        blocks_for(samples.true.size * team),
        samples,
        team,
        *rules,
        faults,
        *(binning.bits, binning.lowest, binning.lowest_gap, binning.highest),
        *(binning.zero, binning.one, binning.exact_below(samples.pred)),
        fixed_point_unit(classes) if logits and classes > 1 else 0,
        columns,
        bins,
        *histogram,
    )
    return histogram
