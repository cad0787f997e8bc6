"""Telling Dask collections from data in memory, without importing Dask."""

import sys
from typing import Any


def is_dask(value: Any) -> bool:
    kind = type(value)
    if not hasattr(kind, "__dask_graph__"):
        return False
    # A wrapper, such as xarray's, has a graph only while it wraps a Dask array.
    return kind.__module__.startswith("dask") or value.__dask_graph__() is not None


def any_dask(*values: Any) -> bool:
    return "dask" in sys.modules and any(map(is_dask, values))


def chunk_example(value: Any) -> Any:
    """An empty array in the library of a Dask array's chunks; any other value as it is."""
    return getattr(value, "_meta", None) if is_dask(value) else value


def refuse_dask(value: Any, name: str) -> None:
    """Converting a collection to an array would compute all of it in this process."""
    if is_dask(value):
        raise TypeError(
            f"{name} is a Dask collection, and this call has no distributed form for it. Most "
            "metric functions and gpumetrics.evaluate have one. If the data fits in this "
            f"process's memory, pass {name}.compute()."
        )
