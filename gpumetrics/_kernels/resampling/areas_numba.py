"""Resampled areas in two passes that have no branch to mispredict."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.steps import Areas, ratio
from gpumetrics._kernels.resampling.areas import Ranking, Side
from gpumetrics._runtime.jit import kernel, subroutine, summing_kernel


def resampled_areas(times: HostArray, ranking: Ranking, max_fpr: float | None) -> Any:
    if max_fpr is not None:
        return NotImplemented
    sums = np.empty((len(times), 4))
    _walk(times, *ranking, sums)
    positives, negatives, roc, precision = sums.T
    return Areas(positives, negatives, ratio(roc, negatives), ratio(precision, positives))


@kernel
def _walk(times: HostArray, positive: Side, negative: Side, sums: HostArray) -> None:
    true, false = np.zeros(len(positive.rows) + 1), np.zeros(len(negative.rows) + 1)
    for replicate in range(len(times)):
        _accumulate(times[replicate], positive.rows, positive.weights, true)
        _accumulate(times[replicate], negative.rows, negative.weights, false)
        roc, precision = _add_terms(true, positive.edges, false, negative.edges)
        sums[replicate] = true[-1], false[-1], roc, precision


@subroutine
def _accumulate(
    times: HostArray, rows: HostArray, weights: HostArray | None, running: HostArray
) -> None:
    total = 0.0
    for i in range(len(rows)):
        total += times[np.uint64(rows[i])] * (1.0 if weights is None else weights[i])
        running[i + 1] = total


@summing_kernel
def _add_terms(
    true: HostArray, true_edges: HostArray, false: HostArray, false_edges: HostArray
) -> tuple[float, float]:
    """The sums of `step_areas`, from the running weights of the positives and the negatives."""
    roc = precision = tp_above = fp_above = 0.0
    half_share = 0.5 / true[-1] if true[-1] else 0.0
    for step in range(1, len(true_edges)):
        tp, fp = true[np.uint64(true_edges[step])], false[np.uint64(false_edges[step])]
        roc += (fp - fp_above) * ((tp + tp_above) * half_share)
        precision += (tp - tp_above) * (tp / (tp + fp) if tp else 0.0)
        tp_above, fp_above = tp, fp
    return roc, precision
