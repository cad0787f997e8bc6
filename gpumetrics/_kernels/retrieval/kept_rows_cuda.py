"""Checks and keeps a batch's flat rows in one launch."""

from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.launcher import Kernel
from gpumetrics._kernels.core.launches import Grid, bind_launch, ends_of
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.steps import Step
from gpumetrics._kernels.retrieval.kept_rows import QueryRows

KEEP_QUERY_ROWS = Kernel("retrieval/kept_rows.cu", "keep_query_rows")


def row_keeper(samples: Samples, faults: Faults, kept: QueryRows) -> Step:
    ends = ends_of(kept, 1)
    outputs = ends["ids"], ends["gains"], ends["scores"]
    launch = bind_launch(KEEP_QUERY_ROWS, Grid(1), samples, faults, *outputs)
    return lambda samples: launch(samples._replace(groups=samples.query))
