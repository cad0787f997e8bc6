"""Each cluster's size, centroid and sum of squares."""

from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, copy_beside, namespace
from gpumetrics._geometry.distances.centroids import centroid_distances, shifted_sums
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._geometry.distances.points import (
    nonzero_or_one,
    scaled_rows,
    squared_norms,
    take_rows,
)

# How much of a sum of squares about the anchor may cancel before it is taken again.
_CANCELLATION = 256


class ClusterMoments(NamedTuple):
    """Float64 arrays beside the data. A centroid is its anchor plus its offset."""

    sizes: Array  # (k,); zero, like the rest, for a cluster that a part of the data lacks
    anchors: Array  # (k, d)
    offsets: Array  # (k, d)
    squares: Array  # (k,): of the distances to the centroid

    def part(self, clusters: slice) -> "ClusterMoments":
        return ClusterMoments(*(field[clusters, ...] for field in self))

    def merge(self, other: "ClusterMoments") -> "ClusterMoments":
        """The moments of both sets of points, whose clusters are numbered alike."""
        xp, sizes = namespace(self.sizes), self.sizes + other.sizes
        anchors = xp.where((self.sizes >= other.sizes)[:, None], self.anchors, other.anchors)
        mine, theirs = (part.anchors - anchors + part.offsets for part in (self, other))
        my_share, their_share = (part.sizes / nonzero_or_one(sizes) for part in (self, other))
        offsets = mine * my_share[:, None] + theirs * their_share[:, None]
        apart = squared_norms((theirs - mine) * xp.sqrt(self.sizes * their_share)[:, None])
        return ClusterMoments(sizes, anchors, offsets, self.squares + other.squares + apart)

    def squared_distance_sums(self, points: Array, residuals: Array = None) -> Array:
        """(k, points): each float64 point's sum of squared distances to each cluster's members."""
        to_centroids = centroid_distances(points, residuals, self.anchors, self.offsets)
        return self.sizes[:, None] * to_centroids + self.squares[:, None]


def cluster_moments(points: Array, partition: Partition) -> ClusterMoments:
    """One pass, unless an anchor is an outlier. NaN, infinity and overflow show in `squares`."""
    xp = namespace(points)
    with np.errstate(all="ignore"):
        moments = _about(
            scaled_rows(points, partition.members(), 1.0, "float64"), points, partition
        )
        cancelled = moments.sizes * squared_norms(moments.offsets)
        # Not `any`, for which CuPy takes seconds to compile a reduction.
        if float(xp.max(cancelled - _CANCELLATION * moments.squares)) > 0:
            return _about(moments.anchors + moments.offsets, points, partition)
    return moments


def refined_moments(points: Array, residuals: Array, partition: Partition) -> ClusterMoments:
    """The moments of float64 `points + residuals`, a sum that float64 could not hold."""
    anchors = take_rows(points, partition.members())
    local = cluster_moments((points - take_rows(anchors, partition.codes)) + residuals, partition)
    return local._replace(anchors=anchors, offsets=local.anchors + local.offsets)


def _about(anchors: Array, points: Array, partition: Partition) -> ClusterMoments:
    sizes = copy_beside(partition.sizes.astype(np.float64), anchors)
    sums, squares = shifted_sums(points, partition, anchors)
    offsets = sums / sizes[:, None]
    return ClusterMoments(sizes, anchors, offsets, squares - sizes * squared_norms(offsets))
