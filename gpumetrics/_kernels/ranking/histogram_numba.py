"""Log-odds, bins and counts in one pass over scores that have been checked."""

from collections.abc import Iterator

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.histogram import EXPONENT_BIAS, FRACTION_BITS, Binning, Histogram
from gpumetrics._kernels.ranking.log_odds import fixed_point_unit
from gpumetrics._kernels.ranking.log_odds_numba import to_log_odds
from gpumetrics._kernels.rows.keep import ScoreRules, keep_rows
from gpumetrics._runtime.jit import kernel
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples, chunk_elements
from gpumetrics._state.steps import Step, Write, commit


def histogram_adder(
    samples: Samples,
    histogram: Histogram,
    binning: Binning,
    rules: ScoreRules,
    faults: Faults,
    *,
    logits: bool,
) -> Step:
    table, width = histogram.weights, len(histogram.weights)
    has_classes, exact_below = samples.pred.shape[1] > 1, binning.exact_below(samples.pred)
    layout = (*binning, binning.lowest_gap, binning.zero, binning.one)
    # Whole rows, so that an entry's place in its chunk tells its column.
    length = max(1, chunk_elements(samples.pred) // width) * (1 if has_classes else width)

    def counts(samples: Samples, target: Histogram) -> Iterator[Write]:
        labels, scores, weights = keep_rows(samples, rules, faults, copy=False)[:3]
        for start in range(0, len(scores), length):
            part = slice(start, start + length)
            values = scores[part].astype(np.float64, order="C")
            codes = labels[part, 0].astype(np.int64)
            amounts = np.ones(len(codes)) if weights is None else weights[part].copy()
            if has_classes and logits:
                to_log_odds(values, fixed_point_unit(width))
            yield (
                _count,
                values,
                codes,
                amounts,
                layout,
                exact_below,
                target.weights,
                target.rounded,
            )

    def add(samples: Samples) -> list[Write]:
        if samples.pred.size < table.size:
            return list(counts(samples, histogram))
        own = histogram.map(np.zeros_like)  # takes less memory than the writes would
        commit(counts(samples, own))
        return [histogram.adding("weights", own.weights), histogram.adding("rounded", own.rounded)]

    # Compiled now, since a write may run no Python.
    no_rows = np.empty((0, 1)), np.empty(0, np.int64), np.empty(0)
    _count(*no_rows, layout, exact_below, table, histogram.rounded)
    return add


@kernel
def _count(
    scores: HostArray,
    codes: HostArray,
    weights: HostArray,
    layout: tuple[int, ...],
    exact_below: float,
    table: HostArray,
    all_rounded: HostArray,
) -> None:
    rounded, has_classes = 0, scores.shape[1] > 1
    for i in range(len(scores)):
        if codes[i] < 0:
            continue
        for c in range(scores.shape[1]):
            column, side = (c, int(codes[i] == c)) if has_classes else (i % len(table), codes[i])
            found, is_rounded = _find_bin(scores[i, c], layout, exact_below)
            table[column, side, found] += weights[i]
            rounded += is_rounded
    all_rounded[0] += rounded


@kernel
def _find_bin(score: float, layout: tuple[int, ...], exact_below: float) -> tuple[int, bool]:
    bits, lowest, highest, lowest_gap, zero, one = layout
    is_near_one, shift = 0.5 <= score <= 1, FRACTION_BITS - bits
    magnitude = 1 - score if is_near_one else abs(score)
    all_bits = int(np.float64(magnitude).view(np.int64))
    leading = all_bits >> shift

    def levels_above(exponent: int) -> int:
        levels = leading - ((EXPONENT_BIAS + exponent) << bits) + 1
        return min(max(levels, 0), ((highest - exponent) << bits) + 1)

    levels = levels_above(lowest)
    is_clipped = (levels == 0 and all_bits != 0) or magnitude >= exact_below
    is_rounded = is_clipped or leading << shift != all_bits
    if is_near_one:
        return one - levels_above(lowest_gap), is_rounded
    if score > 1:
        return one - 1 + levels_above(0), is_rounded
    return zero - levels if score < 0 else zero + levels, is_rounded
