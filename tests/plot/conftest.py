import pytest


@pytest.fixture(autouse=True)
def _no_windows():
    from matplotlib import pyplot

    pyplot.switch_backend("Agg")
    pyplot.close("all")
    yield
    pyplot.close("all")
