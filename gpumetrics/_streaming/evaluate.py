"""Several metrics of one data set."""

from typing import Any

from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._streaming.accumulator import Accumulator
from gpumetrics._streaming.requests import Metrics


def evaluate(
    metrics: Metrics,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    **options: Any,
) -> dict[str, Any]:
    """Several metrics at once, reading the data once for all that share a statistic.

    `metrics` and `options` are those of `Accumulator`.

    Examples
    --------
    >>> from gpumetrics import evaluate
    >>> evaluate(["accuracy", "recall"], [0, 1, 1, 1], [0, 0, 1, 1])
    {'accuracy': 0.75, 'recall': 0.6666666666666666}
    """
    accumulator = Accumulator(metrics, **options)
    accumulator.update(y_true, y_pred, sample_weight=sample_weight)
    return accumulator.compute()
