"""What a formula does where it has no value."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._errors import NO_SAMPLES as NO_SAMPLES
from gpumetrics._errors import warn_undefined

_as_nan: ContextVar[bool] = ContextVar("gpumetrics_undefined_as_nan", default=False)


@contextlib.contextmanager
def undefined_as_nan() -> Iterator[None]:
    """For groups and replicates, where one undefined value must not warn, raise or pass as 0."""
    token = _as_nan.set(True)
    try:
        yield
    finally:
        _as_nan.reset(token)


def is_undefined_nan() -> bool:
    return _as_nan.get()


def divide(numerator: Any, denominator: Any) -> HostArray:
    """A quotient that is silently NaN or infinite where the denominator is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.true_divide(numerator, denominator)


def fill_undefined(
    values: Any,
    where: Any,
    fill: Any,
    message: str | None,
    warn: Callable[[str], None] = warn_undefined,
) -> Any:
    """scikit-learn's conventional value where the metric is undefined, with a warning if given."""
    if not np.count_nonzero(where):
        return values
    if _as_nan.get():
        return np.where(where, np.nan, values)
    if message:
        warn(message)
    return np.where(where, fill, values)


def refuse_undefined(values: Any, where: Any, message: str) -> Any:
    """For the cases in which scikit-learn raises."""
    if np.count_nonzero(where) and not _as_nan.get():
        raise ValueError(message)
    return fill_undefined(values, where, np.nan, None)


def weighted_mean(total: Any, weight: Any) -> Any:
    """A weighted sum over the sum of the weights."""
    return refuse_undefined(divide(total, weight), weight == 0, NO_SAMPLES)
