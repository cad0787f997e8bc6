"""Ranks from the rankings' sort, and one launch that finds the ties."""

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.shared.sorted_samples_cuda import sort_samples
from gpumetrics._runtime.launcher import Kernel, blocks_for
from gpumetrics._state.samples import Samples

_RANK_SORTED = Kernel("_kernels/regression/ranks.cu", "rank_sorted")


def doubled_ranks(values: Array, segments: Array, n_segments: int) -> Array:
    size = len(values)
    sides = cupy.broadcast_to(cupy.zeros(1, cupy.int8), (size, 1))
    ranking = Samples(sides, values[:, None, None])
    if segments is not None:
        ranking = ranking._replace(groups=segments[:, None], n_groups=n_segments)
    order, keys, segments = sort_samples(ranking)[:3]
    ranks = cupy.empty(size, cupy.float64)
    _RANK_SORTED(blocks_for(size), order, keys, segments, size, ranks)
    return ranks
