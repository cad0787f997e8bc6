"""Metrics that users make of their own functions."""

import abc
import dataclasses
import functools
import numbers
import sys
from collections.abc import Callable
from typing import Any, Unpack, overload

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, to_numpy
from gpumetrics._exports import public
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.options import check_flag, invalid_option
from gpumetrics._metrics.classification.averaging import (
    Average,
    ClassScore,
    RatioOptions,
    ZeroDivision,
)
from gpumetrics._metrics.registry import Declaration
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import NO_SAMPLES, Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.class_counts import Counts
from gpumetrics._statistics.kept_samples import KeptSamples, SampleRows
from gpumetrics._statistics.own_totals import GivenTotals, OwnTotals
from gpumetrics._statistics.ranking_totals import WeightedTotal


class OwnMetric(abc.ABC):
    """Taken wherever a public function is. It carries its own declaration."""

    # If its result is a tuple of numbers: what follows the metric's key in the key of each.
    parts: tuple[str, ...] = ()

    def __init__(
        self,
        made_by: Callable[..., Any],
        function: Any,
        name: str | None,
        greater_is_better: bool | None,
        **settings: Any,
    ) -> None:
        if not callable(function):
            raise invalid_option(f"The argument of {made_by.__name__}", function, "a function")
        if not isinstance(name, str | None) or name == "":
            raise invalid_option("name", name, "a string that is not empty, or None")
        if greater_is_better is not None:
            check_flag("greater_is_better", greater_is_better)
            greater_is_better = settings["greater_is_better"] = bool(greater_is_better)
        self.made_by, self.function, self.settings = made_by, function, settings
        self.__name__ = name or _name_of(function)
        self.declaration = Declaration(self, None, self.make, greater_is_better=greater_is_better)

    @abc.abstractmethod
    def make(self, **options: Any) -> Metric: ...

    def check(self, batch: Batch) -> None:  # noqa: B027
        """Refuse data that its statistic would take."""

    def statistic_for(self, key: str, statistic: Statistic[Any]) -> Statistic[Any]:
        """For the result with this key, which tells two functions of one name apart.

        A statistic whose state depends on the user's function must take the key into its own.
        """
        return statistic

    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike = None
    ) -> Any:
        return self.make().score(y_true, y_pred, sample_weight)

    def __reduce__(self) -> tuple[Any, ...]:
        module = sys.modules.get(getattr(self.function, "__module__", ""))
        if getattr(module, getattr(self.function, "__qualname__", ""), None) is self:
            self.function.__qualname__ += ".function"  # as a decorator, we have taken its name
        remake = functools.partial(self.made_by, name=self.__name__, **self.settings)
        return remake, (self.function,)

    def __repr__(self) -> str:
        """Checkpoints compare this text."""
        return f"{self.made_by.__name__}({self.__name__})"


def _name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return _name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)


@dataclasses.dataclass(frozen=True)
class _CountFormula(ClassScore):
    formula: Callable[..., Any]

    def of(self, counts: Counts, *, pooled: bool) -> tuple[HostArray, HostArray]:
        cells = counts.tp, counts.fp, counts.fn, counts.tn
        tp, fp, fn, tn = (
            np.array(counts.pooled(each)[..., None] if pooled else each, np.float64)
            for each in cells
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.asarray(self.formula(tp, fp, fn, tn))
        if values.shape != tp.shape or values.dtype.kind not in "biuf":
            raise ValueError(
                f"The formula {self.name} gave {values.dtype} of shape {values.shape} for counts "
                f"of shape {tp.shape}. It must give a number for each; average= does the averaging."
            )
        values = (values[..., 0] if pooled else values).astype(np.float64)
        return values, np.isnan(values)


class CountMetric(OwnMetric):
    def make(self, **options: Any) -> Metric:
        return _CountFormula(
            self.__name__, self.function, greater_is_better=self.declaration.greater_is_better
        ).metric(**options)

    @overload  # type: ignore[override]
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        average: None,
        **options: Unpack[RatioOptions],
    ) -> Array: ...
    @overload
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        average: Average = ...,
        **options: Unpack[RatioOptions],
    ) -> float: ...
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike = None,
        *,
        labels: ArrayLike = None,
        pos_label: Any = 1,
        average: Average | None = "binary",
        zero_division: ZeroDivision = "warn",
    ) -> float | Array:
        metric = self.make(
            labels=labels, pos_label=pos_label, average=average, zero_division=zero_division
        )
        return metric.score(y_true, y_pred, sample_weight)


@public
def from_counts(
    formula: Callable[[HostArray, HostArray, HostArray, HostArray], ArrayLike],
    *,
    name: str | None = None,
    greater_is_better: bool | None = None,
) -> CountMetric:
    """Make a metric of a formula over a class's true and false positives and negatives.

    Parameters
    ----------
    formula : callable
        `formula(tp, fp, fn, tn)` gets NumPy float64 arrays of weighted counts, and works on them
        element by element. Where it gives NaN, as for 0/0, `zero_division` applies.
    name : str, optional
        The key of its result, also in checkpoints. By default the formula's name.
    greater_is_better : bool, optional
        True for a score and False for a loss, for the calls that choose a best value.

    Returns
    -------
    callable
        A metric with `precision_score`'s parameters, taken wherever that is.

    See Also
    --------
    mean_of : For a mean over the samples, such as a loss.
    from_samples : For anything else.

    Examples
    --------
    >>> from gpumetrics import from_counts
    >>> specificity = from_counts(lambda tp, fp, fn, tn: tn / (tn + fp), name="specificity")
    >>> specificity([0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    0.75
    """
    return CountMetric(from_counts, formula, name, greater_is_better)


class _MeanMetric(OwnMetric):
    def make(self, **options: Any) -> Metric:
        return Metric(OwnTotals(self.__name__, self.function), self._mean)

    def statistic_for(self, key: str, statistic: Statistic[Any]) -> Statistic[Any]:
        return OwnTotals(key, self.function)

    def _mean(self, totals: WeightedTotal, undefined: Undefined) -> Any:
        means, finish = undefined.mean(totals.total, totals.weight), self.settings["finish"]
        if finish is None:
            return means
        # One at a time, so that math.exp will do.
        finished = [np.nan if np.isnan(each) else finish(float(each)) for each in means.flat]
        if any(np.ndim(value) or value is None for value in finished):
            raise ValueError(f"The finish of {self.__name__} must give one number for the mean.")
        return np.reshape([float(value) for value in finished], means.shape)


@public
def mean_of(
    term: Callable[[Any, Any], ArrayLike],
    *,
    finish: Callable[[float], float] | None = None,
    name: str | None = None,
    greater_is_better: bool | None = None,
) -> OwnMetric:
    """Make a metric of the weighted mean of a value per sample, such as a loss.

    The sum is kept in float64 on the data's device, and adding to it never waits for a GPU.

    Parameters
    ----------
    term : callable
        `term(y_true, y_pred)` gets each batch as it was passed, with no gradient, and gives a
        value per row, or per entry of `y_true`. Those of masked and ignored samples do not count,
        and may be NaN.
    finish : callable, optional
        Turns the mean, a float, into the result.
    name : str, optional
        The key of its result, also in checkpoints. By default the term's name.
    greater_is_better : bool, optional
        True for a score and False for a loss, for the calls that choose a best value.

    Returns
    -------
    callable
        A metric of `(y_true, y_pred, sample_weight=None)`, taken wherever the others are.

    See Also
    --------
    from_counts : For a formula over true and false positives and negatives.
    from_samples : For anything else.

    Examples
    --------
    >>> from gpumetrics import mean_of
    >>> bias = mean_of(lambda y_true, y_pred: y_pred - y_true, name="bias")
    >>> bias([1, 2, 3, 4], [1, 2, 4, 5])
    0.5
    """
    if not (finish is None or callable(finish)):
        raise invalid_option("finish", finish, "a function or None")
    return _MeanMetric(mean_of, term, name, greater_is_better, finish=finish)


class _GivenMean(OwnMetric):
    def make(self, **options: Any) -> Metric:
        return Metric(GivenTotals(self.__name__), lambda sums, undefined: undefined.mean(*sums))

    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike = None
    ) -> Any:
        raise TypeError(f"{self!r} reads values=, so give it to an Accumulator or to evaluate.")

    def __reduce__(self) -> tuple[Any, ...]:
        return mean, (self.__name__,)


@public
def mean(name: str) -> OwnMetric:
    """Make a metric of the mean of values that you computed, such as the training loss.

    They come as `update(..., values={name: x})`. x has a value per row, or is one number that
    counts once per row, such as a batch's mean loss. Weights and masks apply. No gradient is kept,
    and nothing waits for a GPU.

    Parameters
    ----------
    name : str
        Its key in `values`, and that of its result.

    Returns
    -------
    callable
        A metric for `Accumulator`, `evaluate` and `evaluate_groups`.

    See Also
    --------
    mean_of : To have the values computed from `y_true` and `y_pred`.

    Examples
    --------
    >>> from gpumetrics import Accumulator, mean
    >>> accumulator = Accumulator(["accuracy", mean("loss")])
    >>> accumulator.update([0, 1, 1], [0, 1, 0], values={"loss": 0.5})
    >>> accumulator.update([1], [1], values={"loss": 0.1})
    >>> accumulator.compute()
    {'accuracy': 0.75, 'loss': 0.4}
    """
    if not (isinstance(name, str) and name):
        raise invalid_option("name", name, "a string that is not empty")
    return _GivenMean(mean, mean, name, None)


class _SamplesMetric(OwnMetric):
    def make(self, **options: Any) -> Metric:
        return Metric(KeptSamples(), self._of_all)

    def _of_all(self, rows: SampleRows, undefined: Undefined) -> Any:
        if rows.groups is None:
            return self._of(rows) if len(rows.true) else undefined.refuse(0.0, True, NO_SAMPLES)
        values, errors = {}, []
        for group, part in rows.by_group():
            try:
                values[group] = to_numpy(self._of(part))
            except ValueError as error:  # how a metric says that it is undefined
                errors.append(error)
        if errors and not values:
            raise errors[0]
        shape, *others = {value.shape for value in values.values()} or {()}
        if others or any(value.dtype.kind not in "biuf" for value in values.values()):
            raise ValueError(
                f"{self.__name__} has no form per group: it must give a number, or arrays of "
                "numbers that have one shape."
            )
        results = np.full((rows.n_groups, *shape), np.nan)
        for group, value in values.items():
            results[group] = value
        return results

    def _of(self, rows: SampleRows) -> Any:
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        value = self.function(rows.true, rows.pred, **weights)
        return float(value) if isinstance(value, numbers.Real) else value


@public
def from_samples(
    function: Callable[..., Any], *, name: str | None = None, greater_is_better: bool | None = None
) -> OwnMetric:
    """Make a metric of any function of all the samples, such as another library's metric.

    An Accumulator keeps every sample for it, and Dask collections are not taken.

    Parameters
    ----------
    function : callable
        `function(y_true, y_pred)` gets the samples that count as NumPy arrays, with a row each,
        and `sample_weight=` if there were weights. A group or a resample for which it raises
        ValueError is undefined.
    name : str, optional
        The key of its result, also in checkpoints. By default the function's name.
    greater_is_better : bool, optional
        True for a score and False for a loss, for the calls that choose a best value.

    Returns
    -------
    callable
        A metric of `(y_true, y_pred, sample_weight=None)`, taken wherever the others are.

    See Also
    --------
    from_counts : For a formula over counts, in fixed memory.
    mean_of : For a mean over the samples, in fixed memory.

    Examples
    --------
    >>> import numpy as np
    >>> from gpumetrics import from_samples
    >>> third_quartile = from_samples(lambda y, p: np.quantile(abs(y - p), 0.75), name="q3")
    >>> third_quartile([0, 0, 0, 0, 0], [1, 2, 3, 4, 50])
    4.0
    """
    return _SamplesMetric(from_samples, function, name, greater_is_better)
