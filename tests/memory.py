import contextlib
import tracemalloc


@contextlib.contextmanager
def at_most(megabytes):
    """Of host memory held at once. An array counts in full, touched or not."""
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= megabytes * 1e6
