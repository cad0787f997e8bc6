"""Argmax, the true class's rank and the rivals' sums, from one reading of the scores.

Scores are widened a line at a time, and the line stays in the first cache for all that is asked of
it. A line runs along the classes of one sample if they are many and adjacent, and else across
neighbouring samples.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.core.jit import kernel, summing_kernel
from gpumetrics._kernels.core.prefetch import prefetch_bytes
from gpumetrics._kernels.scores.floats_cpu import (
    GROUP,
    exponentiate,
    from_key,
    load,
    order_key,
    score_at,
)
from gpumetrics._kernels.scores.survey import Need

# The rows of the facts. Exponentials are of the logits less `shift_for` the best rival's.
OWN, RIVAL, AHEAD, SUM, SQUARES = range(FACTS := 5)

# What the kept samples' scores may hold, as bits.
NOT_FINITE, RULED_OUT, OUTSIDE_UNIT = 1, 2, 4

_LINE = 1024  # classes
_TILE = 256  # samples; their scores stay in the cache from class to class
_WIDEST = 8  # bytes in a score: with a longer stride, most of a prefetch would be wasted
_LONG_ROW = 32
_FEW_SAMPLES = 8


def survey(
    scores: HostArray,
    stored: int,
    zero: np.floating[Any],
    needs: int,
    codes: HostArray,
    labels: HostArray,
    facts: HostArray,
) -> int:
    """Fills `labels` and `facts`, in the precision of `zero`, where the code is not negative."""
    shape, strides = scores.shape, scores.strides
    if shape[2] == 1:
        shape, strides = shape[::-1], strides[::-1]
    is_along = shape[1] >= _LONG_ROW and (
        abs(strides[1]) < abs(strides[2]) or shape[2] < _FEW_SAMPLES
    )
    run: Callable[..., int] = _survey_along if is_along else _survey_across
    address = _address(scores.view(np.uint16) if scores.itemsize == 2 else scores)
    return run(address, *shape, *strides, stored, zero, needs, codes, labels, facts)


@kernel
def _address(array: HostArray) -> Any:
    """Several times as quick as asking NumPy."""
    return np.intp(array.ctypes.data)


@kernel
def shift_for(rival: Any) -> Any:
    """Subtracting this is exact for the logits near the best rival's, which make up the sums."""
    return rival - rival if -8 < rival < 32 else rival


@kernel
def _oddities(low: Any, high: Any) -> int:
    """From the keys of a sample's least and greatest score."""
    least, greatest = from_key(low), from_key(high)
    return (
        NOT_FINITE * ((least != least) | (not abs(greatest) < math.inf))
        | RULED_OUT * (least == -math.inf)
        | OUTSIDE_UNIT * ((least < 0) | (greatest > 1))
    )


@summing_kernel
def _sum(line: HostArray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += line[i]
    return total


@summing_kernel
def _sum_of_squares(line: HostArray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += np.float64(line[i]) * line[i]
    return total


@kernel
def _survey_along(
    address: int,
    rows: int,
    classes: int,
    entries: int,
    row_stride: int,
    class_stride: int,
    entry_stride: int,
    stored: int,
    zero: Any,
    needs: int,
    codes: HostArray,
    labels: HostArray,
    facts: HostArray,
) -> int:
    line, oddities = np.full(_LINE, zero), 0
    real = line.dtype.type
    for sample in range(rows * entries):
        code = codes[sample]
        if code < 0:
            continue
        start = address + sample // entries * row_stride + sample % entries * entry_stride
        own = real(score_at(start + code * class_stride, stored))
        low = high = order_key(own)
        rival, shift = order_key(real(-math.inf)), real(-math.inf)
        label, ahead, total, squares = code, 0, 0.0, 0.0
        for first in range(0, classes, _LINE):
            count, place = min(_LINE, classes - first), code - first
            load(line, count, start + first * class_stride, class_stride, stored)
            has_own = (place >= 0) & (place < count)
            if has_own:  # a rival stands in, which moves neither extreme
                line[place] = score_at(start + (code == 0) * class_stride, stored)
            top = rival
            for i in range(count):
                low, top = min(low, order_key(line[i])), max(top, order_key(line[i]))
            if has_own:
                line[place] = -math.inf
            if needs & Need.LABEL and top > rival and top >= high:
                best, its_place = from_key(top), np.int32(_LINE)
                for i in range(count):
                    its_place = min(its_place, np.int32(i if line[i] == best else _LINE))
                if top > high or first + its_place < label:
                    label = first + int(its_place)
            rival, high = top, max(high, top)
            if needs & Need.RANK:
                before, tied_or_above = np.int32(min(max(place, -1), count)), np.int32(0)
                for i in range(count):
                    is_ahead = (line[i] > own) | (line[i] == own) & (np.int32(i) > before)
                    tied_or_above = np.int32(tied_or_above + is_ahead)
                ahead += int(tied_or_above)
            if needs & Need.EXPONENTIALS:
                new_shift = shift_for(from_key(rival))
                if new_shift > shift:
                    scale = math.exp(np.float64(shift) - np.float64(new_shift)) if total else 0.0
                    total, squares, shift = total * scale, squares * scale * scale, new_shift
                for i in range(count if shift else 0):
                    line[i] -= shift
                for i in range(0, count, GROUP):  # the next line arrives meanwhile
                    coming = start + (first + count + i) * class_stride
                    prefetch_bytes(coming, GROUP * min(class_stride, _WIDEST))
                    exponentiate(line, i)
            if has_own:
                line[place] = 0
            if needs & Need.SUM:
                total += _sum(line, count)
            if needs & Need.SQUARES:
                squares += _sum_of_squares(line, count)
        oddities |= _oddities(low, high)
        labels[sample] = label
        if needs & Need.OWN:
            facts[OWN, sample], facts[RIVAL, sample] = own, from_key(rival)
            facts[AHEAD, sample], facts[SUM, sample], facts[SQUARES, sample] = ahead, total, squares
    return oddities


@kernel
def _survey_across(
    address: int,
    rows: int,
    classes: int,
    entries: int,
    row_stride: int,
    class_stride: int,
    entry_stride: int,
    stored: int,
    zero: Any,
    needs: int,
    codes: HostArray,
    labels: HostArray,
    facts: HostArray,
) -> int:
    floats, keys = np.full((3, _TILE), zero), np.full((6, _TILE), order_key(zero))
    line, own, shift = floats[0], floats[1], floats[2]
    low, high, label, code, rival, ahead = keys[0], keys[1], keys[2], keys[3], keys[4], keys[5]
    real, whole = floats.dtype.type, keys.dtype.type
    ruled_out, infinity = order_key(real(-math.inf)), order_key(real(math.inf))
    least = greatest = least_maximum = order_key(zero)
    # The next tile arrives in one piece per class: a plane's, or a share of adjacent samples.
    piece = _TILE * min(class_stride, entry_stride, _WIDEST)
    piece_stride = class_stride if entry_stride < class_stride else piece
    for row in range(rows):
        for first in range(0, entries, _TILE):
            count, done = min(_TILE, entries - first), row * entries + first
            start = address + row * row_stride + first * entry_stride
            its_codes, its_labels = codes[done:], labels[done:]
            low[:], high[:], label[:] = infinity, ruled_out, 0
            for i in range(count):
                code[i] = its_codes[i]
            for i in range(count if needs & Need.OWN else 0):
                own[i] = score_at(start + i * entry_stride + max(code[i], 0) * class_stride, stored)
                rival[i], ahead[i] = ruled_out, 0

            for index in range(classes):
                column = whole(index)
                load(line, count, start + index * class_stride, entry_stride, stored)
                prefetch_bytes(start + _TILE * entry_stride + index * piece_stride, piece)
                for i in range(count):  # no branch, which would make a slow masked store
                    key = order_key(line[i])
                    label[i] = max(label[i], whole(column * (key > high[i])))
                    low[i], high[i] = min(low[i], key), max(high[i], key)
                for i in range(count if needs & Need.OWN else 0):
                    key = order_key(line[i])
                    rival[i] = max(rival[i], ruled_out if column == code[i] else key)
                for i in range(count if needs & Need.RANK else 0):
                    ahead[i] += (line[i] > own[i]) | (line[i] == own[i]) & (column > code[i])

            for i in range(count):
                its_labels[i] = label[i]
            for i in range(count):
                kept = whole(-1 if code[i] >= 0 else 0)
                least = min(least, whole(low[i] & kept))
                greatest = max(greatest, whole(high[i] & kept))
                least_maximum = min(least_maximum, whole(high[i] & kept))
            if not needs & Need.OWN:
                continue
            total, squares = facts[SUM, done:], facts[SQUARES, done:]
            for i in range(count):
                best = from_key(rival[i])
                facts[OWN, done + i], facts[RIVAL, done + i] = own[i], best
                facts[AHEAD, done + i], total[i], squares[i] = ahead[i], 0, 0
                shift[i] = shift_for(best)

            for index in range(classes if needs & Need.SUM else 0):
                column = whole(index)
                load(line, count, start + index * class_stride, entry_stride, stored)
                if needs & Need.EXPONENTIALS:
                    for i in range(count):
                        line[i] -= shift[i]
                    for i in range(0, count, GROUP):
                        exponentiate(line, i)
                for i in range(count):
                    value = np.float64(line[i])
                    value = np.float64(0) if column == code[i] else value
                    total[i] += value
                    squares[i] += value * value
    return _oddities(least, greatest) | _oddities(least, least_maximum)
