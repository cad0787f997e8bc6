"""Putting the proxies where scikit-learn's functions are found, and taking them out again."""

import gc
import importlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from types import FunctionType, ModuleType
from typing import Any

from gpumetrics._drop_in.proxies import Proxy
from gpumetrics._exports import homes

# By the id of the original. Kept between patches, since programs hold on to them.
_PROXIES: dict[int, Proxy] = {}


def bind_proxies(changes: ExitStack, is_on: Callable[[], bool], *modules: str) -> None:
    """For the metrics of these modules: in every loaded module, until `changes` closes."""
    for home in map(importlib.import_module, modules):
        for name in (homes().keys() - {"cluster"}) & {*home.__all__}:
            if not isinstance(original := getattr(home, name), Proxy):
                proxy = Proxy(original, f"{home.__name__}:{name}", is_on)
                _PROXIES.setdefault(id(original), proxy)
    # The defining modules keep the originals: pickle looks there, and they call one another.
    definers = {each.__module__ for each in _PROXIES.values()}
    changes.callback(_rebind, {id(each): each.original for each in _PROXIES.values()})
    _rebind(_PROXIES, but=definers)


def bind_scorers(changes: ExitStack) -> None:
    scorer = importlib.import_module("sklearn.metrics._scorer")._BaseScorer
    scorer._score_func = property(_score_func, _set_score_func)
    changes.callback(delattr, scorer, "_score_func")


def _rebind(replacements: Mapping[int, object], but: Collection[str] = ()) -> None:
    for names in _namespaces(but):
        for name, value in names.copy().items():
            if id(value) in replacements:
                names[name] = replacements[id(value)]


def _namespaces(but: Collection[str]) -> Iterator[dict[str, Any]]:
    for module_name, module in sys.modules.copy().items():
        if module_name not in but and issubclass(type(module), ModuleType):
            yield object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module
    # In multiprocessing's workers `__main__` is a copy of the globals that its functions read.
    if sys.modules["__main__"].__name__ == "__mp_main__":
        functions = (each for each in gc.get_objects() if type(each) is FunctionType)
        scopes = {id(each.__globals__): each.__globals__ for each in functions}
        yield from (each for each in scopes.values() if each.get("__name__") == "__mp_main__")


def _score_func(scorer: object) -> Any:
    """A scorer stores the original, so it follows the patch whenever it was made."""
    function = vars(scorer)["_score_func"]
    return _PROXIES.get(id(function), function)


def _set_score_func(scorer: object, function: Any) -> None:
    vars(scorer)["_score_func"] = function.original if isinstance(function, Proxy) else function
