"""`reduce_rows` in blocks that stay in the cache, on all cores.

Each block is copied once, into a (samples, classes) matrix that is then worked on in place. NumPy
is slow along a short axis, so with few classes the matrix is in Fortran order.
"""

import functools
import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import BFLOAT16_BITS, HostArray, is_bits, to_numpy
from gpumetrics._kernels.scores.reduction import Need, RowReduction, RowRequest, flagged
from gpumetrics._runtime.threads import parallel_map
from gpumetrics._state.samples import Samples

_BLOCK_BYTES = 1 << 20
_LONG_ROW = 64  # classes
_RUN = 255  # classes that are summed at once: in float32 with little rounding, or counted in uint8
_FLOATS = BFLOAT16_BITS, np.float16, np.float32, np.float64


def reduce_rows(scores: HostArray, codes: HostArray | None, request: RowRequest) -> Any:
    if scores.dtype not in _FLOATS or not scores.size:
        return NotImplemented
    n, classes, entries = scores.shape
    is_by_row = classes >= _LONG_ROW and (
        abs(scores.strides[1]) == scores.itemsize or _BLOCK_BYTES // classes < 8 * _LONG_ROW
    )
    may_round = request.needs & Need.EXPONENTIALS and is_by_row
    may_round = may_round and request.allows_float32_exponentials(classes, scores.itemsize)
    is_wide = scores.itemsize == 8 or (request.needs & Need.SUM and not may_round)
    real = np.dtype(np.float64 if is_wide else np.float32)
    elements = _BLOCK_BYTES // real.itemsize
    blocks = Samples(codes, scores).chunks(split_rows=True, elements=elements, as_stored=True)
    reduce = functools.partial(_reduce_block, request, real, is_by_row)
    label, low, high, *rest = (
        None if field[0] is None else np.concat(field).reshape(n, entries)
        for field in zip(*parallel_map(reduce, blocks), strict=True)
    )
    wide = (None if field is None else field.astype(np.float64, copy=False) for field in rest)
    return RowReduction(flagged(label, low, high, request), *wide)


@np.errstate(all="ignore")  # a dropped sample may hold anything
def _reduce_block(
    request: RowRequest, real: np.dtype[Any], is_by_row: bool, block: Samples
) -> tuple[Any, ...]:
    """Vectors: the label, the least and the greatest score, then the rest of a RowReduction."""
    needs, (n, classes, entries) = request.needs, block.pred.shape
    runs, each = -(-classes // _RUN), np.arange(n * entries)
    if is_by_row and not needs & Need.OWN and block.pred.dtype == real:
        matrix = block.pred.transpose(0, 2, 1).reshape(-1, classes)  # it is only read
    else:
        matrix = _padded_copy(block.pred, classes + -classes % runs, real, is_by_row)
    low = None if request.rules_out else matrix[:, :classes].min(axis=1)
    if not needs & Need.OWN:
        label, high = _first_maxima(matrix, each, is_by_row)
        return label, low, high

    codes = block.true.ravel()
    own = matrix[each, codes]
    matrix[each, codes] = -math.inf
    best, other = _first_maxima(matrix, each, is_by_row)
    label = np.where((own > other) | ((own == other) & (codes < best)), codes, best)
    ahead = total = squares = shift = None
    if needs & Need.RANK:
        is_ahead = matrix > own[:, None]
        if (is_tied := matrix == own[:, None]).any():
            is_ahead |= is_tied & (np.arange(matrix.shape[1]) > codes[:, None])
        ahead = _row_sums(runs, is_ahead.view(np.uint8))
    if needs & Need.EXPONENTIALS:
        # As `_shift_for` in reduction_numba.py. Most logits need none, which saves a pass.
        shift = np.where(((other > -8) & (other < 32)) | (other == -math.inf), 0, other)
        if np.count_nonzero(shift):
            matrix -= shift[:, None]
        np.exp(matrix, out=matrix)
    elif needs & Need.SUM:
        matrix[each, codes] = matrix[:, classes:] = 0
    if needs & Need.SUM:
        total = _row_sums(runs, matrix)
    if needs & Need.SQUARES:
        squares = _row_sums(runs, matrix, matrix)
    return label, low, np.maximum(own, other), own, other, ahead, total, squares, shift


def _padded_copy(scores: HostArray, width: int, real: np.dtype[Any], is_by_row: bool) -> HostArray:
    n, classes, entries = scores.shape
    matrix = np.empty((n * entries, width), real, "C" if is_by_row else "F")
    matrix[:, classes:] = -math.inf
    target = matrix.reshape(n, entries, width, copy=False)[..., :classes].transpose(0, 2, 1)
    if is_bits(scores) and real == np.float32:
        np.left_shift(scores.view(np.uint16), 16, out=target.view(np.uint32), dtype=np.uint32)
    else:
        target[...] = to_numpy(scores)
    return matrix


def _first_maxima(
    matrix: HostArray, each: HostArray, is_by_row: bool
) -> tuple[HostArray, HostArray]:
    """Their columns and values. A row with a NaN has the value NaN."""
    if is_by_row:
        columns = matrix.argmax(axis=1)
        return columns, matrix[each, columns]
    # `argmax` would transpose the matrix back.
    high, width = matrix.max(axis=1), matrix.shape[1]
    from_end = np.arange(width, 0, -1, dtype=np.min_scalar_type(width))
    return width - ((matrix == high[:, None]) * from_end).max(axis=1).astype(np.int64), high


def _row_sums(runs: int, *factors: HostArray) -> HostArray:
    """Of the factors' product. `einsum` is three times as quick as `sum`, and calls no BLAS."""
    in_runs = [factor.reshape(len(factor), runs, -1) for factor in factors]
    sums = np.einsum(",".join(["nrc"] * len(factors)) + "->nr", *in_runs)
    return np.add.reduce(sums, axis=1, dtype=np.float64)
