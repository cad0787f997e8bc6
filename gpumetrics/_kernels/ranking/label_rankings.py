"""Totals of a term that judges how each row of scores ranks that row's labels."""

import dataclasses
import enum
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, dtype_name, is_cupy, namespace
from gpumetrics._kernels.labels.encoding import checked_codes, comparable
from gpumetrics._kernels.shared.keys import descending_keys, may_round
from gpumetrics._kernels.shared.tables import Sums, add_by_group, add_in_runs, adding_step
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step

GAIN_SCALE = 2.0**128  # as in gains.cuh; a power of two rounds nothing
_SEARCHED_FROM = 64  # labels, which repay a call for each row
_CUT_FROM = 4  # times k: with so many labels, selecting the first k is quicker than sorting all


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


# One term per row, from the gains, the scores and the entries kept.
RowTerms: TypeAlias = Callable[[Array, Array, Array, RankTerm], Array]


@dataclasses.dataclass(eq=False)
class RankSums(Record):
    total: Array = stored("total")  # float64 (1,): the rows' weighted terms; DCG's in base 2
    weight: Array = stored("weight")  # float64 (1,): the rows' weights


@primitive(cuda="label_rankings_cuda")
def ranked_row_adder(samples: Samples, term: RankTerm, faults: Faults, sums: RankSums) -> Step:
    return adding_step(sums, lambda samples, own: reduce_ranked_rows(samples, term, faults, own))


@primitive(numba="label_rankings_numba", gain=Gain(nanoseconds=20, compile_seconds=1))
def reduce_ranked_rows(samples: Samples, term: RankTerm, faults: Faults, sums: Sums) -> None:
    """Add the rows' weighted terms to "total" in `sums`, and their weights to "weight".

    An entry that is not kept leaves its row's ranking. A row counts if it keeps an entry and has
    no bad one.
    """
    add_ranked_rows(samples, term, faults, sums, _terms_by_sorting)


def add_ranked_rows(
    samples: Samples, term: RankTerm, faults: Faults, sums: Sums, row_terms: RowTerms
) -> None:
    def add(chunks: Sequence[Samples], own: Sums) -> None:
        for part in chunks:
            _add_part(part, term, faults, own, row_terms)

    if samples.pred.shape[0]:
        add_in_runs(list(samples.chunks()), sums, add)


@np.errstate(over="ignore", invalid="ignore")  # a total that overflows is refused
def _add_part(
    part: Samples, term: RankTerm, faults: Faults, sums: Sums, row_terms: RowTerms
) -> None:
    xp = namespace(part.pred)
    gains, scores, keep, counted = _screened(part, term, faults)
    if term.measure == Measure.NDCG and dtype_name(part.true) == "float64":
        gains = rescaled(gains)  # narrower gains are in range as they are
    terms = row_terms(gains, scores, keep, term)
    weights = xp.ones_like(terms) if part.weights is None else part.weights[:, 0]
    weights = zero_unless(counted, xp.astype(weights, xp.float64, copy=False))
    groups = None if part.groups is None else part.groups[:, 0]
    add_by_group(sums, "total", terms * weights, groups)
    add_by_group(sums, "weight", weights, groups)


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


def _screened(part: Samples, term: RankTerm, faults: Faults) -> tuple[Array, Array, Array, Array]:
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
    if is_cupy(scores) and dtype_name(scores) == "float32":
        # CuPy's float32 arithmetic takes subnormal numbers for zero, but their bits are in order.
        scores = _ordered_bits(scores)
    return scores if "float" in dtype_name(scores) else xp.astype(scores, xp.float64)


def _ranks(scores: Array) -> Array:
    """For each entry, minus the number in its row that score higher."""
    xp, keys = namespace(scores), descending_keys(scores)
    order = xp.argsort(keys, axis=1, stable=False)
    above = run_starts(_along_rows(keys, order))
    return -_along_rows(above, xp.argsort(order, axis=1, stable=False))


def _ordered_bits(scores: Array) -> Array:
    """int32 values in the order of float32 scores, of NumPy or CuPy; both zeros become 0."""
    bits = scores.view(np.int32)
    sign = bits >> 31
    return ((bits & 0x7FFFFFFF) ^ sign) - sign


def _ascending_order(scores: Array, *, stable: bool) -> Array:
    xp = namespace(scores)
    if xp is not np:
        return xp.argsort(scores, axis=1, stable=stable)
    # NumPy sorts values faster than it finds an order, and finds a stable order slowest of all.
    if scores.dtype == np.float32:
        keys = _ordered_bits(scores).astype(np.int64) << 32 | np.arange(scores.shape[1])
        return np.sort(keys, axis=1) & 0xFFFFFFFF
    return np.argsort(scores, axis=1, stable=stable and _has_ties(np.sort(scores, axis=1)))


def _has_ties(ordered: HostArray) -> bool:
    return bool((ordered[:, 1:] == ordered[:, :-1]).any())


def _terms_by_sorting(gains: Array, scores: Array, keep: Array, term: RankTerm) -> Array:
    xp = namespace(scores)
    if term.measure == Measure.COVERAGE:
        relevant_scores = xp.where(gains != 0, scores, xp.full_like(scores, math.inf))
        covered = scores >= xp.min(relevant_scores, axis=1, keepdims=True)
        return xp.astype(xp.count_nonzero(covered, axis=1), xp.float64)
    if term.measure >= Measure.DCG:
        return _gain_terms(gains, scores, term)
    is_searched = xp is np and scores.shape[1] >= _SEARCHED_FROM
    gains, below, hits = (_search_ranks if is_searched else _sort_ranks)(gains, scores)
    relevant, ranks = xp.sum(gains, axis=1), xp.astype(scores.shape[1] - below, xp.float64)
    if term.measure == Measure.PRECISION:
        return _ratio(xp.sum(gains * hits / ranks, axis=1), relevant, empty=1)
    labels = scores.shape[1] if keep is None else xp.sum(xp.astype(keep, xp.float64), axis=1)
    return _ratio(xp.sum(gains * (ranks - hits), axis=1), relevant * (labels - relevant), empty=0)


def _sort_ranks(gains: Array, scores: Array) -> tuple[Array, Array, Array]:
    """Per label: its gain, how many labels score less, and how many true ones at least as much."""
    xp, order = namespace(scores), _ascending_order(scores, stable=False)
    gains = xp.astype(_along_rows(gains, order), xp.float64, copy=False)
    below = run_starts(_along_rows(scores, order))
    running = xp.cumulative_sum(gains, axis=1, include_initial=True)
    return gains, below, running[:, -1:] - _along_rows(running, below)


def _search_ranks(gains: HostArray, scores: HostArray) -> tuple[Array, Array, Array]:
    """`_sort_ranks` of the true labels alone, which needs sorted values but not their order."""
    is_true = gains != 0
    counts = np.count_nonzero(is_true, axis=1)[:, None]
    is_filled = np.arange(max(counts.max(), 1)) < counts
    wanted = np.full(is_filled.shape, math.inf, scores.dtype)
    wanted[is_filled] = scores.compress(is_true.ravel())
    wanted.sort(axis=1)
    below = np.array(list(map(np.ndarray.searchsorted, np.sort(scores, axis=1), wanted)))
    return is_filled.astype(np.float64), below * is_filled, counts - run_starts(wanted)


def _along_rows(values: Array, columns: Array) -> Array:
    if not isinstance(values, np.ndarray):
        return namespace(values).take_along_axis(values, columns, axis=1)
    return values.take(columns + np.arange(0, values.size, values.shape[1])[:, None])  # quicker


def _gain_terms(gains: Array, scores: Array, term: RankTerm) -> Array:
    xp, labels = namespace(scores), scores.shape[1]
    is_cut = xp is np and term.k * _CUT_FROM <= labels
    top_gains, scores = _contenders(gains, scores, term.k) if is_cut else (gains, scores)
    gain = _discounted_gain(top_gains, scores, term)
    if term.measure == Measure.DCG:
        return gain
    if is_cut:
        gains = np.partition(gains, -term.k, axis=1)[:, -term.k :]
    by_place = xp.flip(_discounts(gains, gains.shape[1], term.k))
    return _ratio(gain, xp.sum(xp.sort(gains, axis=1, stable=False) * by_place, axis=1), empty=0)


def _contenders(gains: HostArray, scores: HostArray, k: int) -> tuple[HostArray, HostArray]:
    """The labels that score at least as much as a row's k-th, in order, and then some that lose."""
    is_top = scores >= np.partition(scores, -k, axis=1)[:, -k, None]
    places = np.flatnonzero(is_top)
    counts = np.bincount(places // scores.shape[1])[:, None]
    is_filled = np.arange(counts.max()) < counts
    top = np.zeros(is_filled.shape), np.full(is_filled.shape, -math.inf, scores.dtype)
    top[0][is_filled], top[1][is_filled] = gains.take(places), scores.take(places)
    return top


def _discounted_gain(gains: Array, scores: Array, term: RankTerm) -> Array:
    # Rows ascend, so the last entry is in first place.
    xp, order = namespace(scores), _ascending_order(scores, stable=not term.average_ties)
    discounts = xp.flip(_discounts(scores, scores.shape[1], term.k))
    if term.average_ties:
        ascending = _along_rows(scores, order)
        if xp is not np or _has_ties(ascending):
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


def run_starts(ordered: Array) -> Array:
    """For each entry of sorted rows, the column at which its run of equal values starts."""
    xp, device = namespace(ordered), device_of(ordered)
    rows, labels = ordered.shape
    first_column = xp.ones((rows, 1), dtype=xp.bool, device=device)
    starts = xp.concat([first_column, ordered[:, 1:] != ordered[:, :-1]], axis=1)
    if xp is np:
        return np.maximum.accumulate(starts * np.arange(labels), axis=1)
    # The Array API has no running maximum.
    runs = xp.cumulative_sum(xp.astype(xp.reshape(starts, (-1,)), xp.int64))
    return xp.reshape(xp.astype(xp.searchsorted(runs, runs), xp.int64) % labels, (rows, labels))


def _ratio(numerator: Array, denominator: Array, *, empty: float) -> Array:
    xp, is_empty = namespace(numerator), denominator == 0
    ratio = numerator / xp.where(is_empty, xp.ones_like(denominator), denominator)
    return xp.where(is_empty, xp.full_like(ratio, empty), ratio)
