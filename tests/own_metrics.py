"""A user's metric of each kind, beside one of ours that has the same value."""

from functools import partial
from typing import NamedTuple

import numpy as np
import sklearn.metrics

import gpumetrics as gm

_RNG = np.random.default_rng(0)
LABELS, _GUESSES = _RNG.integers(3, size=(2, 60))
WEIGHTS = _RNG.uniform(0.5, 2, 60)
_NUMBERS, _INDICATORS = tuple(_RNG.normal(size=(2, 60))), tuple(_RNG.integers(2, size=(2, 60, 3)))


@gm.from_counts
def precision(tp, fp, fn, tn):
    return tp / (tp + fp)


def absolute_error(y_true, y_pred):
    return abs(y_true - y_pred)


class Own(NamedTuple):
    metric: object
    twin: object
    data: tuple


def _precision(data, **options):
    return Own(partial(precision, **options), partial(gm.precision_score, **options), data)


OWN = {
    "counts": _precision((LABELS, _GUESSES), average="macro"),
    "rows": _precision(_INDICATORS, average="samples", zero_division=1),
    "mean": Own(gm.mean_of(absolute_error), gm.mean_absolute_error, _NUMBERS),
    "samples": Own(gm.from_samples(sklearn.metrics.r2_score), gm.r2_score, _NUMBERS),
}
