"""What each query adds to the totals: every measure, at every cutoff.

Tied rows take their places in any order with equal chance. So a place holds the mean gain of its
tie, and each measure has a closed form (McSherry and Najork, 2008).

A row that scores minus infinity was not retrieved. It takes no place, and for AUC it ranks last.
"""

import enum
import math
from typing import NamedTuple, TypeAlias

from gpumetrics._arrays.libraries import Array, device_of, is_floating, is_host_array, namespace
from gpumetrics._arrays.selection import smallest_columns
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._kernels.ranking.label_rankings import rescaled, run_starts
from gpumetrics._kernels.shared.keys import as_float64, descending_keys
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples, zero_unless

Cutoffs: TypeAlias = tuple[int, ...]  # ascending: how many places count
WHOLE_LIST = 2**62  # the cutoff of k=None
AT_R = WHOLE_LIST - 1  # as many places as the query has relevant rows


class QueryTerm(enum.IntEnum):
    """`totals.cu` lists them in the same order."""

    NDCG = 0
    PRECISION = 1
    RECALL = 2
    HIT_RATE = 3
    RECIPROCAL_RANK = 4
    AVERAGE_PRECISION = 5
    AUC = 6
    # 1 or 0, to count the queries.
    HAS_RELEVANT = 7
    HAS_BOTH = 8  # relevant rows and others
    HAS_NO_RELEVANT = 9


def screened(samples: Samples, faults: Faults, keep: Array) -> Array:
    """Report bad values, and return the entries still kept. Minus infinity is a valid score."""
    keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, samples.true, keep)
    if not is_floating(samples.pred):
        return keep
    return faults.screen(Fault.PRED_NOT_FINITE, ~(samples.pred[:, 0, :] < math.inf), keep)


def row_terms(samples: Samples, cutoffs: Cutoffs, faults: Faults, unlisted: Array = 0) -> Array:
    """(rows, cutoffs, QueryTerm), with each row a query. One with a bad entry adds nothing.

    `unlisted` is (rows, 1). It counts further entries, all irrelevant and below every cutoff.
    """
    xp, wanted = namespace(samples.pred), samples.kept()
    keep = screened(samples, faults, wanted)
    if keep is not wanted:
        is_good = keep if wanted is None else keep == wanted
        keep = keep & xp.all(is_good, axis=1, keepdims=True)
    gains = as_float64(samples.true)
    gains = zero_unless(gains > 0 if keep is None else keep & (gains > 0), gains)
    is_relevant, scores = gains > 0, comparable(samples.pred[:, 0, :])
    keys = descending_keys(scores)
    if keep is None:
        keep = xp.ones_like(keys, dtype=xp.bool)
    else:
        keys = xp.where(keep, keys, xp.full_like(keys, xp.iinfo(keys.dtype).max))
    retrieved = _count(keep & (scores > -math.inf) if is_floating(scores) else keep)
    sizes = QuerySizes(_count(keep) + unlisted, _count(is_relevant), retrieved)
    gains, depth = rescaled(gains), depth_for(cutoffs, sizes.relevant, keys.shape[1])
    ideal = xp.take_along_axis(gains, smallest_columns(-gains, depth), axis=1)
    return ranked_terms(gains, is_relevant, keys, keep, ideal, sizes, cutoffs)


def depth_for(cutoffs: Cutoffs, relevant: Array, width: int) -> int:
    """How many places count. A device is not waited for, so there R may be the whole row."""
    if cutoffs[-1] == AT_R and is_host_array(relevant):
        cutoffs = (*cutoffs[:-1], int(relevant.max(initial=1)))
    return min(max(cutoffs), width)


class QuerySizes(NamedTuple):
    """How many entries each query has, listed or not. All (queries, 1) float64."""

    rows: Array
    relevant: Array
    retrieved: Array


class _Ties(NamedTuple):
    """For each place, of the rows that tie for it. All float64."""

    above: Array
    relevant_above: Array
    size: Array
    relevant: Array
    gain: Array


def ranked_terms(
    gains: Array,
    is_relevant: Array,
    keys: Array,
    keep: Array,
    ideal: Array,
    sizes: QuerySizes,
    cutoffs: Cutoffs,
) -> Array:
    """`row_terms` of entries that rank by rising integer keys, with the highest if not kept.

    `ideal` has the gains of the best order, for as many places as count.
    """
    xp, depth, (rows, relevant, retrieved) = namespace(keys), ideal.shape[1], sizes
    place = xp.arange(depth, dtype=xp.float64, device=device_of(keys))
    ties = _ties(gains, is_relevant, keys, keep, depth)
    share, earlier = _ratio(ties.relevant, ties.size), place - ties.above
    # The chance that another place of the tie holds a relevant row, given that this one does.
    other_share = _ratio(ties.relevant - 1, ties.size - 1)
    # The chance of a relevant row in this place, if there was none before it.
    hazard = xp.minimum(_ratio(ties.relevant, ties.size - earlier), xp.ones_like(share))
    first_hit = hazard * xp.cumulative_prod(1 - hazard, axis=1, include_initial=True)[:, :-1]
    discount = 1 / xp.log2(place + 2)
    by_place = [
        _ratio(ties.gain, ties.size) * discount,
        share,
        first_hit,
        first_hit / (place + 1),
        share * (ties.relevant_above + 1 + earlier * other_share) / (place + 1),
        # Concordant less discordant pairs, of those in which this place is the higher one.
        share * (rows - ties.above - ties.size) - (relevant - ties.relevant_above - ties.relevant),
    ]
    by_place = [zero_unless(place < retrieved, values) for values in by_place]
    by_place.append(ideal * discount)
    pairs = relevant * (rows - relevant)
    flags = relevant > 0, pairs > 0, (relevant == 0) & (rows > 0)

    def at(k: int) -> Array:
        within, places = (place < relevant, relevant) if k == AT_R else (None, retrieved)
        dcg, hits, hit, reciprocal_rank, precisions, margin, best = (
            xp.sum(zero_unless(within, values[:, : min(k, depth)]), axis=1, keepdims=True)
            for values in by_place
        )
        terms = [
            _ratio(dcg, best),
            _ratio(hits, places) if k >= AT_R else hits / float(k),
            _ratio(hits, relevant),
            hit,
            reciprocal_rank,
            _ratio(precisions, relevant),
            _ratio(pairs + margin, 2 * pairs),
            *(xp.astype(flag, xp.float64) for flag in flags),
        ]
        return xp.concat(terms, axis=1)

    return xp.stack([at(k) for k in cutoffs], axis=1)


def _ties(gains: Array, is_relevant: Array, keys: Array, keep: Array, depth: int) -> _Ties:
    xp, order = namespace(keys), smallest_columns(keys, depth)
    top_keys, top_gains, top_relevant = (
        xp.take_along_axis(each, order, axis=1) for each in (keys, gains, is_relevant)
    )
    begin = run_starts(top_keys)
    end = depth - xp.flip(run_starts(xp.flip(top_keys, axis=1)), axis=1)
    # The last tie may go on below the places that count.
    is_last, in_last = end == depth, keep & (keys == top_keys[:, -1:])
    last_gains = zero_unless(in_last, gains)

    def before_and_within(values: Array, of_last: Array) -> tuple[Array, Array]:
        sums = xp.cumulative_sum(xp.astype(values, xp.float64), axis=1, include_initial=True)
        before, through = (xp.take_along_axis(sums, bound, axis=1) for bound in (begin, end))
        return before, xp.where(is_last, of_last, through - before)

    above, size = before_and_within(xp.ones_like(top_gains), _count(in_last))
    relevant_above, relevant = before_and_within(top_relevant, _count(in_last & is_relevant))
    _, gain = before_and_within(top_gains, xp.sum(last_gains, axis=1, keepdims=True))
    return _Ties(above, relevant_above, size, relevant, gain)


def _count(flags: Array) -> Array:
    xp = namespace(flags)
    return xp.astype(xp.count_nonzero(flags, axis=1, keepdims=True), xp.float64)


def _ratio(part: Array, whole: Array) -> Array:
    """0 unless the whole is positive."""
    xp, is_positive = namespace(whole), whole > 0
    return zero_unless(is_positive, part / xp.where(is_positive, whole, xp.ones_like(whole)))
