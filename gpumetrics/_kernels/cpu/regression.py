"""Regression sums at the speed of memory. Logarithms are left to NumPy's SIMD code.

A kernel's options select its term. Numba compiles one loop for each pattern of None among them, so
no loop branches on the term.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.cpu.jit import kernel, summing_kernel
from gpumetrics._kernels.faults import Faults
from gpumetrics._kernels.regression import SQUARED, Cells, with_centres
from gpumetrics._kernels.regression_terms import PERCENTAGE_FLOOR, Term, may_round, screen
from gpumetrics._kernels.samples import Samples
from gpumetrics._kernels.threads import parallel_map, split

# The sums. TOTAL is the term's, which for moments is the errors' second.
COUNT, WEIGHT, FIRST, BIAS, SECOND, TOTAL = range(6)
_PART_ELEMENTS = 1 << 17
_IN_PLACE_ELEMENTS = 1 << 20  # bounds the rounding of a running sum


class _Options(NamedTuple):
    slopes: tuple[float, float] | None = None  # per unit of error, either way; None to square it
    floor: float | None = None  # divide by the true value, but by no less than this
    centres: HostArray | None = None  # of the true values, per cell
    error_centres: HostArray | None = None


def term_totals(samples: Samples, term: Term, faults: Faults, into: None = None) -> Any:
    if term.name == "largest":
        return _largest(samples, faults)
    options = {
        "squared": _Options(),
        "absolute": _Options((1.0, -1.0)),
        "pinball": _Options((float(term.parameter), term.parameter - 1.0)),
        "percentage": _Options((1.0, -1.0), PERCENTAGE_FLOOR),
    }.get(term.name)
    if options is None or _has_huge_integers(samples):
        return NotImplemented
    return _sums(samples, options, faults)[[WEIGHT, TOTAL]]


def moments_about(samples: Samples, centres: HostArray, centre_errors: bool, faults: Faults) -> Any:
    if _has_huge_integers(samples):
        return NotImplemented
    options = _Options(
        None, None, centres[0].ravel(), centres[1].ravel() if centre_errors else None
    )
    return with_centres(_sums(samples, options, faults), centres)


def _largest(samples: Samples, faults: Faults) -> Any:
    true, pred = samples.true[:, 0], samples.pred[:, 0, 0]
    extras = samples.weights, samples.mask, samples.groups, samples.ignore_index
    is_plain = samples.true.shape[1] == 1 and all(extra is None for extra in extras)
    if not (is_plain and true.dtype == pred.dtype and true.dtype in (np.float32, np.float64)):
        return NotImplemented
    runs = split(len(true), at_least=_PART_ELEMENTS)
    largest = np.max(parallel_map(lambda run: _largest_error(true[run], pred[run]), runs))
    if not np.isfinite(largest):
        screen(samples, SQUARED, faults)
    return np.array([[len(true)], [largest]])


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


def _sums(samples: Samples, options: _Options, faults: Faults) -> HostArray:
    """(6, [groups,] S). NaN and infinity show in the sums, and only then are they looked for."""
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
    if not np.isfinite(sums).all():
        for chunk in samples.chunks():
            screen(chunk, SQUARED, faults)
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


@kernel  # with no reordering, which would undo the centring
def _terms(
    true: Any, pred: Any, weight: float, cell: int, slopes: Any, floor: Any, centres: Any,
    error_centres: Any,
) -> tuple[float, float, float, float]:  # fmt: skip
    """What one sample adds to FIRST, BIAS, SECOND and TOTAL."""
    y, p = np.float64(true), np.float64(pred)
    error = y - p
    if slopes is not None:
        loss = error * (slopes[0] if error > 0 else slopes[1])
        if floor is not None:
            loss /= floor if abs(y) < floor else abs(y)
        return 0.0, 0.0, 0.0, weight * loss
    deviation = 0.0 if centres is None else y - centres[cell]
    bias = 0.0
    if error_centres is not None:
        moved = error - y
        error = (error - error_centres[cell]) + ((y - (error - moved)) - (p + moved))
        bias = weight * error
    if centres is None:
        return 0.0, 0.0, 0.0, weight * error * error
    return weight * deviation, bias, weight * deviation * deviation, weight * error * error


@summing_kernel
def _sum_column(
    sums: HostArray, cell: int, true: HostArray, pred: HostArray, weights: Any, slopes: Any,
    floor: Any, centres: Any, error_centres: Any,
) -> None:  # fmt: skip
    weight_sum = first = bias = second = total = 0.0
    for row in range(len(true)):
        weight = 1.0 if weights is None else np.float64(weights[row])
        terms = _terms(true[row], pred[row], weight, cell, slopes, floor, centres, error_centres)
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
    centres: Any, error_centres: Any,
) -> None:  # fmt: skip
    first, bias, second, total = sums[FIRST], sums[BIAS], sums[SECOND], sums[TOTAL]
    weight_sum = 0.0
    for row in range(true.shape[0]):
        weight = 1.0 if weights is None else np.float64(weights[row])
        weight_sum += weight
        for cell in range(true.shape[1]):
            y, p = true[row, cell], pred[row, cell]
            terms = _terms(y, p, weight, cell, slopes, floor, centres, error_centres)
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
    slopes: Any, floor: Any, centres: Any, error_centres: Any,
) -> None:  # fmt: skip
    """For masks and groups. A cell's sums are side by side, in one cache line."""
    outputs = true.shape[1]
    for row in range(true.shape[0]):
        weight = 1.0 if weights is None else np.float64(weights[row])
        for output in range(outputs):
            if keep is None or keep[row, output]:
                cell = output if groups is None else groups[row] * outputs + output
                y, p = true[row, output], pred[row, output]
                terms = _terms(y, p, weight, cell, slopes, floor, centres, error_centres)
                by_cell[cell, COUNT] += 1
                by_cell[cell, WEIGHT] += weight
                for index in range(4):
                    by_cell[cell, FIRST + index] += terms[index]
