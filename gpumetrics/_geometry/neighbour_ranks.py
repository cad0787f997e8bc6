"""Where each point's neighbours in one space rank in another."""

import math

from gpumetrics._arrays.libraries import (
    Array,
    device_of,
    is_host_array,
    is_sparse,
    namespace,
    to_numpy,
)
from gpumetrics._geometry.distances.nearest import least_columns, nearest_rows, over_strips
from gpumetrics._geometry.distances.tiles import replace_cells
from gpumetrics._geometry.spaces import Space
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.progress import Advance

_TIE = 2e-12  # relative, and above the error of two measures in a tile


def nearest_others(space: Space, count: int, advance: Advance) -> Array:
    """(points, count). Of those that tie for the last place, any may be chosen."""
    points, n = space.points, space.points.shape[0]
    if space.measure != "squares":
        strips = over_strips(
            points,
            (n, n),
            lambda rows: least_columns(_to_others(space, rows), count),
            advance,
            threaded=space.threaded,
        )
        return namespace(strips[0]).concat(strips)
    xp, found = namespace(points), nearest_rows(points, points, count + 1, advance)
    is_own = found == xp.arange(n, device=device_of(points))[:, None]
    others_first = xp.argsort(xp.astype(is_own, xp.uint8), axis=1, stable=True)
    return xp.take_along_axis(found, others_first[:, :count], axis=1)


def excess_ranks(space: Space, neighbours: Array, advance: Advance) -> float:
    """The sum of how far past k each point's k `neighbours` rank here. Ties give their mean."""
    n, k = neighbours.shape
    if is_sparse(space.points) or is_host_array(space.points) != is_host_array(neighbours):
        neighbours = space.beside_points(to_numpy(neighbours))

    def of_strip(rows: slice) -> float:
        xp = namespace(tile := _to_others(space, rows))
        measures = xp.take_along_axis(tile, neighbours[rows, :], axis=1)
        space.require_resolved(float(xp.max(measures)))
        margins = _TIE * xp.abs(measures)
        nearer, within = (
            xp.astype(each, xp.float64)
            for each in counts_around(tile, measures - margins, measures + margins)
        )
        low, high = (xp.maximum(each - k, xp.zeros_like(each)) for each in (nearer, within))
        return float(xp.sum((high * (high + 1) - low * (low + 1)) / (2 * (within - nearer))))

    return math.fsum(over_strips(space.points, (n, n), of_strip, advance, threaded=space.threaded))


def _to_others(space: Space, rows: slice) -> Array:
    """With infinity from each point to itself."""
    tile = space.tile(rows, slice(None))
    xp, (height, n) = namespace(tile), tile.shape
    own = xp.arange(height, dtype=xp.int64, device=device_of(tile)) * (n + 1) + rows.start
    return replace_cells(tile, own, xp.full_like(own, math.inf, dtype=xp.float64))


@primitive(numpy="neighbour_ranks_numpy")
def counts_around(tile: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
    """How many of each row's values are below each of its lows, and up to each of its highs."""
    xp, width = namespace(tile), tile.shape[1]
    ordered = xp.sort(tile, axis=1, stable=False)
    bounds = xp.concat([lows, xp.nextafter(highs, xp.full_like(highs, math.inf))], axis=1)
    counts = xp.zeros_like(bounds, dtype=xp.int64)
    for bit in reversed(range(width.bit_length())):  # a binary search, in all rows at once
        more = counts + (1 << bit)
        last = xp.take_along_axis(ordered, (more - 1) % width, axis=1)
        counts = xp.where((more <= width) & (last < bounds), more, counts)
    return counts[:, : lows.shape[1]], counts[:, lows.shape[1] :]
