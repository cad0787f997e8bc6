"""Data as Dask collections. Dask loads on first use, so that GPU tests can import this."""

import numpy as np


def chunked(array, rng=None, *, sizes=None):
    """In three chunks of random sizes, one of a single row and an empty one, or in `sizes`."""
    import dask.array as da

    if sizes is None:
        n = array.shape[0]
        sizes = np.diff(sorted([0, 1, 1, n, *rng.integers(n + 1, size=2)])).tolist()
    return da.from_array(array, chunks=(tuple(sizes), *array.shape[1:]), asarray=False)


def of_unknown_sizes(*parts):
    """A chunk per part, each with its own dtype, whatever the array declares."""
    import dask
    import dask.array as da

    parts = [np.asarray(part) for part in parts]
    shape, dtype = (np.nan, *parts[0].shape[1:]), parts[0].dtype
    return da.concatenate([da.from_delayed(dask.delayed(part), shape, dtype) for part in parts])
