"""The terms that compare one sample's class scores with its true class, in float64."""

import enum
import math
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, is_floating, namespace
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._state.samples import zero_unless

_SHORT_ROW = 32  # NumPy reduces shorter rows faster if they are not contiguous


class TermKind(enum.IntEnum):
    """The terms; `terms.cuh` lists them in the same order."""

    LOG = 0
    BRIER = 1  # summed over the columns given, so (y - p)² for a single one
    LOG_OF_LOGITS = 2
    BRIER_OF_LOGITS = 3
    HINGE = 4
    TOP_K = 5  # 1 for a hit; of equal scores, the later column ranks higher


class ScoreTerm(NamedTuple):
    kind: TermKind
    epsilon: float = 0.0  # LOG clips probabilities this far from 0 and 1
    k: int = 1
    # The rest is for a single score per sample.
    positive: int = 1  # the code of the class that the score speaks for; -1 for neither
    cutoff: float = 0.0  # TOP_K predicts that class above this
    per_label: bool = False  # each of a row's S entries has its own two classes
    only_positives: bool = False  # other samples have the term 0
    rules_out: bool = False  # of several logits, minus infinity is a class that cannot be
    rounding: float = 0.0  # how far a narrow dtype can take a row's sum from 1

    @property
    def takes_probabilities(self) -> bool:
        return self.kind in (TermKind.LOG, TermKind.BRIER)

    @property
    def sum_tolerance(self) -> float:
        """How far from 1 a row of probabilities may sum: by scikit-learn's rule, or by rounding."""
        return max(math.sqrt(self.epsilon) + 1e-8, self.rounding)


def working_scores(pred: Array, term: ScoreTerm) -> Array:
    """In float64, unless the term only compares most of them."""
    xp, (_, columns, entries) = namespace(pred), pred.shape
    only_compares = term.kind == TermKind.TOP_K or (
        term.kind == TermKind.HINGE and is_floating(pred)
    )
    if xp is np and entries == 1 and 1 < columns < _SHORT_ROW:
        pred = np.asfortranarray(pred)
    if columns > 1 and only_compares:
        return comparable(pred)
    return xp.astype(pred, xp.float64, copy=False)


def is_outside_unit(scores: Array) -> Array:
    return (scores < 0) | (scores > 1)


def is_unnormalized(probabilities: Array, term: ScoreTerm) -> Array:
    xp = namespace(probabilities)
    return xp.abs(xp.sum(probabilities, axis=1) - 1) > term.sum_tolerance


def _sum_of_squares(scores: Array) -> Array:
    xp = namespace(scores)
    if xp is np:
        return np.einsum("ncs,ncs->ns", scores, scores)  # `sum` is slow along a short axis
    return xp.sum(xp.square(scores), axis=1)


def _at_least_zero(values: Array) -> Array:
    xp = namespace(values)
    return xp.maximum(values, 0.0 if xp is np else xp.zeros_like(values))


def _clipped(probabilities: Array, epsilon: float) -> Array:
    """The portable `clip` assigns through a mask, which waits for a GPU."""
    xp, bounds = namespace(probabilities), (epsilon, 1 - epsilon)
    low, high = bounds if xp is np else (xp.full_like(probabilities, bound) for bound in bounds)
    return xp.minimum(xp.maximum(probabilities, low), high)


def _softplus(values: Array) -> Array:
    xp = namespace(values)
    return _at_least_zero(values) + xp.log1p(xp.exp(-xp.abs(values)))


def binary_terms(scores: Array, is_positive: Array, term: ScoreTerm) -> Array:
    xp = namespace(scores)
    truth = xp.astype(is_positive, xp.float64)
    match term.kind:
        case TermKind.LOG:
            clipped = _clipped(scores, term.epsilon)
            terms = -truth * xp.log(clipped)
            return terms if term.only_positives else terms + (truth - 1) * xp.log1p(-clipped)
        case TermKind.BRIER:
            return xp.square(truth - scores)
        case TermKind.TOP_K:
            return xp.astype(((scores > term.cutoff) == is_positive) | (term.k > 1), xp.float64)
    margins = (2 * truth - 1) * scores
    if term.kind == TermKind.HINGE:
        return _at_least_zero(1 - margins)
    if term.kind == TermKind.LOG_OF_LOGITS:
        return _softplus(-margins)
    return xp.exp(-2 * _softplus(margins))


def soft_binary_terms(scores: Array, truth: Array, term: ScoreTerm) -> Array:
    """Log loss and Brier, where `truth` is the positive class's probability."""
    xp = namespace(scores)
    if term.takes_probabilities:
        return binary_terms(scores, truth, term)
    loss_if_positive, loss_if_negative = _softplus(-scores), _softplus(scores)
    if term.kind == TermKind.LOG_OF_LOGITS:
        return truth * loss_if_positive + (1 - truth) * loss_if_negative
    return xp.square((1 - truth) * xp.exp(-loss_if_positive) - truth * xp.exp(-loss_if_negative))


def soft_class_terms(scores: Array, targets: Array, term: ScoreTerm) -> Array:
    """Log loss and Brier, where `targets` has each class's true probability."""
    xp = namespace(scores)
    if term.kind == TermKind.BRIER:
        return _sum_of_squares(scores - targets)
    if term.kind == TermKind.LOG:
        losses = -xp.log(_clipped(scores, term.epsilon))
    else:
        best = xp.astype(xp.argmax(scores, axis=1), xp.int64, copy=False)
        least = class_terms(scores, best, ScoreTerm(TermKind.LOG_OF_LOGITS))
        losses = (xp.max(scores, axis=1, keepdims=True) - scores) + least[:, None, :]
    if term.kind == TermKind.BRIER_OF_LOGITS:
        return _sum_of_squares(xp.exp(-losses) - targets)
    return xp.sum(zero_unless(targets > 0, losses) * targets, axis=1)


def _columns(scores: Array) -> Array:
    xp = namespace(scores)
    return xp.arange(scores.shape[1], dtype=xp.int64, device=device_of(scores))[None, :, None]


def _own_index(codes: HostArray) -> tuple[Any, ...]:
    """Of the true classes' scores; NumPy's functions "along an axis" are slow to build it."""
    rows, _, entries = codes.shape
    return np.arange(rows)[:, None, None], codes, np.arange(entries) if entries > 1 else 0


def _with_own(scores: Array, codes: Array, values: Array) -> Array:
    """A copy with other values for the true classes."""
    xp = namespace(scores)
    if xp is not np:
        return xp.where(_columns(scores) == codes, values, scores)
    scores = scores.copy("K")
    scores[_own_index(codes)] = values
    return scores


def _count_ahead(scores: Array, codes: Array, own: Array) -> Array:
    xp, ahead, tied = namespace(scores), scores > own, scores == own
    # Each true class ties with itself, unless it is NaN and so not kept.
    if xp is not np or np.count_nonzero(tied) > np.count_nonzero(~np.isnan(own)):
        ahead = ahead | (tied & (_columns(scores) > codes))
    return xp.count_nonzero(ahead, axis=1)


def class_terms(scores: Array, codes: Array, term: ScoreTerm) -> Array:
    xp, codes = namespace(scores), codes[:, None, :]
    own = scores[_own_index(codes)] if xp is np else xp.take_along_axis(scores, codes, axis=1)
    if term.kind == TermKind.LOG:
        return -xp.log(_clipped(own[:, 0, :], term.epsilon))
    if term.kind == TermKind.TOP_K:
        is_hit = _count_ahead(scores, codes, own) < term.k
        if term.rules_out and is_floating(own):
            is_hit = is_hit & (own[:, 0, :] > -math.inf)
        return xp.astype(is_hit, xp.float64)
    if term.kind == TermKind.BRIER:
        return _sum_of_squares(_with_own(scores, codes, own - 1))
    rivals = _with_own(scores, codes, xp.full_like(own, -math.inf))
    if term.kind == TermKind.HINGE:
        best = xp.astype(xp.max(rivals, axis=1), xp.float64)
        return _at_least_zero(1 - (xp.astype(own[:, 0, :], xp.float64) - best))
    # Leaving the true class out of the sums keeps a tiny loss from vanishing beside its 1.
    top = xp.max(scores, axis=1, keepdims=True)
    gap, odds = (top - own)[:, 0, :], xp.exp(rivals - top)
    rest = xp.sum(odds, axis=1)
    if term.kind == TermKind.LOG_OF_LOGITS:
        return gap + xp.log1p(rest + xp.expm1(-gap))
    return (xp.square(rest) + _sum_of_squares(odds)) / xp.square(rest + xp.exp(-gap))
