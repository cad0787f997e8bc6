"""Counts and rates at every threshold. They are computed and stay on the scores' device."""

import functools
import numbers
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._errors import warn, warn_undefined
from gpumetrics._inputs.options import check_flag, invalid_option
from gpumetrics._kernels.ranking.keys import as_float64
from gpumetrics._kernels.ranking.steps import differs_from_previous, ratio
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import Curve, WantedCurve

P = ParamSpec("P")
R = TypeVar("R")

NAMES = ("y_true", "y_score")


def _once_positional(function: Callable[P, R]) -> Callable[P, R]:
    """scikit-learn still takes these two options by position, with a warning."""

    @functools.wraps(function)
    def accept(*args: Any, **kwargs: Any) -> R:
        if 2 < len(args) <= 4:
            warn("Pass pos_label and sample_weight by keyword.", FutureWarning)
            options = dict(zip(("pos_label", "sample_weight"), args[2:], strict=False))
            return accept(*args[:2], **options, **kwargs)
        return function(*args, **kwargs)

    return accept


def _counts_at_thresholds(pos_label: Any) -> Metric:
    def formula(curve: Curve) -> tuple[Array, ...]:
        tps, fps = _reached(curve)
        return fps[-1] - fps, fps, tps[-1] - tps, tps, curve.thresholds

    return _of_curve(formula, WantedCurve(pos_label))


@metric("ranking", _counts_at_thresholds)
@_once_positional
def confusion_matrix_at_thresholds(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Any = None, sample_weight: ArrayLike = None
) -> tuple[Array, Array, Array, Array, Array]:
    """The binary confusion matrix of `y_score >= threshold`, at each distinct score.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    pos_label : int, float, bool or str, optional
        The positive label; all others are negative. Needed unless the labels are 0 and 1, or
        -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        A sample with weight 0 gives no threshold.

    Returns
    -------
    tns, fps, fns, tps : float64 arrays of shape (n_thresholds,)
        True negatives, false positives, false negatives and true positives.
    thresholds : array of shape (n_thresholds,)
        Falling.

    See Also
    --------
    roc_curve : Two rates of these counts.
    metric_at_thresholds : Any metric at each threshold.

    Examples
    --------
    >>> from gpumetrics import confusion_matrix_at_thresholds
    >>> tns, fps, fns, tps, thresholds = confusion_matrix_at_thresholds([0, 1, 1], [3, 3, 8])
    >>> fps, tps, thresholds
    (array([0., 1.]), array([1., 2.]), array([8, 3]))
    """
    return _counts_at_thresholds(pos_label).score(y_true, y_score, sample_weight)


def _roc(pos_label: Any, drop_intermediate: bool) -> Metric:
    check_flag("drop_intermediate", drop_intermediate)

    def formula(curve: Curve) -> tuple[Array, ...]:
        tps, fps = _reached(curve)
        points = fps, tps, curve.thresholds
        if drop_intermediate:
            turns_here, turned = map(differs_from_previous, curve.steps)
            points = _ends_and((turns_here | turned)[1:], *points)
        fps, tps, thresholds = _from_origin(*points)
        return _rate(fps, "negative", "false"), _rate(tps, "positive", "true"), thresholds

    return _of_curve(formula, WantedCurve(pos_label))


@metric("ranking", _roc)
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """The true positive rate against the false positive rate, as the threshold falls.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    pos_label : label, optional
        The positive label. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts. One with weight 0 gives no threshold.
    drop_intermediate : bool, default=True
        Leave out each point that lies midway between its neighbours.

    Returns
    -------
    fpr, tpr, thresholds : float64 arrays of shape (n_points,)
        The first threshold is infinity. A rate is NaN, with a warning, if its class is absent.

    See Also
    --------
    roc_auc_score : The area under it.
    gpumetrics.plot.roc : Draws it.

    References
    ----------
    * Fawcett (2006). An introduction to ROC analysis.

    Examples
    --------
    >>> from gpumetrics import roc_curve
    >>> fpr, tpr, thresholds = roc_curve([0, 1, 0], [0.2, 0.5, 0.7])
    >>> fpr, tpr
    (array([0. , 0.5, 0.5, 1. ]), array([0., 0., 1., 1.]))
    """
    return _roc(pos_label, drop_intermediate).score(y_true, y_score, sample_weight)


def _precision_recall(pos_label: Any, drop_intermediate: bool) -> Metric:
    check_flag("drop_intermediate", drop_intermediate)

    def formula(curve: Curve) -> tuple[Array, ...]:
        xp, (tps, fps), thresholds = namespace(curve.thresholds), _reached(curve), curve.thresholds
        if drop_intermediate:
            fps, tps, thresholds = _beside_positives(curve.steps.positive, fps, tps, thresholds)
        if float(tps[-1]) == 0:
            warn("y_true has no positives, so recall is set to 1 at every threshold.")
            recall = xp.ones_like(tps)
        else:
            recall = tps / tps[-1]
        precision = _prepend(1, ratio(tps, tps + fps))
        return xp.flip(precision), xp.flip(_prepend(0, recall)), xp.flip(thresholds)

    return _of_curve(formula, WantedCurve(pos_label))


@metric("ranking", _precision_recall)
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Precision and recall, as the threshold rises.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    pos_label : label, optional
        The positive label. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts. One with weight 0 gives no threshold.
    drop_intermediate : bool, default=False
        Leave out each point whose recall is that of both its neighbours.

    Returns
    -------
    precision, recall : float64 arrays of shape (n_thresholds + 1,)
        They end with 1 and 0. With no positives, recall is 1 before that, with a warning.
    thresholds : array of shape (n_thresholds,)

    See Also
    --------
    average_precision_score : The area under its steps.
    gpumetrics.plot.precision_recall : Draws it.

    Examples
    --------
    >>> from gpumetrics import precision_recall_curve
    >>> precision_recall_curve([0, 1], [0.2, 0.7])
    (array([0.5, 1. , 1. ]), array([1., 1., 0.]), array([0.2, 0.7]))
    """
    return _precision_recall(pos_label, drop_intermediate).score(y_true, y_score, sample_weight)


def _det(pos_label: Any, drop_intermediate: bool) -> Metric:
    check_flag("drop_intermediate", drop_intermediate)

    def formula(curve: Curve) -> tuple[Array, ...]:
        xp, (tps, fps) = namespace(curve.thresholds), _reached(curve)
        positives, negatives = tps[-1], fps[-1]
        if float(positives) == 0 or float(negatives) == 0:
            lacking = "negatives" if float(positives) else "positives"
            raise ValueError(
                f"y_true has only one class that counts: there are no {lacking}, but a DET curve "
                "needs both kinds of error. Check pos_label and sample_weight."
            )
        fps, tps, thresholds = _from_origin(fps, tps, curve.thresholds)
        gains = _prepend(0, curve.steps.positive)
        if drop_intermediate:
            fps, tps, thresholds, gains = _beside_positives(gains, fps, tps, thresholds, gains)
        first, last = int(xp.nonzero(fps)[0][0]) - 1, int(xp.nonzero(gains)[0][-1])
        points = fps / negatives, (positives - tps) / positives, thresholds
        return tuple(xp.flip(values[first : last + 1]) for values in points)

    return _of_curve(formula, WantedCurve(pos_label, True))


@metric("ranking", _det)
def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """The detection error tradeoff: both error rates, as the threshold rises.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels, of exactly two classes.
    y_score : array-like of shape (n_samples,)
        Scores that rise with the positive class.
    pos_label : label, optional
        The positive label. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts. One with weight 0 gives no threshold.
    drop_intermediate : bool, default=False
        Leave out each point whose false negative rate is that of both its neighbours.

    Returns
    -------
    fpr, fnr, thresholds : float64 arrays of shape (n_points,)
        From the highest threshold with no false negatives to the lowest with no false positives.

    See Also
    --------
    roc_curve : The true positive rate in place of the false negative rate.

    References
    ----------
    * Martin et al. (1997). The DET curve in assessment of detection task performance.

    Examples
    --------
    >>> from gpumetrics import det_curve
    >>> det_curve([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.8])
    (array([0.5, 0.5, 0. ]), array([0. , 0.5, 0.5]), array([0.3, 0.6, 0.8]))
    """
    return _det(pos_label, drop_intermediate).score(y_true, y_score, sample_weight)


def check_pos_label(pos_label: object, *, optional: bool = True) -> None:
    if not (
        isinstance(pos_label, numbers.Real | str | np.bool_) or (optional and pos_label is None)
    ):
        raise invalid_option("pos_label", pos_label, "a number, a boolean or a string")


def _of_curve(formula: Callable[[Curve], tuple[Array, ...]], wanted: WantedCurve) -> Metric:
    check_pos_label(wanted.pos_label)
    return Metric(KeptScores(wanted), lambda curve, undefined: formula(curve), NAMES)


def _reached(curve: Curve) -> tuple[Array, Array]:
    """The true and the false positives."""
    xp = namespace(curve.thresholds)
    return xp.cumulative_sum(curve.steps.positive), xp.cumulative_sum(curve.steps.negative)


def _prepend(first: float, values: Array) -> Array:
    xp = namespace(values)
    return xp.concat([xp.full(1, first, dtype=values.dtype, device=device_of(values)), values])


def _from_origin(fps: Array, tps: Array, thresholds: Array) -> tuple[Array, ...]:
    return _prepend(0, fps), _prepend(0, tps), _prepend(np.inf, as_float64(thresholds))


def _ends_and(is_kept: Array, *points: Array) -> tuple[Array, ...]:
    """The first and last points, and those that `is_kept`, which has no entry for the last."""
    if is_kept.shape[0] < 2:
        return points
    xp = namespace(is_kept)
    end = xp.ones(1, dtype=xp.bool, device=device_of(is_kept))
    indices = xp.nonzero(xp.concat([end, is_kept[1:], end]))[0]
    return tuple(xp.take(values, indices) for values in points)


def _beside_positives(gains: Array, *points: Array) -> tuple[Array, ...]:
    """The points just before and after each gain of positive weight."""
    return _ends_and((gains[:-1] != 0) | (gains[1:] != 0), *points)


def _rate(counts: Array, side: str, outcome: str) -> Array:
    if float(counts[-1]) > 0:
        return counts / counts[-1]
    warn_undefined(f"y_true has no {side} samples, so the {outcome} positive rate is NaN.")
    return namespace(counts).full_like(counts, np.nan)
