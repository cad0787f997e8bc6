"""Checks of a matrix of scores and its labels, in one launch each."""

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, to_numpy
from gpumetrics._kernels.shared.teams_cuda import team_size
from gpumetrics._runtime.launcher import Kernel, blocks_for
from gpumetrics._state.samples import Samples

_FIND_LARGEST_SUM_ERROR = Kernel("_kernels/ranking/columns.cu", "find_largest_sum_error")
_MARK_LABELS = Kernel("_kernels/ranking/columns.cu", "mark_labels")

_LABELS_PER_BLOCK = 1 << 14


def largest_sum_error(scores: Array, labels: Array) -> float:
    largest, team = cupy.zeros(1, cupy.uint64), team_size(Samples(None, scores))
    grid = blocks_for(len(scores) * team)
    _FIND_LARGEST_SUM_ERROR(grid, scores, labels, *scores.shape, team, largest)
    return float(to_numpy(largest).view(np.float64)[0])


def occurring_labels(labels: Array, n_classes: int) -> HostArray:
    occurs, grid = (
        cupy.zeros(n_classes, cupy.uint32),
        blocks_for(labels.size, per_block=_LABELS_PER_BLOCK),
    )
    _MARK_LABELS(grid, labels.reshape(-1), labels.size, occurs)
    return to_numpy(occurs) > 0
