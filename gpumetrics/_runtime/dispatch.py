"""Picks the back end of a primitive from its first argument."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, Literal, ParamSpec, TypeVar

import numpy as np

from gpumetrics._arrays.cuda_status import age_problem
from gpumetrics._arrays.libraries import HostArray, is_cupy
from gpumetrics._errors import KernelBuildError, warn
from gpumetrics._runtime.jit_threshold import Gain, JitCounter, mode
from gpumetrics._runtime.numba_status import import_kernels, numba_problem
from gpumetrics._state.samples import Samples

P = ParamSpec("P")
R = TypeVar("R")
Backend = Literal["numpy", "numba", "cuda"]

_ONE_PASS = Gain(nanoseconds=3, compile_seconds=1)
_warned_of_fallback: set[int] = set()  # GPUs


class _Forced:
    """What checks, tests and benchmarks may fix for all threads; see the end of this file."""

    portable_only = False
    compiled_from: float | None = None
    kernels_required = False


class Primitive(Generic[P, R]):
    """A portable function whose first argument is its data, and its declared overrides.

    NumPy arrays try the Numba override once the JIT threshold is reached, then the NumPy one. CuPy
    arrays try the CUDA one. An override declines an input by returning NotImplemented. So does one
    whose CUDA kernel cannot be built, and it must therefore change no state before its last launch.
    """

    def __init__(self, portable: Callable[P, R], modules: dict[Backend, str], gain: Gain) -> None:
        self.portable, self.modules = portable, modules
        source = Path(sys.modules[portable.__module__].__file__ or "")
        kernels = source.parent / f"{modules.get('numba')}.py"
        self.counter = JitCounter(gain, portable.__name__, kernels)
        self._loaded: dict[Backend, Callable[..., Any]] = {}
        functools.update_wrapper(self, portable)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._run(args, kwargs, job=0)

    def for_work(self, elements: int) -> Callable[P, R]:
        """For the parts of a job of this size, so that even the first may be compiled."""
        return lambda *args, **kwargs: self._run(args, kwargs, job=elements)

    def _run(self, args: Any, kwargs: Any, job: int) -> R:
        data = args[0].pred if isinstance(args[0], Samples) else args[0]
        result, overrides = NotImplemented, () if _Forced.portable_only else self.modules
        if isinstance(data, np.ndarray):
            if "numba" in overrides and self._wants_numba(data, job, args, kwargs):
                result = self.override("numba")(*args, **kwargs)
                if result is not NotImplemented and data.dtype not in self.counter.compiled:
                    self.counter.mark_compiled(data.dtype)
            if "numpy" in overrides and result is NotImplemented:
                result = self.override("numpy")(*args, **kwargs)
        elif "cuda" in overrides and is_cupy(data):
            result = if_built(self.override("cuda"), *args, **kwargs)
        return self.portable(*args, **kwargs) if result is NotImplemented else result

    def _wants_numba(self, data: HostArray, job: int, args: Any, kwargs: Any) -> bool:
        if _Forced.compiled_from is not None:
            wanted = max(data.size, job) >= _Forced.compiled_from
        elif (setting := mode()) != "auto":
            wanted = setting == "always"
        elif not (wanted := data.dtype in self.counter.compiled):
            size_of = self.counter.gain.elements
            elements = size_of(*args, **kwargs) if size_of else data.size
            wanted = self.counter.count(data.dtype, elements, job)
        return wanted and not numba_problem()

    def override(self, backend: Backend) -> Callable[..., Any]:
        """Imported on first use, since that loads Numba or CuPy."""
        if backend not in self._loaded:
            family = self.portable.__module__.rpartition(".")[0]
            module = import_kernels(f"{family}.{self.modules[backend]}")
            self._loaded[backend] = getattr(module, self.portable.__name__)
        return self._loaded[backend]

    def __reduce__(self) -> str:
        return self.portable.__name__


def primitive(
    *,
    numpy: str | None = None,
    numba: str | None = None,
    cuda: str | None = None,
    gain: Gain = _ONE_PASS,
) -> Callable[[Callable[P, R]], Primitive[P, R]]:
    """Name the modules beside this one whose function of the same name overrides this one."""
    modules: dict[Backend, str | None] = {"numpy": numpy, "numba": numba, "cuda": cuda}
    return lambda portable: Primitive(
        portable, {key: name for key, name in modules.items() if name}, gain
    )


def if_built(launch: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The result of a call that needs CUDA kernels, or NotImplemented if one cannot be built."""
    try:
        return launch(*args, **kwargs)
    except KernelBuildError as error:
        if _Forced.kernels_required:
            raise
        if error.gpu not in _warned_of_fallback:
            advice = age_problem(error.gpu) or (
                "Please report this with the output of `python -m gpumetrics check`."
            )
            warn(f"{error}. Such work runs in CuPy's own operations, which are slower. {advice}")
            _warned_of_fallback.add(error.gpu)
        return NotImplemented


def portable_only() -> contextlib.AbstractContextManager[None]:
    """No override runs, so the results are the reference."""
    return temporarily(_Forced, "portable_only", True)


def compiled_from(elements: float | None) -> contextlib.AbstractContextManager[None]:
    """Numba takes the calls of at least this size and no others. None is GPUMETRICS_JIT's rule."""
    return temporarily(_Forced, "compiled_from", elements)


def cuda_kernels_required(required: bool = True) -> contextlib.AbstractContextManager[None]:
    """A kernel that cannot be built raises, where a user would get the portable body."""
    return temporarily(_Forced, "kernels_required", required)


@contextlib.contextmanager
def temporarily(owner: object, name: str, value: object) -> Iterator[None]:
    """Set an attribute for the length of a block."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
