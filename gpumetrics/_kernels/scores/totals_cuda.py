"""`term_adder` in one launch."""

from typing import Any

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.core.arguments import PACKET_BYTES
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.grid_sum import lasting_scratch
from gpumetrics._kernels.core.launcher import BLOCK, FLOATS, WARP, Kernel, combinations
from gpumetrics._kernels.core.launches import Grid, bind_launch
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.scores.terms import ScoreTerm
from gpumetrics._kernels.scores.totals import TermSums

REDUCE_ROWS = Kernel("scores/totals.cu", "reduce_rows", combinations(FLOATS))

_SCORES_PER_THREAD = 16  # enough to outweigh the merging within a team


def term_adder(samples: Samples, term: ScoreTerm, faults: Faults, sums: TermSums) -> Any:
    if samples.pred.dtype.name not in FLOATS:
        return NotImplemented
    pred, team = samples.pred, _team_size(samples.pred)
    return bind_launch(
        REDUCE_ROWS,
        Grid(samples.true.shape[1], BLOCK // team),
        samples,
        faults,
        term.kind,
        term.epsilon,
        term.sum_tolerance,
        term.cutoff,
        term.k,
        term.positive,
        term.only_positives,
        term.per_label,
        team,
        _has_packed_scores(pred),
        sums.totals,
        sums.irregular,
        sums.counts,
        sums.weights,
        sums.counts.size,
        *lasting_scratch(faults, 1),
        variant=(pred.dtype.name,),
    )


def _team_size(pred: Array) -> int:
    """The threads per sample, such that neighbouring threads read neighbouring memory."""
    _, classes, entries = pred.shape
    to_next_sample = abs(pred.strides[2 if entries > 1 else 0])
    if to_next_sample < abs(pred.strides[1]):
        return 1
    wanted = max(1, classes // _SCORES_PER_THREAD)
    return BLOCK if wanted >= BLOCK else min(WARP, 1 << (wanted.bit_length() - 1))


def _has_packed_scores(pred: Array) -> bool:
    steps = pred.strides[0], pred.strides[2] if pred.shape[2] > 1 else 0
    is_aligned = all(offset % PACKET_BYTES == 0 for offset in (pred.data.ptr, *steps))
    return is_aligned and pred.strides[1] == pred.itemsize
