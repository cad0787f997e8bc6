"""ROC and precision-recall curves."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._inputs.batch import AS_FUNCTION, Batch, Layout, read_arguments
from gpumetrics._inputs.form import make_batch
from gpumetrics._inputs.labels import encode_labels, find_classes, read_labels
from gpumetrics._inputs.named_columns import read_by_name
from gpumetrics._kernels.ranking.curves import Curve
from gpumetrics._kernels.ranking.steps import Areas, step_areas
from gpumetrics._metrics.ranking.curves import (
    NAMES,
    check_pos_label,
    precision_recall_curve,
    roc_curve,
)
from gpumetrics._metrics.registry import DECLARED_SO_FAR
from gpumetrics._metrics.summarize import ArrayLike, summarize
from gpumetrics._metrics.undefined import BY_CONVENTION
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.kept_scores import KeptScores
from gpumetrics._statistics.ranking import WantedAreas, WantedCurve, counted_columns
from gpumetrics._statistics.score_histogram import ScoreHistogram
from gpumetrics.plot._sources import Held, class_names, held_by, holds_its_data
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
    y_score: ArrayLike = None,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = True,
    name: str | None = None,
    names: ArrayLike = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The ROC curve, with its AUC and the line of chance.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, drop_intermediate
        As for `roc_curve`. `y_score` may also have a column per class, in sorted order or named
        after it, or per label of multilabel data: each is drawn against the rest. In place of the
        data, an `Accumulator` that has ROC AUC, average precision or a curve.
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
    gpumetrics.roc_curve : The points.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> plot.roc([0, 1, 0, 1], [0.2, 0.9, 0.5, 0.5]).lines[0].get_label()
    'AUC 0.875'
    """
    curves = _curves(y_true, y_score, pos_label, sample_weight, names)
    traces = _traces(curves, roc_curve, "roc", drop_intermediate)
    ax = axes_or_new(ax)
    for trace, style in _styled(ax, traces, name, "AUC"):
        ax.plot(*trace.points, **style.line)
    ax.plot([0, 1], [0, 1], label="Chance", **REFERENCE)
    return _finish(ax, "False positive rate", "True positive rate")


def precision_recall(
    y_true: ArrayLike,
    y_score: ArrayLike = None,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = False,
    name: str | None = None,
    names: ArrayLike = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The precision-recall curve in steps, whose area is the AP, and the share of positives.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, drop_intermediate, name, names, ax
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
    curves = _curves(y_true, y_score, pos_label, sample_weight, names)
    traces = _traces(curves, precision_recall_curve, "precision", drop_intermediate)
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
    curves: Iterable[tuple[object, Curve]],
    function: Callable[..., Any],
    area: str,
    drop_intermediate: bool,
) -> list[_Trace]:
    metric, traces = (
        DECLARED_SO_FAR[function.__name__].make({"drop_intermediate": drop_intermediate}),
        [],
    )
    for part, curve in curves:
        first, second, _ = metric.formula(curve, BY_CONVENTION)
        areas = Areas(*map(float, step_areas(curve.steps)))
        is_undefined = area == "roc" and not (areas.positives and areas.negatives)
        traces.append(
            _Trace(
                part, thin_curve(first, second), np.nan if is_undefined else getattr(areas, area)
            )
        )
    return traces


def _curves(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Any, sample_weight: ArrayLike, names: Any
) -> Iterator[tuple[object, Curve]]:
    """Each class's or label's name, and its curve. They come inside the context of their device."""
    check_pos_label(pos_label)
    if holds_its_data(y_true, y_score, sample_weight):
        wanted = WantedAreas("macro", pos_label, None, "ovr")
        with held_by(y_true, [KeptScores(wanted), ScoreHistogram(wanted)], "roc_auc") as held:
            yield from _held_curves(held, wanted, names)
        return
    arguments = read_arguments(y_true, y_score, sample_weight, names=NAMES)
    arguments = read_by_name(arguments, y_true, y_score, AS_FUNCTION)
    arguments.pred.require_numbers()
    with choose_device(arguments.arrays, cost=KeptScores.cost) as context:
        batch, statistic = make_batch(arguments, context), KeptScores(WantedCurve(pos_label))
        weights = None if sample_weight is None else batch.samples.weights[:, 0]
        for part, true, scores in _columns(batch, y_true, pos_label, names):
            yield part, summarize(statistic, true, scores, weights, NAMES)


def _held_curves(held: Held, wanted: WantedAreas, names: Any) -> Iterator[tuple[object, Curve]]:
    form, classes = held.layout.form, held.state.classes
    statistic = dataclasses.replace(held.statistic, wanted=wanted)
    parts = dict(enumerate(_column_names(held.layout, classes, names)))
    if held.layout == ("classes", 2):
        is_first = wanted.positive(held.options) == classes.tolist()[0]
        parts = {int(not is_first): None}
    elif form == "classes":
        parts = {
            at: parts[at] for at in np.flatnonzero(counted_columns(classes, *held[2:])).tolist()
        }
    yield from zip(parts.values(), statistic.curves(*held[1:], list(parts)), strict=True)


def _column_names(layout: Layout, classes: Any, names: Any) -> list[Any]:
    if layout.form == "classes":
        return class_names(classes, names)
    if layout.form == "vector":
        return [None]
    columns = np.arange(layout.width)
    return [f"label {each}" for each in columns] if names is None else class_names(columns, names)


def _columns(
    batch: Batch, y_true: ArrayLike, pos_label: Any, names: Any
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
        parts = enumerate(_column_names(batch.layout, None, names))
        yield from ((part, true[:, i], scores[:, 0, i]) for i, part in parts)
    else:
        classes = _class_per_column(batch)
        for i, label in enumerate(class_names(classes, names)):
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
