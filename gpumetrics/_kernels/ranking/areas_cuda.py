"""Rank areas from sorted integer keys, summed in a fixed order."""

import functools
from collections.abc import Callable

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.ranking.areas import FlatRankings, as_segments, side_by_side
from gpumetrics._kernels.ranking.steps import Areas
from gpumetrics._kernels.shared.keys import bit_width, key_source
from gpumetrics._kernels.shared.scans_cuda import accumulate, span_for
from gpumetrics._kernels.shared.sorted_samples_cuda import sort_samples
from gpumetrics._runtime.arguments import is_packed
from gpumetrics._runtime.launcher import BLOCK, WARP, Kernel, blocks_for
from gpumetrics._state.samples import Samples

_SPLIT_KEYS = Kernel(
    "_kernels/ranking/split_keys.cu",
    "split_keys",
    [("int32", "int32"), ("int32", "int64"), ("int64", "int64")],
)
_COUNT_KEYS = Kernel("_kernels/ranking/split_keys.cu", "count_keys")
_FIND_SEGMENTS = Kernel("_kernels/ranking/areas.cu", "find_segments")
_PLACE_POSITIVES = Kernel("_kernels/ranking/areas.cu", "place_positives", [("int32",), ("int64",)])
_ADD_STEP_TERMS = Kernel("_kernels/ranking/areas.cu", "add_step_terms")
_FINISH_AREAS = Kernel("_kernels/ranking/areas.cu", "finish_areas")

_SEGMENT_SPAN = 1 << 32  # as in keys.cuh
_NARROW_KEYS = 1 << 16
_COUNTED_FROM = _NARROW_KEYS // 16  # rows, for which a count of each 16-bit score beats a sort
_BYTES_PER_LANE = 64
_SORTED_ALONE = 1 << 20  # rows; a column this long fills the device


def rank_areas(rankings: Samples, max_fpr: float | None) -> Array:
    (rows, width), n_groups = rankings.true.shape, max(rankings.n_groups, 1)
    if n_groups == 1 and width > 1 and rows >= _SORTED_ALONE:
        columns = (rankings.part(slice(None), slice(c, c + 1)) for c in range(width))
        return side_by_side([rank_areas(column, max_fpr) for column in columns])
    n_segments = n_groups * width
    # A 64-bit key has no room beside it for its segment.
    if rankings.weights is not None or (n_segments > 1 and bit_width(rankings.pred) > 32):
        _, keys, segments, amounts = sort_samples(rankings)
        areas = areas_of_sorted(keys, segments, amounts, _bounds(segments, 1, n_segments), max_fpr)
    elif n_segments == 1 and bit_width(rankings.pred) <= 16 and rows >= _COUNTED_FROM:
        table = cupy.zeros((2, 1 + _NARROW_KEYS), cupy.float64)
        _COUNT_KEYS(blocks_for(rows), rankings, table)
        areas = areas_of_sorted(None, None, table, None, max_fpr)
    else:
        areas = _split_areas(as_segments(rankings), max_fpr)
    return areas.reshape(-1, n_groups, width)


def areas_of_sorted(
    keys: Array, segments: Array, amounts: Array, bounds: Array, max_fpr: float | None
) -> Array:
    """(4, segments), from the fields of SortedSamples. It overwrites `amounts`."""
    accumulate(amounts, segments)
    return _sum_pieces(
        lambda grid, *pieces: _ADD_STEP_TERMS(grid, keys, amounts, max_fpr or 1.0, *pieces),
        bounds,
        amounts.shape[1] - 1,
    )


def _split_areas(part: FlatRankings, max_fpr: float | None) -> Array:
    positives, negatives = _keys_by_side(part)
    positives.sort()
    negatives.sort()
    bounds = functools.partial(_bounds, spacing=_SEGMENT_SPAN, n_segments=part.n_segments)
    sides = positives, negatives, bounds(negatives), len(negatives), max_fpr or 1.0
    variant = (positives.dtype.name,)
    return _sum_pieces(
        lambda grid, *pieces: _PLACE_POSITIVES(grid, *sides, *pieces, variant=variant),
        bounds(positives),
        len(positives),
    )


def _bounds(values: Array, spacing: int, n_segments: int) -> Array:
    if n_segments == 1:
        return None
    bounds = cupy.empty(n_segments + 1, cupy.int64)
    _FIND_SEGMENTS(blocks_for(len(bounds)), values, len(values), spacing, n_segments, bounds)
    return bounds


def _sum_pieces(add_terms: Callable[..., None], bounds: Array, size: int) -> Array:
    n_segments, length = 1 if bounds is None else len(bounds) - 1, span_for(size)
    partials = cupy.empty((n_segments + size // length, 2), cupy.float64)
    areas = cupy.empty((len(Areas._fields), n_segments), cupy.float64)
    pieces = bounds, n_segments, size, length, partials, areas
    add_terms(blocks_for(len(partials) * WARP), *pieces)
    _FINISH_AREAS(blocks_for(n_segments * WARP), *pieces)
    return areas


def _keys_by_side(part: FlatRankings) -> tuple[Array, Array]:
    bits, magnitude = key_source(part.scores, at_least=32)
    size = len(bits)
    keys = cupy.empty(size, bits.dtype if part.segments is None else cupy.int64)
    counts = cupy.zeros(2, cupy.uint64)
    _SPLIT_KEYS(
        blocks_for(bits.nbytes, per_block=BLOCK * _BYTES_PER_LANE),
        bits if is_packed(bits) else bits.copy(),
        magnitude,
        part.sides if is_packed(part.sides) else part.sides.copy(),
        None if part.segments is None else cupy.ascontiguousarray(part.segments),
        *(size, keys, counts),
        variant=(bits.dtype.name, keys.dtype.name),
    )
    positives, negatives = counts.tolist()  # waits: the sorts need their lengths
    return keys[:positives], keys[size - negatives :]
