"""Writes the table of docs/metrics.md from the metrics' declarations."""

import re
from pathlib import Path
from typing import get_args

from gpumetrics._metrics.catalog import DECLARATIONS
from gpumetrics._metrics.registry import Family
from gpumetrics._streaming.evaluate import dask_form

PAGE = Path(__file__).parents[1] / "docs/metrics.md"


def _row(name, declaration):
    gpu = f"Yes, except {declaration.on_host}" if declaration.on_host else "Yes"
    streams = f"No: {declaration.cannot_stream}" if declaration.cannot_stream else "Yes"
    weights = "Yes" if declaration.takes_weights else "No"
    dask = "Yes" if dask_form(declaration) else "No"
    better = {True: "Higher", False: "Lower", None: ""}[declaration.greater_is_better]
    return f"| `{name}` | {better} | {gpu} | {streams} | {weights} | {dask} |"


def current_page():
    lines = []
    for family in get_args(Family):
        lines += [
            f"\n## {family.capitalize()}\n",
            "| Function | Better | GPU | Streams | Weights | Dask |",
            "|---" * 6 + "|",
        ]
        lines += [_row(*item) for item in sorted(DECLARATIONS.items()) if item[1].family == family]
    table = "\n".join(["<!-- support -->", *lines, "\n<!-- /support -->"])
    return re.sub(
        r"<!-- support -->.*<!-- /support -->", table, PAGE.read_text("utf-8"), flags=re.S
    )


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
