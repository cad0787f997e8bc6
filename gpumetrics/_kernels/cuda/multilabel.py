"""Launches the multilabel kernel."""

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.counts import Coding, Tables
from gpumetrics._kernels.cuda.counts import LANES, plan_tally
from gpumetrics._kernels.cuda.launcher import WARP, Kernel, blocks_for
from gpumetrics._kernels.faults import Faults
from gpumetrics._kernels.multilabel import Shares
from gpumetrics._kernels.samples import Samples

COUNT_ROWS = Kernel("multilabel.cu", "count_label_rows", LANES)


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
