"""The data of an Accumulator's last updates."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from gpumetrics._arrays.context import DeviceContext, StreamTrail
from gpumetrics._state.steps import commit
from gpumetrics._statistics.base import State, Statistic
from gpumetrics._streaming.store import Store


class Window(Store):
    """Reads each batch as a Store does, and then sets its states aside as a Store of their own.

    Nothing is ever subtracted, so an update leaves no trace, not even a NaN, once it is out.
    """

    accumulates = False

    def __init__(self, statistics: Mapping[str, Statistic[Any]], length: int) -> None:
        super().__init__(statistics)
        self._length, self._closed = length, 0  # the number of updates that were set aside
        self._updates: collections.deque[Store] = collections.deque(maxlen=length)
        # Sums of updates by their first's number and their count, a power of two that divides it.
        self._blocks: dict[tuple[int, int], Store] = {}

    def empty(self) -> Self:
        return type(self)(self.ungrouped, self._length)

    def close_update(self) -> None:
        """Set the latest batch aside, if it counted. This never waits for a device."""
        if self.batches == self._closed:
            return
        update, trail, faults = Store.__new__(Store), StreamTrail(), self._no_faults()
        vars(update).update({name: vars(self)[name] for name in _OF_A_STORE}, bindings={})
        trail.move_to(self.context)
        for key, each in faults.items():
            each.advice = self.device_faults[key].advice
        emptied = {"stacks": {}, "known_faults": {}, "device_faults": faults, "trail": trail}
        self._append(update, **emptied, _closed=self.batches)

    def _append(self, update: Store, **changes: Any) -> None:
        commit([(self._updates.append, update), (vars(self).update, changes)])

    def add_update(self, update: Store) -> None:
        self.close_update()
        kind = self.require_kind(update.kind, "This batch") if update.kind else self.kind
        count = self.batches + 1
        self._append(update, kind=kind, like=update.like, batches=count, _closed=count)

    def whole(self) -> Store:
        """In O(log length) merges a call, since most blocks are those of the last one."""
        self.close_update()
        first, blocks = self._closed - len(self._updates), {}
        for start, count in _aligned_blocks(first, self._closed):
            parts = self._parts(start, count, first)
            blocks[start, count] = parts[0] if len(parts) == 1 else self._sum(parts)
        self._blocks, parts = blocks, list(blocks.values())
        whole = parts[0] if len(parts) == 1 else self._sum(parts)
        whole.like, whole.kind = self.like, self.kind if whole.stacks else None
        return whole

    def _parts(self, start: int, count: int, first: int) -> list[Store]:
        if count == 1:
            return [self._updates[start - first]]
        if (start, count) in self._blocks:
            return [self._blocks[start, count]]
        half = count // 2
        return self._parts(start, half, first) + self._parts(start + half, half, first)

    def _sum(self, parts: Iterable[Store]) -> Store:
        total = Store(self.ungrouped)
        total.merge(*parts)
        return total

    def merge(self, *others: Store) -> None:
        """Update by update from the latest, as the ranks of one run have them."""
        for other in others:
            assert isinstance(other, Window)
            kind = (
                self.require_kind(other.kind, "The other accumulator") if other.kind else self.kind
            )
            self.close_update()
            other.close_update()
            pairs = itertools.zip_longest(reversed(self._updates), reversed(other._updates))
            sums = [self._sum(filter(None, pair)) for pair in pairs]
            count = max(self.batches, other.batches)
            vars(self).update(
                _updates=collections.deque(reversed(sums), maxlen=self._length),
                _blocks={},
                _closed=count,
                batches=count,
                kind=kind,
                like=other.like if self.like is None else self.like,
            )

    def contents(self, convert: Callable[[State], Any]) -> dict[str, Any]:
        """The states' keys begin with the number of their update."""
        self.close_update()
        updates = [update.contents(convert) for update in self._updates]
        states = {
            f"{index}/{key}": state
            for index, update in enumerate(updates)
            for key, state in update.pop("states").items()
        }
        return super().contents(convert) | {"updates": updates, "states": states}

    def holding(self, contents: Mapping[str, Any], context: DeviceContext) -> Self:
        window, blank = super().holding({**contents, "states": {}}, context), Store(self.ungrouped)
        window._closed = window.batches
        for index, update in enumerate(contents["updates"]):
            keys = self.ungrouped if update["kind"] else ()
            states = {key: contents["states"].get(f"{index}/{key}") for key in keys}
            states = {key: arrays for key, arrays in states.items() if arrays is not None}
            window._updates.append(blank.holding({**update, "states": states}, context))
        return window


_OF_A_STORE = tuple(vars(Store({})))


def _aligned_blocks(start: int, stop: int) -> Iterator[tuple[int, int]]:
    while start < stop:
        count = 1 << (stop - start).bit_length() - 1
        count = min(count, start & -start or count)
        yield start, count
        start += count
