"""Kendall's tau-b of each output."""

import dataclasses
import math

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.regression.pair_counts import count_pairs
from gpumetrics._statistics.per_output import PerOutput


@dataclasses.dataclass(frozen=True)
class KendallTau(PerOutput):
    """NaN if either side is constant. Takes no weights."""

    name = "kendall_tau"
    reads_only_order = True
    cost = 80

    def of_output(self, true: Array, pred: Array, weights: Array | None) -> float:
        pairs = count_pairs(true, pred)
        excess, scale = pairs.concordant - pairs.discordant, pairs.untied_true * pairs.untied_pred
        # A quotient of Python's integers is rounded once, so the result never passes 1.
        return math.copysign(math.sqrt(excess**2 / scale), excess) if scale else math.nan
