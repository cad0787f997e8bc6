"""Rows short enough that comparing all their pairs of labels beats a sort, in one launch."""

from typing import Any

from gpumetrics._kernels.ranking.label_rankings import RankSums, RankTerm
from gpumetrics._kernels.shared.grid_sum import lasting_scratch
from gpumetrics._runtime.launcher import WARP, Kernel
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import commit

REDUCE_RANKED_ROWS = Kernel("_kernels/ranking/label_rankings.cu", "reduce_ranked_rows")

_WIDEST_UNSORTED = 512
_ROWS_PER_BLOCK = 4  # the widest of which fit in the default shared memory
_PAIRS_PER_LAUNCH = 1 << 31  # of labels: far below a display's watchdog, even on a small GPU


def rows_per_launch(labels: int) -> int:
    """A warp takes as long over a few labels as over one for each lane."""
    return _PAIRS_PER_LAUNCH // max(labels, WARP) ** 2


def rank_sums(samples: Samples, term: RankTerm, faults: Faults) -> Any:
    if samples.true.shape[1] > _WIDEST_UNSORTED:
        return NotImplemented
    sums = RankSums.zeros(samples)
    commit(rank_sums_adder(samples, term, faults, sums)(samples))
    return sums


def rank_sums_adder(samples: Samples, term: RankTerm, faults: Faults, sums: RankSums) -> Any:
    labels = samples.true.shape[1]
    if labels > _WIDEST_UNSORTED:
        return NotImplemented
    return bind_launch(
        REDUCE_RANKED_ROWS,
        Grid(1, _ROWS_PER_BLOCK, most_rows=rows_per_launch(labels)),
        samples,
        faults,
        *term,
        sums.total,
        sums.weight,
        *lasting_scratch(faults, 2),
        block=_ROWS_PER_BLOCK * WARP,
        shared_bytes=8 * (term.k + 2 * labels * _ROWS_PER_BLOCK),
    )
