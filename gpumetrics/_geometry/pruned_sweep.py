"""Euclidean distances from each point to its own cluster and its candidates, and to no other."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, namespace
from gpumetrics._geometry.candidate_clusters import Candidates, Search
from gpumetrics._geometry.distance_sweeps import limits_for, pairs_per_step, wait_for
from gpumetrics._geometry.distances.partition import one_run, whole_runs
from gpumetrics._geometry.distances.points import map_beside
from gpumetrics._geometry.distances.sums import distance_sums
from gpumetrics._geometry.reach import Reach, own_and_nearest
from gpumetrics._runtime.progress import Advance, share_of
from gpumetrics._runtime.threads import even_slices, single_threaded_blas

_FEWEST_ROWS = 256  # that repay reading a cluster's members, however many those are
_STEP_TASKS = 1024


class _Part(NamedTuple):
    """Some rows' reach into some members."""

    rows: slice | Array
    own: Array
    nearest: Array = math.inf


class _Task(NamedTuple):
    pairs: int
    run: Callable[[], list[_Part]]


@single_threaded_blas()
def pruned_reach(search: Search, advance: Advance) -> Reach:
    sweep, blocks = _Sweep(search), search.blocks
    own_share = search.own_pairs / (search.cost * search.all_pairs)
    sweep.run(list(sweep.within_large_clusters()), share_of(advance, own_share))
    for rows in blocks:
        tasks = list(sweep.to_candidates(rows))
        sweep.run(tasks, share_of(advance, (1 - own_share) / len(blocks)))
    return sweep.reach


class _Sweep:
    def __init__(self, search: Search) -> None:
        self.search, self.points, partition = search, search.points, search.partition
        xp, n = namespace(self.points), partition.n_rows
        self.reach = Reach(xp.zeros(n), xp.full(n, math.inf))
        self.sizes = copy_beside(partition.sizes.astype(np.float64), self.points)
        self.step = pairs_per_step(self.points, "euclidean")
        sums = distance_sums.for_work(n**2 >> 9)  # Numba pays by pairs
        self.between = functools.partial(sums, norm="euclidean")

    def run(self, tasks: list[_Task], advance: Advance) -> None:
        """In steps of bounded work and scratch, between which Ctrl-C is heard."""
        xp, (own, nearest) = namespace(self.points), self.reach
        done = np.cumulative_sum(np.array([task.pairs for task in tasks]), include_initial=True)
        for first, last in itertools.pairwise(whole_runs(done, self.step, _STEP_TASKS)):
            results = map_beside(self.points, lambda task: task.run(), tasks[first:last])
            for part in itertools.chain.from_iterable(results):
                own[part.rows] += part.own
                nearest[part.rows] = xp.minimum(nearest[part.rows], part.nearest)
            wait_for(own)
            advance((done[last] - done[first]) / done[-1])

    def within_large_clusters(self) -> Iterator[_Task]:
        for band in np.flatnonzero(~self.search.is_small).tolist():
            _, rows, (_, size) = self._members(band)
            parts = even_slices(int(size), math.isqrt(self.step))
            pieces = [slice(rows.start + part.start, rows.start + part.stop) for part in parts]
            for a, b in itertools.combinations_with_replacement(pieces, 2):
                pairs = (a.stop - a.start) * (b.stop - b.start) // (1 + (a is b))
                yield _Task(max(1, pairs), functools.partial(self._within_cluster, a, b))

    def to_candidates(self, block: slice) -> Iterator[_Task]:
        limits, search = limits_for(self.points), self.search
        for band, rows, ceilings in search.candidates(block):
            size = int(search.band_sizes[band])
            fitting = min(limits.rows, limits.sums // (search.edges[band + 1] - search.edges[band]))
            for part in even_slices(len(rows), min(fitting, max(_FEWEST_ROWS, self.step // size))):
                some = Candidates(band, rows[part], ceilings[part])
                yield _Task(len(some.rows) * size, functools.partial(self._to_band, some))

    def _members(self, band: int) -> tuple[slice, slice, HostArray]:
        """Its clusters, its rows, and the starts of the former among the latter."""
        first, last = self.search.edges[band : band + 2].tolist()
        starts = self.search.partition.starts[first : last + 1]
        return slice(first, last), slice(int(starts[0]), int(starts[-1])), starts - starts[0]

    def _within_cluster(self, a: slice, b: slice) -> list[_Part]:
        first = self.points[a]
        second = first if a is b else self.points[b]
        of_a, of_b = self.between(first, one_run(first), second, one_run(second))
        return [_Part(a, of_a[0])] if a is b else [_Part(a, of_a[0]), _Part(b, of_b[0])]

    def _to_band(self, candidates: Candidates) -> list[_Part]:
        clusters, members, starts = self._members(candidates.band)
        rows, points = self.search.gather(candidates)
        if not len(rows):
            return []
        sums = self.between(self.points[members], starts, points, one_run(points))[1]
        codes = self.search.partition.sorted_codes[rows] - clusters.start
        return [_Part(rows, *own_and_nearest(sums, codes, self.sizes[clusters]))]
