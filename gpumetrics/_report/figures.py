"""The plots that suit a report's task, as PNG images."""

import contextlib
import importlib.util
import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from gpumetrics import plot
from gpumetrics._arrays.libraries import is_sparse, namespace
from gpumetrics._inputs.batch import Batch
from gpumetrics._report.cells import ALL, Estimate, ReportCells, group_name, worst_groups
from gpumetrics._statistics.base import Holds
from gpumetrics._streaming.plan import Plan
from gpumetrics.plot._style import COLOURS, add_legend, matplotlib, next_styles, plain

_MOST_GROUPS, _MOST_METRICS, _MOST_MATRICES = 10, 6, 4
_MOST_CURVES, _MOST_CLASSES = 20, 50
_SIZE, _DOTS_PER_INCH = (6.4, 4.0), 130


class Picture(NamedTuple):
    caption: str
    png: bytes


Drawing = tuple[str, Callable[[Any], object]]  # a caption, and what draws on the axes


class Pictures(NamedTuple):
    """What they are drawn from."""

    plan: Plan
    batches: Mapping[Any, Batch]

    def draw(self, cells: ReportCells, level: float) -> list[Picture]:
        if not importlib.util.find_spec("matplotlib"):
            return []
        pictures, context = [], next(iter(self.batches.values())).samples.given[3]
        with context.now(), warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of undefined values, and missing glyphs
            for caption, draw in (*self._of_task(cells), *_of_groups(cells, level)):
                figure = matplotlib(".figure").Figure(_SIZE, layout="constrained")
                # Such as scores that are no probabilities, which have no calibration.
                with contextlib.suppress(ValueError):
                    draw(figure.subplots())
                    figure.savefig(png := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH)
                    pictures.append(Picture(caption, png.getvalue()))
        return pictures

    def _of_task(self, cells: ReportCells) -> Iterator[Drawing]:
        batches = dict(list(self.batches.items())[: len(COLOURS)])
        first, takes = next(iter(batches.values())), self.plan.takes
        (form, width), options = first.layout, first.options

        def each_model(draw: Callable[..., object]) -> Callable[[Any], object]:
            return lambda ax: [draw(batch, name=name, ax=ax) for name, batch in batches.items()]

        if takes.gains or takes.any_shape or is_sparse(first.samples.true):
            return
        if takes.numbers:
            yield "Predicted against true values", each_model(_of_values(plot.prediction_error))
            yield "The errors: true less predicted", each_model(_of_values(plot.residuals))
            return
        has_scores = takes.class_scores or options.predictions
        if has_scores and (form == "vector" or first.layout == ("classes", 2)):
            yield "ROC curves: nearer the top left is better", each_model(plot.roc)
            yield "Precision against recall: higher is better", each_model(plot.precision_recall)
        elif has_scores and width <= _MOST_CURVES:
            for name, batch in list(batches.items())[:_MOST_MATRICES]:
                yield f"ROC curves of {name}, each class against the rest", _alone(plot.roc, batch)
        if has_scores:
            yield (
                "Calibration: on the diagonal, probabilities come true",
                each_model(plot.calibration),
            )
        counts = (each.holds is Holds.LABEL_PAIRS for each in self.plan.statistics.values())
        if (
            form != "matrix"
            and width <= _MOST_CLASSES
            and (any(counts) or (options.predictions and width > 2))
        ):
            for name, batch in list(batches.items())[:_MOST_MATRICES]:
                yield f"What {name} takes each class for", _alone(plot.confusion_matrix, batch)


def _alone(draw: Callable[..., object], batch: Batch) -> Callable[[Any], object]:
    return lambda ax: draw(batch, ax=ax)


def _of_values(draw: Callable[..., object]) -> Callable[..., object]:
    """All outputs together, and only the samples that count."""

    def of_batch(batch: Batch, **keywords: Any) -> object:
        samples, xp = batch.samples, namespace(batch.samples.true)
        arrays, keep = (samples.true, samples.pred[:, 0, :], samples.weights), samples.kept()
        true, pred, weights = (
            None if each is None else xp.reshape(each if keep is None else each[keep], (-1,))
            for each in arrays
        )
        return draw(true, pred, sample_weight=weights, **keywords)

    return of_batch


def _of_groups(cells: ReportCells, level: float) -> Iterator[Drawing]:
    n_groups = len({row.group for row in cells.estimates}) - 1
    for metric in list(cells.directions)[: _MOST_METRICS if n_groups else 0]:
        groups = worst_groups(cells, metric, _MOST_GROUPS)
        rows = [row for row in cells.estimates if row.metric == metric]
        which = "by group" if n_groups <= _MOST_GROUPS else f"in the {len(groups)} weakest groups"
        caption = f"{metric} {which}, with {level:.0%} intervals"
        yield caption, lambda ax, rows=rows, groups=groups: _draw_intervals(ax, rows, groups)  # type: ignore[misc]


def _draw_intervals(ax: Any, rows: list[Estimate], groups: list[Any]) -> None:
    models = list(dict.fromkeys(row.model for row in rows))[: len(COLOURS)]
    places = {group: index for index, group in enumerate([ALL, *groups])}
    for number, model in enumerate(models):
        own = [row for row in rows if row.model == model and row.group in places]
        own = [row for row in own if math.isfinite(row.estimate)]
        (style,) = next_styles(ax, [plain(model)], [0], "")
        heights = [places[row.group] + 0.7 * ((number + 0.5) / len(models) - 0.5) for row in own]
        ax.hlines(
            heights, [row.low for row in own], [row.high for row in own], style.colour, lw=1.2
        )
        ax.scatter([row.estimate for row in own], heights, **style.dots | {"alpha": 1})
    ax.set_yticks(range(len(places)), list(map(plain, map(group_name, places))))
    ax.set(xlabel=plain(rows[0].metric), ylim=(len(places) - 0.5, -0.5))
    ax.set_yticks([place + 0.5 for place in range(len(places))], minor=True)
    ax.tick_params(axis="y", which="both", length=0)
    ax.grid(axis="y", which="minor", color="#E6E6E6")
    add_legend(ax)
