"""Intervals for an area under a curve, from its value and the classes' sizes."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from gpumetrics._analysis.proportions import last_accepted, wilson_interval
from gpumetrics._analysis.resampled_rankings import wanted_areas
from gpumetrics._analysis.scoring import Model
from gpumetrics._arrays.libraries import HostArray, namespace
from gpumetrics._metrics.ranking.areas import roc_auc_score


class Sides(NamedTuple):
    positives: float
    negatives: float


def is_one_area(model: Model) -> bool:
    """Whether the value is the whole area of one ranking of independent rows."""
    wanted, layout = wanted_areas(model), model.batch.layout
    if wanted is None or wanted.max_fpr is not None or not model.has_independent_rows:
        return False
    return layout.form == "vector" or wanted.is_of_one_class(layout)


def is_plain_auc(model: Model) -> bool:
    wanted, layout = wanted_areas(model), model.batch.layout
    if wanted is None or model.request.declaration.function is not roc_auc_score:
        return False
    # The scores of two classes rank the samples in opposite orders, so both have the same area.
    is_pair = layout == ("classes", 2) and wanted.arrangement(layout) != "pooled"
    return wanted.max_fpr is None and model.is_plain and (layout.form == "vector" or is_pair)


def effective_sides(model: Model) -> Sides:
    """Kish's: how many rows of equal weight would say as much about each class."""
    totals, samples = _total_weights(model), model.batch.samples
    if (weights := samples.kept_weights(samples.kept())) is None or samples.weights is None:
        return totals
    if not (largest := float(namespace(weights).max(weights))):
        return totals
    squared = model.batch._replace(samples=samples._replace(weights=(weights / largest) ** 2))
    squares = _total_weights(dataclasses.replace(model, batch=squared))
    pairs = zip(totals, squares, strict=True)
    return Sides(*((total / largest) ** 2 / square if square else 0.0 for total, square in pairs))


def _total_weights(model: Model) -> Sides:
    areas = model.summary.areas
    return Sides(areas.positives.item(), areas.negatives.item())


def interval_of(model: Model, area: float, sides: Sides, z: float) -> tuple[float, float]:
    is_auc = model.request.declaration.function is roc_auc_score
    return (_newcombe_interval if is_auc else _logit_interval)(min(area, 1.0), sides, z)


def _newcombe_interval(auc: float, sides: Sides, z: float) -> tuple[float, float]:
    """Newcombe's (2006) score interval: as in Wilson's, the variance is that at each end."""
    others = max(sum(sides) / 2 - 1, 0)

    def upper(seen: float) -> float:
        def is_rejected(area: float) -> bool:
            shared = (1 - area) / (2 - area) + area / (1 + area)
            variance = area * (1 - area) * (1 + others * shared) / math.prod(sides)
            return (seen - area) ** 2 > z**2 * variance

        return last_accepted(is_rejected, seen)

    return min(1 - upper(1 - auc), auc), upper(auc)


def _logit_interval(precision: float, sides: Sides, z: float) -> tuple[float, float]:
    """Boyd, Eng and Page's (2013) for average precision: a share of the positives, in log-odds."""
    part, rest = precision * sides.positives, (1 - precision) * sides.positives
    if min(part, rest) < 0.5:  # the log-odds have no useful variance at an end of the range
        return wilson_interval(part, rest, z)
    factor = math.exp(z * math.sqrt(1 / part + 1 / rest))
    return part / (part + rest * factor), part / (part + rest / factor)


def correlation(replicates: HostArray) -> float:
    """Between two models' values on the same resamples; 0 if either does not vary."""
    defined = replicates[:, ~np.isnan(replicates).any(axis=0)]
    if not defined.size or np.ptp(defined, axis=1).min() < 1e-12:
        return 0.0
    return float(np.corrcoef(defined)[0, 1])


def mover_interval(
    a: float, b: float, of_a: tuple[float, float], of_b: tuple[float, float], correlation: float
) -> tuple[float, float]:
    """For a - b, with each variance recovered from the nearer end (Zou and Donner, 2008)."""

    def margin(first: float, second: float) -> float:
        return math.sqrt(max(first**2 + second**2 - 2 * correlation * first * second, 0))

    return a - b - margin(a - of_a[0], of_b[1] - b), a - b + margin(of_a[1] - a, b - of_b[0])
