"""A batch's labels, weights and scores, checked in one compiled pass."""

import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.jit import kernel, readable
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.steps import Write
from gpumetrics._kernels.ranking.kept_scores import (
    Kept,
    KeptRows,
    ScoreRules,
    keep_scores,
    label_dtype,
)
from gpumetrics._kernels.ranking.steps import DROPPED


def score_keeper(samples: Samples, rules: ScoreRules, faults: Faults, kept: KeptRows) -> Any:
    if not rules.negative_weights:
        return NotImplemented
    dtype, classes = np.dtype(label_dtype(rules.n_classes)), samples.pred.shape[1]
    ignored = samples.ignore_index if samples.may_ignore else None
    bounds = (0.0, 1.0) if rules.probabilities else (-math.inf, math.inf)

    def keep(samples: Samples) -> list[Write]:
        true, pred, weights, mask = samples[:4]
        scores = pred.transpose(0, 2, 1).reshape(-1, classes)
        labels = np.empty(true.size, dtype)
        weights = None if weights is None else weights.astype(np.float64).ravel()
        mask = None if mask is None else readable(mask).ravel()
        arrays = readable(true).ravel(), readable(scores), weights, mask
        if _label_if_clean(*arrays, ignored, rules.n_classes, *bounds, labels):
            return kept.appending_kept(Kept(scores, labels, weights))
        return kept.appending_kept(
            keep_scores(samples, rules, faults, copy=False)
        )  # names the fault

    return keep


@kernel
def _label_if_clean(
    true: HostArray,
    scores: HostArray,
    weights: HostArray | None,
    mask: HostArray | None,
    ignore_index: int | None,
    n_classes: int,
    low: float,
    high: float,
    labels: HostArray,
) -> bool:
    """Fills `labels`, and zeroes the weights of dropped samples."""
    is_clean = True
    for row in range(len(true)):
        if (mask is not None and not mask[row]) or (
            ignore_index is not None and true[row] == ignore_index
        ):
            labels[row] = DROPPED
            if weights is not None:
                weights[row] = 0
            continue
        labels[row] = np.int64(true[row])
        is_clean &= (labels[row] == true[row]) & (labels[row] >= 0) & (labels[row] < n_classes)
        if weights is not None:
            is_clean &= abs(weights[row]) < math.inf
        for column in range(scores.shape[1]):
            score = scores[row, column]
            is_clean &= (score >= low) & (score <= high) & (abs(score) < math.inf)
    return is_clean
