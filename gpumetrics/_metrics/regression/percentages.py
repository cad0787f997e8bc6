"""Percentage errors that, unlike the mean absolute one, allow true values of zero."""

from typing import Any, Unpack, overload

import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.regression.errors import mean_error
from gpumetrics._metrics.regression.outputs import (
    Averaged,
    Raw,
    Weighted,
    average_outputs,
    read_multioutput,
)
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import NO_SAMPLES, Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.regression import ErrorSums, ErrorTotals

_ALL_ZERO = "y_true is all zeros, so the weighted absolute percentage error is NaN."
_TOO_LARGE = "The sum of y_true or of the errors is too large for float64. Rescale the data."


def _symmetric(multioutput: ArrayLike) -> Metric:
    return mean_error(ErrorTotals("symmetric_percentage"), multioutput)


@overload
def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _symmetric, greater_is_better=False)
def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged = "uniform_average",
) -> float | Array:
    """sMAPE: the mean of 2 |y_true - y_pred| / (|y_true| + |y_pred|), from 0 to 2.

    A sample counts 0 if both values are 0, and 2 if only one is or their signs differ. The divisor
    has no floor, so the result does not depend on the unit.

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
    mean_absolute_percentage_error : Relative to `y_true` alone.
    weighted_absolute_percentage_error : Not dominated by small values.

    Examples
    --------
    >>> from gpumetrics import symmetric_mean_absolute_percentage_error
    >>> symmetric_mean_absolute_percentage_error([0, 100], [0, 300])
    0.5
    """
    return _symmetric(multioutput).score(y_true, y_pred, sample_weight)


def _weighted(multioutput: ArrayLike) -> Metric:
    averaging = None if multioutput is None else read_multioutput(multioutput)

    @np.errstate(over="ignore")
    def formula(totals: ErrorSums, undefined: Undefined) -> Any:
        weight, errors, size = totals
        assert size is not None
        if averaging is None:
            weight, errors, size = (each.sum(axis=-1) for each in (weight, errors, size))
        shares = undefined.refuse(divide(errors, size), weight == 0, NO_SAMPLES)
        shares = undefined.refuse(shares, np.isinf(errors) | np.isinf(size), _TOO_LARGE)
        shares = undefined.fill(shares, size == 0, np.nan, _ALL_ZERO)
        return shares if averaging is None else average_outputs(shares, averaging)

    return Metric(ErrorTotals("absolute_and_size"), formula)


@overload
def weighted_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: Raw, **options: Unpack[Weighted]
) -> Array: ...
@overload
def weighted_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Averaged | None = ...,
    **options: Unpack[Weighted],
) -> float: ...
@metric("regression", _weighted, greater_is_better=False)
def weighted_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Raw | Averaged | None = None,
) -> float | Array:
    """WAPE: the sum of |y_true - y_pred| over that of |y_true|, as a fraction: 0.25 means 25%.

    Both sums run over all elements, whatever the shape. It is NaN, with a warning, if `y_true` is
    all zeros.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true and the predicted values.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.
    multioutput : {"uniform_average", "raw_values"} or array-like of shape (n_outputs,), optional
        Score each output on its own, and then average the results, return them all, or average
        them with these weights.

    Returns
    -------
    float, or an array of shape (n_outputs,) for "raw_values"

    See Also
    --------
    mean_absolute_error : The same errors, in the unit of `y_true`.
    mean_absolute_percentage_error : Counts small and large true values alike.

    Examples
    --------
    >>> from gpumetrics import weighted_absolute_percentage_error
    >>> weighted_absolute_percentage_error([0, 100, 300], [20, 100, 220])
    0.25
    """
    return _weighted(multioutput).score(y_true, y_pred, sample_weight)
