"""The reliability diagram."""

import dataclasses
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpumetrics._analysis.proportions import wilson_interval
from gpumetrics._arrays.lazy import any_dask
from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.labels import read_labels
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.options import check_choice
from gpumetrics._metrics.probabilistic.calibration import bins_for, error_of_bins
from gpumetrics._metrics.summarize import ArrayLike, summarize
from gpumetrics._metrics.undefined import BY_CONVENTION
from gpumetrics._statistics.calibration import Bins
from gpumetrics.plot._sources import class_names, held_by, holds_its_data
from gpumetrics.plot._style import (
    REFERENCE,
    Style,
    add_legend,
    axes_or_new,
    next_styles,
    plain,
    series_label,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AREA_IN_ALL, _LEAST_AREA = 400, 6  # of a series' dots, in square points
_Z = 1.959964
_RARE = 0.1  # a mean probability below which equal bins would hold nearly all samples in one
_WIDE_RANGE = 30  # the ratio of the highest bin's probability to the lowest's, for log scales


def calibration(
    y_true: ArrayLike,
    y_prob: ArrayLike = None,
    *,
    pos_label: Any = None,
    n_bins: int = 10,
    strategy: Literal["uniform", "quantile"] | None = None,
    kind: Literal["top", "classwise"] | None = None,
    sample_weight: ArrayLike = None,
    name: str | None = None,
    names: ArrayLike = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The share that came true against the mean probability, with the error of these bins.

    A dot's area shows its bin's share of the samples, and its bar is a 95% interval. For rare
    events the axes zoom in, and are logarithmic if the probabilities span a wide range.

    Parameters
    ----------
    y_true, y_prob, pos_label, n_bins, kind, sample_weight
        As for `calibration_error`. In place of the data, an `Accumulator` that has that metric,
        whose bins are then drawn; or one that has an exact ROC AUC. Its weights count as repeats.
    strategy : {"uniform", "quantile"}, optional
        By default bins of equal width, but of equal weight if the mean probability is under 0.1.
    name : str, optional
        The model's name in the legend, for when several share the axes.
    names : list or dict, optional
        What to call the classes: a list for 0..C-1, or a dict by label.
    ax : matplotlib Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes
        The one drawn on.

    See Also
    --------
    gpumetrics.calibration_curve : The points.
    gpumetrics.calibration_error : The number in the legend.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> ax = plot.calibration([0, 0, 0, 1, 0, 0, 1, 1], [0.25] * 4 + [0.75] * 4)
    >>> ax.lines[0].get_label()
    'ECE 0.125'
    """
    check_choice("strategy", strategy, ("uniform", "quantile", None))
    is_held = holds_its_data(y_true, y_prob, sample_weight)

    def bins_by(strategy: str) -> tuple[Bins, Any]:
        """With the labels of the classes, if they are known."""
        statistic = bins_for(n_bins, pos_label, strategy, kind, assumes_greater=is_held)
        if not is_held:
            return summarize(statistic, y_true, y_prob, sample_weight, ("y_true", "y_prob")), None
        kept: Any = bins_for(n_bins, pos_label, "quantile", kind, assumes_greater=True)
        with held_by(y_true, [statistic, kept], "calibration_error") as held:
            if held.statistic.name == kept.name:
                held = held._replace(
                    statistic=dataclasses.replace(kept, labels=held.statistic.labels)
                )
            return held.summary(), held.state.classes

    bins, classes = bins_by(strategy or "uniform")
    if (
        strategy is None
        and bins.forecast.sum() < _RARE * bins.weight.sum()
        and _may_sort(y_true, y_prob)
    ):
        bins, classes = bins_by("quantile")
    series = [Bins(*each) for each in zip(*bins, strict=True)] if kind == "classwise" else [bins]
    errors = [float(error_of_bins(each, BY_CONVENTION)) for each in series]
    parts: list[Any] = [None]
    if len(series) > 1:
        is_listed = classes is not None and len(classes) == len(series)
        parts = class_names(classes if is_listed else np.arange(len(series)), names)
    labels = [
        series_label(name, part, f"ECE {error:.3f}" if error >= 0.01 else f"ECE {error:.2g}")
        for part, error in zip(parts, errors, strict=True)
    ]
    ax = axes_or_new(ax)
    styles = next_styles(ax, labels, [-each for each in errors], "ECE no higher")
    weights = (
        y_true.samples.kept_weights(y_true.samples.kept())
        if isinstance(y_true, Batch)
        else sample_weight
    )
    unit = _weight_of_a_sample(weights)
    for own, style in zip(series, styles, strict=True):
        _draw_bins(ax, own, style, unit)
    ax.set(xlabel="Mean predicted probability", ylabel="Share that came true")
    if names is not None and len(series) == 1 and kind != "top" and len(names) == 2:
        positive = (
            read_labels([1 if pos_label is None else pos_label])
            if classes is None
            else classes[1:2]
        )
        ax.set_ylabel(f"Share that was {plain(class_names(positive, names)[0])}")
    _frame(ax)
    add_legend(ax)
    return ax


def _may_sort(source: Any, y_prob: ArrayLike) -> bool:
    """Whether every sample is at hand."""
    accumulator = getattr(source, "accumulator", source)
    if hasattr(accumulator, "_plan"):
        return any(each.name == "kept_scores" for each in accumulator._plan.statistics.values())
    return not any_dask(source, y_prob)


def _weight_of_a_sample(weights: Array) -> float:
    """By Kish's rule, so that unequal weights count as fewer samples."""
    if weights is None or any_dask(weights):
        return 1.0
    values = as_operand([weights] if np.isscalar(weights) else weights, "sample_weight").values
    xp = namespace(values)
    values = xp.abs(xp.astype(values, xp.float64))
    return float(xp.sum(values / xp.sum(values) * values))


def _draw_bins(ax: "Axes", bins: Bins, style: Style, unit: float) -> None:
    weight, came_true, forecast = (each[bins.weight != 0] for each in bins[:3])
    x, y = forecast / weight, came_true / weight
    ax.plot(x, y, **style.line)
    areas = np.maximum(_AREA_IN_ALL * weight / weight.sum(), _LEAST_AREA)
    ax.scatter(x, y, areas, color=style.colour, alpha=0.75, lw=0)
    if style.is_named:
        counts = zip(
            np.maximum(came_true, 0) / unit, np.maximum(weight - came_true, 0) / unit, strict=True
        )
        low, high = zip(*(wilson_interval(*each, _Z) for each in counts), strict=True)
        ax.vlines(x, low, high, color=style.colour, linewidth=0.9, alpha=0.7)


def _frame(ax: "Axes") -> None:
    """Around all the series so far."""
    lines = [line for line in ax.lines if line.get_label() != "Calibrated"]
    x, y = (np.concatenate(each) for each in zip(*(line.get_data() for line in lines), strict=True))
    top = max(x.max(), y.max())
    limits = (-0.05, 1.05) if top > 0.5 or not top else (-0.05 * top, 1.5 * top)
    is_logarithmic = 0 < _WIDE_RANGE * x.min() < x.max() and np.median(x) < _RARE
    if is_logarithmic:
        limits = min(x.min(), y[y > 0].min(initial=1)) / 3, min(3 * top, 1.3)
    scale = "log" if is_logarithmic else "linear"
    ends = [limits[0] * is_logarithmic, 1]
    ax.plot(ends, ends, label="Calibrated", **REFERENCE)
    ax.set(xscale=scale, yscale=scale)
    ax.set(xlim=limits, ylim=limits)
