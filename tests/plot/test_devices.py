"""Every library gives the same picture, and only a summary leaves a GPU."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from gpumetrics import plot
from gpumetrics.plot import _regression, _thinning
from tests.backends import BACKENDS, column
from tests.plot.helpers import calls

FEW_POINTS = 100


@pytest.fixture(autouse=True)
def _thin_early(monkeypatch):
    for module in (_thinning, _regression):
        monkeypatch.setattr(module, "MAX_POINTS", FEW_POINTS)
    monkeypatch.setattr(_regression, "_GRID_SIDE", 10)


def drawn_numbers(draw):
    ax = draw(ax=Figure().subplots())
    parts = [line.get_xydata() for line in ax.lines]
    parts += [patch.get_path().vertices for patch in ax.patches]
    parts += [image.get_array() for image in ax.images]
    for collection in ax.collections:
        parts += [collection.get_offsets(), *(path.vertices for path in collection.get_paths())]
        parts += [] if collection.get_array() is None else [collection.get_array()]
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.mark.parametrize(
    "backend", [column(name) for name in ("torch", "torch-native", "strict", "cupy")], indirect=True
)
@pytest.mark.parametrize("name", plot.__all__)
def test_libraries_draw_the_same(name, backend):
    found = drawn_numbers(calls(401, 3, array=backend.array)[name])
    with BACKENDS["numpy"].active():
        assert_allclose(found, drawn_numbers(calls(401, 3)[name]), atol=1e-9)


@pytest.mark.emulated
@pytest.mark.parametrize("name", plot.__all__)
def test_less_than_a_byte_per_sample_is_downloaded(name):
    from tests.emulation import device

    n = 12_000
    draw = calls(n, array=BACKENDS["cupy"].array)[name]
    with device.recording() as log:
        draw(ax=Figure().subplots())
    assert log.launches
    assert sum(log.downloads) < n
