"""Steps from a radix sort, and their weights in one pass."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.steps import Steps, Weights
from gpumetrics._kernels.shared.keys_numba import falling_order, gather
from gpumetrics._runtime.jit import lean_kernel


def sort_into_steps(scores: HostArray, segments: HostArray | None = None) -> Any:
    if segments is not None:
        return NotImplemented
    order, is_new = falling_order(scores)
    index, leaders = np.empty_like(order), np.empty(np.count_nonzero(is_new), np.int64)
    _number_steps(order, is_new, index, leaders)
    return Steps(order, index, leaders)


def weigh_steps(sides: HostArray, weights: HostArray | None, steps: Steps) -> Weights:
    sums = Weights(np.zeros(len(steps.leaders)), np.zeros(len(steps.leaders)))
    weights = None if weights is None else gather(weights, steps.order)
    _add_to_steps(gather(sides, steps.order), weights, steps.index, *sums)
    return sums


@lean_kernel
def _number_steps(
    order: HostArray, is_new: HostArray, index: HostArray, leaders: HostArray
) -> None:
    """From the last sample back, so that a step's first one is written last, with no branch."""
    step = len(leaders) - 1
    for i in range(len(order) - 1, -1, -1):
        index[i], leaders[step] = step, order[i]
        step -= is_new[i]


@lean_kernel
def _add_to_steps(
    sides: HostArray,
    weights: HostArray | None,
    index: HostArray,
    positive: HostArray,
    negative: HostArray,
) -> None:
    for i in range(len(sides)):
        weight = 1.0 if weights is None else weights[i]
        positive[index[i]] += weight * (sides[i] == 1)
        negative[index[i]] += weight * (sides[i] == 0)
