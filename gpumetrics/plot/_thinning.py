"""From any number of samples on a device to as many as a picture can show, on the host."""

from collections.abc import Callable, Sequence

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, namespace, to_numpy
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._runtime.threads import even_slices
from gpumetrics._state.samples import chunk_elements

MAX_POINTS = 5000
_FEWEST_OF_A_CLUSTER = 20

# Some rows' float64 coordinates, one array per axis. Taking rows in turn bounds the scratch.
Coordinates = Callable[[slice], Sequence[Array]]


def thin_curve(x: Array, y: Array) -> tuple[HostArray, HostArray]:
    """The vertices on either side of evenly spaced places along the path, so long steps stay."""
    xp, count = namespace(x), x.shape[0]
    if count <= MAX_POINTS:
        return to_numpy(x), to_numpy(y)
    travelled = xp.cumulative_sum(xp.abs(x[1:] - x[:-1]) + xp.abs(y[1:] - y[:-1]))
    marks = travelled[-1] * copy_beside(np.linspace(0, 1, MAX_POINTS // 2 - 1), x)
    segments = np.minimum(to_numpy(xp.searchsorted(travelled, marks)), count - 2)
    kept = copy_beside(np.unique([0, *segments, *(segments + 1), count - 1]), x)
    return to_numpy(xp.take(x, kept)), to_numpy(xp.take(y, kept))


def _chunks(column: Array) -> list[slice]:
    return even_slices(column.shape[0], chunk_elements(column))


def bin_edges(coordinates: Coordinates, column: Array, bins: int) -> HostArray:
    """Equal bins that cover every axis. `column` has one entry per row."""
    xp = namespace(column)
    ends = [
        float(end(values))
        for rows in _chunks(column)
        for values in coordinates(rows)
        for end in (xp.min, xp.max)
    ]
    low, high = min(ends), max(ends)
    margin = 0 if low < high else abs(low) / 2 or 0.5
    return np.linspace(low - margin, high + margin, bins + 1)


def histogram(
    coordinates: Coordinates, column: Array, edges: HostArray, weights: Array = None
) -> HostArray:
    """The count or weight in each bin, flat, with the same `edges` on every axis."""
    xp, bins = namespace(column), len(edges) - 1
    low, span = float(edges[0]), float(edges[-1] - edges[0])
    totals: Array = 0
    for rows in _chunks(column):
        cells: Array = 0
        axes = coordinates(rows)
        for values in axes:
            index = xp.astype((values - low) / span * bins, xp.int64)
            cells = cells * bins + index - xp.astype(index == bins, xp.int64)
        addends = None if weights is None else weights[rows]
        totals = totals + scatter_add(cells, addends, bins ** len(axes))
    return to_numpy(totals)


def share_out(partition: Partition) -> tuple[HostArray, HostArray, HostArray]:
    """About MAX_POINTS among the clusters, by size but enough to show a small one.

    Returns each cluster's quota, and each point's cluster and its number within that.
    """
    sizes = partition.sizes
    fewest = np.clip(MAX_POINTS // len(sizes), 2, _FEWEST_OF_A_CLUSTER)
    quotas = np.minimum(sizes, np.maximum(sizes * MAX_POINTS // partition.n_rows, fewest))
    codes = np.repeat(np.arange(len(sizes)), quotas)
    return quotas, codes, np.arange(len(codes)) - (np.cumsum(quotas) - quotas)[codes]
