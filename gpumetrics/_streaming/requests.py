"""From what a caller names as a metric to the Metric."""

import copy
import dataclasses
import functools
import numbers
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._inputs.batch import InputOptions
from gpumetrics._inputs.labels import read_labels
from gpumetrics._metrics.catalog import DECLARATIONS
from gpumetrics._metrics.own import OwnMetric
from gpumetrics._metrics.registry import Declaration
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.sample_count import InvalidCount, SampleCount

MetricLike: TypeAlias = str | Callable[..., Any]
Metrics: TypeAlias = MetricLike | Iterable[MetricLike] | Mapping[str, MetricLike]


class _Scorer(NamedTuple):
    function: str
    options: Mapping[str, Any] = {}
    item: int | None = None  # of a function that returns a tuple
    greater_is_better: bool | None = None  # of that item


_SHORT_NAMES = {
    "auroc": "roc_auc_score",
    "brier_score": "brier_score_loss",
    "ece": "calibration_error",
    "eer": "equal_error_rate",
    "hd": "hausdorff_distance",
    "assd": "average_surface_distance",
    "mase": "mean_absolute_scaled_error",
    "rmsse": "root_mean_squared_scaled_error",
    "r_precision": "retrieval.r_precision",
    "map@r": "retrieval.map_at_r",
    "kendall": "kendall_tau",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "mcc": "matthews_corrcoef",
    "mse": "mean_squared_error",
    "pearson": "pearson_corrcoef",
    "rmse": "root_mean_squared_error",
    "selection_rate": "alert_rate",
    "smape": "symmetric_mean_absolute_percentage_error",
    "spearman": "spearman_corrcoef",
    "wape": "weighted_absolute_percentage_error",
}


def _scorers() -> dict[str, _Scorer]:
    """scikit-learn's scorer names that are not the name of a function, and short names."""
    averaged = {name: f"{name}_score" for name in ("precision", "recall", "f1", "jaccard")}
    averaged |= {"dice": "f1_score", "iou": "jaccard_score"}
    averaged |= {"specificity": "specificity_score", "npv": "negative_predictive_value"}
    plain = ("accuracy", "balanced_accuracy", "top_k_accuracy", "roc_auc", "average_precision")
    scorers = {name: _Scorer(f"{name}_score") for name in (*plain, "r2", "explained_variance")}
    scorers |= {name: _Scorer(function) for name, function in (averaged | _SHORT_NAMES).items()}
    for name, function in averaged.items():
        for average in ("macro", "micro", "weighted", "samples"):
            scorers[f"{name}_{average}"] = _Scorer(function, {"average": average})
    scorers["miou"] = scorers["iou_macro"]
    scorers["hd95"] = _Scorer("hausdorff_distance", {"percentile": 95})
    for scheme in ("ovr", "ovo"):
        options = {"multi_class": scheme}
        scorers[f"roc_auc_{scheme}"] = _Scorer("roc_auc_score", options)
        options = {"multi_class": scheme, "average": "weighted"}
        scorers[f"roc_auc_{scheme}_weighted"] = _Scorer("roc_auc_score", options)
    for item, sign in enumerate(("positive", "negative")):
        scorers[f"{sign}_likelihood_ratio"] = _Scorer(
            "class_likelihood_ratios", {"replace_undefined_by": 1.0}, item, sign == "positive"
        )
    return scorers


# Each also with a cutoff, as in "ndcg@10". Without one, precision and recall are those of classes.
_RETRIEVAL = {
    **{name: f"retrieval.{name}" for name in ("ndcg", "precision", "recall", "hit_rate")},
    "mrr": "retrieval.reciprocal_rank",
    "map": "retrieval.average_precision",
    "query_auc": "retrieval.auc",
}
_SCORERS = {name: _Scorer(function) for name, function in _RETRIEVAL.items()} | _scorers()


class Request(NamedTuple):
    given: MetricLike
    declaration: Declaration
    options: Mapping[str, Any]
    item: int | None = None

    @property
    def name(self) -> str:
        return self.declaration.function.__name__

    @property
    def names_positive_class(self) -> bool:
        return self.options.get("pos_label") is not None

    def parts(self, key: str) -> list[str]:
        """The keys of its results, if it has one for each class."""
        function = self.declaration.function
        stem = str(key).removesuffix("_per_class") if key == self.name else key
        return [f"{stem}_{part}" for part in getattr(function, "parts", ())]

    def under(self, call: InputOptions) -> "Request":
        """With the call's `pos_label` and `empty`, where this metric has none of its own."""
        function, defaults = self.declaration.function, self.declaration.defaults
        if hasattr(function, "under"):  # it wraps another metric
            return self._replace(declaration=function.under(call).declaration)
        has_one_class = "pos_label" in defaults and (
            defaults.get("zero_division") is None
            or {**defaults, **self.options}["average"] == "binary"
        )
        shared = {}
        if has_one_class and call.positive is not None:
            shared["pos_label"] = call.positive
        if "empty" in defaults and call.empty and defaults["empty"] == "zero":
            shared["empty"] = call.empty
        declaration = self.declaration.for_call(positive=call.positive, classes=call.classes)
        return self._replace(declaration=declaration, options={**shared, **self.options})

    def make(self, key: str) -> Metric:
        """Checks the options."""
        metric = self.declaration.make(self.options)
        if isinstance(function := self.declaration.function, OwnMetric):
            metric = metric._replace(statistic=function.statistic_for(str(key), metric.statistic))
        return metric if self.item is None else metric.then(operator.itemgetter(self.item))

    def describe(self) -> str:
        """The same text in every process and release, for comparing configurations."""
        options = (f"{name}={_plain(value)!r}" for name, value in sorted(self.options.items()))
        function = self.declaration.function
        name = repr(function) if isinstance(function, OwnMetric) else self.declaration.name
        return f"{name}({', '.join(options)})" + ("" if self.item is None else f"[{self.item}]")


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in sorted(value.items())}
    if isinstance(value, functools.partial):
        return _plain(value.func), [*map(_plain, value.args)], _plain(value.keywords)
    if callable(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if value is None or isinstance(value, str | numbers.Number | np.generic):
        value = value.item() if isinstance(value, np.generic) else value
        return int(value) if isinstance(value, float) and value.is_integer() else value
    if not hasattr(value, "__len__"):  # a label such as a date
        return str(value)
    return [_plain(item) for item in read_labels(value, "an option").tolist()]


def read_requests(metrics: Metrics) -> dict[str, Request]:
    """By the key of each result."""
    if isinstance(metrics, str) or callable(metrics):
        metrics = [metrics]
    if isinstance(metrics, Mapping):
        requests = {key: read_request(metric) for key, metric in metrics.items()}
        if len(set(map(str, requests))) < len(requests):  # states go by the text of the key
            raise ValueError(f"Two of the keys {list(requests)} print alike. Rename one.")
    else:
        requests = {}
        for metric in metrics:
            request = read_request(metric)
            key = metric if isinstance(metric, str) else request.name
            if key in requests:
                raise ValueError(
                    f"Two metrics would both be called {key!r}. Pass a dict that names them."
                )
            requests[key] = request
    if not requests:
        raise ValueError("metrics is empty. Name at least one, such as ['accuracy'].")
    return requests


def read_request(metric: MetricLike) -> Request:
    return _named(metric) if isinstance(metric, str) else _given(metric)


def n_samples(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike = None) -> Any:
    """Offered by name only, since without a mask or ignore_index it is just a length."""
    return _sample_count().score(y_true, y_pred, sample_weight)


def n_invalid(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike = None) -> Any:
    """Offered by name only, since only invalid="skip" leaves any out."""
    return _sample_count(InvalidCount()).score(y_true, y_pred, sample_weight)


def _sample_count(statistic: SampleCount = SampleCount()) -> Metric:  # noqa: B008
    return Metric(statistic, lambda count, undefined: count if count.ndim else int(count))


def _named(name: str) -> Request:
    if name == "n_samples":
        return Request(name, Declaration(n_samples, None, _sample_count), {})
    if name == "n_invalid":
        maker = functools.partial(_sample_count, InvalidCount())
        return Request(name, Declaration(n_invalid, None, maker), {})
    scorer = _SCORERS.get(name, _Scorer(name))
    if top := re.fullmatch(r"top_([0-9]+)_accuracy", name):
        scorer = _Scorer("top_k_accuracy_score", {"k": int(top[1])})
    if (cut := re.fullmatch(r"(\w+)@([0-9]+)", name)) and cut[1] in _RETRIEVAL:
        scorer = _Scorer(_RETRIEVAL[cut[1]], {"k": int(cut[2])})
    if (meant := DECLARATIONS.get(f"{name}_score")) and meant.cannot_stream:
        return Request(name, meant, {})  # its reason helps more than its spelling
    if declaration := DECLARATIONS.get(scorer.function):
        if scorer.item is not None:
            direction = scorer.greater_is_better
            declaration = dataclasses.replace(declaration, greater_is_better=direction)
        return Request(name, declaration, scorer.options, scorer.item)
    stem, at, k = name.lower().removeprefix("neg_").partition("@")
    nearest = _nearest(stem)
    if at:
        nearest = f"{nearest}@{k if k.isdigit() else 10}" if nearest in _RETRIEVAL else None
    advice = f"Did you mean {nearest!r}?" if nearest else "docs/metrics.md lists them all."
    unsigned = " Losses are not negated here." if name.startswith("neg_") else ""
    raise ValueError(f"There is no metric called {name!r}. {advice}{unsigned}")


def _nearest(name: str) -> str | None:
    """A known name that differs by a slip of spelling, and so is no other metric's."""
    import difflib

    def words(text: str) -> set[str]:
        return set(re.split(r"[\W_]+", text)) - {"score"}

    def is_slip(known: str, given: str, likeness: float) -> bool:
        # One letter tells abbreviations apart, such as MAPE and SMAPE.
        is_near = difflib.SequenceMatcher(None, known, given).ratio() >= likeness
        return known == given or (len(known) > 4 and is_near and known[1:] != given)

    for known in difflib.get_close_matches(
        name, [*_SCORERS, *DECLARATIONS, "n_samples", "n_invalid"], n=20, cutoff=0.4
    ):
        matched = [any(is_slip(word, each, 0.8) for each in words(name)) for word in words(known)]
        if is_slip(known, name, 0.9) or matched == [True] * len(words(name)):
            return known
    return None


def _given(metric: Any) -> Request:
    function, options = metric, {}
    if isinstance(metric, functools.partial):
        # Copied, since the caller may go on to change a list of labels.
        function, options = metric.func, copy.deepcopy(metric.keywords)
        if metric.args or options.keys() & {"sample_weight", "query", "y_train"}:
            raise TypeError(
                "A partial may hold only options, by keyword. Data goes to update, which takes "
                "scale= for y_train."
            )
        metric = functools.partial(function, **options)
    if isinstance(function, OwnMetric):
        return Request(metric, function.declaration, options)
    name = getattr(function, "__name__", "")
    if getattr(function, "__module__", "") == "gpumetrics.retrieval":
        name = f"retrieval.{name}"
    if name not in DECLARATIONS or DECLARATIONS[name].function is not function:
        ours = f"gpumetrics.{name}" if name in DECLARATIONS else "from_samples or mean_of on it"
        raise TypeError(
            f"{metric!r} is not a gpumetrics function, a functools.partial of one, or a name. "
            f"Use {ours}."
        )
    return Request(metric, DECLARATIONS[name], options)
