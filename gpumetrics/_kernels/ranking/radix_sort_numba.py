"""A radix sort of signed integers on several threads.

NumPy's own sort is seven times slower than usual on some processors (AMD Zen 4, with AVX-512).
"""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.jit import lean_kernel, subroutine
from gpumetrics._runtime.threads import parallel_map, split

_PER_THREAD = 1 << 17
_BUCKET = 1 << 15  # keys that sort within the second-level cache
_MAX_BUCKETS = 1 << 10  # more write streams thrash the first-level cache and the TLB
_LEADING_BITS = 16
_DIGIT_BITS = 11
_INSERTED = 24  # keys; so few sort fastest by insertion


def sorted_keys(keys: HostArray) -> Any:
    return radix_sorted(keys) if keys.itemsize >= 4 else NotImplemented


def radix_sorted(keys: HostArray, sorted_bits: int = 0) -> HostArray:
    """The keys in ascending order. The argument is overwritten.

    If the keys come in the order of their lowest `sorted_bits` bits, those take no pass.
    """
    if len(keys) <= 4 * _BUCKET:
        _sort_buckets(keys, np.array([0, len(keys)]), np.empty_like(keys), sorted_bits)
        return keys
    dealt, bounds = _dealt_into_buckets(keys)

    def sort(buckets: slice) -> None:
        own = bounds[buckets.start : buckets.stop + 1]
        _sort_buckets(dealt, own, keys[own[0] : own[-1]], sorted_bits)

    # No worker may overwrite `keys` while another can still be stopped by a kernel that is missing.
    sort(slice(0, 0))
    parallel_map(sort, split(len(bounds) - 1, at_least=1))
    return dealt


def _dealt_into_buckets(keys: HostArray) -> tuple[HostArray, HostArray]:
    """A copy in ascending buckets of about equal size, and their bounds."""
    parts = [keys[run] for run in split(len(keys), at_least=_PER_THREAD)]
    lows, highs = zip(*parallel_map(_extremes, parts), strict=True)
    low = min(lows)
    shift = max(0, (max(highs) - low).bit_length() - _LEADING_BITS)
    before = np.zeros((len(parts), (1 << _LEADING_BITS) + 1), np.int64)
    parallel_map(lambda i: _count_leading(parts[i], low, shift, before[i, 1:]), range(len(parts)))
    before.cumsum(axis=1, out=before)
    total_before = before.sum(axis=0)
    bucket_of = (total_before[:-1] // max(_BUCKET, len(keys) // _MAX_BUCKETS)).astype(np.uint16)
    edges = bucket_of.searchsorted(np.arange(bucket_of[-1] + 2, dtype=np.uint16))
    bounds, sizes = total_before[edges], np.diff(before[:, edges])
    starts = bounds[:-1] + sizes.cumsum(axis=0) - sizes
    dealt = np.empty_like(keys)
    parallel_map(
        lambda i: _deal(parts[i], low, shift, bucket_of, starts[i].copy(), dealt), range(len(parts))
    )
    return dealt, bounds


@lean_kernel
def _extremes(keys: HostArray) -> tuple[int, int]:
    low = high = keys[0]
    for i in range(len(keys)):
        low, high = min(low, keys[i]), max(high, keys[i])
    return low, high


@subroutine
def _leading(key: int, low: int, shift: int) -> np.uint64:
    """Unsigned, since the distance between two signed keys may not fit their type."""
    return (np.uint64(key) - np.uint64(low)) >> np.uint64(shift)


@lean_kernel
def _count_leading(keys: HostArray, low: int, shift: int, counts: HostArray) -> None:
    for i in range(len(keys)):
        counts[_leading(keys[i], low, shift)] += 1


@lean_kernel
def _deal(
    keys: HostArray, low: int, shift: int, bucket_of: HostArray, slots: HostArray, into: HostArray
) -> None:
    for i in range(len(keys)):
        key = keys[i]
        bucket = bucket_of[_leading(key, low, shift)]
        slot = slots[bucket]
        slots[bucket] = slot + 1
        into[np.uint64(slot)] = key


def _sort_buckets(keys: HostArray, bounds: HostArray, spare: HostArray, sorted_bits: int) -> None:
    # Runs that wait do not overlap, and all but the buckets are longer than `_INSERTED`.
    pending = np.empty((len(bounds) + np.diff(bounds).max(initial=0) // _INSERTED, 2), np.int64)
    pending[: len(bounds) - 1, 0], pending[: len(bounds) - 1, 1] = bounds[:-1], bounds[1:]
    slots = np.empty((2, 1 << _DIGIT_BITS), np.int64)
    _sort_runs(keys, pending, len(bounds) - 1, spare, slots, sorted_bits)


@lean_kernel
def _sort_runs(
    keys: HostArray,
    pending: HostArray,
    waiting: int,
    spare: HostArray,
    slots: HostArray,
    sorted_bits: int,
) -> None:
    """Sorts by the two leading digits that vary, then again where many keys share both.

    `pending` is a stack of the runs' starts and stops.
    """
    while waiting:
        waiting -= 1
        start, stop = pending[waiting, 0], pending[waiting, 1]
        run = keys[start:stop]
        if len(run) > _INSERTED:
            low, high = _extremes(run)
            low = low >> sorted_bits << sorted_bits
            varying = _bit_length(_leading(high, low, sorted_bits))
            if varying == 0:
                continue
            worthwhile = min(_DIGIT_BITS, _bit_length(np.uint64(len(run))) // 2 + 3)
            digit = min(worthwhile, (varying + 1) // 2)
            shift = sorted_bits + max(0, varying - 2 * digit)
            _sort_by_digits(run, spare, low, shift, digit, slots)
            if shift == sorted_bits:
                continue
            first = 0  # of the keys not yet known to be within `_INSERTED` places of their own
            while first + _INSERTED < len(run):
                shared, end = _leading(run[first], low, shift), first + 1
                if _leading(run[first + _INSERTED], low, shift) == shared:
                    while end < len(run) and _leading(run[end], low, shift) == shared:
                        end += 1
                    _insert_all(keys[start : start + first])
                    pending[waiting, 0], pending[waiting, 1] = start + first, start + end
                    run, start, end, waiting = run[end:], start + end, 0, waiting + 1
                first = end
        _insert_all(run)


@subroutine
def _bit_length(value: np.uint64) -> int:
    length = 0
    while value:
        value, length = value >> np.uint64(1), length + 1
    return length


@subroutine
def _sort_by_digits(
    keys: HostArray, spare: HostArray, low: int, shift: int, digit: int, slots: HostArray
) -> None:
    minor, major = slots[0, : 1 << digit], slots[1, : 1 << digit]
    for i in range(len(minor)):
        minor[i] = major[i] = 0
    mask = np.uint64(len(minor) - 1)
    for i in range(len(keys)):
        both = _leading(keys[i], low, shift)
        minor[both & mask] += 1
        major[both >> np.uint64(digit)] += 1
    _deal_by_digit(keys, low, shift, minor, spare)
    _deal_by_digit(spare[: len(keys)], low, shift + digit, major, keys)


@subroutine
def _deal_by_digit(
    keys: HostArray, low: int, shift: int, counts: HostArray, into: HostArray
) -> None:
    total = 0
    for i in range(len(counts)):
        counts[i], total = total, total + counts[i]
    mask = np.uint64(len(counts) - 1)
    for i in range(len(keys)):
        key = keys[i]
        digit = _leading(key, low, shift) & mask
        slot = counts[digit]
        counts[digit] = slot + 1
        into[np.uint64(slot)] = key


@subroutine
def _insert_all(keys: HostArray) -> None:
    for i in range(1, len(keys)):
        key, place = keys[i], i
        while place > 0 and keys[np.uint64(place - 1)] > key:
            keys[np.uint64(place)] = keys[np.uint64(place - 1)]
            place -= 1
        keys[np.uint64(place)] = key
