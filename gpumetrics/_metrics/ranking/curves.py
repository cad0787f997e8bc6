"""Counts and rates at every threshold. They are computed and stay on the scores' device."""

import functools
import numbers
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace, to_numpy
from gpumetrics._errors import warn, warn_undefined
from gpumetrics._inputs.options import check_flag, invalid_option
from gpumetrics._kernels.ranking.curves import Curve, corners
from gpumetrics._kernels.ranking.steps import Weights, ratio
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._kernels.shared.scans import nonzero_indices, nonzero_range, running_sums
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import WantedCurve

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
        (tps, fps), (fns, tns) = running_sums(*curve.steps), _below(curve)
        # Copies, because not every library takes an array that runs backwards in memory.
        tns, fns = (namespace(side).asarray(side[1:], copy=True) for side in (tns, fns))
        return tns, fps[1:], fns, tps[1:], curve.thresholds

    return _of_curve(formula, WantedCurve(pos_label))


@metric("ranking", _counts_at_thresholds, greater_is_better=None)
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
        tps, fps = running_sums(*curve.steps)
        (positives, negatives), thresholds = _on_host(tps[-1], fps[-1]), _from_infinity(curve)
        if drop_intermediate:
            fps, tps, thresholds = _marked(corners(*curve.steps), fps, tps, thresholds)
        fpr = _rate(fps, negatives, "negative", "false")
        return fpr, _rate(tps, positives, "positive", "true"), thresholds

    return _of_curve(formula, WantedCurve(pos_label))


@metric("ranking", _roc, greater_is_better=None)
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
        xp, thresholds = namespace(curve.thresholds), curve.thresholds
        tps, fps = (side[1:] for side in running_sums(*curve.steps))
        if drop_intermediate:
            fps, tps, thresholds = _beside_positives(curve.steps.positive, fps, tps, thresholds)
        if (positives := float(tps[-1])) == 0:
            warn("y_true has no positives, so recall is set to 1 at every threshold.")
        recall = tps / positives if positives else xp.ones_like(tps)
        precision = _prepend(1, ratio(tps, tps + fps))
        return xp.flip(precision), xp.flip(_prepend(0, recall)), xp.flip(thresholds)

    return _of_curve(formula, WantedCurve(pos_label))


@metric("ranking", _precision_recall, greater_is_better=None)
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
        xp, fps = namespace(curve.thresholds), running_sums(*curve.steps)[1]
        fns, thresholds = _below(curve).positive, _from_infinity(curve)
        positives, negatives = _on_host(fns[0], fps[-1])
        if positives == 0 or negatives == 0:
            lacking = "negatives" if positives else "positives"
            raise ValueError(
                f"y_true has only one class that counts: there are no {lacking}, but a DET curve "
                "needs both kinds of error. Check pos_label and sample_weight."
            )
        if drop_intermediate:
            gains = _prepend(0, curve.steps.positive)
            fps, fns, thresholds = _beside_positives(gains, fps, fns, thresholds)
        shown = slice(nonzero_range(fps).start - 1, nonzero_range(fns).stop + 1)
        points = fps[shown] / negatives, fns[shown] / positives, thresholds[shown]
        return tuple(map(xp.flip, points))

    return _of_curve(formula, WantedCurve(pos_label, True))


@metric("ranking", _det, greater_is_better=None)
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


def _below(curve: Curve) -> Weights:
    """The weight below each point, summed from the lowest score up.

    Subtracting from the total would lose a light tail, and could leave less than zero.
    """
    flip = namespace(curve.thresholds).flip
    return Weights(*map(flip, running_sums(*map(flip, curve.steps))))


def _on_host(*scalars: Array) -> list[float]:
    """In one wait for the device."""
    return list(map(float, to_numpy(namespace(scalars[0]).stack(scalars))))


def _prepend(first: float, values: Array) -> Array:
    xp = namespace(values)
    return xp.concat([xp.full(1, first, dtype=values.dtype, device=device_of(values)), values])


def _from_infinity(curve: Curve) -> Array:
    return _prepend(np.inf, as_float64(curve.thresholds))


def _marked(is_kept: Array, *points: Array) -> tuple[Array, ...]:
    xp, indices = namespace(is_kept), nonzero_indices(is_kept)
    return tuple(xp.take(values, indices) for values in points)


def _beside_positives(gains: Array, *points: Array) -> tuple[Array, ...]:
    """The first and last points, and those just before and after each gain of positive weight."""
    if gains.shape[0] < 3:
        return points
    xp, rises = namespace(gains), gains != 0
    end = xp.ones(1, dtype=xp.bool, device=device_of(gains))
    return _marked(xp.concat([end, rises[1:-1] | rises[2:], end]), *points)


def _rate(counts: Array, total: float, side: str, outcome: str) -> Array:
    if total > 0:
        return counts / total
    warn_undefined(f"y_true has no {side} samples, so the {outcome} positive rate is NaN.")
    return namespace(counts).full_like(counts, np.nan)
