"""Regression reductions in one launch each; groups add atomically to tables of their own."""

from typing import Any, get_args

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.grid_sum import scratch_for
from gpumetrics._kernels.core.launcher import BLOCK, FLOATS, Kernel, blocks_for, combinations
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.steps import Step
from gpumetrics._kernels.regression.moments import Moments
from gpumetrics._kernels.regression.terms import ErrorTerm, Exact, TermName, may_round

_TERMS = get_args(TermName)
_WIDEST = 32  # a warp's loads from one row; wider blocks would leave more strips to merge
_ROWS_PER_THREAD = 8  # at least, before another strip pays
_SPREAD_CELLS = 1 << 14  # over at least this many, atomic additions seldom collide
_TOTAL_FIELDS, _MOMENT_FIELDS = 2, 8


def _dtypes_of(term: TermName) -> tuple[str, ...]:
    """Those with a variant of their own, so that a first call compiles only the loops it runs."""
    return ("float64",) if ErrorTerm(term).is_bounded else FLOATS


TERM_TOTALS = Kernel(
    "regression/sums.cu",
    "term_totals",
    [(index, dtype) for index, term in enumerate(_TERMS) for dtype in _dtypes_of(term)],
)
CENTRED_MOMENTS = Kernel(
    "regression/sums.cu", "centred_moments", combinations((False, True), FLOATS)
)
GROUPED_TOTALS = Kernel("regression/grouped_sums.cu", "grouped_totals")
GROUPED_MOMENTS = Kernel(
    "regression/grouped_sums.cu", "grouped_moments", combinations((False, True))
)
KEPT_VALUES = Kernel("regression/kept_values.cu", "kept_values")


def totals_adder(samples: Samples, term: ErrorTerm, faults: Faults, table: Array) -> Step:
    return lambda samples: [(_term_totals, samples, term, faults, table)]


def moments_adder(samples: Samples, centre_errors: bool, faults: Faults, table: Array) -> Step:
    return lambda samples: [(_centred_moments, samples, centre_errors, faults, table)]


def term_totals(samples: Samples, term: ErrorTerm, faults: Faults) -> Any:
    return _term_totals(samples, term, faults, None)


def centred_moments(samples: Samples, centre_errors: bool, faults: Faults) -> Any:
    return _centred_moments(samples, centre_errors, faults, None)


def _term_totals(samples: Samples, term: ErrorTerm, faults: Faults, into: Array) -> Any:
    variant = _TERMS.index(term.name)
    if samples.groups is None:
        typed = variant, _dtype_among(_dtypes_of(term.name), samples)
        return _reduce(TERM_TOTALS, typed, _TOTAL_FIELDS, samples, faults, into, term.parameter)
    copies = _scatter(GROUPED_TOTALS, (), _TOTAL_FIELDS, samples, faults, variant, term.parameter)
    table = copies.sum(axis=0)
    if term.name == "largest":
        table[1] = copies[:, 1].max(axis=0)
    return table


def _centred_moments(
    samples: Samples, centre_errors: bool, faults: Faults, into: Array = None
) -> Any:
    if samples.groups is not None:
        return NotImplemented  # the portable code finds the centres for `moments_about`
    variant = centre_errors, _dtype_among(FLOATS, samples)
    return _reduce(CENTRED_MOMENTS, variant, _MOMENT_FIELDS, samples, faults, into)


def moments_about(samples: Samples, centres: Array, centre_errors: bool, faults: Faults) -> Array:
    dense = cupy.ascontiguousarray(centres)
    table = _scatter(GROUPED_MOMENTS, (centre_errors,), _MOMENT_FIELDS, samples, faults, dense)
    return Moments.of(table.sum(axis=0))._replace(centre=centres).table()


def kept_values(samples: Samples, of_errors: bool, faults: Faults) -> Exact:
    values = cupy.empty(samples.true.shape)
    remainders = cupy.empty_like(values) if not of_errors and may_round(samples.true) else None
    KEPT_VALUES(blocks_for(values.size), samples, faults, of_errors, values, remainders)
    return Exact(values, remainders)


def _dtype_among(dtypes: tuple[str, ...], samples: Samples) -> str:
    """Any variant also reads every other dtype, more slowly."""
    name: str = samples.pred.dtype.name
    return name if name in dtypes else "float64"


def _reduce(
    kernel: Kernel,
    variant: tuple[int, str],
    fields: int,
    samples: Samples,
    faults: Faults,
    into: Array,
    *parameters: float,
) -> Any:
    width, tiles, strips = _tiling(samples.pred)
    table = cupy.empty((fields, samples.true.shape[1])) if into is None else into
    (scratch,) = scratch_for(tiles * strips if strips > 1 else 1, 1, per_block=fields * width)
    is_typed = samples.true.dtype.name == samples.pred.dtype.name == variant[1]
    arguments = samples, is_typed, faults, width, scratch, table, into is not None
    kernel((tiles, strips), *arguments, *parameters, variant=variant)
    return table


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


def _tiling(pred: Array) -> tuple[int, int, int]:
    """The outputs per block, and the grid: tiles of outputs by strips of rows."""
    rows, _, outputs = pred.shape
    is_column_major = rows >= _WIDEST and abs(pred.strides[0]) < abs(pred.strides[2])
    tiles = outputs if is_column_major else -(-outputs // _WIDEST)
    width = -(-outputs // tiles)
    blocks = blocks_for(rows * tiles, per_block=BLOCK // width * _ROWS_PER_THREAD)
    return width, tiles, max(1, blocks // tiles)
