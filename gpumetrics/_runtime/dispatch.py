"""Picks the back end of a primitive from its first argument."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, Literal, ParamSpec, TypeVar, cast

import numpy as np

from gpumetrics._arrays.cuda_status import age_problem
from gpumetrics._arrays.libraries import is_cupy
from gpumetrics._errors import KernelBuildError, warn
from gpumetrics._runtime import jit_threshold
from gpumetrics._runtime.jit_threshold import Account, Gain, if_repaid, numba_problem
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import SharedStep, Step, Write, commit, together

P = ParamSpec("P")
R = TypeVar("R")
Backend = Literal["numpy", "numba", "cuda"]

# Smaller calls take about a millisecond in NumPy, and never use Numba.
COMPILED_FROM = 1 << 17
_MOST_UNASKED = 64  # small batches in a row; asking would take a good part of each one's time
_ONE_PASS = Gain(nanoseconds=3, compile_seconds=1)

_kernels_required = False
_warned_of_fallback: set[int] = set()  # GPUs


class Primitive(Generic[P, R]):
    """A portable function whose first argument is its data, and its declared overrides.

    An override declines an input by returning NotImplemented. So does one whose CUDA kernel cannot
    be built, and it must therefore change no state before its last launch.
    """

    def __init__(self, portable: Callable[P, R], modules: dict[Backend, str], gain: Gain) -> None:
        self.portable, self.modules = portable, modules
        source = Path(sys.modules[portable.__module__].__file__ or "")
        self.account = Account(gain, source.parent)
        self._gives_step = portable.__annotations__.get("return") == Step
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
        result = NotImplemented
        if not isinstance(data, np.ndarray):
            if "cuda" in self.modules and is_cupy(data):
                result = if_built(self.override("cuda"), *args, **kwargs)
            return self.portable(*args, **kwargs) if result is NotImplemented else result
        if "numba" in self.modules and data.size + work >= COMPILED_FROM:
            result = self._on_cpu(data.size, work, args, kwargs)
        return self.in_numpy(*args, **kwargs) if result is NotImplemented else result

    def in_numpy(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result = NotImplemented
        if "numpy" in self.modules:
            result = self.override("numpy")(*args, **kwargs)
        return self.portable(*args, **kwargs) if result is NotImplemented else result

    def _on_cpu(self, size: int, work: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def compiled() -> Any:
            return self.override("numba")(*args, **kwargs)

        if (mode := jit_threshold.mode()) != "auto":
            return compiled() if mode == "always" and not numba_problem() else NotImplemented
        if self._gives_step:
            return _UntilRepaid([(self, args[1:], kwargs)])
        count = self.account.gain.elements
        return if_repaid(compiled, [self.account], count(*args, **kwargs) if count else size, work)

    def override(self, backend: Backend) -> Callable[..., Any]:
        """Imported on first use, since that loads Numba or CuPy."""
        if backend not in self._loaded:
            family = self.portable.__module__.rpartition(".")[0]
            module = jit_threshold.import_kernels(f"{family}.{self.modules[backend]}")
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
        if _kernels_required:
            raise
        if error.gpu not in _warned_of_fallback:
            advice = age_problem(error.gpu) or (
                "Please report this with the output of `python -m gpumetrics check`."
            )
            warn(f"{error}. Such work runs in CuPy's own operations, which are slower. {advice}")
            _warned_of_fallback.add(error.gpu)
        return NotImplemented


@contextlib.contextmanager
def cuda_kernels_required(required: bool = True) -> Iterator[None]:
    """For checks and benchmarks: a kernel that cannot be built raises, in all threads."""
    global _kernels_required
    before, _kernels_required = _kernels_required, required
    try:
        yield
    finally:
        _kernels_required = before


# A primitive that gives a step, and its arguments but the samples, which must not be kept.
_Binder = tuple[Primitive[..., Any], tuple[Any, ...], dict[str, Any]]


class _UntilRepaid(SharedStep):
    """Portable steps, until their batches have repaid the compiled ones."""

    def __init__(self, binders: Sequence[_Binder]) -> None:
        self._binders = binders
        self._accounts = [binder[0].account for binder in binders]
        self._portable: Step | None = None
        self._compiled: Step | None = None
        self._unasked = self._elements = 0  # batches since the last question, and their size

    def __call__(self, samples: Samples) -> list[Write]:
        if self._compiled:
            return self._compiled(samples)
        elements = self._elements + samples.pred.size
        if self._portable and elements < COMPILED_FROM and self._unasked < _MOST_UNASKED:
            self._unasked, self._elements = self._unasked + 1, elements
            return self._portable(samples)
        jit_threshold.add_forgone(self._accounts, self._elements, self._unasked)
        self._unasked = self._elements = 0
        switch = functools.partial(self._switch, samples)
        writes = if_repaid(switch, self._accounts, samples.pred.size, samples.work)
        if writes is not NotImplemented:
            return cast(list[Write], writes)
        self._portable = self._portable or self._bound(samples, compiled=False)
        return self._portable(samples)

    def joined(self, other: Step) -> SharedStep | None:
        if not isinstance(other, _UntilRepaid):
            return None
        return _UntilRepaid([*self._binders, *other._binders])

    def _switch(self, samples: Samples) -> list[Write]:
        step = self._bound(samples, compiled=True)
        if at_once := getattr(step, "at_once", None):  # compiled now, as part of what is repaid
            commit([(*at_once, samples.true[:0].flatten(), samples.pred[:0].flatten())])
        writes, self._compiled, self.at_once = step(samples), step, at_once
        return writes

    def _bound(self, samples: Samples, *, compiled: bool) -> Step:
        steps = []
        for each, args, kwargs in self._binders:
            step = each.override("numba")(samples, *args, **kwargs) if compiled else NotImplemented
            steps.append(
                each.in_numpy(samples, *args, **kwargs) if step is NotImplemented else step
            )
        return together(*steps)


@contextlib.contextmanager
def compiled_from(elements: float) -> Iterator[None]:
    """For checks and benchmarks: Numba from this size on, whatever it costs, in all threads."""
    from unittest import mock

    size = mock.patch(f"{__name__}.COMPILED_FROM", elements)
    with size, mock.patch.dict(os.environ, {jit_threshold.VARIABLE: "always"}):
        yield
