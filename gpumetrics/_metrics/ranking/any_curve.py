"""The area under any curve, and the curve of any metric."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace, to_numpy
from gpumetrics._arrays.placement import Place, choose_place
from gpumetrics._inputs.batch import Arguments, Batch, make_batch, read_arguments
from gpumetrics._inputs.options import invalid_option
from gpumetrics._kernels.core.faults import Fault, Faults
from gpumetrics._kernels.ranking.keys import as_float64
from gpumetrics._kernels.ranking.scans import nonzero_range
from gpumetrics._kernels.ranking.steps import sort_into_steps
from gpumetrics._metrics.ranking.curves import NAMES
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.value import deliver


@metric("ranking", cannot_stream="it takes the points of a curve, not samples")
def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under a curve, by the trapezoidal rule.

    Parameters
    ----------
    x : array-like of shape (n_points,)
        Never falling, or never rising.
    y : array-like of shape (n_points,)
        The curve's height at each.

    Returns
    -------
    float
        NaN if a point is, as on the ROC curve of a single class.

    See Also
    --------
    roc_auc_score : From the samples, without making the curve.

    Examples
    --------
    >>> from gpumetrics import auc
    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    arguments = read_arguments(x, y, names=("x", "y"))
    arguments.true.require_numbers()
    with choose_place(arguments.arrays) as place:
        samples = _vectors(arguments, place).samples
        xp, x, y = namespace(samples.true), samples.true[:, 0], as_float64(samples.pred[:, 0, 0])
        if x.shape[0] < 2:
            raise ValueError(f"x has {x.shape[0]} points, but an area needs at least 2.")
        x = as_float64(x)
        widths = x[1:] - x[:-1]
        falls = bool(nonzero_range(widths < 0))
        if falls and nonzero_range(~(widths <= 0)):
            raise ValueError("x both rises and falls. Sort the points by x.")
        area = float(xp.sum(widths * (y[1:] + y[:-1]))) / 2
    return -area if falls else area


@metric("ranking", cannot_stream="it calls metric_func on the samples themselves")
def metric_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metric_func: Callable[..., Any],
    *,
    sample_weight: ArrayLike = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """A metric of the predictions `y_score >= threshold`, at each distinct score.

    Each threshold costs a pass over the data. `confusion_matrix_at_thresholds` gives the counts
    at all of them in one.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    metric_func : callable
        Called as `metric_func(y_true, y_pred, **metric_params)`, with predictions of 0 and 1.
        Numbers come in the library and on the device of `y_score`.
    sample_weight : array-like of shape (n_samples,), optional
        Passed on by keyword. Samples with weight 0 are left out.
    metric_params : dict, optional
        More keywords for `metric_func`.

    Returns
    -------
    metric_values : array of shape (n_thresholds, ...)
    thresholds : array of shape (n_thresholds,)
        Falling.

    See Also
    --------
    confusion_matrix_at_thresholds : The counts at all thresholds, from one sort.

    Examples
    --------
    >>> from gpumetrics import metric_at_thresholds
    >>> metric_at_thresholds([0, 1, 1], [2, 5, 9], lambda true, pred: (true == pred).sum())
    (array([2, 3, 2]), array([9, 5, 2]))
    """
    if not callable(metric_func):
        raise invalid_option("metric_func", metric_func, "a function")
    if not isinstance(metric_params, dict | None):
        raise invalid_option("metric_params", metric_params, "a dict or None")
    arguments = read_arguments(y_true, y_score, sample_weight, names=NAMES)
    options = dict(metric_params or {})
    with choose_place(arguments.arrays) as place:
        true, scores, weights = _counted_samples(_vectors(arguments, place))
        xp, steps = namespace(scores), sort_into_steps(scores)
        true, vocabulary = xp.take(true, steps.order), arguments.true.vocabulary
        true = deliver(true, y_score) if vocabulary is None else vocabulary[to_numpy(true)]
        if weights is not None:
            options["sample_weight"] = deliver(xp.take(weights, steps.order), y_score)
        values = [
            metric_func(true, deliver(xp.astype(steps.index <= step, xp.int32), y_score), **options)
            for step in range(steps.leaders.shape[0])
        ]
        thresholds = xp.take(scores, steps.leaders)
        return deliver(_stacked(values), y_score), deliver(thresholds, y_score)


def _vectors(arguments: Arguments, place: Place) -> Batch:
    arguments.pred.require_numbers()
    batch = make_batch(arguments, place)
    if batch.layout.form != "vector":
        raise ValueError(f"{batch.describe_shapes()}. Pass one column of each.")
    return batch


def _counted_samples(batch: Batch) -> tuple[Array, Array, Array]:
    samples, faults = batch.samples, Faults(NAMES)
    faults.screen_finite(Fault.TRUE_NOT_FINITE, samples.true)
    faults.screen_finite(Fault.PRED_NOT_FINITE, samples.pred)
    samples.screen_weights(faults, None)
    faults.check()
    true, scores, weights = samples.true[:, 0], samples.pred[:, 0, 0], samples.kept_weights(None)
    if weights is not None:
        counts = weights[:, 0] != 0
        true, scores, weights = true[counts], scores[counts], weights[:, 0][counts]
    if not scores.shape[0]:
        raise ValueError(
            "y_true is empty, or sample_weight is all zeros. Pass a sample that counts."
        )
    return true, scores, weights


def _stacked(values: Any) -> Any:
    if isinstance(values, list | tuple):
        return np.asarray([_stacked(value) for value in values])
    return to_numpy(values)
