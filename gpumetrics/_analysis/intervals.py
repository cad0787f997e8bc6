"""How sure a metric's value is, and whether two models really differ in it."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from gpumetrics._analysis.bootstrap import without_spare_classes
from gpumetrics._analysis.interval_methods import (
    OF_ONE_MODEL,
    OF_TWO_MODELS,
    Found,
    Question,
    choose_method,
)
from gpumetrics._analysis.scoring import Data, Model, interval_plan, models_of, placed_models
from gpumetrics._arrays.libraries import namespace
from gpumetrics._errors import warn
from gpumetrics._exports import public
from gpumetrics._inputs.options import check_choice, check_flag, check_number
from gpumetrics._inputs.scales import with_scale
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._runtime.progress import progress_bar
from gpumetrics._state.faults import Fault
from gpumetrics._streaming.options import check_option_names
from gpumetrics._streaming.requests import MetricLike
from gpumetrics._tables import TableRows, Tabular, format_p_value


class _OneRow(Tabular):
    def _table(self) -> tuple[list[str], TableRows]:
        fields = vars(self)
        cells = [
            format_p_value(fields[name]) if name == "p_value" else fields[name] for name in fields
        ]
        return list(fields), [cells]


@public
@dataclasses.dataclass(frozen=True, repr=False)
class Interval(_OneRow):
    """What `confidence_interval` returns."""

    metric: str
    estimate: float
    low: float
    high: float
    level: float
    method: str
    n_undefined: int  # resamples on which the metric had no value, and which were left out


@public
@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(_OneRow):
    """What `compare` returns."""

    metric: str
    difference: float  # a minus b
    low: float
    high: float
    level: float
    p_value: float  # two-sided
    method: str
    n_undefined: int  # resamples on which the metric had no value for a, or for b


@public
def confidence_interval(
    metric: MetricLike,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    level: float = 0.95,
    method: Literal[
        "auto", "wilson", "jeffreys", "newcombe", "logit", "delong", "influence", "bootstrap"
    ] = "auto",
    n_resamples: int = 2000,
    random_state: int | np.random.Generator | None = None,
    sample_weight: ArrayLike = None,
    mask: ArrayLike = None,
    subjects: ArrayLike = None,
    query: ArrayLike = None,
    values: Mapping[str, ArrayLike] | None = None,
    scale: ArrayLike = None,
    progress: bool = False,
    **options: Any,
) -> Interval:
    """A metric with the range that its value on more data of the same kind is likely to be in.

    Without `subjects`, rows are taken as independent. For `(N, H, W)` input a row is a whole image.
    A warning names the cause where the interval is likely to hold the value less often than `level`
    says, such as errors with heavy tails.

    Parameters
    ----------
    metric : str or callable
        A metric that gives one number, as for `Accumulator`; not a clustering score.
    y_true, y_pred : array-like
        The truth and the predictions, which are model outputs if `predictions=` says so.
    level : float in (0, 1), default=0.95
        The confidence level of the interval.
    method : {"auto", "wilson", "jeffreys", "newcombe", "logit", "delong", "influence", "bootstrap"}
        "auto", the default, is Wilson's interval for a share of samples, such as accuracy or
        recall, and for binary F1; DeLong's for binary ROC AUC; on large data, that from each row's
        influence on an area, a mean or a formula of counts; and otherwise the bootstrap, less
        its bias. Where a few rows decide the value, it is Newcombe's interval for ROC AUC, the
        logit interval for average precision, and Jeffreys' for other metrics of counts.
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
    values : dict, optional
        For `mean(name)`, its values.
    scale : array-like, optional
        For MASE or RMSSE, each row's divisor; for both, a dict by "mase" and "rmsse".
    progress : bool, default=False
        Draw a progress bar on stderr.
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
    * Newcombe (2006). Confidence intervals for an effect size measure based on the Mann-Whitney
      statistic. Part 2: asymptotic methods and evaluation.
    * Boyd, Eng and Page (2013). Area under the precision-recall curve: point estimates and
      confidence intervals.

    Examples
    --------
    >>> from gpumetrics import confidence_interval
    >>> confidence_interval("accuracy", [0, 1] * 50, [0, 1] * 40 + [1, 1] * 10)
    metric    estimate     low    high  level  method  n_undefined
    accuracy       0.9  0.8256  0.9448   0.95  wilson            0
    """
    check_option_names(options, confidence_interval)
    settings = read_settings(level, n_resamples, random_state)
    data = Data(y_true, sample_weight, mask, query, with_scale(values, scale), subjects)
    key, name, found = _ask(metric, data, {"y_pred": y_pred}, options, method, settings, progress)
    return Interval(key, *found[:3], settings.level, name, found.n_undefined)


@public
def compare(
    metric: MetricLike,
    y_true: ArrayLike,
    y_pred_a: ArrayLike,
    y_pred_b: ArrayLike,
    *,
    level: float = 0.95,
    method: Literal[
        "auto", "mcnemar", "jeffreys", "mover", "delong", "influence", "bootstrap"
    ] = "auto",
    n_resamples: int = 2000,
    random_state: int | np.random.Generator | None = None,
    sample_weight: ArrayLike = None,
    mask: ArrayLike = None,
    subjects: ArrayLike = None,
    query: ArrayLike = None,
    values: Mapping[str, ArrayLike] | None = None,
    scale: ArrayLike = None,
    progress: bool = False,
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
    method : {"auto", "mcnemar", "jeffreys", "mover", "delong", "influence", "bootstrap"}
        "auto" is McNemar's exact test with Tango's interval for accuracy, and DeLong's test for
        binary ROC AUC, where they apply. On large data the variance comes from the
        difference of each row's influences. Otherwise both models are scored on the same resamples,
        and the p-value is at least 2 / (n_resamples + 1). Where a few rows decide the value, it is
        "jeffreys" for a metric of counts, and "mover" for ROC AUC and average precision.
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
    values : dict, optional
        For `mean(name)`, its values.
    scale : array-like, optional
        For MASE or RMSSE, each row's divisor; for both, a dict by "mase" and "rmsse".
    progress : bool, default=False
        Draw a progress bar on stderr.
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
    * Zou and Donner (2008). Construction of confidence limits about effect measures: a general
      approach.

    Examples
    --------
    >>> from gpumetrics import compare
    >>> compare("accuracy", [1] * 100, [1] * 90 + [0] * 10, [1] * 80 + [0] * 20)
    metric    difference      low    high  level   p_value   method  n_undefined
    accuracy         0.1  0.05523  0.1744   0.95  0.001953  mcnemar            0
    """
    check_option_names(options, compare)
    settings = read_settings(level, n_resamples, random_state)
    data = Data(y_true, sample_weight, mask, query, with_scale(values, scale), subjects)
    predictions = {"y_pred_a": y_pred_a, "y_pred_b": y_pred_b}
    key, name, found = _ask(metric, data, predictions, options, method, settings, progress)
    return Comparison(key, *found[:3], settings.level, found.p_value, name, found.n_undefined)


def read_settings(level: float, n_resamples: int, random_state: Any) -> Question:
    """A Question that still lacks its models."""
    check_number("level", level, 0, 1, ends="()")
    check_number("n_resamples", n_resamples, 2, integer=True)
    if not isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        check_number("random_state", random_state, 0, integer=True)
    return Question((), float(level), int(n_resamples), random_state)


def _ask(
    metric: MetricLike,
    data: Data,
    predictions: Mapping[str, ArrayLike],
    options: Mapping[str, Any],
    method: str,
    settings: Question,
    progress: bool,
) -> tuple[str, str, Found]:
    """The metric's key, the method's name, and what it found."""
    if not (isinstance(metric, str) or callable(metric)):
        raise TypeError(f"metric must be one name or function, not {type(metric).__name__}.")
    check_flag("progress", progress)
    plan = interval_plan([metric], options)
    key, *others = plan.keys
    if others:
        raise ValueError(f"An interval is for one number, but {plan.keys} are several. Use report.")
    with (
        placed_models(plan, data, predictions) as placed,
        progress_bar(key, shown=progress) as advance,
    ):
        models = [models_of(plan, batch, placed.subjects)[0] for batch in placed.batches]
        check_weights(models[0])
        name, found = answer(models, dataclasses.replace(settings, advance=advance), method)
    if doubt := doubt_about(found):
        warn(f"The interval for {key} {doubt}.")
    return key, name, found


def answer(models: Sequence[Model], settings: Question, name: str = "auto") -> tuple[str, Found]:
    """About one model, or the first of two less the second."""
    methods = OF_ONE_MODEL if len(models) == 1 else OF_TWO_MODELS
    check_choice("method", name, ("auto", *methods))
    question = dataclasses.replace(settings, models=list(map(without_spare_classes, models)))
    if name == "auto":
        name = choose_method(question, methods)
    elif not methods[name].applies(question):
        raise ValueError(f"method={name!r} is only for {methods[name].scope}. Use method='auto'.")
    found, scale = methods[name].find(question), models[0].scale
    offset = models[0].offset if len(models) == 1 else 0
    value, low, high = (float(each * scale + offset) for each in found[:3])
    return name, found._replace(value=value, low=low, high=high)


def doubt_about(found: Found) -> str | None:
    """To follow "The interval"."""
    causes = "; ".join(found.causes)
    if math.isclose(found.low, found.high, rel_tol=1e-14):
        causes = causes or "the value does not vary with the rows that are drawn"
        return f"has no width, which is no certainty: {causes}"
    return f"may miss the true value more often than it says: {causes}" if causes else None


def check_weights(model: Model) -> None:
    if (weights := model.rows.weights) is None:
        return
    faults, weights = model.batch.faults(), comparable(weights)
    faults.screen(Fault.WEIGHT_NEGATIVE, weights < 0, model.rows.kept())
    faults.check()
    if not namespace(weights).any(weights != 0):
        raise ValueError("sample_weight is all zeros, so no sample counts.")
