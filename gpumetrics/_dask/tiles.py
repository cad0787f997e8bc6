"""Points regrouped by cluster into tiles, and the sums of distances between two of them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._dask.clusters import Census, point_block, spread
from gpumetrics._geometry.cluster_moments import cluster_moments
from gpumetrics._geometry.distance_bounds import DistanceBounds
from gpumetrics._geometry.distance_sweeps import zero_row_terms
from gpumetrics._geometry.distances.directions import BETWEEN_DIRECTIONS, direction_rows
from gpumetrics._geometry.distances.partition import Partition, whole_runs
from gpumetrics._geometry.distances.points import squared_norms, take_rows, working_copy
from gpumetrics._geometry.distances.sums import BlockSums, Norm, sum_tiles, summing, summing_job
from gpumetrics._geometry.inputs import Distance
from gpumetrics._inputs.labels import positions

_FEWEST_TILES = 4  # unless there are fewer blocks
_ESTIMATED_FROM_ALL_POINTS = {"seuclidean": "V", "mahalanobis": "VI"}


class Band(NamedTuple):
    """Whole clusters that make one tile, or one large cluster that is shared among several."""

    clusters: slice
    n_tiles: int


class Members(NamedTuple):
    """Points in the form that their distance reads, and each one's cluster among all."""

    points: Array
    codes: Array


class Tile(NamedTuple):
    """Points sorted by cluster."""

    points: Array
    partition: Partition  # whose clusters count from `first`
    first: int
    sizes: Array  # of the whole clusters, in float64
    bounds: DistanceBounds | None = None  # of the whole clusters, where some may be skipped
    upper_bounds: Array = None  # of the points, from the bounds of all clusters


def require_tiles(distance: Distance) -> None:
    if distance.metric == "precomputed":
        raise TypeError(
            "metric='precomputed' has no distributed form. Pass the points and the name of their "
            "distance, or X.compute() if the matrix fits in this process's memory."
        )
    option = _ESTIMATED_FROM_ALL_POINTS.get(str(distance.metric))
    if option and option not in distance.options:
        raise TypeError(
            f"metric={distance.metric!r} has no distributed form without {option}=, which it "
            "would estimate from all the points. Compute that with Dask, and pass it."
        )


def choose_bands(census: Census, n_blocks: int) -> list[Band]:
    """Tiles small enough that the sums of one to the clusters of another stay bounded."""
    n, k, limits = census.n_rows, census.n_clusters, census.limits
    height = min(
        limits.rows, math.isqrt(limits.sums * n // k), -(-n // min(n_blocks, _FEWEST_TILES))
    )
    starts, bands = np.cumulative_sum(census.sizes, include_initial=True), []
    edges = whole_runs(starts, height, limits.sums // height)
    for first, last in itertools.pairwise(edges.tolist()):
        rows = int(starts[last] - starts[first])
        # Some block has at least rows // n_blocks of them, and so a point for every tile.
        bands.append(Band(slice(first, last), max(1, min(-(-rows // height), rows // n_blocks))))
    return bands


def cut_into_tiles(
    X: Any,
    labels: Any,
    drawn: HostArray | None = None,
    *,
    census: Census,
    bands: Sequence[Band],
    distance: Distance,
) -> list[Members] | None:
    """One block's share of every tile."""
    if drawn is not None and not len(drawn):
        return None
    with point_block(X, labels, drawn, on_host=not distance.has_kernels) as block:
        xp, partition = namespace(block.points), block.partition
        among_all = copy_beside(positions(census.classes, block.classes), partition.codes)
        whole = Members(
            _prepared(block.points, partition.order, census, distance),
            xp.take(among_all, partition.sorted_codes),
        )
        sizes = spread(partition.sizes, block.classes, census.classes)
        starts = np.cumulative_sum(sizes, include_initial=True).tolist()
        ends = [
            starts[span.start] + (starts[span.stop] - starts[span.start]) * (tile + 1) // n_tiles
            for span, n_tiles in bands
            for tile in range(n_tiles)
        ]
        return [
            Members(*(xp.asarray(field[start:stop, ...], copy=True) for field in whole))
            for start, stop in itertools.pairwise([0, *ends])
        ]


def _prepared(points: Array, order: Array, census: Census, distance: Distance) -> Array:
    if not distance.has_kernels:
        return points[order]
    if distance.metric in BETWEEN_DIRECTIONS:
        return direction_rows(points, order, str(distance.metric))
    dtype = "float64" if distance.metric == "sqeuclidean" else census.dtype
    return working_copy(points, order, census.extent, dtype)


def join_members(pieces: Sequence[Members]) -> Members:
    with choose_device([pieces[0].points]):
        return Members(*map(namespace(pieces[0].points).concat, zip(*pieces, strict=True)))


def make_tile(joined: list[Members], first: int, sizes: HostArray) -> Tile:
    ((points, codes),) = joined
    with choose_device([points]):
        unsorted = Partition(codes - first, len(sizes))
        return Tile(
            take_rows(points, unsorted.order),
            Partition(unsorted.sorted_codes, len(sizes)),
            first,
            copy_beside(sizes.astype(np.float64), codes),
        )


def sums_between(a: Tile, b: Tile, distance: Distance) -> BlockSums:
    """As `distance_sums`: of a's points to b's clusters, and the reverse. `a` may be `b`."""
    metric = distance.metric
    sorted_tiles = a.points, a.partition.starts, b.points, b.partition.starts
    if not distance.has_kernels:
        return sum_tiles(*sorted_tiles, summing(distance.host_tile(a.points)), threaded=False)
    if (are_directions := metric in BETWEEN_DIRECTIONS) or metric == "sqeuclidean":
        return _squared_sums(a, b, are_directions), _squared_sums(b, a, are_directions)
    norm: Norm = "euclidean" if metric == "euclidean" else "manhattan"
    return summing_job(a.partition.n_rows * b.partition.n_rows, norm)(*sorted_tiles)


def _squared_sums(rows: Tile, to: Tile, are_directions: bool) -> Array:
    moments = cluster_moments(to.points, to.partition)
    sums = moments.squared_distance_sums(rows.points)
    if not are_directions:
        return sums
    xp, k = namespace(sums), to.partition.n_clusters
    zeros, zeros_to = (
        xp.astype(squared_norms(each.points) == 0, xp.float64) for each in (rows, to)
    )
    clusters = xp.arange(k, device=device_of(sums))[:, None]
    is_itself = (rows.partition.codes == clusters) & (rows is to)
    zeros_in = scatter_add(to.partition.codes, zeros_to, k)
    return sums + zero_row_terms(zeros, is_itself, zeros_in, moments.sizes)
