"""How far apart clusters are and how loose within: by plain distances, and by density."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    dtype_name,
    is_sparse,
    namespace,
    to_numpy,
)
from gpumetrics._geometry.distance_sweeps import check_distances, matrix_chunks
from gpumetrics._geometry.distances import neighbours
from gpumetrics._geometry.distances.directions import BETWEEN_DIRECTIONS
from gpumetrics._geometry.distances.neighbours import FAR, Pairs
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._geometry.distances.points import scaled_rows
from gpumetrics._geometry.inputs import Distance, compacted, nearly_parallel
from gpumetrics._geometry.neighbour_sweeps import sweep
from gpumetrics._geometry.spaces import Space, space_of
from gpumetrics._geometry.spanning_trees import TreeEdges, spanning_trees
from gpumetrics._runtime.progress import Advance, share_of
from gpumetrics._state.samples import zero_unless

_SORTED_AT_ONCE = 1 << 21  # coordinates
# A cluster this large gets a sweep of its own. Each waits for the device, so there are few.
_LARGE_CLUSTER = 256
_MOST_LARGE_CLUSTERS = 32
_LEAST_ANGLE = 1e-9  # the rounding of float64 unit vectors is 1e-7 of it


class Gaps(NamedTuple):
    """Distances in one unit, which need not be that of X: two floats, or two per cluster."""

    between: Any
    within: Any


def plain_gaps(X: Array, partition: Partition, distance: Distance, advance: Advance) -> Gaps:
    """The least distance between two clusters and the greatest within one, from each pair once."""
    space = space_of(X, distance, to_numpy(partition.order))
    rows, _, ends = _own_clusters(partition.sizes)
    n = partition.n_rows

    def extremes(pairs: Pairs) -> HostArray:
        share = share_of(advance, pairs.size / math.comb(n, 2))
        return sweep(space, neighbours.extremes, neighbours.merge_extremes, pairs.nonempty(), share)

    least = extremes(Pairs(rows, ends, np.full(n, n)))[0].min()
    greatest = extremes(Pairs(rows, rows + 1, ends))[1].max()
    space.require_resolved(greatest)
    _require_angles(max(least, greatest), distance)
    return Gaps(least ** (1 / space.degree), greatest ** (1 / space.degree))


def precomputed_gaps(X: Array, subset: Array, partition: Partition, advance: Advance) -> Gaps:
    """`plain_gaps` from a matrix of distances, of its rows `subset`, or of all for None."""
    codes, least, greatest = partition.sorted_codes, math.inf, 0.0
    xp = namespace(codes)
    order = partition.order if subset is None else xp.take(subset, partition.order)
    for rows, chunk in matrix_chunks(X, order, advance):
        check_distances(chunk, rows, xp.max(chunk), dtype_name(X))
        is_own = codes[rows][:, None] == codes
        others = xp.where(is_own, xp.full_like(chunk[:1, :1], math.inf), chunk)
        least = min(least, float(xp.min(others)))
        greatest = max(greatest, float(xp.max(zero_unless(is_own, chunk))))
    return Gaps(least, greatest)


def density_gaps(X: Array, partition: Partition, distance: Distance, advance: Advance) -> Gaps:
    """The density separation and sparseness of each cluster that has at least two points."""
    sizes = partition.sizes[partition.sizes > 1]
    members = to_numpy(partition.order)[np.repeat(partition.sizes > 1, partition.sizes)]
    codes, clusters = np.repeat(np.arange(len(sizes)), sizes), _own_clusters(sizes)
    X, n_features = compacted(X, distance), X.shape[1]
    space = space_of(X, distance, _by_coordinates(X, members, codes))
    if space.wide_range:  # a core distance depends on the least distance, however small
        space.require_resolved(_least_within(space, clusters))
    # The trees take about two passes over each cluster, and about half of the points are inner.
    within = float(sizes @ sizes)
    work = np.array([within, 2 * within, (len(codes) ** 2 - within) / 8])
    of_cores, of_trees, of_separation = (share_of(advance, part) for part in work / work.sum())

    cores = _core_distances(space, clusters, n_features / space.degree, of_cores)
    edges = spanning_trees(space, clusters, cores, of_trees)
    is_inner = np.bincount(np.concatenate([edges.starts, edges.ends])) > 1
    (inner,) = np.nonzero(_or_all(is_inner, codes))
    separation = _separation(space.select(inner), cores[inner], codes[inner], of_separation)
    sparseness = _sparseness(edges, is_inner, codes)
    _require_angles(max(separation.max(), sparseness.max()), distance)
    return Gaps(separation ** (1 / space.degree), sparseness ** (1 / space.degree))


def _require_angles(widest_gap: float, distance: Distance) -> None:
    if distance.metric in BETWEEN_DIRECTIONS and 0 < widest_gap < _LEAST_ANGLE**2:
        raise nearly_parallel(_LEAST_ANGLE)


def _own_clusters(sizes: HostArray) -> Pairs:
    """Each of the points, sorted by cluster, with the whole of its cluster."""
    ends = np.cumsum(sizes)
    return Pairs(np.arange(ends[-1]), np.repeat(ends - sizes, sizes), np.repeat(ends, sizes))


def _by_coordinates(X: Array, rows: HostArray, runs: HostArray) -> HostArray:
    """`rows` in lexical order within each of their runs, which the order of X cannot change.

    Only rows that are tied so far have more of their features read.
    """
    rows, tied, first = rows.copy(), np.arange(len(rows)), 0
    while len(tied) and first < X.shape[1]:
        width = max(1, min(3 * first, _SORTED_AT_ONCE // len(tied), X.shape[1] - first))
        values = _on_host(X, rows[tied], slice(first, first := first + width))
        order = np.lexsort((*values.T[::-1], runs))
        rows[tied], values = rows[tied[order]], values[order]
        differs = (np.diff(runs) != 0) | (values[1:] != values[:-1]).any(axis=1)
        runs = np.concatenate([[0], np.cumsum(differs)])
        is_tied = np.bincount(runs)[runs] > 1
        tied, runs = tied[is_tied], runs[is_tied]
    return rows


def _on_host(X: Array, rows: HostArray, features: slice) -> HostArray:
    if is_sparse(X):
        return X[rows, features].toarray()
    return to_numpy(scaled_rows(X[:, features], copy_beside(rows, X), 1.0, "float64"))


def _least_within(space: Space, clusters: Pairs) -> float:
    later = clusters._replace(begins=clusters.rows + 1).nonempty()
    least, _ = sweep(space, neighbours.extremes, neighbours.merge_extremes, later, lambda _: None)
    return float(least.min())


def _core_distances(space: Space, clusters: Pairs, power: float, advance: Advance) -> HostArray:
    """The power mean, of exponent −`power`, of the distances to the rest of the cluster.

    A duplicate adds nothing to the sum, and a point that has only duplicates gets 0.
    """
    merge = functools.partial(neighbours.merge_core_sums, power=power)
    nearest, sums = sweep(space, neighbours.core_sums, merge, clusters, advance, power)
    others = clusters.ends - clusters.begins - 1
    return zero_unless(sums > 0, nearest) * (others / np.maximum(sums, 1)) ** (1 / power)


def _or_all(is_chosen: HostArray, codes: HostArray) -> HostArray:
    """`is_chosen`, with all of a cluster chosen where none of it was."""
    return is_chosen | (np.bincount(codes, is_chosen) == 0)[codes]


def _sparseness(edges: TreeEdges, is_inner: HostArray, codes: HostArray) -> HostArray:
    """Each cluster's heaviest edge between inner points."""
    owners, heaviest = codes[edges.starts], np.zeros(codes[-1] + 1)
    counts = _or_all(is_inner[edges.starts] & is_inner[edges.ends], owners)
    np.maximum.at(heaviest, owners[counts], edges.weight[counts])
    return heaviest


def _separation(space: Space, cores: HostArray, codes: HostArray, advance: Advance) -> HostArray:
    """Each cluster's lightest edge to another."""
    lightest, placed = (
        np.full(codes[-1] + 1, FAR),
        (space.beside_points(cores), space.beside_points(codes)),
    )
    sweeps = [pairs for pairs in _across_clusters(np.bincount(codes)) if pairs.size]
    total = sum(pairs.size for pairs in sweeps)
    for pairs in sweeps:
        search = neighbours.lightest_edges, neighbours.merge_edges
        share = share_of(advance, pairs.size / total)
        weight, *_, ends = sweep(space, *search, pairs, share, *placed)
        for rows in (pairs.rows, ends.astype(np.int64)):
            np.minimum.at(lightest, codes[rows], weight)
    return lightest


def _across_clusters(sizes: HostArray) -> Iterator[Pairs]:
    """Sweeps that find every cluster's lightest edge, from one of its ends or the other.

    A sweep towards one large cluster also finds that cluster's edge, so two large clusters are
    paired only once.
    """
    rows, begins, ends = _own_clusters(sizes)
    is_small = ends - begins < max(_LARGE_CLUSTER, len(rows) / _MOST_LARGE_CLUSTERS)
    yield Pairs(rows, np.zeros_like(rows), begins).select(is_small).nonempty()
    yield Pairs(rows, ends, np.full_like(rows, len(rows))).select(is_small).nonempty()
    for begin in np.unique(begins[~is_small]):
        others = rows[is_small | (rows < begin)]
        yield Pairs(others, np.full_like(others, begin), np.full_like(others, ends[begin]))
