"""Scores counted in bins that need no range or thresholds, and so merge exactly."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    device_of,
    is_floating,
    is_host_array,
    namespace,
    size_of,
)
from gpumetrics._arrays.scatter import add_at
from gpumetrics._kernels.ranking.log_odds import log_odds, reduce_other_classes
from gpumetrics._kernels.rows.keep import ScoreRules, keep_rows
from gpumetrics._kernels.shared.keys import as_float64, bits_of
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless
from gpumetrics._state.steps import Step, Write

FRACTION_BITS, EXPONENT_BIAS = 52, 1023  # of float64


class ScoreBins(NamedTuple):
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

    @staticmethod
    def zeros(columns: int, binning: ScoreBins, beside: Array) -> "Histogram":
        xp, device = namespace(beside), device_of(beside)
        weights = xp.zeros((columns, 2, binning.size), dtype=xp.float64, device=device)
        return Histogram(weights, xp.zeros(1, dtype=xp.int64, device=device))


class HistogramRules(NamedTuple):
    """With class scores, a label names the positive column.

    Otherwise it is the side, and a histogram of several columns has one per entry of a row.
    """

    columns: int
    binning: ScoreBins
    checks: ScoreRules  # with its `logits`, class scores count by their log-odds


@primitive(cuda="histogram_cuda")
def count_scores(samples: Samples, rules: HistogramRules, faults: Faults) -> Histogram:
    histogram = Histogram.zeros(rules.columns, rules.binning, samples.pred)
    for cells, amounts, rounded in _additions(samples, rules, faults):
        histogram.weights = add_at(histogram.weights, cells, amounts)
        histogram.rounded += rounded
    return histogram


@primitive(cuda="histogram_cuda")
def histogram_adder(
    samples: Samples, rules: HistogramRules, faults: Faults, histogram: Histogram
) -> Step:
    """On the host, a batch that is smaller than the table touches only its own cells."""
    add_whole_table = histogram.adder(lambda batch: count_scores(batch, rules, faults))
    if not is_host_array(table := histogram.weights):
        return add_whole_table
    flat = table.reshape(-1, copy=False)

    def add(batch: Samples) -> list[Write]:
        if batch.pred.size >= flat.size:
            return add_whole_table(batch)
        writes: list[Write] = []
        for cells, amounts, rounded in _additions(batch, rules, faults):
            writes += [(np.add.at, flat, cells, amounts), histogram.adding("rounded", rounded)]
        return writes

    return add


def _additions(
    samples: Samples, rules: HistogramRules, faults: Faults
) -> Iterator[tuple[Array, Array, Array]]:
    """What `find_cells` gives for each chunk of the checked samples."""
    is_matrix = rules.columns > samples.pred.shape[1]
    kept = keep_rows(samples, rules.checks, faults, matrix=is_matrix, copy=False)
    find, rows = find_cells.for_work(size_of(kept.pred)), kept.pred.shape[0]
    for start in range(0, rows, height := max(1, chunk_elements(kept.pred) // rules.columns)):
        part = slice(start, min(start + height, rows))
        weights = None if kept.weights is None else kept.weights[part]
        yield find(kept.pred[part, :], kept.true[part, :], weights, rules)


@primitive(numba="histogram_numba", gain=Gain(nanoseconds=12, compile_seconds=1))
def find_cells(
    scores: Array, labels: Array, weights: Array, rules: HistogramRules
) -> tuple[Array, Array, Array]:
    """Each score's flat index in the table, its weight (0 if dropped), and how many are rounded."""
    xp = namespace(scores)
    labels = xp.astype(labels, xp.int64)
    columns = xp.arange(rules.columns, dtype=xp.int64, device=device_of(scores))
    if rules.checks.logits:
        scores = log_odds(scores, reduce_other_classes(scores))
    bins, is_rounded = _find_bins(scores, rules.binning)
    kept = xp.broadcast_to(labels >= 0, bins.shape)
    sides = xp.astype(labels == (columns if labels.shape[1] < rules.columns else 1), xp.int64)
    cells = zero_unless(kept, (2 * columns + sides) * rules.binning.size + bins)
    amounts = xp.astype(kept, xp.float64)
    amounts = amounts if weights is None else amounts * weights[:, None]
    rounded = xp.sum(xp.astype(is_rounded & kept, xp.int64))
    return xp.reshape(cells, (-1,)), xp.reshape(amounts, (-1,)), rounded


@np.errstate(invalid="ignore")  # a dropped score may be NaN
def _find_bins(scores: Array, binning: ScoreBins) -> tuple[Array, Array]:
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
