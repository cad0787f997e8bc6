"""Labels and terms of targets that are probabilities: one-hot, smoothed or mixed rows."""

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._kernels.scores.reduction import Need, RowRequest, reduce_rows, row_chunks
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind, clipped
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.samples import Samples, zero_unless

SUM_TOLERANCE = 2.0**-5  # bfloat16 rounds a distribution's sum by up to 2^-8
_OF_TARGETS = RowRequest(Need.LABEL | Need.OWN | Need.SUM, probabilities=True)


@primitive(cuda="targets_cuda")
def labels_of_targets(samples: Samples) -> Array:
    """(N, S) labels of `samples.soft`. A bad target gets a value that is no label.

    Of one column: whether it is above 0.5. Values outside (0, 1) stay as they are.
    Of several: the first maximum, or ignore_index if that fills the row.
    """
    xp = namespace(samples.soft)
    if samples.soft.shape[1] == 1:
        targets = comparable(samples.soft[:, 0, :])
        return xp.where((targets > 0) & (targets < 1), xp.round(targets), targets)  # 0.5 gives 0
    chunks = row_chunks(Samples(None, samples.soft))
    parts = [_first_maxima(chunk.pred, samples.ignore_index) for chunk in chunks]
    return xp.reshape(xp.concat(parts, axis=None), samples.true.shape) if parts[1:] else parts[0]


def bad_label(ignore_index: int | None) -> int:
    return -2 if ignore_index == -1 else -1


def _first_maxima(targets: Array, ignored: int | None) -> Array:
    xp = namespace(targets)
    rows = reduce_rows(targets, xp.zeros_like(targets[:, 0, :], dtype=xp.int64), _OF_TARGETS)
    is_good = (rows.label >= 0) & (xp.abs(rows.sum + rows.own - 1) <= SUM_TOLERANCE)
    labels = xp.where(is_good, rows.label, bad_label(ignored))
    if ignored is None:
        return labels
    least = xp.astype(xp.min(comparable(targets), axis=1), xp.float64)
    is_ignored = (least == ignored) & (xp.maximum(rows.own, rows.other) == ignored)
    return xp.where(is_ignored, ignored, labels)


@primitive(numba="targets_numba", gain=Gain(nanoseconds=4, compile_seconds=0.5))
def soft_class_terms(
    scores: Array, targets: Array, top: Array, least_loss: Array, term: ScoreTerm
) -> Array:
    """(N, S) log or Brier terms of (N, C, S) scores.

    Logits come with their greatest, and the log loss that its class would have.
    """
    xp = namespace(targets)
    # The two arrays per sample ride along as labels and weights, to be cut into the same blocks.
    blocks = Samples(top, scores, least_loss, soft=targets).chunks(split_rows=True)
    parts = [_soft_terms(each.pred, each.soft, each.true, each.weights, term) for each in blocks]
    return xp.reshape(xp.concat(parts, axis=None), scores.shape[::2])


@np.errstate(all="ignore")  # a dropped sample may hold anything
def _soft_terms(
    scores: Array, targets: Array, top: Array, least_loss: Array, term: ScoreTerm
) -> Array:
    xp = namespace(scores)
    scores, targets = xp.astype(scores, xp.float64), xp.astype(targets, xp.float64)
    if term.kind == TermKind.BRIER:
        return xp.sum(xp.square(scores - targets), axis=1)
    if term.kind == TermKind.LOG:
        losses = -xp.log(clipped(scores, term.epsilon))
    else:
        losses = (top[:, None, :] - scores) + least_loss[:, None, :]
    if term.kind == TermKind.BRIER_OF_LOGITS:
        return xp.sum(xp.square(xp.exp(-losses) - targets), axis=1)
    return xp.sum(zero_unless(targets > 0, losses) * targets, axis=1)
