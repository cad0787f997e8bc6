"""rapidstats, given Polars columns."""

from functools import partial

import polars as pl
import rapidstats
from rapidstats import metrics


def _column(array):
    return None if array is None else pl.Series(array)


def _ranking(function, device, true, scores, sample_weight=None):
    return [partial(function, *map(_column, (true, scores, sample_weight)))]


def _regression(function, device, true, pred):
    return [partial(function, pl.Series(true), pl.Series(pred))]


def _interval(device, true, scores, n_resamples):
    bootstrap = rapidstats.Bootstrap(n_resamples, seed=0)
    return _ranking(bootstrap.average_precision, device, true, scores)


TASKS = {
    "roc_auc_score": partial(_ranking, metrics.roc_auc),
    "average_precision_score": partial(_ranking, metrics.average_precision),
    "mean_squared_error": partial(_regression, metrics.mean_squared_error),
    "r2_score": partial(_regression, metrics.r2),
    "precision_interval": _interval,
}
