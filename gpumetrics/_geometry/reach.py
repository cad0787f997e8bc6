"""All that a silhouette needs of a point's distances."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, copy_beside, device_of, namespace
from gpumetrics._geometry.distance_sweeps import Sums
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._state.samples import zero_unless


class Reach(NamedTuple):
    own: Array  # per point, the sum of its distances to its own cluster
    nearest: Array  # and the least of its mean distances to another


def own_and_nearest(sums: Array, codes: Array, sizes: Array) -> Reach:
    """From (clusters, rows) sums."""
    xp = namespace(sums)
    if sums.shape[0] == 1:  # the same, in fewer steps
        is_own, sums = codes == 0, sums[0, :]
        return Reach(xp.where(is_own, sums, 0.0), xp.where(is_own, math.inf, sums / sizes))
    if xp is np:  # the same, in fewer passes
        rows = np.flatnonzero((codes >= 0) & (codes < len(sums)))
        own, means, places = np.zeros(len(codes)), sums / sizes[:, None], (codes[rows], rows)
        own[rows], means[places] = sums[places], math.inf
        return Reach(own, means.min(axis=0))
    is_own = codes == xp.arange(sums.shape[0], device=device_of(sums))[:, None]
    means = xp.where(is_own, xp.full_like(sizes[:1], math.inf), sums / sizes[:, None])
    return Reach(xp.sum(zero_unless(is_own, sums), axis=0), xp.min(means, axis=0))


def reach_of_sweep(blocks: Iterable[Sums], partition: Partition) -> Reach:
    """Keeps two numbers per row as the blocks go by, and may overwrite the blocks."""
    codes, starts = partition.sorted_codes, partition.starts
    xp, sizes = namespace(codes), copy_beside(partition.sizes.astype(np.float64), codes)
    own: dict[int, Array] = {}
    nearest: dict[int, Array] = {}
    for rows, clusters, sums in blocks:
        if starts[clusters.start] < rows.stop and rows.start < starts[clusters.stop]:
            inside, outside = own_and_nearest(sums, codes[rows] - clusters.start, sizes[clusters])
            own[rows.start] = own.get(rows.start, 0) + inside
        else:
            sums /= sizes[clusters][:, None]
            outside = xp.min(sums, axis=0)
        nearest[rows.start] = xp.minimum(nearest.get(rows.start, outside), outside)
    return Reach(*(xp.concat([parts[row] for row in sorted(parts)]) for parts in (own, nearest)))
