"""A score of each point's distances to all clusters, as a task for each pair of tiles."""

import functools
import itertools
import operator
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._dask.blocks import Blocks, over_blocks
from gpumetrics._dask.clusters import Census, clustered, take_census
from gpumetrics._dask.graph import Graph, Key
from gpumetrics._dask.skipping import may_skip, sums_to_candidates, with_bounds
from gpumetrics._dask.tiles import (
    Band,
    Tile,
    choose_bands,
    cut_into_tiles,
    join_members,
    make_tile,
    require_tiles,
    sums_between,
)
from gpumetrics._geometry.distance_sweeps import SilhouetteTerms, terms_of_block
from gpumetrics._geometry.distances.points import Extent
from gpumetrics._geometry.inputs import Distance, require_scorable
from gpumetrics._geometry.silhouette_terms import require_resolved


class PointScore(NamedTuple):
    distance: Distance
    value: Callable[[Array, Array, Array], Array]  # of the terms and the own cluster's size


def mean_score(
    score: PointScore,
    X: Any,
    labels: Any,
    noise_label: Hashable,
    sample_size: int | None,
    generator: Any,
) -> float:
    """Over all points, or among the sample that the generator would draw in one process."""
    require_tiles(score.distance)

    def mean(blocks: Blocks) -> float:
        blocks = clustered(blocks, noise_label)
        drawn = None if sample_size is None else _draw(sample_size, generator, blocks.starts())
        census = take_census(blocks, drawn)
        require_scorable(census)
        graph, bands = blocks.graph(), choose_bands(census, len(blocks))
        cut = functools.partial(cut_into_tiles, census=census, bands=bands, distance=score.distance)
        tiles = _gather_tiles(graph, blocks.map(graph, "cut", cut, drawn or ()), bands, census)
        if may_skip(census, score.distance):
            tiles = with_bounds(graph, tiles, bands, census)
        totals = _total_per_tile(graph, tiles, score, census.extent)
        return graph.compute(graph.tree("add", operator.add, totals)) / census.n_rows

    return over_blocks(mean, {"X": X, "labels": labels}, measured=sample_size is not None)


def _draw(size: int, generator: Any, starts: list[int]) -> list[HostArray]:
    """The rows of the sample within each block."""
    rows = np.sort(generator.permutation(starts[-1])[:size])
    pieces = np.split(rows, rows.searchsorted(starts[1:-1]))
    return [piece - start for piece, start in zip(pieces, starts[:-1], strict=False)]


def _gather_tiles(
    graph: Graph, holders: list[Key], bands: list[Band], census: Census
) -> list[list[Key]]:
    """Of each band."""
    n_tiles = sum(band.n_tiles for band in bands)
    joined = iter(graph.exchange(holders, range(n_tiles + 1), join_members))
    return [
        [
            graph.add("tile", make_tile, members, first=span.start, sizes=census.sizes[span])
            for members in itertools.islice(joined, count)
        ]
        for span, count in bands
    ]


def _total_per_tile(
    graph: Graph, by_band: list[list[Key]], score: PointScore, extent: Extent
) -> list[Key]:
    tiles = list(itertools.chain(*by_band))
    partial = {}  # the terms of one tile's points, from their distances to one tile
    for a, b in itertools.combinations_with_replacement(tiles, 2):
        pair = graph.add("distances", _terms_both_ways, *dict.fromkeys((a, b)), score=score)
        for side, tile_pair in enumerate(dict.fromkeys([(a, b), (b, a)])):
            partial[tile_pair] = graph.add("side", operator.itemgetter(side), pair)
    totals = []
    for tile in tiles:
        from_bands = [
            graph.tree("same-cluster", _add, [partial[tile, other] for other in others])
            for others in by_band
        ]
        terms = graph.tree("nearest", _nearer, from_bands)
        totals.append(graph.add("score", _total, tile, terms, score=score, extent=extent))
    return totals


def _terms_both_ways(*tiles: Tile, score: PointScore) -> tuple[SilhouetteTerms, SilhouetteTerms]:
    a, b = tiles[0], tiles[-1]

    def terms(sums: Array, rows: Tile, to: Tile) -> SilhouetteTerms:
        return terms_of_block(sums, rows.partition.codes + (rows.first - to.first), to.sizes)

    with choose_device([a.points]):
        of_a, of_b = sums_to_candidates(a, b) or sums_between(a, b, score.distance)
        return terms(of_a, a, b), terms(of_b, b, a)


def _add(first: SilhouetteTerms, second: SilhouetteTerms) -> SilhouetteTerms:
    """From two tiles of one cluster, each of which has its share of the mean distance."""
    with choose_device(first):
        return SilhouetteTerms(
            first.own_sums + second.own_sums, first.nearest_means + second.nearest_means
        )


def _nearer(first: SilhouetteTerms, second: SilhouetteTerms) -> SilhouetteTerms:
    with choose_device(first):
        nearest = namespace(first.nearest_means).minimum(first.nearest_means, second.nearest_means)
        return SilhouetteTerms(first.own_sums + second.own_sums, nearest)


def _total(tile: Tile, terms: SilhouetteTerms, score: PointScore, extent: Extent) -> float:
    xp = namespace(tile.points)
    with choose_device([tile.points]):
        require_resolved(terms, score.distance, lambda: extent)
        return float(xp.sum(score.value(*terms, xp.take(tile.sizes, tile.partition.codes))))
