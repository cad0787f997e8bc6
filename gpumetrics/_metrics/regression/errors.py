"""Errors and deviances: lower is better, and 0 is a perfect fit."""

import numbers
from typing import Any

import numpy as np

from gpumetrics._inputs.options import check_number, invalid_option
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.regression.outputs import average_outputs, read_multioutput
from gpumetrics._metrics.regression.scaling import scaled_totals
from gpumetrics._metrics.summarize import ArrayLike, deliver, summarize
from gpumetrics._metrics.undefined import NO_SAMPLES, refuse_undefined, weighted_mean
from gpumetrics._statistics.regression import ErrorTotals
from gpumetrics._statistics.regression_samples import AbsoluteErrors

_SQUARED = ErrorTotals("squared")
_SQUARED_LOG = ErrorTotals("squared_log")


def _means(statistic: ErrorTotals, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike) -> Any:
    totals = summarize(statistic, y_true, y_pred, weights)
    return weighted_mean(totals.total, totals.weight)


def check_power(power: Any) -> None:
    if not isinstance(power, numbers.Real) or not np.isfinite(float(power)) or 0 < float(power) < 1:
        raise invalid_option("power", power, "a number that is at most 0 or at least 1")


@metric("regression")
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of (y_true - y_pred)².

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    Examples
    --------
    >>> from gpumetrics import mean_squared_error
    >>> mean_squared_error([1, 2, 3, 4], [1, 2, 4, 7])
    2.5
    """
    averaging = read_multioutput(multioutput)
    means = _means(_SQUARED, y_true, y_pred, sample_weight)
    return average_outputs(means, averaging, y_pred)


@metric("regression")
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of each output's mean squared error, in the unit of `y_true`.

    The errors may have any scale, except that an Accumulator needs about 1e-150 to 1e150.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    Examples
    --------
    >>> from gpumetrics import root_mean_squared_error
    >>> root_mean_squared_error([1, 2, 3, 4], [1, 2, 3, 7])
    1.5
    """
    averaging = read_multioutput(multioutput)
    totals, exponent = scaled_totals(_SQUARED, y_true, y_pred, sample_weight)
    roots = np.sqrt(weighted_mean(totals.total, totals.weight))
    return average_outputs(np.ldexp(roots, exponent), averaging, y_pred)


@metric("regression")
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of the errors' absolute values.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    Examples
    --------
    >>> from gpumetrics import mean_absolute_error
    >>> mean_absolute_error([1, 2, 3, 4], [1, 2, 4, 7])
    1.0
    """
    averaging = read_multioutput(multioutput)
    means = _means(ErrorTotals("absolute"), y_true, y_pred, sample_weight)
    return average_outputs(means, averaging, y_pred)


@metric("regression")
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean absolute error relative to `y_true`, as a fraction: 0.25 means 25%.

    The divisor is at least float64's epsilon, so true values at or near 0 give a huge result.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    Examples
    --------
    >>> from gpumetrics import mean_absolute_percentage_error
    >>> mean_absolute_percentage_error([100, 200], [150, 200])
    0.25
    """
    averaging = read_multioutput(multioutput)
    means = _means(ErrorTotals("percentage"), y_true, y_pred, sample_weight)
    return average_outputs(means, averaging, y_pred)


@metric("regression")
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of (log(1 + y_true) - log(1 + y_pred))², for values above -1.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    Examples
    --------
    >>> from gpumetrics import mean_squared_log_error
    >>> round(mean_squared_log_error([0, 9], [1, 9]), 4)
    0.2402
    """
    averaging = read_multioutput(multioutput)
    means = _means(_SQUARED_LOG, y_true, y_pred, sample_weight)
    return average_outputs(means, averaging, y_pred)


@metric("regression")
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of each output's mean squared log error, for values above -1.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    Examples
    --------
    >>> from gpumetrics import root_mean_squared_log_error
    >>> round(root_mean_squared_log_error([0, 9], [1, 9]), 4)
    0.4901
    """
    averaging = read_multioutput(multioutput)
    means = _means(_SQUARED_LOG, y_true, y_pred, sample_weight)
    return average_outputs(np.sqrt(means), averaging, y_pred)


@metric("regression")
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float = 0.5,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The loss of a quantile prediction: alpha per unit too low, 1 - alpha per unit too high.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    alpha : float in [0, 1], default=0.5
        The quantile that `y_pred` aims at.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    Examples
    --------
    >>> from gpumetrics import mean_pinball_loss
    >>> mean_pinball_loss([1, 2], [0, 2], alpha=0.75)
    0.375
    """
    check_number("alpha", alpha, 0, 1)
    averaging = read_multioutput(multioutput)
    means = _means(ErrorTotals("pinball", float(alpha)), y_true, y_pred, sample_weight)
    return average_outputs(means, averaging, y_pred)


@metric("regression")
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: ArrayLike = "uniform_average",
    sample_weight: ArrayLike = None,
) -> Any:
    """The median of the errors' absolute values, which outliers do not move.

    Where exactly half of the weight is on each side, it is midway between the two errors there.
    If negative weights make the running weight pass one half more than once, the first time counts.
    An Accumulator keeps every error for it.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    Examples
    --------
    >>> from gpumetrics import median_absolute_error
    >>> median_absolute_error([1, 2, 3, 4], [1, 2, 4, 100])
    0.5
    """
    averaging = read_multioutput(multioutput)
    medians = summarize(AbsoluteErrors(), y_true, y_pred, sample_weight)
    return average_outputs(
        refuse_undefined(medians, np.isnan(medians), NO_SAMPLES), averaging, y_pred
    )


@metric("regression")
def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The largest absolute error.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted values.

    Returns
    -------
    float

    Examples
    --------
    >>> from gpumetrics import max_error
    >>> max_error([1, 2, 3, 4], [1, 2, 4, 7])
    3.0
    """
    weight, largest = summarize(ErrorTotals("largest", one_output=True), y_true, y_pred)
    return deliver(refuse_undefined(largest, weight == 0, NO_SAMPLES)[..., 0], y_pred)


@metric("regression")
def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> Any:
    """The mean deviance under a distribution whose variance grows as its mean to the `power`.

    It keeps its digits when `y_pred` is close to `y_true`, where the textbook formula cancels.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    power : float, at most 0 or at least 1, default=0
        0 is normal, 1 Poisson, 2 gamma and 3 inverse Gaussian. Unless it is 0, `y_pred` must be
        positive. From 1 on `y_true` may not be negative, and from 2 on it must be positive.

    Returns
    -------
    float

    Examples
    --------
    >>> from gpumetrics import mean_tweedie_deviance
    >>> round(mean_tweedie_deviance([0, 1, 4], [1, 1, 2], power=1.5), 4)
    1.6569
    """
    check_power(power)
    statistic = ErrorTotals("deviance" if power else "squared", float(power), one_output=True)
    return deliver(_means(statistic, y_true, y_pred, sample_weight)[..., 0], y_pred)


@metric("regression")
def mean_poisson_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> Any:
    """The Tweedie deviance of power 1, for counts: y_true ≥ 0 and y_pred > 0.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float

    Examples
    --------
    >>> from gpumetrics import mean_poisson_deviance
    >>> round(mean_poisson_deviance([0, 1, 4], [1, 1, 2]), 4)
    1.1817
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


@metric("regression")
def mean_gamma_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> Any:
    """The Tweedie deviance of power 2, which sees only the ratios of positive values.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float

    Examples
    --------
    >>> from gpumetrics import mean_gamma_deviance
    >>> round(mean_gamma_deviance([1, 4], [1, 2]), 4)
    0.3069
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)
