"""Squares and powers of float64 data whose scale makes them overflow or vanish.

The sums of the ordinary pass show when that may have happened. Only then is the data read again,
with each output divided by a power of two, which rounds nothing. Streams and Dask collections are
not read again, so there such data is refused.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.lazy import any_dask
from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    dtype_name,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._kernels.regression.sums import term_totals
from gpumetrics._kernels.regression.terms import ErrorTerm
from gpumetrics._metrics.summarize import ArrayLike, summarize
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.regression import ErrorSums, Losses, Spreads

Sums = TypeVar("Sums", ErrorSums, Losses, Spreads)

_SAFE_SUM = 2.0**450  # products and quotients of two sums up to this are normal numbers
_ORDINARY_EXPONENT = 70  # data this near to 1, such as any integer, stays as it is
_LARGEST_EXPONENT = 1000
_SMALLEST_SUM = 2.0**-1000  # of squares; a smaller one may have lost digits
_SMALLEST_MEAN = 2.0**-480  # around a smaller one, the squares of the least differences vanish
_FEW_SUMS = 32  # so many are quicker to look at in Python
OUT_OF_RANGE = (
    "The squares of this data are too large or too small for float64. Rescale it, or call the "
    "metric's own function on arrays in memory, which does so for you."
)


def score_at_any_scale(
    metric: Metric, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike, degree: float = 2
) -> Any:
    """For a metric of Losses that grow as the data to this `degree`. Outputs are scaled apart."""
    data = y_true, y_pred, weights
    losses = summarize(metric.statistic, *data)
    # The model's loss may underflow: beside a constant's that is in range, it is negligible.
    sums = losses.weight, losses.constant, np.maximum(losses.constant, losses.model)
    if not (_are_safe(*sums) or any_dask(*data)):
        losses, exponent = _summarize_rescaled(
            metric.statistic, losses, *data, _unit_of_values, degree
        )
        losses = losses._replace(exponent=exponent)
    return metric.result(losses, y_pred)


def scaled_totals(
    statistic: Statistic[ErrorSums], y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike
) -> tuple[ErrorSums, Any]:
    """The totals of the errors in units of 2**exponent, and each output's exponent."""
    totals = summarize(statistic, y_true, y_pred, weights)
    if any_dask(y_true, y_pred, weights) or _are_safe(totals.weight, totals.total):
        return totals, 0
    return _summarize_rescaled(statistic, totals, y_true, y_pred, weights, _unit_of_errors)


def correlate_at_any_scale(
    metric: Metric, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike
) -> Any:
    """For a metric of Spreads, in which the two sides are scaled apart."""
    data = y_true, y_pred, weights
    spreads = summarize(metric.statistic, *data)
    if not (_are_safe(spreads.weight, spreads.squares.ravel()) or any_dask(*data)):
        spreads, exponents = _summarize_rescaled(metric.statistic, spreads, *data, _units_of_both)
        spreads = spreads._replace(exponents=np.broadcast_to(exponents, spreads.squares.shape))
    return metric.result(spreads, y_pred)


def squares_within_range(spreads: Spreads, undefined: Undefined) -> HostArray:
    if spreads.exponents is not None:
        return spreads.squares
    return _in_range(spreads.squares, spreads.centres + spreads.offsets, undefined)


def within_range(losses: Losses, undefined: Undefined) -> Losses:
    if losses.centre is None or losses.exponent is not None or _are_safe(losses.constant.ravel()):
        return losses
    constant = _in_range(losses.constant, losses.centre, undefined)
    return losses._replace(constant=constant)


def sum_within_range(squares: HostArray, undefined: Undefined) -> Any:
    """Refuse a sum of squares that overflowed, or lost digits to underflow."""
    is_tiny = (squares != 0) & (np.abs(squares) < _SMALLEST_SUM)
    return undefined.refuse(squares, is_tiny | np.isinf(squares), OUT_OF_RANGE)


def _in_range(spread: HostArray, mean: HostArray, undefined: Undefined) -> Any:
    """Also refuse a spread that underflowed to 0, and would be taken for a constant's."""
    vanished = (spread == 0) & (mean != 0) & (np.abs(mean) < _SMALLEST_MEAN)
    return undefined.refuse(sum_within_range(spread, undefined), vanished, OUT_OF_RANGE)


def _are_safe(*sums: HostArray) -> bool:
    for row in sums:
        ends = row.tolist() if len(row) <= _FEW_SUMS else _smallest_and_largest(np.abs(row))
        for value in ends:
            if not 1 / _SAFE_SUM < abs(value) < _SAFE_SUM:
                return False
    return True


def _smallest_and_largest(values: HostArray) -> list[float]:
    return [values.min(), values.max()]


def _summarize_rescaled(
    statistic: Statistic[Sums],
    first: Sums,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike,
    unit: Callable[[Samples], HostArray],  # per output, or (2, outputs) for one per side
    degree: float = 2,
) -> tuple[Sums, HostArray]:
    arguments = read_arguments(y_true, y_pred, sample_weight)
    dtypes = (dtype_name(array) for array in arguments.arrays if array is not None)
    # Squares of narrower numbers stay in range, so a sum of 0 is exact. Higher powers may not.
    if "float64" not in dtypes and abs(degree) <= 2:
        return first, np.zeros(len(first.weight), int)
    with choose_device(arguments.arrays, cost=statistic.cost) as context:
        samples = make_batch(arguments, context).samples
        exponent = _exponent(unit(samples))
        weights = None if samples.weights is None else samples.weights[:, :1]
        weight_exponent = np.zeros(1, int) if weights is None else _exponent(_largest(weights))
        if not (exponent.any() or weight_exponent.any()):
            return first, exponent
        of_true, of_pred = np.broadcast_to(exponent, (2, samples.true.shape[1]))
        true = _divided(samples.true, of_true, weights)
        pred = _divided(samples.pred[:, 0, :], of_pred, weights)
        weights = None if weights is None else _divided(weights, weight_exponent)
        return summarize(statistic, true, pred, weights), exponent


def _unit_of_values(samples: Samples) -> HostArray:
    return _common_unit(_largest(samples.true, samples.weights), _largest_error(samples))


def _unit_of_errors(samples: Samples) -> HostArray:
    return _common_unit(_largest_error(samples), _largest(samples.true, samples.weights))


def _units_of_both(samples: Samples) -> HostArray:
    sides = samples.true, samples.pred[:, 0, :]
    return np.stack([_largest(side, samples.weights) for side in sides])


def _common_unit(size: HostArray, other: HostArray) -> HostArray:
    """`size`, or `other` where that is 0; raised where `other` would overflow in it."""
    return np.where(size > 0, np.maximum(size, other / 2.0**_LARGEST_EXPONENT), other)


def _exponent(sizes: HostArray) -> HostArray:
    limit = 2.0**_LARGEST_EXPONENT
    exponent = np.frexp(np.where(sizes > 0, np.clip(sizes, 1 / limit, limit), 1))[1]
    return np.where(np.abs(exponent) > _ORDINARY_EXPONENT, exponent, 0)


def _largest_error(samples: Samples) -> HostArray:
    return to_numpy(term_totals(samples, ErrorTerm("largest"), Faults()))[1]


def _largest(values: Array, weights: Array = None) -> HostArray:
    """Per column, of the absolute values whose weight is not zero."""
    xp = namespace(values)
    zeros = xp.broadcast_to(xp.zeros_like(values[:1, :]), values.shape)
    return _largest_error(Samples(values, zeros[:, None, :], weights))


@np.errstate(all="ignore")
def _divided(values: Array, exponent: HostArray, weights: Array = None) -> Array:
    xp = namespace(values)
    scaled = xp.astype(values, xp.float64) * copy_beside(np.ldexp(1.0, -exponent), values)
    # Samples of zero weight were left out of the unit and may overflow. Every metric accepts 1.
    return scaled if weights is None else xp.where(weights != 0, scaled, xp.ones_like(scaled))
