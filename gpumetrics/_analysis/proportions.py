"""Closed forms for shares: Wilson's interval, McNemar's test and Tango's interval."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpumetrics._analysis.count_tables import label_codes
from gpumetrics._analysis.scoring import Model
from gpumetrics._arrays.libraries import Array, HostArray, is_sparse, namespace
from gpumetrics._metrics.classification.accuracy import accuracy_score
from gpumetrics._metrics.classification.precision_recall import (
    f1_score,
    fbeta_score,
    jaccard_score,
)
from gpumetrics._metrics.registry import DECLARED_SO_FAR
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.base import Holds
from gpumetrics._statistics.row_tables import row_cells

_BOUNDED_MEANS = ("label_ranking_average_precision_score", "label_ranking_loss", "ndcg_score")


class Share(NamedTuple):
    """Numbers of samples, and the metric as a rising function of the part's share."""

    part: float
    rest: float
    to_metric: Callable[[float], float] = float


def share_of(model: Model) -> Share | None:
    """F1 is no share, but it is 2J / (1 + J), and the Jaccard index J is one."""
    if trials := model.trials:
        return Share(*trials)
    function, options = model.request.declaration.function, dict(model.request.options)
    if function not in (f1_score, fbeta_score) or options.pop("beta", 1) != 1:
        return None
    jaccard = DECLARED_SO_FAR[jaccard_score.__name__].make(options)
    if not (jaccard.trials and (trials := jaccard.trials(model.summary))):
        return None
    return Share(float(trials[0]), float(trials[1]), lambda index: 2 * index / (1 + index))


def is_share(model: Model) -> bool:
    return model.is_plain and share_of(model) is not None


def is_accuracy(model: Model) -> bool:
    return model.request.declaration.function is accuracy_score and is_share(model)


def is_unanimous(model: Model, estimate: float, resampled: HostArray) -> bool:
    """Whether a score from 0 to 1 is at its end in each row or subject, and so in each resample.

    The interval is then Wilson's, for the share of rows or subjects on which it would not be.
    """
    statistic, declaration = model.statistic, model.request.declaration
    if estimate not in (0, 1) or not np.allclose(resampled, estimate, rtol=0, atol=1e-12):
        return False
    if model.metric.trials or statistic.takes.queries:
        return bool(model.request.options.get("normalize", True))
    if estimate != declaration.greater_is_better or model.request.item is not None:
        return False  # not its best value, or a likelihood ratio
    if declaration.family is None:  # the range of a user's own formula is unknown
        return statistic.resampling.is_mean_of_scores
    is_bounded = statistic.holds in (Holds.LABEL_PAIRS, Holds.SCORES)
    return is_bounded or model.request.name in _BOUNDED_MEANS


def wilson_interval(right: float, wrong: float, z: float) -> tuple[float, float]:
    def lower(part: float, rest: float) -> float:
        # The quadratic's smaller root, in the form that does not cancel near zero.
        n = part + rest
        return part**2 / n / (part + z**2 / 2 + z * math.sqrt(part * rest / n + z**2 / 4))

    return lower(right, wrong), 1 - lower(wrong, right)


def disagreements(first: Model, second: Model) -> tuple[int, int]:
    """The numbers of rows that only the first, and only the second, gets right."""
    a, b = _is_wrong(first), _is_wrong(second)
    xp = namespace(a)
    return int(xp.count_nonzero(b & ~a)), int(xp.count_nonzero(a & ~b))


def _is_wrong(model: Model) -> Array:
    if is_sparse(model.batch.samples.true):
        return row_cells(model.batch, None, Faults())[0][:, 1:3].any(axis=1)  # fp and fn
    true, pred, keep = label_codes(model.batch)
    return namespace(true).any(true != pred if keep is None else (true != pred) & keep, axis=1)


def mcnemar_p_value(only_a: int, only_b: int) -> float:
    """The exact test: twice a fair coin's tail, summed from its largest term outward."""
    n, k = only_a + only_b, min(only_a, only_b)
    if n <= 2 * k + 1:
        return 1.0
    log_largest = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) - n * math.log(2)
    # Ten standard deviations further out, the terms are below float64's precision.
    heads = np.arange(k, max(0, k - 5 * math.isqrt(n) - 50), -1)
    relative = 1 + np.cumprod(heads / (n - heads + 1)).sum()
    return math.exp(log_largest + math.log(2 * relative))


def tango_interval(only_a: int, only_b: int, n: float, z: float) -> tuple[float, float]:
    """The differences between two paired proportions that a score test does not reject."""
    return -_tango_upper(only_b, only_a, n, z), _tango_upper(only_a, only_b, n, z)


def _tango_upper(only_a: int, only_b: int, n: float, z: float) -> float:
    def is_rejected(difference: float) -> bool:
        # The likeliest share of rows that only b gets right, given this difference.
        linear = (2 * n - only_a + only_b) * difference - only_a - only_b
        spread = difference * (1 - difference)
        share = (math.sqrt(max(linear**2 + 8 * n * only_b * spread, 0)) - linear) / (4 * n)
        return (only_a - only_b - n * difference) ** 2 > z**2 * n * (2 * share + spread)

    return last_accepted(is_rejected, (only_a - only_b) / n)


def last_accepted(is_rejected: Callable[[float], bool], estimate: float) -> float:
    """The upper end of a score interval, by bisection between the estimate and 1."""
    low, high = estimate, 1.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if is_rejected(middle) else (middle, high)
    return high
