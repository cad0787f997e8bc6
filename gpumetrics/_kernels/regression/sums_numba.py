"""Regression sums at the speed of memory. Bad values show in them, as in `sums_numpy`."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.regression.blocks import reduce_blocks
from gpumetrics._kernels.regression.moments import Partner, moment_fields
from gpumetrics._kernels.regression.sums_numpy import if_finite
from gpumetrics._kernels.regression.terms import ErrorTerm
from gpumetrics._kernels.regression.terms_numba import (
    Options,
    options_of,
    prefer_wide_vectors,
    sample_terms,
)
from gpumetrics._kernels.shared.keys import may_round
from gpumetrics._runtime.jit import flat, lean_kernel, read_only, subroutine, summing_kernel
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_COPIED_ELEMENTS = 1 << 17  # in a block that must be converted first
_IN_PLACE_ELEMENTS = 1 << 20  # bounds the rounding error of a running sum


def term_totals(samples: Samples, term: ErrorTerm, faults: Faults) -> Any:
    if term.name == "largest":
        return _largest(samples)
    return _sums(samples, term.fields, None, options_of(term))


def sums_about(samples: Samples, centres: HostArray, partner: Partner, faults: Faults) -> Any:
    return _sums(samples, moment_fields(partner), centres, options_of(partner))


def _sums(samples: Samples, fields: int, centres: HostArray | None, options: Options) -> Any:
    true, pred = samples.true, samples.pred
    if not true.size or may_round(true) or may_round(pred):
        return NotImplemented
    dtype = _kernel_dtype(true.dtype, pred.dtype)
    is_plain = samples.mask is samples.groups is samples.ignore_index is None
    is_in_place = is_plain and true.dtype == pred.dtype == dtype and true.flags.forc

    def table_of(block: Samples, outputs: slice) -> HostArray:
        own = None if centres is None else np.ascontiguousarray(centres[..., outputs])
        if is_plain:
            return _table_of_rows(block, dtype, fields, own, options)
        return _table_of_entries(block, fields, own, options)

    elements = _IN_PLACE_ELEMENTS if is_in_place else _COPIED_ELEMENTS
    return if_finite(reduce_blocks(samples, fields, table_of, elements))


@functools.cache
def _kernel_dtype(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype("f4" if np.result_type(*dtypes, np.float32) == np.float32 else "f8")


def _table_of_rows(
    block: Samples, dtype: np.dtype[Any], fields: int, centres: HostArray | None, options: Options
) -> HostArray:
    """Vectorised along whichever axis is contiguous."""
    true, pred, weights, dense = block.true, block.pred[:, 0], block.weights, np.ascontiguousarray
    if weights is not None:
        weights = dense(weights[:, 0], dtype if weights.dtype == np.float32 else np.float64)
    rows, outputs = true.shape
    table = np.zeros((fields, outputs))
    if outputs == 1 or (true.strides[0] == true.itemsize and rows >= outputs):
        for output in range(outputs):
            y, p = dense(true[:, output], dtype), dense(pred[:, output], dtype)
            _sum_column(table, output, y, p, weights, centres, options)
    else:
        data = *_as_vector(true, dtype), *_as_vector(pred, dtype), rows
        _sum_rows(table, *data, weights, centres, options)
    return table


def _as_vector(matrix: HostArray, dtype: np.dtype[Any]) -> tuple[HostArray, int]:
    """A dense vector that holds the rows, and the step between them. Dense rows are not copied."""
    (rows, width), (down, across) = matrix.shape, matrix.strides
    has_dense_rows = across == matrix.itemsize and down >= 0 and not down % across
    if matrix.flags.c_contiguous or matrix.dtype != dtype or not has_dense_rows:
        return read_only(np.ascontiguousarray(matrix, dtype).reshape(-1)), width
    step = down // across
    return as_strided(matrix, ((rows - 1) * step + width,), (across,), writeable=False), step


def _table_of_entries(
    block: Samples, fields: int, centres: HostArray | None, options: Options
) -> HostArray:
    """For masks and groups. That loop cannot be vectorised, so one signature serves all input."""
    outputs = block.true.shape[1]
    weights, groups = (None if a is None else a[:, 0] for a in (block.weights, block.groups))
    shape = (outputs,) if groups is None else (block.n_groups, outputs)
    table = np.zeros((math.prod(shape), fields)).T  # a cell's sums share a cache line
    values = flat(block.true, np.float64), flat(block.pred, np.float64), flat(weights, np.float64)
    selection = flat(block.kept(), np.uint8), flat(groups, np.int64)
    centres = None if centres is None else centres.reshape(2, -1)
    _sum_entries(table, outputs, *values, *selection, centres, options)
    return np.ascontiguousarray(table).reshape(fields, *shape)


@summing_kernel
def _sum_column(
    table: HostArray, cell: int, true: HostArray, pred: HostArray,
    weights: Any, centres: Any, options: Options,
) -> None:  # fmt: skip
    prefer_wide_vectors()
    weight_sum = first = bias = second = total = cross = 0.0
    for row in range(len(true)):
        weight = 1.0 if weights is None else np.float64(weights[row])
        terms = sample_terms(true[row], pred[row], weight, cell, centres, *options)
        if weights is not None:
            weight_sum += weight
        first += terms[0]
        bias += terms[1]
        second += terms[2]
        total += terms[3]
        cross += terms[4]
    _add_weight(table, cell, len(true), len(true) if weights is None else weight_sum, centres)
    _add_terms(table, cell, (first, bias, second, total, cross), centres, options)


@lean_kernel
def _sum_rows(
    table: HostArray, true: HostArray, true_step: int, pred: HostArray, pred_step: int, rows: int,
    weights: Any, centres: Any, options: Options,
) -> None:  # fmt: skip
    prefer_wide_vectors()
    weight_sum = 0.0
    for row in range(rows):
        weight = 1.0 if weights is None else np.float64(weights[row])
        weight_sum += weight
        for output in range(table.shape[1]):
            # Unsigned, since a check for negative indices would keep the loop from vectorising.
            cell: Any = np.uintp(output)
            y, p = true[np.uintp(row * true_step) + cell], pred[np.uintp(row * pred_step) + cell]
            terms = sample_terms(y, p, weight, cell, centres, *options)
            _add_terms(table, cell, terms, centres, options)
    for output in range(table.shape[1]):
        _add_weight(table, output, rows, weight_sum, centres)


@lean_kernel
def _sum_entries(
    table: HostArray, outputs: int, true: HostArray, pred: HostArray,
    weights: HostArray, keep: HostArray, groups: HostArray, centres: Any, options: Options,
) -> None:  # fmt: skip
    """`weights`, `keep` and `groups` are empty if not given."""
    for row in range(len(true) // outputs):
        weight = weights[row] if len(weights) else 1.0
        first_cell = groups[row] * outputs if len(groups) else 0
        for output in range(outputs):
            entry, cell = row * outputs + output, first_cell + output
            if len(keep) == 0 or keep[entry]:
                terms = sample_terms(true[entry], pred[entry], weight, cell, centres, *options)
                _add_weight(table, cell, 1, weight, centres)
                _add_terms(table, cell, terms, centres, options)


@functools.partial(subroutine, forceinline=True)
def _add_weight(table: HostArray, cell: int, count: int, weight: float, centres: Any) -> None:
    if centres is None:
        table[0, cell] += weight
    else:
        table[0, cell] += count
        table[1, cell] += weight


@functools.partial(subroutine, forceinline=True)
def _add_terms(table: HostArray, cell: int, terms: Any, centres: Any, options: Options) -> None:
    """To the rows of `term_totals` or, with centres, to those of `Moments`."""
    first, bias, second, total, cross = terms
    sums_sizes, centres_error, centres_pred = options[0], options[1], options[2]
    if centres is None:
        table[1, cell] += total
        if sums_sizes is not None:
            table[2, cell] += first
        return
    table[4, cell] += first
    table[6, cell] += second
    table[7, cell] += total
    if centres_error is not None or centres_pred is not None:
        table[5, cell] += bias
    if centres_pred is not None:
        table[8, cell] += cross


def _largest(samples: Samples) -> Any:
    true, pred = samples.true[:, 0], samples.pred[:, 0, 0]
    extras = samples.weights, samples.mask, samples.groups, samples.ignore_index
    is_plain = samples.true.shape[1] == 1 and all(extra is None for extra in extras)
    if not (is_plain and true.dtype == pred.dtype and true.dtype in (np.float32, np.float64)):
        return NotImplemented
    runs = split(len(true), at_least=_COPIED_ELEMENTS)
    largest = np.max(parallel_map(lambda run: _largest_error(true[run], pred[run]), runs))
    return if_finite(np.array([[len(true)], [largest]]))


@lean_kernel
def _largest_error(true: HostArray, pred: HostArray) -> Any:
    """By the errors' bits: an integer maximum vectorises, and NaN is above every number."""
    bits = np.int64(0)
    for row in range(len(true)):
        error = np.float64(abs(np.float64(true[row]) - np.float64(pred[row])))
        bits = max(bits, error.view(np.int64))
    return np.int64(bits).view(np.float64)
