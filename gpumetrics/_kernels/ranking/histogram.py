"""Scores counted in bins that need no range or thresholds, and so merge exactly."""

import dataclasses
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, is_floating, namespace
from gpumetrics._kernels.ranking.log_odds import log_odds, reduce_other_classes
from gpumetrics._kernels.rows.keep import Kept, ScoreRules, keep_rows
from gpumetrics._kernels.shared.keys import as_float64, bits_of
from gpumetrics._kernels.shared.scatter import Additions
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless
from gpumetrics._state.steps import Step, Write

FRACTION_BITS, EXPONENT_BIAS = 52, 1023  # of float64


class Binning(NamedTuple):
    """A score's bin is the sign, exponent and leading `bits` of its float64 value.

    From 1/2 to 1 they are those of `1 - score` instead. Bins then follow log(p) below 1/2 and
    -log(1 - p) above, so they are about evenly spaced in a probability's log-odds. The order of
    all numbers is kept, so nothing depends on whether the scores are probabilities.
    """

    bits: int
    lowest: int  # magnitudes below 2**lowest share the bin of 0
    highest: int  # magnitudes from 2**highest up share the last bin

    @property
    def lowest_gap(self) -> int:
        """`lowest` for the distance below 1, which in float64 is 0 or at least 2**-53."""
        return max(self.lowest, -53)

    def level(self, exponent: int, lowest: int) -> int:
        """How many bins 2**exponent lies above 0."""
        return ((exponent - lowest) << self.bits) + 1

    @property
    def zero(self) -> int:
        """The bin of 0. Bins rise with the score."""
        return self.level(self.highest, self.lowest)

    @property
    def one(self) -> int:
        return self.zero + self.level(-1, self.lowest) + self.level(-1, self.lowest_gap)

    @property
    def size(self) -> int:
        return self.one + self.level(self.highest, 0)

    def exact_below(self, scores: Array) -> float:
        """Greater magnitudes are clipped, or are integers that float64 may have rounded."""
        return 2.0 ** (self.highest if is_floating(scores) else min(self.highest, 53))


@dataclasses.dataclass(eq=False)
class Histogram(Record):
    # (columns, 2, bins) float64, exact for counts: of the negatives, then of the positives
    weights: Array = stored("weights")
    # (1,) int64: the scores that are not the one value that their bin stands for
    rounded: Array = stored("rounded")


@primitive(
    numba="histogram_numba", cuda="histogram_cuda", gain=Gain(nanoseconds=25, compile_seconds=1)
)
def histogram_adder(
    samples: Samples,
    histogram: Histogram,
    binning: Binning,
    rules: ScoreRules,
    faults: Faults,
    *,
    logits: bool,
) -> Step:
    """With class scores, the label names the positive column, and `logits` count by their log-odds.

    Otherwise it is the side, and a histogram of several columns has one per entry of a row.
    """

    def add(samples: Samples) -> list[Write]:
        kept = keep_rows(samples, rules, faults, copy=False)
        return _additions(kept, histogram, binning, logits)

    return add


def _additions(samples: Kept, histogram: Histogram, binning: Binning, logits: bool) -> list[Write]:
    labels, scores, weights = samples[:3]
    xp, (width, _, bins) = namespace(scores), histogram.weights.shape
    has_classes = scores.shape[1] > 1
    columns = xp.arange(width, dtype=xp.int64, device=device_of(scores))
    scores, rows = xp.reshape(scores, (-1, width)), scores.shape[0] // (1 if has_classes else width)
    shape = (rows, 1 if has_classes else width)
    labels = xp.reshape(labels, shape)
    table, rounded = Additions(histogram, "weights"), xp.zeros_like(histogram.rounded)
    for start in range(0, rows, height := max(1, chunk_elements(scores) // width)):
        part = slice(start, min(start + height, rows))
        values, codes = scores[part, :], xp.astype(labels[part, :], xp.int64)
        if has_classes and logits:
            values = log_odds(values, reduce_other_classes(values))
        found, is_rounded = _find_bins(values, binning)
        kept = xp.broadcast_to(codes >= 0, found.shape)
        sides = xp.astype(codes == (columns if has_classes else 1), xp.int64)
        amounts = xp.astype(kept, xp.float64)
        if weights is not None:
            amounts = amounts * xp.reshape(weights, shape)[part, :]
        table.add(zero_unless(kept, (2 * columns + sides) * bins + found), amounts)
        rounded += xp.sum(xp.astype(is_rounded & kept, xp.int64))
    return [*table.writes(), histogram.adding("rounded", rounded)]


@np.errstate(invalid="ignore")  # a dropped score may be NaN
def _find_bins(scores: Array, binning: Binning) -> tuple[Array, Array]:
    """Each score's bin, and whether it lost anything on the way."""
    xp, values = namespace(scores), as_float64(scores)
    is_near_one = (values >= 0.5) & (values <= 1)
    magnitudes = xp.where(is_near_one, 1 - values, xp.abs(values))
    bits, shift = bits_of(magnitudes), FRACTION_BITS - binning.bits
    leading = bits >> shift

    def levels_above(lowest: int) -> Array:
        levels = leading - (((EXPONENT_BIAS + lowest) << binning.bits) - 1)
        return xp.clip(levels, 0, binning.level(binning.highest, lowest))

    levels = levels_above(binning.lowest)
    bins = binning.zero + xp.where(values < 0, -levels, levels)
    bins = xp.where(values > 1, binning.one - 1 + levels_above(0), bins)
    bins = xp.where(is_near_one, binning.one - levels_above(binning.lowest_gap), bins)
    is_clipped = ((levels == 0) & (bits != 0)) | (magnitudes >= binning.exact_below(scores))
    return bins, is_clipped | (leading << shift != bits)
