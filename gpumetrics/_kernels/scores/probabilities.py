"""Checks that scores are probabilities, and that a row of them sums to 1."""

from gpumetrics._arrays.libraries import Array, dtype_name, namespace
from gpumetrics._kernels.shared.keys import bits_of
from gpumetrics._state.faults import Fault, Faults, is_known_clean
from gpumetrics._state.samples import Samples

# How far from 1 a row may sum; terms.cuh has the same rule. This is scikit-learn's tolerance for
# float32. It serves float64 too, which often holds a copy of float32 values.
_TOLERANCE = 2.0**-11.5
_MANTISSA_BITS = {"float8": 3, "bfloat16": 7, "float16": 10, "float32": 23, "float64": 52}
_ROUNDED_AS = {
    "float16": ("float16",),
    "bfloat16": ("bfloat16",),
    "float32": ("float8", "bfloat16", "float16"),
    "float64": ("bfloat16", "float16"),  # numbers that were typed in often fit float8
}
_FLOAT16_UNDERFLOW = 2.0**-25  # per class


def is_outside_unit(scores: Array) -> Array:
    return (scores < 0) | (scores > 1)


def screen_single_scores(scores: Array, faults: Faults, keep: Array, probabilities: bool) -> Array:
    """`Faults.screen` for one float64 score per sample."""
    if probabilities and is_known_clean(~((scores >= 0) & (scores <= 1))):
        return keep
    keep = faults.screen_finite(Fault.PRED_NOT_FINITE, scores, keep)
    if not probabilities:
        return keep
    return faults.screen(Fault.PRED_NOT_ALLOWED, is_outside_unit(scores), keep)


def screen_row_sums(scores: Array, sums: Array, faults: Faults, keep: Array) -> Array:
    """`Faults.screen` for (N, C, S) probabilities whose `sums` are not 1, beyond their rounding.

    A row whose values all fit a narrower dtype may be a copy, and has that dtype's rounding.
    """
    xp, name, classes = namespace(sums), dtype_name(scores), scores.shape[1]
    errors = xp.abs(sums - 1)
    if is_known_clean(is_off := errors > _TOLERANCE):
        return keep
    for dtype in _ROUNDED_AS.get(name, ()):
        underflow = classes * _FLOAT16_UNDERFLOW if dtype == "float16" else 0
        rounding = 2.0 ** -_MANTISSA_BITS[dtype] + underflow
        is_rounding = errors <= rounding
        if dtype != name and not is_known_clean(is_off & is_rounding):
            is_rounding = is_rounding & _fits(scores, _MANTISSA_BITS[name] - _MANTISSA_BITS[dtype])
        is_off = is_off & ~is_rounding
    return faults.screen(Fault.PRED_NOT_ALLOWED, is_off, keep)


def _fits(scores: Array, zero_bits: int) -> Array:
    """(N, S): whether all of a sample's scores end in so many zero bits."""
    xp, blocks = namespace(scores), Samples(None, scores).chunks(split_rows=True)
    parts = [xp.all(bits_of(each.pred) & (2**zero_bits - 1) == 0, axis=1) for each in blocks]
    return xp.reshape(xp.concat(parts, axis=None), scores.shape[::2])
