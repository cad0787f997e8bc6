"""Whether the patch is on, here and in worker processes.

Nothing here loads NumPy or scikit-learn: a script may yet set the variables that they read.
"""

import contextlib
import functools
import threading
from collections.abc import Callable
from multiprocessing import spawn
from types import ModuleType
from typing import Any

from gpumetrics._drop_in.hooks import OnUnpickle, once_imported, replace
from gpumetrics._errors import import_optional
from gpumetrics._exports import public

_holds: set[object] = set()  # the patch is on while there is one, so blocks may nest or overlap
_changes: contextlib.ExitStack | None = None  # to other modules; they do nothing without a hold
_lock = threading.RLock()


@public
def patch_sklearn() -> contextlib.AbstractContextManager[None]:
    """Make scikit-learn, and all code that uses its metrics, call ours.

    The patch covers `sklearn.metrics`, scorers such as `scoring="f1"`, an estimator's `score`,
    and the modules that have imported a metric already. It holds for all threads, and for the
    workers of joblib and multiprocessing. Host input gives NumPy results, as in scikit-learn.

    Returns
    -------
    context manager
        The patch is on at once. Leaving a `with` block takes back this call, and no other.

    See Also
    --------
    unpatch_sklearn : Takes back every call.

    Examples
    --------
    >>> import gpumetrics, sklearn.metrics
    >>> with gpumetrics.patch_sklearn():
    ...     "patched by gpumetrics" in repr(sklearn.metrics.f1_score)
    True
    """
    import_optional("sklearn.metrics", needed_for="patch_sklearn", install="scikit-learn")
    return patch_on_import()


@public
def unpatch_sklearn() -> None:
    """Give scikit-learn its own metrics back, however often it was patched.

    Modules imported and scorers made under the patch go back too. Without a patch, nothing happens.

    See Also
    --------
    patch_sklearn : Puts ours in.

    Examples
    --------
    >>> import gpumetrics, sklearn.metrics
    >>> patch = gpumetrics.patch_sklearn()
    >>> gpumetrics.unpatch_sklearn()
    >>> "patched by gpumetrics" in repr(sklearn.metrics.f1_score)
    False
    """
    _release(*_holds)


def patch_on_import() -> contextlib.AbstractContextManager[None]:
    """`patch_sklearn`, but scikit-learn is left for the program to import."""
    with _lock:
        _install()
        _holds.add(hold := _Hold())
    return hold


class _Hold(contextlib.AbstractContextManager[None]):
    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        _release(self)

    def __repr__(self) -> str:  # a notebook shows it
        return "<the patch of scikit-learn by gpumetrics>"


def _is_on() -> bool:
    return bool(_holds)


def _release(*holds: object) -> None:
    global _changes
    with _lock:
        _holds.difference_update(holds)
        if _changes and not _holds:
            changes, _changes = _changes, None
            changes.close()


def _install() -> None:
    global _changes
    with _lock:
        if _changes is None:
            _changes = changes = contextlib.ExitStack()
            _reach_spawned_processes(changes)
            for name, change in (
                ("joblib", _reach_joblib_workers),
                ("sklearn.metrics", _bind),
                ("sklearn.manifold", _bind_manifold),
            ):
                once_imported(changes, name, functools.partial(change, changes))


def _bind(changes: contextlib.ExitStack, metrics: ModuleType) -> None:
    from gpumetrics._drop_in.bindings import bind_proxies, bind_scorers

    bind_scorers(changes)
    bind_proxies(changes, _is_on, "sklearn.metrics", "sklearn.metrics.cluster")


def _bind_manifold(changes: contextlib.ExitStack, manifold: ModuleType) -> None:
    from gpumetrics._drop_in.bindings import bind_proxies

    bind_proxies(changes, _is_on, "sklearn.manifold")


def _reach_spawned_processes(changes: contextlib.ExitStack) -> None:
    """Like a forked process, one spawned under the patch starts patched."""

    def preparation(name: str) -> dict[str, Any]:
        # The child unpickles this before it imports the main script.
        return original(name) | {"gpumetrics": OnUnpickle(patch_on_import) if _holds else None}

    original = replace(changes, spawn, "get_preparation_data", preparation)


def _reach_joblib_workers(changes: contextlib.ExitStack, joblib: ModuleType) -> None:
    """These are reused, so they are patched for each batch of tasks and not for life."""

    def reduce(batch: object) -> tuple[Any, ...]:
        if not _holds:
            return original(batch)
        return _patched_batch, (OnUnpickle(_install), OnUnpickle(*original(batch)))

    original = replace(changes, joblib.parallel.BatchedCalls, "__reduce__", reduce)


def _patched_batch(installed: None, batch: Callable[[], Any]) -> Callable[[], Any]:
    """`_install` has run by now, so the tasks unpickled to proxies. It stays for later batches."""

    def run() -> Any:
        _holds.add(hold := object())
        try:
            return batch()
        finally:
            _holds.discard(hold)

    return run
