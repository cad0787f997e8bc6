"""Regression sums at the speed of memory. Powers and log1p are left to NumPy.

A kernel's options select its term. Numba compiles one loop for each pattern of None among them, so
no loop branches on the term.
"""

import functools
import math
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.jit import F, kernel, summing_kernel
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.threads import parallel_map, split
from gpumetrics._kernels.regression.sums import Cells, with_centres
from gpumetrics._kernels.regression.terms import (
    PERCENTAGE_FLOOR,
    SERIES_BELOW,
    ErrorTerm,
    may_round,
)

# The sums. TOTAL is the term's, which for moments is the errors' second.
COUNT, WEIGHT, FIRST, BIAS, SECOND, TOTAL = range(6)
_PART_ELEMENTS = 1 << 17
_IN_PLACE_ELEMENTS = 1 << 20  # bounds the rounding of a running sum
_MANTISSA_BITS = 52
_ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))
_ATANH_SERIES = tuple(2 / odd for odd in range(21, 0, -2))
_SMALLEST_NORMAL = 2.0**-1022


class _Options(NamedTuple):
    slopes: tuple[float, float] | None = None  # per unit of error, either way; None to square it
    floor: float | None = None  # divide by the true value, but by no less than this
    power: float | None = None  # of a deviance
    centres: HostArray | None = None  # of the true values, per cell
    error_centres: HostArray | None = None


def term_totals(samples: Samples, term: ErrorTerm, faults: Faults, into: None = None) -> Any:
    if term.name == "largest":
        return _largest(samples)
    options = {
        "squared": _Options(),
        "absolute": _Options((1.0, -1.0)),
        "pinball": _Options((float(term.parameter), term.parameter - 1.0)),
        "percentage": _Options((1.0, -1.0), PERCENTAGE_FLOOR),
        "deviance": _Options(power=float(term.parameter)) if term.parameter in (1, 2) else None,
    }.get(term.name)
    if options is None or _has_huge_integers(samples):
        return NotImplemented
    table = _sums(samples, options)[[WEIGHT, TOTAL]]
    return _if_finite(table)


def moments_about(samples: Samples, centres: HostArray, centre_errors: bool, faults: Faults) -> Any:
    if _has_huge_integers(samples):
        return NotImplemented
    options = _Options(
        centres=centres[0].ravel(), error_centres=centres[1].ravel() if centre_errors else None
    )
    return _if_finite(with_centres(_sums(samples, options), centres))


def _if_finite(table: HostArray) -> Any:
    """Any bad value shows in the sums. The portable code then finds and reports it."""
    return table if np.isfinite(table).all() else NotImplemented


def _largest(samples: Samples) -> Any:
    true, pred = samples.true[:, 0], samples.pred[:, 0, 0]
    extras = samples.weights, samples.mask, samples.groups, samples.ignore_index
    is_plain = samples.true.shape[1] == 1 and all(extra is None for extra in extras)
    if not (is_plain and true.dtype == pred.dtype and true.dtype in (np.float32, np.float64)):
        return NotImplemented
    runs = split(len(true), at_least=_PART_ELEMENTS)
    largest = np.max(parallel_map(lambda run: _largest_error(true[run], pred[run]), runs))
    return _if_finite(np.array([[len(true)], [largest]]))


@kernel
def _largest_error(true: HostArray, pred: HostArray) -> Any:
    """By the errors' bits: an integer maximum vectorises, and NaN is above every number."""
    bits = np.int64(0)
    for row in range(len(true)):
        error = np.float64(abs(np.float64(true[row]) - np.float64(pred[row])))
        bits = max(bits, error.view(np.int64))
    return np.int64(bits).view(np.float64)


def _has_huge_integers(samples: Samples) -> bool:
    return may_round(samples.true) or may_round(samples.pred)


def _sums(samples: Samples, options: _Options) -> HostArray:
    """(6, [groups,] S)."""
    shape, (rows, outputs) = Cells(samples).shape, samples.true.shape
    true, pred = samples.true, samples.pred[:, 0]
    dtype = np.dtype("f4" if np.result_type(true, pred, np.float32) == np.float32 else "f8")
    copies = not all(array.flags.forc and array.dtype == dtype for array in (true, pred))
    height = max(1, (_PART_ELEMENTS if copies else _IN_PLACE_ELEMENTS) // outputs)

    @np.errstate(all="ignore")
    def sums_of(run: slice) -> HostArray:
        sums = np.zeros((6, math.prod(shape)))
        for start in range(run.start, run.stop, height):
            part = samples.part(slice(start, min(start + height, run.stop)))
            sums += _sums_of_part(part, dtype, options, sums.shape[1])
        return sums

    runs = split(rows, at_least=max(1, _PART_ELEMENTS // outputs))
    with np.errstate(all="ignore"):
        sums: HostArray = functools.reduce(np.add, parallel_map(sums_of, runs))
    return sums.reshape(6, *shape)


def _sums_of_part(part: Samples, dtype: np.dtype[Any], options: _Options, cells: int) -> HostArray:
    true, pred, keep = part.true, part.pred[:, 0], part.kept()
    weights = None
    if part.weights is not None:
        is_narrow = part.weights.dtype == dtype == np.float32
        weights = np.ascontiguousarray(part.weights[:, 0], dtype if is_narrow else np.float64)
    sums = np.zeros((6, cells))
    if keep is None and part.groups is None and abs(true.strides[0]) <= abs(true.strides[1]):
        for output in range(cells):
            y, p = (np.ascontiguousarray(array[:, output], dtype) for array in (true, pred))
            _sum_column(sums, output, y, p, weights, *options)
        return sums
    true, pred = np.ascontiguousarray(true, dtype), np.ascontiguousarray(pred, dtype)
    if keep is not None or part.groups is not None:
        groups = None if part.groups is None else np.ascontiguousarray(part.groups[:, 0], np.int64)
        by_cell = np.zeros((cells, 6))
        _sum_entries(by_cell, true, pred, weights, keep, groups, *options)
        return by_cell.T
    if cells == 1:
        _sum_column(sums, 0, true[:, 0], pred[:, 0], weights, *options)
    else:
        _sum_rows(sums, true, pred, weights, *options)
    return sums


@summing_kernel
def _sum_column(
    sums: HostArray, cell: int, true: HostArray, pred: HostArray, weights: Any, slopes: Any,
    floor: Any, power: Any, centres: Any, error_centres: Any,
) -> None:  # fmt: skip
    weight_sum = first = bias = second = total = 0.0
    for row in range(len(true)):
        weight = 1.0 if weights is None else np.float64(weights[row])
        y, p = true[row], pred[row]
        terms = _sample_terms(y, p, weight, cell, slopes, floor, power, centres, error_centres)
        if weights is not None:
            weight_sum += weight
        first += terms[0]
        bias += terms[1]
        second += terms[2]
        total += terms[3]
    sums[COUNT, cell], sums[WEIGHT, cell] = len(true), len(true) if weights is None else weight_sum
    sums[FIRST, cell], sums[BIAS, cell] = first, bias
    sums[SECOND, cell], sums[TOTAL, cell] = second, total


@kernel
def _sum_rows(
    sums: HostArray, true: HostArray, pred: HostArray, weights: Any, slopes: Any, floor: Any,
    power: Any, centres: Any, error_centres: Any,
) -> None:  # fmt: skip
    first, bias, second, total = sums[FIRST], sums[BIAS], sums[SECOND], sums[TOTAL]
    weight_sum = 0.0
    for row in range(true.shape[0]):
        weight = 1.0 if weights is None else np.float64(weights[row])
        weight_sum += weight
        for cell in range(true.shape[1]):
            y, p = true[row, cell], pred[row, cell]
            terms = _sample_terms(y, p, weight, cell, slopes, floor, power, centres, error_centres)
            total[cell] += terms[3]
            if centres is not None:
                first[cell] += terms[0]
                second[cell] += terms[2]
            if error_centres is not None:
                bias[cell] += terms[1]
    for cell in range(true.shape[1]):
        sums[COUNT, cell], sums[WEIGHT, cell] = true.shape[0], weight_sum


@kernel
def _sum_entries(
    by_cell: HostArray, true: HostArray, pred: HostArray, weights: Any, keep: Any, groups: Any,
    slopes: Any, floor: Any, power: Any, centres: Any, error_centres: Any,
) -> None:  # fmt: skip
    """For masks and groups. A cell's sums are side by side, in one cache line."""
    outputs = true.shape[1]
    for row in range(true.shape[0]):
        weight = 1.0 if weights is None else np.float64(weights[row])
        for output in range(outputs):
            if keep is None or keep[row, output]:
                cell = output if groups is None else groups[row] * outputs + output
                y, p = true[row, output], pred[row, output]
                terms = _sample_terms(
                    y, p, weight, cell, slopes, floor, power, centres, error_centres
                )
                by_cell[cell, COUNT] += 1
                by_cell[cell, WEIGHT] += weight
                for index in range(4):
                    by_cell[cell, FIRST + index] += terms[index]


def _inlined(function: F) -> F:
    """So that the loops vectorise; but without their reordering, which would undo the centring."""
    return cast(F, numba.njit(forceinline=True, fastmath=False, error_model="numpy")(function))


@_inlined
def _sample_terms(
    true: Any, pred: Any, weight: float, cell: int, slopes: Any, floor: Any, power: Any,
    centres: Any, error_centres: Any,
) -> tuple[float, float, float, float]:  # fmt: skip
    """What a sample adds to the first moments of truth and error, and to their second moments.

    A term that is not a moment comes last.
    """
    y, p = np.float64(true), np.float64(pred)
    error = y - p
    if power is not None:
        return 0.0, 0.0, 0.0, weight * _deviance(y, p, power)
    if slopes is not None:
        loss = error * (slopes[0] if error > 0 else slopes[1])
        if floor is not None:
            loss /= floor if abs(y) < floor else abs(y)
        return 0.0, 0.0, 0.0, weight * loss
    if centres is None:
        return 0.0, 0.0, 0.0, weight * error * error
    deviation, bias = y - centres[cell], 0.0
    if error_centres is not None:
        moved = error - y  # Knuth's two-sum
        error = (error - error_centres[cell]) + ((y - (error - moved)) - (p + moved))
        bias = weight * error
    return weight * deviation, bias, weight * deviation * deviation, weight * error * error


@_inlined
def _deviance(true: Any, mean: Any, power: float) -> Any:
    """For the powers 1 and 2. NaN outside their domain, and for a ratio beyond `_log`'s."""
    a, inverse = 2 - power, 1 / mean
    ratio, t = true * inverse, (true - mean) * inverse
    log = _log(ratio)
    closed = 2 * (ratio * log - (ratio - 1) if power == 1 else (ratio - 1) - log)
    series = t * t * (1 + (a - 2) / 3 * t * (1 + (a - 3) / 4 * t * (1 + (a - 4) / 5 * t)))
    shape = series if abs(t) < SERIES_BELOW else closed
    is_valid = (mean > 0) & ((ratio >= _SMALLEST_NORMAL) | ((true == 0) & (power == 1)))
    return shape * (mean if power == 1 else 1.0) if is_valid else np.nan


@_inlined
def _log(value: Any) -> Any:
    """Of a normal positive number, and finite at 0. Unlike a call to the C library, it vectorises.

    With value = m 2**e and m near 1, it is e log(2) + 2 atanh((m - 1) / (m + 1)).
    """
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (s * s) + coefficient
    return np.int32(exponent) * math.log(2.0) + s * series
