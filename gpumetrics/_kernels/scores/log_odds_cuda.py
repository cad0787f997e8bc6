"""The rivals of each row in one launch, and log-odds in another."""

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.ranking.kept_scores_cuda import team_size
from gpumetrics._kernels.scores.log_odds import Rivals, fixed_point_unit
from gpumetrics._runtime.launcher import Kernel, blocks_for
from gpumetrics._state.samples import Samples

_FIND_ROW_RIVALS = Kernel("_kernels/scores/log_odds.cu", "find_row_rivals")
_WRITE_LOG_ODDS = Kernel("_kernels/scores/log_odds.cu", "write_log_odds")


def find_rivals(logits: Array) -> Rivals:
    (rows, classes), team = logits.shape, team_size(Samples(None, logits))
    top, second, rest = (cupy.empty((rows, 1), dtype) for dtype in ("float64", "float64", "int64"))
    unit = fixed_point_unit(classes)
    _FIND_ROW_RIVALS(blocks_for(rows * team), logits, rows, classes, team, unit, top, second, rest)
    return Rivals(top, second, rest, unit)


def log_odds(columns: Array, rivals: Rivals) -> Array:
    result = cupy.empty(columns.shape, cupy.float64)
    _WRITE_LOG_ODDS(blocks_for(columns.size), columns, *columns.shape, *rivals, result)
    return result
