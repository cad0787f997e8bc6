"""`reduce_ranked_rows` for rows that are too short to repay a sort."""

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
_PAIRS_PER_LAUNCH = 1 << 31  # of labels: far below a display's watchdog, even on a small GPU


def rows_per_launch(labels: int) -> int:
    """A warp takes as long over a few labels as over one for each lane."""
    return _PAIRS_PER_LAUNCH // max(labels, WARP) ** 2


def reduce_ranked_rows(samples: Samples, term: RankTerm, faults: Faults, sums: Sums) -> Any:
    labels = samples.true.shape[1]
    if labels > _WIDEST_UNSORTED:
        return NotImplemented
    for part in samples.chunks(elements=rows_per_launch(labels) * labels):
        _reduce(part, term, faults, sums)
    return None


def _reduce(samples: Samples, term: RankTerm, faults: Faults, sums: Sums) -> None:
    rows, labels = samples.true.shape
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
