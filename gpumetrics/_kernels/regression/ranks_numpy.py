"""Ranks from the sorted order, in blocks on threads."""

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._kernels.shared.keys import falling_order
from gpumetrics._kernels.shared.keys_numpy import blocks_of_whole_runs
from gpumetrics._runtime.threads import parallel_map


def doubled_ranks(values: HostArray, segments: Array, n_segments: int) -> HostArray:
    order, is_new = falling_order(values, segments)
    ranks = np.empty(len(order))

    def fill(block: slice) -> None:
        own = np.arange(2.0 * block.start + 1, 2 * block.stop, 2)  # as if nothing were tied
        if len(repeats := np.flatnonzero(~is_new[block])):
            firsts = repeats[is_new[block][repeats - 1]] - 1
            lasts = repeats[np.diff(repeats, append=len(own) + 1) > 1]
            own[firsts] += lasts - firsts
            own[repeats] = np.repeat(own[firsts], lasts - firsts)
        ranks[order[block]] = own

    parallel_map(fill, blocks_of_whole_runs(is_new))
    return ranks
