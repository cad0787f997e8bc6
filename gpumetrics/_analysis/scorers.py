"""Any metric as one of scikit-learn's scorers."""

import functools
from collections.abc import Mapping
from typing import Any

from gpumetrics._errors import import_optional
from gpumetrics._exports import public
from gpumetrics._inputs.labels import is_numeric
from gpumetrics._inputs.operands import as_operand
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._streaming.evaluate import evaluate
from gpumetrics._streaming.options import check_option_names, read_options
from gpumetrics._streaming.plan import Plan
from gpumetrics._streaming.requests import MetricLike, Request, read_request

_ANY_SCORES = "decision_function", "predict_proba"
_RESPONSES: dict[Any, str] = {"logits": "decision_function", "probabilities": "predict_proba"}


@public
def scorer(metric: MetricLike, *, response_method: Any = None, **options: Any) -> Any:
    """A scikit-learn scorer with the metric's right sign, from the right method of the model.

    A loss is negated, as in scikit-learn's "neg_" scorers, so that the greatest score is the best.

    Parameters
    ----------
    metric : str or callable
        A metric that gives one number and has a direction, as for `Accumulator`; or a score of
        points and their clusters, such as `silhouette_score`.
    response_method : str or tuple of str, optional
        As for `make_scorer`. Only `mean_of` and `from_samples` need it, unless they read `predict`.
    **options
        The metric's own, or those of `Accumulator`, such as `pos_label` or `threshold`.

    Returns
    -------
    callable
        For `scoring=` in `GridSearchCV`, `cross_validate` and their kin.

    See Also
    --------
    report : To compare the models that were found.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from gpumetrics import scorer
    >>> X, y = [[0]] * 4, [0, 0, 0, 1]
    >>> scorer("brier_score")(DummyClassifier().fit(X, y), X, y)
    -0.1875
    """
    request = read_request(metric)
    declaration, name = request.declaration, request.name
    own = {key: options.pop(key) for key in declaration.defaults.keys() & options.keys()}
    check_option_names(options, scorer)
    if own:
        metric = functools.partial(declaration.function, **{**request.options, **own})
        request = read_request(metric)
    if declaration.greater_is_better is None or request.parts(name):
        raise ValueError(
            f"{name} is not one number of which more, or less, is better. If it is your own "
            "metric, make it with greater_is_better=."
        )
    if declaration.cannot_stream and declaration.family == "clustering":
        function = functools.partial(declaration.function, **request.options)
        return functools.partial(
            _score_clusters, function, 1 if declaration.greater_is_better else -1
        )
    if "threshold" in options:
        options.setdefault("predictions", "probabilities")
    declared = _RESPONSES.get(options.get("predictions"))
    reads_scores = Plan([metric], read_options(**options)).takes.class_scores or bool(declared)
    positive = request.options.get("pos_label", options.get("pos_label"))
    if positive is None and reads_scores:
        positive = declaration.defaults.get("pos_label")
    metrics = import_optional("sklearn.metrics", needed_for="scorer", install="scikit-learn")
    return metrics.make_scorer(
        _Score(metric, options),
        response_method=response_method or declared or _response_method(request, reads_scores),
        greater_is_better=declaration.greater_is_better,
        **({} if positive is None else {"pos_label": positive}),  # chooses a classifier's column
    )


def _response_method(request: Request, reads_scores: bool) -> Any:
    family = request.declaration.family
    if request.name == "hinge_loss":
        return "decision_function"
    if request.options.get("multi_class"):
        return "predict_proba"
    if family in ("ranking", "retrieval") or request.name == "top_k_accuracy_score":
        return _ANY_SCORES if reads_scores else (*_ANY_SCORES, "predict")
    return "predict_proba" if reads_scores else "predict"


def _is_symmetric(request: Request) -> bool:
    """Whether the value is the same whichever of two classes is called positive."""
    if request.declaration.family != "ranking":
        return True
    is_whole = request.options.get("max_fpr") is None
    return is_whole and request.name in ("roc_auc_score", "gini", "ks_statistic")


class _Score:
    def __init__(self, metric: MetricLike, options: Mapping[str, Any]) -> None:
        self.metric, self.options = metric, options
        self.__name__ = metric if isinstance(metric, str) else read_request(metric).name

    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike = None,
        pos_label: Any = None,
    ) -> float:
        options, request = dict(self.options), read_request(self.metric)
        labels = as_operand(y_true, "y_true").vocabulary
        has_two_words = labels is not None and len(labels) == 2 and not is_numeric(labels)
        reads_scores = request.make(request.name).statistic.takes.class_scores
        is_symmetric = reads_scores and _is_symmetric(request)
        reads_scores = reads_scores or "predictions" in options
        if reads_scores and pos_label is not None and getattr(y_pred, "ndim", 1) == 1:
            options["pos_label"] = pos_label
        elif has_two_words and is_symmetric:
            options.setdefault("classes", labels)  # scikit-learn passes the later one's scores
        (value,) = evaluate(
            [self.metric], y_true, y_pred, sample_weight=sample_weight, **options
        ).values()
        return float(value)


def _score_clusters(score: Any, sign: int, estimator: Any, X: ArrayLike, y: Any = None) -> float:
    """Density clusterings cannot place new points, and so cluster these anew."""
    if hasattr(estimator, "predict"):
        return sign * float(score(X, estimator.predict(X)))
    clone = import_optional("sklearn.base", needed_for="scorer", install="scikit-learn").clone
    return sign * float(score(X, clone(estimator).fit_predict(X)))
