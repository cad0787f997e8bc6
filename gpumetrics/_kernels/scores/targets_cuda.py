"""Launches the kernels for soft targets."""

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.scores.targets import SUM_TOLERANCE, bad_label
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._kernels.shared.grid_sum import lasting_scratch
from gpumetrics._runtime.launcher import FLOATS, WARP, Kernel, blocks_for, combinations
from gpumetrics._runtime.launches import Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step

ROUND_TARGETS = Kernel("_kernels/scores/targets.cu", "round_targets", combinations(FLOATS))
LABEL_DISTRIBUTIONS = Kernel("_kernels/scores/targets.cu", "label_distributions")
ADD_SOFT_TERMS = Kernel("_kernels/scores/targets.cu", "add_soft_terms")


def labels_of_targets(samples: Samples) -> Array:
    soft, size = samples.soft, samples.true.size
    if soft.shape[1] == 1:
        labels = cupy.empty(samples.true.shape, soft.dtype)
        ROUND_TARGETS(blocks_for(size), samples, labels, variant=(soft.dtype.name,))
        return labels
    labels, team = cupy.empty(samples.true.shape, cupy.int64), _team_size(soft)
    bad = bad_label(samples.ignore_index)
    LABEL_DISTRIBUTIONS(blocks_for(size * team), samples, soft, team, SUM_TOLERANCE, bad, labels)
    return labels


def bind_soft_terms(samples: Samples, term: ScoreTerm, faults: Faults, totals: Array) -> Step:
    """A bound launch takes a batch's arrays only from the samples, so the targets go as groups."""
    team = _team_size(samples.pred)
    add_terms = bind_launch(
        ADD_SOFT_TERMS,
        Grid(samples.true.shape[1] * team),
        samples._replace(groups=samples.soft),
        term.kind in (TermKind.BRIER, TermKind.BRIER_OF_LOGITS),
        not term.takes_probabilities,
        term.epsilon,
        term.positive,
        samples.soft.shape[1] == 1,
        team,
        totals,
        *lasting_scratch(faults, 1),
    )
    return lambda batch: add_terms(batch._replace(groups=batch.soft))


def _team_size(values: Array) -> int:
    """A warp per sample where its many classes are neighbours in memory."""
    return WARP if values.shape[1] >= WARP and values.strides[1] == values.itemsize else 1
