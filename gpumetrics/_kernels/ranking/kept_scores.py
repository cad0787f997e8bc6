"""A batch's scores, labels and weights, checked and copied in the form that rankings keep."""

import functools
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._kernels.core.dispatch import primitive
from gpumetrics._kernels.core.faults import Fault, Faults
from gpumetrics._kernels.core.labels import checked_codes, comparable
from gpumetrics._kernels.core.samples import Samples, zero_unless
from gpumetrics._kernels.ranking.steps import DROPPED


class ScoreRules(NamedTuple):
    """What a sample must meet besides being finite."""

    n_classes: int  # its label is below this
    probabilities: bool  # its scores are in [0, 1]
    negative_weights: bool = True


class Kept(NamedTuple):
    """One row per entry of the Samples."""

    scores: Array  # (N * S, C), in their own dtype; a dropped sample's may be anything
    labels: Array  # (N * S,) of `label_dtype`; DROPPED where masked, ignored or bad
    weights: Array  # (N * S,) finite float64, or None


@functools.lru_cache  # NumPy takes microseconds to name a dtype
def label_dtype(n_classes: int) -> str:
    return np.min_scalar_type(-max(n_classes, 1) - 1).name


def score_rows(samples: Samples) -> Array:
    """(N * S, C); a view if the strides allow."""
    xp, (rows, classes, entries) = namespace(samples.pred), samples.pred.shape
    return xp.reshape(xp.permute_dims(samples.pred, (0, 2, 1)), (rows * entries, classes))


@primitive(cuda="kept_scores_cuda")
def keep_scores(samples: Samples, rules: ScoreRules, faults: Faults, *, copy: bool) -> Kept:
    """Without `copy`, the scores and weights may be views of the caller's."""
    xp = namespace(samples.pred)
    parts = [_checked_labels(part, rules, faults) for part in samples.chunks(split_rows=True)]
    scores, weights = score_rows(samples), samples.weights
    if weights is not None:
        weights = xp.reshape(xp.astype(weights, xp.float64, copy=False), (-1,))
        is_finite = xp.isfinite(weights)
        if copy or xp is not np or not is_finite.all():
            weights = zero_unless(is_finite, weights)
    labels = parts[0] if len(parts) == 1 else xp.concat(parts)
    return Kept(xp.asarray(scores, copy=True) if copy else scores, labels, weights)


def _checked_labels(samples: Samples, rules: ScoreRules, faults: Faults) -> Array:
    xp = namespace(samples.pred)
    codes, keep = checked_codes(samples.true, rules.n_classes, samples.kept(), faults)
    keep = faults.screen_finite(Fault.PRED_NOT_FINITE, samples.pred, keep)
    keep = samples.screen_weights(faults, keep)
    if rules.probabilities:
        scores = comparable(samples.pred)
        outside = xp.any((scores < 0) | (scores > 1), axis=1)
        keep = faults.screen(Fault.PRED_NOT_ALLOWED, outside, keep)
    if samples.weights is not None and not rules.negative_weights:
        keep = faults.screen(Fault.WEIGHT_NEGATIVE, comparable(samples.weights) < 0, keep)
    labels = xp.astype(codes, getattr(xp, label_dtype(rules.n_classes)))
    if keep is not None:
        labels = xp.where(keep, labels, xp.full_like(labels, DROPPED))
    return xp.reshape(labels, (-1,))
