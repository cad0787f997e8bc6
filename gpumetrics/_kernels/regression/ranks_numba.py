"""Ranks from one sort, whatever the number of segments."""

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._kernels.shared.keys import falling_order
from gpumetrics._kernels.shared.keys_numpy import gather
from gpumetrics._runtime.jit import kernel
from gpumetrics._runtime.threads import parallel_map, split

_PER_THREAD = 1 << 18


def doubled_ranks(values: HostArray, segments: Array, n_segments: int) -> HostArray:
    order, is_new = falling_order(values)
    ranks = np.empty(len(order))
    if segments is None:
        parts = split(len(order), at_least=_PER_THREAD)
        parallel_map(lambda part: _rank_runs(order, is_new, part.start, part.stop, ranks), parts)
    else:
        _rank_in_segments(order, is_new, gather(segments, order), n_segments, ranks)
    return ranks


@kernel
def _end_of_run(is_new: HostArray, start: int) -> int:
    end = start + 1
    while end < len(is_new) and not is_new[end]:
        end += 1
    return end


@kernel
def _rank_runs(
    order: HostArray, is_new: HostArray, start: int, stop: int, ranks: HostArray
) -> None:
    """Those that begin from `start` to `stop`."""
    while start < stop and not is_new[start]:
        start += 1
    while start < stop:
        end = _end_of_run(is_new, start)
        for place in range(start, end):
            ranks[np.uint64(order[place])] = start + end
        start = end


@kernel
def _rank_in_segments(
    order: HostArray, is_new: HostArray, segments: HostArray, n_segments: int, ranks: HostArray
) -> None:
    """`segments` is in the order of the sort. A run is counted before and after it is ranked."""
    counts, start = np.zeros(n_segments, np.int64), 0
    while start < len(order):
        end = _end_of_run(is_new, start)
        for place in range(start, end):
            counts[segments[place]] += 1
        for place in range(start, end):
            ranks[np.uint64(order[place])] = counts[segments[place]]
        for place in range(start, end):
            counts[segments[place]] += 1
        start = end
