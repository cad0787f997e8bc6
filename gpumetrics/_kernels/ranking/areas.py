"""The areas under the ROC and precision-recall curves of many rankings at once.

Here a Samples holds one ranking per entry of a row and per group. `true` holds int8 sides, `pred`
is (N, 1, S), weights are finite float64, and there is no mask.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.ranking.steps import Areas, segment_areas, sort_into_steps, step_areas
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.samples import Samples, chunk_elements


class FlatRankings(NamedTuple):
    """Rankings as 1-D arrays. Entry s of group g is segment `g * S + s`."""

    scores: Array
    sides: Array
    weights: Array
    segments: Array  # int64; None if there is only one
    n_segments: int


def as_segments(rankings: Samples) -> FlatRankings:
    xp, (rows, width) = namespace(rankings.true), rankings.true.shape
    n_segments, segments = max(rankings.n_groups, 1) * width, None
    if n_segments > 1:
        segments = xp.arange(width, dtype=xp.int64, device=device_of(rankings.true))
        if rankings.groups is not None:
            segments = xp.astype(rankings.groups, xp.int64, copy=False) * width + segments
        segments = xp.broadcast_to(segments, (rows, width))
    arrays = rankings.pred, rankings.true, rankings.weights, segments
    scores, sides, weights, segments = (
        None if array is None else xp.reshape(array, (-1,)) for array in arrays
    )
    return FlatRankings(scores, sides, weights, segments, n_segments)


def column_blocks(rows: int, width: int, elements: int) -> list[slice]:
    """Runs of columns with about this many elements, and at least one column."""
    step = max(1, elements // max(rows, 1))
    return [slice(start, min(start + step, width)) for start in range(0, width, step)]


def join_columns(blocks: Iterable[Areas], n_groups: int) -> Array:
    """The result of `rank_areas`, from the flat Areas of blocks of columns."""
    parts = list(blocks)
    xp, shape = namespace(parts[0].roc), (len(Areas._fields), max(n_groups, 1), -1)
    return side_by_side([xp.reshape(xp.stack(part), shape) for part in parts])


def side_by_side(blocks: list[Array]) -> Array:
    """One result of `rank_areas` from those of blocks of columns."""
    return blocks[0] if len(blocks) == 1 else namespace(blocks[0]).concat(blocks, axis=2)


def areas_by_blocks(rankings: Samples, areas_of: Callable[[FlatRankings], Areas]) -> Array:
    """The result of `rank_areas`, from blocks of columns that each share one sort."""
    rows, width = rankings.true.shape
    blocks = column_blocks(rows, width, chunk_elements(rankings.pred))
    parts = (as_segments(rankings.part(slice(None), block)) for block in blocks)
    return join_columns(map(areas_of, parts), rankings.n_groups)


@primitive(
    numpy="areas_numpy",
    numba="areas_numba",
    cuda="areas_cuda",
    gain=Gain(nanoseconds=4, compile_seconds=0.5),
)
def rank_areas(rankings: Samples, max_fpr: float | None) -> Array:
    """The fields of Areas as (4, G, S) float64; G is 1 without groups. May wait for the device."""
    return areas_by_blocks(rankings, lambda part: _sorted_areas(part, max_fpr))


def _sorted_areas(part: FlatRankings, max_fpr: float | None) -> Areas:
    steps = sort_into_steps(part.scores, part.segments)
    weights = steps.weigh(part.sides, part.weights)
    if part.segments is None:
        return step_areas(weights, max_fpr)
    segments = namespace(part.scores).take(part.segments, steps.leaders)
    weighted = part.weights is not None
    return segment_areas(weights, segments, part.n_segments, max_fpr, weighted=weighted)
