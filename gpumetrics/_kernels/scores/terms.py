"""The terms that compare one sample's scores with its true class, in float64.

Each takes and gives arrays with a value per sample. `terms.cuh` and its users have CUDA's.
"""

import enum
import functools
import math
from typing import NamedTuple

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._kernels.scores.reduction import Need, RowReduction, RowRequest
from gpumetrics._runtime.dispatch import primitive


class TermKind(enum.IntEnum):
    """The terms; `terms.cuh` lists them in the same order."""

    LOG = 0
    BRIER = 1  # summed over the columns given, so (y - p)² for a single one
    LOG_OF_LOGITS = 2
    BRIER_OF_LOGITS = 3
    HINGE = 4
    TOP_K = 5  # 1 for a hit; of equal scores, the later column ranks higher


_NEEDS: dict[TermKind, int] = {
    TermKind.LOG: Need.OWN | Need.SUM,
    TermKind.BRIER: Need.OWN | Need.SUM | Need.SQUARES,
    TermKind.LOG_OF_LOGITS: Need.OWN | Need.SUM | Need.EXPONENTIALS,
    TermKind.BRIER_OF_LOGITS: Need.OWN | Need.SUM | Need.SQUARES | Need.EXPONENTIALS,
    TermKind.HINGE: Need.OWN,
    TermKind.TOP_K: Need.OWN | Need.RANK,
}


class ScoreTerm(NamedTuple):
    kind: TermKind
    epsilon: float = 0.0  # LOG clips probabilities this far from 0 and 1
    k: int = 1
    is_soft: bool = False  # a log or Brier term is taken against `Samples.soft`
    # For several columns.
    rules_out: bool = False  # a logit of minus infinity is a class that cannot be
    rounding: float = 0.0  # how far a narrow dtype can take a row's sum from 1
    requires_unit_sum: bool = False  # by `screen_row_sums`; else such rows are only counted
    # For a single score per sample.
    positive: int = 1  # the code of the class that the score speaks for; -1 for neither
    cutoff: float = 0.0  # TOP_K predicts that class above this
    per_label: bool = False  # each of a row's S entries has its own two classes
    only_positives: bool = False  # other samples have the term 0

    @property
    def takes_probabilities(self) -> bool:
        return self.kind <= TermKind.BRIER

    @property
    def sum_tolerance(self) -> float:
        """Past this, a row is counted as not summing to 1: by scikit-learn's rule, or rounding."""
        return max(math.sqrt(self.epsilon) + 1e-8, self.rounding)

    @property
    def request(self) -> RowRequest:
        return _request(self.kind, self.is_soft, self.rules_out)


@functools.cache
def _request(kind: TermKind, is_soft: bool, rules_out: bool) -> RowRequest:
    needs = _NEEDS[kind] | Need.LABEL if is_soft else _NEEDS[kind]
    # Against a soft target, a Brier term is a difference, which may cancel.
    in_float64 = is_soft and kind == TermKind.BRIER_OF_LOGITS
    return RowRequest(int(needs), kind <= TermKind.BRIER, rules_out, in_float64)


def clipped(probabilities: Array, epsilon: float) -> Array:
    """Not by `clip`, whose portable form assigns through a mask, and so waits for a GPU."""
    xp = namespace(probabilities)
    above = xp.maximum(probabilities, xp.full_like(probabilities, epsilon))
    return xp.minimum(above, xp.full_like(above, 1 - epsilon))


def _at_least_zero(values: Array) -> Array:
    xp = namespace(values)
    return xp.maximum(values, xp.zeros_like(values))


def _softplus(values: Array) -> Array:
    xp = namespace(values)
    return _at_least_zero(values) + xp.log1p(xp.exp(-xp.abs(values)))


@primitive(numpy="terms_numpy")
def binary_terms(scores: Array, codes: Array, targets: Array, term: ScoreTerm) -> Array:
    """Of one float64 score per sample. `targets` are the soft ones, or None."""
    xp = namespace(scores)
    truth = xp.astype(codes == term.positive, xp.float64)
    if targets is not None:
        # The labels may be any two, so a fraction gives how far the truth is from its label.
        targets = xp.astype(targets, xp.float64, copy=False)
        truth = xp.abs(truth - _at_least_zero(xp.minimum(targets, 1 - targets)))
    match term.kind:
        case TermKind.LOG:
            scores = clipped(scores, term.epsilon)
            terms = -truth * xp.log(scores)
            return terms if term.only_positives else terms + (truth - 1) * xp.log1p(-scores)
        case TermKind.BRIER:
            return xp.square(truth - scores)
        case TermKind.HINGE:
            return _at_least_zero(1 - (2 * truth - 1) * scores)
        case TermKind.TOP_K:
            return xp.astype(((scores > term.cutoff) == (truth == 1)) | (term.k > 1), xp.float64)
    # In terms of the class that the logit speaks against, so that nothing cancels.
    size = xp.abs(scores)
    odds, its_truth = xp.exp(-size), xp.abs(xp.astype(scores > 0, xp.float64) - truth)
    if term.kind == TermKind.LOG_OF_LOGITS:
        return xp.log1p(odds) + its_truth * size
    return xp.square(odds / (1 + odds) - its_truth)


def class_terms(rows: RowReduction, term: ScoreTerm) -> Array:
    xp = namespace(rows.own)
    match term.kind:
        case TermKind.LOG_OF_LOGITS:
            return _softplus((rows.shift - rows.own) + xp.log(rows.sum))
        case TermKind.BRIER_OF_LOGITS:
            total = rows.sum + xp.exp(rows.own - rows.shift)
            terms = (xp.square(rows.sum) + rows.squares) / xp.square(total)
            return xp.where(rows.other > -math.inf, terms, 0.0)
        case TermKind.LOG:
            return -xp.log(clipped(rows.own, term.epsilon))
        case TermKind.BRIER:
            return rows.squares + xp.square(1 - rows.own)
        case TermKind.HINGE:
            return _at_least_zero(1 - (rows.own - rows.other))
    return xp.astype((rows.ahead < term.k) & (rows.own > -math.inf), xp.float64)
