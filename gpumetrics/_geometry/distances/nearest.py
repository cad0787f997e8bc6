"""Each point's nearest others."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace, to_numpy
from gpumetrics._arrays.selection import take_each
from gpumetrics._geometry.distances.tiles import distance_tile
from gpumetrics._kernels.shared.scans import nonzero_indices
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.limits import limits_for, map_beside, workers_for
from gpumetrics._runtime.progress import Advance
from gpumetrics._runtime.threads import even_slices
from gpumetrics._state.samples import chunk_elements

R = TypeVar("R")

_TILE_ELEMENTS = 1 << 23
_ALL_TILES = 1 << 25  # elements, over all threads
_MOST_ROWS = 256  # of a tile on the host, where more would only leave the cache
_MINIMA = 512  # per row; with fewer, each of NumPy's inner loops is too short


def over_strips(
    points: Array,
    shape: tuple[int, int],
    function: Callable[[slice], R],
    advance: Advance = lambda share: None,
    *,
    threaded: bool = True,
) -> list[R]:
    """`function` of runs of rows, each short enough for a tile with all the columns."""
    (rows, columns), workers = shape, workers_for(points)
    if limits_for(points).on_host:
        height = min(_MOST_ROWS, min(_TILE_ELEMENTS, _ALL_TILES // workers) // columns)
    else:
        height = _ALL_TILES // columns
    strips, results = even_slices(rows, height), []
    for step in even_slices(len(strips), 16 * workers if workers > 1 else 1):
        results += map_beside(points, function, strips[step], threaded=threaded)
        advance((step.stop - step.start) / len(strips))
    return results


def reach_of(tile: Array, depth: int) -> Array:
    """(rows, 1): a value that at least `depth` of each row's do not exceed, and few more."""
    xp, (rows, width) = namespace(tile), tile.shape
    if 2 * (sets := max(4 * depth, _MINIMA)) <= width:  # the minima of disjoint sets will do
        tile = xp.min(xp.reshape(tile[:, : width - width % sets], (rows, -1, sets)), axis=1)
    return xp.sort(tile, axis=1, stable=False)[:, depth - 1 : depth]


class Shortlist(NamedTuple):
    """Some rows of a tile, cut down to their least values, in rising order."""

    rows: slice
    columns: Array
    values: Array  # float64; infinity pads


def shortlists(tile: Array, is_listed: Array) -> Iterator[Shortlist]:
    """In parts that are small even if all values tie. Each row has some. Waits for the device."""
    xp, (rows, width), device = namespace(tile), tile.shape, device_of(tile)
    places, flat = nonzero_indices(xp.reshape(is_listed, (-1,))), xp.reshape(tile, (-1,))
    starts = xp.searchsorted(places, xp.arange(rows + 1, dtype=places.dtype, device=device) * width)
    lengths = np.diff(to_numpy(starts))
    for part in even_slices(rows, chunk_elements(tile) // int(lengths.max())):
        first, stop = starts[part][:, None], starts[part.start + 1 : part.stop + 1][:, None]
        index = first + xp.arange(int(lengths[part].max()), device=device)
        cells = take_each(places, xp.where(is_entry := index < stop, index, first))
        values = xp.astype(take_each(flat, cells), xp.float64)
        values = xp.where(is_entry, values, xp.full_like(values, math.inf))
        yield in_order(Shortlist(part, cells % width, values))


def in_order(listed: Shortlist) -> Shortlist:
    xp = namespace(listed.values)
    order = xp.argsort(listed.values, axis=1, stable=False)
    return Shortlist(listed.rows, *(xp.take_along_axis(each, order, axis=1) for each in listed[1:]))


def least_columns(tile: Array, count: int) -> Array:
    xp = namespace(tile)
    if count == 1:
        return xp.argmin(tile, axis=1, keepdims=True)
    lists = shortlists(tile, tile <= reach_of(tile, count))
    return xp.concat([each.columns[:, :count] for each in lists])


@primitive(numpy="nearest_numpy")
def nearest_rows(points: Array, others: Array, count: int, advance: Advance) -> Array:
    """(points, count): the rows of `others` at the least Euclidean distances. Both are float64."""

    def of_strip(rows: slice) -> Array:
        return least_columns(distance_tile(points[rows, :], others, "squares"), count)

    shape = points.shape[0], others.shape[0]
    return namespace(points).concat(over_strips(points, shape, of_strip, advance))
