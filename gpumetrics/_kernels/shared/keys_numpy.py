"""Sorts by NumPy's sort of plain integers, which is several times as fast as an argsort.

Each value becomes one unsigned word: from the high bits down, its segment, its key and a payload.
The payload is the value's position, or a flag if the caller needs no more than that.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.shared.keys import SortOrder, descending_keys
from gpumetrics._runtime.threads import parallel_map, worker_count

_PACKED_FROM = 1 << 11  # values; the portable body takes fewer calls
_BLOCK = 1 << 17  # values, whose temporaries fit in the cache
_SORTED_ALONE = 1 << 17  # words; fewer are not worth a second thread


class _Keys(NamedTuple):
    keys: HostArray
    least: int
    bits: int  # that a key less `least` takes
    segments: HostArray | None
    segment_bits: int


def as_float64(scores: HostArray) -> HostArray:
    return scores.astype(np.float64, copy=False)


def falling_order(values: HostArray, segments: HostArray | None = None) -> Any:
    return NotImplemented if len(values) < _PACKED_FROM else _packed_order(values, segments)


def _packed_order(values: HostArray, segments: HostArray | None) -> SortOrder:
    keys, position_bits = _make_keys(values, segments), len(values).bit_length()
    cut_bits = max(0, keys.segment_bits + keys.bits + position_bits - 64)
    words = _sorted_words(keys, None, position_bits, cut_bits)
    is_new = _run_starts(words, position_bits)

    def unpack(block: slice) -> None:
        if cut_bits:
            _finish_sorting(values, words[block], is_new[block], position_bits)
        words[block] &= 2**position_bits - 1

    parallel_map(unpack, blocks_of_whole_runs(is_new))
    return SortOrder(words.view(np.int64), is_new)


def falling_flags(
    values: HostArray, segments: HostArray | None, flags: HostArray
) -> tuple[HostArray, HostArray]:
    """A boolean per value in `falling_order`, up to the order of ties; and its `is_new`."""
    if not len(values):
        return flags, flags
    keys = _make_keys(values, segments)
    if keys.segment_bits + keys.bits >= 64:  # no room for the flag
        del keys
        order, is_new = _packed_order(values, segments)
        return gather(flags, order), is_new
    words, moved = _sorted_words(keys, flags, 1, 0), np.empty(len(flags), np.uint8)

    def unpack(block: slice) -> None:
        np.bitwise_and(words[block], 1, out=moved[block], dtype=np.uint8, casting="unsafe")

    parallel_map(unpack, _blocks(len(words)))
    return moved.view(np.bool_), _run_starts(words, 1)


def gather(values: HostArray, order: HostArray) -> HostArray:
    """`values[order]`, on threads."""
    values, result = np.ascontiguousarray(values), np.empty(len(order), values.dtype)
    parallel_map(  # any mode but "raise" writes to `out` without a buffer
        lambda block: values.take(order[block], out=result[block], mode="clip"), _blocks(len(order))
    )
    return result


def blocks_of_whole_runs(is_new: HostArray) -> list[slice]:
    """Blocks of sorted values that fit the cache, unless a run of equal ones is longer."""
    firsts = (block.start + int(is_new[block].argmax()) for block in _blocks(len(is_new)))
    cuts = [first for first in firsts if is_new[first]]
    return [slice(*pair) for pair in itertools.pairwise([*cuts, len(is_new)])]


def _blocks(size: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK, size)) for start in range(0, size, _BLOCK)]


def _make_keys(values: HostArray, segments: HostArray | None) -> _Keys:
    keys = np.empty(len(values), f"i{max(values.itemsize, 4)}")

    def fill(block: slice) -> tuple[int, int]:
        keys[block] = own = descending_keys(np.ascontiguousarray(values[block]))
        return int(own.min()), int(own.max())

    lows, highs = zip(*parallel_map(fill, _blocks(len(keys))), strict=True)
    segment_bits = 0 if segments is None else int(segments.max()).bit_length()
    return _Keys(keys, min(lows), (max(highs) - min(lows)).bit_length(), segments, segment_bits)


def _sorted_words(
    source: _Keys, flags: HostArray | None, payload_bits: int, cut_bits: int
) -> HostArray:
    """Without flags the payload is the position. Overwrites the keys, whose low bits may be cut."""
    keys, segments = source.keys, source.segments
    below_segment = source.bits - cut_bits + payload_bits
    is_wide = flags is None or source.segment_bits + below_segment > 32
    offsets = keys.view(f"u{keys.itemsize}")
    words = np.empty(len(keys), np.uint64) if is_wide and keys.itemsize < 8 else offsets

    def pack(block: slice) -> None:
        keys[block] -= source.least  # may wrap, and is then right as an unsigned number
        own = words[block]
        if cut_bits:
            offsets[block] >>= cut_bits
        np.left_shift(offsets[block], payload_bits, out=own, dtype=own.dtype)
        own |= (
            np.arange(block.start, block.stop, dtype=own.dtype) if flags is None else flags[block]
        )
        if segments is not None:
            own |= segments[block].astype(own.dtype) << below_segment

    parallel_map(pack, _blocks(len(keys)))
    _sort(words, worker_count() if len(words) >= _SORTED_ALONE else 1)
    return words


def _sort(words: HostArray, workers: int) -> None:
    """In place. A partition splits the words among the workers, so there is nothing to merge."""
    if workers == 1 or len(words) < _SORTED_ALONE:
        words.sort()
        return
    half = workers // 2
    words.partition(middle := len(words) * half // workers)
    parts = (words[:middle], half), (words[middle:], workers - half)
    parallel_map(lambda part: _sort(*part), parts)


def _run_starts(words: HostArray, payload_bits: int) -> HostArray:
    """Whether each word differs from the one before it above the payload."""
    is_new, later, earlier = np.empty(len(words), bool), words[1:], words[:-1]
    is_new[0] = True
    parallel_map(
        lambda block: np.greater(
            later[block] ^ earlier[block], 2**payload_bits - 1, out=is_new[1:][block]
        ),
        _blocks(len(later)),
    )
    return is_new


def _finish_sorting(
    values: HostArray, words: HostArray, is_new: HostArray, position_bits: int
) -> None:
    """Orders, in place, the runs of words whose keys are equal only because they were cut."""
    is_tied = ~is_new
    is_tied[:-1] |= ~is_new[1:]
    places = np.flatnonzero(is_tied)
    tied = words.take(places)
    keys = descending_keys(values[(tied & 2**position_bits - 1).view(np.int64)])
    if not np.any((keys[1:] != keys[:-1]) & ~is_new.take(places[1:])):
        return
    within = np.lexsort((keys, tied >> position_bits))
    words[places], keys = tied.take(within), keys.take(within)
    is_new[places[1:]] |= keys[1:] != keys[:-1]
