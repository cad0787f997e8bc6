"""Picks the back end of a primitive from its first argument."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, Generic, Literal, ParamSpec, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import is_cupy
from gpumetrics._kernels.core.samples import Samples

P = ParamSpec("P")
R = TypeVar("R")
Backend = Literal["cpu", "cuda"]

# Smaller calls take about a millisecond in NumPy, and should not wait for Numba to load.
COMPILED_FROM = 1 << 17


class Primitive(Generic[P, R]):
    """A portable function whose first argument is its data, and its declared overrides.

    An override declines an input by returning NotImplemented.
    """

    def __init__(self, portable: Callable[P, R], modules: dict[Backend, str]) -> None:
        self.portable, self.modules = portable, modules
        self._loaded: dict[Backend, Callable[..., Any]] = {}
        functools.update_wrapper(self, portable)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._run(0, *args, **kwargs)

    def for_work(self, elements: int) -> Callable[P, R]:
        """For a call that is one small part of this much work, which may repay a compiler."""
        return functools.partial(self._run, elements)

    def _run(self, work: int, /, *args: P.args, **kwargs: P.kwargs) -> R:
        data = args[0]
        if isinstance(data, Samples):
            data, work = data.pred, max(work, data.work)
        backend: Backend | None
        if isinstance(data, np.ndarray):
            repays_compiling = data.size + work >= COMPILED_FROM and numba_problem() is None
            backend = "cpu" if repays_compiling else None
        else:
            backend = "cuda" if is_cupy(data) else None
        if backend in self.modules:
            result = self.override(backend)(*args, **kwargs)
            if result is not NotImplemented:
                return result
        return self.portable(*args, **kwargs)

    def override(self, backend: Backend) -> Callable[..., Any]:
        """Imported on first use, since that loads Numba or CuPy."""
        if backend not in self._loaded:
            family = self.portable.__module__.rpartition(".")[0]
            module = importlib.import_module(f"{family}.{self.modules[backend]}")
            self._loaded[backend] = getattr(module, self.portable.__name__)
        return self._loaded[backend]

    def __reduce__(self) -> str:
        return self.portable.__name__


def primitive(
    *, cpu: str | None = None, cuda: str | None = None
) -> Callable[[Callable[P, R]], Primitive[P, R]]:
    """Name the modules beside this one whose function of the same name overrides this one."""
    modules: dict[Backend, str | None] = {"cpu": cpu, "cuda": cuda}
    return lambda portable: Primitive(
        portable, {key: name for key, name in modules.items() if name}
    )


@functools.cache
def numba_problem() -> str | None:
    """Why the compiled CPU kernels cannot be used, if they cannot."""
    try:
        numba = importlib.import_module("numba")
    except ImportError as error:  # also when Numba refuses this version of NumPy
        return str(error)
    return "NUMBA_DISABLE_JIT is set" if numba.config.DISABLE_JIT else None
