"""The silhouette scores of many labelings, from as few sweeps over the distances as pays.

Points that every labeling of a group puts together form a cell. Each cluster is a union of cells,
so the distance sums to the cells add up to those of every cluster.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, copy_beside, device_of, namespace
from gpumetrics._geometry.distance_sweeps import terms_of_block
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._geometry.inputs import Distance, Labeling, extent_of, partition_of
from gpumetrics._geometry.silhouette_terms import (
    cluster_distance_sums,
    needs_all_pairs,
    require_resolved,
    share_of_pairs,
    silhouette_terms,
)
from gpumetrics._metrics.data_clustering.placing import scored_rows
from gpumetrics._metrics.data_clustering.silhouette import (
    silhouettes,
    sorted_silhouettes,
)
from gpumetrics._runtime.limits import limits_for
from gpumetrics._runtime.progress import Advance, share_of
from gpumetrics._state.samples import zero_unless

# A group keeps a sum per point and cluster, so its clusters are limited, and its sums in all.
_MAX_CLUSTERS = 128
_MAX_BLOCKS = 16
# Small cells slow a sweep down. Each labeling that shares it allows this many more cells.
_CELLS_PER_POINT = 1 / 128


class _Group(NamedTuple):
    members: list[int]
    cells: Partition


def silhouette_scores(
    points: Array, labelings: list[Labeling], distance: Distance, advance: Advance
) -> list[float]:
    groups = [
        part
        for group in _groups(points, labelings, distance)
        for part in _apart_if_faster(points, group, labelings, distance)
    ]
    scores: dict[int, float] = {}
    for members, cells in groups:
        advance_group = share_of(advance, 1 / len(groups))
        if len(members) == 1:
            labeling = labelings[members[0]]
            partition = labeling.partition
            scored = scored_rows(points, labeling, distance)
            terms = silhouette_terms(*scored, partition, distance, advance_group)
            values = sorted_silhouettes(terms, partition)
            scores[members[0]] = float(namespace(values).mean(values))
        else:
            group = [labelings[index] for index in members]
            shared = _score_together(points, group, cells, distance, advance_group)
            scores.update(zip(members, shared, strict=True))
    return [scores[index] for index in range(len(labelings))]


def _groups(points: Array, labelings: list[Labeling], distance: Distance) -> Iterator[_Group]:
    """Greedily, from few clusters to many, while one sweep is cheaper than one each."""
    n = points.shape[0]
    max_clusters = min(_MAX_CLUSTERS, _MAX_BLOCKS * limits_for(points).sums // n)
    group, may_share = None, len(labelings) > 1 and _may_share(points, labelings, distance)
    for index in sorted(range(len(labelings)), key=lambda i: labelings[i].partition.n_clusters):
        codes, kept, partition = labelings[index]
        has_few_pairs = partition.n_rows**2 < 0.7 * n**2  # without its noise
        if has_few_pairs or not may_share:
            yield _Group([index], partition)
            continue
        members = [*group.members, index] if group else [index]
        clusters = sum(labelings[member].partition.n_clusters for member in members)
        if group and clusters <= max_clusters:
            cells = partition_of(group.cells.codes * (partition.n_clusters + 1) + (codes + 1))
            most_cells = n * _CELLS_PER_POINT * min(len(group.members), 8)
            if cells.n_clusters <= (most_cells if needs_all_pairs(points, distance) else clusters):
                group = _Group(members, cells)
                continue
        if group:
            yield group
        group = _Group([index], partition if kept is None else partition_of(codes))
    if group:
        yield group


def _may_share(points: Array, labelings: list[Labeling], distance: Distance) -> bool:
    """A shared sweep reads the noise too. That may hold NaN, or shift an estimated variance."""
    has_noise = any(labeling.kept is not None for labeling in labelings)
    if not distance.has_kernels:
        return not has_noise
    magnitudes = extent_of(points)
    return math.isfinite(magnitudes.largest) and not magnitudes.may_underflow()


def _apart_if_faster(
    points: Array, group: _Group, labelings: list[Labeling], distance: Distance
) -> list[_Group]:
    """A shared sweep takes all pairs, while each labeling alone may skip most of them.

    Only the first, which has the fewest clusters, is tried. Twice the clusters leave about half.
    """
    first, *others = (labelings[member] for member in group.members)
    if not others:
        return [group]
    coarsest = first.partition.n_clusters
    sweeps = 1 + sum(coarsest / labeling.partition.n_clusters for labeling in others)
    if sweeps * share_of_pairs(points, first.kept, first.partition, distance) >= 1:
        return [group]
    return [_Group([member], labelings[member].partition) for member in group.members]


def _score_together(
    points: Array, group: list[Labeling], cells: Partition, distance: Distance, advance: Advance
) -> Iterator[float]:
    xp, examples = namespace(cells.codes), cells.members()
    membership = xp.concat([_membership(labeling, examples) for labeling in group])
    tables: dict[int, Array] = {}  # by first row: the sums to the clusters of all labelings
    for rows, some_cells, sums in cluster_distance_sums(points, cells, distance, advance):
        tables[rows.start] = tables.get(rows.start, 0) + membership[:, some_cells] @ sums
    first = 0
    for labeling in group:
        clusters = slice(first, first := first + labeling.partition.n_clusters)
        parts = {row: table[clusters, :] for row, table in tables.items()}
        sorted_codes = xp.take(labeling.codes, cells.order)
        yield _mean_silhouette(points, parts, sorted_codes, labeling.partition, distance)


def _membership(labeling: Labeling, examples: Array) -> Array:
    """(clusters, cells): 1 where the cluster holds the cell, of which `examples` has a row."""
    xp = namespace(examples)
    clusters = xp.arange(labeling.partition.n_clusters, device=device_of(examples))
    return xp.astype(clusters[:, None] == xp.take(labeling.codes, examples), xp.float64)


def _mean_silhouette(
    points: Array,
    parts: dict[int, Array],
    sorted_codes: Array,
    partition: Partition,
    distance: Distance,
) -> float:
    xp = namespace(sorted_codes)
    sizes, total = copy_beside(partition.sizes.astype(np.float64), sorted_codes), 0.0
    for row, sums in parts.items():
        codes = sorted_codes[row : row + sums.shape[1]]
        own_sizes = zero_unless(codes >= 0, xp.take(sizes, zero_unless(codes >= 0, codes)))
        terms = terms_of_block(sums, codes, sizes)
        require_resolved(terms, distance, lambda: extent_of(points))
        total += xp.sum(silhouettes(*terms, own_sizes))
    return float(total) / partition.n_rows
