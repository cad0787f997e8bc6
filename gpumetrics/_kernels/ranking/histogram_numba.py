"""Each score's cell in one compiled pass."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.histogram import EXPONENT_BIAS, FRACTION_BITS, HistogramRules
from gpumetrics._kernels.ranking.log_odds import fixed_point_unit
from gpumetrics._kernels.ranking.log_odds_numba import to_log_odds
from gpumetrics._runtime.jit import lean_kernel, subroutine


def find_cells(
    scores: HostArray, labels: HostArray, weights: HostArray | None, rules: HistogramRules
) -> tuple[HostArray, HostArray, int]:
    binning, values = rules.binning, scores.astype(np.float64, order="C")
    if rules.checks.logits:
        to_log_odds(values, fixed_point_unit(rules.columns))
    cells, amounts = np.zeros(values.size, np.int64), np.zeros(values.size)
    rounded = _fill_cells(
        values,
        labels.astype(np.int64, order="C"),
        np.ones(len(values)) if weights is None else weights.copy(),
        (*binning, binning.lowest_gap, binning.zero, binning.one),
        binning.size,
        binning.exact_below(scores),
        cells,
        amounts,
    )
    return cells, amounts, rounded


@lean_kernel
def _fill_cells(
    scores: HostArray,
    labels: HostArray,
    weights: HostArray,
    layout: tuple[int, ...],
    bins: int,
    exact_below: float,
    cells: HostArray,
    amounts: HostArray,
) -> int:
    """Returns how many scores are rounded."""
    (rows, columns), rounded = scores.shape, 0
    has_classes = labels.shape[1] < columns
    for i in range(rows):
        for c in range(columns):
            label = labels[i, 0 if has_classes else c]
            if label >= 0:
                found, is_rounded = _find_bin(scores[i, c], layout, exact_below)
                side = label == (c if has_classes else 1)
                cells[i * columns + c] = (2 * c + side) * bins + found
                amounts[i * columns + c] = weights[i]
                rounded += is_rounded
    return rounded


@subroutine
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
