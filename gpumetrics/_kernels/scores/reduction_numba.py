"""`reduce_rows` in one pass over memory.

Scores are widened into a line, which stays in the cache for all that is asked of it. The lanes run
along the classes of one sample if they are many and adjacent, and else across neighbouring samples.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.scores.reduction import (
    NOT_FINITE,
    NOT_PROBABILITY,
    WIDE,
    Need,
    RowReduction,
    RowRequest,
    joined,
)
from gpumetrics._kernels.shared.floats_numba import (
    COLUMNS,
    FORMATS,
    address_of,
    exp,
    score_at,
    scores_at,
    transpose,
)
from gpumetrics._kernels.shared.lanes import (
    WIDTH,
    convert,
    counting_from,
    lane,
    larger,
    largest,
    load,
    smaller,
    smallest,
    spread,
    store,
    sum_of,
    where,
)
from gpumetrics._kernels.shared.prefetch import prefetch_bytes
from gpumetrics._runtime.jit import lean_kernel, subroutine
from gpumetrics._runtime.threads import parallel_map, worker_count
from gpumetrics._state.samples import Samples

# The rows of the kernels' results, as the fields of a RowReduction that follow the label.
OWN, OTHER, AHEAD, SUM, SQUARES, SHIFT = range(_FIELDS := 6)

_LINE = 1024  # classes
_PREFETCHED = 4 * WIDTH  # samples ahead
_LONG_ROW = 256  # classes
_FEW_SAMPLES = 8
_PER_THREAD = 1 << 18  # scores, at least
_each_field = operator.itemgetter(*range(_FIELDS))  # twice as quick as iterating over an array
_NO_RESULTS = np.empty((0, 0, 0))


def reduce_rows(scores: HostArray, codes: HostArray | None, request: RowRequest) -> Any:
    if scores.dtype not in FORMATS:
        return NotImplemented
    if scores.size < 2 * _PER_THREAD or scores.shape[1] < WIDE:
        return _reduce_part(scores, codes, request)
    elements = max(_PER_THREAD, scores.size // (4 * worker_count()) + scores.shape[1])
    parts = Samples(codes, scores).chunks(split_rows=True, elements=elements, as_stored=True)
    return joined(parallel_map(lambda at: _reduce_part(at.pred, at.true, request), parts), scores)


def _reduce_part(scores: HostArray, codes: HostArray | None, request: RowRequest) -> RowReduction:
    n, _, entries = shape = scores.shape
    run, line, real, arguments = _plan(shape, scores.strides, scores.dtype, request)
    labels = np.zeros((n, entries), np.int64) if codes is None else codes.copy()
    results = np.empty((_FIELDS, n, entries)) if request.needs & Need.OWN else _NO_RESULTS
    run(address_of(scores), *arguments, np.empty(line, real), labels, results)
    return RowReduction(labels, *(() if results is _NO_RESULTS else _each_field(results)))


@functools.lru_cache(maxsize=64)
def _plan(
    shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype[Any], request: RowRequest
) -> tuple[Callable[..., None], int, type, tuple[int, ...]]:
    """The kernel, the length and precision of its line, and its arguments that are numbers."""
    if shape[2] == 1:  # the kernels' lanes run over the last axis
        shape, strides = shape[::-1], strides[::-1]
    (_, classes, entries), itemsize, needs = shape, dtype.itemsize, int(request.needs)
    # Comparisons are exact in float32, and plain sums are widened as they are added.
    may_round = request.allows_float32_exponentials(classes, itemsize)
    is_wide = itemsize == 8 or (needs & Need.EXPONENTIALS and not may_round)
    real = np.float64 if is_wide else np.float32
    rules = needs, bool(request.probabilities), bool(request.rules_out)
    arguments = *shape, *strides, itemsize, FORMATS[dtype], *rules
    is_long = classes >= (_LONG_ROW if entries >= WIDTH else WIDTH)
    if is_long and (abs(strides[1]) < abs(strides[2]) or entries < _FEW_SAMPLES):
        return _reduce_along, _LINE + WIDTH, real, arguments
    return _reduce_across, (classes + COLUMNS) * WIDTH, real, arguments


@subroutine
def _store_first(array: HostArray, at: int, values: Any, count: int) -> None:
    """`store`, of fewer lanes at the end of a row."""
    if count >= WIDTH:
        store(array, at, values)
    else:
        for i in range(count):
            array.flat[at + i] = lane(values, i)


@subroutine
def _shift_for(other: Any) -> Any:
    """Subtracting this is exact for the logits near the greatest, which make up the sums."""
    return where((other > -8) & (other < 32), other - other, other)


@subroutine
def _flagged(label: Any, low: Any, high: Any, probabilities: bool, rules_out: bool) -> Any:
    """As `flagged`, of scalars or lanes. Here it is `low` that is NaN if any score is."""
    if probabilities:
        label = where((low < 0) | (high > 1), NOT_PROBABILITY, label)
    is_allowed = (low == low) if rules_out else (low > -math.inf)
    return where(is_allowed & (high > -math.inf) & (high < math.inf), label, NOT_FINITE)


@lean_kernel
def _reduce_along(
    address: int,
    rows: int,
    classes: int,
    entries: int,
    row_stride: int,
    class_stride: int,
    entry_stride: int,
    itemsize: int,
    stored: int,
    needs: int,
    probabilities: bool,
    rules_out: bool,
    line: HostArray,
    labels: HostArray,
    results: HostArray,
) -> None:
    """`labels` come in as the true classes. The lanes run along one sample's classes."""
    real, size = line.dtype.type, labels.size
    zero, ruled_out = real(0), real(-math.inf)
    for sample in range(rows * entries):
        code = labels.flat[sample]
        if code < 0:
            labels.flat[sample] = 0
            continue
        start = address + sample // entries * row_stride + sample % entries * entry_stride
        own = low = score_at(start + code * class_stride, stored, zero)
        other = shift = ruled_out
        label, ahead, total, squares = code, 0.0, 0.0, 0.0
        for first in range(0, classes, _LINE):
            count = _LINE if first + _LINE < classes else classes - first
            at, whole = start + first * class_stride, count - count % WIDTH
            whole = whole if class_stride == itemsize else 0
            for i in range(0, whole, WIDTH):
                store(line, i, scores_at(at + i * itemsize, stored, zero))
            for i in range(whole, count):
                line[i] = score_at(at + i * class_stride, stored, zero)

            # The true class and the padding get another class's score, which moves no extreme.
            place = code - first if first <= code < first + count else count
            filler = score_at(start + (code == 0) * class_stride, stored, zero)
            store(line, count, filler)
            line[place] = filler
            lows, tops = spread(low), spread(other)
            for i in range(0, count, WIDTH):
                score = load(line, i)
                lows, tops = smaller(lows, score), larger(tops, score)
            low, top = smallest(lows), largest(tops)
            store(line, count, ruled_out)
            line[place] = ruled_out

            if needs & Need.LABEL and top > other and top >= own:
                firsts = spread(real(_LINE))
                for i in range(0, count, WIDTH):
                    is_top = load(line, i) == top
                    firsts = smaller(firsts, where(is_top, convert(counting_from(i), real), _LINE))
                best = first + np.int64(smallest(firsts))
                label = best if top > own or best < code else code
            other = top
            if needs & Need.RANK:
                aheads = spread(zero)
                for i in range(0, count, WIDTH):
                    score, column = load(line, i), counting_from(first + i)
                    is_later = (column > code) & (column < classes)
                    aheads = where((score > own) | (score == own) & is_later, aheads + 1, aheads)
                ahead += sum_of(aheads)
            if not needs & Need.SUM:
                continue

            new_shift = _shift_for(other)
            if not needs & Need.EXPONENTIALS:
                store(line, count, zero)
                line[place] = zero
            elif new_shift > shift:
                scale = math.exp(np.float64(shift) - np.float64(new_shift)) if total else 0.0
                total, squares, shift = total * scale, squares * scale * scale, new_shift
            totals = all_squares = spread(0.0)
            for i in range(0, count, WIDTH):
                prefetch_bytes(at + (count + i) * class_stride, WIDTH * itemsize)
                score = load(line, i)
                score = exp(score - shift) if needs & Need.EXPONENTIALS else score
                value = convert(score, np.float64)
                totals += value
                if needs & Need.SQUARES:
                    all_squares += value * value
            total, squares = total + sum_of(totals), squares + sum_of(all_squares)
        labels.flat[sample] = _flagged(label, low, larger(own, other), probabilities, rules_out)
        if needs & Need.OWN:
            flat = results.flat
            flat[OWN * size + sample], flat[OTHER * size + sample] = own, other
            flat[AHEAD * size + sample], flat[SUM * size + sample] = ahead, total
            flat[SQUARES * size + sample], flat[SHIFT * size + sample] = squares, shift


@lean_kernel
def _reduce_across(
    address: int,
    rows: int,
    classes: int,
    entries: int,
    row_stride: int,
    class_stride: int,
    entry_stride: int,
    itemsize: int,
    stored: int,
    needs: int,
    probabilities: bool,
    rules_out: bool,
    line: HostArray,
    labels: HostArray,
    results: HostArray,
) -> None:
    """As `_reduce_along`, with a lane for each of WIDTH neighbouring samples."""
    real, size = line.dtype.type, labels.size
    zero, ruled_out, no_column = real(0), spread(real(-math.inf)), spread(np.int32(0))
    are_adjacent = class_stride == itemsize and entry_stride >= classes * itemsize
    # `transpose` reads COLUMNS scores at once. Its last read overlaps the one before, or with fewer
    # classes than that runs into the next samples, which must therefore exist.
    last_begin, overread = (classes - COLUMNS, 0) if classes >= COLUMNS else (0, COLUMNS)
    # One prefetch per class: from its plane, or else an equal share of the samples' memory.
    piece = WIDTH * itemsize
    piece_stride = class_stride if entry_stride < class_stride else piece
    for row in range(rows):
        for first in range(0, entries, WIDTH):
            left, start = entries - first, address + row * row_stride + first * entry_stride
            if left >= WIDTH and entry_stride == itemsize:
                for column in range(classes):
                    at = start + column * class_stride
                    store(line, column * WIDTH, scores_at(at, stored, zero))
            elif are_adjacent and left >= WIDTH + overread:
                for begin in range(0, classes, COLUMNS):
                    column = begin if begin < last_begin else last_begin
                    transpose(line, column * WIDTH, start + column * itemsize, entry_stride, stored)
            else:
                for column in range(classes):
                    store(line, column * WIDTH, zero)
                    for i in range(left if left < WIDTH else WIDTH):
                        at = start + column * class_stride + i * entry_stride
                        line[column * WIDTH + i] = score_at(at, stored, zero)

            low, high, label = spread(real(math.inf)), ruled_out, no_column
            for column in range(classes):
                prefetch_bytes(start + _PREFETCHED * entry_stride + column * piece_stride, piece)
                score = load(line, column * WIDTH)
                label = where(score > high, column, label)
                low, high = smaller(low, score), larger(high, score)
            sample = row * entries + first
            code = convert(load(labels, sample), np.int32) if left >= WIDTH else no_column
            for i in range(left if left < WIDTH else 0):
                code = where(counting_from(0) == i, labels.flat[sample + i], code)
            _store_first(labels, sample, _flagged(label, low, high, probabilities, rules_out), left)
            if not needs & Need.OWN:
                continue

            own, other, ahead = ruled_out, ruled_out, no_column
            for column in range(classes):
                score, is_own = load(line, column * WIDTH), code == column
                own, other = where(is_own, score, own), where(is_own, other, larger(other, score))
            for column in range(classes if needs & Need.RANK else 0):
                score = load(line, column * WIDTH)
                ahead = where((score > own) | (score == own) & (code < column), ahead + 1, ahead)
            shift, total, squares = _shift_for(other), spread(0.0), spread(0.0)
            for column in range(classes if needs & Need.SUM else 0):
                score = load(line, column * WIDTH)
                score = exp(score - shift) if needs & Need.EXPONENTIALS else score
                value = convert(where(code == column, 0, score), np.float64)
                total, squares = total + value, squares + value * value
            _store_first(results, OWN * size + sample, own, left)
            _store_first(results, OTHER * size + sample, other, left)
            _store_first(results, AHEAD * size + sample, ahead, left)
            _store_first(results, SUM * size + sample, total, left)
            _store_first(results, SQUARES * size + sample, squares, left)
            _store_first(results, SHIFT * size + sample, shift, left)
