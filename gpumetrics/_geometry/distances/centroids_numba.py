"""Passes over the points in the order in which they are stored, with no sort."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._kernels.shared.prefetch import prefetch_past
from gpumetrics._runtime.jit import kernel, read_only, summing_kernel
from gpumetrics._runtime.threads import even_slices, parallel_map, split

_CHUNK_ELEMENTS = 1 << 18
_PREFETCH_FROM = 16  # features: a cache line


def shifted_sums(points: HostArray, partition: Partition, anchors: HostArray) -> Any:
    sums = _accumulate(_add_shifted, points, partition, points.shape[1] + 1, anchors)
    return sums[:, :-1], sums[:, -1]


def radius_sums(
    points: HostArray, partition: Partition, anchors: HostArray, offsets: HostArray
) -> HostArray:
    return _accumulate(_add_radii, points, partition, 1, anchors, offsets)[:, 0]


def _accumulate(
    add: Callable[..., None],
    points: HostArray,
    partition: Partition,
    width: int,
    *tables: HostArray,
) -> HostArray:
    """Each worker has its own (k, width) sums, and so takes several rows per cluster."""
    dtype = np.float32 if points.dtype.char in "ef" else np.float64
    tables = tuple(map(np.ascontiguousarray, tables))
    height = max(1, _CHUNK_ELEMENTS // points.shape[1])

    def of_share(share: slice) -> HostArray:
        sums = np.zeros((partition.n_clusters, width))
        rows, codes = points[share], partition.codes[share]
        for chunk in even_slices(len(rows), height):
            dense = np.ascontiguousarray(rows[chunk], dtype), np.ascontiguousarray(codes[chunk])
            add(*map(read_only, dense), *tables, sums)
        return sums

    shares = split(len(points), at_least=max(height, 4 * partition.n_clusters))
    return np.sum(parallel_map(of_share, shares), axis=0)


@summing_kernel
def _add_shifted(points: HostArray, codes: HostArray, anchors: HostArray, sums: HostArray) -> None:
    n_features = points.shape[1]
    for i in range(len(points)):
        if points.shape[1] >= _PREFETCH_FROM:
            prefetch_past(points, i)
        cluster, square = codes[i], 0.0
        for feature in range(n_features):
            shifted = _difference(points[i, feature], anchors[cluster, feature])
            sums[cluster, feature] += shifted
            square += shifted * shifted
        sums[cluster, n_features] += square


@summing_kernel
def _add_radii(
    points: HostArray, codes: HostArray, anchors: HostArray, offsets: HostArray, sums: HostArray
) -> None:
    for i in range(len(points)):
        if points.shape[1] >= _PREFETCH_FROM:
            prefetch_past(points, i)
        cluster, square = codes[i], 0.0
        for feature in range(points.shape[1]):
            shifted = _difference(points[i, feature], anchors[cluster, feature])
            square += _difference(shifted, offsets[cluster, feature]) ** 2
        sums[cluster, 0] += np.sqrt(square)


@kernel
def _difference(a: float, b: float) -> float:
    """Compiled strictly, so that a caller's reordering of sums cannot reach into it."""
    return a - b
