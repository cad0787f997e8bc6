"""ROC and precision-recall curves."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._inputs.batch import AS_FUNCTION, Batch, read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.labels import encode_labels, find_classes, read_labels
from gpumetrics._inputs.named_columns import read_by_name
from gpumetrics._metrics.ranking.areas import average_precision_score, roc_auc_score
from gpumetrics._metrics.ranking.curves import NAMES, precision_recall_curve, roc_curve
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics.plot._style import (
    REFERENCE,
    Style,
    add_legend,
    axes_or_new,
    next_styles,
    series_label,
)
from gpumetrics.plot._thinning import thin_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Trace(NamedTuple):
    part: object  # the class or label, where there are several
    points: tuple[HostArray, HostArray]  # in the order of the curve function's results
    area: float


def roc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = True,
    name: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The ROC curve, with its AUC and the line of chance.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, drop_intermediate
        As for `roc_curve`. `y_score` may also have a column per class, in sorted order or named
        after it, or per label of multilabel data: each is drawn against the rest.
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
    gpumetrics.roc_curve : The points.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> plot.roc([0, 1, 0, 1], [0.2, 0.9, 0.5, 0.5]).lines[0].get_label()
    'AUC 0.875'
    """
    arguments = y_true, y_score, pos_label, sample_weight, drop_intermediate
    traces = _traces(roc_curve, roc_auc_score, *arguments)
    ax = axes_or_new(ax)
    for trace, style in _styled(ax, traces, name, "AUC"):
        ax.plot(*trace.points, **style.line)
    ax.plot([0, 1], [0, 1], label="Chance", **REFERENCE)
    return _finish(ax, "False positive rate", "True positive rate")


def precision_recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = False,
    name: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The precision-recall curve in steps, whose area is the AP, and the share of positives.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, drop_intermediate, name, ax
        As for `roc`.

    Returns
    -------
    matplotlib Axes
        The one drawn on.

    See Also
    --------
    gpumetrics.precision_recall_curve : The points.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> ax = plot.precision_recall([1, 0, 0, 1], [0.9, 0.7, 0.4, 0.1], name="forest")
    >>> [line.get_label() for line in ax.lines]
    ['forest (AP 0.750)', 'Base rate 0.5']
    """
    arguments = y_true, y_score, pos_label, sample_weight, drop_intermediate
    traces = _traces(precision_recall_curve, average_precision_score, *arguments)
    ax = axes_or_new(ax)
    for trace, style in _styled(ax, traces, name, "AP"):
        precision, recall = trace.points
        ax.plot(recall, precision, drawstyle="steps-post", **style.line)
        base_rate = precision[0]  # at the lowest threshold, which passes every sample
        if len(traces) == 1:
            ax.axhline(base_rate, label=f"Base rate {base_rate:.3g}", **REFERENCE)
        elif style.is_named:
            ax.axhline(base_rate, **{**REFERENCE, "color": style.colour})
            ax.plot([], [], label="Base rates", **REFERENCE)
    return _finish(ax, "Recall", "Precision")


def _traces(
    curve: Callable[..., tuple[Array, ...]],
    area: Callable[..., float],
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any,
    sample_weight: ArrayLike,
    drop_intermediate: bool,
) -> list[_Trace]:
    arguments = read_arguments(y_true, y_score, sample_weight, names=NAMES)
    arguments = read_by_name(arguments, y_true, y_score, AS_FUNCTION)
    arguments.pred.require_numbers()
    with choose_device(arguments.arrays, cost=KeptScores.cost) as context:
        batch, traces = make_batch(arguments, context), []
        weights = None if sample_weight is None else batch.samples.weights[:, 0]
        for part, true, scores in _columns(batch, y_true, pos_label):
            first, second, _ = curve(
                true,
                scores,
                pos_label=pos_label,
                sample_weight=weights,
                drop_intermediate=drop_intermediate,
            )
            is_positive = true if pos_label is None else _has_label(batch, read_labels([pos_label]))
            score = area(is_positive, scores, sample_weight=weights)
            traces.append(_Trace(part, thin_curve(first, second), score))
        return traces


def _columns(
    batch: Batch, y_true: ArrayLike, pos_label: Any
) -> Iterator[tuple[object, ArrayLike, Array]]:
    """Each curve's class or label, its true labels, and its scores."""
    (form, width), true, scores = batch.layout, batch.samples.true, batch.samples.pred
    if form == "vector":
        yield None, y_true, scores[:, 0, 0]
    elif pos_label is not None:
        raise ValueError(
            f"pos_label is {pos_label!r}, but each of y_score's {width} columns has its own "
            "positives. Leave pos_label out, or pass that class's column alone."
        )
    elif form == "matrix":
        batch.true.require_numbers()
        yield from ((f"label {i}", true[:, i], scores[:, 0, i]) for i in range(width))
    else:
        classes = _class_per_column(batch)
        for i, label in enumerate(classes):
            yield label, _has_label(batch, classes[i : i + 1]), scores[:, i, 0]


def _class_per_column(batch: Batch) -> HostArray:
    if batch.options.classes:
        return read_labels(batch.options.classes)
    faults = Faults(NAMES)
    classes = find_classes(batch.true, None, faults)
    faults.check()
    if len(classes) != batch.layout.width:
        raise ValueError(
            f"y_true has {len(classes)} classes but y_score has {batch.layout.width} columns. Pass "
            "one column per class that occurs, or draw each column with its pos_label."
        )
    return classes


def _has_label(batch: Batch, label: HostArray) -> Array:
    codes = encode_labels(batch.true, label)
    xp = namespace(codes)
    return xp.astype(codes[:, 0], xp.int64) == 0


def _styled(
    ax: "Axes", traces: list[_Trace], name: str | None, score: str
) -> Iterator[tuple[_Trace, Style]]:
    labels = [series_label(name, trace.part, f"{score} {trace.area:.3f}") for trace in traces]
    areas = np.nan_to_num([trace.area for trace in traces], nan=-np.inf).tolist()
    return zip(traces, next_styles(ax, labels, areas, f"{score} no lower"), strict=True)


def _finish(ax: "Axes", x_label: str, y_label: str) -> "Axes":
    ax.set(xlabel=x_label, ylabel=y_label, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    add_legend(ax)
    return ax
