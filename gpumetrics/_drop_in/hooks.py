"""Hooks into the import system and into what is sent to worker processes.

Each is undone by a callback on an ExitStack. A generator's `finally` would also run when the
interpreter collects it at exit, after the import system is gone.
"""

import importlib.util
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class OnUnpickle:
    """Is unpickled as `function(*args)`."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...] = ()) -> None:
        self._call = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def replace(changes: ExitStack, owner: object, name: str, value: object) -> Any:
    """Returns the attribute's own value, which is back once `changes` closes."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    changes.callback(setattr, owner, name, original)
    return original


def once_imported(changes: ExitStack, name: str, then: Callable[[ModuleType], object]) -> None:
    """Call `then` with the module: now if it is loaded, else as soon as the program imports it."""
    if sys.modules.get(name):
        then(importlib.import_module(name))  # waits for a thread that is still loading it
    else:
        sys.meta_path.insert(0, watcher := _Watcher(name, then))
        changes.callback(watcher.remove)


class _Watcher:
    def __init__(self, name: str, then: Callable[[ModuleType], object]) -> None:
        self._name, self._then, self._is_searching = name, then, False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        with ExitStack() as search:
            replace(search, self, "_is_searching", True)
            spec = importlib.util.find_spec(name)
        if spec:
            spec.loader = _Loader(spec.loader, self._then)  # type: ignore[assignment]
        return spec

    def remove(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]


class _Loader:
    def __init__(self, loader: Any, then: Callable[[ModuleType], object]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)
