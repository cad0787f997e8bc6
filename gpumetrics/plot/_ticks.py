"""Names along an axis, as many as fit. Import this only once there are axes to draw on."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import Locator

from gpumetrics.plot._style import plain

_FONT_POINTS = 9
_LINE_HEIGHT, _LETTER_WIDTH = 1.25, 0.75  # as shares of the font's size
_LONGEST_LEVEL = 3  # letters, unless the names are few
_LETTERS_ACROSS = 36


class _AsManyAsFit(Locator):
    """Chooses when the figure is drawn, since only then is the axis's length known."""

    axis: Any

    def __init__(self, positions: Sequence[float], points_apart: float) -> None:
        self._positions, self._points_apart = positions, points_apart

    def __call__(self) -> list[float]:
        axes, side = self.axis.axes, "xy".index(self.axis.axis_name)
        low, high = sorted(self.axis.get_view_interval())
        points = axes.bbox.size[side] * 72 / axes.figure.dpi
        least_gap = self._points_apart * (high - low) / points
        shown: list[float] = []
        for position in self._positions:
            if low <= position <= high and (not shown or position - shown[-1] >= least_gap):
                shown.append(position)
        return shown


def name_ticks(axis: Any, positions: Iterable[float], names: Iterable[object]) -> None:
    """The positions must rise."""
    texts = dict(zip(np.asarray(positions).tolist(), map(plain, names), strict=True))
    longest = max(map(len, texts.values()))
    is_short = longest <= _LONGEST_LEVEL or longest * len(texts) <= _LETTERS_ACROSS
    is_horizontal = axis.axis_name == "x"
    extent = (longest + 1) * _LETTER_WIDTH if is_horizontal and is_short else _LINE_HEIGHT
    axis.set_major_locator(_AsManyAsFit(list(texts), extent * _FONT_POINTS))
    axis.set_major_formatter(lambda position, _: texts.get(position, ""))
    rotation = 90 if is_horizontal and not is_short else 0
    axis.set_tick_params(labelsize=_FONT_POINTS, labelrotation=rotation)
