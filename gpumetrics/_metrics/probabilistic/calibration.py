"""Whether what is given a probability of 0.8 happens eight times in ten."""

import functools
from typing import Any, Literal

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._inputs.options import check_choice, check_number
from gpumetrics._kernels.ranking.steps import ratio
from gpumetrics._metrics.ranking.curves import check_pos_label
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.undefined import AS_NAN, NO_SAMPLES, Undefined
from gpumetrics._metrics.value import Metric
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.calibration import Bins, ClasswiseBins, EqualBins
from gpumetrics._statistics.quantile_bins import QuantileBins
from gpumetrics._statistics.ranking import WantedCurve


def error_of_bins(bins: Bins, undefined: Undefined, norm: str = "l1") -> Any:
    gaps, total = abs(ratio(bins.excess, bins.weight)), bins.weight.sum(-1)
    if norm == "max":
        return undefined.refuse(gaps.max(-1), total == 0, NO_SAMPLES)
    power = 1 if norm == "l1" else 2
    return undefined.mean((bins.weight * gaps**power).sum(-1), total) ** (1 / power)


def bins_for(
    n_bins: int, pos_label: Any, strategy: str, kind: str | None, *, assumes_greater: bool
) -> Statistic[Bins]:
    check_number("n_bins", n_bins, 1, 10**6, integer=True)
    check_pos_label(pos_label)
    check_choice("strategy", strategy, ("uniform", "quantile"))
    check_choice("kind", kind, ("top", "classwise", None))
    pos_label = pos_label.item() if isinstance(pos_label, np.generic) else pos_label
    if strategy == "quantile":
        wanted = WantedCurve(pos_label, binary_only=True)
        return QuantileBins(
            wanted, None, int(n_bins), kind, assumes_greater, needs_positive_class=assumes_greater
        )
    bins = ClasswiseBins if kind == "classwise" else EqualBins
    return bins(int(n_bins), pos_label, assumes_greater, top=kind == "top")


def _calibration_error(
    n_bins: int, norm: str, strategy: str, pos_label: Any, kind: str | None
) -> Metric:
    check_choice("norm", norm, ("l1", "l2", "max"))
    bins = bins_for(n_bins, pos_label, strategy, kind, assumes_greater=True)
    error = Metric(bins, functools.partial(error_of_bins, norm=norm), ("y_true", "y_proba"))
    return error.then(lambda of_classes: of_classes.mean(-1)) if kind == "classwise" else error


@metric("classification", _calibration_error, greater_is_better=False)
def calibration_error(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    n_bins: int = 15,
    norm: Literal["l1", "l2", "max"] = "l1",
    strategy: Literal["uniform", "quantile"] = "uniform",
    pos_label: Any = None,
    kind: Literal["top", "classwise"] | None = None,
    sample_weight: ArrayLike = None,
) -> float:
    """How far the mean probability is from the share that came true, over bins of it.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive label, or a column per class, in sorted order or named
        after it. A row that does not sum to 1 is refused. For logits, use `evaluate` or an
        `Accumulator` with `predictions="logits"`.
    n_bins : int, default=15
        From 0 to 1. An edge belongs to the bin below it, as in `calibration_curve`.
    norm : {"l1", "l2", "max"}, default="l1"
        The mean of the bins' gaps by their weight (ECE), their root mean square, or the largest.
    strategy : {"uniform", "quantile"}, default="uniform"
        Bins of equal width, or of equal weight, which suit rare events. The latter keeps every
        sample, so it takes no Dask collections.
    pos_label : label, optional
        The positive one of two labels, by default the greater. Needed for one column, unless the
        labels are numbers.
    kind : {"top", "classwise"}, optional
        Judge each sample's top class, and the first of equals; or take the mean of each class's own
        error. By default the first is done for more than two classes; of two, in one column or in
        two, the positive class is judged.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts.

    Returns
    -------
    float
        From 0, which is best, to 1. Chance alone keeps it above 0, more so with more bins.

    See Also
    --------
    calibration_curve : The bins themselves.
    brier_score_loss : Also rewards telling the classes apart, and needs no bins.

    References
    ----------
    * Naeini, Cooper and Hauskrecht (2015). Obtaining well calibrated probabilities using Bayesian
      binning.
    * Guo, Pleiss, Sun and Weinberger (2017). On calibration of modern neural networks.

    Examples
    --------
    >>> from gpumetrics import calibration_error
    >>> calibration_error([0, 0, 0, 1, 0, 0, 1, 1], [0.25] * 4 + [0.75] * 4)
    0.125
    """
    error = _calibration_error(n_bins, norm, strategy, pos_label, kind)
    return error.score(y_true, y_proba, sample_weight)


def _points(bins: Bins, undefined: Undefined) -> tuple[HostArray, HostArray]:
    if bins.weight.ndim > 1 or undefined is AS_NAN:
        raise ValueError("A curve cannot be computed per group. Call it on each group's rows.")
    if not (used := bins.weight != 0).any():
        raise ValueError(NO_SAMPLES)
    return bins.came_true[used] / bins.weight[used], bins.forecast[used] / bins.weight[used]


def reliability_curve(pos_label: Any, n_bins: int, strategy: str, kind: str | None) -> Metric:
    check_choice("kind", kind, ("top", None))
    bins = bins_for(n_bins, pos_label, strategy, kind, assumes_greater=False)
    return Metric(bins, _points, ("y_true", "y_prob"))


@metric("classification", reliability_curve, greater_is_better=None)
def calibration_curve(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Any = None,
    n_bins: int = 5,
    strategy: Literal["uniform", "quantile"] = "uniform",
    kind: Literal["top"] | None = None,
    sample_weight: ArrayLike = None,
) -> tuple[Array, Array]:
    """The share of positives and the mean probability, in each bin of the probability.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_prob : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive label, or a column per class, as for `calibration_error`.
    pos_label : label, optional
        The positive one of two labels. Needed unless they are 0 and 1, or -1 and 1.
    n_bins : int, default=5
        More show more detail, and more noise.
    strategy : {"uniform", "quantile"}, default="uniform"
        Bins of equal width, or of equal weight. The latter keeps every sample, so it takes no Dask
        collections.
    kind : "top", optional
        The curve of each sample's top class, which is the default for more than two classes.
    sample_weight : array-like of shape (n_samples,), optional
        How much each sample counts. Whole numbers count as repeats.

    Returns
    -------
    prob_true, prob_pred : float64 arrays of shape (n_points,)
        Empty bins are left out.

    See Also
    --------
    calibration_error : One number for the distance between the two.
    gpumetrics.plot.calibration : Draws it.

    Examples
    --------
    >>> from gpumetrics import calibration_curve
    >>> calibration_curve([0, 0, 0, 1, 0, 0, 1, 1], [0.25] * 4 + [0.75] * 4)
    (array([0.25, 0.5 ]), array([0.25, 0.75]))
    """
    return reliability_curve(pos_label, n_bins, strategy, kind).score(y_true, y_prob, sample_weight)
