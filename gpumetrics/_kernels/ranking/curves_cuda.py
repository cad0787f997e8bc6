"""A curve from one sort and one scan."""

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.ranking.curves import Curve
from gpumetrics._kernels.ranking.steps import Weights
from gpumetrics._kernels.shared.scans_cuda import accumulate, nonzero_indices
from gpumetrics._kernels.shared.sorted_samples_cuda import sort_samples
from gpumetrics._runtime.launcher import Kernel, blocks_for
from gpumetrics._state.samples import Samples

_MARK_STEP_ENDS = Kernel("_kernels/ranking/curves.cu", "mark_step_ends")
_READ_STEPS = Kernel("_kernels/ranking/curves.cu", "read_steps")
_MARK_CORNERS = Kernel("_kernels/ranking/curves.cu", "mark_corners")


def trace_curve(ranking: Samples) -> Curve:
    scores, size = ranking.pred[:, 0, 0], len(ranking.pred)
    order, keys, _, sums = sort_samples(ranking)
    accumulate(sums, keys)
    is_end = cupy.empty(size, cupy.bool_)
    _MARK_STEP_ENDS(blocks_for(size), keys, sums, size, is_end)
    del keys  # its memory serves the indices
    ends = nonzero_indices(is_end)
    thresholds = cupy.empty(len(ends), scores.dtype)
    steps = cupy.empty((2, len(ends)), cupy.float64)
    _READ_STEPS(
        blocks_for(len(ends)),
        *(ends, len(ends), order, sums, size),
        *(scores, scores.itemsize, thresholds.view(cupy.uint8), steps),
    )
    return Curve(thresholds, Weights(*steps))


def corners(positive: Array, negative: Array) -> Array:
    is_corner = cupy.empty(len(positive) + 1, cupy.bool_)
    _MARK_CORNERS(blocks_for(len(is_corner)), positive, negative, len(positive), is_corner)
    return is_corner
