"""Argmax, the true class's rank and the rivals' sums, from one reading of the scores.

Scores are widened into a line, which stays in the cache for all that is asked of it. The lanes run
along the classes of one sample if they are many and adjacent, and else across neighbouring samples.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.scores.survey import Need
from gpumetrics._kernels.shared.floats_numba import COLUMNS, exp, score_at, scores_at, transpose
from gpumetrics._kernels.shared.lanes import (
    WIDTH,
    convert,
    counting_from,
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

# The rows of the facts. Exponentials are of the logits less `shift_for` the best rival's.
OWN, RIVAL, AHEAD, SUM, SQUARES = range(FACTS := 5)

# What the kept samples' scores may hold, as bits.
NOT_FINITE, RULED_OUT, OUTSIDE_UNIT = 1, 2, 4

_LINE = 1024  # classes
_AHEAD = 4 * WIDTH  # samples, by which prefetches lead
_LONG_ROW = 256
_FEW_SAMPLES = 8


def survey(
    scores: HostArray,
    stored: int,
    real: type,
    needs: int,
    codes: HostArray,
    labels: HostArray,
    facts: HostArray,
) -> int:
    """Fills `labels` and `facts`, in the precision `real`, where the code is not negative.

    Those three arrays have room for WIDTH more samples than there are.
    """
    shape, strides, size = scores.shape, scores.strides, scores.itemsize
    if shape[2] == 1:
        shape, strides = shape[::-1], strides[::-1]
    _, classes, entries = shape
    is_along = classes >= (_LONG_ROW if entries >= WIDTH else WIDTH) and (
        abs(strides[1]) < abs(strides[2]) or entries < _FEW_SAMPLES
    )
    run: Callable[..., int] = _survey_along if is_along else _survey_across
    line: HostArray = np.empty(_LINE + WIDTH if is_along else (classes + COLUMNS) * WIDTH, real)
    address = _address(scores.view(np.uint16) if size == 2 else scores)
    return run(address, *shape, *strides, size, stored, line, needs, codes, labels, facts)


@lean_kernel
def _address(array: HostArray) -> Any:
    """Several times as quick as asking NumPy."""
    return np.intp(array.ctypes.data)


@subroutine
def shift_for(rival: Any) -> Any:
    """Subtracting this is exact for the logits near the best rival's, which make up the sums."""
    return where((rival > -8) & (rival < 32), rival - rival, rival)


@subroutine
def _oddities(least: Any, greatest: Any) -> int:
    """From a sample's extreme scores. The least is NaN if any is."""
    return (
        NOT_FINITE * ((least != least) | (greatest == math.inf) | (greatest == -math.inf))
        | RULED_OUT * (least == -math.inf)
        | OUTSIDE_UNIT * ((least < 0) | (greatest > 1))
    )


@lean_kernel
def _survey_along(
    address: int,
    rows: int,
    classes: int,
    entries: int,
    row_stride: int,
    class_stride: int,
    entry_stride: int,
    itemsize: int,
    stored: int,
    line: HostArray,
    needs: int,
    codes: HostArray,
    labels: HostArray,
    facts: HostArray,
) -> int:
    real, oddities = line.dtype.type, 0
    zero, ruled_out = real(0), real(-math.inf)
    for sample in range(rows * entries):
        code = codes[sample]
        if code < 0:
            continue
        start = address + sample // entries * row_stride + sample % entries * entry_stride
        own = low = score_at(start + code * class_stride, stored, zero)
        rival = shift = ruled_out
        label, ahead, total, squares = code, 0.0, 0.0, 0.0
        for first in range(0, classes, _LINE):
            count = _LINE if first + _LINE < classes else classes - first
            at, whole = start + first * class_stride, count - count % WIDTH
            whole = whole if class_stride == itemsize else 0
            for i in range(0, whole, WIDTH):
                store(line, i, scores_at(at + i * itemsize, stored, zero))
            for i in range(whole, count):
                line[i] = score_at(at + i * class_stride, stored, zero)

            # A rival, which moves neither extreme, stands in for the true class and past the end.
            place = code - first if first <= code < first + count else count
            stand_in = score_at(start + (code == 0) * class_stride, stored, zero)
            store(line, count, stand_in)
            line[place] = stand_in
            lows, tops = spread(low), spread(rival)
            for i in range(0, count, WIDTH):
                score = load(line, i)
                lows, tops = smaller(lows, score), larger(tops, score)
            low, top = smallest(lows), largest(tops)
            store(line, count, ruled_out)
            line[place] = ruled_out

            if needs & Need.LABEL and top > rival and top >= own:
                firsts = spread(real(_LINE))
                for i in range(0, count, WIDTH):
                    is_top = load(line, i) == top
                    firsts = smaller(firsts, where(is_top, convert(counting_from(i), real), _LINE))
                best = first + np.int64(smallest(firsts))
                label = best if top > own or best < code else code
            rival = top
            if needs & Need.RANK:
                aheads = spread(zero)
                for i in range(0, count, WIDTH):
                    score, column = load(line, i), counting_from(first + i)
                    is_later = (column > code) & (column < classes)
                    aheads = where((score > own) | (score == own) & is_later, aheads + 1, aheads)
                ahead += sum_of(aheads)
            if not needs & Need.SUM:
                continue

            new_shift = shift_for(rival)
            if not needs & Need.EXPONENTIALS:
                store(line, count, zero)
                line[place] = zero
            elif new_shift > shift:
                scale = math.exp(np.float64(shift) - np.float64(new_shift)) if total else 0.0
                total, squares, shift = total * scale, squares * scale * scale, new_shift
            totals = all_squares = spread(0.0)
            for i in range(0, count, WIDTH):  # the next line arrives meanwhile
                prefetch_bytes(at + (count + i) * class_stride, WIDTH * itemsize)
                score = load(line, i)
                score = exp(score - shift) if needs & Need.EXPONENTIALS else score
                value = convert(score, np.float64)
                totals += value
                if needs & Need.SQUARES:
                    all_squares += value * value
            total, squares = total + sum_of(totals), squares + sum_of(all_squares)
        oddities |= _oddities(low, larger(own, rival))
        labels[sample] = label
        if needs & Need.OWN:
            facts[OWN, sample], facts[RIVAL, sample], facts[AHEAD, sample] = own, rival, ahead
            facts[SUM, sample], facts[SQUARES, sample] = total, squares
    return oddities


@lean_kernel
def _survey_across(
    address: int,
    rows: int,
    classes: int,
    entries: int,
    row_stride: int,
    class_stride: int,
    entry_stride: int,
    itemsize: int,
    stored: int,
    line: HostArray,
    needs: int,
    codes: HostArray,
    labels: HostArray,
    facts: HostArray,
) -> int:
    real, room = line.dtype.type, facts.shape[1]
    zero, ruled_out, no_column = real(0), spread(real(-math.inf)), spread(np.int32(0))
    least = greatest = least_maximum = spread(zero)
    are_adjacent = class_stride == itemsize and entry_stride >= classes * itemsize
    # The last columns to be transposed overlap those before, or with too few the next samples.
    last_begin, overread = (classes - COLUMNS, 0) if classes >= COLUMNS else (0, COLUMNS)
    # Later scores arrive in one piece per class: a plane's, or a share of adjacent samples.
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
                prefetch_bytes(start + _AHEAD * entry_stride + column * piece_stride, piece)
                score = load(line, column * WIDTH)
                label = where(score > high, column, label)
                low, high = smaller(low, score), larger(high, score)
            sample = row * entries + first
            store(labels, sample, label)
            # Past the end of the row the scores are 0, which is no oddity.
            code = convert(load(codes, sample), np.int32)
            low, high = where(code < 0, 0, low), where(code < 0, 0, high)
            least, greatest = smaller(least, low), larger(greatest, high)
            least_maximum = smaller(least_maximum, high)
            if not needs & Need.OWN:
                continue

            own, rival, ahead = ruled_out, ruled_out, no_column
            for column in range(classes):
                score, is_own = load(line, column * WIDTH), code == column
                own, rival = where(is_own, score, own), where(is_own, rival, larger(rival, score))
            for column in range(classes if needs & Need.RANK else 0):
                score = load(line, column * WIDTH)
                ahead = where((score > own) | (score == own) & (code < column), ahead + 1, ahead)
            shift, total, squares = shift_for(rival), spread(0.0), spread(0.0)
            for column in range(classes if needs & Need.SUM else 0):
                score = load(line, column * WIDTH)
                score = exp(score - shift) if needs & Need.EXPONENTIALS else score
                value = convert(where(code == column, 0, score), np.float64)
                total, squares = total + value, squares + value * value
            store(facts, OWN * room + sample, own)
            store(facts, RIVAL * room + sample, rival)
            store(facts, AHEAD * room + sample, ahead)
            store(facts, SUM * room + sample, total)
            store(facts, SQUARES * room + sample, squares)
    lowest = smallest(least)
    return _oddities(lowest, largest(greatest)) | _oddities(lowest, smallest(least_maximum))
