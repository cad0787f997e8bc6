"""Picks the back end of a primitive from its first argument."""

import functools
import importlib
import importlib.util
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import is_cupy
from gpumetrics._kernels.samples import Samples

P = ParamSpec("P")
R = TypeVar("R")

# Smaller calls take about a millisecond in NumPy, and should not wait for Numba to load.
COMPILED_FROM = 1 << 17

# Work that the call at hand is one of many small parts of, in elements.
earlier_work: ContextVar[int] = ContextVar("gpumetrics_earlier_work", default=0)


def primitive(portable: Callable[P, R]) -> Callable[P, R]:
    """Let `cuda/` or `cpu/` override a portable function whose first argument is its data.

    An override declines an input by returning NotImplemented.
    """
    module, name = portable.__module__.rpartition(".")[2], portable.__name__

    @functools.wraps(portable)
    def dispatch(*args: P.args, **kwargs: P.kwargs) -> R:
        data = args[0]
        backend = _backend_for(data.pred if isinstance(data, Samples) else data)
        if backend and (override := _find_override(backend, module, name)):
            result = override(*args, **kwargs)
            if result is not NotImplemented:
                return result
        return portable(*args, **kwargs)

    return dispatch


def _backend_for(array: Any) -> str | None:
    if isinstance(array, np.ndarray):
        is_large = array.size + earlier_work.get() >= COMPILED_FROM
        return "cpu" if is_large and numba_problem() is None else None
    return "cuda" if is_cupy(array) else None


@functools.cache
def _find_override(backend: str, module: str, name: str) -> Callable[..., Any] | None:
    path = f"{__package__}.{backend}.{module}"
    if importlib.util.find_spec(path) is None:
        return None
    return getattr(importlib.import_module(path), name, None)


@functools.cache
def numba_problem() -> str | None:
    """Why the compiled CPU kernels cannot be used, if they cannot."""
    try:
        numba = importlib.import_module("numba")
    except ImportError as error:  # also when Numba refuses this version of NumPy
        return str(error)
    return "NUMBA_DISABLE_JIT is set" if numba.config.DISABLE_JIT else None
