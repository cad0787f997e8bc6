"""Errors and deviances: lower is better, and 0 is a perfect fit."""

import functools
import numbers
from typing import Any, Unpack, overload

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._inputs.operands import as_array
from gpumetrics._inputs.options import check_number, invalid_option
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.regression.outputs import (
    Averaged,
    Raw,
    Weighted,
    average_outputs,
    read_multioutput,
)
from gpumetrics._metrics.regression.scaling import scaled_totals, sum_within_range
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import NO_SAMPLES, Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.forecasts import QuantileLosses
from gpumetrics._statistics.regression import ErrorSums, ErrorTotals
from gpumetrics._statistics.regression_samples import AbsoluteErrors

_SQUARED = ErrorTotals("squared")


def mean_error(statistic: ErrorTotals, multioutput: ArrayLike, *, root: bool = False) -> Metric:
    averaging = read_multioutput(multioutput)

    def formula(totals: ErrorSums, undefined: Undefined) -> Any:
        means = undefined.mean(totals.total, totals.weight)
        return average_outputs(np.sqrt(means) if root else means, averaging)

    return Metric(statistic, formula)


_squared = functools.partial(mean_error, _SQUARED)
_absolute = functools.partial(mean_error, ErrorTotals("absolute"))
_percentage = functools.partial(mean_error, ErrorTotals("percentage"))
_squared_log = functools.partial(mean_error, ErrorTotals("squared_log"))
_root_squared_log = functools.partial(_squared_log, root=True)


def check_power(power: Any) -> None:
    if not isinstance(power, numbers.Real) or not np.isfinite(float(power)) or 0 < float(power) < 1:
        raise invalid_option("power", power, "a number that is at most 0 or at least 1")


@overload
def mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _squared, greater_is_better=False)
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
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

    See Also
    --------
    root_mean_squared_error : In the unit of `y_true`.
    r2_score : Relative to the variance.

    Examples
    --------
    >>> from gpumetrics import mean_squared_error
    >>> mean_squared_error([1, 2, 3, 4], [1, 2, 4, 7])
    2.5
    """
    return _squared(multioutput).score(y_true, y_pred, sample_weight)


def _root_squared(multioutput: ArrayLike, exponent: Any = 0) -> Metric:
    """Of errors in units of 2**exponent."""
    averaging = read_multioutput(multioutput)

    def formula(totals: ErrorSums, undefined: Undefined) -> Any:
        total = sum_within_range(totals.total, undefined)
        roots = np.sqrt(undefined.mean(total, totals.weight))
        is_scaled = np.count_nonzero(exponent)  # ldexp is slow on many outputs
        return average_outputs(np.ldexp(roots, exponent) if is_scaled else roots, averaging)

    return Metric(_SQUARED, formula)


@overload
def root_mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _root_squared, greater_is_better=False)
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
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

    See Also
    --------
    mean_absolute_error : Less moved by large errors.

    Examples
    --------
    >>> from gpumetrics import root_mean_squared_error
    >>> root_mean_squared_error([1, 2, 3, 4], [1, 2, 3, 7])
    1.5
    """
    averaging = read_multioutput(multioutput)
    totals, exponent = scaled_totals(_SQUARED, y_true, y_pred, sample_weight)
    return _root_squared(averaging, exponent).result(totals, y_pred)


@overload
def mean_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _absolute, greater_is_better=False)
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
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

    See Also
    --------
    median_absolute_error : Not moved by outliers.
    d2_absolute_error_score : Relative to a baseline.

    Examples
    --------
    >>> from gpumetrics import mean_absolute_error
    >>> mean_absolute_error([1, 2, 3, 4], [1, 2, 4, 7])
    1.0
    """
    return _absolute(multioutput).score(y_true, y_pred, sample_weight)


@overload
def mean_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _percentage, greater_is_better=False)
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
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

    See Also
    --------
    mean_squared_log_error : A relative error that allows zeros.

    Examples
    --------
    >>> from gpumetrics import mean_absolute_percentage_error
    >>> mean_absolute_percentage_error([100, 200], [150, 200])
    0.25
    """
    return _percentage(multioutput).score(y_true, y_pred, sample_weight)


@overload
def mean_squared_log_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _squared_log, greater_is_better=False)
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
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

    See Also
    --------
    root_mean_squared_log_error : Its square root.

    Examples
    --------
    >>> from gpumetrics import mean_squared_log_error
    >>> round(mean_squared_log_error([0, 9], [1, 9]), 4)
    0.2402
    """
    return _squared_log(multioutput).score(y_true, y_pred, sample_weight)


@overload
def root_mean_squared_log_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _root_squared_log, greater_is_better=False)
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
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

    See Also
    --------
    mean_squared_log_error : Its square.

    Examples
    --------
    >>> from gpumetrics import root_mean_squared_log_error
    >>> round(root_mean_squared_log_error([0, 9], [1, 9]), 4)
    0.4901
    """
    return _root_squared_log(multioutput).score(y_true, y_pred, sample_weight)


def _pinball(alpha: ArrayLike, multioutput: ArrayLike) -> Metric:
    if isinstance(alpha, str) or not hasattr(alpha, "__len__") or getattr(alpha, "ndim", 1) == 0:
        check_number("alpha", alpha, 0, 1)
        return mean_error(ErrorTotals("pinball", float(alpha)), multioutput)
    levels, averaging = as_array(alpha, "alpha").tolist(), read_multioutput(multioutput)
    for level in levels or [alpha]:
        check_number("alpha", level, 0, 1)
    return Metric(
        QuantileLosses(tuple(map(float, levels))),
        lambda sums, undefined: average_outputs(undefined.mean(*sums), averaging),
    )


@overload
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Raw,
    alpha: float | ArrayLike = ...,
    **options: Unpack[Weighted],
) -> Array: ...
@overload
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    alpha: float | ArrayLike = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _pinball, greater_is_better=False)
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float | ArrayLike = 0.5,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
    """The loss of a quantile prediction: alpha per unit too low, 1 - alpha per unit too high.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    alpha : float in [0, 1] or a list of them, default=0.5
        The quantile that `y_pred` aims at. For a list, `y_pred` has a further, last axis with a
        value for each, and the quantiles are then the outputs.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    See Also
    --------
    d2_pinball_score : Relative to a baseline.

    References
    ----------
    * Koenker and Bassett (1978). Regression quantiles.

    Examples
    --------
    >>> from gpumetrics import mean_pinball_loss
    >>> mean_pinball_loss([1, 2], [0, 2], alpha=0.75)
    0.375
    """
    return _pinball(alpha, multioutput).score(y_true, y_pred, sample_weight)


def _median(multioutput: ArrayLike) -> Metric:
    averaging = read_multioutput(multioutput)

    def formula(medians: HostArray, undefined: Undefined) -> Any:
        return average_outputs(undefined.refuse(medians, np.isnan(medians), NO_SAMPLES), averaging)

    return Metric(AbsoluteErrors(), formula)


@overload
def median_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _median, greater_is_better=False)
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Raw | Averaged = "uniform_average",
    sample_weight: ArrayLike = None,
) -> float | Array:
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

    See Also
    --------
    mean_absolute_error : Streams in fixed memory.

    Examples
    --------
    >>> from gpumetrics import median_absolute_error
    >>> median_absolute_error([1, 2, 3, 4], [1, 2, 4, 100])
    0.5
    """
    return _median(multioutput).score(y_true, y_pred, sample_weight)


def _largest() -> Metric:
    def formula(largest: ErrorSums, undefined: Undefined) -> Any:
        return undefined.refuse(largest.total, largest.weight == 0, NO_SAMPLES)[..., 0]

    return Metric(ErrorTotals("largest", one_output=True), formula)


@metric("regression", _largest, greater_is_better=False)
def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The largest absolute error.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted values.

    Returns
    -------
    float

    See Also
    --------
    median_absolute_error : The typical one.

    Examples
    --------
    >>> from gpumetrics import max_error
    >>> max_error([1, 2, 3, 4], [1, 2, 4, 7])
    3.0
    """
    return _largest().score(y_true, y_pred)


def _deviance(power: float) -> Metric:
    check_power(power)
    statistic = ErrorTotals("deviance" if power else "squared", float(power), one_output=True)
    return mean_error(statistic, "uniform_average")


@metric("regression", _deviance, greater_is_better=False)
def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> float:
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

    See Also
    --------
    d2_tweedie_score : Relative to a baseline.

    Examples
    --------
    >>> from gpumetrics import mean_tweedie_deviance
    >>> round(mean_tweedie_deviance([0, 1, 4], [1, 1, 2], power=1.5), 4)
    1.6569
    """
    return _deviance(power).score(y_true, y_pred, sample_weight)


@metric("regression", lambda: _deviance(power=1), greater_is_better=False)
def mean_poisson_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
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

    See Also
    --------
    mean_tweedie_deviance : For any power.

    Examples
    --------
    >>> from gpumetrics import mean_poisson_deviance
    >>> round(mean_poisson_deviance([0, 1, 4], [1, 1, 2]), 4)
    1.1817
    """
    return _deviance(power=1).score(y_true, y_pred, sample_weight)


@metric("regression", lambda: _deviance(power=2), greater_is_better=False)
def mean_gamma_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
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

    See Also
    --------
    mean_tweedie_deviance : For any power.

    Examples
    --------
    >>> from gpumetrics import mean_gamma_deviance
    >>> round(mean_gamma_deviance([1, 4], [1, 2]), 4)
    0.3069
    """
    return _deviance(power=2).score(y_true, y_pred, sample_weight)
