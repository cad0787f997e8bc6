"""Totals of a term that judges how each row of scores ranks that row's labels."""

import dataclasses
import enum
import math
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    device_of,
    dtype_name,
    is_host_array,
    namespace,
    size_of,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.labels.encoding import checked_codes, comparable
from gpumetrics._kernels.shared.keys import as_float64, descending_keys, may_round
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._runtime.threads import map_parts
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step

GAIN_SCALE = 2.0**128  # as in gains.cuh; a power of two rounds nothing


class Measure(enum.IntEnum):
    """The terms; `label_rankings.cu` lists them in the same order."""

    # y_true is 0 or 1, and a label's rank is the number of labels that score at least as much.
    COVERAGE = 0
    PRECISION = 1
    LOSS = 2
    # y_true holds gains, and the label in place p, from 0, is discounted by log2(p + 2).
    DCG = 3
    NDCG = 4


class RankTerm(NamedTuple):
    measure: Measure
    k: int  # the places that have a discount; at most the number of labels
    average_ties: bool  # else, of equal scores, the later column ranks higher


class LabelRanks(NamedTuple):
    """Per row, for at least each of its true labels, in any order."""

    is_true: Array  # float64, 0 or 1
    ranks: Array  # float64: how many labels score at least as much
    true_ranks: Array  # how many true ones do


@dataclasses.dataclass(eq=False)
class RankSums(Record):
    total: Array = stored("total")  # float64 (1,): the rows' weighted terms; DCG's in base 2
    weight: Array = stored("weight")  # float64 (1,): the rows' weights

    @classmethod
    def zeros(cls, samples: Samples) -> "RankSums":
        xp, device = namespace(samples.pred), device_of(samples.pred)
        shape = (1,) if samples.groups is None else (samples.n_groups, 1)
        return cls(*(xp.zeros(shape, dtype=xp.float64, device=device) for _ in range(2)))


@primitive(cuda="label_rankings_cuda")
def rank_sums(samples: Samples, term: RankTerm, faults: Faults) -> RankSums:
    """The sums of the rows' weighted terms, and of their weights.

    An entry that is not kept leaves its row's ranking. A row counts if it keeps an entry and has
    no bad one.
    """
    xp, work = namespace(samples.pred), size_of(samples.pred)
    if not work:
        return RankSums.zeros(samples)
    parts = map_parts(
        samples.pred, lambda part: _weighted_terms(part, term, faults, work), samples.chunks()
    )
    columns = [xp.concat(column) for column in zip(*parts, strict=True)]
    if samples.groups is not None:
        groups, n_groups = samples.groups[:, 0], samples.n_groups
        return RankSums(*(scatter_add(groups, each, n_groups)[:, None] for each in columns))
    with np.errstate(over="ignore", invalid="ignore"):  # a total that overflows is refused
        return RankSums(*(xp.sum(each, keepdims=True) for each in columns))


@primitive(cuda="label_rankings_cuda")
def rank_sums_adder(samples: Samples, term: RankTerm, faults: Faults, sums: RankSums) -> Step:
    return sums.adder(lambda batch: rank_sums(batch, term, faults))


@np.errstate(over="ignore", invalid="ignore")
def _weighted_terms(
    part: Samples, term: RankTerm, faults: Faults, work: int
) -> tuple[Array, Array]:
    """Per row: its term times its weight, and the weight."""
    xp = namespace(part.pred)
    gains, scores, keep, counted = screen_rankings(part, term, faults)
    if term.measure == Measure.NDCG and dtype_name(part.true) == "float64":
        gains = rescaled(gains)  # narrower gains are in range as they are
    terms = row_terms.for_work(work)(scores, gains, keep, term)
    weights = xp.ones_like(terms) if part.weights is None else part.weights[:, 0]
    weights = zero_unless(counted, xp.astype(weights, xp.float64, copy=False))
    return terms * weights, weights


def rescaled(gains: Array) -> Array:
    """Each row in a unit in which its DCG neither overflows nor underflows. NDCG has no unit."""
    xp = namespace(gains)
    largest = xp.max(gains, axis=1, keepdims=True)
    scale = xp.full_like(largest, GAIN_SCALE)
    return gains * xp.where(largest > 1, 1 / scale, scale)


def cumulative_discounts(like: Array, labels: int, k: int) -> Array:
    """The sum of the discounts before each place, from 0 to `labels`."""
    xp = namespace(like)
    return xp.cumulative_sum(_discounts(like, labels, k), include_initial=True)


def _discounts(like: Array, labels: int, k: int) -> Array:
    xp = namespace(like)
    places = xp.arange(labels, dtype=xp.float64, device=device_of(like))
    return zero_unless(places < k, 1 / xp.log2(places + 2))


def screen_rankings(
    part: Samples, term: RankTerm, faults: Faults
) -> tuple[Array, Array, Array, Array]:
    """Gains and scores, 0 and -inf where not kept; the entries kept; and the rows that count."""
    xp, wanted = namespace(part.pred), part.kept()
    if term.measure < Measure.DCG:
        gains, keep = checked_codes(part.true, 2, wanted, faults)
    else:
        gains = xp.astype(part.true, xp.float64, copy=False)
        keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, gains, wanted)
        if term.measure == Measure.NDCG:
            keep = faults.screen(Fault.TRUE_NOT_ALLOWED, gains < 0, keep)
    scores = part.pred[:, 0, :]
    keep = part.screen_weights(faults, faults.screen_finite(Fault.PRED_NOT_FINITE, scores, keep))
    scores = _sortable(scores)
    if keep is None:
        return gains, scores, None, None
    counted = xp.all(keep, axis=1)
    if wanted is not None:
        counted = xp.any(keep, axis=1) & xp.all(keep == wanted, axis=1)
    scores = xp.where(keep, scores, xp.full_like(scores, -math.inf))
    return zero_unless(keep, gains), scores, keep, counted


def _sortable(scores: Array) -> Array:
    """Floats in the same order."""
    xp, scores = namespace(scores), comparable(scores)
    if may_round(scores):
        scores = _ranks(scores)
    return scores if "float" in dtype_name(scores) else xp.astype(scores, xp.float64)


def _ranks(scores: Array) -> Array:
    """For each entry, minus the number in its row that score higher."""
    xp, keys = namespace(scores), descending_keys(scores)
    order = xp.argsort(keys, axis=1, stable=False)
    above = run_starts(_along_rows(keys, order))
    return -_along_rows(above, xp.argsort(order, axis=1, stable=False))


@primitive(
    numpy="label_rankings_numpy",
    numba="label_rankings_numba",
    gain=Gain(nanoseconds=20, compile_seconds=1),
)
def row_terms(scores: Array, gains: Array, keep: Array, term: RankTerm) -> Array:
    """One term per row, from what `screen_rankings` gives."""
    xp, scores = namespace(scores), as_float64(scores)  # a GPU compares tiny float32 values as 0
    if term.measure == Measure.COVERAGE:
        true_scores = xp.where(gains != 0, scores, xp.full_like(scores, math.inf))
        covered = scores >= xp.min(true_scores, axis=1, keepdims=True)
        return xp.astype(xp.count_nonzero(covered, axis=1), xp.float64)
    if term.measure >= Measure.DCG:
        return gain_terms(discounted_gain(scores, gains, term), gains, term)
    return indicator_terms(_label_ranks(scores, gains), scores.shape[1], keep, term)


def _label_ranks(scores: Array, gains: Array) -> LabelRanks:
    xp = namespace(scores)
    order = xp.argsort(scores, axis=1, stable=False)
    is_true = xp.astype(_along_rows(gains, order), xp.float64, copy=False)
    below = run_starts(_along_rows(scores, order))
    running = xp.cumulative_sum(is_true, axis=1, include_initial=True)
    ranks = xp.astype(scores.shape[1] - below, xp.float64)
    return LabelRanks(is_true, ranks, running[:, -1:] - _along_rows(running, below))


def indicator_terms(found: LabelRanks, width: int, keep: Array, term: RankTerm) -> Array:
    """The average precision or the loss of rows of this width."""
    xp, (is_true, ranks, true_ranks) = namespace(found.ranks), found
    true = xp.sum(is_true, axis=1)
    if term.measure == Measure.PRECISION:
        return _ratio(xp.sum(is_true * true_ranks / ranks, axis=1), true, empty=1)
    labels = width if keep is None else xp.sum(xp.astype(keep, xp.float64), axis=1)
    return _ratio(xp.sum(is_true * (ranks - true_ranks), axis=1), true * (labels - true), empty=0)


def _along_rows(values: Array, columns: Array) -> Array:
    """`take_along_axis`, as one flat take, which is faster."""
    xp, (rows, width) = namespace(values), values.shape
    firsts = xp.arange(rows, dtype=columns.dtype, device=device_of(columns)) * width
    places = xp.reshape(columns + firsts[:, None], (-1,))
    return xp.reshape(xp.take(xp.reshape(values, (-1,)), places), columns.shape)


def gain_terms(dcg: Array, gains: Array, term: RankTerm) -> Array:
    """Each row's DCG, or that as a share of the DCG of its gains in their ideal order."""
    if term.measure == Measure.DCG:
        return dcg
    xp = namespace(gains)
    highest = xp.sort(gains, axis=1, stable=False)[:, gains.shape[1] - term.k :]
    ideal = xp.sum(highest * xp.flip(_discounts(gains, term.k, term.k)), axis=1)
    return _ratio(dcg, ideal, empty=0)


def discounted_gain(scores: Array, gains: Array, term: RankTerm) -> Array:
    xp = namespace(scores)
    order = xp.argsort(scores, axis=1, stable=not term.average_ties)  # first place comes last
    discounts = xp.flip(_discounts(scores, scores.shape[1], term.k))
    if term.average_ties:
        ascending = _along_rows(scores, order)
        # A device does not look for ties, since it would have to wait for the answer.
        if not is_host_array(scores) or xp.any(ascending[:, 1:] == ascending[:, :-1]):
            discounts = _tie_averaged_discounts(ascending, term.k)
    return xp.sum(_along_rows(gains, order) * discounts, axis=1)


def _tie_averaged_discounts(ascending: Array, k: int) -> Array:
    """For each entry, the mean discount of the places that it and its equals take."""
    xp, labels = namespace(ascending), ascending.shape[1]
    first = xp.flip(run_starts(xp.flip(ascending, axis=1)), axis=1)
    end = labels - run_starts(ascending)
    table = cumulative_discounts(ascending, labels, k)
    before, through = (xp.take(table, xp.reshape(places, (-1,))) for places in (first, end))
    return xp.reshape(through - before, end.shape) / xp.astype(end - first, xp.float64)


@primitive(numpy="label_rankings_numpy")
def run_starts(ordered: Array) -> Array:
    """For each entry of sorted rows, the column at which its run of equal values starts."""
    xp, device = namespace(ordered), device_of(ordered)
    rows, labels = ordered.shape
    first_column = xp.ones((rows, 1), dtype=xp.bool, device=device)
    starts = xp.concat([first_column, ordered[:, 1:] != ordered[:, :-1]], axis=1)
    # The Array API has no running maximum.
    runs = xp.cumulative_sum(xp.astype(xp.reshape(starts, (-1,)), xp.int64))
    return xp.reshape(xp.astype(xp.searchsorted(runs, runs), xp.int64) % labels, (rows, labels))


def _ratio(numerator: Array, denominator: Array, *, empty: float) -> Array:
    xp, is_empty = namespace(numerator), denominator == 0
    ratio = numerator / xp.where(is_empty, xp.ones_like(denominator), denominator)
    return xp.where(is_empty, xp.full_like(ratio, empty), ratio)
