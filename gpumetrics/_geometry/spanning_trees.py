"""Each cluster's minimum spanning tree under mutual reachability, by Borůvka's algorithm.

In a round, components take their lightest edges to others. The distances stay where the points
are, and the host keeps the forest, which is a few numbers per point.
"""

from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.neighbours import (
    FAR,
    Pairs,
    lightest_edges,
    merge_edges,
    tie_keys,
)
from gpumetrics._geometry.neighbour_sweeps import sweep
from gpumetrics._geometry.spaces import Space
from gpumetrics._runtime.progress import Advance, share_of


class TreeEdges(NamedTuple):
    starts: HostArray
    ends: HostArray
    weight: HostArray


def spanning_trees(space: Space, clusters: Pairs, cores: HostArray, advance: Advance) -> TreeEdges:
    """`clusters` pairs every point with its cluster. Edges are ordered as by `lightest_edges`."""
    n, placed_cores, rounds, share = len(cores), space.beside_points(cores), [], 1.0
    components = np.arange(n)
    # Each point's lightest edge out of its component, when it was last looked for. It stays that
    # while it leads out, and is a lower bound afterwards.
    weight, distances, ends = cores.copy(), np.zeros(n), np.arange(n)
    while (grows := _all_but_the_largest(components, clusters)).any():
        leads_out, keys, bounds = components[ends] != components, tie_keys(weight), np.full(n, FAR)
        np.minimum.at(bounds, components[leads_out], keys[leads_out])
        searches = grows & ~leads_out & (keys <= bounds[components])
        if searches.any():
            share /= 2  # the rounds are not known beforehand, but get ever shorter
            weight[searches], _, distances[searches], ends[searches] = sweep(
                space,
                lightest_edges,
                merge_edges,
                clusters.select(searches),
                share_of(advance, share),
                placed_cores,
                space.beside_points(components),
            )
        (rows,) = np.nonzero(grows & (leads_out | searches))
        pairs = np.minimum(rows, ends[rows]) * n + np.maximum(rows, ends[rows])
        lower_cores = np.minimum(cores[rows], cores[ends[rows]])
        tie_breakers = pairs, tie_keys(distances[rows]), tie_keys(lower_cores)
        rows = rows[np.lexsort((*tie_breakers, tie_keys(weight[rows])))]
        grown, lightest = np.unique(components[rows], return_index=True)
        rows, parents = rows[lightest], np.arange(n)
        parents[grown] = components[ends[rows]]
        roots = _roots(parents)
        rows = rows[roots[grown] != grown]  # the edge of a root would close a cycle
        rounds.append(TreeEdges(rows, ends[rows], weight[rows]))
        components = roots[components]
    advance(share)
    return TreeEdges(*map(np.concatenate, zip(*rounds, strict=True)))


def _all_but_the_largest(components: HostArray, clusters: Pairs) -> HostArray:
    """Which points are outside the largest component of their cluster, which need not search."""
    ranks = np.bincount(components)[components] * len(components) + components
    largest = np.zeros_like(ranks)
    np.maximum.at(largest, clusters.begins, ranks)
    return ranks != largest[clusters.begins]


def _roots(parents: HostArray) -> HostArray:
    """For each node, the least node of the cycle that its parents lead to.

    Cycles have at most two nodes, unless an edge was rounded differently from its two ends.
    """
    least = np.arange(len(parents))
    for _ in range(len(parents).bit_length()):
        least, parents = np.minimum(least, least[parents]), parents[parents]
    return least[parents]
