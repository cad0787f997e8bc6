"""The confusion matrix as a heat map."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._metrics.classification.matrices import confusion
from gpumetrics._metrics.classification.selection import optional_labels, table_classes
from gpumetrics._metrics.summarize import ArrayLike, summarize
from gpumetrics.plot._sources import class_names, held_by, holds_its_data
from gpumetrics.plot._style import axes_or_new, matplotlib, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_SHARES = {
    "true": "Share of the true class",
    "pred": "Share of the predicted class",
    "all": "Share of all samples",
}
_DARK = 0.6  # of the colour map, from where white text reads better
_MAX_NUMBERED = 25  # classes
_SMALLEST_FONT, _LARGEST_FONT = 5, 11
_INCHES_PER_CLASS, _INCHES_PER_LETTER = 0.17, 0.07


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike = None,
    *,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
    normalize: Literal["true", "pred", "all"] | None = None,
    names: ArrayLike = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A heat map of the confusion matrix, with the numbers in its cells where they fit.

    Parameters
    ----------
    y_true, y_pred, labels, sample_weight, normalize
        As for `gpumetrics.confusion_matrix`. In place of the data, an `Accumulator` that has that
        metric.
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
    gpumetrics.confusion_matrix : The counts.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> ax = plot.confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> [text.get_text() for text in ax.texts]
    ['1', '1', '0', '1']
    """
    chosen = optional_labels(labels)
    metric = confusion(chosen, normalize)
    if holds_its_data(y_true, y_pred, sample_weight):
        with held_by(y_true, [metric.statistic], "confusion_matrix") as held:
            table = metric.statistic.finish(*held[1:])
    else:
        table = summarize(metric.statistic, y_true, y_pred, sample_weight)
    matrix = metric.result(table)
    if chosen is None:
        chosen = table.true_classes[table_classes(table, None, "y_true")]
    classes = class_names(chosen, names)

    side = np.clip(len(classes) * _INCHES_PER_CLASS, 4, 17)
    side += max(len(plain(label)) for label in classes) * _INCHES_PER_LETTER
    ax = axes_or_new(ax, (side + 1.8, side + 0.7))
    # With square cells, a constrained layout can push the labels off the figure.
    limits: dict[str, Any] = {"vmin": min(0, matrix.min()), "vmax": matrix.max() or 1}
    image = ax.imshow(matrix, cmap="Blues", aspect="auto", **limits)
    amount = "Samples" if table.tables.weights is None else "Weight of the samples"
    bar_axes = ax.inset_axes((1.03, 0, 0.04, 1))
    bar = ax.figure.colorbar(image, cax=bar_axes, label=_SHARES[normalize] if normalize else amount)
    is_whole = matrix.dtype.kind != "f"
    bar.locator = matplotlib(".ticker").MaxNLocator(7, steps=[1, 2, 5, 10], integer=is_whole)
    _name_classes(ax, classes)
    if len(classes) <= _MAX_NUMBERED:
        _number_cells(ax, matrix, np.asarray(image.norm(matrix)) > _DARK, is_share=bool(normalize))
    return ax


def _name_classes(ax: "Axes", classes: list[Any]) -> None:
    from gpumetrics.plot._ticks import name_ticks

    ax.set(xlabel="Predicted class", ylabel="True class")
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, range(len(classes)), classes)


def _number_cells(ax: "Axes", matrix: HostArray, is_dark: HostArray, *, is_share: bool) -> None:
    pattern = ".2f" if is_share else ".3g" if matrix.dtype.kind == "f" else ","
    texts = {cell: format(value, pattern) for cell, value in np.ndenumerate(matrix)}
    # The layout may yet shrink the axes, to make room for the names.
    cell_points = min(ax.bbox.size) * 72 / ax.figure.dpi / len(matrix)
    size = min(_LARGEST_FONT, cell_points / max(2, *map(len, texts.values())))
    if size >= _SMALLEST_FONT:
        for (row, column), text in texts.items():
            colour = "white" if is_dark[row, column] else "black"
            ax.text(column, row, text, color=colour, size=size, ha="center", va="center")
