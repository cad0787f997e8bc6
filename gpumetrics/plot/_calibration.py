"""The reliability diagram."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpumetrics._metrics.probabilistic.calibration import error_of_bins, reliability_curve
from gpumetrics._metrics.summarize import ArrayLike, summarize
from gpumetrics._metrics.undefined import BY_CONVENTION
from gpumetrics.plot._style import REFERENCE, add_legend, axes_or_new, next_styles, series_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AREA_IN_ALL, _LEAST_AREA = 900, 6  # of a series' dots, in square points


def calibration(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Any = None,
    n_bins: int = 10,
    strategy: Literal["uniform", "quantile"] = "uniform",
    kind: Literal["top"] | None = None,
    sample_weight: ArrayLike = None,
    name: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The share that came true against the mean probability, with the error of these bins.

    A dot's area shows its bin's share of the samples: a small one can be far off by chance.

    Parameters
    ----------
    y_true, y_prob, pos_label, n_bins, strategy, kind, sample_weight
        As for `calibration_curve`.
    name : str, optional
        The model's name in the legend, for when several share the axes.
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
    curve = reliability_curve(pos_label, n_bins, strategy, kind)
    bins = summarize(curve.statistic, y_true, y_prob, sample_weight, curve.names)
    came_true, forecast = curve.formula(bins, BY_CONVENTION)
    error, weights = float(error_of_bins(bins, BY_CONVENTION)), bins.weight[bins.weight != 0]
    ax = axes_or_new(ax)
    (style,) = next_styles(ax, [series_label(name, None, f"ECE {error:.3f}")], [-error], "")
    ax.plot(forecast, came_true, **style.line)
    areas = np.maximum(_AREA_IN_ALL * weights / weights.sum(), _LEAST_AREA)
    ax.scatter(forecast, came_true, areas, color=style.colour, alpha=0.75, lw=0, clip_on=False)
    ax.plot([0, 1], [0, 1], label="Calibrated", **REFERENCE)
    ax.set(xlabel="Mean predicted probability", ylabel="Share that came true")
    ax.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
    add_legend(ax)
    return ax
