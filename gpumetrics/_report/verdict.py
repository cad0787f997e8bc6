"""Which model wins, in one sentence."""

import math
from collections.abc import Iterable
from typing import Any

from gpumetrics._report.cells import ReportCells, best_of, holm, is_all
from gpumetrics._tables import format_cell


def best_models(cells: ReportCells) -> dict[str, Any]:
    """Per metric that has a direction and a value."""
    overall = [row for row in cells.estimates if is_all(row.group)]
    best = {
        metric: best_of({row.model: row.estimate for row in overall if row.metric == metric}, up)
        for metric, up in cells.directions.items()
    }
    return {metric: model for metric, model in best.items() if model is not None}


def verdict(cells: ReportCells, level: float) -> str:
    """A lead is clear if it is significant over every other model, allowing for all comparisons."""
    overall, best = [row for row in cells.estimates if is_all(row.group)], best_models(cells)
    if len({row.model for row in overall}) == 1:
        model, _, metric, *numbers = overall[0][:6]
        value, low, high = map(format_cell, numbers)
        likely = "" if math.isnan(numbers[1]) else f", likely between {low} and {high}"
        return f"There is only one model, {model}, and its {metric} is {value}{likely}."
    if not best:
        return "No model wins, since no metric here has both a direction and a value."
    significant = _significant(cells, level)
    rivals = _rivals(cells, best, significant)
    clear = {metric: model for metric, model in best.items() if not rivals[metric]}
    winners = list(dict.fromkeys(clear.values()))
    if not winners:
        metric, model = min(best.items(), key=lambda item: len(rivals[item[0]]))
        return (
            f"No model clearly wins: {model} has the best {metric}, but its lead over "
            f"{_listed(rivals[metric])} could be chance."
        )
    won = {model: _listed(key for key in clear if clear[key] == model) for model in winners}
    if len(winners) > 1:
        each = _listed(f"{model} on {metrics}" for model, metrics in won.items())
        return f"No model clearly wins, since different ones are clearly best: {each}."
    (winner,), unclear = winners, [metric for metric in best if metric not in clear]
    if lost := [key for key, pair in significant if winner in pair and best[key] != winner]:
        return (
            f"No model clearly wins: {winner} is clearly best on {won[winner]}, but clearly "
            f"beaten on {_listed(lost)}."
        )
    rest = f"; on {_listed(unclear)}, no model is clearly ahead" if unclear else ""
    return f"{winner} wins: it is clearly better than every other model on {won[winner]}{rest}."


def _significant(cells: ReportCells, level: float) -> list[tuple[str, set[Any]]]:
    """The metric and the two models of each lead that is."""
    family = {(*row[:3], row.other): row.p_value for row in (*cells.differences, *cells.leads)}
    adjusted = dict(zip(family, holm(list(family.values())), strict=True))
    leads = (row for row in cells.leads if adjusted[*row[:3], row.other] < 1 - level)
    return [(row.metric, {row.model, row.other}) for row in leads]


def _rivals(
    cells: ReportCells, best: dict[str, Any], significant: list[tuple[str, set[Any]]]
) -> dict[str, list[Any]]:
    """Per metric, the models that its best one does not clearly beat."""
    rivals = {metric: list[Any]() for metric in best}
    for row in cells.leads:
        if (row.metric, {row.model, row.other}) not in significant:
            rivals[row.metric].append(row.other if row.model == best[row.metric] else row.model)
    return rivals


def _listed(names: Iterable[Any]) -> str:
    *first, last = map(str, names)
    return f"{', '.join(first)} and {last}" if first else last
