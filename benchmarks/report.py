"""Writes the saved results into the docs, the README and the chart."""

import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

from benchmarks import results, tables, workloads
from benchmarks.measure import REPOSITORY
from benchmarks.ours import FAST, GPU, NUMPY

_PAGE = REPOSITORY / "docs" / "benchmarks.md"
_README = REPOSITORY / "README.md"
HEADLINE = (
    *(workloads.F1, workloads.AUC, workloads.R2),
    *(workloads.ARI, workloads.EUCLIDEAN, workloads.MIXED_UPDATE),
)
_COLOURS = {NUMPY: "#E69F00", FAST: "#0072B2", GPU: "#009E73"}
_GPU_TITLES = {
    "paths": "Which paths earn their lines",
    "training": "An update in a training step",
    "floors": "Against the floors",
    "gpu": "Other work",
}
_NOT_MEASURED = "Not measured."


class Destination(NamedTuple):
    results: Path  # a folder
    page: Path
    chart: Path
    readme: Path | None

    @classmethod
    def under(cls, folder):
        """In the repository if `folder` is None."""
        if folder is None:
            chart = _PAGE.parent / "images" / "speed.png"
            return cls(REPOSITORY / "benchmarks" / "results", _PAGE, chart, _README)
        return cls(folder, folder / _PAGE.name, folder / "images" / "speed.png", None)

    @property
    def gpu_summary(self):
        return self.results / "gpu.md"

    def file(self, mode):
        return self.results / f"{mode}.json"


def write(destination):
    cpu, scale, gpu = (results.load(destination.file(mode)) for mode in ("cpu", "scale", "gpu"))
    sections = {name: [] for name in (*workloads.CPU, "import", "scale")}
    for result in cpu + scale:
        sections[result.section].append(result)
    main = sections["main"] or [each for each in gpu if each.section in workloads.GPU]

    blocks = {name: tables.table(name, rows) for name, rows in sections.items() if rows}
    blocks["hardware"] = tables.hardware(cpu + scale)
    blocks["gpu"] = _gpu_tables(gpu)
    compared = [result for result in main if result.peers]
    if compared and importlib.util.find_spec("matplotlib"):  # a GPU machine may lack it
        _draw(compared, destination.chart)
        blocks["chart"] = "![Speed against the fastest peer](images/speed.png)"
    blocks["sweep"] = tables.worst_of_sweep(results.load(destination.file("sweep")))
    names = (*sections, "gpu", "hardware", "chart", "sweep")
    _fill(_PAGE, destination.page, {name: blocks.get(name) or _NOT_MEASURED for name in names})

    wanted = [workload.name for workload in HEADLINE]
    headline = [result for result in sections["main"] if result.name in wanted]
    if destination.readme and headline:
        _fill(
            destination.readme, destination.readme, {"headline": tables.table("headline", headline)}
        )


def write_gpu_summary(destination, missing):
    """For ci/gpu's report. `missing` says why each row that has no result has none, by its key."""
    parts = [_gpu_tables(results.load(destination.file("gpu")))]
    if missing:
        listed = (f"- {section}: {name} ({why})" for (section, name), why in missing.items())
        parts += "### Rows without a result", "\n".join(listed)
    results.write_whole(destination.gpu_summary, "\n\n".join(filter(None, parts)) + "\n")


def _gpu_tables(rows):
    if not rows:
        return None
    parts = [tables.hardware(rows)]
    for section, title in _GPU_TITLES.items():
        if own := [row for row in rows if row.section == section]:
            table = tables.verdicts(own) if section == "paths" else tables.table(section, own)
            parts += f"### {title}", table
    if compared := [row for row in rows if row.section in workloads.GPU]:
        parts += "### Every peer on the GPU", tables.table("peers", compared)
    return "\n\n".join(parts)


def write_first_calls(measured):
    _fill(_PAGE, _PAGE, {"first calls": tables.first_calls(measured)})
    _fill(_README, _README, {"first calls": tables.first_calls(measured, brief=True)})


def write_epochs(measured):
    for page in _PAGE, _README:
        _fill(page, page, {"epochs": tables.epochs(measured)})


def _fill(source, target, blocks):
    """Put each block between its markers, where the text has them."""
    text = source.read_text(encoding="utf-8")
    for name, block in blocks.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        if found := re.search(f"{start}.*?{end}", text, re.DOTALL):
            text = text.replace(found[0], f"{start}\n{block}\n{end}")
    target.write_text(text, encoding="utf-8")


def _draw(rows, path):
    from matplotlib.figure import Figure

    columns = list(rows[0].ours)
    figure = Figure(figsize=(9, 1.4 + 0.42 * len(rows)), layout="constrained")
    ax, height = figure.subplots(), 0.8 / len(columns)
    for index, column in enumerate(columns):
        ratios = [row.speedup(column) or 1 for row in rows]
        places = [place - 0.4 + (index + 0.5) * height for place in range(len(rows))]
        widths = [ratio - 1 for ratio in ratios]
        bars = ax.barh(places, widths, height, left=1, color=_COLOURS[column], label=column)
        ax.bar_label(bars, [tables.times(row.speedup(column)) for row in rows], padding=3, size=8)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_yticks(range(len(rows)), [f"{row.name}\nagainst {row.fastest_peer}" for row in rows])
    ax.tick_params(axis="y", labelsize=8)
    ax.set(xscale="log", xlabel="Times as fast as the fastest peer", ylim=(len(rows) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.use_sticky_edges = False
    ax.margins(x=0.1)
    ax.set_title(rows[0].machine.partition(";")[0], size=10)
    figure.legend(loc="outside lower center", ncols=len(columns), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
