"""Regression sums at the speed of memory.

A kernel's options select its term. Numba compiles one loop for each pattern of None among them, so
no loop branches on the term.
"""

import dataclasses
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.regression import sums as portable
from gpumetrics._kernels.regression.bands import by_bands, has_bands
from gpumetrics._kernels.regression.cells import Cells
from gpumetrics._kernels.regression.moments import MOST_CANCELLED, Moments, Partner, moment_fields
from gpumetrics._kernels.regression.sums import with_centres
from gpumetrics._kernels.regression.terms import PERCENTAGE_FLOOR, ErrorTerm
from gpumetrics._kernels.regression.terms_numba import prefer_wide_vectors, sample_terms
from gpumetrics._kernels.shared.keys import may_round
from gpumetrics._runtime.jit import lean_kernel, read_only, summing_kernel
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import SharedStep, Step, Write, overwriting

# The sums. For moments, BIAS and TOTAL are the partner's. For a term, FIRST is that of the sizes.
SUMS = 7
COUNT, WEIGHT, FIRST, BIAS, SECOND, TOTAL, CROSS = range(SUMS)
_AS_IT_IS = -1  # a row of a table that holds no sum
_TILE = 1 << 11  # outputs whose sums stay in the cache
_PART_ELEMENTS = 1 << 17
_IN_PLACE_ELEMENTS = 1 << 20  # bounds the rounding of a running sum


class _Options(NamedTuple):
    slopes: tuple[float, float] | None = None  # per unit of error, either way; None to square it
    floor: float | None = None  # divide by the true value, but by no less than this
    power: float | None = None  # of a deviance
    centres: HostArray | None = None  # of the true values, per cell
    error_centres: HostArray | None = None
    pred_centres: HostArray | None = None
    symmetric: Literal[True] | None = None  # divide by the mean size of both values
    sums_sizes: Literal[True] | None = None
    any_power: Literal[True] | None = None  # else 1 or 2, which need no exponential
    of_logs: Literal[True] | None = None  # the error is that of log(1 + value)


def term_totals(samples: Samples, term: ErrorTerm, faults: Faults) -> Any:
    if term.name == "largest":
        return _largest(samples)
    if (options := _options_of(term)) is None or _has_huge_integers(samples):
        return NotImplemented
    fields = [WEIGHT, TOTAL, FIRST][: term.fields]
    if _is_wide_and_plain(samples):
        table = np.empty((term.fields, samples.true.shape[1]))
        return _filled_by_tiles(table, fields, samples, options)
    table = by_bands(samples, term.fields, lambda band, _: _sums(band, [options])[0, fields])
    return _if_finite(table)


def moments_about(samples: Samples, centres: HostArray, partner: Partner, faults: Faults) -> Any:
    if _has_huge_integers(samples):
        return NotImplemented
    if _is_wide_and_plain(samples):
        table = np.empty((moment_fields(partner), samples.true.shape[1]))
        Moments.of(table).centre[...] = centres
        fields = [COUNT, WEIGHT, _AS_IT_IS, _AS_IT_IS, *range(FIRST, len(table) - 2)]
        return _filled_by_tiles(table, fields, samples, _options_about(centres, partner))

    def table_of(band: Samples, outputs: slice) -> HostArray:
        sums = _sums(band, [_options_about(own := centres[..., outputs], partner)])
        return with_centres(sums[0, : moment_fields(partner) - 2], own)

    return _if_finite(by_bands(samples, moment_fields(partner), table_of))


def totals_adder(samples: Samples, term: ErrorTerm, faults: Faults, table: HostArray) -> Any:
    if (options := _options_of(term)) is None:
        return NotImplemented
    careful = portable.totals_adder.portable(samples, term, faults, table)
    return _SharedSums(_dtype_of(samples), [options], [table], [careful])


def moments_adder(samples: Samples, partner: Partner, faults: Faults, table: HostArray) -> Step:
    options = _options_about(Moments.of(table).centre, partner)
    careful = portable.moments_adder.portable(samples, partner, faults, table)
    return _SharedSums(_dtype_of(samples), [options], [table], [careful])


@dataclasses.dataclass
class _SharedSums(SharedStep):
    """Several tables from one reading of each part of the batch."""

    dtype: np.dtype[Any]
    options: list[_Options]
    tables: list[HostArray]
    careful_steps: list[Step]  # for a bad value, a centre that has to move, a huge integer or bands

    def __call__(self, samples: Samples) -> list[Write]:
        if has_bands(samples) or (self.dtype.itemsize == 8 and _has_huge_integers(samples)):
            return [write for step in self.careful_steps for write in step(samples)]
        if samples.true.size <= _PART_ELEMENTS:
            sums = _sums_of_part(samples, self.dtype, self.options, samples.true.shape[1])
        else:
            sums = _sums(samples, self.options)
        writes = []
        for index, table in enumerate(self.tables):
            if _add_if_sound(sums, index, both := table.copy()):
                writes.append(overwriting(table, both))
            else:
                writes += self.careful_steps[index](samples)
        return writes

    def joined(self, other: Step) -> SharedStep | None:
        if not isinstance(other, _SharedSums):
            return None
        options, tables = self.options + other.options, self.tables + other.tables
        return _SharedSums(self.dtype, options, tables, self.careful_steps + other.careful_steps)


@lean_kernel
def _add_if_sound(all_sums: HostArray, index: int, table: HostArray) -> bool:
    """Whether the table is then finite and, if it is of moments, `is_well_centred`."""
    sums, is_sound = all_sums[index], True
    for cell in range(table.shape[1]):
        if len(table) <= 3:
            table[0, cell] += sums[WEIGHT, cell]
            table[1, cell] += sums[TOTAL, cell]
            is_sound &= abs(table[0, cell]) + abs(table[1, cell]) < math.inf
            if len(table) == 3:
                table[2, cell] += sums[FIRST, cell]
            continue
        for field in range(len(table) - 2):
            table[field if field < FIRST else field + 2, cell] += sums[field, cell]
        for side in range(2):
            first, second = table[4 + side, cell], abs(table[6 + side, cell])
            is_sound &= abs(first * (first / table[1, cell])) <= MOST_CANCELLED * second < math.inf
    return is_sound


def _options_of(term: ErrorTerm) -> _Options | None:
    return {
        "squared": _Options(),
        "absolute": _Options((1.0, -1.0)),
        "pinball": _Options((float(term.parameter), term.parameter - 1.0)),
        "percentage": _Options((1.0, -1.0), PERCENTAGE_FLOOR),
        "symmetric_percentage": _Options((1.0, -1.0), symmetric=True),
        "absolute_and_size": _Options((1.0, -1.0), sums_sizes=True),
        "squared_log": _Options(of_logs=True),
        "deviance": _Options(
            power=float(term.parameter), any_power=term.parameter not in (1, 2) or None
        ),
    }.get(term.name)


def _options_about(centres: HostArray, partner: Partner) -> _Options:
    return _Options(
        centres=centres[0].ravel(),
        error_centres=centres[1].ravel() if partner == "centred error" else None,
        pred_centres=centres[1].ravel() if partner == "prediction" else None,
    )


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


@lean_kernel
def _largest_error(true: HostArray, pred: HostArray) -> Any:
    """By the errors' bits: an integer maximum vectorises, and NaN is above every number."""
    bits = np.int64(0)
    for row in range(len(true)):
        error = np.float64(abs(np.float64(true[row]) - np.float64(pred[row])))
        bits = max(bits, error.view(np.int64))
    return np.int64(bits).view(np.float64)


def _has_huge_integers(samples: Samples) -> bool:
    return may_round(samples.true) or may_round(samples.pred)


def _dtype_of(samples: Samples) -> np.dtype[Any]:
    is_narrow = np.result_type(samples.true, samples.pred, np.float32) == np.float32
    return np.dtype("f4" if is_narrow else "f8")


def _sums(samples: Samples, options: Sequence[_Options]) -> HostArray:
    """(options, SUMS, [groups,] S)."""
    shape, (rows, outputs), dtype = Cells(samples).shape, samples.true.shape, _dtype_of(samples)
    arrays = samples.true, samples.pred[:, 0]
    is_read_once = len(options) == 1 and all(
        a.dtype == dtype and (a.flags.forc or _has_dense_rows(a)) for a in arrays
    )
    height = max(1, (_IN_PLACE_ELEMENTS if is_read_once else _PART_ELEMENTS) // outputs)

    @np.errstate(all="ignore")
    def sums_of(run: slice) -> HostArray:
        starts = range(run.start, max(run.stop, 1), height)
        parts = (samples.part(slice(start, min(start + height, run.stop))) for start in starts)
        tables = (_sums_of_part(part, dtype, options, math.prod(shape)) for part in parts)
        return functools.reduce(operator.iadd, tables)

    runs = split(rows, at_least=max(1, _PART_ELEMENTS // outputs))
    with np.errstate(all="ignore"):
        sums: HostArray = functools.reduce(np.add, parallel_map(sums_of, runs))
    return sums.reshape(len(options), SUMS, *shape)


def _sums_of_part(
    part: Samples, dtype: np.dtype[Any], options: Sequence[_Options], cells: int
) -> HostArray:
    true, pred, keep, dense = part.true, part.pred[:, 0], part.kept(), np.ascontiguousarray
    weights = _row_weights(part, dtype)
    if keep is not None or part.groups is not None:
        groups = None if part.groups is None else dense(part.groups[:, 0], np.int64)
        arrays = dense(true, dtype), dense(pred, dtype), weights, keep, groups
        by_cell = np.zeros((len(options), cells, SUMS))
        for index, each in enumerate(options):
            _sum_entries(by_cell[index], *arrays, *each)
        return dense(by_cell.transpose(0, 2, 1))
    sums = np.zeros((len(options), SUMS, cells))
    if cells == 1 or abs(true.strides[0]) <= abs(true.strides[1]):
        for output in range(cells):
            y, p = dense(true[:, output], dtype), pred[:, output]
            is_constant = p.size > 1 and not p.strides[0]
            varying, constant = (None, float(p[0])) if is_constant else (dense(p, dtype), 0.0)
            for index, each in enumerate(options):
                _sum_column(sums[index], output, y, varying, constant, weights, *each)
        return sums
    rows = *_as_vector(true, dtype), *_as_vector(pred, dtype), len(true)
    for index, each in enumerate(options):
        _sum_rows(sums[index], 0, cells, *rows, weights, *each)
    return sums


def _is_wide_and_plain(samples: Samples) -> bool:
    """Whether one call per worker can read it in place. More would wait on each other's GIL."""
    extras, dtype = (samples.mask, samples.groups, samples.ignore_index), _dtype_of(samples)
    return (
        has_bands(samples)
        and all(extra is None for extra in extras)
        and all(a.dtype == dtype and _has_dense_rows(a) for a in (samples.true, samples.pred[:, 0]))
    )


def _filled_by_tiles(
    table: HostArray, fields: Sequence[int], samples: Samples, options: _Options
) -> Any:
    """`fields` names the sum for each row of the table."""
    (rows, outputs), dtype, wanted = samples.true.shape, _dtype_of(samples), np.array(fields)
    data = *_as_vector(samples.true, dtype), *_as_vector(samples.pred[:, 0], dtype), rows
    weights = _row_weights(samples, dtype)

    def fill(run: slice) -> bool:
        tile = np.empty((SUMS, _TILE))
        return _sum_tiles(table, wanted, tile, run.start, run.stop, data, weights, tuple(options))

    return table if all(parallel_map(fill, split(outputs, at_least=_TILE))) else NotImplemented


def _row_weights(samples: Samples, dtype: np.dtype[Any]) -> HostArray | None:
    if samples.weights is None:
        return None
    is_narrow = samples.weights.dtype == dtype == np.float32
    return np.ascontiguousarray(samples.weights[:, 0], dtype if is_narrow else np.float64)


def _has_dense_rows(matrix: HostArray) -> bool:
    down, across = matrix.strides
    return matrix.shape[1] > 1 and across == matrix.itemsize and down >= 0 and not down % across


def _as_vector(matrix: HostArray, dtype: np.dtype[Any]) -> tuple[HostArray, int]:
    """A dense vector that holds the rows, and the step between them. A band is not copied."""
    rows, width = matrix.shape
    if matrix.flags.c_contiguous or matrix.dtype != dtype or not _has_dense_rows(matrix):
        return read_only(np.ascontiguousarray(matrix, dtype).reshape(-1)), width
    step = matrix.strides[0] // dtype.itemsize
    span = (rows - 1) * step + width
    return as_strided(matrix, (span,), (dtype.itemsize,), writeable=False), step


@summing_kernel
def _sum_column(
    sums: HostArray, cell: int, true: HostArray, pred: Any, constant: float, weights: Any,
    slopes: Any, floor: Any, power: Any, centres: Any, error_centres: Any, pred_centres: Any,
    symmetric: Any, sums_sizes: Any, any_power: Any, of_logs: Any,
) -> None:  # fmt: skip
    """Without `pred`, the prediction is the constant, whose powers are then taken once."""
    prefer_wide_vectors()
    weight_sum = first = bias = second = total = cross = 0.0
    for row in range(len(true)):
        weight = 1.0 if weights is None else np.float64(weights[row])
        y, p = true[row], constant if pred is None else pred[row]
        terms = sample_terms(
            y, p, weight, cell, slopes, floor, power, centres, error_centres, pred_centres,
            symmetric, sums_sizes, any_power, of_logs,
        )  # fmt: skip
        if weights is not None:
            weight_sum += weight
        first += terms[0]
        bias += terms[1]
        second += terms[2]
        total += terms[3]
        cross += terms[4]
    sums[COUNT, cell], sums[WEIGHT, cell] = len(true), len(true) if weights is None else weight_sum
    sums[FIRST, cell], sums[BIAS, cell] = first, bias
    sums[SECOND, cell], sums[TOTAL, cell], sums[CROSS, cell] = second, total, cross


@lean_kernel
def _sum_tiles(
    table: HostArray, fields: HostArray, tile: HostArray, begin: int, end: int, data: Any,
    weights: Any, options: Any,
) -> bool:  # fmt: skip
    """Fills the outputs from `begin` to `end`, and says whether their sums are finite."""
    is_finite = True
    for start in range(begin, end, _TILE):
        cells = min(_TILE, end - start)
        for field in range(SUMS):
            for cell in range(_TILE):
                tile[field, cell] = 0
        _sum_rows(*((tile, start, cells) + data + (weights,) + options))  # noqa: RUF005
        for row in range(len(fields)):
            if fields[row] != _AS_IT_IS:
                sums, into = tile[fields[row]], table[row, start:]
                for cell in range(cells):
                    into[cell] = sums[cell]
                    is_finite &= abs(sums[cell]) < math.inf
    return is_finite


@lean_kernel
def _sum_rows(
    sums: HostArray, start: int, cells: int,
    true: HostArray, true_step: int, pred: HostArray, pred_step: int, rows: int,
    weights: Any, slopes: Any, floor: Any, power: Any, centres: Any, error_centres: Any,
    pred_centres: Any, symmetric: Any, sums_sizes: Any, any_power: Any, of_logs: Any,
) -> None:  # fmt: skip
    """Adds to the sums of so many `cells`, which are the outputs from `start` on."""
    prefer_wide_vectors()
    first, bias, second = sums[FIRST], sums[BIAS], sums[SECOND]
    total, cross = sums[TOTAL], sums[CROSS]
    weight_sum = 0.0
    for row in range(rows):
        weight = 1.0 if weights is None else np.float64(weights[row])
        weight_sum += weight
        for cell in range(cells):
            # Unsigned, since a check for negative indices would keep the loop from vectorising.
            output: Any = np.uintp(start + cell)
            y = true[np.uintp(row * true_step) + output]
            p = pred[np.uintp(row * pred_step) + output]
            terms = sample_terms(
                y, p, weight, output, slopes, floor, power, centres, error_centres, pred_centres,
                symmetric, sums_sizes, any_power, of_logs,
            )  # fmt: skip
            total[cell] += terms[3]
            if centres is not None or sums_sizes is not None:
                first[cell] += terms[0]
            if centres is not None:
                second[cell] += terms[2]
            if error_centres is not None or pred_centres is not None:
                bias[cell] += terms[1]
            if pred_centres is not None:
                cross[cell] += terms[4]
    for cell in range(cells):
        sums[COUNT, cell], sums[WEIGHT, cell] = rows, weight_sum


@lean_kernel
def _sum_entries(
    by_cell: HostArray, true: HostArray, pred: HostArray, weights: Any, keep: Any, groups: Any,
    slopes: Any, floor: Any, power: Any, centres: Any, error_centres: Any, pred_centres: Any,
    symmetric: Any, sums_sizes: Any, any_power: Any, of_logs: Any,
) -> None:  # fmt: skip
    """For masks and groups. A cell's sums are side by side, in one cache line."""
    outputs = true.shape[1]
    for row in range(true.shape[0]):
        weight = 1.0 if weights is None else np.float64(weights[row])
        for output in range(outputs):
            if keep is None or keep[row, output]:
                cell = output if groups is None else groups[row] * outputs + output
                y, p = true[row, output], pred[row, output]
                terms = sample_terms(
                    y, p, weight, cell, slopes, floor, power, centres, error_centres, pred_centres,
                    symmetric, sums_sizes, any_power, of_logs,
                )  # fmt: skip
                by_cell[cell, COUNT] += 1
                by_cell[cell, WEIGHT] += weight
                for index in range(4):
                    by_cell[cell, FIRST + index] += terms[index]
                if pred_centres is not None:
                    by_cell[cell, CROSS] += terms[4]
