"""`term_adder` on all cores: a chunk's terms, and then their sums while they are in the cache."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.core.faults import Fault, Faults
from gpumetrics._kernels.core.jit import kernel, read_only, readable, summing_kernel
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.tables import Sums, add_in_runs, adding_step
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._kernels.scores.totals import TermSums, class_slots

# A sample's flags: the bits of its faults, and one more.
_NOT_FINITE = 1 << Fault.PRED_NOT_FINITE
_NOT_ALLOWED = 1 << Fault.PRED_NOT_ALLOWED
_WEIGHT_NOT_FINITE = 1 << Fault.WEIGHT_NOT_FINITE
_IRREGULAR = 1 << len(Fault)


def term_adder(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Any:
    if samples.pred.dtype.kind != "f":
        return NotImplemented

    def add(chunks: Sequence[Samples], own: Sums) -> None:
        tables = [own[name].reshape(-1) for name in ("totals", "irregular", "counts", "weights")]
        for part in chunks:
            codes, slots, keep = class_slots(part, term, faults)
            terms, flags = _terms_and_flags(part.pred, _flat(codes, np.int64), term)
            slots, weights = _flat(slots, np.int64), _flat(part.weights, np.float64)
            if keep is None and own["counts"].shape == (2,):
                faults.report(_add_two_classes(terms, flags, slots, weights, *tables))
            else:
                faults.report(_add(terms, flags, slots, _flat(keep, np.bool_), weights, *tables))

    def reduce(samples: Samples, own: Sums) -> None:
        if len(samples.pred):
            add_in_runs(list(samples.chunks(split_rows=not term.per_label)), own, add)

    return adding_step(sums, reduce)


def _terms_and_flags(
    pred: HostArray, codes: HostArray, term: ScoreTerm
) -> tuple[HostArray, HostArray]:
    kind, columns = int(term.kind), pred.shape[1]
    terms, flags = np.empty(len(codes)), np.zeros(len(codes), np.uint8)
    if columns > 1:
        scores = read_only(readable(pred.transpose(0, 2, 1)).reshape(-1, columns))
        _fill_class_terms(
            terms, flags, scores, codes, kind, term.epsilon, term.sum_tolerance, term.k
        )
        return terms, flags
    scores, is_positive = _flat(pred, np.float64), codes == term.positive
    _fill_binary_terms(terms, scores, is_positive, kind, term.epsilon, term.k, float(term.cutoff))
    if term.only_positives:
        terms[~is_positive] = 0
    outside = (
        _NOT_ALLOWED if term.takes_probabilities else _IRREGULAR * (term.kind == TermKind.TOP_K)
    )
    _fill_binary_flags(flags, scores, outside)
    return terms, flags


def _flat(array: HostArray | None, dtype: type) -> HostArray:
    """A dense vector, which is empty for an argument that was not given."""
    return read_only(np.ascontiguousarray(() if array is None else array, dtype).reshape(-1))


@kernel
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@kernel
def _fill_binary_terms(
    terms: HostArray,
    scores: HostArray,
    is_positive: HostArray,
    kind: int,
    epsilon: float,
    k: int,
    cutoff: float,
) -> None:
    """Free of branches on the class, which the processor could not predict."""
    for row in range(len(scores)):
        score, truth = scores[row], np.float64(is_positive[row])
        margin = (2 * truth - 1) * score
        if kind == TermKind.LOG:
            # The true class's probability is 1 - p or p; `lost` is what rounding takes from it.
            signed = (2 * truth - 1) * min(max(score, epsilon), 1 - epsilon)
            own = (1 - truth) + signed
            lost = signed - (own - (1 - truth))
            terms[row] = -(math.log(own) + lost / own)
        elif kind == TermKind.BRIER:
            terms[row] = (truth - score) ** 2
        elif kind == TermKind.LOG_OF_LOGITS:
            terms[row] = _softplus(-margin)
        elif kind == TermKind.BRIER_OF_LOGITS:
            terms[row] = (1 / (1 + math.exp(margin))) ** 2
        elif kind == TermKind.HINGE:
            terms[row] = max(1 - margin, 0.0)
        else:
            terms[row] = (k > 1) | ((score > cutoff) == is_positive[row])


@kernel
def _fill_binary_flags(flags: HostArray, scores: HostArray, outside: int) -> None:
    """`outside` is the flag of a score that is not in [0, 1]."""
    for row in range(len(scores)):
        is_outside = (scores[row] < 0) | (scores[row] > 1)
        flags[row] = outside * is_outside | _NOT_FINITE * (not abs(scores[row]) < math.inf)


@summing_kernel
def _survey(scores: HostArray, row: int, code: int) -> tuple[float, float, int, int, int]:
    """The sum of the other classes' scores and of their squares, and how many rank ahead of the
    true one; then how many of all scores are finite, and how many are in [0, 1].
    """
    own = scores[row, code]
    total = squares = 0.0
    ahead = finite = inside = 0
    for column in range(scores.shape[1]):
        score = scores[row, column]
        rival = np.float64(score) if column != code else 0.0
        total += rival
        squares += rival * rival
        ahead += (score > own) | ((score == own) & (column > code))
        finite += abs(score) < math.inf
        inside += (score >= 0) & (score <= 1)
    return total, squares, ahead, finite, inside


@kernel
def _margin_term(kind: int, scores: HostArray, row: int, code: int) -> float:
    own, rival = np.float64(scores[row, code]), -math.inf
    for column in range(scores.shape[1]):
        rival = max(rival, scores[row, column] if column != code else -math.inf)
    if kind == TermKind.HINGE:
        return max(1 - (own - rival), 0.0)
    top, rest, squares = max(own, rival), 0.0, 0.0
    for column in range(scores.shape[1]):
        if column != code:
            odds = math.exp(scores[row, column] - top)
            rest += odds
            squares += odds * odds
    if kind == TermKind.LOG_OF_LOGITS:
        return top - own + math.log1p(rest + math.expm1(own - top))
    return (rest * rest + squares) / (rest + math.exp(own - top)) ** 2


@kernel
def _fill_class_terms(
    terms: HostArray,
    flags: HostArray,
    scores: HostArray,
    codes: HostArray,
    kind: int,
    epsilon: float,
    sum_tolerance: float,
    k: int,
) -> None:
    rows, columns = scores.shape
    for row in range(rows):
        own = np.float64(scores[row, codes[row]])
        rest, squares, ahead, finite, inside = _survey(scores, row, codes[row])
        if finite < columns:
            flags[row] = _NOT_FINITE
        elif kind == TermKind.LOG or kind == TermKind.BRIER:
            is_irregular = abs(rest + own - 1) > sum_tolerance
            flags[row] = _NOT_ALLOWED if inside < columns else _IRREGULAR * is_irregular
        if kind == TermKind.LOG:
            terms[row] = -math.log(min(max(own, epsilon), 1 - epsilon))
        elif kind == TermKind.BRIER:
            terms[row] = squares + (1 - own) ** 2
        elif kind == TermKind.TOP_K:
            terms[row] = ahead < k
        else:
            terms[row] = _margin_term(kind, scores, row, codes[row])


@kernel
def _add(
    terms: HostArray,
    flags: HostArray,
    slots: HostArray,
    keep: HostArray,
    weights: HostArray,
    totals: HostArray,
    irregular: HostArray,
    counts: HostArray,
    class_weights: HostArray,
) -> int:
    """Returns the faults of the kept samples; if there are any, the sums mean nothing."""
    slots_per_group = len(counts) // len(totals)
    total, irregular_rows, found = 0.0, 0, 0
    for row in range(len(terms)):
        if len(keep) and not keep[row]:
            continue
        slot, weight = slots[row], weights[row] if len(weights) else 1.0
        found |= flags[row] | _WEIGHT_NOT_FINITE * (not abs(weight) < math.inf)
        counts[slot] += 1
        class_weights[slot] += weight
        if len(totals) == 1:
            total += weight * terms[row]
            irregular_rows += flags[row] == _IRREGULAR
        else:
            totals[slot // slots_per_group] += weight * terms[row]
            irregular[slot // slots_per_group] += flags[row] == _IRREGULAR
    totals[0] += total
    irregular[0] += irregular_rows
    return found & ~_IRREGULAR


@summing_kernel
def _add_two_classes(
    terms: HostArray,
    flags: HostArray,
    codes: HostArray,
    weights: HostArray,
    totals: HostArray,
    irregular: HostArray,
    counts: HostArray,
    class_weights: HostArray,
) -> int:
    """`_add` with its sums in registers, where two slots would make each row wait for the last."""
    total = weight_of_0 = weight_of_1 = 0.0
    count_of_1 = irregular_rows = found = 0
    for row in range(len(terms)):
        weight = weights[row] if len(weights) else 1.0
        found |= flags[row] | _WEIGHT_NOT_FINITE * (not abs(weight) < math.inf)
        total += weight * terms[row]
        irregular_rows += flags[row] == _IRREGULAR
        count_of_1 += codes[row]
        weight_of_0 += 0.0 if codes[row] else weight
        weight_of_1 += weight if codes[row] else 0.0
    totals[0] += total
    irregular[0] += irregular_rows
    counts[0] += len(terms) - count_of_1
    counts[1] += count_of_1
    class_weights[0] += weight_of_0
    class_weights[1] += weight_of_1
    return found & ~_IRREGULAR
