"""Regression reductions in one launch each. Groups take the portable path, on the device."""

from typing import Any, get_args

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.cuda.launcher import BLOCK, Kernel, blocks_for, combinations
from gpumetrics._kernels.faults import Faults
from gpumetrics._kernels.regression_terms import Exact, Term, TermName, may_round
from gpumetrics._kernels.samples import Samples

_TERMS = get_args(TermName)
_WIDEST = 32  # a warp's loads from one row; wider blocks would leave more strips to merge
_ROWS_PER_THREAD = 8  # at least, before another strip pays

TERM_TOTALS = Kernel("regression.cu", "term_totals", combinations(range(len(_TERMS))))
CENTRED_MOMENTS = Kernel("regression.cu", "centred_moments", combinations((False, True)))
KEPT_VALUES = Kernel("regression.cu", "kept_values")


def term_totals(samples: Samples, term: Term, faults: Faults, into: Array = None) -> Any:
    return _reduce(TERM_TOTALS, _TERMS.index(term.name), 2, samples, faults, into, term.parameter)


def centred_moments(
    samples: Samples, centre_errors: bool, faults: Faults, into: Array = None
) -> Any:
    return _reduce(CENTRED_MOMENTS, centre_errors, 8, samples, faults, into)


def kept_values(samples: Samples, of_errors: bool, faults: Faults) -> Exact:
    values = cupy.empty(samples.true.shape)
    remainders = cupy.empty_like(values) if not of_errors and may_round(samples.true) else None
    KEPT_VALUES(blocks_for(values.size), samples, faults, of_errors, values, remainders)
    return Exact(values, remainders)


def _reduce(
    kernel: Kernel,
    variant: int,
    fields: int,
    samples: Samples,
    faults: Faults,
    into: Array,
    *parameters: float,
) -> Any:
    if samples.groups is not None:
        return NotImplemented
    width, tiles, strips = _tiling(samples.pred)
    table = cupy.empty((fields, samples.true.shape[1])) if into is None else into
    partials = finished = None
    if strips > 1:
        partials, finished = cupy.empty((strips, *table.shape)), cupy.zeros(tiles, cupy.uint32)
    arguments = samples, faults, width, partials, finished, table, into is not None, *parameters
    kernel((tiles, strips), *arguments, variant=(variant,))
    return table


def _tiling(pred: Array) -> tuple[int, int, int]:
    """The outputs per block, and the grid: tiles of outputs by strips of rows."""
    rows, _, outputs = pred.shape
    is_column_major = rows >= _WIDEST and abs(pred.strides[0]) < abs(pred.strides[2])
    tiles = outputs if is_column_major else -(-outputs // _WIDEST)
    width = -(-outputs // tiles)
    blocks = blocks_for(rows * tiles, per_block=BLOCK // width * _ROWS_PER_THREAD)
    return width, tiles, max(1, blocks // tiles)
