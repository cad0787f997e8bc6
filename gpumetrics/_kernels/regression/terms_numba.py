"""The terms of one sample, without calls to the C library, so that loops over them vectorise.

A term is NaN where its logarithms and powers would be out of range, which leaves it to NumPy.
"""

import functools
import math
from typing import Any, Literal, NamedTuple, TypeAlias

import numba
import numpy as np
from numba.extending import intrinsic

from gpumetrics._kernels.regression.moments import Partner
from gpumetrics._kernels.regression.terms import PERCENTAGE_FLOOR, SERIES_BELOW, ErrorTerm
from gpumetrics._runtime.jit import F, subroutine

_MANTISSA_BITS = 52
_ONE_BITS = 1023 << _MANTISSA_BITS
_HALF_A_DOUBLING = 1 << (_MANTISSA_BITS - 1)
_ROUNDER = 1.5 * 2**_MANTISSA_BITS  # a sum with it ends in the nearest integer's bits
_ATANH_SERIES = tuple(2 / odd for odd in range(1, 21, 2))
_EXPM1_SERIES = tuple(1 / math.factorial(order) for order in range(1, 11))
_SMALLEST, _LARGEST = 2.0**-1000, 2.0**1000
_LARGEST_LOG = 700.0
_LOG_2 = math.log(2)


Options: TypeAlias = tuple[Any, ...]  # `_TermOptions` as a plain tuple, which Numba types faster


class _TermOptions(NamedTuple):
    """Numba compiles a loop for each pattern of None among these, so none branches on the term."""

    sums_sizes: Literal[True] | None = None
    centres_error: Literal[True] | None = None
    centres_pred: Literal[True] | None = None
    slopes: tuple[float, float] | None = None  # per unit of error, either way; None to square it
    floor: float | None = None  # divide by the true value, but by no less than this
    symmetric: Literal[True] | None = None  # divide by the mean size of both values
    power: float | None = None  # of a deviance
    any_power: Literal[True] | None = None  # else 1 or 2, which need no exponential
    of_logs: Literal[True] | None = None  # the error is that of log(1 + value)


@functools.lru_cache(maxsize=256)
def options_of(wanted: ErrorTerm | Partner) -> Options:
    name, parameter = (wanted, 0.0) if isinstance(wanted, str) else (wanted[0], float(wanted[1]))
    absolute = 1.0, -1.0
    options = {
        "squared": _TermOptions(),
        "absolute": _TermOptions(slopes=absolute),
        "pinball": _TermOptions(slopes=(parameter, parameter - 1)),
        "percentage": _TermOptions(slopes=absolute, floor=PERCENTAGE_FLOOR),
        "symmetric_percentage": _TermOptions(slopes=absolute, symmetric=True),
        "absolute_and_size": _TermOptions(slopes=absolute, sums_sizes=True),
        "squared_log": _TermOptions(of_logs=True),
        "deviance": _TermOptions(power=parameter, any_power=parameter not in (1, 2) or None),
        "error": _TermOptions(),
        "centred error": _TermOptions(centres_error=True),
        "prediction": _TermOptions(centres_pred=True),
    }
    return tuple(options[name])


def _typed_prefer_wide_vectors(typing_context: Any) -> Any:
    """For the calling kernel. LLVM uses half of an AVX-512 register unless it is asked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # llvmlite's own `add` takes only the attributes that have no value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return numba.void(), emit


prefer_wide_vectors = intrinsic(_typed_prefer_wide_vectors)


def _inlined(function: F, fastmath: set[str] | bool = False) -> F:
    """Inlined so that loops vectorise, but never reassociated, which would undo the centring."""
    return subroutine(function, forceinline=True, fastmath=fastmath)


def _fused(function: F) -> F:
    return _inlined(function, {"contract"})


@_inlined
def sample_terms(
    true: Any, pred: Any, weight: float, cell: int, centres: Any,
    sums_sizes: Any, centres_error: Any, centres_pred: Any, slopes: Any, floor: Any,
    symmetric: Any, power: Any, any_power: Any, of_logs: Any,
) -> tuple[float, float, float, float, float]:  # fmt: skip
    """What a sample adds to both first moments, both second moments and the cross moment.

    Without centres, the fourth is the weighted term, and the first the weighted |true|.
    """
    y, p = np.float64(true), np.float64(pred)
    error = y - p if of_logs is None else _log_error(y, p)
    if power is not None:
        return 0.0, 0.0, 0.0, weight * _deviance(y, p, power, any_power), 0.0
    if slopes is not None:
        loss = error * (slopes[0] if error > 0 else slopes[1])
        if floor is not None:
            loss /= floor if abs(y) < floor else abs(y)
        if symmetric is not None:
            size = abs(y) / 2 + abs(p) / 2
            loss /= 1.0 if size == 0 else size
            loss = 2.0 if loss > 2 else loss
        return 0.0 if sums_sizes is None else weight * abs(y), 0.0, 0.0, weight * loss, 0.0
    if centres is None:
        return 0.0, 0.0, 0.0, weight * error * error, 0.0
    deviation, other, bias, cross = y - centres[0, cell], error, 0.0, 0.0
    weighted = weight * deviation
    if centres_error is not None:
        moved = error - y  # Knuth's two-sum
        other = (error - centres[1, cell]) + ((y - (error - moved)) - (p + moved))
        bias = weight * other
    if centres_pred is not None:
        other = p - centres[1, cell]
        bias, cross = weight * other, weighted * other
    return weighted, bias, weighted * deviation, weight * other * other, cross


@_inlined
def _log_error(true: Any, pred: Any) -> Any:
    top, bottom = 1 + true, 1 + pred
    is_valid = (top > 0) & (bottom > 0) & (top + bottom < _LARGEST)
    error = _log_of_ratio(top, bottom, true - pred)
    return error if is_valid else np.nan


@_inlined
def _deviance(true: Any, mean: Any, power: float, any_power: Any) -> Any:
    """As `terms.deviance`."""
    a, inverse = 2 - power, 1 / mean
    ratio, t = true * inverse, (true - mean) * inverse
    log = _log_of_ratio(true, mean, true - mean)
    is_valid = (true >= _SMALLEST) & (true < _LARGEST) & (ratio >= _SMALLEST)
    if any_power is None:
        box_cox, scale = log, mean if power == 1 else 1.0
    else:
        exponent, log_scale = a if a < 0.5 else a - 1, a * _log_of_ratio(mean, 1.0, mean - 1)
        factor, excess = _exp(exponent * log)
        box_cox = (factor * excess + (factor - 1) if true > 0 else -1.0) * (1 / exponent)
        factor, excess = _exp(log_scale)
        scale = factor * excess + factor if abs(log_scale) < _LARGEST_LOG else np.nan
        is_valid &= abs(exponent * log) < _LARGEST_LOG
    closed = (box_cox - t if a < 0.5 else box_cox * ratio - t) * (2 / (a - 1 if a < 0.5 else a))
    series = t * t * (1 + (a - 2) / 3 * t * (1 + (a - 3) / 4 * t * (1 + (a - 4) / 5 * t)))
    shape = series if abs(t) < SERIES_BELOW / max(1.0, abs(a)) else closed
    is_valid |= ((true == 0) & (a > 0)) | ((true < 0) & (power < 0))
    return shape * scale if is_valid & (mean >= _SMALLEST) & (mean < _LARGEST) else np.nan


@_fused
def _log_of_ratio(top: Any, bottom: Any, difference: Any) -> Any:
    """Of normal positive numbers, and finite for a top of 0.

    With near = top / 2**e close to bottom, it is e log(2) + 2 atanh(s), where s is their difference
    over their sum.
    """
    bits = np.float64(top).view(np.int64)
    doublings = (bits - np.float64(bottom).view(np.int64) + _HALF_A_DOUBLING) >> _MANTISSA_BITS
    near = np.int64(bits - (doublings << _MANTISSA_BITS)).view(np.float64)
    s = (near - bottom if doublings else difference) / (near + bottom)
    return np.int32(doublings) * _LOG_2 + s * _polynomial(_ATANH_SERIES, s * s)


@_fused
def _exp(log: Any) -> tuple[Any, Any]:
    """As factor × (1 + excess), from which expm1 follows too, since the factor is 1 near 0."""
    rounded = np.float64(log * (1 / _LOG_2) + _ROUNDER)
    rest = log - (rounded - _ROUNDER) * _LOG_2
    factor = np.int64((rounded.view(np.int64) << _MANTISSA_BITS) + _ONE_BITS).view(np.float64)
    return factor, rest * _polynomial(_EXPM1_SERIES, rest)


@_fused
def _polynomial(c: tuple[float, ...], x: Any) -> Any:
    """Of ten coefficients, by Estrin's scheme: each step of Horner's would wait for the last."""
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * x2
    middle = (c[4] + c[5] * x) + (c[6] + c[7] * x) * x2
    return low + (middle + (c[8] + c[9] * x) * x4) * x4
