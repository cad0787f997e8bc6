"""Scores as integers in the same order, which sort fast and which no device rounds or flushes."""

from typing import NamedTuple

from gpumetrics._arrays.libraries import (
    Array,
    copy_beside,
    device_of,
    dtype_name,
    is_floating,
    is_host_array,
    namespace,
    to_numpy,
)
from gpumetrics._runtime.dispatch import primitive

_DIGIT_BITS = 32


class SortOrder(NamedTuple):
    order: Array  # int64: the position of each value, in sorted order
    is_new: Array  # in sorted order: whether the value or its segment differs from the one before


def bit_width(values: Array) -> int:
    name = dtype_name(values)
    return 8 if name == "bool" else int(name.rpartition("t")[2])


def may_round(array: Array) -> bool:
    """Whether float64 may not hold these values. Does not wait for an accelerator."""
    if is_host_array(array):
        is_wide = array.dtype.kind in "iu" and array.itemsize == 8 and array.size > 0
        return is_wide and max(int(array.max()), -int(array.min())) > 2**53
    return dtype_name(array) in ("int64", "uint64")


def bits_of(values: Array) -> Array:
    """The values' memory, seen as signed integers of the same width."""
    name = f"int{bit_width(values)}"
    if hasattr(values, "view"):
        return values.view(getattr(namespace(values), name))
    return copy_beside(to_numpy(values).view(name), values)  # the Array API has no such view


def descending_keys(scores: Array) -> Array:
    """Signed integers of at least 16 bits that rise as the scores fall; -0.0 equals 0.0."""
    xp, width = namespace(scores), bit_width(scores)
    if width == 8:
        return -xp.astype(scores, xp.int16)
    bits, all_but_sign = bits_of(scores), 2 ** (width - 1) - 1
    if is_floating(scores):
        negative = bits >> (width - 1)  # all ones, or zero
        return negative - ((bits & all_but_sign) ^ negative)
    return bits ^ all_but_sign if dtype_name(scores).startswith("u") else ~bits


def key_source(scores: Array, *, at_least: int = 32) -> tuple[Array, int]:
    """For a compiled kernel that makes `descending_keys` as it reads: integers, and a mask.

    A float comes as its bits, with the mask of all but its sign. Others come as keys, with 0.
    """
    xp, width = namespace(scores), bit_width(scores)
    bits, mask = (
        (bits_of(scores), 2 ** (width - 1) - 1)
        if is_floating(scores)
        else (descending_keys(scores), 0)
    )
    return xp.astype(bits, getattr(xp, f"int{max(width, at_least)}"), copy=False), mask


@primitive(numpy="keys_numpy", cuda="keys_cuda")
def as_float64(scores: Array) -> Array:
    """Exact also for subnormal float32 values, which a cast on an accelerator may flush to zero."""
    xp = namespace(scores)
    wide = xp.astype(scores, xp.float64, copy=False)
    if dtype_name(scores) not in ("float32", "bfloat16"):
        return wide
    fraction_bits = bit_width(scores) - 9
    steps = -xp.astype(descending_keys(scores), xp.float64)
    return xp.where(xp.abs(steps) < 2**fraction_bits, steps * 2.0 ** (-126 - fraction_bits), wide)


def _rising_order(keys: Array, segments: Array = None) -> Array:
    """The stable order of 1-D keys within ascending segments.

    Sorts by one 32-bit digit at a time, least significant first, with the position packed
    beside it: a plain sort of integers is several times as fast as an argsort.
    """
    xp = namespace(keys)
    wide = xp.astype(keys, xp.int64, copy=False)
    if bit_width(keys) < 64:
        order = _digit_order(wide)
    else:
        order = _reordered(_digit_order(wide & (2**_DIGIT_BITS - 1)), wide >> _DIGIT_BITS)
    return order if segments is None else _reordered(order, xp.astype(segments, xp.int64))


@primitive(numpy="keys_numpy")
def falling_order(values: Array, segments: Array = None) -> SortOrder:
    """The stable order of 1-D values: by rising segment, from 0, and then by falling value."""
    xp, keys = namespace(values), descending_keys(values)
    order = _rising_order(keys, segments)
    is_new = differs_from_previous(xp.take(keys, order))
    if segments is not None:
        is_new = is_new | differs_from_previous(xp.take(segments, order))
    return SortOrder(order, is_new)


def differs_from_previous(values: Array) -> Array:
    """True for the first value too."""
    xp = namespace(values)
    if values.shape[0] < 2:
        return xp.ones_like(values, dtype=xp.bool)
    first = xp.ones(1, dtype=xp.bool, device=device_of(values))
    return xp.concat([first, values[1:] != values[:-1]])


def _reordered(order: Array, digits: Array) -> Array:
    xp = namespace(order)
    return xp.take(order, _digit_order(xp.take(digits, order)))


def _digit_order(digits: Array) -> Array:
    xp, size = namespace(digits), digits.shape[0]
    position_bits = 63 - _DIGIT_BITS
    if size > 2**position_bits:
        return xp.argsort(digits)
    packed = (digits << position_bits) | xp.arange(size, dtype=xp.int64, device=device_of(digits))
    return xp.sort(packed, stable=False) & (2**position_bits - 1)
