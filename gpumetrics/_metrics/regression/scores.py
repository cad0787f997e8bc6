"""Scores that compare a loss with the best constant's: 1 is a perfect fit, 0 is no better."""

import functools
import math
from typing import Any, Literal, TypeAlias, Unpack, overload

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, is_all_true
from gpumetrics._errors import warn_undefined
from gpumetrics._inputs.options import check_flag, check_number
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.regression.errors import check_power
from gpumetrics._metrics.regression.outputs import (
    WITH_VARIANCE,
    Averaged,
    Averaging,
    QuantileOptions,
    Raw,
    Weighted,
    average_outputs,
    read_multioutput,
)
from gpumetrics._metrics.regression.scaling import score_at_any_scale, within_range
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import NO_SAMPLES, Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.regression import Losses, SquaredDeviations
from gpumetrics._statistics.regression_samples import PinballLosses
from gpumetrics._statistics.tweedie import TweedieDeviances

_Averaged: TypeAlias = Averaged | Literal["variance_weighted"]


class _ScoreOptions(Weighted, total=False):
    force_finite: bool


_SQUARES = SquaredDeviations()
_CENTRED_SQUARES = SquaredDeviations(centre_errors=True)
_ONE_OUTPUT_SQUARES = SquaredDeviations(one_output=True)


def _explained(losses: Losses, force_finite: bool, undefined: Undefined) -> HostArray:
    """The share of the constant's loss that the predictions avoid."""
    scores = 1 - divide(losses.model, losses.constant)
    if np.count_nonzero(losses.weight) == np.count_nonzero(losses.constant) == scores.size:
        return scores
    if force_finite:
        scores = undefined.fill(scores, losses.constant == 0, losses.model == 0, None)
    return undefined.refuse(scores, losses.weight == 0, NO_SAMPLES)


def _score(
    name: str, averaging: Averaging, force_finite: bool, losses: Losses, undefined: Undefined
) -> Any:
    """The formula of a score that needs two samples."""
    losses = within_range(losses, undefined)
    scores = _explained(losses, force_finite, undefined)
    if not is_all_true(losses.n_samples >= 2):
        too_few = losses.n_samples < 2
        message = f"{name} needs at least two samples, so the result is NaN."
        if too_few.ndim == 1 and too_few.all() and not undefined.is_nan:
            warn_undefined(message)
            return math.nan
        scores = undefined.fill(scores, too_few, math.nan, message)
    return average_outputs(scores, averaging, losses.variances)


def _r2(multioutput: ArrayLike, force_finite: bool) -> Metric:
    multioutput = "uniform_average" if multioutput is None else multioutput
    averaging = read_multioutput(multioutput, WITH_VARIANCE)
    check_flag("force_finite", force_finite)
    return Metric(_SQUARES, functools.partial(_score, "R²", averaging, force_finite))


@overload
def r2_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[_ScoreOptions]
) -> Array: ...
@overload
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: _Averaged | None = ...,
    **options: Unpack[_ScoreOptions],
) -> float: ...
@metric("regression", _r2, greater_is_better=True)
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | _Averaged | None = "uniform_average",
    force_finite: bool = True,
) -> float | Array:
    """The coefficient of determination: 1 - squared error / squared deviation from the mean.

    It is negative for predictions worse than the mean, and NaN, with a warning, for one sample.
    A large offset in the data costs no accuracy, and nor does its scale, except that an
    Accumulator, `evaluate` and Dask input need a spread between about 1e-150 and 1e150.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "variance_weighted", "raw_values"} or array-like
        Average the outputs' scores equally or by the variance of `y_true`, return them all, or
        average them with these weights.
    force_finite : bool, default=True
        For a constant `y_true`, give 1 for a perfect fit and else 0, in place of NaN and -inf.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    See Also
    --------
    explained_variance_score : Forgives a constant bias.
    d2_absolute_error_score : The same idea for absolute errors.

    Examples
    --------
    >>> from gpumetrics import r2_score
    >>> r2_score([0, 1, 2, 3], [0, 1, 2, 4])
    0.8
    """
    return score_at_any_scale(_r2(multioutput, force_finite), y_true, y_pred, sample_weight)


def _explained_variance(multioutput: ArrayLike, force_finite: bool) -> Metric:
    averaging = read_multioutput(multioutput, WITH_VARIANCE)
    check_flag("force_finite", force_finite)

    def formula(losses: Losses, undefined: Undefined) -> Any:
        losses = within_range(losses, undefined)
        scores = _explained(losses, force_finite, undefined)
        return average_outputs(scores, averaging, losses.variances)

    return Metric(_CENTRED_SQUARES, formula)


@overload
def explained_variance_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[_ScoreOptions]
) -> Array: ...
@overload
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: _Averaged = ...,
    **options: Unpack[_ScoreOptions],
) -> float: ...
@metric("regression", _explained_variance, greater_is_better=True)
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | _Averaged = "uniform_average",
    force_finite: bool = True,
) -> float | Array:
    """1 - the variance of the errors / the variance of `y_true`: R² that forgives a bias.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "variance_weighted", "raw_values"} or array-like
        Average the outputs' scores equally or by the variance of `y_true`, return them all, or
        average them with these weights.
    force_finite : bool, default=True
        For a constant `y_true`, give 1 for a perfect fit and else 0, in place of NaN and -inf.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    See Also
    --------
    r2_score : Counts a bias as error.

    Examples
    --------
    >>> from gpumetrics import explained_variance_score
    >>> explained_variance_score([0, 1, 2, 3], [10, 11, 12, 13])
    1.0
    """
    explained = _explained_variance(multioutput, force_finite)
    return score_at_any_scale(explained, y_true, y_pred, sample_weight)


def _d2_tweedie(power: float) -> Metric:
    check_power(power)

    def formula(losses: Losses, undefined: Undefined) -> Any:
        lacks_mean = power and (np.isnan(losses.constant) & (losses.weight != 0)).any()
        if lacks_mean and not undefined.is_nan:
            warn_undefined(f"D² is NaN: with power={power}, the mean of y_true must be positive.")
        return _score("D²", "uniform_average", True, losses, undefined)

    statistic = TweedieDeviances(float(power), one_output=True) if power else _ONE_OUTPUT_SQUARES
    return Metric(statistic, formula)


@metric("regression", _d2_tweedie, greater_is_better=True)
def d2_tweedie_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> float:
    """The share of the mean's Tweedie deviance that the predictions avoid; R² for power 0.

    A constant `y_true` scores as in `r2_score`, where scikit-learn divides by zero. The result is
    NaN, with a warning, for one sample, or if `power` needs a positive mean and `y_true` has none.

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
    mean_tweedie_deviance : The loss itself.

    Examples
    --------
    >>> from gpumetrics import d2_tweedie_score
    >>> round(d2_tweedie_score([0, 1, 4], [1, 1, 2], power=1), 4)
    0.4074
    """
    return score_at_any_scale(_d2_tweedie(power), y_true, y_pred, sample_weight, 2 - power)


def _d2_pinball(multioutput: ArrayLike, alpha: float = 0.5) -> Metric:
    check_number("alpha", alpha, 0, 1)
    formula = functools.partial(_score, "D²", read_multioutput(multioutput), True)
    return Metric(PinballLosses(float(alpha)), formula)


@overload
def d2_pinball_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[QuantileOptions]
) -> Array: ...
@overload
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[QuantileOptions],
) -> float: ...
@metric("regression", _d2_pinball, greater_is_better=True)
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float = 0.5,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
    """The share of the pinball loss of the alpha quantile of `y_true` that the predictions avoid.

    It is NaN, with a warning, for one sample. An Accumulator keeps every true value for it.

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

    See Also
    --------
    mean_pinball_loss : The loss itself.

    References
    ----------
    * Koenker and Machado (1999). Goodness of fit and related inference processes for quantile
      regression.

    Examples
    --------
    >>> from gpumetrics import d2_pinball_score
    >>> d2_pinball_score([1, 2, 3, 4], [1, 2, 3, 5], alpha=0.75)
    0.8333333333333334
    """
    return _d2_pinball(multioutput, alpha).score(y_true, y_pred, sample_weight)


@overload
def d2_absolute_error_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _d2_pinball, greater_is_better=True)
def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
    """The share of the median's absolute error that the predictions avoid.

    This is `d2_pinball_score` with alpha 0.5.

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
    mean_absolute_error : The loss itself.

    Examples
    --------
    >>> from gpumetrics import d2_absolute_error_score
    >>> d2_absolute_error_score([1, 2, 3, 4], [1, 2, 3, 5])
    0.75
    """
    return _d2_pinball(multioutput).score(y_true, y_pred, sample_weight)
