"""What a formula does where it has no value."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._errors import NO_SAMPLES as NO_SAMPLES
from gpumetrics._errors import warn_undefined


class Undefined(NamedTuple):
    """The treatment of undefined values: every formula's second argument."""

    is_nan: bool
    keeps_failures: bool = False  # but a value that the errors leave undefined is a bad score

    def fill(
        self,
        values: Any,
        where: Any,
        fill: Any,
        message: str | None,
        warn: Callable[[str], None] = warn_undefined,
    ) -> Any:
        """For the cases in which scikit-learn has a conventional value; `message` warns of it."""
        if not np.count_nonzero(where):
            return values
        if self.is_nan:
            return np.where(where, np.nan, values)
        if message:
            warn(message)
        return np.where(where, fill, values)

    def refuse(self, values: Any, where: Any, message: str) -> Any:
        """For the cases in which scikit-learn raises."""
        if not np.count_nonzero(where):
            return values
        if self.is_nan:
            return np.where(where, np.nan, values)
        raise ValueError(message)

    def mean(self, total: Any, weight: Any) -> Any:
        """A weighted sum over the sum of the weights."""
        means = divide(total, weight)
        if np.count_nonzero(weight) == means.size:
            return means
        return self.refuse(means, weight == 0, NO_SAMPLES)


BY_CONVENTION = Undefined(is_nan=False)
# For groups and resamples, where one undefined value must not warn, raise or pass as 0.
AS_NAN = Undefined(is_nan=True)
# The mean over images leaves out NaN, so that must never stand for a miss or a false alarm.
PER_IMAGE = Undefined(is_nan=True, keeps_failures=True)


@np.errstate(divide="ignore", invalid="ignore")
def divide(numerator: Any, denominator: Any) -> HostArray:
    """A quotient that is silently NaN or infinite where the denominator is zero."""
    return np.true_divide(numerator, denominator)
