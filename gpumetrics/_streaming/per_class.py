"""A metric as one named number for each class."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gpumetrics._arrays.libraries import to_numpy
from gpumetrics._exports import public
from gpumetrics._inputs.batch import Batch, InputOptions
from gpumetrics._inputs.labels import describe_classes, positions, read_labels
from gpumetrics._inputs.options import invalid_option
from gpumetrics._metrics.own import OwnMetric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.classes import declared_count
from gpumetrics._streaming.evaluate import evaluate
from gpumetrics._streaming.requests import MetricLike, Request
from gpumetrics._streaming.wrappers import Wrapper


class _PerClass(Wrapper):
    def __init__(self, metric: MetricLike, names: Mapping[Any, str], *, is_list: bool) -> None:
        super().__init__(per_class, metric, None)
        self.names, self.parts, self._is_list = names, tuple(names.values()), is_list
        self.make()

    def under(self, options: InputOptions) -> Self:
        """A list names the columns, whatever their labels."""
        changed, classes = super().under(options), options.classes or ()
        if self._is_list and len(classes) == len(self.parts):
            return changed._with(names=dict(zip(classes, self.parts, strict=True)))
        return changed

    def check(self, batch: Batch) -> None:
        """Names that began after the background would each be off by one."""
        (form, width), options = batch.layout, batch.options
        count = (
            (declared_count(batch.layout, options) or len(options.classes or ()))
            if form == "vector"
            else width
        )
        if self._is_list and count not in (0, len(self.parts)):
            raise ValueError(
                f"names lists {len(self.parts)} classes, but there are {count}. Name them all, "
                "from class 0, or pass a dict from label to name."
            )

    def make(self, **options: Any) -> Metric:
        labels = list(self.names)
        request, is_selected = _unaveraged(self.request, labels)
        metric = request.make(self.__name__)

        def formula(summary: Any, undefined: Undefined) -> tuple[Any, ...]:
            values = to_numpy(metric.formula(summary, undefined))
            if not is_selected:
                values = self._chosen(values, summary)
            return tuple(np.moveaxis(values, -1, 0))

        return Metric(metric.statistic, formula, metric.names)

    def _chosen(self, values: Any, summary: Any) -> Any:
        """From a value for each column of the predictions."""
        if getattr(summary, "is_single", False) or not values.ndim:
            raise ValueError(f"{self.__name__} needs a column of predictions for each class.")
        classes = getattr(summary, "classes", None)
        classes = np.arange(values.shape[-1]) if classes is None else classes
        columns = positions(classes, read_labels(list(self.names), "names"))
        if (columns < 0).any():
            raise ValueError(
                f"names has the class {list(self.names)[columns.argmin()]!r}, but the columns "
                f"are those of {describe_classes(classes)}."
            )
        return values[..., columns]

    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike = None
    ) -> Any:
        task = "multiclass" if isinstance(self.request.declaration.function, Wrapper) else None
        return evaluate([self], y_true, y_pred, sample_weight=sample_weight, task=task)

    def __reduce__(self) -> tuple[Any, ...]:
        return per_class, (self.request.given, list(self.parts) if self._is_list else self.names)

    def __repr__(self) -> str:
        return f"per_class({self.description}, {self.names})"


def _unaveraged(request: Request, labels: list[Any]) -> tuple[Request, bool]:
    """With a value for each of `labels` if it can select them, and else for each column."""
    function, defaults = request.declaration.function, request.declaration.defaults
    if isinstance(function, Wrapper):
        inner, _ = _unaveraged(function.request, labels)
        return request._replace(declaration=function.around(inner).declaration), True
    if "multioutput" in defaults:
        changes: dict[str, Any] = {"multioutput": "raw_values"}
    elif "average" not in defaults or request.name == "precision_recall_fscore_support":
        raise ValueError(
            "per_class takes a metric that gives a number for each class, such as 'recall', 'iou' "
            f"or 'roc_auc', and {request.name} does not. A class's accuracy is its 'recall'."
        )
    elif "multi_class" in defaults:
        changes = {"average": None, "multi_class": "ovr"}
    elif "labels" in defaults:
        changes = {"average": None, "labels": labels, "pos_label": defaults.get("pos_label", 1)}
        changes = {name: value for name, value in changes.items() if name in defaults}
    else:
        changes = {"average": None}
    return request._replace(options={**request.options, **changes}), "labels" in changes


@public
def per_class(metric: MetricLike, names: ArrayLike | Mapping[Any, str]) -> OwnMetric:
    """Make a metric give one number for each class, under keys such as "recall_cat".

    Parameters
    ----------
    metric : str or callable
        One that has `average=None`, `per_image` of one, or a regression metric for its outputs.
    names : list or dict
        The names of the classes 0..C-1; or a dict from label to name, which may leave classes out.

    Returns
    -------
    callable
        A metric, taken wherever several results are. In a dict of metrics, its key there begins
        the key of each result.

    See Also
    --------
    classification_report : For a table to print.

    Examples
    --------
    >>> from gpumetrics import evaluate, per_class
    >>> evaluate([per_class("recall", ["cat", "dog"])], [0, 0, 1, 1], [0, 1, 1, 1])
    {'recall_cat': 0.5, 'recall_dog': 1.0}
    """
    if isinstance(names, str | set) or not hasattr(names, "__len__") or not len(names):
        raise invalid_option("names", names, "a list or a dict with the names of the classes")
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    plain = {label.item() if hasattr(label, "item") else label: str(name) for label, name in pairs}
    if len(set(plain.values())) < len(plain):
        raise invalid_option("names", names, "names that all differ")
    return _PerClass(metric, plain, is_list=not isinstance(names, Mapping))
