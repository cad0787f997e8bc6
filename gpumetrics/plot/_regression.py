"""Predicted against true values, and the histogram of their differences."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, HostArray, namespace, to_numpy
from gpumetrics._inputs.batch import read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._metrics.regression.errors import root_mean_squared_error
from gpumetrics._metrics.regression.scores import r2_score
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics.plot._style import (
    REFERENCE,
    Style,
    add_legend,
    axes_or_new,
    matplotlib,
    next_styles,
    series_label,
)
from gpumetrics.plot._thinning import MAX_POINTS, bin_edges, histogram

if TYPE_CHECKING:
    from matplotlib.axes import Axes

R = TypeVar("R")

_GRID_SIDE = 100
_FEWEST_BINS, _MOST_BINS = 5, 100
_FAINTEST = 0.2  # the opacity of a cell with one sample, which must show


class _Output(NamedTuple):
    """One output's columns, on their device."""

    true: Array
    pred: Array
    weights: Array

    def pairs(self, rows: slice) -> list[Array]:
        xp = namespace(self.true)
        return [xp.astype(values[rows], xp.float64) for values in (self.true, self.pred)]

    def errors(self, rows: slice) -> list[Array]:
        true, pred = self.pairs(rows)
        return [true - pred]


class _Binned(NamedTuple):
    edges: HostArray
    totals: HostArray


def prediction_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    name: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Predicted against true values, with R². Many samples are binned, and shaded by their count.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `r2_score`. Each output is a series of its own. Weights change only R².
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
    gpumetrics.plot.residuals : The distribution of the errors.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> plot.prediction_error([0, 1, 2, 3], [0, 1, 2, 4]).collections[0].get_label()
    'R² 0.800'
    """
    scores = to_numpy(
        r2_score(y_true, y_pred, sample_weight=sample_weight, multioutput="raw_values")
    )
    clouds = _per_output(_cloud, y_true, y_pred, sample_weight)
    ax, title = axes_or_new(ax), None
    labels = _labels(name, [f"R² {score:.3f}" for score in scores])
    for cloud, style in zip(
        clouds, next_styles(ax, labels, list(scores), "R² no lower"), strict=True
    ):
        if isinstance(cloud, _Binned):
            _shade(ax, cloud, style)
            title = "Shaded by the log of the count"
        else:
            ax.scatter(*cloud, **style.dots)
    low = max(ax.dataLim.min)  # a point on the line that does not widen the view much
    ax.axline((low, low), slope=1, label="Perfect prediction", **REFERENCE)
    ax.set(xlabel="True value", ylabel="Predicted value")
    add_legend(ax, title)
    return ax


def residuals(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    name: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The histogram of `y_true - y_pred`, with the RMSE.

    Parameters
    ----------
    y_true, y_pred, sample_weight, name, ax
        As for `prediction_error`, but the histogram is weighted too. Its area is 1, so that
        series with different bins compare.

    Returns
    -------
    matplotlib Axes
        The one drawn on.

    See Also
    --------
    gpumetrics.plot.prediction_error : The errors against the true values.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> plot.residuals([0, 1, 2, 3], [0, 1, 2, 4]).patches[0].get_label()
    'RMSE 0.5'
    """
    scores = to_numpy(
        root_mean_squared_error(
            y_true, y_pred, sample_weight=sample_weight, multioutput="raw_values"
        )
    )
    histograms = _per_output(_binned_errors, y_true, y_pred, sample_weight)
    ax = axes_or_new(ax)
    labels = _labels(name, [f"RMSE {score:.3g}" for score in scores])
    styles = next_styles(ax, labels, list(-scores), "RMSE no higher")
    for (edges, totals), style in zip(histograms, styles, strict=True):
        bin_width = (edges[-1] - edges[0]) / len(totals)
        ax.stairs(totals / totals.sum() / bin_width, edges, **style.line)
    ax.axvline(0, label="No error", **REFERENCE)
    ax.set(xlabel="Residual (true − predicted)", ylabel="Density")
    add_legend(ax)
    return ax


def _per_output(
    reduce: Callable[[_Output], R], y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike
) -> list[R]:
    arguments = read_arguments(y_true, y_pred, sample_weight)
    with choose_device(arguments.arrays) as context:
        samples = make_batch(arguments, context).samples
        weights = None if samples.weights is None else samples.weights[:, 0]
        return [
            reduce(_Output(samples.true[:, i], samples.pred[:, 0, i], weights))
            for i in range(samples.true.shape[1])
        ]


def _cloud(output: _Output) -> _Binned | list[HostArray]:
    if output.true.shape[0] <= MAX_POINTS:
        return [to_numpy(values) for values in output.pairs(slice(None))]
    edges = bin_edges(output.pairs, output.true, _GRID_SIDE)
    return _Binned(edges, histogram(output.pairs, output.true, edges).reshape(_GRID_SIDE, -1))


def _binned_errors(output: _Output) -> _Binned:
    bins = min(max(math.isqrt(output.true.shape[0]), _FEWEST_BINS), _MOST_BINS)
    edges = bin_edges(output.errors, output.true, bins)
    return _Binned(edges, histogram(output.errors, output.true, edges, output.weights))


def _labels(name: str | None, scores: list[str]) -> list[str]:
    parts = [f"output {i}" if len(scores) > 1 else None for i in range(len(scores))]
    return [series_label(name, part, score) for part, score in zip(parts, scores, strict=True)]


def _shade(ax: "Axes", cloud: _Binned, style: Style) -> None:
    """In one colour and see-through, so that another series can lie on top."""
    counts = cloud.totals.T
    depth = np.log(np.maximum(counts, 1)) / np.log(max(counts.max(), 2))
    opacity = np.where(counts > 0, _FAINTEST + (0.9 - _FAINTEST) * depth, 0)
    colours = matplotlib(".colors").to_rgba_array(style.colour, opacity.ravel())
    cells = colours.reshape(*counts.shape, 4)
    ax.pcolormesh(cloud.edges, cloud.edges, cells, rasterized=True, zorder=style.keywords["zorder"])
    ax.scatter([], [], marker="s", **style.keywords)  # a mesh has no legend entry
    ax.use_sticky_edges = False  # else an outlier would hide under the frame
