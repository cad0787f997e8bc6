"""The area under any curve, and the curve of any metric."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.context import DeviceContext
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, namespace, to_numpy
from gpumetrics._errors import warn
from gpumetrics._inputs.batch import Arguments, Batch, read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.options import invalid_option
from gpumetrics._kernels.ranking.curves import trace_curve
from gpumetrics._kernels.ranking.steps import sort_into_steps
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._kernels.shared.scans import nonzero_range
from gpumetrics._metrics.classification.report import classification_report
from gpumetrics._metrics.classification.sweep import Sweep, can_sweep
from gpumetrics._metrics.own import CountMetric
from gpumetrics._metrics.ranking.curves import NAMES
from gpumetrics._metrics.registry import DECLARED_SO_FAR, metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import BY_CONVENTION
from gpumetrics._metrics.value import Metric, deliver
from gpumetrics._runtime.threads import map_parts
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples, chunk_elements


@metric(
    "ranking", cannot_stream="it takes the points of a curve, not samples", greater_is_better=None
)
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
    with choose_device(arguments.arrays) as context:
        samples = _vectors(arguments, context).samples
        x, y, step = samples.true[:, 0], samples.pred[:, 0, 0], chunk_elements(samples.true)
        if (points := x.shape[0]) < 2:
            raise ValueError(f"x has {points} points, but an area needs at least 2.")
        runs = (slice(start, min(start + step + 1, points)) for start in range(0, points - 1, step))
        parts = map_parts(x, lambda run: _trapezoids(x[run], y[run]), runs)
    areas, falls, rises = zip(*parts, strict=True)
    if any(falls) and any(rises):
        raise ValueError("x both rises and falls. Sort the points by x.")
    return -sum(areas) if any(falls) else sum(areas)


def _trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    """The signed area, whether x falls anywhere, and whether it rises or is NaN."""
    xp, x, y = namespace(x), as_float64(x), as_float64(y)
    areas = x[1:] - x[:-1]
    falls, rises = bool(xp.any(areas < 0)), bool(xp.any(~(areas <= 0)))
    areas *= y[1:] + y[:-1]
    return float(xp.sum(areas)) / 2, falls, rises


@metric(
    "ranking",
    cannot_stream="it calls metric_func on the samples themselves",
    greater_is_better=None,
)
def metric_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metric_func: Callable[..., Any],
    *,
    sample_weight: ArrayLike = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """A metric of the predictions `y_score >= threshold`, at each distinct score.

    For labels 0 and 1, a count metric of this package, a partial of one, or one made by
    `from_counts` takes one sort. Any other function costs a pass over the data per threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels. They are compared with predictions of 0 and 1 as they are, so for -1 and 1
        pass `y_true == 1`.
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
    best_threshold : Where a count metric is best.
    confusion_matrix_at_thresholds : The counts at all thresholds.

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
    with choose_device(arguments.arrays) as context:
        true, scores, weights = _counted_samples(_vectors(arguments, context))
        xp, vocabulary = namespace(scores), arguments.true.vocabulary
        if counted := _count_metric(metric_func, options):
            if vocabulary is None and not nonzero_range((true != 0) & (true != 1)):
                return deliver(_swept(counted, true, scores, weights), y_score)
            warn(
                "y_true has labels other than 0 and 1, which the predictions never equal, and so "
                "each threshold costs a pass over the data. Pass y_true == the positive label."
            )
        steps = sort_into_steps(scores)
        true = xp.take(true, steps.order)
        true = deliver(true, y_score) if vocabulary is None else vocabulary[to_numpy(true)]
        if weights is not None:
            options["sample_weight"] = deliver(xp.take(weights, steps.order), y_score)
        index = steps.index
        values = [
            metric_func(true, deliver(xp.astype(index <= step, xp.int32), y_score), **options)
            for step in range(steps.leaders.shape[0])
        ]
        thresholds = xp.take(scores, steps.leaders)
        return deliver(_stacked(values), y_score), deliver(thresholds, y_score)


def _count_metric(function: Any, options: dict[str, Any]) -> Metric | None:
    """The function with these options, if it can take all thresholds at once."""
    if isinstance(function, functools.partial) and not function.args:
        return _count_metric(function.func, function.keywords | options)
    known = DECLARED_SO_FAR.get(getattr(function, "__name__", ""))
    known = function.declaration if isinstance(function, CountMetric) else known
    if not known or known.function is not function or known.cannot_stream:
        return None
    if function is classification_report or "sample_weight" in options:
        return None
    counted = known.make(options)
    return counted if can_sweep(counted) else None


def _swept(counted: Metric, true: Array, scores: Array, weights: Array) -> tuple[Array, Array]:
    xp = namespace(scores)
    wide = None if weights is None else weights[:, None]
    curve = trace_curve(Samples(xp.astype(true, xp.int8)[:, None], scores[:, None, None], wide))
    classes, cells = Sweep.along(curve.steps, np.arange(2))
    cells = cells[:, 1:].astype(np.int64) if weights is None else cells[:, 1:]
    values = Sweep(classes, cells).values(counted, BY_CONVENTION)
    # A single number is a float, even if it is a count.
    return values.astype(np.float64, copy=False) if values.ndim == 1 else values, curve.thresholds


def _vectors(arguments: Arguments, context: DeviceContext) -> Batch:
    arguments.pred.require_numbers()
    batch = make_batch(arguments, context)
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
