"""Sorting by integer keys on several threads."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._kernels.ranking.radix_sort_numba import radix_sorted
from gpumetrics._kernels.shared.keys import bit_width, key_source
from gpumetrics._runtime.jit import lean_kernel, subroutine
from gpumetrics._runtime.threads import parallel_map, split

_PER_THREAD = 1 << 18


def dense_key_source(scores: HostArray) -> tuple[HostArray, int]:
    """The arguments of `key_of`."""
    bits, magnitude = key_source(scores)
    return np.ascontiguousarray(bits), magnitude


@subroutine
def key_of(bits: int, magnitude: int) -> int:
    """`descending_keys` of a float whose bits outside the sign are `magnitude`; 0 means a key."""
    negative: Any = np.int64(bits) >> 63
    return negative - ((bits & magnitude) ^ negative) if magnitude else bits


def sorted_samples(scores: HostArray, columns: list[Array]) -> tuple[HostArray, list[Array]]:
    """By falling score: whether each sample's score is a new one, and the columns in that order."""
    order, is_new = falling_order(scores)
    return is_new, [None if each is None else gather(each, order) for each in columns]


def falling_order(scores: HostArray) -> tuple[HostArray, HostArray]:
    """The stable order by falling score, and in that order, whether each score is a new one.

    Sorts words that hold a sample's position under as many leading bits of its key as fit.
    """
    bits, magnitude = dense_key_source(scores)
    size, parts = len(bits), split(len(bits), at_least=_PER_THREAD)
    position_bits = size.bit_length()
    key_bits = bit_width(bits)
    if size and not magnitude:
        key_bits = max(int(bits.max()), ~int(bits.min())).bit_length() + 1
    lost_bits = max(0, key_bits + position_bits - 64)
    order, is_new = np.empty(size, np.int64), np.empty(size, np.bool_)
    parallel_map(
        lambda part: _pack(bits, magnitude, lost_bits, position_bits, part.start, order[part]),
        parts,
    )
    order = radix_sorted(order, position_bits)
    _unpack(order, position_bits, is_new)
    if lost_bits:
        _settle_ties(bits, magnitude, order, is_new)
    return order, is_new


def gather(values: HostArray, order: HostArray) -> HostArray:
    values, result = np.ascontiguousarray(values), np.empty(len(order), values.dtype)
    parts = split(len(order), at_least=_PER_THREAD)
    parallel_map(lambda part: values.take(order[part], out=result[part], mode="clip"), parts)
    return result


@lean_kernel
def _pack(
    bits: HostArray,
    magnitude: int,
    lost_bits: int,
    position_bits: int,
    start: int,
    words: HostArray,
) -> None:
    for i in range(len(words)):
        leading = key_of(bits[start + i], magnitude) >> lost_bits
        words[i] = leading << position_bits | (start + i)


@lean_kernel
def _unpack(words: HostArray, position_bits: int, is_new: HostArray) -> None:
    previous = 0
    for i in range(len(words)):
        leading = words[i] >> position_bits
        is_new[i] = (i == 0) | (leading != previous)
        words[i] &= (1 << position_bits) - 1
        previous = leading


def _settle_ties(bits: HostArray, magnitude: int, order: HostArray, is_new: HostArray) -> None:
    """Order the samples that only seem tied, because their keys were cut short."""
    found = np.empty((2, len(order)), np.int64)
    doubtful, keys = found[:, : _find_doubtful(bits, magnitude, order, is_new, *found)]
    # Whole keys order the runs as their leading bits did, so one sort serves them all.
    within = np.argsort(keys, stable=True)
    order[doubtful] = order[doubtful[within]]
    is_new[doubtful[1:]] = keys[within[1:]] != keys[within[:-1]]


@lean_kernel
def _find_doubtful(
    bits: HostArray,
    magnitude: int,
    order: HostArray,
    is_new: HostArray,
    places: HostArray,
    keys: HostArray,
) -> int:
    """Lists the samples of each run of seeming ties whose whole keys differ, and counts them."""
    count = start = 0
    while start < len(order):
        end, differ = start + 1, False
        while end < len(order) and not is_new[end]:
            differ |= bits[order[end]] != bits[order[start]]
            end += 1
        if differ:
            for place in range(start, end):
                places[count], keys[count] = place, key_of(bits[order[place]], magnitude)
                count += 1
        start = end
    return count
