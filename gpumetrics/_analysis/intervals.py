"""How sure a metric's value is, and whether two models really differ in it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gpumetrics._analysis import delong, doubts, proportions
from gpumetrics._analysis.bootstrap import (
    check_resamples,
    normal_below,
    normal_quantile,
    percentile_interval,
    tails_at_zero,
)
from gpumetrics._analysis.count_tables import is_count_table, table_bootstrap
from gpumetrics._analysis.few_subjects import Correction, jackknife
from gpumetrics._analysis.resampled_rows import row_bootstrap
from gpumetrics._analysis.scoring import Model, faults_of, placed_models
from gpumetrics._analysis.tables import format_table
from gpumetrics._arrays.libraries import HostArray, namespace
from gpumetrics._errors import warn, warn_undefined
from gpumetrics._exports import public
from gpumetrics._inputs.options import check_choice, check_number
from gpumetrics._kernels.core.faults import Fault
from gpumetrics._kernels.core.labels import comparable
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
    subjects: ArrayLike = None,
    query: ArrayLike = None,
    **options: Any,
) -> Interval:
    """A metric with the range that its value on more data of the same kind is likely to be in.

    Without `subjects`, rows are taken as independent. For `(N, H, W)` input a row is a whole image.
    A warning names the cause where the interval is likely to hold the value less often than `level`
    says, such as a class with few rows.

    Parameters
    ----------
    metric : str or callable
        A metric that gives one number, as for `Accumulator`; not a clustering score.
    y_true, y_pred : array-like
        The truth and the predictions, which are model outputs if `predictions=` says so.
    level : float in (0, 1), default=0.95
        The confidence level of the interval.
    method : {"auto", "wilson", "delong", "bootstrap"}, default="auto"
        "auto" is Wilson's interval for a share of samples, such as accuracy, precision or recall,
        and DeLong's for binary ROC AUC, unless weights, images, subjects or the metric's options
        rule them out; otherwise the percentile bootstrap.
    n_resamples : int, default=2000
        How many the bootstrap draws.
    random_state : int or numpy.random.Generator, optional
        A seed gives the same interval on any back end and number of threads.
    sample_weight : array-like, optional
        Not negative. A row keeps its weight when it is drawn; a weight is not a repeat count.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything, but need a subject.
    subjects : array-like, optional
        A label per row, such as its patient or user, of any kind that `evaluate_groups` takes.
        The bootstrap then draws whole subjects, whose rows need not be independent.
    query : array-like, optional
        For retrieval metrics on flat rows: the id of each row's query. Queries are drawn whole.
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
    predictions = {"y_pred": y_pred}
    with placed_models(
        metric, y_true, predictions, sample_weight, mask, options, subjects, query
    ) as models:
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
    subjects: ArrayLike = None,
    query: ArrayLike = None,
    **options: Any,
) -> Comparison:
    """Whether two models differ in a metric on the same rows, by a paired test.

    Parameters
    ----------
    metric : str or callable
        A metric that gives one number, as for `Accumulator`; not a clustering score.
    y_true : array-like
        The truth, whose rows are independent unless there are `subjects`.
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
        A seed gives the same interval on any back end and number of threads.
    sample_weight : array-like, optional
        Not negative. A row keeps its weight when it is drawn; a weight is not a repeat count.
    mask : array-like of bool, optional
        True for the samples that count. The others may hold anything, but need a subject.
    subjects : array-like, optional
        A label per row, such as its patient or user, of any kind that `evaluate_groups` takes.
        The bootstrap then draws whole subjects, whose rows need not be independent.
    query : array-like, optional
        For retrieval metrics on flat rows: the id of each row's query. Queries are drawn whole.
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
    with placed_models(
        metric, y_true, predictions, sample_weight, mask, options, subjects, query
    ) as models:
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
        return -normal_quantile((1 - self.level) / 2)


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
    doubts: Sequence[str] = ()  # why the interval may cover less than its level


class _ClosedForm(NamedTuple):
    applies: Callable[[Model], bool]
    find: Callable[[Sequence[Model], _Settings], _Found]
    scope: str


def _answer(
    models: Sequence[Model], method: str, forms: dict[str, _ClosedForm], settings: _Settings
) -> tuple[str, _Found]:
    check_choice("method", method, ("auto", *forms, "bootstrap"))
    _check_weights(models[0])
    possible = [name for name, form in forms.items() if all(map(form.applies, models))]
    if method in forms and method not in possible:
        raise ValueError(
            f"method={method!r} is only for {forms[method].scope}, with one sample per row and "
            "no sample_weight or subjects. Use method='bootstrap'."
        )
    name = "bootstrap" if method == "bootstrap" or not possible else possible[0]
    found = (forms[name].find if name in forms else _bootstrap)(models, settings)
    _warn_of_doubts(models[0].key, found)
    return name, found


def _warn_of_doubts(key: str, found: _Found) -> None:
    causes = "; ".join(found.doubts)
    if found.low == found.high:
        causes = causes or "the value does not vary with the rows that are drawn"
        warn(f"The interval for {key} has no width, which is no certainty: {causes}.")
    elif causes:
        warn(f"The interval for {key} may miss the true value more often than it says: {causes}.")


def _check_weights(model: Model) -> None:
    if (weights := model.rows.weights) is None:
        return
    faults, weights = faults_of(model.batch), comparable(weights)
    faults.screen(Fault.WEIGHT_NEGATIVE, weights < 0, model.rows.kept())
    faults.check()
    if not namespace(weights).any(weights != 0):
        raise ValueError("sample_weight is all zeros, so no sample counts.")


def _contrast(values: Sequence[Any] | HostArray) -> Any:
    """One model's value, or the first one's minus the second one's."""
    with np.errstate(invalid="ignore"):  # two infinite values have no difference
        return values[0] if len(values) == 1 else values[0] - values[1]


def _wilson(models: Sequence[Model], settings: _Settings) -> _Found:
    (model,) = models
    estimate, (hits, misses) = model.estimate(), model.trials or (0, 0)
    if not hits + misses:
        warn_undefined(f"The interval is NaN: {model.key} is a share of no samples.")
        return _Found(estimate, math.nan, math.nan)
    return _Found(estimate, *proportions.wilson_interval(hits, misses, settings.z))


def _mcnemar(models: Sequence[Model], settings: _Settings) -> _Found:
    for model in models:  # raises for bad data
        model.estimate()
    n = sum(models[0].trials or ())
    only_a, only_b = proportions.disagreements(*models)
    low, high = proportions.tango_interval(only_a, only_b, n, settings.z)
    return _Found((only_a - only_b) / n, low, high, proportions.mcnemar_p_value(only_a, only_b))


def _delong(models: Sequence[Model], settings: _Settings) -> _Found:
    value = _contrast([model.estimate() for model in models])
    if math.isnan(error := delong.standard_error(models)):
        warn_undefined("DeLong's interval is NaN: it needs two positives and two negatives.")
        return _Found(value, math.nan, math.nan)
    lowest, margin = 0.0 if len(models) == 1 else -1.0, settings.z * error
    p_value = 2 * normal_below(-abs(value) / error) if error else float(abs(value) < 1e-12)
    causes = list(doubts.of_data(models))
    if not lowest < value - margin <= value + margin < 1:
        causes.append("the area is so near its limit that a few pairs of rows decide it")
    low, high = max(value - margin, lowest), min(value + margin, 1.0)
    return _Found(value, low, high, p_value, doubts=causes)


def _bootstrap(models: Sequence[Model], settings: _Settings) -> _Found:
    check_resamples(settings.n_resamples)
    bootstrap = (table_bootstrap if all(map(is_count_table, models)) else row_bootstrap)(models)
    seed = int(np.random.default_rng(settings.random_state).integers(2**63))
    values = _contrast(bootstrap.replicates(settings.n_resamples, seed))
    estimate, defined = _contrast(bootstrap.estimates), values[~np.isnan(values)]
    if not len(defined):
        warn_undefined(f"The interval is NaN: {models[0].key} is undefined on every resample.")
        return _Found(estimate, math.nan, math.nan, n_undefined=len(values))
    tail = (1 - settings.level) / 2
    tails, at_zero = (tail, tail), tails_at_zero(defined)
    if subjects := models[0].subjects:
        number = subjects.effective_number(models[0].rows)
        jackknifed = _contrast(jackknife(bootstrap, subjects))
        correction = Correction.of(estimate, defined, jackknifed, number)
        tails, at_zero = correction.tails(settings.z), correction.nominal(at_zero)
    causes = [
        *doubts.of_data(models, bootstrap.class_sizes),
        *doubts.of_resamples(models, values, estimate, tail),
    ]
    low, high = percentile_interval(defined, tails)
    p_value = min(max(2 * min(at_zero), 2 / (len(defined) + 1)), 1.0)
    return _Found(estimate, low, high, p_value, len(values) - len(defined), causes)


_WILSON = _ClosedForm(proportions.is_share, _wilson, "one share of samples, such as a recall")
_MCNEMAR = _ClosedForm(proportions.is_accuracy, _mcnemar, "accuracy as a share")
_DELONG = _ClosedForm(delong.is_binary_auc, _delong, "the whole ROC AUC of two classes")
