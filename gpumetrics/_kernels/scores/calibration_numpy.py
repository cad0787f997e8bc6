"""Sums by bin, without the portable bodies' temporaries and searches."""

import math
from collections.abc import Iterable

import numpy as np

from gpumetrics._arrays.libraries import HostArray


def sum_in_bins(
    chance: HostArray,
    complement: HostArray,
    outcome: HostArray,
    weights: HostArray | None,
    groups: HostArray | None,
    shape: tuple[int, ...],
    nudge: float,
) -> HostArray:
    """In one allocation, for the reason that terms_numpy.py gives."""
    work, n_bins = np.empty((4, *chance.shape)), shape[-3]
    nudged, edge, spare, cells = work[0], work[1], work[2], work[3].view(np.int64)
    np.multiply(chance, nudge, out=nudged)
    np.floor(np.add(np.multiply(nudged, n_bins, out=edge), 0.5, out=edge), out=edge)
    edge -= nudged <= np.multiply(edge, 1 / n_bins, out=spare)
    cells[...] = edge.clip(0, n_bins - 1, out=edge)
    if groups is not None:
        cells += np.multiply(groups, n_bins, out=spare.view(np.int64), dtype=np.int64)
    cells += cells
    cells += outcome
    sums = np.empty((math.prod(shape[:-1]), 2))
    for column, each in enumerate((chance, complement)):
        amounts = each if weights is None else np.multiply(each, weights, out=spare)
        sums[:, column] = np.bincount(cells.ravel(), amounts.ravel(), len(sums))
    return sums.reshape(shape)


def sum_between(
    rising: HostArray, edges: HostArray, amounts: Iterable[HostArray]
) -> list[HostArray]:
    """By slices, since the samples of a bin are adjacent."""
    bounds = np.concat([[0], rising.searchsorted(edges, "right"), [len(rising)]])
    filled = np.flatnonzero(np.diff(bounds))  # `reduceat` takes no empty slice
    sums = (np.add.reduceat(each, bounds[filled]) for each in amounts)
    return [np.bincount(filled, each, len(edges) + 1) for each in sums]
