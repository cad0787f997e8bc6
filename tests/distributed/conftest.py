import pytest


@pytest.fixture
def synchronous():
    """Dask's tasks run in the test's own thread, under its back end's settings."""
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        yield
