"""The total of a term in one launch, or in two against soft targets."""

from typing import Any

import cupy

from gpumetrics._kernels.scores.one_pass_cuda import MOST_CLASSES, Consumer, TermRules, one_pass
from gpumetrics._kernels.scores.targets_cuda import bind_soft_terms
from gpumetrics._kernels.scores.terms import ScoreTerm
from gpumetrics._kernels.scores.totals import TermSums
from gpumetrics._kernels.shared.grid_sum import lasting_scratch
from gpumetrics._kernels.shared.tally_cuda import plan_tally
from gpumetrics._runtime.launcher import FLOATS, Kernel, combinations
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, commit

ADD_BINARY_TERMS = Kernel("_kernels/scores/totals.cu", "add_binary_terms", combinations(FLOATS))


def sum_terms(samples: Samples, term: ScoreTerm, faults: Faults) -> Any:
    sums = TermSums.zeros(samples, term)
    if (step := term_adder(samples, term, faults, sums)) is NotImplemented:
        return NotImplemented
    commit(step(samples))
    return sums


def term_adder(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Any:
    if samples.pred.dtype.name not in FLOATS or samples.pred.shape[1] > MOST_CLASSES:
        return NotImplemented
    if not term.is_soft:
        return _bind_terms(samples, term, faults, sums)
    if samples.groups is not None or term.requires_unit_sum:
        return NotImplemented
    # The launch for labels checks and counts the samples, and its total is thrown away.
    count = _bind_terms(samples, term, faults, sums.replace(totals=cupy.zeros_like(sums.totals)))
    add_terms = bind_soft_terms(samples, term, faults, sums.totals)
    return lambda batch: count(batch) + add_terms(batch)


def _bind_terms(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Step:
    (scratch,), (_, classes, entries) = lasting_scratch(faults, 1), samples.pred.shape
    if classes > 1:
        rules = term.request.needs, term.kind, term.takes_probabilities, term.rules_out
        options = TermRules(term.k, term.requires_unit_sum, float(term.epsilon), term.sum_tolerance)
        tables = sums.counts, sums.weights, options, sums.totals, sums.irregular, scratch
        return one_pass(samples, Consumer(faults, *rules, *tables))
    plan = plan_tally(sums)
    return bind_launch(
        ADD_BINARY_TERMS,
        Grid(entries),
        *(samples, faults, term.kind, term.epsilon, term.cutoff, term.k, term.positive),
        *(term.only_positives, term.per_label, sums.totals, sums.irregular),
        *(sums.counts, sums.weights, plan.cells, plan.copies, scratch),
        variant=(samples.pred.dtype.name,),
        shared_bytes=plan.shared_bytes,
    )
