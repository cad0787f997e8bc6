"""Group moments and distances to centroids, from direct differences in float64."""

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._geometry.distances.partition import Partition, run_codes
from gpumetrics._geometry.distances.runs_cuda import run_sums
from gpumetrics._runtime.arguments import is_packed
from gpumetrics._runtime.launcher import BLOCK, WARP, Kernel

_PACK = 4  # float32 values in 16 bytes

SUM_SHIFTED = Kernel("_geometry/distances/centroids.cu", "sum_shifted", [(_PACK,), (1,)])
SUM_RADII = Kernel("_geometry/distances/centroids.cu", "sum_radii", [(_PACK,), (1,)])
MEASURE_TO_CENTROIDS = Kernel("_geometry/distances/centroids.cu", "measure_to_centroids")

_PIECES = 4096  # enough to fill a device; small clusters add one each
_MIN_PIECE_ROWS = 256
_SIDE = 16


def shifted_sums(points: Array, partition: Partition, anchors: Array) -> tuple[Array, Array]:
    width = points.shape[1]
    arguments = anchors, width, _lanes(points, BLOCK)
    sums = _sum_pieces(SUM_SHIFTED, points, partition, arguments, width + 1)
    return sums[:, :-1], sums[:, -1]


def radius_sums(points: Array, partition: Partition, anchors: Array, offsets: Array) -> Array:
    width = points.shape[1]
    arguments = anchors, offsets, width, _lanes(points, WARP)
    return _sum_pieces(SUM_RADII, points, partition, arguments, 1)[:, 0]


def centroid_distances(points: Array, shifts: Array, anchors: Array, offsets: Array) -> Array:
    n, (k, width) = len(points), anchors.shape
    squares = cupy.empty((k, n), cupy.float64)
    grid = -(-n // _SIDE), -(-k // _SIDE)
    MEASURE_TO_CENTROIDS(grid, points, shifts, anchors, offsets, n, k, width, squares)
    return squares


def _features_per_load(points: Array) -> int:
    is_dense = points.dtype == cupy.float32 and is_packed(points)
    return _PACK if is_dense and points.shape[1] % _PACK == 0 else 1


def _lanes(points: Array, at_most: int) -> int:
    loads = int(points.shape[1]) // _features_per_load(points)
    return min(at_most, 1 << (loads - 1).bit_length())


def _sum_pieces(
    kernel: Kernel, points: Array, partition: Partition, arguments: tuple[object, ...], width: int
) -> Array:
    """Cut each cluster into pieces, launch a block on each, and add up each cluster's results."""
    height = max(_MIN_PIECE_ROWS, partition.n_rows // _PIECES)
    first_pieces = np.concatenate([[0], np.cumsum(-(-partition.sizes // height))])
    clusters = run_codes(first_pieces)
    within = np.arange(len(clusters)) - first_pieces[clusters]
    starts = np.append(partition.starts[clusters] + height * within, partition.n_rows)
    sums = cupy.empty((len(clusters), width), cupy.float64)
    pieces = cupy.asarray(starts), cupy.asarray(clusters)
    variant = (_features_per_load(points),)
    kernel(len(clusters), points, partition.order, *pieces, *arguments, sums, variant=variant)
    return sums if len(clusters) == partition.n_clusters else run_sums(sums, first_pieces)
