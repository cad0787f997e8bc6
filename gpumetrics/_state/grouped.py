"""The state of a statistic for each of some labelled groups."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, namespace, to_numpy
from gpumetrics._arrays.scatter import take_or_zero
from gpumetrics._state.records import Record
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import GroupKeys


@dataclasses.dataclass(eq=False)
class GroupStates(Record):
    """Stands for its states: one that holds all the groups, or one for each."""

    keys: GroupKeys
    states: tuple[Any, ...]

    def labels(self) -> dict[str, HostArray]:
        return dict(self.states[0].labels()) if self.states else {}

    def is_read_on_host(self) -> bool:
        return all(state.is_read_on_host() for state in self.states)

    def replace(self, **fields: Any) -> Self:
        return self._each(lambda state: state.replace(**fields))

    def map(self, function: Callable[[Array], Array]) -> Self:
        return self._each(lambda state: state.map(function))

    def copy(self) -> Self:
        return self._each(lambda state: state.copy())

    def _each(self, function: Callable[[Any], Any]) -> Self:
        return dataclasses.replace(self, states=tuple(map(function, self.states)))


def moved(state: Any, places: HostArray, n_groups: int) -> Any:
    """With its groups at these places among `n_groups`. The others are empty."""
    is_in_place = bool((places == np.arange(len(places))).all())
    fields: dict[str, Any] = {}
    if not (is_in_place and len(places) == n_groups):
        sources = np.full(n_groups, -1)
        sources[places] = np.arange(len(places))
        fields = _tables(state, lambda table: take_or_zero(table, sources, state.group_axis))
    if not _lists_groups(state):
        return state.replace(**fields) if fields else state
    if not is_in_place:
        new = copy_beside(places, state.groups.block)
        fields["groups"] = state.groups.map(functools.partial(namespace(new).take, new))
    return state.replace(**fields, n_groups=n_groups)


def pooled(state: Any, n_groups: int, merge: Callable[[Any, Any], Any]) -> Any:
    """The state that all the groups' data would have given without groups."""
    axis = state.group_axis
    if _lists_groups(state):
        sums = _tables(state, lambda table: namespace(table).sum(table, axis=axis))
        return state.replace(**sums, groups=None, n_groups=0)

    def part(whole: Any, groups: slice | int) -> Any:
        return whole.map(lambda table: table[(*[slice(None)] * axis, groups, ...)])

    odd_ones = []
    while half := n_groups // 2:  # so that a statistic's own `merge` does, in few calls
        odd_ones += [part(state, n_groups - 1)] if n_groups % 2 else []
        state = merge(part(state, slice(0, half)), part(state, slice(half, 2 * half)))
        n_groups = half
    return functools.reduce(merge, odd_ones, part(state, 0))


def each_group(state: Any) -> Iterator[Any]:
    """Of a state that lists each row's group."""
    groups, state = to_numpy(state.groups.joined()), state.replace(groups=None)
    ends = np.bincount(groups, minlength=state.n_groups).cumsum()
    for rows in np.split(np.argsort(groups, kind="stable"), ends[:-1]):
        columns = {field: _taken(column, rows) for field, column in state.arrays().items()}
        yield state.replace(**columns, n_groups=0)


def _taken(column: Rows, rows: HostArray) -> Rows:
    chunks, start = [], 0
    for chunk in column.chunks():
        own = rows[slice(*np.searchsorted(rows, [start, start + chunk.shape[0]]))] - start
        chunks.append(namespace(chunk).take(chunk, copy_beside(own, chunk), axis=0))
        start += chunk.shape[0]
    return Rows.of(*chunks)


def _lists_groups(state: Any) -> bool:
    return getattr(state, "groups", None) is not None


def _tables(state: Any, function: Callable[[Array], Array]) -> dict[str, Array]:
    """`function` of each array that has an axis of groups."""
    arrays = state.arrays().items()
    return {field: function(each) for field, each in arrays if not isinstance(each, Rows)}
