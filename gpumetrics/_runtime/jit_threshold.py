"""The one rule for when the Numba kernels are used: GPUMETRICS_JIT.

Under "auto", each call that NumPy serves adds what a kernel would have saved to that kernel's
account. Numba is loaded once the accounts of cached kernels cover the loading, and a kernel is
compiled once its own account covers that. So however long a job turns out to be, it loses about
one compile to not having known. Savings are estimated from sizes, so no choice rests on a clock.
"""

import functools
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

from gpumetrics._errors import InvalidArgumentError

VARIABLE = "GPUMETRICS_JIT"

_LOADING_SECONDS = 0.4  # to import Numba and set it up
_SECONDS_PER_CALL = 3e-5  # that one kernel saves on NumPy's many small calls
# Asking for a kernel that turns out not to be cached costs a small share of this.
_SECONDS_BETWEEN_TRIES = 0.02

may_compile: ContextVar[bool] = ContextVar("gpumetrics_may_compile", default=True)


class NotCachedError(Exception):
    """A kernel would have to be compiled, and `may_compile` is false."""


class Gain(NamedTuple):
    """Rough figures for one primitive on two cores. A factor of two either way does little harm."""

    nanoseconds: float  # that its kernels save on an element
    compile_seconds: float
    elements: Callable[..., int] | None = None  # from its arguments, if not the size of the first

    def seconds(self, elements: int, calls: int = 1) -> float:
        return calls * _SECONDS_PER_CALL + elements * self.nanoseconds * 1e-9


class Account:
    """Of one primitive. Threads may lose each other's additions, which only delays a kernel."""

    def __init__(self, gain: Gain, family: Path) -> None:
        self.gain, self._family = gain, family
        self.forgone = 0.0  # seconds, since its last compile
        self.next_try = 0.0  # when `forgone` is this

    @functools.cached_property
    def may_be_cached(self) -> bool:
        """Whether any kernel of its family is. Only Numba knows which, and for which types."""
        if root := os.environ.get("NUMBA_CACHE_DIR"):
            return any(Path(root).glob(f"{self._family.name}_*/*.nbi"))
        if (own := self._family / "__pycache__").is_dir() and os.access(own, os.W_OK):
            return any(own.glob("*.nbi"))
        return True  # in the user's cache folder, if anywhere


class _Loading:
    forgone = 0.0  # seconds, by all kernels that may be cached
    is_paid = False
    importing: ClassVar[list[str]] = []  # the modules that some thread is in the midst of
    was_cut_off = False  # by the fork that made this process


def mode() -> str:
    name = os.environ.get(VARIABLE) or "auto"
    if name not in ("auto", "always", "never"):
        raise InvalidArgumentError(f"{VARIABLE} is {name!r}. Use 'auto', 'always' or 'never'.")
    return name


def if_repaid(
    compiled: Callable[[], Any], accounts: Sequence[Account], elements: int, job: int = 0
) -> Any:
    """What `compiled` returns, or NotImplemented if NumPy should serve this call.

    The call has so many `elements`, and may be one part of a `job` of more. `compiled` may be
    stopped at any kernel, so it changes no state before it has called them all.
    """
    job = max(job, elements)
    at_stake = sum(each.forgone + each.gain.seconds(job) for each in accounts)
    repays_compiling = at_stake >= sum(each.gain.compile_seconds for each in accounts)
    if not _Loading.is_paid:
        cached = [each.gain for each in accounts if each.may_be_cached]
        ahead = sum(gain.seconds(job) for gain in cached)
        _Loading.is_paid = repays_compiling or _Loading.forgone + ahead >= _LOADING_SECONDS
    is_due = repays_compiling or all(each.forgone >= each.next_try for each in accounts)
    if _Loading.is_paid and is_due and numba_problem() is None:
        try:
            return _without_compiling(compiled)
        except NotCachedError:
            for each in accounts:
                each.next_try = each.forgone + _SECONDS_BETWEEN_TRIES
        if repays_compiling:
            for each in accounts:
                each.forgone = each.next_try = 0.0
            return compiled()
    add_forgone(accounts, elements, calls=1)
    return NotImplemented


def add_forgone(accounts: Sequence[Account], elements: int, calls: int) -> None:
    """For calls that NumPy served, with so many elements in all."""
    for each in accounts:
        seconds = each.gain.seconds(elements, calls)
        each.forgone += seconds
        if not _Loading.is_paid and each.may_be_cached:
            _Loading.forgone += seconds


def _without_compiling(compiled: Callable[[], Any]) -> Any:
    token = may_compile.set(False)
    try:
        return compiled()
    finally:
        may_compile.reset(token)


def import_kernels(name: str) -> ModuleType:
    """Numba or a module of kernels, on record in case another thread forks meanwhile."""
    _Loading.importing.append(name)
    try:
        return importlib.import_module(name)
    finally:
        _Loading.importing.remove(name)


@functools.cache
def numba_problem() -> str | None:
    """Why the compiled CPU kernels cannot be used, if they cannot."""
    if _Loading.was_cut_off:
        return "this process was forked while another thread was loading or compiling a kernel"
    try:
        numba = import_kernels("numba")
    except ImportError as error:  # also when Numba refuses this version of NumPy
        return str(error)
    return "NUMBA_DISABLE_JIT is set" if numba.config.DISABLE_JIT else None


def _is_compiling() -> bool:
    """Whether another thread holds Numba's lock, for our kernels or for the program's own."""
    if (module := sys.modules.get("numba.core.compiler_lock")) is None:
        return False
    lock = module.global_compiler_lock._lock
    if is_free := lock.acquire(blocking=False):
        lock.release()
    return not is_free


def _after_fork() -> None:
    """The child has no thread to finish an import or a compile, so NumPy must serve it."""
    if _Loading.importing or _is_compiling():
        _Loading.was_cut_off = True
        numba_problem.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
