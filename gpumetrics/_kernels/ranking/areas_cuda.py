"""Rank areas from sorted integer keys. With weights, the portable kernel sorts packed keys."""

from typing import Any

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.core.arguments import is_packed
from gpumetrics._kernels.core.launcher import BLOCK, WARP, Kernel, blocks_for
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.ranking.areas import (
    NARROW_KEYS,
    Segments,
    areas_of_counts,
    as_segments,
    is_countable,
    join_columns,
)
from gpumetrics._kernels.ranking.keys import bit_width, key_source
from gpumetrics._kernels.ranking.steps import Areas, Weights

_SPLIT_KEYS = Kernel(
    "ranking/areas.cu", "split_keys", [("int32", "int32"), ("int32", "int64"), ("int64", "int64")]
)
_PLACE_POSITIVES = Kernel("ranking/areas.cu", "place_positives", [("int32",), ("int64",)])
_COUNT_KEYS = Kernel("ranking/areas.cu", "count_keys")

_BYTES_PER_LANE = 64
_POSITIVES_PER_WARP = 1024
_WORTH_A_SORT = 1 << 20  # a column this long fills the device alone


def rank_areas(rankings: Samples, max_fpr: float | None) -> Any:
    if is_countable(rankings) or rankings.weights is not None:
        return NotImplemented
    rows, width = rankings.true.shape
    if rankings.n_groups <= 1 and (width == 1 or rows >= _WORTH_A_SORT):
        parts = [rankings.part(slice(None), slice(c, c + 1)) for c in range(width)]
    elif bit_width(rankings.pred) <= 32:
        parts = [rankings]
    else:  # no room beside the key for its segment
        return NotImplemented
    areas = (_split_areas(as_segments(part), max_fpr or 1.0) for part in parts)
    return join_columns(areas, rankings.n_groups)


def _split_areas(part: Segments, max_fpr: float) -> Areas:
    positives, negatives = _keys_by_side(part)
    positives.sort()
    negatives.sort()
    slices = 1 + len(positives) // (part.n_segments * _POSITIVES_PER_WARP)
    sums = cupy.empty((4, part.n_segments, slices), cupy.float64)
    _PLACE_POSITIVES(
        blocks_for(part.n_segments * slices * WARP),
        *(positives, len(positives), negatives, len(negatives)),
        *(part.n_segments, slices, max_fpr, sums),
        variant=(positives.dtype.name,),
    )
    return areas_of_counts(*sums.sum(axis=-1))


def _keys_by_side(part: Segments) -> tuple[Array, Array]:
    bits, magnitude = key_source(part.scores, at_least=32)
    size = len(bits)
    keys = cupy.empty(size, bits.dtype if part.segments is None else cupy.int64)
    counts = cupy.zeros(2, cupy.uint64)
    _SPLIT_KEYS(
        blocks_for(bits.nbytes, per_block=BLOCK * _BYTES_PER_LANE),
        bits if is_packed(bits) else bits.copy(),
        magnitude,
        cupy.ascontiguousarray(part.sides),
        None if part.segments is None else cupy.ascontiguousarray(part.segments),
        *(size, keys, counts),
        variant=(bits.dtype.name, keys.dtype.name),
    )
    positives, negatives = counts.tolist()  # waits: the sorts need their lengths
    return keys[:positives], keys[size - negatives :]


def count_narrow_scores(ranking: Samples) -> Weights:
    bits, magnitude = key_source(ranking.pred, at_least=16)
    table = cupy.zeros((2, NARROW_KEYS), cupy.float64)
    _COUNT_KEYS(blocks_for(len(bits)), ranking._replace(pred=bits), magnitude, table)
    return Weights(table[1], table[0])
