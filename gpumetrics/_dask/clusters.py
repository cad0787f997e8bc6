"""Passes over blocks of points and their cluster labels."""

import contextlib
import functools
import operator
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.context import HOST
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    dtype_name,
    to_numpy,
)
from gpumetrics._dask.blocks import Blocks, over_blocks
from gpumetrics._geometry.cluster_moments import ClusterMoments, cluster_moments
from gpumetrics._geometry.distances.centroids import radius_sums
from gpumetrics._geometry.distances.partition import Partition, every_row
from gpumetrics._geometry.distances.points import Extent, scaled_rows, take_rows
from gpumetrics._geometry.inputs import (
    find_partition,
    finite_extent,
    is_clustered,
    no_samples,
    read_cluster_labels,
    read_points,
    rows_of,
)
from gpumetrics._inputs.labels import positions, unite_classes
from gpumetrics._runtime.limits import Limits, limits_for


class PointBlock(NamedTuple):
    points: Array
    partition: Partition  # of the clusters that this block has
    classes: HostArray

    def scaled(self, scale: float) -> Array:
        return scaled_rows(self.points, every_row(self.points), scale, "float64")


@contextlib.contextmanager
def point_block(
    X: Any, labels: Any, drawn: HostArray | None = None, *, on_host: bool = False
) -> Iterator[PointBlock]:
    """The block, inside the context of its device. `drawn` selects rows."""
    points = read_points(X)
    labeling = read_cluster_labels(labels, points.shape[0])
    with HOST if on_host else choose_device([points, labeling.values]) as context:
        points, values = context.take(points), context.take(labeling.values)
        if drawn is not None:
            points, values = (take_rows(each, context.take(drawn)) for each in (points, values))
        yield PointBlock(points, *find_partition(labeling.holding(values)))


def clustered(blocks: Blocks, noise_label: Hashable) -> Blocks:
    """The blocks without their noise."""
    if noise_label is None:
        return blocks
    return blocks.narrowed(functools.partial(_without_noise, noise_label=noise_label))


def _without_noise(X: Any, labels: Any, noise_label: Hashable) -> tuple[Any, Any]:
    kept = np.flatnonzero(is_clustered(read_cluster_labels(labels, len(labels)), noise_label))
    return rows_of(X, kept), rows_of(labels, kept)


def spread(values: HostArray, own: HostArray, classes: HostArray) -> HostArray:
    """Rows for the clusters `own` as rows for all `classes`, with zeros for the others."""
    table = np.zeros((len(classes), *values.shape[1:]), values.dtype)
    table[positions(classes, own)] = values
    return table


class Census(NamedTuple):
    """The clusters and magnitudes of all blocks, which a first pass finds for the later ones."""

    classes: HostArray
    sizes: HostArray
    extent: Extent
    dtype: str
    limits: Limits

    @property
    def n_clusters(self) -> int:
        return len(self.classes)

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    def merge(self, other: "Census") -> "Census":
        classes = unite_classes(self.classes, other.classes)
        mine, theirs = (spread(part.sizes, part.classes, classes) for part in (self, other))
        largest, smallest = zip(self.extent, other.extent, strict=True)
        dtype = self.dtype if self.dtype == other.dtype else "float64"
        return Census(
            classes, mine + theirs, Extent(max(largest), min(smallest)), dtype, self.limits
        )


def take_census(blocks: Blocks, drawn: list[HostArray] | None = None) -> Census:
    """Of all rows, or of those `drawn` from each block. Refuses bad values."""
    census = blocks.reduce("census", _census_of, Census.merge, drawn or ())
    if census is None:
        raise no_samples()
    return census


def _census_of(X: Any, labels: Any, drawn: HostArray | None = None) -> Census:
    with point_block(X, labels) as (points, partition, classes):
        sizes, extent = partition.sizes, finite_extent(points)
        if drawn is not None:
            sizes = np.bincount(to_numpy(partition.codes)[drawn], minlength=len(classes))
        found = sizes > 0
        return Census(classes[found], sizes[found], extent, dtype_name(points), limits_for(points))


class MeasuredBlocks(NamedTuple):
    """Clusters whose points were multiplied by `scale`, and their moments, on the host."""

    blocks: Blocks
    partition: Census
    moments: ClusterMoments
    scale: float

    def radii(self) -> HostArray:
        """One more pass."""
        of_block = functools.partial(
            _radius_sums, classes=self.partition.classes, moments=self.moments, scale=self.scale
        )
        return self.blocks.reduce("radii", of_block, operator.add) / self.moments.sizes

    def extent(self) -> Extent:
        return self.partition.extent


def measure_blocks(X: Any, labels: Any, noise_label: Hashable) -> MeasuredBlocks:
    """Two passes: for the clusters and the size of the values, and then for the moments."""

    def measure(blocks: Blocks) -> MeasuredBlocks:
        blocks = clustered(blocks, noise_label)
        census = take_census(blocks)
        scale = census.extent.scale("float64")
        of_block = functools.partial(_moments, classes=census.classes, scale=scale)
        moments = blocks.reduce("moments", of_block, ClusterMoments.merge)
        assert moments is not None
        return MeasuredBlocks(blocks, census, moments, scale)

    return over_blocks(measure, {"X": X, "labels": labels})


def _moments(X: Any, labels: Any, classes: HostArray, scale: float) -> ClusterMoments:
    with point_block(X, labels) as block:
        own = cluster_moments(block.scaled(scale), block.partition)
        return ClusterMoments(*(spread(to_numpy(field), block.classes, classes) for field in own))


def _radius_sums(
    X: Any, labels: Any, classes: HostArray, moments: ClusterMoments, scale: float
) -> HostArray:
    with point_block(X, labels) as block:
        own = positions(classes, block.classes)
        anchors, offsets = (
            copy_beside(table[own], block.points) for table in (moments.anchors, moments.offsets)
        )
        sums = radius_sums(block.scaled(scale), block.partition, anchors, offsets)
        return spread(to_numpy(sums), block.classes, classes)
