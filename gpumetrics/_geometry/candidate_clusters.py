"""Which clusters can be a point's nearest by Euclidean distance, and whether to skip the others.

Small clusters are taken together in bands, since a call for each would cost more than its pairs.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    dtype_name,
    namespace,
    to_numpy,
)
from gpumetrics._geometry.cluster_moments import cluster_moments
from gpumetrics._geometry.distance_bounds import DistanceBounds, measure_shapes, shape_cost
from gpumetrics._geometry.distance_sweeps import PAIR_COST, limits_for
from gpumetrics._geometry.distances.partition import Partition, run_codes, whole_runs
from gpumetrics._geometry.distances.points import map_beside
from gpumetrics._runtime.threads import even_slices, single_threaded_blas
from gpumetrics._state.samples import chunk_elements

# Costs in pairs of points, and shares of the cost of all pairs.
BOUND_PAIRS = 3  # of one point's bounds for one cluster
_MOMENT_PAIRS = 40  # of one point's share in the moments
_PLAN_CALLS = 8
MOST_AT_RISK = 0.04  # spent on a step of the plan, which may find nothing to skip
WORTHWHILE = 0.85

_SMALL_BAND = 2  # times the most rows to which clusters are merged
_SAMPLE_ROWS = 256
_FEWEST_ROWS = 256  # that repay reading the centroids
_SHAPE_PAYS_FROM = 8  # points of a cluster, per feature


class Candidates(NamedTuple):
    """Rows for which a cluster of one band may be the nearest, and a small band's own."""

    band: int
    rows: Array
    ceilings: Array


class Search:
    """Over points from `scaled_rows` that are sorted by cluster."""

    bounds: DistanceBounds
    cost: float  # estimated, as a share of that of all pairs

    def __init__(self, points: Array, partition: Partition) -> None:
        self.points, self.partition = points, partition
        self._call = call_cost(points)
        self.edges = band_edges(points, partition.starts)
        self.band_sizes = np.diff(partition.starts[self.edges])
        self.blocks = even_slices(partition.n_rows, 8 * limits_for(points).sums // len(self.edges))
        self.all_pairs = partition.n_rows**2 / 2
        self.small_rows = _SMALL_BAND * math.isqrt(self._call)
        # A small band's own rows join its candidates, which saves a call but takes each pair twice.
        self.is_small = self.band_sizes <= self.small_rows
        self.own_pairs = float((self.band_sizes[~self.is_small] ** 2).sum()) / 2

    def candidates(self, rows: slice) -> Iterator[Candidates]:
        """Of a block of rows, or a sample. Scratch is a byte for each row and band."""
        xp, bounds = namespace(self.points), self.bounds
        points, codes = self.points[rows], self.partition.sorted_codes[rows]
        band_of, n = copy_beside(run_codes(self.edges), codes), len(codes)
        wanted, ceilings = xp.zeros((len(self.band_sizes), n), dtype=bool), xp.empty(n)

        def mark(chunk: slice) -> None:
            expansion = bounds.expand(points[chunk])
            ceilings[chunk] = highest = bounds.ceilings(expansion, codes[chunk])
            found = xp.flatnonzero(bounds.may_be_under(expansion, highest))
            clusters, within = divmod(found, chunk.stop - chunk.start)
            wanted[band_of[clusters], chunk.start + within] = True

        k = self.partition.n_clusters
        cached = max(_FEWEST_ROWS, 2 * chunk_elements(points) // max(k, points.shape[1]))
        map_beside(points, mark, even_slices(n, min(cached, limits_for(points).sums // k)))
        own_bands = band_of[codes]
        wanted[own_bands, xp.arange(n)] = copy_beside(self.is_small, codes)[own_bands]
        cells = xp.flatnonzero(wanted)
        ends = to_numpy(cells.searchsorted(xp.arange(len(wanted) + 1) * n))
        within = cells % n
        found, ceilings = rows.start + within * (rows.step or 1), ceilings[within]
        for band in np.flatnonzero(np.diff(ends)).tolist():
            part = slice(ends[band], ends[band + 1])
            yield Candidates(band, found[part], ceilings[part])

    def gather(self, candidates: Candidates) -> tuple[Array, Array]:
        """Their rows and points, less those that the shape of a large cluster rules out."""
        band, rows, ceilings = candidates
        points, cluster = self.points.take(rows, axis=0), int(self.edges[band])
        if cluster not in self.bounds.shapes:
            return rows, points
        is_kept = self.bounds.may_be_under_by_shape(cluster, points, ceilings)
        kept = namespace(rows).flatnonzero(is_kept)
        return rows[kept], points.take(kept, axis=0)

    def least_cost(self) -> float:
        """If each point had only the smallest cluster as a candidate."""
        sizes = self.band_sizes
        smallest = 0 if len(sizes) < self.partition.n_clusters else int(sizes.min())
        return self._cost(self.partition.n_rows * smallest + (sizes[self.is_small] ** 2).sum())

    def use(self, bounds: DistanceBounds) -> None:
        """Counts the candidates of a sample, in which each cluster has its share of the rows."""
        self.bounds, n = bounds, self.partition.n_rows
        sample = slice(0, n, max(1, n // _SAMPLE_ROWS))
        pairs = sum(
            len(self.gather(found)[0]) * int(self.band_sizes[found.band])
            for found in self.candidates(sample)
        )
        self.cost = self._cost(pairs * n / len(range(n)[sample]))

    def _cost(self, candidate_pairs: float) -> float:
        bounding = BOUND_PAIRS * self.partition.n_rows * self.partition.n_clusters
        calls = ((~self.is_small).sum() + len(self.is_small) * len(self.blocks)) * self._call
        return (self.own_pairs + candidate_pairs + bounding + calls) / self.all_pairs


def call_cost(points: Array) -> int:
    """In pairs."""
    operations = limits_for(points).call
    assert operations is not None
    return max(1, operations // (int(points.shape[1]) + PAIR_COST))


def band_edges(points: Array, starts: HostArray) -> HostArray:
    """Band b has the clusters from `edges[b]` up to `edges[b + 1]`."""
    height = math.isqrt(call_cost(points))
    return whole_runs(starts, height, limits_for(points).sums // height)


def plan_search(points: Array, partition: Partition) -> Search | None:
    """None if summing all pairs is about as fast."""
    if limits_for(points).call is None:
        return None
    (n, n_features), calls = points.shape, _PLAN_CALLS * call_cost(points)
    if calls + _MOMENT_PAIRS * n > MOST_AT_RISK * n**2 / 2:
        return None
    search = Search(points, partition)
    if search.least_cost() > WORTHWHILE:
        return None
    with single_threaded_blas():  # else its idle threads would spin while ours sum
        moments, dtype = cluster_moments(points, partition.sorted()), dtype_name(points)
        search.use(DistanceBounds(moments, dtype))
        if _shapes_pay(
            search, (calls + shape_cost(partition.sizes, n_features)) / search.all_pairs
        ):
            large = (
                max(_SHAPE_PAYS_FROM * (n_features + PAIR_COST), n_features, search.small_rows) + 1
            )
            shapes = measure_shapes(points, partition.starts, search.bounds, large)
            search.use(DistanceBounds(moments, dtype, *shapes))
    return search if search.cost <= WORTHWHILE else None


def _shapes_pay(search: Search, price: float) -> bool:
    """They may save twice their price, and what is already saved may be risked too."""
    to_gain, saved = search.cost - search.least_cost(), max(0, 1 - search.cost)
    return price <= min(to_gain / 2, MOST_AT_RISK + saved)
