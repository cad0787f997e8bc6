"""A count metric as a mean over images."""

import functools
from typing import Any

from gpumetrics._exports import public
from gpumetrics._metrics.own import OwnMetric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN, Undefined, divide
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.image_means import ImageMeans
from gpumetrics._statistics.ranking_totals import WeightedTotal
from gpumetrics._streaming.evaluate import evaluate
from gpumetrics._streaming.requests import MetricLike, read_request


class _PerImage(OwnMetric):
    def __init__(self, metric: MetricLike, name: str | None) -> None:
        self.request = read_request(metric)
        own_name = metric if isinstance(metric, str) else self.request.name
        default = f"{own_name}_per_image"
        super().__init__(per_image, self.request.make, default if name is None else name)
        self.make()

    def make(self, **options: Any) -> Metric:
        statistic, formula = self.request.make(self.__name__)[:2]
        if not statistic.reads_label_pairs:
            raise ValueError(
                "per_image takes a metric of counts, such as 'dice', 'miou' or 'accuracy', and "
                f"{self.request.name} is none. evaluate_groups scores any metric per image."
            )
        means = ImageMeans(
            self.request.describe(),
            statistic,
            lambda each: formula(each, AS_NAN),
            self.request.options,
        )
        return Metric(means, self._mean)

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
        return f"per_image({self.request.describe()})"


@public
def per_image(metric: MetricLike, *, name: str | None = None) -> OwnMetric:
    """Make the mean, over the first axis, of a count metric on each image or sequence alone.

    Images on which the metric is undefined are left out, unless it was given a `zero_division`.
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
