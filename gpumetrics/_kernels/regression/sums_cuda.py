"""Regression reductions in one launch each; groups add atomically to tables of their own."""

from typing import Any, get_args

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.regression.moments import Partner, moment_fields
from gpumetrics._kernels.regression.terms import ErrorTerm, TermName
from gpumetrics._kernels.shared.grid_sum import lasting_scratch
from gpumetrics._runtime.launcher import BLOCK, FLOATS, Kernel, blocks_for, combinations
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, commit

_TERMS, _PARTNERS = get_args(TermName), get_args(Partner)
_WIDEST = 32  # a warp's loads from one row; wider blocks would leave more strips to merge
_ROWS_PER_THREAD = 8  # at least; with fewer, merging another strip costs more than it saves
_SPREAD_CELLS = 1 << 14  # atomic additions seldom collide when spread over this many


def _dtypes_of(term: TermName) -> tuple[str, ...]:
    """Those with a variant of their own, so that a first call compiles only the loops it runs."""
    return ("float64",) if ErrorTerm(term).is_bounded else FLOATS


TERM_TOTALS = Kernel(
    "_kernels/regression/sums.cu",
    "term_totals",
    [(index, dtype) for index, term in enumerate(_TERMS) for dtype in _dtypes_of(term)],
)
CENTRED_MOMENTS = Kernel(
    "_kernels/regression/sums.cu", "centred_moments", combinations(range(len(_PARTNERS)), FLOATS)
)
GROUPED_TOTALS = Kernel("_kernels/regression/grouped_sums.cu", "grouped_totals")
GROUPED_MOMENTS = Kernel(
    "_kernels/regression/grouped_sums.cu", "grouped_moments", combinations(range(len(_PARTNERS)))
)


def totals_adder(samples: Samples, term: ErrorTerm, faults: Faults, table: Array) -> Step:
    variant = _TERMS.index(term.name), _dtype_among(_dtypes_of(term.name), samples)
    return _reduction(TERM_TOTALS, variant, samples, faults, table, term.parameter)


def moments_adder(samples: Samples, partner: Partner, faults: Faults, table: Array) -> Step:
    variant = _PARTNERS.index(partner), _dtype_among(FLOATS, samples)
    return _reduction(CENTRED_MOMENTS, variant, samples, faults, table)


def term_totals(samples: Samples, term: ErrorTerm, faults: Faults) -> Any:
    if samples.groups is None:
        table = cupy.zeros((term.fields, samples.true.shape[1]))
        commit(totals_adder(samples, term, faults, table)(samples))
        return table
    variant = _TERMS.index(term.name)
    copies = _scatter(GROUPED_TOTALS, (), term.fields, samples, faults, variant, term.parameter)
    table = copies.sum(axis=0)
    if term.name == "largest":
        table[1] = copies[:, 1].max(axis=0)
    return table


def centred_moments(samples: Samples, partner: Partner, faults: Faults) -> Any:
    if samples.groups is not None:
        return NotImplemented  # the portable code finds the centres for `sums_about`
    table = cupy.zeros((moment_fields(partner), samples.true.shape[1]))
    commit(moments_adder(samples, partner, faults, table)(samples))
    return table


def sums_about(samples: Samples, centres: Array, partner: Partner, faults: Faults) -> Any:
    if samples.groups is None:
        return NotImplemented
    dense, variant = cupy.ascontiguousarray(centres), (_PARTNERS.index(partner),)
    copies = _scatter(GROUPED_MOMENTS, variant, moment_fields(partner), samples, faults, dense)
    return copies.sum(axis=0)


def _dtype_among(dtypes: tuple[str, ...], samples: Samples) -> str:
    """Any variant also reads every other dtype, more slowly."""
    name: str = samples.pred.dtype.name
    return name if name in dtypes else "float64"


def _reduction(
    kernel: Kernel,
    variant: tuple[int, str],
    samples: Samples,
    faults: Faults,
    table: Array,
    *parameters: float,
) -> Step:
    """A block takes a tile of the outputs, over a strip of the rows."""
    rows, _, outputs = samples.pred.shape
    row_step, _, output_step = map(abs, samples.pred.strides)
    tiles = outputs if rows >= _WIDEST and row_step < output_step else -(-outputs // _WIDEST)
    width = -(-outputs // tiles)
    grid = Grid(tiles, BLOCK // width * _ROWS_PER_THREAD, tiles)
    (scratch,) = lasting_scratch(faults, 1, per_block=len(table) * width)
    is_typed = samples.true.dtype.name == samples.pred.dtype.name == variant[1]
    arguments = samples, is_typed, faults, width, scratch, table, *parameters
    return bind_launch(kernel, grid, *arguments, variant=variant)


def _scatter(
    kernel: Kernel,
    variant: tuple[int, ...],
    fields: int,
    samples: Samples,
    faults: Faults,
    *parameters: Any,
) -> Array:
    """(copies, fields, groups, S): tables that together hold the samples."""
    size, outputs = samples.true.size, samples.true.shape[1]
    cells = samples.n_groups * outputs
    copies = max(1, min(_SPREAD_CELLS, size) // max(cells, 1))
    tables = cupy.zeros((copies, samples.n_groups, outputs, fields))
    kernel(blocks_for(size), samples, faults, tables, copies, cells, *parameters, variant=variant)
    return tables.transpose(0, 3, 1, 2)
