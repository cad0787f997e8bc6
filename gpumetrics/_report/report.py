"""From several models' predictions to a decision."""

import dataclasses
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumetrics._analysis.intervals import read_settings
from gpumetrics._analysis.scoring import Data, PlacedModels, interval_plan, placed_models
from gpumetrics._errors import import_optional, warn
from gpumetrics._exports import public
from gpumetrics._inputs.options import check_flag
from gpumetrics._inputs.scales import with_scale
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._report import page
from gpumetrics._report.cells import ReportCells, adjusted_differences, find_cells, gaps_of, is_all
from gpumetrics._report.figures import Picture, Pictures
from gpumetrics._report.verdict import best_models, verdict
from gpumetrics._runtime.progress import progress_bar
from gpumetrics._statistics.base import Holds
from gpumetrics._streaming.options import check_option_names
from gpumetrics._streaming.plan import Plan
from gpumetrics._streaming.requests import Metrics
from gpumetrics._tables import TableRows, Tabular, shortened

if TYPE_CHECKING:
    import pandas

_N_RESAMPLES = 2000
_COLUMNS = ["model", "group", "metric", "estimate", "low", "high", "n"]


@public
class Report(Tabular):
    """What `report` returns. It prints as a table.

    Attributes
    ----------
    best : dict
        For each metric that has a direction, the best model on all rows.
    verdict : str
        Which model wins, and whether that is clear.
    baseline
        The name of the model that `differences` subtracts.
    level : float
        That of the intervals.
    """

    _name_columns = 3

    def __init__(
        self, cells: ReportCells, baseline: Any, level: float, terms: str, pictures: Pictures
    ) -> None:
        self.best, self.verdict = best_models(cells), verdict(cells, level)
        self.baseline, self.level = baseline, level
        self._cells, self._terms = cells, terms
        self._pictures: Pictures | list[Picture] = pictures

    def to_pandas(self) -> "pandas.DataFrame":
        """A row per model, group and metric: `estimate`, `low`, `high` and `n`.

        The group of all rows is "all".
        """
        return _frame([row[:7] for row in self._cells.estimates], _COLUMNS)

    def differences(self) -> "pandas.DataFrame":
        """Each model less the baseline, on the same rows: `difference`, `low`, `high`, `p_value`.

        The p-values are adjusted by Holm's method over this table. The intervals are not.
        """
        columns = [*_COLUMNS[:3], "difference", "low", "high", "p_value"]
        return _frame([row[:7] for row in adjusted_differences(self._cells)], columns)

    def gaps(self) -> "pandas.DataFrame":
        """Per model and metric: the `best` and the `worst` group, and the `gap` between them.

        For a metric without a direction, those are the groups with the highest and lowest value.
        """
        return _frame(gaps_of(self._cells), ["model", "metric", "best", "worst", "gap"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that needs no network. Its plots need matplotlib."""
        text = page.html_of(
            self._cells, self.verdict, self.baseline, self.level, self._terms, self._drawn()
        )
        Path(path).write_text(text, "utf-8", errors="backslashreplace")

    def _drawn(self) -> list[Picture]:
        """Until then the report refers to the caller's arrays."""
        if isinstance(self._pictures, Pictures):
            self._pictures = self._pictures.draw(self._cells, self.level)
        return self._pictures

    def _table(self) -> tuple[list[str], TableRows]:
        rows = [[*map(str, row[:3]), *row[3:7]] for row in self._cells.estimates]
        return _COLUMNS, shortened(rows, 120)

    def _footer(self) -> str:
        return self.verdict

    def __getstate__(self) -> dict[str, Any]:
        """In plain values, with the pictures and without the data."""
        cells = [[*map(tuple, each)] for each in self._cells[:3]]
        pictures = list(map(tuple, self._drawn()))
        return vars(self) | {"_cells": (*cells, self._cells.directions), "_pictures": pictures}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        pictures = list(map(Picture._make, pickled["_pictures"]))
        vars(self).update(pickled, _cells=ReportCells.of(*pickled["_cells"]), _pictures=pictures)


def _frame(rows: Any, columns: list[str]) -> "pandas.DataFrame":
    pandas = import_optional("pandas", needed_for="This table", install="pandas")
    return pandas.DataFrame(rows, columns=columns)


@public
def report(
    metrics: Metrics,
    y_true: ArrayLike,
    models: Mapping[Any, ArrayLike],
    *,
    groups: ArrayLike = None,
    baseline: Any = None,
    subjects: ArrayLike = None,
    sample_weight: ArrayLike = None,
    level: float = 0.95,
    random_state: int | np.random.Generator | None = None,
    progress: bool = False,
    **options: Any,
) -> Report:
    """Compare models on several metrics and groups, with intervals and paired differences.

    Each interval is that of `confidence_interval`, and each difference that of `compare`. A value
    that is undefined, such as the AUC of a group with one class, is NaN.

    Parameters
    ----------
    metrics : list, or dict that names the results
        Metrics that give one number, or `per_class` of them, as for `Accumulator`.
    y_true : array-like
        The truth.
    models : dict
        Each model's predictions by its name.
    groups : array-like, optional
        A label per row, in one column or several, as for `evaluate_groups`. None may be "all".
    baseline : optional
        The name of the model that the others are compared with. By default the first.
    subjects : array-like, optional
        A label per row, such as its patient or user, if rows are not independent.
    sample_weight : array-like, optional
        How much each row counts. Not negative.
    level : float in (0, 1), default=0.95
        The confidence level of the intervals. A lead is clear if its p-value is below 1 minus this.
    random_state : int or numpy.random.Generator, optional
        For the intervals that take resamples.
    progress : bool, default=False
        Draw a progress bar on stderr.
    **options
        Those of `Accumulator`, such as `predictions="probabilities"`; and `mask`, `query` and
        `values` and `scale`, as for `evaluate`.

    Returns
    -------
    Report
        With `best`, `verdict`, `to_pandas()`, `differences()`, `gaps()` and `save(path)`.

    See Also
    --------
    compare : For one metric of two models.
    evaluate_groups : For the numbers alone.

    Examples
    --------
    >>> from gpumetrics import report
    >>> y_true = [0, 1] * 50
    >>> report(["accuracy"], y_true, {"coin": [0, 0, 1, 1] * 25, "new": [0, 1] * 45 + [1, 1] * 5})
    model  group  metric    estimate     low    high    n
    coin   all    accuracy       0.5  0.4038  0.5962  100
    new    all    accuracy      0.95  0.8882  0.9785  100
    new wins: it is clearly better than every other model on accuracy.
    """
    mask, query, values = (options.pop(name, None) for name in ("mask", "query", "values"))
    values = with_scale(values, options.pop("scale", None))
    check_option_names(options, report)
    check_flag("progress", progress)
    names, baseline = _read_models(models, baseline)
    settings, plan = (
        read_settings(level, _N_RESAMPLES, random_state),
        interval_plan(metrics, options),
    )
    if not isinstance(random_state, int | np.integer):  # every cell then takes the same draws
        settings = dataclasses.replace(settings, random_state=settings.seed)
    data = Data(y_true, sample_weight, mask, query, values, subjects, groups)
    predictions = {f"models[{name!r}]": models[name] for name in names}
    with (
        placed_models(plan, data, predictions) as placed,
        progress_bar("report", shown=progress) as advance,
    ):
        cells = find_cells(plan, placed, names, baseline, settings, advance)
    for row in cells.estimates:
        if row.doubt and is_all(row.group):
            warn(f"The interval for {row.metric} of {row.model} {row.doubt}.")
    return Report(
        cells,
        baseline,
        settings.level,
        _terms(plan, placed),
        Pictures(plan, dict(zip(names, placed.batches, strict=True))),
    )


def _terms(plan: Plan, placed: PlacedModels) -> str:
    """How the data was scored, for a reader who has not seen the call."""
    batch, options, said = placed.batches[0], plan.options, []
    if options.positive is not None:
        said.append(f"The positive class is {options.positive}.")
    counts_labels = any(each.holds is Holds.LABEL_PAIRS for each in plan.statistics.values())
    if counts_labels and options.predictions and batch.layout.form != "classes":
        said.append(f"A probability above {options.threshold} predicts a positive.")
    if batch.samples.weights is not None:
        said.append("The samples are weighted.")
    if placed.subjects:
        said.append(f"They belong to {placed.subjects.number:,} subjects or queries.")
    elif batch.layout.form != "matrix" and math.prod(batch.true_shape[1:]) * batch.samples.span > 1:
        rows = batch.true_shape[0] // batch.samples.span
        said.append(f"They are the elements of {rows:,} images, sequences or series.")
    return " ".join(said)


def _read_models(models: Any, baseline: Any) -> tuple[list[Any], Any]:
    if not (hasattr(models, "keys") and hasattr(models, "__getitem__")):
        raise TypeError(
            f"models must be a dict from name to predictions, not {type(models).__name__}."
        )
    if not (names := list(models.keys())):
        raise ValueError("models is empty. Pass at least one, as in {'forest': predictions}.")
    if baseline is not None and baseline not in names:
        raise ValueError(f"baseline is {baseline!r}, but the models are {names}.")
    return names, names[0] if baseline is None else baseline
