"""`term_adder` on all cores: a chunk's terms, and then their sums while they are in the cache."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.scores.one_pass_numba import DROPPED, Findings, OnePass, Reader
from gpumetrics._kernels.scores.survey import NEEDS
from gpumetrics._kernels.scores.survey_numba import AHEAD, OWN, RIVAL, SQUARES, SUM, shift_for
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._kernels.scores.totals import TermSums, class_slots
from gpumetrics._kernels.shared.floats_numba import FORMATS
from gpumetrics._kernels.shared.tables import Sums, add_in_runs, adding_step
from gpumetrics._runtime.jit import flat, lean_kernel, subroutine, summing_kernel
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Write

# A sample's flags: the bits of its faults, and one more.
_NOT_FINITE = 1 << Fault.PRED_NOT_FINITE
_NOT_ALLOWED = 1 << Fault.PRED_NOT_ALLOWED
_WEIGHT_NOT_FINITE = 1 << Fault.WEIGHT_NOT_FINITE
_IRREGULAR = 1 << len(Fault)

_HUGE_GAP = 600  # between two logits: the odds of a smaller one fit in float64


def term_adder(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Any:
    if samples.pred.dtype not in FORMATS:
        return NotImplemented
    if samples.pred.shape[1] > 1:
        return OnePass(samples, _ClassTerms(term, faults, sums))

    def add(chunks: Sequence[Samples], own: Sums) -> None:
        tables = [own[name].reshape(-1) for name in ("totals", "irregular", "counts", "weights")]
        for part in chunks:
            codes, slots, keep = class_slots(part, term, faults)
            terms, flags = _terms_and_flags(part.pred, flat(codes, np.int64), term)
            slots, weights = flat(slots, np.int64), flat(part.weights, np.float64)
            if keep is None and own["counts"].shape == (2,):
                faults.report(_add_two_classes(terms, flags, slots, weights, *tables))
            else:
                faults.report(_add(terms, flags, slots, flat(keep, np.bool_), weights, *tables))

    def reduce(samples: Samples, own: Sums) -> None:
        if len(samples.pred):
            add_in_runs(list(samples.chunks(split_rows=not term.per_label)), own, add)

    return adding_step(sums, reduce)


class _ClassTerms(Reader):
    def __init__(self, term: ScoreTerm, faults: Faults, sums: TermSums) -> None:
        super().__init__(
            sums,
            faults,
            NEEDS[term.kind],
            probabilities=term.takes_probabilities,
            rules_out=term.rules_out,
        )
        self._options = int(term.kind), term.epsilon, term.sum_tolerance, term.k
        self._own = _flat_tables(sums)

    def adding(self, found: Findings, record: TermSums) -> Write:
        codes, _, facts, weights, groups = found
        tables = self._own if record is self.record else _flat_tables(record)
        return _add_class_terms, codes, facts, weights, groups, *self._options, *tables


def _flat_tables(sums: TermSums) -> list[HostArray]:
    tables = sums.totals, sums.irregular, sums.counts, sums.weights
    return [table.reshape(-1, copy=False) for table in tables]


def _terms_and_flags(
    pred: HostArray, codes: HostArray, term: ScoreTerm
) -> tuple[HostArray, HostArray]:
    kind, terms, flags = int(term.kind), np.empty(len(codes)), np.zeros(len(codes), np.uint8)
    scores, is_positive = flat(pred, np.float64), codes == term.positive
    _fill_binary_terms(terms, scores, is_positive, kind, term.epsilon, term.k, float(term.cutoff))
    if term.only_positives:
        terms[~is_positive] = 0
    outside = (
        _NOT_ALLOWED if term.takes_probabilities else _IRREGULAR * (term.kind == TermKind.TOP_K)
    )
    _fill_binary_flags(flags, scores, outside)
    return terms, flags


@subroutine
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@lean_kernel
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


@lean_kernel
def _fill_binary_flags(flags: HostArray, scores: HostArray, outside: int) -> None:
    """`outside` is the flag of a score that is not in [0, 1]."""
    for row in range(len(scores)):
        is_outside = (scores[row] < 0) | (scores[row] > 1)
        flags[row] = outside * is_outside | _NOT_FINITE * (not abs(scores[row]) < math.inf)


@subroutine
def _class_term(facts: HostArray, sample: int, kind: int, epsilon: float, k: int) -> Any:
    own, rival, rest = facts[OWN, sample], facts[RIVAL, sample], facts[SUM, sample]
    if kind == TermKind.LOG:
        return -math.log(min(max(own, epsilon), 1 - epsilon))
    if kind == TermKind.BRIER:
        return facts[SQUARES, sample] + (1 - own) ** 2
    if kind == TermKind.TOP_K:
        return np.float64((facts[AHEAD, sample] < k) & (own > -math.inf))
    if kind == TermKind.HINGE:
        return max(1 - (own - rival), 0.0)
    gap = shift_for(rival) - own
    if kind == TermKind.LOG_OF_LOGITS:
        if gap >= _HUGE_GAP:
            return gap + math.log(rest)
        odds = rest * math.exp(gap)
        return math.log(1 + odds) + (odds - (1 + odds - 1)) / (1 + odds)  # a quicker log1p
    return (rest * rest + facts[SQUARES, sample]) / (rest + math.exp(-gap)) ** 2


@lean_kernel
def _add_class_terms(
    codes: HostArray,
    facts: HostArray,
    weights: HostArray | None,
    groups: HostArray | None,
    kind: int,
    epsilon: float,
    sum_tolerance: float,
    k: int,
    totals: HostArray,
    irregular: HostArray,
    counts: HostArray,
    class_weights: HostArray,
) -> None:
    classes = len(counts) // len(totals)
    for sample in range(len(codes)):
        if codes[sample] == DROPPED:
            continue
        weight = 1.0 if weights is None else weights[sample]
        group = 0 if groups is None else groups[sample]
        counts[group * classes + codes[sample]] += 1
        class_weights[group * classes + codes[sample]] += weight
        if weight:  # the term may be infinite
            totals[group] += weight * _class_term(facts, sample, kind, epsilon, k)
        if kind == TermKind.LOG or kind == TermKind.BRIER:
            irregular[group] += abs(facts[SUM, sample] + facts[OWN, sample] - 1) > sum_tolerance


@lean_kernel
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
