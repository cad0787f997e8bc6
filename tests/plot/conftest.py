import matplotlib as mpl
import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def _no_windows():
    mpl.use("Agg")
    pyplot.close("all")
    yield
    pyplot.close("all")
