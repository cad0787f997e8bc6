"""A task graph under construction, and the two ways in which tasks pass on what they found."""

import functools
import itertools
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from gpumetrics._arrays.setting import requested_device, use_device

Key: TypeAlias = Any  # names a task's result

_TREE_FAN = 8
_EXCHANGE_FAN = 64


class Graph:
    """A task must not change its inputs: Dask may run it again after a worker is lost."""

    def __init__(self, sources: Sequence[Any]) -> None:
        """`sources` are Dask's delayed values, whose keys the tasks may name."""
        self._sources, self._token = sources, uuid.uuid4().hex
        self._device = requested_device()
        self._tasks: dict[Key, Any] = {}

    def add(self, title: str, function: Callable[..., Any], *inputs: Key, **options: Any) -> Key:
        """`function` of the inputs' results. The options are plain values."""
        key = f"{title}-{self._token}", len(self._tasks)
        call = functools.partial(_run, self._device, functools.partial(function, **options))
        self._tasks[key] = (call, *inputs)
        return key

    def tree(self, title: str, merge: Callable[[Any, Any], Any], parts: Sequence[Key]) -> Key:
        """All parts merged in order."""
        while len(parts) > 1:
            runs = _runs(parts, _TREE_FAN)
            parts = [self.add(title, _fold, *run, merge=merge) for run in runs]
        return parts[0]

    def exchange(self, holders: Sequence[Key], bounds: Sequence[int], join: Any) -> list[Key]:
        """Bring each cell's pieces together. A holder lists one piece per cell, or is None.

        Result i lists `join(pieces)` for the cells from `bounds[i]` up to `bounds[i + 1]`. Many
        holders and results meet in stages, so the tasks do not grow with their product.
        """
        n_results = len(bounds) - 1
        step, results = -(-n_results // _EXCHANGE_FAN), []
        for first in range(0, n_results, step):
            own = bounds[first : first + step + 1]
            cells = slice(own[0], own[-1])
            pieces = [self.add("select", _select, holder, cells=cells) for holder in holders]
            runs = _runs(pieces, len(pieces) if len(own) == 2 else _EXCHANGE_FAN)
            joined = [self.add("join", _join_cells, *run, join=join) for run in runs]
            inner = [bound - own[0] for bound in own]
            results += joined if len(own) == 2 else self.exchange(joined, inner, join)
        return results

    def compute(self, key: Key) -> Any:
        """On the scheduler that Dask would use for the collections."""
        from dask import annotate
        from dask.delayed import Delayed
        from dask.highlevelgraph import HighLevelGraph

        with annotate(priority=_priority):
            graph = HighLevelGraph.from_collections(self._token, self._tasks, self._sources)
        return Delayed(key, graph, layer=self._token).compute()


def _priority(key: Key) -> int:
    """A holder is cut up at once. Left for later, it would be read from disk for every piece."""
    return int(key[0].startswith("select"))


def _run(device: str, function: Callable[..., Any], *inputs: Any) -> Any:
    """The caller's `use_device` holds on the workers; without one, their own default does."""
    if device == "input":
        return function(*inputs)
    with use_device(device):
        return function(*inputs)


def _runs(keys: Sequence[Key], length: int) -> list[Sequence[Key]]:
    bounds = [*range(0, len(keys), length), len(keys)]
    return [keys[start:stop] for start, stop in itertools.pairwise(bounds)]


def _fold(*parts: Any, merge: Callable[[Any, Any], Any]) -> Any:
    return functools.reduce(merge, parts)


def _select(holder: list[Any] | None, cells: slice) -> list[Any] | None:
    return holder and holder[cells]


def _join_cells(*holders: list[Any] | None, join: Callable[[Sequence[Any]], Any]) -> list[Any]:
    return [join(pieces) for pieces in zip(*filter(None, holders), strict=True)]
