"""Sums of regression errors, and moments. Each is a float64 table, (fields, [groups,] S)."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.regression.cells import Cells
from gpumetrics._kernels.regression.moments import Moments, Partner, merge_moments, with_centres
from gpumetrics._kernels.regression.terms import (
    PLAIN,
    ErrorTerm,
    Workspace,
    evaluate,
    exact_difference,
    screen,
    sizes_of,
)
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples, chunk_elements, zero_unless
from gpumetrics._state.steps import Step, overwriting

SQUARED = ErrorTerm("squared")


def _work(samples: Samples, term: ErrorTerm, faults: Faults) -> int:
    """Logarithms and powers cost NumPy several passes."""
    return math.prod(samples.pred.shape) * (4 if term.is_bounded else 1)


@primitive(
    numpy="sums_numpy",
    numba="sums_numba",
    cuda="sums_cuda",
    gain=Gain(nanoseconds=0.6, compile_seconds=0.5, elements=_work),
)
@np.errstate(all="ignore")
def term_totals(samples: Samples, term: ErrorTerm, faults: Faults) -> Array:
    """The weight, the weighted sum of the term and, if it `sums_sizes`, that of |true|.

    For "largest" the second is the maximum over the samples whose weight is not zero.
    """

    def rows_of(chunk: Samples) -> Sequence[Array]:
        keep = screen(chunk, term, faults)
        if chunk.weights is not None:  # a term may overflow, and 0 × inf is NaN
            keep = chunk.kept_weights(keep) != 0
        return total_rows(chunk, keep, Cells(chunk), PLAIN, term)

    return _reduce_chunks(samples, rows_of, functools.partial(merge_totals, term))


def total_rows(
    samples: Samples, keep: Array, cells: Cells, work: Workspace, term: ErrorTerm
) -> Sequence[Array]:
    """The rows of `term_totals`, for the entries to keep."""
    weights = samples.kept_weights(keep)
    weight = cells.count(weights)
    values = zero_unless(keep, evaluate(term, samples.true, samples.pred[:, 0, :], work))
    if term.name == "largest":
        return weight, cells.max(values if weights is None else zero_unless(weights != 0, values))
    total = cells.sum(values, _weigh(values, weights, work) if term.is_squared else weights)
    if not term.sums_sizes:
        return weight, total
    return weight, total, cells.sum(zero_unless(keep, sizes_of(samples.true, work)), weights)


def merge_totals(term: ErrorTerm, table: Array, other: Array) -> Array:
    if term.name != "largest":
        return table + other
    xp = namespace(table)
    return xp.stack([table[0, ...] + other[0, ...], xp.maximum(table[1, ...], other[1, ...])])


@primitive(cuda="sums_cuda")
def totals_adder(samples: Samples, term: ErrorTerm, faults: Faults, table: Array) -> Step:
    """The step that merges `term_totals` into a table that can be written to."""
    if term.name != "largest":
        return lambda batch: [(operator.iadd, table, term_totals(batch, term, faults))]
    return lambda batch: [
        overwriting(table, merge_totals(term, table, term_totals(batch, term, faults)))
    ]


@primitive(numpy="sums_numpy", cuda="sums_cuda")
@np.errstate(all="ignore")
def centred_moments(samples: Samples, partner: Partner, faults: Faults) -> Array:
    """The table of `Moments`, about the means under absolute weights."""
    xp, absolute = namespace(samples.true), samples
    if (weights := samples.weights) is not None:
        sizes = xp.abs(xp.astype(weights[:, :1], xp.float64))
        absolute = samples._replace(weights=xp.broadcast_to(sizes, weights.shape))
    shape = (2, *Cells(samples).shape)
    centres = xp.zeros(shape, dtype=xp.float64, device=device_of(samples.true))
    for _ in range(2):  # the second pass removes the first one's rounding error
        moments = Moments.of(sums_about(absolute, centres, partner, faults))
        step = moments.first / moments.weight
        centres = centres + zero_unless(xp.isfinite(step), step)
    return with_centres(sums_about(samples, centres, partner, faults), centres)


@primitive(numpy="sums_numpy")
def extended_moments(samples: Samples, partner: Partner, faults: Faults, table: Array) -> Array:
    """A new table of `Moments`, of the given one's data and the samples."""
    return merge_moments(table, centred_moments(samples, partner, faults))


@primitive(cuda="sums_cuda")
def moments_adder(samples: Samples, partner: Partner, faults: Faults, table: Array) -> Step:
    """The step that merges `centred_moments` into a table that can be written to."""
    return lambda batch: [overwriting(table, extended_moments(batch, partner, faults, table))]


@primitive(
    numpy="sums_numpy",
    numba="sums_numba",
    cuda="sums_cuda",
    gain=Gain(nanoseconds=1.2, compile_seconds=0.5),
)
@np.errstate(all="ignore")
def sums_about(samples: Samples, centres: Array, partner: Partner, faults: Faults) -> Array:
    """What the samples add to a table of `Moments` with these centres, (2, [groups,] S).

    The centres' own rows are zero, so that such tables add up.
    """

    def rows_of(chunk: Samples) -> Sequence[Array]:
        keep = screen(chunk, SQUARED, faults)
        return moment_rows(chunk, keep, Cells(chunk), PLAIN, centres, partner)

    return _reduce_chunks(samples, rows_of, operator.add)


def moment_rows(
    samples: Samples, keep: Array, cells: Cells, work: Workspace, centres: Array, partner: Partner
) -> Sequence[Array]:
    """The rows of `sums_about`, for the entries to keep."""
    true, pred, true_centres = samples.true, samples.pred[:, 0, :], centres[0, ...]
    weights, zeros = samples.kept_weights(keep), cells.zeros()
    count = weight = cells.count(weights)
    if samples.weights is not None:
        count = cells.count(samples._replace(weights=None).kept_weights(keep))
    deviations = zero_unless(keep, work.subtract(true, cells.look_up(true_centres)))
    weighted = _weigh(deviations, weights, work)
    first, second = cells.sum(weighted), cells.sum(weighted, deviations)
    if partner == "prediction":
        others = zero_unless(keep, work.subtract(pred, cells.look_up(centres[1, ...])))
        cross = [cells.sum(weighted, others)]
    elif partner == "centred error":
        # With both sides centred before they are subtracted, a large bias rounds nothing away.
        pred_centres = exact_difference(true_centres, centres[1, ...])
        nearest, remainder = map(cells.look_up, pred_centres)
        pred_deviations = work.subtract(pred, nearest)
        pred_deviations -= remainder
        deviations -= pred_deviations
        others, cross = zero_unless(keep, deviations), []
    else:
        work.release()
        others, cross = zero_unless(keep, work.subtract(true, pred)), []
    weighted = _weigh(others, weights, work)
    bias = zeros if partner == "error" else cells.sum(weighted)
    return count, weight, zeros, zeros, first, bias, second, cells.sum(weighted, others), *cross


def _weigh(values: Array, weights: Array, work: Workspace) -> Array:
    return values if weights is None else work.new(namespace(values).multiply, weights, values)


def _reduce_chunks(
    samples: Samples,
    rows_of: Callable[[Samples], Sequence[Array]],
    merge: Callable[[Array, Array], Array],
) -> Array:
    xp, cells = namespace(samples.true), samples.n_groups * samples.true.shape[1]
    chunks = samples.chunks(elements=max(chunk_elements(samples.true), cells))
    return functools.reduce(merge, (xp.stack(list(rows_of(chunk))) for chunk in chunks))
