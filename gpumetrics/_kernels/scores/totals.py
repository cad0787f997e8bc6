"""Totals of a term that compares one sample's scores with its true class."""

import dataclasses
import functools
import math
from typing import Self

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace, size_of
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.labels.encoding import checked_codes
from gpumetrics._kernels.scores.probabilities import (
    is_outside_unit,
    screen_row_sums,
    screen_single_scores,
)
from gpumetrics._kernels.scores.reduction import (
    RowReduction,
    odds_against_top,
    read_rows,
    row_chunks,
    sum_chunks,
)
from gpumetrics._kernels.scores.targets import soft_class_terms
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind, binary_terms, class_terms
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step, Write


@dataclasses.dataclass(eq=False)
class TermSums(Record):
    """With K classes (2 for a single score), or (L, 2) in place of K for L label columns.

    With groups, each array has a leading axis for them.
    """

    totals: Array = stored("totals")  # float64 (1, 1): the weighted terms
    # int64 (1,): rows of probabilities that do not sum to 1; for TOP_K, scores outside [0, 1]
    irregular: Array = stored("irregular")
    counts: Array = stored("counts")  # int64 (K,): the samples of each true class
    weights: Array = stored("weights")  # float64 (K,)

    @classmethod
    def zeros(cls, samples: Samples, term: ScoreTerm, totals: tuple[int, int] = (1, 1)) -> Self:
        xp, device = namespace(samples.pred), device_of(samples.pred)
        groups, classes = _group_shape(samples), _class_shape(samples, term)
        return cls(
            xp.zeros((*groups, *totals), dtype=xp.float64, device=device),
            xp.zeros((*groups, 1), dtype=xp.int64, device=device),
            xp.zeros(groups + classes, dtype=xp.int64, device=device),
            xp.zeros(groups + classes, dtype=xp.float64, device=device),
        )


def _group_shape(samples: Samples) -> tuple[int, ...]:
    return () if samples.groups is None else (samples.n_groups,)


def _class_shape(samples: Samples, term: ScoreTerm) -> tuple[int, ...]:
    _, columns, entries = samples.pred.shape
    return (entries, 2) if term.per_label else (max(columns, 2),)


def _rows_of_classes(samples: Samples, *_: object) -> int:
    return size_of(samples.true) if samples.pred.shape[1] > 1 else 0


_GAIN = Gain(nanoseconds=8, compile_seconds=0.7, elements=_rows_of_classes)


@primitive(numba="totals_numba", cuda="totals_cuda", gain=_GAIN)
def sum_terms(samples: Samples, term: ScoreTerm, faults: Faults) -> TermSums:
    """Of the kept samples, whose true values are class codes."""
    if not samples.pred.shape[0]:
        return TermSums.zeros(samples, term)
    shape = _group_shape(samples) + _class_shape(samples, term)
    # Each chunk makes tables of its own, so it is no smaller than they are.
    chunks = row_chunks(samples, math.prod(shape), split_rows=not term.per_label)
    return sum_chunks(functools.partial(_sum_chunk, term, faults, shape), chunks)


@primitive(cuda="totals_cuda")
def term_adder(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Step:
    """Adds `sum_terms` of each batch in place."""
    return lambda batch: term_writes(batch, term, faults, sums)


@primitive(numba="totals_numba", gain=_GAIN)
def term_writes(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> list[Write]:
    """What adds one batch. Numba's needs no tables of the batch's own, which may outweigh it."""
    return [sums.adding(*each) for each in sum_terms(samples, term, faults).arrays().items()]


@np.errstate(all="ignore")  # a dropped sample may hold anything
def _sum_chunk(term: ScoreTerm, faults: Faults, shape: tuple[int, ...], part: Samples) -> TermSums:
    xp, (_, columns, entries) = namespace(part.true), part.pred.shape
    codes, keep, terms, irregular = (_of_rows if columns > 1 else _of_single)(part, term, faults)
    keep = part.screen_weights(faults, keep)
    weights = None if part.weights is None else part.kept_weights(keep)
    if weights is not None:  # the loss of a class that is ruled out is infinite
        terms = (zero_unless(weights != 0, terms) if term.rules_out else terms) * weights

    cells, size = codes, math.prod(shape)
    if term.per_label:
        cells = cells + 2 * xp.arange(entries, dtype=xp.int64, device=device_of(codes))
    if part.groups is not None:
        cells = cells + size // part.n_groups * xp.astype(part.groups, xp.int64, copy=False)
    counts = xp.reshape(_tally(cells, keep, size), shape)
    by_weight = counts if weights is None else xp.reshape(_tally(cells, weights, size), shape)
    return TermSums(
        _sum_by_group(zero_unless(keep, terms), part)[..., None],
        _count_by_group(irregular, keep, part),
        xp.astype(counts, xp.int64, copy=False),
        xp.astype(by_weight, xp.float64, copy=False),
    )


@np.errstate(all="ignore")  # a dropped sample may hold anything
def screen_terms(samples: Samples, term: ScoreTerm, faults: Faults) -> Array:
    """The entries that `sum_terms` counts; None for all."""
    read = _of_rows if samples.pred.shape[1] > 1 else _of_single
    return samples.screen_weights(faults, read(samples, term, faults)[1])


def _tally(cells: Array, amounts: Array, size: int) -> Array:
    """`scatter_add`, which is slow with two cells, since each addition waits for the last."""
    if size > 2:
        return scatter_add(cells, amounts, size)
    xp = namespace(cells)
    if amounts is None:
        ones = xp.count_nonzero(cells)
        return xp.stack([size_of(cells) - ones, ones])
    amounts = xp.astype(amounts, xp.float64, copy=False)
    of_ones = amounts * xp.astype(cells, xp.float64)
    return xp.stack([xp.sum(amounts - of_ones), xp.sum(of_ones)])


def _of_rows(part: Samples, term: ScoreTerm, faults: Faults) -> tuple[Array, Array, Array, Array]:
    """Each sample's code, whether it is kept, its term, and whether it is irregular (or None)."""
    codes, keep, rows = read_rows(part, faults, term.request)
    terms = _soft_terms(part, codes, rows, term) if term.is_soft else class_terms(rows, term)
    if not term.takes_probabilities:
        return codes, keep, terms, None
    sums = rows.sum + rows.own
    if term.requires_unit_sum:
        keep = screen_row_sums(part.pred, sums, faults, keep)
    return codes, keep, terms, abs(sums - 1) > term.sum_tolerance


def _soft_terms(part: Samples, codes: Array, rows: RowReduction, term: ScoreTerm) -> Array:
    xp, targets = namespace(codes), part.soft
    if targets.shape[1] == 1:  # the second of two classes'
        targets = xp.astype(targets, xp.float64)
        targets = xp.concat([1 - targets, targets], axis=1)
    if term.takes_probabilities:
        return soft_class_terms(part.pred, targets, None, None, term)
    top, odds = odds_against_top(rows, codes)
    return soft_class_terms(part.pred, targets, top, xp.log1p(odds), term)


def _of_single(part: Samples, term: ScoreTerm, faults: Faults) -> tuple[Array, Array, Array, Array]:
    """As `_of_rows`, for one score per sample."""
    xp = namespace(part.true)
    scores = xp.astype(part.in_floats().pred[:, 0, :], xp.float64, copy=False)
    codes, keep = checked_codes(part.true, 2, part.kept(), faults)
    keep = screen_single_scores(scores, faults, keep, term.takes_probabilities)
    targets = part.soft[:, 0, :] if term.is_soft else None
    irregular = is_outside_unit(scores) if term.kind == TermKind.TOP_K else None
    return codes, keep, binary_terms(scores, codes, targets, term), irregular


def _sum_by_group(values: Array, part: Samples) -> Array:
    """Of (N, S) float64 values: (1,), after any groups."""
    xp = namespace(values)
    if part.groups is None:
        return xp.sum(values)[None]
    return scatter_add(part.groups, values, part.n_groups)[:, None]


def _count_by_group(flags: Array, keep: Array, part: Samples) -> Array:
    """The kept samples that are flagged, as int64 (1,) after any groups. None flags none."""
    xp = namespace(part.true)
    if flags is None:
        return xp.zeros((*_group_shape(part), 1), dtype=xp.int64, device=device_of(part.true))
    counted = xp.astype(flags if keep is None else flags & keep, xp.float64)
    return xp.astype(_sum_by_group(counted, part), xp.int64)


@np.errstate(all="ignore")  # a dropped sample may hold anything
def sum_one_hot_terms(samples: Samples, term: ScoreTerm, faults: Faults) -> TermSums:
    """`sum_terms` beside a one-hot y_true, where a row of probabilities lies along S."""
    xp, keep, shape = namespace(samples.true), samples.kept(), samples.true.shape
    chunks = samples.chunks()
    sums = xp.concat([xp.sum(xp.astype(each.pred, xp.float64), axis=2) for each in chunks])
    is_whole = None if keep is None else xp.all(keep, axis=1, keepdims=True)
    if term.requires_unit_sum:
        good = screen_row_sums(xp.permute_dims(samples.pred, (0, 2, 1)), sums, faults, is_whole)
        if good is not is_whole:  # on a device, where refused rows are left out
            counts = good if is_whole is None else (good | ~is_whole) & keep
            samples, is_whole = samples._replace(mask=xp.broadcast_to(counts, shape)), good
    is_irregular, rows = abs(sums - 1) > term.sum_tolerance, samples.part(slice(None), slice(0, 1))
    irregular = _count_by_group(is_irregular, is_whole, rows)
    return sum_terms(samples, term, faults).replace(irregular=irregular)
