"""How sure a metric's value is, and whether two models really differ in it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gpumetrics._analysis import delong, proportions
from gpumetrics._analysis.bootstrap import percentile_interval, percentile_p_value
from gpumetrics._analysis.count_tables import is_count_table, table_bootstrap
from gpumetrics._analysis.resampled_rows import row_bootstrap
from gpumetrics._analysis.scoring import Model, faults_of, placed_models
from gpumetrics._analysis.tables import format_table
from gpumetrics._arrays.libraries import HostArray, namespace
from gpumetrics._errors import warn_undefined
from gpumetrics._exports import public
from gpumetrics._inputs.options import check_choice, check_number
from gpumetrics._kernels.core.faults import Fault
from gpumetrics._kernels.core.labels import comparable
from gpumetrics._metrics.classification.accuracy import right_and_wrong
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._streaming.requests import MetricLike


@public
@dataclasses.dataclass(frozen=True, repr=False)
class Interval:
    """What `confidence_interval` returns."""

    metric: str
    estimate: float
    low: float
    high: float
    level: float
    method: str
    n_undefined: int  # resamples on which the metric had no value, and which were left out

    def __repr__(self) -> str:
        return _as_table(self)


@public
@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns."""

    metric: str
    difference: float  # a minus b
    low: float
    high: float
    level: float
    p_value: float  # two-sided
    method: str
    n_undefined: int  # resamples on which the metric had no value for a, or for b

    def __repr__(self) -> str:
        return _as_table(self)


def _as_table(record: Interval | Comparison) -> str:
    fields = dataclasses.asdict(record)
    return format_table(list(fields), [list(fields.values())])


@public
def confidence_interval(
    metric: MetricLike,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    level: float = 0.95,
    method: Literal["auto", "wilson", "delong", "bootstrap"] = "auto",
    n_resamples: int = 2000,
    random_state: int | np.random.Generator | None = None,
    sample_weight: ArrayLike = None,
    mask: ArrayLike = None,
    **options: Any,
) -> Interval:
    """A metric with the range that its value on more data of the same kind is likely to be in.

    Rows are taken as independent. For `(N, H, W)` input a row is a whole image.

    Parameters
    ----------
    metric : str or callable
        A classification, ranking or regression metric that gives one number, as for `Accumulator`.
    y_true, y_pred : array-like
        The truth and the predictions, which are model outputs if `predictions=` says so.
    level : float in (0, 1), default=0.95
        The confidence level of the interval.
    method : {"auto", "wilson", "delong", "bootstrap"}, default="auto"
        "auto" is Wilson's interval for accuracy and DeLong's for binary ROC AUC, unless weights,
        images or the metric's options rule them out; otherwise the percentile bootstrap.
    n_resamples : int, default=2000
        How many the bootstrap draws.
    random_state : int or numpy.random.Generator, optional
        A seed gives the same interval on any number of threads.
    sample_weight : array-like, optional
        Not negative. A row keeps its weight when it is drawn; a weight is not a repeat count.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything.
    **options
        Those of `Accumulator`.

    Returns
    -------
    Interval
        With `estimate`, `low`, `high`, `method` and `n_undefined`.
        The last counts the resamples that were left out because the metric had no value.

    See Also
    --------
    compare : For the difference between two models.

    References
    ----------
    * Wilson (1927). Probable inference, the law of succession, and statistical inference.
    * DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
      receiver operating characteristic curves: a nonparametric approach.

    Examples
    --------
    >>> from gpumetrics import confidence_interval
    >>> confidence_interval("accuracy", [0, 1] * 50, [0, 1] * 40 + [1, 1] * 10)
    metric    estimate     low    high  level  method  n_undefined
    accuracy       0.9  0.8256  0.9448   0.95  wilson            0
    """
    settings = _settings(level, n_resamples, random_state)
    with placed_models(metric, y_true, {"y_pred": y_pred}, sample_weight, mask, options) as models:
        name, found = _answer(models, method, {"wilson": _WILSON, "delong": _DELONG}, settings)
    return Interval(models[0].key, *found[:3], settings.level, name, found.n_undefined)


@public
def compare(
    metric: MetricLike,
    y_true: ArrayLike,
    y_pred_a: ArrayLike,
    y_pred_b: ArrayLike,
    *,
    level: float = 0.95,
    method: Literal["auto", "mcnemar", "delong", "bootstrap"] = "auto",
    n_resamples: int = 2000,
    random_state: int | np.random.Generator | None = None,
    sample_weight: ArrayLike = None,
    mask: ArrayLike = None,
    **options: Any,
) -> Comparison:
    """Whether two models differ in a metric on the same rows, by a paired test.

    Parameters
    ----------
    metric : str or callable
        A classification, ranking or regression metric that gives one number, as for `Accumulator`.
    y_true : array-like
        The truth, with a row per independent sample.
    y_pred_a, y_pred_b : array-like
        The two models' predictions for those rows.
    level : float in (0, 1), default=0.95
        The confidence level of the interval.
    method : {"auto", "mcnemar", "delong", "bootstrap"}, default="auto"
        "auto" is McNemar's exact test with Tango's interval for accuracy, and DeLong's test for
        binary ROC AUC, where they apply. Otherwise both models are scored on the same resamples,
        and the p-value is at least 2 / (n_resamples + 1).
    n_resamples : int, default=2000
        How many the bootstrap draws.
    random_state : int or numpy.random.Generator, optional
        A seed gives the same interval on any number of threads.
    sample_weight : array-like, optional
        Not negative. A row keeps its weight when it is drawn; a weight is not a repeat count.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything.
    **options
        Those of `Accumulator`, such as `predictions="logits"`.

    Returns
    -------
    Comparison
        With `difference`, `low`, `high`, `p_value`, `method` and `n_undefined`.
        The difference is a minus b, and the p-value is two-sided.

    See Also
    --------
    confidence_interval : For one model.

    References
    ----------
    * McNemar (1947). Note on the sampling error of the difference between correlated proportions or
      percentages.
    * Tango (1998). Equivalence test and confidence interval for the difference in proportions for
      the paired-sample design.

    Examples
    --------
    >>> from gpumetrics import compare
    >>> compare("accuracy", [1] * 100, [1] * 90 + [0] * 10, [1] * 80 + [0] * 20)
    metric    difference      low    high  level   p_value   method  n_undefined
    accuracy         0.1  0.05523  0.1744   0.95  0.001953  mcnemar            0
    """
    settings = _settings(level, n_resamples, random_state)
    predictions = {"y_pred_a": y_pred_a, "y_pred_b": y_pred_b}
    with placed_models(metric, y_true, predictions, sample_weight, mask, options) as models:
        name, found = _answer(models, method, {"mcnemar": _MCNEMAR, "delong": _DELONG}, settings)
    return Comparison(
        models[0].key, *found[:3], settings.level, found.p_value, name, found.n_undefined
    )


class _Settings(NamedTuple):
    level: float
    n_resamples: int
    random_state: Any

    @property
    def z(self) -> float:
        import statistics

        return -statistics.NormalDist().inv_cdf((1 - self.level) / 2)


def _settings(level: float, n_resamples: int, random_state: Any) -> _Settings:
    check_number("level", level, 0, 1, ends="()")
    check_number("n_resamples", n_resamples, 2, integer=True)
    if not isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        check_number("random_state", random_state, 0, integer=True)
    return _Settings(float(level), int(n_resamples), random_state)


class _Found(NamedTuple):
    """About one model's value, or the difference between two."""

    value: float
    low: float
    high: float
    p_value: float = math.nan
    n_undefined: int = 0


class _ClosedForm(NamedTuple):
    applies: Callable[[Model], bool]
    find: Callable[[Sequence[Model], _Settings], _Found]
    subject: str


def _answer(
    models: Sequence[Model], method: str, forms: dict[str, _ClosedForm], settings: _Settings
) -> tuple[str, _Found]:
    check_choice("method", method, ("auto", *forms, "bootstrap"))
    _check_weights(models[0])
    possible = [name for name, form in forms.items() if all(map(form.applies, models))]
    if method in forms and method not in possible:
        raise ValueError(
            f"method={method!r} is only for {forms[method].subject}, with one sample per row and "
            "no sample_weight. Use method='bootstrap'."
        )
    if method == "bootstrap" or not possible:
        return "bootstrap", _bootstrap(models, settings)
    return possible[0], forms[possible[0]].find(models, settings)


def _check_weights(model: Model) -> None:
    if (weights := model.batch.samples.weights) is None:
        return
    faults, weights = faults_of(model.batch), comparable(weights)
    faults.screen(Fault.WEIGHT_NEGATIVE, weights < 0, model.batch.samples.kept())
    faults.check()
    if not namespace(weights).any(weights != 0):
        raise ValueError("sample_weight is all zeros, so no sample counts.")


def _contrast(values: Sequence[Any] | HostArray) -> Any:
    """One model's value, or the first one's minus the second one's."""
    with np.errstate(invalid="ignore"):  # two infinite values have no difference
        return values[0] if len(values) == 1 else values[0] - values[1]


def _wilson(models: Sequence[Model], settings: _Settings) -> _Found:
    (model,) = models
    estimate = model.estimate(counts := model.finish(model.state))
    right, wrong = map(float, right_and_wrong(counts))
    return _Found(estimate, *proportions.wilson_interval(right, wrong, settings.z))


def _mcnemar(models: Sequence[Model], settings: _Settings) -> _Found:
    for model in models:  # raises for bad data
        model.estimate(counts := model.finish(model.state))
    n = float(sum(right_and_wrong(counts)))
    only_a, only_b = proportions.disagreements(*models)
    low, high = proportions.tango_interval(only_a, only_b, n, settings.z)
    return _Found((only_a - only_b) / n, low, high, proportions.mcnemar_p_value(only_a, only_b))


def _delong(models: Sequence[Model], settings: _Settings) -> _Found:
    value = _contrast([model.estimate() for model in models])
    if math.isnan(error := delong.standard_error(models)):
        warn_undefined("DeLong's interval is NaN: it needs two positives and two negatives.")
        return _Found(value, math.nan, math.nan)
    lowest, margin = 0.0 if len(models) == 1 else -1.0, settings.z * error
    p_value = math.erfc(abs(value) / error / math.sqrt(2)) if error else float(abs(value) < 1e-12)
    return _Found(value, max(value - margin, lowest), min(value + margin, 1.0), p_value)


def _bootstrap(models: Sequence[Model], settings: _Settings) -> _Found:
    bootstrap = (table_bootstrap if all(map(is_count_table, models)) else row_bootstrap)(models)
    seed = int(np.random.default_rng(settings.random_state).integers(2**63))
    values = _contrast(bootstrap.replicates(settings.n_resamples, seed))
    defined = values[~np.isnan(values)]
    if not len(defined):
        warn_undefined(f"The interval is NaN: {models[0].key} is undefined on every resample.")
    low, high = percentile_interval(defined, settings.level)
    p_value, n_undefined = percentile_p_value(defined), len(values) - len(defined)
    return _Found(_contrast(bootstrap.estimates), low, high, p_value, n_undefined)


_WILSON = _ClosedForm(proportions.is_accuracy, _wilson, "accuracy as a share")
_MCNEMAR = _WILSON._replace(find=_mcnemar)
_DELONG = _ClosedForm(delong.is_binary_auc, _delong, "the whole ROC AUC of two classes")
