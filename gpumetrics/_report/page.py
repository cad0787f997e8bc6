"""A report as one HTML file, for someone who will not read the code."""

import base64
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gpumetrics._report.cells import (
    ALL,
    Difference,
    Estimate,
    ReportCells,
    adjusted_differences,
    gaps_of,
    group_name,
    worst_groups,
)
from gpumetrics._report.figures import Picture
from gpumetrics._report.verdict import best_models
from gpumetrics._tables import html_text

_GROUPS_SHOWN = 10
_MOST_CELLS = 6000  # in the tables of all groups, which keeps the page small
_DIRECTIONS = {True: "higher is better", False: "lower is better", None: "neither way is better"}
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; background: white;
  max-width: 68em; margin: 2em auto; padding: 0 1.2em; }
h1 { font-size: 1.5em; line-height: 1.3; overflow-wrap: anywhere; }
h2 { font-size: 1.2em; margin-top: 1.8em; } h3 { font-size: 1em; margin: 1.4em 0 .3em; }
h2, h3, p.note { break-after: avoid; } tr, figure { break-inside: avoid; }
p.note, small, summary { color: #555; font-weight: normal; } summary { cursor: pointer; }
.table { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .4em 0; }
th, td { padding: .3em .8em; border-bottom: 1px solid #ddd; text-align: right;
  vertical-align: top; }
th { overflow-wrap: break-word; max-width: 20em; } th:first-child { text-align: left; }
thead th { border-bottom: 2px solid #888; vertical-align: bottom; }
tbody th { font-weight: normal; }
td small, thead small { display: block; white-space: nowrap; }
.better { background: #e3f1e6; } .worse { background: #fbe9e2; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26em, 100%), 1fr));
  gap: 1.2em; }
figure { margin: 0; } img { width: 100%; } figcaption { font-weight: 600; overflow-wrap: anywhere; }
@media print { body { font-size: 10pt; margin: 0; max-width: none; } .table { overflow: visible; }
  .plots { grid-template-columns: 1fr 1fr; } details:not([open]) { display: none; } }
"""


def html_of(
    cells: ReportCells,
    verdict: str,
    baseline: Any,
    level: float,
    terms: str,
    pictures: Sequence[Picture],
) -> str:
    page = _Page(cells, baseline, level)
    parts = *page.overall(terms), *page.by_group(), *page.doubts(), *_plots(pictures)
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Model comparison</title><style>{_STYLE}</style></head><body>\n"
        f"<h1>{html_text(verdict)}</h1>\n" + "\n".join(parts) + "\n</body></html>\n"
    )


class _Page:
    def __init__(self, cells: ReportCells, baseline: Any, level: float) -> None:
        self._cells, self._baseline, self._level = cells, html_text(str(baseline)), level
        self._estimates = {row[:3]: row for row in cells.estimates}
        self._differences = {row[:3]: row for row in adjusted_differences(cells)}
        self._models = list(dict.fromkeys(row.model for row in cells.estimates))
        self._others = list(dict.fromkeys(row.model for row in cells.differences))
        self._groups = list(dict.fromkeys(row.group for row in cells.estimates))[1:]

    def overall(self, terms: str) -> Iterator[str]:
        directions, best = self._cells.directions, best_models(self._cells)
        header = [
            "Model",
            *(f"{_name(key)}<small>{_DIRECTIONS[up]}</small>" for key, up in directions.items()),
        ]
        yield f"<h2>On all {self._cells.estimates[0].n:,} samples</h2>"
        bold = " The best of each column is in bold." if self._others else ""
        yield _note(f"Under each value is its {self._level * 100:g}% confidence interval.{bold}")
        if terms:
            yield _note(html_text(terms))

        def value(model: Any, metric: str) -> str:
            is_best = bool(self._others) and metric in best and best[metric] == model
            return _value(self._estimates[model, ALL, metric], is_best)

        yield _table(
            header,
            ((_name(each), [value(each, key) for key in directions]) for each in self._models),
        )
        if self._others:
            yield f"<h2>Compared with {self._baseline}</h2>"
            yield _note(
                f"Each model less {self._baseline}, on the same samples. A difference is clear if "
                f"its p-value is below {1 - self._level:.2g}, after allowing for all "
                f"{len(self._differences):,} comparisons on this page."
            )
            rows = (
                (_name(each), [self._change(each, ALL, key) for key in directions])
                for each in self._others
            )
            yield _table(header, rows)

    def by_group(self) -> Iterator[str]:
        if not self._groups:
            return
        yield f"<h2>In {len(self._groups):,} groups</h2>"
        yield _note("Small groups can be far apart by chance, so mind their intervals below.")
        gaps = (
            (
                _name(model),
                [
                    f"<td>{each}</td>"
                    for each in (_name(metric), _group(best), _group(worst), _number(gap))
                ],
            )
            for model, metric, best, worst, gap in gaps_of(self._cells)
        )
        yield _table(["Model", "Metric", "Best group", "Worst group", "Gap"], gaps)
        room = _MOST_CELLS // len(self._cells.directions) // (len(self._models) + len(self._others))
        for metric, direction in self._cells.directions.items():
            shown = worst_groups(self._cells, metric, _GROUPS_SHOWN)
            are_all = len(shown) == len(self._groups)
            which = "" if are_all else f", in the {len(shown)} weakest groups"
            yield f"<h3>{_name(metric)}{which} <small>({_DIRECTIONS[direction]})</small></h3>"
            yield self._groups_table(metric, shown)
            if not are_all and room > _GROUPS_SHOWN:
                more = worst_groups(self._cells, metric, room)
                title = "All" if len(more) == len(self._groups) else "The weakest"
                yield f"<details><summary>{title} {len(more):,} groups</summary>"
                yield f"{self._groups_table(metric, more)}</details>"

    def _groups_table(self, metric: str, groups: Sequence[Any]) -> str:
        less = (f"{_name(model)}<small>less {self._baseline}</small>" for model in self._others)

        def cells(group: Any) -> list[str]:
            estimates = [self._estimates[model, group, metric] for model in self._models]
            changes = (self._change(model, group, metric) for model in self._others)
            return [f"<td>{estimates[0].n:,}</td>", *map(_value, estimates), *changes]

        header = ["Group", "Samples", *map(_name, self._models), *less]
        return _table(header, ((_group(group), cells(group)) for group in groups))

    def _change(self, model: Any, group: Any, metric: str) -> str:
        row: Difference = self._differences[model, group, metric]
        if math.isnan(row.p_value):
            return "<td>–</td>"
        up, words, kind = self._cells.directions[metric], "not clear", ""
        if row.p_value < 1 - self._level:
            kind = "" if up is None else "better" if up == (row.difference > 0) else "worse"
            words = f"clearly {kind or ('higher' if row.difference > 0 else 'lower')}"
        p_value = "p &lt; 0.001" if row.p_value < 0.001 else f"p = {row.p_value:.2g}"
        difference, low, high = _numbers(*row[3:6], sign="+")
        return (
            f'<td class="{kind}">{difference}<small>{low} to {high}</small>'
            f"<small>{words}, {p_value}</small></td>"
        )

    def doubts(self) -> Iterator[str]:
        if doubted := [row for row in self._cells.estimates if row.doubt]:
            row = doubted[0]
            yield _note(
                "† Take this interval with care. For instance, that of "
                + html_text(f"{row.model}'s {row.metric} in {group_name(row.group)} {row.doubt}.")
            )
        if any(math.isnan(row.estimate) for row in self._cells.estimates):
            yield _note("– The metric has no value here, as when a group has only one class.")


def _plots(pictures: Sequence[Picture]) -> Iterator[str]:
    if not pictures:
        return
    yield '<h2>Plots</h2><div class="plots">'
    for caption, png in pictures:
        text, data = html_text(caption), base64.b64encode(png).decode()
        yield (
            f"<figure><figcaption>{text}</figcaption>"
            f'<img alt="{text}" src="data:image/png;base64,{data}"></figure>'
        )
    yield "</div>"


def _value(row: Estimate, is_best: bool = False) -> str:
    value, low, high = _numbers(*row[3:6])
    interval = (
        "" if math.isnan(row.low) else f"<small>{low} to {high}{' †' * bool(row.doubt)}</small>"
    )
    return f"<td>{f'<b>{value}</b>' if is_best else value}{interval}</td>"


def _numbers(value: float, low: float, high: float, sign: str = "") -> list[str]:
    """With the decimals that show two digits of the interval's width."""
    width = high - low
    decimals = max(1 - math.floor(math.log10(width)), 0) if 0 < width < math.inf else None
    if decimals is None or decimals > 9 or abs(value) > 1e15:
        return [_number(each) for each in (value, low, high)]
    return [f"{each:{sign},.{decimals}f}".replace("-", "−") for each in (value, low, high)]


def _number(value: float) -> str:
    return "–" if math.isnan(value) else html_text(value).replace("-", "−")


def _name(name: Any) -> str:
    return html_text(str(name))


def _group(group: Any) -> str:
    return "–" if group is None else html_text(group_name(group))


def _note(text: str) -> str:
    return f'<p class="note">{text}</p>'


def _table(header: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]]) -> str:
    """Of HTML: each row is a name, and its cells with their tags."""
    head = "".join(f"<th>{each}</th>" for each in header)
    body = "\n".join(f"<tr><th>{name}</th>{''.join(cells)}</tr>" for name, cells in rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>"
    return f'<div class="table">{table}</div>'
