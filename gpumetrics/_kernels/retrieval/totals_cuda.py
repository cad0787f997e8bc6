"""All measures of all queries in one launch, which sorts no query's rows."""

import math
from typing import Any

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.retrieval.terms import AT_R, Cutoffs, QueryTerm
from gpumetrics._kernels.retrieval.totals import QuerySums, zero_totals
from gpumetrics._kernels.shared.grid_sum import lasting_scratch
from gpumetrics._kernels.shared.scans import nonzero_range
from gpumetrics._runtime.launcher import BLOCK, WARP, Kernel, blocks_for
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import commit, together

ADD_QUERIES = Kernel("_kernels/retrieval/totals.cu", "add_queries", [(WARP,), (BLOCK,)])

_MOST_CUTOFFS = 8  # in a launch
_LONGEST_FOR_A_WARP = 1024
_LONGEST = 1 << 29  # so that no 32-bit column overflows
# A query is read again for every few hundred relevant rows within the cutoff. Beyond this product
# of its length and the cutoff, that could take longer than a sort.
_MOST_REREADING = 1 << 38
_ENTRIES_PER_LAUNCH = 1 << 29  # a display's watchdog ends a launch that takes seconds


def query_adder(samples: Samples, cutoffs: Cutoffs, faults: Faults, sums: QuerySums) -> Any:
    if (width := samples.true.shape[1]) > _longest(cutoffs) or AT_R in cutoffs:
        return NotImplemented
    team = _team_for(width)
    grid = Grid(team, most_rows=_ENTRIES_PER_LAUNCH // width)
    return together(
        *(
            bind_launch(ADD_QUERIES, grid, samples, faults, some, None, 0, *rest, variant=(team,))
            for some, *rest in _per_launch(cutoffs, sums.totals, faults)
        )
    )


def matrix_totals(samples: Samples, cutoffs: Cutoffs, faults: Faults) -> Any:
    sums = QuerySums(zero_totals(samples, cutoffs))
    if (add := query_adder(samples, cutoffs, faults, sums)) is NotImplemented:
        return NotImplemented
    commit(add(samples))
    return sums.totals


def run_totals(samples: Samples, starts: Array, cutoffs: Cutoffs) -> Any:
    rows, runs, longest = samples.true.shape[1], len(starts) - 1, _longest(cutoffs)
    if AT_R in cutoffs or (rows > longest and nonzero_range(starts[1:] - starts[:-1] > longest)):
        return NotImplemented
    totals, faults, team = zero_totals(samples, cutoffs), Faults(), _team_for(rows // runs)
    blocks = blocks_for(runs * team)
    for some, *rest in _per_launch(cutoffs, totals, faults):
        ADD_QUERIES(blocks, samples, faults, some, starts, runs, *rest, variant=(team,))
    return totals


def _longest(cutoffs: Cutoffs) -> int:
    return min(_LONGEST, max(_MOST_REREADING // cutoffs[-1], math.isqrt(_MOST_REREADING)))


def _team_for(length: int) -> int:
    return WARP if length <= _LONGEST_FOR_A_WARP else BLOCK


def _per_launch(cutoffs: Cutoffs, totals: Array, faults: Faults) -> list[tuple[Any, ...]]:
    """The struct of its cutoffs, and the kernel's last three arguments."""
    (scratch,) = lasting_scratch(faults, 1, per_block=_MOST_CUTOFFS * len(QueryTerm))
    launches = []
    for first in range(0, len(cutoffs), _MOST_CUTOFFS):
        some = cutoffs[first : first + _MOST_CUTOFFS]
        struct = len(some), *some, *[0] * (_MOST_CUTOFFS - len(some))
        own = totals.ravel()[first * len(QueryTerm) :]
        launches.append((struct, own, len(cutoffs) * len(QueryTerm), scratch))
    return launches
