"""As areas_numpy.py, with the terms of a block added up in one compiled loop."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.areas_numpy import SortedBlock, find_areas, sum_terms
from gpumetrics._runtime.jit import lean_kernel
from gpumetrics._state.samples import Samples

# Samples per step, on average. NumPy sums longer ties faster, and its pairwise sums do not drift.
_LONGEST_STEPS = 8


def rank_areas(rankings: Samples, max_fpr: float | None) -> Any:
    return find_areas(rankings, None, _sum_terms) if max_fpr is None else NotImplemented


def _sum_terms(block: SortedBlock, above: HostArray, totals: HostArray) -> HostArray:
    if len(block.is_new) > _LONGEST_STEPS * np.count_nonzero(block.is_new):
        return sum_terms(block, above, totals)
    sums = np.empty(above.shape)
    bounds = np.append(block.starts, len(block.is_new))
    _walk(*block[:3], bounds, above[0].copy(), above[1].copy(), totals[0].copy(), sums)
    return sums


@lean_kernel
def _walk(
    is_new: HostArray,
    is_positive: HostArray,
    weights: HostArray | None,
    bounds: HostArray,
    tp_above: HostArray,
    fp_above: HostArray,
    positives: HostArray,
    sums: HostArray,
) -> None:
    """The sums of `area_terms`. Within a step they are 0, which spares a branch on each tie."""
    for segment in range(len(bounds) - 1):
        start, stop = bounds[segment], bounds[segment + 1]
        whole = positives[segment] if positives[segment] else np.inf
        tp = fp = tp_before = fp_before = roc = precision = 0.0
        for i in range(start, stop):
            weight = 1.0 if weights is None else weights[np.uint64(i)]
            tp += weight * is_positive[np.uint64(i)]
            fp += weight * (not is_positive[np.uint64(i)])
            ends_step = is_new[np.uint64(min(i + 1, stop - 1))] | (i + 1 == stop)
            rise, width = (tp - tp_before) * ends_step, (fp - fp_before) * ends_step
            tp_before, fp_before = tp_before + rise, fp_before + width
            true = tp_above[segment] + tp
            passed = true + (fp_above[segment] + fp)
            roc += width * ((true - rise * 0.5) / whole)
            precision += rise * (true / passed if passed else 0.0)
        sums[0, segment], sums[1, segment] = roc, precision
