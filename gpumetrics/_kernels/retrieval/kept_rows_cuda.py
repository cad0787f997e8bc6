"""Checks and keeps a batch's flat rows in one launch."""

from gpumetrics._kernels.retrieval.kept_rows import QueryRows, exact_dtype
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Appended, Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step

KEEP_QUERY_ROWS = Kernel("_kernels/retrieval/kept_rows.cu", "keep_query_rows")


def row_keeper(samples: Samples, faults: Faults, kept: QueryRows) -> Step:
    outputs = (
        Appended(kept, "ids", exact_dtype(samples.query), 1, "int64"),
        Appended(kept, "gains", kept.gains.block.dtype, 1),
        Appended(kept, "scores", exact_dtype(samples.pred), 1, "int64"),
    )
    launch = bind_launch(KEEP_QUERY_ROWS, Grid(1), samples, faults, *outputs)
    return lambda samples: launch(samples._replace(groups=samples.query))
