"""Taking off a bias that the resamples show.

A biased estimate lies one bias from the truth, and its resamples lie another from the estimate.
"""

import math

import numpy as np

from gpumetrics._analysis.bootstrap import Bootstrap, normal_below, normal_quantile
from gpumetrics._analysis.scoring import Model
from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._statistics.calibration import Bins

_NEGLIGIBLE = 0.1  # standard deviations
# A share has no bias of its own: a mean of them over classes has one only from absent classes.
_MEANS_OF_SHARES = (
    "balanced_accuracy_score",
    "false_negative_rate",
    "precision_score",
    "recall_score",
)
# Of a gap that is truly 0, a resample has twice the estimate's noise, and so √2 times its size.
_GAP_BIASES = math.sqrt(2) / (math.sqrt(2) - 1)


def shown_bias(values: HostArray, estimate: float) -> float:
    """The resamples' median less the estimate, or 0 if chance may have made it.

    The mean would take the skew of a ratio for bias.
    """
    below = float(np.mean(values < estimate) + np.mean(values <= estimate)) / 2
    error_of_median = math.sqrt(math.pi / 2 / len(values))
    if abs(normal_quantile(below)) <= max(_NEGLIGIBLE, 3 * error_of_median):
        return 0.0
    bias = float(np.quantile(values, 0.5, method="nearest")) - estimate
    return bias if math.isfinite(bias) else 0.0


def without_bias(model: Model, values: HostArray, bias: float) -> tuple[HostArray, HostArray]:
    """The resamples to read the lower end from, and the upper.

    They lack more small classes than the data does, and so overstate its bias. The end that is
    nearer the estimate allows for that.
    """
    least = 0.0 if model.request.name in _MEANS_OF_SHARES else 0.75
    shifts = (1 + least) * bias, 2 * bias
    return values - max(shifts), values - min(shifts)


def within_range(ends: tuple[float, float], values: HostArray) -> tuple[float, float]:
    """Metrics' ranges end at -1, 0 or 1, so an end crosses one of those only if a resample does."""
    limits = -1.0, 0.0, 1.0
    lowest = max((each for each in limits if each <= values.min()), default=-math.inf)
    highest = min((each for each in limits if each >= values.max()), default=math.inf)
    return min(max(ends[0], lowest), highest), max(min(ends[1], highest), lowest)


def is_gap(model: Model) -> bool:
    """Whether the value is the size of gaps, which noise of either sign widens."""
    return model.request.name in ("calibration_error", "ks_statistic")


def gap_of_noise(bootstrap: Bootstrap, values: HostArray, z: float, seed: int) -> float:
    """How large noise alone can make a gap that is truly 0."""
    (model,), (resampler,) = bootstrap.models, bootstrap.resamplers
    if not isinstance(whole := model.summary, Bins):
        return 2 * z * float(values.std())  # for KS, near the critical value of its test

    def noise(times: Array) -> Bins:
        bins: Bins = resampler.summarize(times)
        return bins._replace(excess=bins.excess - whole.excess)

    of_noise = bootstrap._replace(resamplers=[resampler._replace(summarize=noise)])
    return float(np.nanquantile(of_noise.replicates(len(values), seed), normal_below(z)))


def lowest_gap(low: float, values: HostArray, estimate: float) -> float:
    """Near 0 the resamples show only a part of the bias."""
    return max(low - _GAP_BIASES * max(float(values.mean()) - estimate, 0.0), 0.0)
