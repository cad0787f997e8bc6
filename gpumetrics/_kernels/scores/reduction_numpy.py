"""`reduce_rows` in blocks that stay in the cache, on all cores.

Each block is copied once, into a (samples, classes) matrix that is then worked on in place. NumPy
is slow along a short axis, so with few classes and many samples it is in Fortran order.
"""

import functools
import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import BFLOAT16_BITS, HostArray, is_bits, to_numpy
from gpumetrics._kernels.scores.reduction import Need, RowReduction, RowRequest, flagged, joined
from gpumetrics._runtime.threads import parallel_map
from gpumetrics._state.samples import Samples

_BLOCK_BYTES = 1 << 21  # threads that take smaller blocks spend their time waiting for the GIL
_BLOCK_SAMPLES = 1 << 14  # at most, since each has a dozen temporaries of its own
_LONG_ROW = 64  # classes
_RUN = 255  # classes that are summed at once: in float32 with little rounding, or counted in uint8
_FEW_SAMPLES = 384  # for which the fewer calls of C order outweigh its cost per row
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_FLOATS = _FLOAT32, _FLOAT64, BFLOAT16_BITS, np.dtype(np.float16)


def reduce_rows(scores: HostArray, codes: HostArray | None, request: RowRequest) -> Any:
    if scores.dtype not in _FLOATS or not scores.size:
        return NotImplemented
    (n, classes, entries), itemsize, needs = scores.shape, scores.itemsize, request.needs
    has_few_samples = min(n * entries, _BLOCK_BYTES // 4 // classes) <= _FEW_SAMPLES
    is_by_row = has_few_samples or (classes >= _LONG_ROW and abs(scores.strides[1]) == itemsize)
    may_round = needs & Need.EXPONENTIALS and is_by_row
    may_round = may_round and request.allows_float32_exponentials(classes, itemsize)
    real = _FLOAT64 if itemsize == 8 or (needs & Need.SUM and not may_round) else _FLOAT32
    reduce = functools.partial(_reduce_block, request, real, is_by_row)
    elements = min(_BLOCK_BYTES // real.itemsize, _BLOCK_SAMPLES * classes)
    if scores.size <= elements:
        return reduce(scores, codes)
    blocks = Samples(codes, scores).chunks(split_rows=True, elements=elements, as_stored=True)
    return joined(parallel_map(lambda block: reduce(block.pred, block.true), blocks), scores)


@np.errstate(all="ignore")  # a dropped sample may hold anything
def _reduce_block(
    request: RowRequest, real: np.dtype[Any], is_by_row: bool, scores: HostArray, codes: Any
) -> RowReduction:
    needs, (n, classes, entries) = request.needs, scores.shape
    runs, shape = -(-classes // _RUN), (n, entries)
    if is_by_row and not needs & Need.OWN and scores.dtype == real:  # then it is only read
        matrix = np.ascontiguousarray(scores.transpose(0, 2, 1)).reshape(-1, classes)
    else:
        matrix = _padded_copy(scores, classes + -classes % runs, real, is_by_row)
    low = None if request.rules_out else _minima(matrix[:, :classes], request.probabilities)
    starts = np.arange(0, matrix.size, matrix.shape[1]) if is_by_row else None
    if not needs & Need.OWN:
        label, high = _first_maxima(matrix, starts)
        return RowReduction(flagged(label, low, high, request).reshape(shape))

    codes, flat = abs(codes.ravel()), matrix.ravel("K")  # any class will do for a skipped sample
    at = starts + codes if is_by_row else codes * len(codes) + np.arange(len(codes))
    own = flat[at]
    flat[at] = -math.inf
    if needs & Need.LABEL or is_by_row:
        best, other = _first_maxima(matrix, starts)
        label = best + (codes - best) * ((own > other) | ((own == other) & (codes < best)))
    else:
        label, other = codes, matrix.max(axis=1)
    label = flagged(label, low, np.maximum(own, other), request).reshape(shape)
    ahead = _count_ahead(matrix, own, codes, runs) if needs & Need.RANK else None
    total = squares = shift = None
    if needs & Need.EXPONENTIALS:
        shift = _exponentiate(matrix, other)
    elif needs & Need.SUM:
        flat[at] = matrix[:, classes:] = 0
    if needs & Need.SUM:
        total = _row_sums(runs, matrix)
    if needs & Need.SQUARES:
        squares = _row_sums(runs, matrix, matrix)
    fields = own, other, ahead, total, squares, shift
    wide = [None if each is None else np.asarray(each, float).reshape(shape) for each in fields]
    return RowReduction(label, *wide)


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


def _minima(matrix: HostArray, probabilities: bool) -> Any:
    """Each row's least score, or the least of all if that shows that none is too low."""
    least = matrix.min()
    return least if least >= 0 or (least > -math.inf and not probabilities) else matrix.min(axis=1)


def _first_maxima(matrix: HostArray, starts: HostArray | None) -> tuple[HostArray, HostArray]:
    """Their columns and values, which is NaN for a row that has one. `starts` are for C order."""
    if starts is not None:
        columns = matrix.argmax(axis=1)
        return columns, matrix.take(starts + columns)
    # `argmax` would transpose the matrix back.
    high, width = matrix.max(axis=1), matrix.shape[1]
    from_end = np.arange(width, 0, -1, dtype=np.min_scalar_type(width))
    firsts = ((matrix == high[:, None]).view(np.uint8) * from_end).max(axis=1)
    return (width - firsts).astype(np.int64), high


def _count_ahead(others: HostArray, own: HostArray, codes: HostArray, runs: int) -> HostArray:
    is_ahead = others > own[:, None]
    if (is_tied := others == own[:, None]).any():
        is_ahead |= is_tied & (np.arange(others.shape[1]) > codes[:, None])
    return _row_sums(runs, is_ahead.view(np.uint8))


def _exponentiate(logits: HostArray, high: HostArray) -> HostArray:
    """In place. Returns the shifts, by the rule of `_shift_for` in reduction_numba.py."""
    shift = np.zeros(len(high), high.dtype)
    if np.count_nonzero(is_far := (high <= -8) | (high >= 32)):  # most logits are spared this pass
        np.copyto(shift, high, where=is_far & (high > -math.inf))
        logits -= shift[:, None]
    np.exp(logits, out=logits)
    return shift


def _row_sums(runs: int, *factors: HostArray) -> HostArray:
    """Of the factors' product. `einsum` is three times as quick as `sum`, and calls no BLAS."""
    in_runs = [factor.reshape(len(factor), runs, -1) for factor in factors]
    sums: HostArray = np.einsum("nrc->nr" if len(factors) == 1 else "nrc,nrc->nr", *in_runs)
    return sums[:, 0] if runs == 1 else np.add.reduce(sums, axis=1, dtype=np.float64)
