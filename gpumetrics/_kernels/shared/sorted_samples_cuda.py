"""One stable sort of rankings with any weights, groups and scores."""

from typing import NamedTuple

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.shared.keys import bit_width
from gpumetrics._runtime.launcher import Kernel, blocks_for
from gpumetrics._state.samples import Samples

_MAKE_SORT_KEYS = Kernel("_kernels/shared/sorted_samples.cu", "make_sort_keys")
_GATHER_SORTED = Kernel("_kernels/shared/sorted_samples.cu", "gather_sorted")

_MOST_PACKED = 1 << 30  # positions that fit in a word beside a key and a side


class SortedSamples(NamedTuple):
    """By segment, then by falling score."""

    order: Array
    keys: Array
    segments: Array  # None if there is only one
    amounts: Array  # (2, 1 + size): from column 1 on, the positive and the negative weight


def sort_samples(rankings: Samples) -> SortedSamples:
    size, blocks = rankings.true.size, blocks_for(rankings.true.size)
    is_single = max(rankings.n_groups, 1) * rankings.true.shape[1] == 1
    is_narrow = bit_width(rankings.pred) <= 32
    is_packed = is_single and is_narrow and size <= _MOST_PACKED
    keys = cupy.empty(size, cupy.int64)
    major = None if is_single or is_narrow else cupy.empty(size, cupy.int32)
    _MAKE_SORT_KEYS(blocks, rankings, is_packed, keys, major)
    if is_packed:  # which spares two of the three scattered reads of each sample
        keys.sort()
        order, keys = keys, cupy.empty_like(keys)
    else:
        order = keys.argsort()
    if major is not None:
        order = order.take(major.take(order).argsort())
    segments = None if is_single else cupy.empty(size, cupy.int64)
    amounts = cupy.empty((2, 1 + size), cupy.float64)
    _GATHER_SORTED(blocks, rankings, is_packed, order, keys, segments, amounts)
    return SortedSamples(order, keys, segments, amounts)
