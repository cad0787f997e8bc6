"""`term_adder` in one launch."""

from typing import Any

from gpumetrics._kernels.scores.one_pass_cuda import MOST_CLASSES, Reader, one_pass
from gpumetrics._kernels.scores.survey import NEEDS
from gpumetrics._kernels.scores.terms import ScoreTerm
from gpumetrics._kernels.scores.totals import TermSums
from gpumetrics._kernels.shared.grid_sum import lasting_scratch
from gpumetrics._kernels.shared.tally_cuda import plan_tally
from gpumetrics._runtime.launcher import FLOATS, Kernel, combinations
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

ADD_BINARY_TERMS = Kernel("_kernels/scores/totals.cu", "add_binary_terms", combinations(FLOATS))


def term_adder(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Any:
    dtype, (_, classes, entries) = samples.pred.dtype.name, samples.pred.shape
    if dtype not in FLOATS or classes > MOST_CLASSES:
        return NotImplemented
    (scratch,) = lasting_scratch(faults, 1)
    if classes > 1:
        rules = NEEDS[term.kind], term.kind, term.takes_probabilities, term.rules_out
        options = term.k, float(term.epsilon), term.sum_tolerance
        tables = sums.counts, sums.weights, options, sums.totals, sums.irregular, scratch
        return one_pass(samples, Reader(faults, *rules, *tables))
    plan = plan_tally(sums)
    return bind_launch(
        ADD_BINARY_TERMS,
        Grid(entries),
        *(samples, faults, term.kind, term.epsilon, term.cutoff, term.k, term.positive),
        *(term.only_positives, term.per_label, sums.totals, sums.irregular),
        *(sums.counts, sums.weights, plan.cells, plan.copies, scratch),
        variant=(dtype,),
        shared_bytes=plan.shared_bytes,
    )
