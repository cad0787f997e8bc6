"""The package's own worker threads, for NumPy and Numba code that releases the GIL."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from gpumetrics._arrays.libraries import Array, is_host_array

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")
R = TypeVar("R")


def worker_count() -> int:
    """The usable cores, capped by OMP_NUM_THREADS, which joblib, torchrun and Dask set."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(limit)) if limit.isdigit() else cores or 1)


def split(length: int, *, at_least: int) -> list[slice]:
    """One run of `range(length)` per worker, but none shorter than `at_least`."""
    if length < 2 * at_least:
        return [slice(0, length)]
    parts = min(worker_count(), length // at_least)
    return [slice(length * i // parts, length * (i + 1) // parts) for i in range(parts)]


def even_slices(length: int, at_most: int) -> list[slice]:
    parts = -(-length // max(1, at_most))
    return [slice(length * i // parts, length * (i + 1) // parts) for i in range(parts)]


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` of each item, in order. An error or Ctrl-C drops the items not yet begun.

    The caller works too and never waits for a helper to start, so calls may nest.
    """
    pending = list(items)
    if len(pending) < 2 or (workers := min(worker_count(), len(pending))) < 2:
        return [function(item) for item in pending]
    results: list[Any] = [None] * len(pending)
    tickets = iter(range(len(pending)))
    failed = threading.Event()

    def work() -> None:
        try:
            while not failed.is_set() and (index := next(tickets, None)) is not None:
                results[index] = function(pending[index])
        except BaseException:
            failed.set()
            raise

    helpers = []
    with contextlib.suppress(RuntimeError):  # once the interpreter exits, the caller works alone
        for _ in range(workers - 1):
            helpers.append(_pool().submit(work))
    try:
        work()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return results


def map_parts(data: Array, function: Callable[[T], R], parts: Iterable[T]) -> list[R]:
    """`parallel_map` for data on the host. A device's work stays on this thread and its stream."""
    return parallel_map(function, parts) if is_host_array(data) else list(map(function, parts))


@functools.cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="gpumetrics")


class _BlasLimit:
    """BLAS's thread count is process-wide, and only the thread that lowered it can restore it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.restore = contextlib.ExitStack()


_blas = _BlasLimit()


@functools.cache
def _thread_pools() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """One BLAS thread per worker, so that our threads do not oversubscribe the cores."""
    limit = _blas
    if not limit.lock.acquire(blocking=False):
        yield
        return
    try:
        with limit.restore:
            limit.restore.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            yield
    finally:
        limit.lock.release()


def _reset_after_fork() -> None:
    """The child has none of the parent's threads, nor anyone to release what they held."""
    global _blas
    _pool.cache_clear()
    _blas.restore.close()
    _blas = _BlasLimit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
