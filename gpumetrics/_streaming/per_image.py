"""A count metric as a mean over images."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpumetrics._exports import public
from gpumetrics._inputs.batch import Batch
from gpumetrics._metrics.classification.sweep import Sweep
from gpumetrics._metrics.own import OwnMetric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN, PER_IMAGE, Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.base import Holds, Statistic
from gpumetrics._statistics.image_means import ImageMeans
from gpumetrics._statistics.label_coding import declared_labels, unless_ignored
from gpumetrics._statistics.many_groups import Formula
from gpumetrics._statistics.ranking_totals import WeightedTotal
from gpumetrics._streaming.evaluate import evaluate
from gpumetrics._streaming.requests import MetricLike, Request
from gpumetrics._streaming.wrappers import Wrapper


class _PerImage(Wrapper):
    def __init__(self, metric: MetricLike, name: str | None) -> None:
        super().__init__(per_image, metric, name)
        self.make()

    def make(self, **options: Any) -> Metric:
        statistic = self.request.make(self.__name__).statistic
        if statistic.holds is not Holds.LABEL_PAIRS:
            raise ValueError(
                "per_image takes a metric of counts, such as 'dice', 'miou' or 'accuracy', and "
                f"{self.request.name} is none. evaluate_groups scores any metric per image."
            )
        formula_for = functools.partial(_formula_for, self.request)
        return Metric(ImageMeans(self.description, statistic, formula_for), self._mean)

    def statistic_for(self, key: str, statistic: Statistic[Any]) -> Statistic[Any]:
        if not isinstance(self.request.declaration.function, OwnMetric):
            return statistic
        return dataclasses.replace(statistic, of=f"{key}: {self.description}")  # type: ignore[call-arg]

    def _mean(self, sums: WeightedTotal, undefined: Undefined) -> Any:
        means = divide(sums.total, sums.weight)
        message = f"{self.__name__} is NaN where the metric is undefined on every image."
        return undefined.fill(means, sums.weight == 0, means, message)

    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike = None
    ) -> Any:
        results = evaluate([self], y_true, y_pred, sample_weight=sample_weight, task="multiclass")
        return results[self.__name__]

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(per_image, name=self.__name__), (self.request.given,)

    def __repr__(self) -> str:
        return f"per_image({self.description})"


def _formula_for(request: Request, batch: Batch) -> tuple[Formula, Mapping[str, Any]]:
    if batch.layout.form != "matrix" and _averages_absent_classes(request):
        declared = declared_labels(batch.layout, batch.options)
        if declared is None:
            raise ValueError(
                f"{request.name} has a value for a class that an image lacks, so its average per "
                "image needs the list of classes. Give the metric labels=, or pass num_classes."
            )
        is_listed = np.ones(len(declared.classes), bool)
        labels = declared.classes[unless_ignored(is_listed, declared.classes, batch.options)]
        request = request._replace(options={**request.options, "labels": labels})
    formula = request.make(request.name).formula
    return lambda counts: formula(counts, PER_IMAGE), request.options


def _averages_absent_classes(request: Request) -> bool:
    """As specificity does. Over only the classes that occur, inventing one could raise it."""
    options = request.options
    is_average = options.get("average") in ("micro", "macro", "weighted")
    if (
        not is_average
        or options.get("labels") is not None
        or "zero_division" not in request.declaration.defaults
    ):
        return False
    one_class = {**options, "average": "binary", "pos_label": 1, "zero_division": np.nan}
    metric = request._replace(options=one_class).make(request.name)
    only_negatives = Sweep(np.arange(2), np.array([[1.0], [0], [0], [0]]))
    return not np.isnan(only_negatives.values(metric, AS_NAN)).any()


@public
def per_image(metric: MetricLike, *, name: str | None = None) -> OwnMetric:
    """Make the mean, over the first axis, of a count metric on each image or sequence alone.

    An average over classes covers those that are defined in the image, and an image is left out
    only if none is. A class that is missed or invented scores 0 where it would be 0/0, unless the
    metric ignores that kind of error, as recall does false positives. A `zero_division` of the
    metric replaces these rules.

    Weights per row weigh the images, and weights per pixel count within each. It streams in fixed
    memory, and on a GPU waits for each batch's counts.

    Parameters
    ----------
    metric : str or callable
        A metric of counts, such as "dice" or "miou", as for `Accumulator`.
    name : str, optional
        The key of its result. By default the metric's, followed by "_per_image".

    Returns
    -------
    callable
        A metric of two maps of labels and `sample_weight`, taken wherever the others are.

    See Also
    --------
    evaluate_groups : For each image's own value.

    Examples
    --------
    >>> from gpumetrics import per_image
    >>> per_image("dice")([[1, 1, 0], [0, 0, 0], [1, 0, 0]], [[1, 1, 0], [0, 0, 0], [0, 0, 1]])
    0.5
    """
    return _PerImage(metric, name)
