"""A search of `neighbours` over many pairs, a bounded tile at a time."""

import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, is_sparse, to_numpy
from gpumetrics._geometry.distances.neighbours import Finding, Pairs
from gpumetrics._geometry.distances.partition import cut
from gpumetrics._geometry.spaces import Space
from gpumetrics._runtime.dispatch import Primitive
from gpumetrics._runtime.limits import limits_for, map_beside
from gpumetrics._runtime.progress import Advance
from gpumetrics._runtime.threads import even_slices, worker_count

_PAIR_COST = 32  # of reducing a pair, in features
_TILES_PER_WORKER = 16  # between two reports of progress


def sweep(
    space: Space,
    search: Primitive[Any, Finding],
    merge: Callable[..., Finding],
    pairs: Pairs,
    advance: Advance,
    *arguments: object,
) -> HostArray:
    """(fields, rows): what `search` finds for each row. No row's range may be empty."""
    points, total = space.points, pairs.size
    search_tile = search.for_work(total >> 6)  # in the unit of its Gain

    def of_tile(tile: tuple[int, Pairs]) -> tuple[int, HostArray]:
        finding = search_tile(points, tile[1], space.measure, *arguments)
        return tile[0], np.stack([to_numpy(field) for field in finding])

    threaded = space.threaded and limits_for(points).on_host
    tiles, strips = tiles_of(points, pairs), dict[int, HostArray]()
    at_once = _TILES_PER_WORKER * worker_count() if threaded else 1
    while step := list(itertools.islice(tiles, at_once)):
        found = map_beside(points, of_tile, step, threaded=threaded)
        for strip, group in itertools.groupby(found, operator.itemgetter(0)):
            earlier = [strips[strip]] if strip in strips else []
            parts = np.concatenate([*earlier, *(part for _, part in group)], axis=1)
            strips[strip] = parts if parts.shape[1] == 1 else np.stack(merge(*parts))
        advance(sum(tile.size for _, tile in step) / total)
    return np.concatenate(list(strips.values()), axis=2)[:, 0]


def tiles_of(points: Array, pairs: Pairs) -> Iterator[tuple[int, Pairs]]:
    """Each with the number of its strip of rows. Strips prefer to end where the ranges change."""
    shape, features = limits_for(points).search, 0 if is_sparse(points) else points.shape[1]
    width = min(shape.columns, shape.operations // shape.rows // (features + _PAIR_COST))
    changes = np.flatnonzero(np.diff(pairs.ends, prepend=-1, append=-1))
    for number, span in enumerate(cut(changes, shape.rows)):
        strip = pairs.select(span.rows)
        first, last = strip.columns.start, strip.columns.stop
        for part in even_slices(last - first, width):
            yield number, strip.within(first + part.start, first + part.stop)
