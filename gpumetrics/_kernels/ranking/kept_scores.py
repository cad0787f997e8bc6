"""A batch's scores, labels and weights, checked and copied in the form that rankings keep."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.labels.encoding import checked_codes, comparable
from gpumetrics._kernels.ranking.steps import DROPPED
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step, Write


class ScoreRules(NamedTuple):
    """What a sample must meet besides being finite."""

    n_classes: int  # its label is below this
    probabilities: bool  # its scores are in [0, 1]
    negative_weights: bool = True
    logits: bool = False  # of several classes, of which all but one may be minus infinity


class Kept(NamedTuple):
    """One row per entry of the Samples."""

    scores: Array  # (N * S, C), in their own dtype; a dropped sample's may be anything
    labels: Array  # (N * S,) of `label_dtype`; DROPPED where masked, ignored or bad
    weights: Array  # (N * S,) finite float64, or None


@dataclasses.dataclass(eq=False)
class KeptRows(Record):
    """A row is a sample, or a pixel of one."""

    scores: Rows = stored("scores")  # (rows, columns), in the dtypes in which they came
    codes: Rows = stored("labels")  # as Kept.labels: (rows, 1), or (rows, columns) if multilabel
    weights: Rows = stored("weights")  # (rows,), once a batch had some

    def appending_kept(self, kept: Kept) -> list[Write]:
        scores, labels, weights = as_rows(
            kept, self.scores.block.shape[1], self.codes.block.shape[1]
        )
        writes = [self.appending("scores", scores), self.appending("codes", labels)]
        if self.weights is not None:
            weights = ones_per_row(labels) if weights is None else weights
            writes.append(self.appending("weights", weights))
        return writes


def as_rows(kept: Kept, columns: int, labels_per_row: int) -> Kept:
    """In the shapes of KeptRows."""
    scores, labels, weights = kept
    rows = labels.shape[0] // labels_per_row
    reshape = np.ndarray.reshape if type(labels) is np.ndarray else namespace(labels).reshape
    weights = None if weights is None else reshape(weights, (rows, labels_per_row))[:, 0]
    return Kept(reshape(scores, (rows, columns)), reshape(labels, (rows, labels_per_row)), weights)


def ones_per_row(array: Array) -> Array:
    xp = namespace(array)
    return xp.ones(array.shape[0], dtype=xp.float64, device=device_of(array))


@functools.lru_cache  # NumPy takes microseconds to name a dtype
def label_dtype(n_classes: int) -> str:
    return np.min_scalar_type(-max(n_classes, 1) - 1).name


def score_rows(samples: Samples) -> Array:
    """(N * S, C); a view if the strides allow."""
    xp, (rows, classes, entries) = namespace(samples.pred), samples.pred.shape
    if entries == 1:
        return samples.pred[:, :, 0]
    return xp.reshape(xp.permute_dims(samples.pred, (0, 2, 1)), (rows * entries, classes))


@primitive(
    numba="kept_scores_numba", cuda="kept_scores_cuda", gain=Gain(nanoseconds=1, compile_seconds=1)
)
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


@primitive(
    numba="kept_scores_numba", cuda="kept_scores_cuda", gain=Gain(nanoseconds=1, compile_seconds=1)
)
def score_keeper(samples: Samples, rules: ScoreRules, faults: Faults, kept: KeptRows) -> Step:
    """Appends what `keep_scores` gives."""
    return lambda samples: kept.appending_kept(keep_scores(samples, rules, faults, copy=False))


def _checked_labels(samples: Samples, rules: ScoreRules, faults: Faults) -> Array:
    xp = namespace(samples.pred)
    codes, keep = checked_codes(samples.true, rules.n_classes, samples.kept(), faults)
    if rules.logits:
        keep = faults.screen_logits(samples.pred, keep)
    else:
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
    return labels.ravel() if xp is np else xp.reshape(labels, (-1,))
