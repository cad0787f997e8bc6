"""What all the plots share: the axes, colours, names and the legend."""

from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpumetrics._errors import import_optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# For colour-blind readers: Okabe and Ito's palette without its faint yellow, then three of Paul
# Tol's. Beyond the first palette, the dashes differ as well.
_OKABE_ITO = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
COLOURS = (*_OKABE_ITO, "#882255", "#999933", "#332288")
# Twenty that are far apart, and none of them the grey of noise. Markers help where they do not do.
CLUSTER_COLOURS = (
    *(*_OKABE_ITO, "#882255", "#999933", "#332288", "#F5E020", "#8C510A", "#E7298A", "#66D61E"),
    *("#9B30FF", "#00E0D0", "#FF9C8A", "#005A32", "#E00000", "#B8A8FF"),
)
REFERENCE: dict[str, Any] = {"color": "#333333", "linestyle": ":", "linewidth": 1.2}

_FAINT = "#C4C4C4"
_DASHES = ("-", "--", "-.")
MARKERS = ("o", "^", "s", "D", "v", "P")
_LONGEST_NAME = 28
_SERIES = "gpumetrics-series"  # starts an artist's gid, so that a later call takes the next style


class Style(NamedTuple):
    colour: str
    dashes: str
    marker: str
    label: str | None
    gid: str | None  # None for a series in the background

    @property
    def is_named(self) -> bool:
        return self.gid is not None

    @property
    def keywords(self) -> dict[str, Any]:
        zorder = 2 if self.is_named else 1
        return {"color": self.colour, "label": self.label, "gid": self.gid, "zorder": zorder}

    @property
    def line(self) -> dict[str, Any]:
        width = 1.6 if self.is_named else 0.6
        return {**self.keywords, "linestyle": self.dashes, "linewidth": width}

    @property
    def dots(self) -> dict[str, Any]:
        return {**self.keywords, "marker": self.marker, "s": 18, "alpha": 0.75, "linewidths": 0}


def matplotlib(module: str = "") -> ModuleType:
    install = "it with: pip install 'gpumetrics[plot]'"
    return import_optional(f"matplotlib{module}", needed_for="gpumetrics.plot", install=install)


def axes_or_new(ax: "Axes | None", size: tuple[float, float] = (8, 4.8)) -> "Axes":
    if ax is not None:
        return ax
    return matplotlib(".pyplot").subplots(figsize=size, layout="constrained")[1]


def plain(name: object) -> str:
    """A name on one short line, which matplotlib takes for neither a formula nor a hidden label."""
    text = " ".join(
        (name.decode(errors="replace") if isinstance(name, bytes) else str(name)).split()
    )
    if len(text) > _LONGEST_NAME:
        half = _LONGEST_NAME // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    if matplotlib().rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def series_label(name: object, part: object, score: str) -> str:
    """A legend entry from a model's name and its class or output, either of which may be None."""
    names = ", ".join(plain(text) for text in (name, part) if text is not None)
    return f"{names} ({score})" if names else score


def next_styles(
    ax: "Axes", labels: Sequence[str], merits: Sequence[float], rest: str
) -> list[Style]:
    """A style per series, after those on the axes. Of too many, only the lowest merits stand out.

    `rest` says what the others have, in their one legend entry.
    """
    count = len(labels) if len(labels) <= len(COLOURS) else len(_OKABE_ITO)
    ranked = np.argsort(merits, kind="stable")
    styles = [Style(_FAINT, "-", ".", None, None)] * len(labels)
    used = sum((artist.get_gid() or "").startswith(_SERIES) for artist in ax.get_children())
    for number, index in enumerate(sorted(ranked[:count]), used):
        dashes = _DASHES[number // len(_OKABE_ITO) % len(_DASHES)]
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        styles[index] = Style(colour, dashes, marker, labels[index], f"{_SERIES}-{number}")
    if count < len(labels):
        last = ranked[count:].max()
        styles[last] = styles[last]._replace(label=f"{len(labels) - count:,} others, {rest}")
    return styles


def add_legend(ax: "Axes", title: str | None = None, columns: int = 1) -> None:
    """Beside the axes, if the figure makes room for it. Named series first, and no entry twice."""
    found = zip(*ax.get_legend_handles_labels(), strict=True)
    entries = {(handle.get_gid(), label): handle for handle, label in found}
    keys = sorted(entries, key=lambda key: key[0] is None)
    beside = {
        "loc": "upper left",
        "bbox_to_anchor": (1.01, 1),
        "borderaxespad": 0,
        "frameon": False,
    }
    ax.legend(
        [entries[key] for key in keys],
        [label for _, label in keys],
        title=title,
        ncols=columns,
        alignment="left",
        markerscale=1.5,
        fontsize="small",
        title_fontsize="small",
        **(beside if ax.figure.figure.get_layout_engine() else {"loc": "best"}),
    )
