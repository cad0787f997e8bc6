"""Errors of forecasts: against the naive forecast, and of ensembles and intervals."""

import functools
import math
from typing import Any

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.lazy import is_dask
from gpumetrics._arrays.libraries import Array, HostArray, is_sparse, namespace, to_numpy
from gpumetrics._errors import warn_undefined
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.options import check_number
from gpumetrics._inputs.ragged import read_ragged
from gpumetrics._inputs.scales import SCALES
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike, summarize
from gpumetrics._metrics.undefined import Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._runtime.threads import even_slices, map_parts
from gpumetrics._state.samples import chunk_elements
from gpumetrics._statistics.forecasts import (
    CoveredValues,
    EnsembleLosses,
    ScaledErrors,
    mean_size,
)
from gpumetrics._statistics.ranking_totals import WeightedTotal


def _scaled_error(of: str, *, season: int) -> Metric:
    check_number("season", season, 1, integer=True)

    def formula(sums: WeightedTotal, undefined: Undefined) -> Any:
        errors, varying, flat = np.moveaxis(undefined.mean(*sums), -1, 0)
        if not undefined.is_nan and flat:
            outcome = f"leaves out {100 * flat:.3g}% of the series" if varying else "is NaN"
            warn_undefined(
                f"{of.upper()} {outcome}: their history is flat, or too short to scale by."
            )
        return divide(errors, varying)

    return Metric(ScaledErrors(of), formula)


def _score_series(
    of: str,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_train: ArrayLike,
    season: int,
    weights: ArrayLike,
) -> Any:
    scaled = _scaled_error(of, season=season)
    true, pred, train = map(_series, (y_true, y_pred, y_train), ("y_true", "y_pred", "y_train"))
    if train.shape[0] != true.shape[0] or train.shape[1] <= season:
        raise ValueError(
            f"y_train has shape {tuple(train.shape)}, but needs a row for each of the "
            f"{true.shape[0]} series of y_true, with more than season={season} steps."
        )
    values = {SCALES[of]: _naive_errors(train, int(season), of)}
    return summarize(scaled.statistic, true, pred, weights, then=scaled.result, values=values)


def _series(given: ArrayLike, name: str) -> Array:
    """With a row for each."""
    if is_dask(given):
        rows = given.to_dask_array(lengths=True) if hasattr(given, "to_dask_array") else given
        return rows[None, :] if rows.ndim == 1 else rows
    ragged = read_ragged(given, name) if name == "y_train" else None
    operand = ragged.padded(0) if ragged else as_operand(given, name)
    operand.require_numbers()
    values = operand.values.toarray() if is_sparse(operand.values) else operand.values
    if values.ndim > 2:
        raise ValueError(f"{name} has shape {tuple(values.shape)}, but needs a row per series.")
    if ragged:
        return np.where(ragged.is_entry(), values, np.nan)
    return values[None, :] if values.ndim == 1 else values


def _naive_errors(train: Array, season: int, of: str) -> Array:
    if is_dask(train):  # each series' is one number
        blocks, no_rows = train.rechunk({1: -1}), np.empty(0)
        return blocks.map_blocks(_naive_errors, season, of, drop_axis=1, meta=no_rows)
    with choose_device([train]) as context:
        train = context.take(train)
        xp = namespace(train)

        def of_rows(rows: slice) -> HostArray:
            part = xp.astype(train[rows, :], xp.float64)
            if xp.any(xp.abs(part) == math.inf):
                raise ValueError("y_train contains infinity. Use NaN for a step without a value.")
            errors = part[:, season:] - part[:, :-season]
            return to_numpy(mean_size(errors, errors == errors, of)[0])

        parts = even_slices(train.shape[0], chunk_elements(train) // train.shape[1])
        return np.concatenate([np.empty(0), *map_parts(train, of_rows, parts)])


@metric("regression", functools.partial(_scaled_error, "mase"), greater_is_better=False)
def mean_absolute_scaled_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    y_train: ArrayLike,
    season: int = 1,
    sample_weight: ArrayLike = None,
) -> float:
    """MASE: each series' MAE, over that of the naive forecast on its history.

    A series whose naive forecast has no error is left out, with a warning. An Accumulator takes
    `scale=`, each row's divisor, in the place of `y_train`.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_series, horizon), or (horizon,) for one series
        The true and the forecast values.
    y_train : array-like of shape (n_series, n_steps), or (n_steps,)
        The history of each series. Rows may be ragged, and NaN stands for a step without a value.
    season : int, default=1
        The naive forecast repeats the value from this many steps before.
    sample_weight : array-like of shape (n_series,), optional
        How much each series counts.

    Returns
    -------
    float
        The mean over the series. 0 is the best.

    See Also
    --------
    root_mean_squared_scaled_error : For forecasts of the mean, and for intermittent demand.

    References
    ----------
    * Hyndman and Koehler (2006). Another look at measures of forecast accuracy.

    Examples
    --------
    >>> from gpumetrics import mean_absolute_scaled_error
    >>> mean_absolute_scaled_error([7, 9], [8, 8], y_train=[1, 3, 5])
    0.5
    """
    return _score_series("mase", y_true, y_pred, y_train, season, sample_weight)


@metric("regression", functools.partial(_scaled_error, "rmsse"), greater_is_better=False)
def root_mean_squared_scaled_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    y_train: ArrayLike,
    season: int = 1,
    sample_weight: ArrayLike = None,
) -> float:
    """RMSSE: each series' RMSE, over that of the naive forecast on its history.

    A series whose naive forecast has no error is left out, with a warning. An Accumulator takes
    `scale=`, each row's divisor, in the place of `y_train`.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_series, horizon), or (horizon,) for one series
        The true and the forecast values.
    y_train : array-like of shape (n_series, n_steps), or (n_steps,)
        The history of each series. Rows may be ragged, and NaN stands for a step without a value.
    season : int, default=1
        The naive forecast repeats the value from this many steps before.
    sample_weight : array-like of shape (n_series,), optional
        How much each series counts.

    Returns
    -------
    float
        The mean over the series. 0 is the best.

    See Also
    --------
    mean_absolute_scaled_error : For forecasts of the median.

    References
    ----------
    * Hyndman and Koehler (2006). Another look at measures of forecast accuracy.

    Examples
    --------
    >>> from gpumetrics import root_mean_squared_scaled_error
    >>> root_mean_squared_scaled_error([7, 9], [8, 8], y_train=[1, 3, 5])
    0.5
    """
    return _score_series("rmsse", y_true, y_pred, y_train, season, sample_weight)


def _mean(sums: WeightedTotal, undefined: Undefined) -> Any:
    return undefined.mean(*sums)[..., 0]


def _crps() -> Metric:
    return Metric(EnsembleLosses(), _mean, ("y_true", "ensemble"))


@metric("regression", _crps, greater_is_better=False)
def crps(y_true: ArrayLike, ensemble: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The continuous ranked probability score of an ensemble's own distribution.

    It is the members' mean absolute error, less half their mean absolute difference.

    Parameters
    ----------
    y_true : array-like of shape (n_samples, ...)
        The true values.
    ensemble : array-like of shape (n_samples, ..., n_members)
        The members, or draws, of each forecast.
    sample_weight : array-like of shape (n_samples,) or that of `y_true`, optional
        How much each value counts.

    Returns
    -------
    float
        In the unit of the data; 0 is the best. With one member it is the MAE.

    See Also
    --------
    mean_pinball_loss : For quantiles.

    References
    ----------
    * Gneiting and Raftery (2007). Strictly proper scoring rules, prediction, and estimation.

    Examples
    --------
    >>> from gpumetrics import crps
    >>> crps([0, 1], [[-1, 1], [1, 1]])
    0.25
    """
    return _crps().score(y_true, ensemble, sample_weight)


def _coverage() -> Metric:
    return Metric(CoveredValues(), _mean, ("y_true", "bounds"))


@metric("regression", _coverage, greater_is_better=None)
def interval_coverage(
    y_true: ArrayLike, bounds: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """The share of the true values that lie within their intervals, ends included.

    Parameters
    ----------
    y_true : array-like of shape (n_samples, ...)
        The true values.
    bounds : array-like of shape (n_samples, ..., 2)
        The lower and the upper bound, which may be infinite. Crossed bounds cover nothing.
    sample_weight : array-like of shape (n_samples,) or that of `y_true`, optional
        How much each value counts.

    Returns
    -------
    float
        From 0 to 1. The best is the level that the intervals claim, so it has no direction.

    See Also
    --------
    mean_pinball_loss : Of the two bounds as quantiles, it also charges for width.

    Examples
    --------
    >>> from gpumetrics import interval_coverage
    >>> interval_coverage([1, 5], [[0, 2], [0, 4]])
    0.5
    """
    return _coverage().score(y_true, bounds, sample_weight)
