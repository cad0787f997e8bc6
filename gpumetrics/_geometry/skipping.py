"""The Euclidean silhouette from only the pairs that can matter. The result is still exact.

A point needs its mean distance to its own cluster and to the nearest other one. `DistanceBounds`
bounds that mean for every cluster, and distances are summed only to the *candidates*: the clusters
whose lower bound is below the least upper bound. With k equal clusters, at best 3/k of the pairs
are left. Small clusters are taken together in *bands*, since a call for each would cost more than
its pairs. A trial on a sample of the points decides whether to skip at all.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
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
from gpumetrics._geometry.distance_bounds import DistanceBounds, shape_cost, shape_eigenvalues
from gpumetrics._geometry.distance_sweeps import (
    PAIR_COST,
    SilhouetteTerms,
    pairs_per_step,
    terms_of_block,
    wait_for,
)
from gpumetrics._geometry.distances.partition import Partition, one_run, run_codes, whole_runs
from gpumetrics._geometry.distances.sums import summing_job
from gpumetrics._runtime.limits import limits_for, map_beside
from gpumetrics._runtime.progress import Advance, share_of
from gpumetrics._runtime.threads import even_slices, single_threaded_blas
from gpumetrics._state.samples import chunk_elements

# Costs are in pairs of points, or in shares of the cost of all pairs.
BOUND_PAIRS = 3  # of one point's bounds for one cluster
_MOMENT_PAIRS = 40  # of one point's share in the moments
_PLAN_CALLS = 8
MOST_AT_RISK = 0.04  # that a step of the planning may cost, since it may find nothing to skip
WORTHWHILE = 0.85  # the most that skipping may cost

_SAMPLE_ROWS = 256
_FEWEST_ROWS = 256  # per call, so that reading the centroids or the members is a small part of it
_STEP_TASKS = 1024


class SkippingPlan:
    """For points from `working_copy` that are sorted by cluster."""

    bounds: DistanceBounds
    cost: float  # estimated, as a share of that of all pairs

    def __init__(self, points: Array, partition: Partition) -> None:
        self.points, self.partition = points, partition
        self._call = call_cost(points)
        self.edges = band_edges(points, partition.starts)
        self.band_sizes = np.diff(partition.starts[self.edges])
        self.blocks = even_slices(partition.n_rows, 8 * limits_for(points).sums // len(self.edges))
        self.all_pairs = partition.n_rows**2 / 2
        # A small band's own rows join its candidates, which saves a call but takes each pair twice.
        self.is_small = self.band_sizes <= 2 * math.isqrt(self._call)
        self.own_pairs = float((self.band_sizes[~self.is_small] ** 2).sum()) / 2

    def candidates(self, rows: slice) -> Iterator[tuple[int, Array]]:
        """Each band, and those of these rows for which one of its clusters may be the nearest.

        Scratch is a byte for each row and band.
        """
        xp, bounds = namespace(self.points), self.bounds
        points, codes = self.points[rows], self.partition.sorted_codes[rows]
        band_of, n = copy_beside(run_codes(self.edges), codes), len(codes)
        wanted = xp.zeros((len(self.band_sizes), n), dtype=bool)

        def mark(chunk: slice) -> None:
            expansion = bounds.expand(points[chunk])
            upper = bounds.upper_bounds(expansion, codes[chunk])
            found = xp.flatnonzero(bounds.is_candidate(expansion, upper))
            clusters, within = divmod(found, chunk.stop - chunk.start)
            wanted[band_of[clusters], chunk.start + within] = True

        k = self.partition.n_clusters
        cached = max(_FEWEST_ROWS, 2 * chunk_elements(points) // max(k, points.shape[1]))
        map_beside(points, mark, even_slices(n, min(cached, limits_for(points).sums // k)))
        own_bands = band_of[codes]
        wanted[own_bands, xp.arange(n)] = copy_beside(self.is_small, codes)[own_bands]
        cells = xp.flatnonzero(wanted)
        ends = to_numpy(cells.searchsorted(xp.arange(len(wanted) + 1) * n))
        found = rows.start + cells % n * (rows.step or 1)
        for band in np.flatnonzero(np.diff(ends)).tolist():
            yield band, found[ends[band] : ends[band + 1]]

    def least_cost(self) -> float:
        """If each point had only the smallest cluster as a candidate."""
        sizes = self.band_sizes
        smallest = 0 if len(sizes) < self.partition.n_clusters else int(sizes.min())
        return self._cost(self.partition.n_rows * smallest + (sizes[self.is_small] ** 2).sum())

    def use(self, bounds: DistanceBounds) -> None:
        """Take these bounds, and estimate the cost from evenly spaced rows."""
        self.bounds, n = bounds, self.partition.n_rows
        sample = slice(0, n, max(1, n // _SAMPLE_ROWS))
        pairs = sum(
            len(rows) * int(self.band_sizes[band]) for band, rows in self.candidates(sample)
        )
        self.cost = self._cost(pairs * n / len(range(n)[sample]))

    def _cost(self, candidate_pairs: float) -> float:
        bounding = BOUND_PAIRS * self.partition.n_rows * self.partition.n_clusters
        calls = ((~self.is_small).sum() + len(self.is_small) * len(self.blocks)) * self._call
        return (self.own_pairs + candidate_pairs + bounding + calls) / self.all_pairs


def call_cost(points: Array) -> int:
    """What a call for sums costs however small it is, in pairs."""
    operations = limits_for(points).call_cost
    assert operations is not None
    return max(1, operations // (int(points.shape[1]) + PAIR_COST))


def band_edges(points: Array, starts: HostArray) -> HostArray:
    """Band b has the clusters from `edges[b]` up to `edges[b + 1]`."""
    height = math.isqrt(call_cost(points))
    return whole_runs(starts, height, limits_for(points).sums // height)


def plan_skipping(points: Array, partition: Partition) -> SkippingPlan | None:
    """None if summing all pairs is about as fast."""
    if limits_for(points).call_cost is None:
        return None
    (n, n_features), calls = points.shape, _PLAN_CALLS * call_cost(points)
    if calls + _MOMENT_PAIRS * n > MOST_AT_RISK * n**2 / 2:
        return None
    plan = SkippingPlan(points, partition)
    if plan.least_cost() > WORTHWHILE:
        return None
    with single_threaded_blas():  # else its idle threads would spin while ours sum
        moments, dtype = cluster_moments(points, partition.sorted()), dtype_name(points)
        plan.use(DistanceBounds(moments, dtype))
        if _shapes_pay(plan, (calls + shape_cost(partition.sizes, n_features)) / plan.all_pairs):
            eigenvalues = shape_eigenvalues(points, partition.starts, plan.bounds)
            plan.use(DistanceBounds(moments, dtype, eigenvalues))
    return plan if plan.cost <= WORTHWHILE else None


def _shapes_pay(plan: SkippingPlan, price: float) -> bool:
    """Whether the tighter bounds could save twice their price, and little is lost if not."""
    to_gain, saved = plan.cost - plan.least_cost(), max(0, 1 - plan.cost)
    return price <= min(to_gain / 2, MOST_AT_RISK + saved)


class _Part(NamedTuple):
    """The terms of some rows, from their distances to some of the points."""

    rows: slice | Array
    own: Array
    nearest: Array = math.inf


class _Task(NamedTuple):
    pairs: int
    run: Callable[[], list[_Part]]


@single_threaded_blas()
def terms_by_skipping(plan: SkippingPlan, advance: Advance) -> SilhouetteTerms:
    sweep, blocks = _Sweep(plan), plan.blocks
    own_share = plan.own_pairs / (plan.cost * plan.all_pairs)
    sweep.run(list(sweep.within_large_clusters()), share_of(advance, own_share))
    for rows in blocks:
        tasks = list(sweep.to_candidates(rows))
        sweep.run(tasks, share_of(advance, (1 - own_share) / len(blocks)))
    return sweep.terms


class _Sweep:
    def __init__(self, plan: SkippingPlan) -> None:
        self.plan, self.points, partition = plan, plan.points, plan.partition
        xp, n = namespace(self.points), partition.n_rows
        self.terms = SilhouetteTerms(xp.zeros(n), xp.full(n, math.inf))
        self.sizes = copy_beside(partition.sizes.astype(np.float64), self.points)
        self.step = pairs_per_step(self.points, "euclidean")
        self.between = summing_job(n**2, "euclidean")

    def run(self, tasks: list[_Task], advance: Advance) -> None:
        """In steps of bounded work and scratch, between which Ctrl-C is heard."""
        xp, (own, nearest) = namespace(self.points), self.terms
        done = np.cumulative_sum(np.array([task.pairs for task in tasks]), include_initial=True)
        for first, last in itertools.pairwise(whole_runs(done, self.step, _STEP_TASKS)):
            results = map_beside(self.points, lambda task: task.run(), tasks[first:last])
            for part in itertools.chain.from_iterable(results):
                own[part.rows] += part.own
                nearest[part.rows] = xp.minimum(nearest[part.rows], part.nearest)
            wait_for(own)
            advance((done[last] - done[first]) / done[-1])

    def within_large_clusters(self) -> Iterator[_Task]:
        for band in np.flatnonzero(~self.plan.is_small).tolist():
            _, rows, (_, size) = self._members(band)
            parts = even_slices(int(size), math.isqrt(self.step))
            pieces = [slice(rows.start + part.start, rows.start + part.stop) for part in parts]
            for a, b in itertools.combinations_with_replacement(pieces, 2):
                pairs = (a.stop - a.start) * (b.stop - b.start) // (1 + (a is b))
                yield _Task(max(1, pairs), functools.partial(self._within_cluster, a, b))

    def to_candidates(self, block: slice) -> Iterator[_Task]:
        limits, plan = limits_for(self.points), self.plan
        for band, rows in plan.candidates(block):
            size = int(plan.band_sizes[band])
            fitting = min(limits.rows, limits.sums // (plan.edges[band + 1] - plan.edges[band]))
            for part in even_slices(len(rows), min(fitting, max(_FEWEST_ROWS, self.step // size))):
                some = rows[part]
                yield _Task(len(some) * size, functools.partial(self._to_band, band, some))

    def _members(self, band: int) -> tuple[slice, slice, HostArray]:
        """Its clusters, its rows, and where each cluster starts among those rows."""
        first, last = self.plan.edges[band : band + 2].tolist()
        starts = self.plan.partition.starts[first : last + 1]
        return slice(first, last), slice(int(starts[0]), int(starts[-1])), starts - starts[0]

    def _within_cluster(self, a: slice, b: slice) -> list[_Part]:
        first = self.points[a]
        second = first if a is b else self.points[b]
        of_a, of_b = self.between(first, one_run(first), second, one_run(second))
        return [_Part(a, of_a[0])] if a is b else [_Part(a, of_a[0]), _Part(b, of_b[0])]

    def _to_band(self, band: int, rows: Array) -> list[_Part]:
        clusters, members, starts = self._members(band)
        points = self.points.take(rows, axis=0)
        sums = self.between(self.points[members], starts, points, one_run(points))[1]
        codes = self.plan.partition.sorted_codes[rows] - clusters.start
        return [_Part(rows, *terms_of_block(sums, codes, self.sizes[clusters]))]
