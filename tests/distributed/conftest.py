import pytest


@pytest.fixture
def synchronous():
    """Dask's tasks run in the test's own thread, under its back end's settings."""
    import dask

    with dask.config.set(scheduler="synchronous"):
        yield
