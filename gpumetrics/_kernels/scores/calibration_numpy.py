"""`sum_between` by slices, since the samples of a bin are adjacent."""

from collections.abc import Iterable

import numpy as np

from gpumetrics._arrays.libraries import HostArray


def sum_between(
    rising: HostArray, edges: HostArray, amounts: Iterable[HostArray]
) -> list[HostArray]:
    bounds = np.concat([[0], rising.searchsorted(edges, "right"), [len(rising)]])
    filled = np.flatnonzero(np.diff(bounds))  # `reduceat` takes no empty slice
    sums = (np.add.reduceat(each, bounds[filled]) for each in amounts)
    return [np.bincount(filled, each, len(edges) + 1) for each in sums]
