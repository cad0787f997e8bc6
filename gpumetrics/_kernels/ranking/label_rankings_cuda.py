"""`reduce_ranked_rows` in one launch, for rows that are too short to repay a sort."""

from typing import Any

from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.grid_sum import scratch_for
from gpumetrics._kernels.core.launcher import WARP, Kernel, blocks_for
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.tables import Sums
from gpumetrics._kernels.ranking.label_rankings import RankTerm

REDUCE_RANKED_ROWS = Kernel("ranking/label_rankings.cu", "reduce_ranked_rows")

_WIDEST_UNSORTED = 512
_ROWS_PER_BLOCK = 4  # the widest of which fit in the default shared memory


def reduce_ranked_rows(samples: Samples, term: RankTerm, faults: Faults, sums: Sums) -> Any:
    rows, labels = samples.true.shape
    if labels > _WIDEST_UNSORTED:
        return NotImplemented
    blocks = blocks_for(rows, per_block=_ROWS_PER_BLOCK)
    REDUCE_RANKED_ROWS(
        blocks,
        samples,
        faults,
        *term,
        sums["total"],
        sums["weight"],
        *scratch_for(blocks, 2),
        block=_ROWS_PER_BLOCK * WARP,
        shared_bytes=8 * (term.k + 2 * labels * _ROWS_PER_BLOCK),
    )
    return None
