"""Columns with few positives, in a number of launches that does not depend on the columns."""

import math
from typing import Any, NamedTuple

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array, to_numpy
from gpumetrics._kernels.ranking.areas_cuda import areas_of_sorted
from gpumetrics._kernels.ranking.columns import Columns
from gpumetrics._kernels.shared.keys import bit_width
from gpumetrics._kernels.shared.scans_cuda import count_nonzero, list_nonzero
from gpumetrics._kernels.shared.sorted_samples_cuda import SortedSamples, sort_samples
from gpumetrics._runtime.launcher import BLOCK, WARP, Kernel, blocks_for
from gpumetrics._state.samples import Samples

_FIND_WEIGHT_RANGE = Kernel("_kernels/ranking/few_positives.cu", "find_weight_range")
_READ_POSITIVES = Kernel("_kernels/ranking/few_positives.cu", "read_positives")
_INDEX_POSITIVES = Kernel("_kernels/ranking/few_positives.cu", "index_positives")
_COUNT_NEGATIVES = Kernel("_kernels/ranking/few_positives.cu", "count_negatives")
_LAY_OUT_CELLS = Kernel("_kernels/ranking/few_positives.cu", "lay_out_cells")

_BITS_OF_LEAST_WEIGHT = 40  # so each is within 1e-12
_ROWS_PER_THREAD = 8  # at least


class _FixedPoint(NamedTuple):
    """A weight times `2**shift` is two limbs: its whole part, and `limb_bits` of its fraction."""

    shift: int = 0
    limb_bits: int = 0  # 0 without weights


def column_areas(scores: Array, columns: Columns, max_fpr: float | None) -> Any:
    (rows, width), marks = scores.shape, columns.has_positive()
    counted = count_nonzero(marks)
    if not columns.are_few(counted.total) or (fixed := _fixed_point(columns.weights)) is None:
        return NotImplemented
    samples = columns.as_samples(cupy.broadcast_to(columns.labels, scores.shape), scores)
    positive = -1 if columns.positive is None else columns.positive
    others, is_wide = (
        columns.other_classes() or (None, None, None, 0),
        columns.logits or bit_width(scores) > 32,
    )
    log_totals = cupy.empty(rows, cupy.float64) if columns.logits else None
    limbs = cupy.empty((rows, 2), cupy.int64) if fixed.limb_bits else None

    size, n_segments = counted.total, columns.n_segments
    listed = Samples(
        true=cupy.empty((size, 1), cupy.int8),
        pred=cupy.empty((size, 1, 1), cupy.int64 if is_wide else cupy.int32),
        weights=cupy.empty((size, 1), cupy.float64) if fixed.limb_bits else None,
        groups=cupy.empty((size, 1), cupy.int64),
        n_groups=n_segments,
    )
    _READ_POSITIVES(
        blocks_for(max(size, rows)),
        *(samples, positive, list_nonzero(marks, counted), size, *others, *fixed),
        *(listed.true, listed.pred.view(cupy.uint8), listed.pred.itemsize),
        *(listed.weights, listed.groups, log_totals, limbs),
    )
    positives = sort_samples(listed)
    rough, bounds = cupy.empty(size, cupy.int32), cupy.empty(n_segments + 1, cupy.int64)
    _INDEX_POSITIVES(
        blocks_for(max(size, n_segments + 1)),
        *(positives.keys, positives.segments, size, n_segments),
        *(columns.logits, is_wide, rough, bounds),
    )

    cells = cupy.zeros((2 * size + n_segments, 2 if fixed.limb_bits else 1), cupy.int64)
    blocks = blocks_for(scores.size, per_block=BLOCK * _ROWS_PER_THREAD)
    padded_width = width if width < WARP else width + -width % WARP
    _COUNT_NEGATIVES(
        blocks,
        *(samples, positive, max(1, blocks * BLOCK // padded_width), *others, log_totals, limbs),
        *(positives.keys, rough, bounds, is_wide, cells),
    )
    return _areas_of_cells(positives, bounds, cells, fixed, max_fpr).reshape(4, -1, width)


def _fixed_point(weights: Array) -> _FixedPoint | None:
    """None if the weights differ too much for sums in two limbs. Waits for the device."""
    if weights is None:
        return _FixedPoint()
    extremes = cupy.zeros(2, cupy.uint64)
    _FIND_WEIGHT_RANGE(blocks_for(len(weights)), weights, len(weights), extremes)
    greatest, least = to_numpy(extremes)
    highest, lowest = (math.frexp(bits.view(np.float64))[1] for bits in (greatest, ~least))
    limb_bits = 62 - len(weights).bit_length()
    is_kept = highest - lowest + _BITS_OF_LEAST_WEIGHT <= 2 * limb_bits
    return _FixedPoint(limb_bits - highest, limb_bits) if is_kept else None


def _areas_of_cells(
    positives: SortedSamples, bounds: Array, cells: Array, fixed: _FixedPoint, max_fpr: float | None
) -> Array:
    size, n_segments = len(positives.keys), len(bounds) - 1
    keys, segments = cupy.empty((2, len(cells)), cupy.int64)
    amounts, cell_bounds = cupy.empty((2, 1 + len(cells)), cupy.float64), cupy.empty_like(bounds)
    _LAY_OUT_CELLS(
        blocks_for(max(size, len(bounds))),
        *(positives.keys, positives.segments, positives.amounts, size, bounds, n_segments),
        *(cells, *fixed, keys, segments, amounts, cell_bounds),
    )
    return areas_of_sorted(keys, segments, amounts, cell_bounds, max_fpr)
