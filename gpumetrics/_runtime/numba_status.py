"""Whether Numba can be used in this process, which a fork can change."""

import functools
import importlib
import os
import sys
from types import ModuleType

_importing: list[str] = []  # the modules that some thread is importing
_forked_while_busy = False


def import_kernels(name: str) -> ModuleType:
    """Import Numba or a module of kernels, and note it in case another thread forks meanwhile."""
    _importing.append(name)
    try:
        return importlib.import_module(name)
    finally:
        _importing.remove(name)


@functools.cache
def numba_problem() -> str | None:
    """Why the compiled CPU kernels cannot be used, if they cannot. This imports Numba."""
    if _forked_while_busy:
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
    """The child has no thread to finish an import or a compile, so it must stay with NumPy."""
    global _forked_while_busy
    if _importing or _is_compiling():
        _forked_while_busy = True
        numba_problem.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
