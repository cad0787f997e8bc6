"""Queries' terms without sorting their rows: only relevant ones are put in order, and only as many
as the cutoff has places. The others are just counted.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.label_rankings import GAIN_SCALE
from gpumetrics._kernels.retrieval.terms import AT_R, WHOLE_LIST, Cutoffs, QueryTerm
from gpumetrics._kernels.retrieval.totals import add_terms, zero_totals
from gpumetrics._kernels.retrieval.totals_numpy import sum_on_threads
from gpumetrics._kernels.shared.keys import bits_of, key_source
from gpumetrics._runtime.jit import kernel, read_only, readable, subroutine
from gpumetrics._runtime.threads import parallel_map
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples

_BAD_GAIN, _BAD_SCORE = 1 << Fault.TRUE_NOT_FINITE, 1 << Fault.PRED_NOT_FINITE
_DISCOUNTS = 1 / np.log2(np.arange(1024) + 2)
_BLOCK = 128  # rows that one SIMD pass can rule out together
_MOST_PASSES = 64  # over a query, one per score, before a binary search per row is faster
_QUERIES_PER_TASK = 1 << 10
_PART_ELEMENTS = 1 << 20  # bounds the copies of input that is not dense
_ALL_KEPT = np.empty(0, np.uint8)


class _KeyForm(NamedTuple):
    """All in the keys' dtype."""

    magnitude: Any  # as `key_source` gives it
    first_good: Any
    last_good: Any  # for floats, that of minus infinity


def matrix_totals(samples: Samples, cutoffs: Cutoffs, faults: Faults) -> Any:
    if AT_R in cutoffs:
        return NotImplemented

    def terms_of(part: Samples) -> HostArray:
        rows, width = part.true.shape
        return _terms(part, np.arange(rows + 1) * width, cutoffs, faults)

    return sum_on_threads(samples, cutoffs, terms_of, _PART_ELEMENTS, samples.true.shape[1])


def run_totals(samples: Samples, starts: HostArray, cutoffs: Cutoffs) -> Any:
    if AT_R in cutoffs:
        return NotImplemented

    def terms_from(query: int) -> HostArray:
        own = starts[query : query + _QUERIES_PER_TASK + 1]
        part = samples.part(slice(None), slice(own[0], own[-1]))
        return _terms(part, own - own[0], cutoffs, Faults())

    terms = np.concatenate(parallel_map(terms_from, range(0, len(starts) - 1, _QUERIES_PER_TASK)))
    groups = None if samples.groups is None else samples.groups[0, starts[:-1]]
    return add_terms(zero_totals(samples, cutoffs), terms, groups)


def _terms(samples: Samples, starts: HostArray, cutoffs: Cutoffs, faults: Faults) -> HostArray:
    bits, magnitude = key_source(samples.pred)
    good = np.iinfo(bits.dtype).min, np.iinfo(bits.dtype).max
    if magnitude:  # plus infinity is bad, and NaNs lie beyond both ends
        infinity = int(bits_of(np.array(np.inf, samples.pred.dtype)))
        good = 1 - infinity, infinity
    form = _KeyForm(*map(bits.dtype.type, (magnitude, *good)))
    keep = samples.kept()
    arrays = samples.true, bits, _ALL_KEPT if keep is None else keep
    gains, bits, keep = (read_only(readable(array).ravel()) for array in arrays)
    terms = np.zeros((len(starts) - 1, len(cutoffs), len(QueryTerm)))
    faults.report(_fill_terms(terms, gains, bits, keep, form, starts, np.array(cutoffs)))
    return terms


@kernel
def _fill_terms(
    terms: HostArray,
    gains: HostArray,
    bits: HostArray,
    keep: HostArray,
    form: _KeyForm,
    starts: HostArray,
    cutoffs: HostArray,
) -> int:
    """Returns the bit of a fault, or 0."""
    longest, deepest = 0, cutoffs[-1]
    for query in range(len(terms)):
        longest = max(longest, starts[query + 1] - starts[query])
    keys, relevant_keys = np.empty(longest, bits.dtype), np.empty(longest + 1, bits.dtype)
    pivots, relevant_gains = np.empty(longest, bits.dtype), np.empty(longest + 1)
    best_gains, tie_gains = np.empty(longest), np.empty(longest)
    ties = np.empty((longest, 3), np.int64)
    for query in range(len(terms)):
        begin, end = starts[query], starts[query + 1]
        own_bits, own_keep = bits[begin:end], keep[begin:end]
        relevant = _list_relevant(
            relevant_keys, relevant_gains, own_bits, gains[begin:end], own_keep, form
        )
        is_valid = _fill_keys(keys, own_bits, own_keep, form)
        if relevant < 0 or not is_valid:
            return _BAD_GAIN if relevant < 0 else _BAD_SCORE
        rows = end - begin
        for row in range(len(own_keep)):
            rows -= own_keep[row] == 0
        if not relevant:
            for index in range(len(cutoffs)):
                terms[query, index, QueryTerm.HAS_NO_RELEVANT.value] = rows > 0
            continue
        depth = min(deepest, relevant)
        _least(best_gains[:depth], relevant_gains[:relevant])
        scale = 1 / GAIN_SCALE if best_gains[0] < -1 else GAIN_SCALE  # as `rescaled` has it
        for row in range(relevant):
            relevant_gains[row] *= scale
        for place in range(depth):
            best_gains[place] *= scale
        _least(pivots[:depth], relevant_keys[:relevant])
        own_pivots = pivots[: _distinct(pivots[:depth])]
        _count_relevant(ties, tie_gains, own_pivots, relevant_keys[:relevant], relevant_gains)
        own_ties = ties[: _count_rows(ties, own_pivots, keys[: end - begin], rows, deepest)]
        retrieved = _count_retrieved(keys[: end - begin], form) if form.magnitude else rows
        for index in range(len(cutoffs)):
            own, k = terms[query, index], cutoffs[index]
            _measure(own, k, own_ties, tie_gains, best_gains, rows, retrieved, relevant)
    return 0


@subroutine
def _key(bits: HostArray, row: Any, form: _KeyForm) -> Any:
    """As `descending_keys`. Numba would widen it to 64 bits, and so halve the SIMD lanes."""
    value, narrow = bits[row], bits.dtype.type
    if not form.magnitude:
        return value
    return narrow(value & form.magnitude) if value < 0 else narrow(-value)


@subroutine
def _block(first: int, length: int) -> Any:
    """Unsigned, or the test for a negative index would prevent SIMD."""
    return range(np.uint64(first), np.uint64(min(first + _BLOCK, length)))


@subroutine
def _fill_keys(keys: HostArray, bits: HostArray, keep: HostArray, form: _KeyForm) -> bool:
    """Returns whether all scores are valid. A row that is not kept gets the last valid key."""
    is_bad = False
    for row in range(len(bits)):
        keys[row] = _key(bits, row, form) if len(keep) == 0 or keep[row] else form.last_good
        is_bad |= (keys[row] < form.first_good) | (keys[row] > form.last_good)
    return not is_bad


@subroutine
def _list_relevant(
    keys: HostArray,
    negated: HostArray,
    bits: HostArray,
    gains: HostArray,
    keep: HostArray,
    form: _KeyForm,
) -> int:
    """Lists their keys and negated gains. Returns how many they are, or -1 for a bad gain."""
    count, is_bad, zero = 0, False, gains.dtype.type(0)
    for first in range(0, len(gains), _BLOCK):
        any_gain = False
        for row in _block(first, len(gains)):
            any_gain |= gains[row] != zero
        if not any_gain:
            continue
        for row in _block(first, len(gains)):
            gain = np.float64(gains[row]) if len(keep) == 0 or keep[row] else 0.0
            is_bad |= not math.isfinite(gain)
            keys[count], negated[count] = _key(bits, row, form), -gain
            count += gain > 0
    return -1 if is_bad else count


@subroutine
def _least(least: HostArray, values: HostArray) -> None:
    """Fills `least` with the least of the values, in order, by a heap sort."""
    size = len(least)
    for index in range(size):
        least[index] = values[index]
    for root in range(size // 2 - 1, -1, -1):
        _sift(least, root, size, least[root])
    for index in range(size, len(values)):
        if values[index] < least[0]:
            _sift(least, 0, size, values[index])
    for end in range(size - 1, 0, -1):
        value, least[end] = least[end], least[0]
        _sift(least, 0, end, value)


@subroutine
def _sift(heap: HostArray, root: int, size: int, value: float) -> None:
    """Puts a value in the place of a max-heap's root."""
    while 2 * root + 1 < size:
        left, right = 2 * root + 1, min(2 * root + 2, size - 1)
        child = right if heap[right] > heap[left] else left
        if heap[child] <= value:
            break
        heap[root], root = heap[child], child
    heap[root] = value


@subroutine
def _distinct(ordered: HostArray) -> int:
    count = 1
    for index in range(1, len(ordered)):
        ordered[count] = ordered[index]
        count += ordered[index] != ordered[count - 1]
    return count


@subroutine
def _position(pivots: HostArray, key: int) -> int:
    """Of the first pivot that is not below the key. There must be one."""
    low, length = 0, len(pivots)
    while length > 1:
        half = length >> 1
        low += half * (pivots[np.uint64(low + half - 1)] < key)
        length -= half
    return low


# The columns of `ties`, which has a row for each pivot: a distinct key of relevant rows.
_ABOVE, _SIZE, _RELEVANT = range(3)


@subroutine
def _count_relevant(
    ties: HostArray, tie_gains: HostArray, pivots: HostArray, keys: HostArray, negated: HostArray
) -> None:
    for tie in range(len(pivots)):
        ties[tie, _ABOVE] = ties[tie, _SIZE] = ties[tie, _RELEVANT] = tie_gains[tie] = 0
    for row in range(len(keys)):
        if keys[row] <= pivots[-1]:
            tie = _position(pivots, keys[row])
            ties[tie, _RELEVANT] += 1
            tie_gains[tie] -= negated[row]


@subroutine
def _count_rows(ties: HostArray, pivots: HostArray, keys: HostArray, rows: int, depth: int) -> int:
    """Counts the rows above and in each tie. Returns how many ties begin within the depth."""
    by_passes = len(pivots) <= _MOST_PASSES and len(keys) < 2**31
    if not by_passes:
        for key in keys:
            if key <= pivots[-1]:
                tie = _position(pivots, key)
                ties[tie, _SIZE if key == pivots[tie] else _ABOVE] += 1
    through = 0
    for tie in range(len(pivots)):
        if by_passes:
            above, through = _count_before_and_through(keys, pivots[tie])
        else:
            above = through + ties[tie, _ABOVE]
            through = above + ties[tie, _SIZE]
        if above >= depth:
            return tie
        # Rows that are not kept share their key with the least score.
        ties[tie, _ABOVE], ties[tie, _SIZE] = above, min(through, rows) - above
    return len(pivots)


@subroutine
def _count_before_and_through(keys: HostArray, pivot: int) -> tuple[Any, Any]:
    before = through = np.int32(0)  # in twice as many SIMD lanes as int64
    for row in range(len(keys)):
        before = np.int32(before + (keys[row] < pivot))
        through = np.int32(through + (keys[row] <= pivot))
    return before, through


@subroutine
def _count_retrieved(keys: HostArray, form: _KeyForm) -> int:
    count = 0
    for row in range(len(keys)):
        count += keys[row] < form.last_good
    return count


@subroutine
def _discount(place: int) -> float:
    return _DISCOUNTS[place] if place < len(_DISCOUNTS) else 1 / math.log2(place + 2)


@subroutine
def _measure(
    terms: HostArray,
    cutoff: int,
    ties: HostArray,
    tie_gains: HostArray,
    negated_best: HostArray,
    rows: int,
    retrieved: int,
    relevant: int,
) -> None:
    k, relevant_above = min(cutoff, retrieved), 0
    dcg = ideal = hits = hit = reciprocal_rank = precisions = 0.0
    margin, none_yet = -float(relevant * k), 1.0
    for place in range(min(cutoff, relevant)):
        ideal -= negated_best[place] * _discount(place)
    for tie in range(len(ties)):
        above, size, own = ties[tie, _ABOVE], ties[tie, _SIZE], ties[tie, _RELEVANT]
        if above >= k:
            break
        places, share, mean_gain = min(size, k - above), own / size, tie_gains[tie] / size
        other_share = (own - 1) / (size - 1) if own > 1 else 0.0
        for earlier in range(places):
            rank = above + earlier + 1
            dcg += mean_gain * _discount(rank - 1)
            precisions += share * (relevant_above + 1 + earlier * other_share) / rank
            if none_yet > 0:
                hazard = own / (size - earlier)
                hit += none_yet * hazard
                reciprocal_rank += none_yet * hazard / rank
                none_yet *= 1 - hazard
        hits += share * places
        margin += share * places * (rows - above - size) + own * (k - above)
        relevant_above += own
    pairs = relevant * (rows - relevant)
    divisor = max(retrieved, 1) if cutoff == WHOLE_LIST else cutoff
    terms[QueryTerm.NDCG.value] = dcg / ideal
    terms[QueryTerm.PRECISION.value] = hits / divisor
    terms[QueryTerm.RECALL.value] = hits / relevant
    terms[QueryTerm.HIT_RATE.value] = hit
    terms[QueryTerm.RECIPROCAL_RANK.value] = reciprocal_rank
    terms[QueryTerm.AVERAGE_PRECISION.value] = precisions / relevant
    terms[QueryTerm.AUC.value] = (pairs + margin) / (2 * pairs) if pairs else 0.0
    terms[QueryTerm.HAS_RELEVANT.value] = 1
    terms[QueryTerm.HAS_BOTH.value] = pairs > 0
