"""Checks and copies a batch in one launch."""

import cupy

from gpumetrics._kernels.ranking.kept_scores import (
    Kept,
    KeptRows,
    ScoreRules,
    label_dtype,
    score_rows,
)
from gpumetrics._kernels.shared.keys import bit_width
from gpumetrics._kernels.shared.teams_cuda import team_size
from gpumetrics._runtime.launcher import Kernel, blocks_for
from gpumetrics._runtime.launches import Grid, bind_launch, ends_of
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step

_KEEP_SCORES = Kernel(
    "_kernels/ranking/kept_scores.cu",
    "keep_scores",
    [("int8",), ("int16",), ("int32",), ("int64",)],
)


def keep_scores(samples: Samples, rules: ScoreRules, faults: Faults, *, copy: bool) -> Kept:
    size, team = samples.true.size, team_size(samples)
    scores = cupy.empty((size, samples.pred.shape[1]), samples.pred.dtype) if copy else None
    labels = cupy.empty(size, label_dtype(rules.n_classes))
    weights = None if samples.weights is None else cupy.empty(size, cupy.float64)
    bits = f"int{bit_width(samples.pred)}"
    _KEEP_SCORES(
        blocks_for(size * team),
        samples,
        team,
        *rules,
        faults,
        None if scores is None else scores.view(bits),
        labels.view(cupy.uint8),
        labels.itemsize,
        weights,
        False,
        variant=(bits,),
    )
    return Kept(score_rows(samples) if scores is None else scores, labels, weights)


def score_keeper(samples: Samples, rules: ScoreRules, faults: Faults, kept: KeptRows) -> Step:
    entries, team, codes = samples.true.shape[1], team_size(samples), kept.codes.block
    ends, bits = ends_of(kept, entries // codes.shape[1]), f"int{bit_width(samples.pred)}"
    return bind_launch(
        _KEEP_SCORES,
        Grid(entries * team),
        samples,
        team,
        *rules,
        faults,
        ends["scores"]._replace(dtype=samples.pred.dtype, seen_as=bits),
        ends["codes"]._replace(seen_as="uint8"),
        codes.itemsize,
        ends.get("weights"),
        codes.shape[1] > 1,
        variant=(bits,),
    )
