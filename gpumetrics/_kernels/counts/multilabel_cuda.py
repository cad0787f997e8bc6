"""Launches the multilabel kernel."""

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.launcher import WARP, Kernel, blocks_for
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.counts.multilabel import Shares
from gpumetrics._kernels.counts.pairs import Coding, Tables
from gpumetrics._kernels.counts.pairs_cuda import LANES, plan_tally

COUNT_ROWS = Kernel("counts/multilabel.cu", "count_label_rows", LANES)


def count_multilabel(
    samples: Samples, faults: Faults, coding: Coding, shares: Shares, tables: Tables, rows: Array
) -> tuple[Tables, Array]:
    n, width = samples.true.shape
    plan = plan_tally(tables, n * width)
    lanes = WARP if width >= WARP // 2 else 1
    COUNT_ROWS(
        blocks_for(n * lanes),
        *(samples, faults, coding, *shares, *tables, plan.cells, plan.copies, rows),
        variant=(lanes,),
        shared_bytes=plan.shared_bytes,
    )
    return tables, rows
