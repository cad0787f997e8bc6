"""One launch reduces each row of logits, and another writes their log-odds."""

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.ranking.log_odds import OtherClasses, fixed_point_unit
from gpumetrics._kernels.shared.teams_cuda import team_size
from gpumetrics._runtime.launcher import Kernel, blocks_for
from gpumetrics._state.samples import Samples

_REDUCE_LOGIT_ROWS = Kernel("_kernels/ranking/log_odds.cu", "reduce_logit_rows")
_WRITE_LOG_ODDS = Kernel("_kernels/ranking/log_odds.cu", "write_log_odds")


def reduce_other_classes(logits: Array) -> OtherClasses:
    (rows, classes), team = logits.shape, team_size(Samples(None, logits))
    top, second, rest = (cupy.empty((rows, 1), dtype) for dtype in ("float64", "float64", "int64"))
    unit = fixed_point_unit(classes)
    _REDUCE_LOGIT_ROWS(
        blocks_for(rows * team), logits, rows, classes, team, unit, top, second, rest
    )
    return OtherClasses(top, second, rest, unit)


def log_odds(columns: Array, others: OtherClasses) -> Array:
    result = cupy.empty(columns.shape, cupy.float64)
    _WRITE_LOG_ODDS(blocks_for(columns.size), columns, *columns.shape, *others, result)
    return result
