"""Correlations between true and predicted values, from -1 to 1."""

import functools
from collections.abc import Callable
from typing import Any, Unpack, overload

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.regression.outputs import (
    Averaged,
    Raw,
    Weighted,
    average_outputs,
    read_multioutput,
)
from gpumetrics._metrics.regression.scaling import correlate_at_any_scale, squares_within_range
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import NO_SAMPLES, Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.kendall import KendallTau
from gpumetrics._statistics.per_output import OutputValues
from gpumetrics._statistics.regression import Covariances, Spreads
from gpumetrics._statistics.regression_samples import RankCovariances


def _correlation(
    statistic: Statistic[Spreads],
    coefficient: Callable[[Spreads], HostArray],
    multioutput: ArrayLike,
) -> Metric:
    averaging = read_multioutput(multioutput)

    @np.errstate(all="ignore")
    def formula(spreads: Spreads, undefined: Undefined) -> Any:
        squares = squares_within_range(spreads, undefined)
        values = np.clip(coefficient(spreads._replace(squares=squares)), -1, 1)
        values = undefined.refuse(values, spreads.weight == 0, NO_SAMPLES)
        for name, side in zip(("y_true", "y_pred"), squares, strict=True):
            message = f"{name} is constant, so its correlation is undefined, and given as NaN."
            values = undefined.fill(values, side == 0, np.nan, message)
            message = f"Negative weights make the variance of {name} negative. The result is NaN."
            values = undefined.fill(values, side / spreads.weight < 0, np.nan, message)
        return average_outputs(values, averaging)

    return Metric(statistic, formula)


def _linear(spreads: Spreads) -> Any:
    """From the slopes of both regression lines: no scale overflows, and equal sides give 1."""
    slopes = spreads.products / spreads.squares
    return np.copysign(np.sqrt(slopes[0] * slopes[1]), slopes[0])


def _concordant(spreads: Spreads) -> Any:
    weight, centres, offsets, squares, products, exponents = spreads
    if exponents is not None:  # into the larger of the two units
        shifts = exponents - exponents.max(axis=0)
        centres, offsets = np.ldexp(centres, shifts), np.ldexp(offsets, shifts)
        squares, products = np.ldexp(squares, 2 * shifts), np.ldexp(products, shifts.sum(axis=0))
    bias = (centres[0] - centres[1]) + (offsets[0] - offsets[1])
    return 2 * products / (squares[0] + squares[1] + weight * bias * bias)


_pearson = functools.partial(_correlation, Covariances(), _linear)
_spearman = functools.partial(_correlation, RankCovariances(), _linear)
_concordance = functools.partial(_correlation, Covariances(), _concordant)


@overload
def pearson_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def pearson_corrcoef(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _pearson, greater_is_better=True)
def pearson_corrcoef(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
    """Pearson's r: the covariance over the product of the standard deviations.

    It is NaN, with a warning, if either side is constant. The offset and the scale of each side
    cost no accuracy, except that an Accumulator, `evaluate` and Dask input need spreads between
    about 1e-150 and 1e150.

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
    concordance_corrcoef : Also asks for the right offset and scale.
    spearman_corrcoef : Asks only for the right order.

    Examples
    --------
    >>> from gpumetrics import pearson_corrcoef
    >>> round(pearson_corrcoef([1, 2, 3, 4], [10, 30, 20, 40]), 4)
    0.8
    """
    return correlate_at_any_scale(_pearson(multioutput), y_true, y_pred, sample_weight)


@overload
def spearman_corrcoef(y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw) -> Array: ...
@overload
def spearman_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Averaged = ...
) -> float: ...
@metric("regression", _spearman, greater_is_better=True)
def spearman_corrcoef(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
    """Spearman's rho: Pearson's r of the ranks, where tied values share their mean rank.

    It is NaN, with a warning, if either side is constant. Values are compared exactly, 64-bit
    integers too. An Accumulator keeps every sample for it.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    See Also
    --------
    pearson_corrcoef : Of the values themselves.

    Examples
    --------
    >>> from gpumetrics import spearman_corrcoef
    >>> spearman_corrcoef([1, 2, 3, 4], [1, 10, 100, 1000])
    1.0
    """
    return _spearman(multioutput).score(y_true, y_pred)


@overload
def concordance_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def concordance_corrcoef(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _concordance, greater_is_better=True)
def concordance_corrcoef(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
    """Lin's concordance correlation: how closely the points follow the line y_pred = y_true.

    It is twice the covariance, over the sum of both variances and the squared difference of the
    means. As in Lin (1989) the variances divide by n, so a bias counts slightly more than in
    torchmetrics, which divides by n - 1. It is NaN, with a warning, if either side is constant.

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
    pearson_corrcoef : Forgives a wrong offset or scale.
    r2_score : Does not treat both sides alike.

    Examples
    --------
    >>> from gpumetrics import concordance_corrcoef
    >>> round(concordance_corrcoef([1, 2, 3, 4], [2, 3, 4, 5]), 4)
    0.7143
    """
    return correlate_at_any_scale(_concordance(multioutput), y_true, y_pred, sample_weight)


def _kendall_tau(multioutput: ArrayLike) -> Metric:
    averaging = read_multioutput(multioutput)

    def formula(summary: OutputValues, undefined: Undefined) -> Any:
        values = undefined.refuse(summary.values, summary.n_samples == 0, NO_SAMPLES)
        message = "Kendall's tau is undefined when y_true or y_pred is constant."
        return average_outputs(undefined.fill(values, np.isnan(values), np.nan, message), averaging)

    return Metric(KendallTau(), formula)


@overload
def kendall_tau(y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw) -> Array: ...
@overload
def kendall_tau(y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Averaged = ...) -> float: ...
@metric("regression", _kendall_tau, greater_is_better=True)
def kendall_tau(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw | Averaged = "uniform_average"
) -> float | Array:
    """Kendall's tau-b: concordant less discordant pairs of samples, corrected for ties.

    It is NaN, with a warning, if either side is constant. It takes O(n log n) time, and an
    Accumulator keeps every sample for it.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,)
        Average the outputs' results, return them all, or average them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    See Also
    --------
    spearman_corrcoef : Counts a large change of rank for more.

    Examples
    --------
    >>> from gpumetrics import kendall_tau
    >>> round(kendall_tau([1, 2, 3, 4], [10, 30, 20, 40]), 4)
    0.6667
    """
    return _kendall_tau(multioutput).score(y_true, y_pred)
