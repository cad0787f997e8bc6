"""Between two tiles, only the Euclidean distances to clusters that can be a point's nearest.

Every pair of tiles is still sent to a worker, so this saves arithmetic but no traffic.
"""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, HostArray, dtype_name, namespace
from gpumetrics._dask.clusters import Census
from gpumetrics._dask.graph import Graph, Key
from gpumetrics._dask.tiles import Band, Tile
from gpumetrics._geometry import skipping as costs
from gpumetrics._geometry.cluster_moments import ClusterMoments, cluster_moments
from gpumetrics._geometry.distance_bounds import DistanceBounds, shape_cost, shape_eigenvalues
from gpumetrics._geometry.distances.partition import one_run
from gpumetrics._geometry.distances.sums import BlockSums, summing_job
from gpumetrics._geometry.inputs import Distance

_FEWEST_CLUSTERS = 4  # with fewer, the own cluster and one other are all pairs already


class _Wanted(NamedTuple):
    """The rows of one tile that need their distances to some clusters of another."""

    rows: Array
    clusters: slice
    starts: HostArray  # of those clusters, in their tile


def may_skip(census: Census, distance: Distance) -> bool:
    """Whether bounds, which are taken twice for each point and cluster, cost little."""
    n, k, limits = census.n_rows, census.n_clusters, census.limits
    is_euclidean = distance.has_kernels and distance.metric == "euclidean"
    is_large = limits.call_cost is not None and n >= limits.rows and k >= _FEWEST_CLUSTERS
    return is_euclidean and is_large and 2 * costs.BOUND_PAIRS * k <= costs.MOST_AT_RISK * n / 2


def with_bounds(
    graph: Graph, by_band: Sequence[Sequence[Key]], bands: Sequence[Band], census: Census
) -> list[list[Key]]:
    """The tiles again, each with its clusters' bounds and its points' upper bounds."""
    bounds = []
    for tiles, band in zip(by_band, bands, strict=True):
        parts = [graph.add("moments", _moments, tile) for tile in tiles]
        moments = graph.tree("merge", _merge, parts)
        options = {"sizes": census.sizes[band.clusters], "n_rows": census.n_rows}
        shares = [graph.add("shapes", _eigenvalues, tile, moments, **options) for tile in tiles]
        bounds.append(graph.add("bounds", _bounds, moments, *shares))
    return [
        [graph.add("upper-bounds", _bounded, tile, *bounds, own=band) for tile in tiles]
        for band, tiles in enumerate(by_band)
    ]


def _moments(tile: Tile) -> ClusterMoments:
    with choose_device([tile.points]):
        return cluster_moments(tile.points, tile.partition)


def _merge(first: ClusterMoments, second: ClusterMoments) -> ClusterMoments:
    with choose_device([first.sizes]):
        return first.merge(second)


def _eigenvalues(
    tile: Tile, moments: ClusterMoments, sizes: HostArray, n_rows: int
) -> tuple[Array, str]:
    """This tile's share, and the dtype of its points. A λ of 1 leaves only Jensen's bound."""
    points, dtype = tile.points, dtype_name(tile.points)
    with choose_device([points]):
        if shape_cost(sizes, points.shape[1]) > costs.MOST_AT_RISK * sizes.sum() * n_rows / 2:
            return namespace(points).ones_like(moments.sizes), dtype
        bounds = DistanceBounds(moments, dtype)
        return shape_eigenvalues(points, tile.partition.starts, bounds), dtype


def _bounds(moments: ClusterMoments, *shares: tuple[Array, str]) -> DistanceBounds:
    eigenvalues, dtypes = zip(*shares, strict=True)
    with choose_device([moments.sizes]):
        return DistanceBounds(moments, dtypes[0], functools.reduce(operator.add, eigenvalues))


def _bounded(tile: Tile, *bounds: DistanceBounds, own: int) -> Tile:
    with choose_device([tile.points]):
        by_band = (
            some.upper_bounds(
                some.expand(tile.points), tile.partition.codes if band == own else None
            )
            for band, some in enumerate(bounds)
        )
        upper_bounds = functools.reduce(namespace(tile.points).minimum, by_band)
        return tile._replace(bounds=bounds[own], upper_bounds=upper_bounds)


def sums_to_candidates(a: Tile, b: Tile) -> BlockSums | None:
    """As `sums_between`, with infinity for those skipped. None if that would not be faster."""
    if a.bounds is None:
        return None
    directions = [(a, b)] if a is b else [(a, b), (b, a)]
    plans = [_wanted(*direction) for direction in directions]
    call = costs.call_cost(a.points)
    cost = sum(
        len(rows) * int(np.ptp(starts)) + call for rows, _, starts in itertools.chain(*plans)
    )
    if cost > costs.WORTHWHILE * len(a.points) * len(b.points) / (1 + (a is b)):
        return None
    sums = [_sums(*direction, plan) for direction, plan in zip(directions, plans, strict=True)]
    return sums[0], sums[-1]


def _wanted(tile: Tile, to: Tile) -> list[_Wanted]:
    assert to.bounds is not None
    xp, starts = namespace(tile.points), to.partition.starts
    is_wanted = to.bounds.is_candidate(to.bounds.expand(tile.points), tile.upper_bounds)
    if tile.first == to.first:
        is_wanted[tile.partition.codes, xp.arange(len(tile.points))] = True
    edges = itertools.pairwise(costs.band_edges(to.points, starts).tolist())
    found = (
        _Wanted(xp.flatnonzero(is_wanted[a:b].sum(axis=0)), slice(a, b), starts[a : b + 1])
        for a, b in edges
    )
    return [wanted for wanted in found if len(wanted.rows)]


def _sums(tile: Tile, to: Tile, plan: list[_Wanted]) -> Array:
    sums = namespace(tile.points).full((to.partition.n_clusters, len(tile.points)), math.inf)
    between = summing_job(len(tile.points) * len(to.points), "euclidean")
    for rows, clusters, starts in plan:
        members, points = to.points[starts[0] : starts[-1]], tile.points.take(rows, axis=0)
        blocks = members, starts - starts[0], points, one_run(points)
        sums[clusters, rows] = between(*blocks)[1]
    return sums
