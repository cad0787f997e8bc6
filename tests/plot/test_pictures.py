"""How the plots look once they are drawn."""

import itertools
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

from examples.gallery import save_plots
from gpumetrics import plot
from tests.plot.helpers import calls, legend

NAMING_CLASSES = sorted(set(plot.__all__) - {"calibration", "prediction_error", "residuals"})


def shown_ticks(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
    return [text for position, text in ticks if low <= position <= high]


def assert_readable(ax):
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    parts = [ax.xaxis.label, ax.yaxis.label, *shown_ticks(ax.xaxis), *shown_ticks(ax.yaxis)]
    parts += [*ax.texts, *filter(None, [ax.get_legend()])]
    boxes = [part.get_window_extent() for part in parts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)


@pytest.mark.parametrize("k", [2, 100])
@pytest.mark.parametrize("name", NAMING_CLASSES)
def test_awkward_names_neither_overlap_nor_become_formulas(name, k):
    # matplotlib raises on this formula, and keeps a leading underscore out of a legend.
    names = np.array([rf"_$\nonsense$ and a name that goes on and on, {i:02}" for i in range(k)])
    ax = calls(300, k, names)[name]()
    assert_readable(ax)
    texts = legend(ax) if ax.get_legend() else []
    texts += [text.get_text() for text in shown_ticks(ax.yaxis)]
    assert any(r"_\$\nonsense\$" in text for text in texts)


def test_names_thin_out_on_small_axes():
    ax = Figure(figsize=(4, 3), layout="constrained").subplots()
    assert calls(300, 100)["confusion_matrix"](ax=ax) is ax
    assert_readable(ax)
    assert 5 < len(shown_ticks(ax.yaxis)) < 30


@pytest.mark.parametrize(
    "name", ["roc", "precision_recall", "calibration", "prediction_error", "residuals"]
)
def test_models_share_axes_in_colours_of_their_own(name):
    draw = getattr(plot, name)
    ax = draw([0, 1, 0, 1], [0.2, 0.9, 0.5, 0.5], name="$first$")
    draw([0, 1, 0, 1], [0.2, 0.9, 0.5, 0.6], name="second", ax=ax)
    assert_readable(ax)
    first, second, _reference = legend(ax)
    assert (first.split()[0], second.split()[0]) == (r"\$first\$", "second")
    series = [artist for artist in ax.get_children() if artist.get_gid()]
    getter = {"prediction_error": "get_facecolor", "residuals": "get_edgecolor"}.get(name)
    assert len({str(getattr(artist, getter or "get_color")()) for artist in series}) == 2


@pytest.mark.parametrize("name", plot.__all__)
def test_a_missing_matplotlib_says_what_to_install(name, monkeypatch):
    for module in ("matplotlib", "matplotlib.pyplot"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r"gpumetrics\[plot\]"):
        calls(20)[name]()


def test_the_gallery_saves_every_plot(tmp_path):
    paths = save_plots(tmp_path / "plots")
    assert sorted(path.stem for path in paths) == sorted([*plot.__all__, "overview"])
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in paths)
