"""A metric as a value: a statistic, and a formula over its summary."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.lazy import chunk_example
from gpumetrics._arrays.libraries import convert_like, is_sparse
from gpumetrics._metrics.summarize import ArrayLike, Names, summarize
from gpumetrics._metrics.undefined import BY_CONVENTION, Undefined
from gpumetrics._statistics.base import Statistic


class Metric(NamedTuple):
    """A metric with its options settled. Functions, streams, groups and resamples all take this.

    The formula never sees the data, so it can read nothing but this one statistic. It works over
    the summary's last axes, since groups and resamples put one in front.
    """

    statistic: Statistic[Any]
    formula: Callable[[Any, Undefined], Any]
    names: Names = ("y_true", "y_pred")  # of the function's data arguments, for its errors
    # For a share of samples: from the summary, those that are in it and those that are not. It
    # gives None where the data makes the metric something else, such as a share of labels.
    trials: Callable[[Any], tuple[Any, Any] | None] | None = None

    def score(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike = None,
        query: ArrayLike = None,
    ) -> Any:
        """The result on data that is all at hand."""

        def result(summary: Any) -> Any:
            return deliver(self.formula(summary, BY_CONVENTION), y_pred)

        return summarize(self.statistic, y_true, y_pred, sample_weight, self.names, result, query)

    def result(
        self, summary: Any, like: ArrayLike = None, undefined: Undefined = BY_CONVENTION
    ) -> Any:
        """The result on a summary. If that is on a device, call inside its context."""
        return deliver(self.formula(summary, undefined), like)

    def then(self, step: Callable[[Any], Any]) -> "Metric":
        """The metric whose value is `step` of this one's."""
        statistic, formula, names = self[:3]
        return Metric(statistic, lambda *arguments: step(formula(*arguments)), names)


def deliver(value: Any, like: ArrayLike) -> Any:
    """Scalars as floats, and arrays in the library and on the device of `like`, the predictions."""
    if isinstance(value, float):
        return float(value)
    if isinstance(value, tuple):
        return tuple([deliver(part, like) for part in value])
    if not hasattr(value, "ndim"):  # such as a report
        return value
    if not value.ndim:
        return float(value)
    if (isinstance(value, np.ndarray) and type(like) is np.ndarray) or is_sparse(value):
        return value
    return convert_like(value, chunk_example(like))
