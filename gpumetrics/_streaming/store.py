"""An Accumulator's data: the states, their device, and the bad values that were found."""

import contextlib
import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

from gpumetrics._arrays.context import HOST, DeviceContext, StreamTrail
from gpumetrics._arrays.download import Download
from gpumetrics._inputs.batch import Batch
from gpumetrics._inputs.labels import read_labels, unite_classes
from gpumetrics._state.faults import Faults
from gpumetrics._state.steps import Write
from gpumetrics._statistics.base import State, Statistic
from gpumetrics._statistics.classes import two_classes
from gpumetrics._statistics.groups import by_group
from gpumetrics._statistics.screening import faults_of_groups
from gpumetrics._streaming.data_kind import DataKind

# A statistic's data: usually one state. Where that grows with the labels, merging each batch into
# it would take quadratic time, so later data is kept in further states of falling size.
Stack: TypeAlias = tuple[State, ...]

_CHEAP_MERGE = 1 << 11  # elements
GROUPS = "groups"  # among the keys of the faults


class Store:
    """The states of a Plan's statistics, by key.

    Several attributes change together in one call of `vars(self).update`, which no interrupt can
    divide.
    """

    # Whether each batch's state is added to the ones before it. In a window it stays apart.
    accumulates = True

    def __init__(self, statistics: Mapping[str, Statistic[Any]]) -> None:
        self.ungrouped = self.statistics = statistics
        self.stacks: dict[str, Stack] = {}
        self.kind: DataKind | None = None  # None until there is data
        self.like: Any = None  # an empty array beside the latest predictions
        self.batches = 0
        self.known_faults: dict[str, int] = {}  # a message, and the first batch that it applies to
        self.device_faults = self._no_faults()
        self.bindings: dict[Hashable, Any] = {}  # by signature; only valid for these states
        self.context, self.trail = HOST, StreamTrail()

    def _no_faults(self) -> dict[str, Faults]:
        return {key: Faults() for key in self.statistics} | {GROUPS: faults_of_groups()}

    def empty(self) -> Self:
        return type(self)(self.ungrouped)

    def whole(self) -> "Store":
        """The one whose states the results come from."""
        return self

    def prepare_for(self, kind: DataKind | None) -> None:
        """The first data settles whether the states are per group."""
        if kind and not self.stacks:
            each = self.ungrouped
            self.statistics = {key: by_group(each[key]) for key in each} if kind.groups else each

    @property
    def awaits_negative(self) -> bool:
        """Whether only `pos_label` has occurred. The states then list a made-up negative label."""
        return bool(self.kind and self.kind.pair and self.kind.pair[0] is None)

    def require_kind(self, kind: DataKind, whose: str) -> DataKind:
        """Returns the kind of all the data, once that with `kind` is added."""
        return self._joined(self.kind, kind, whose)

    def _joined(self, ours: DataKind | None, kind: DataKind, whose: str) -> DataKind:
        if ours is None or ours is kind:
            return kind
        any_width = all(each.takes.queries for each in self.statistics.values())
        return ours.joined(kind, whose, any_width=any_width)

    @contextlib.contextmanager
    def entered(self) -> Iterator[DeviceContext]:
        """The states' device, on the stream that is current now."""
        with self.context.now() as context:
            self.move_to(context)
            yield context

    def move_to(self, context: DeviceContext) -> None:
        """Call inside `context`. On the same device, this only orders the streams."""
        if context is self.context:
            return
        if context.name == self.context.name:
            self.trail.move_to(context)
            self.context = context
            return
        with self.entered():
            known_faults, states = self.faults(), self.states()
        self.trail.move_to(context)
        vars(self).update(
            stacks={key: (state.map(context.take),) for key, state in states.items()},
            known_faults=known_faults,
            device_faults=self._no_faults(),
            bindings={},
            context=context,
        )

    def states(self) -> dict[str, State]:
        """Each stack as one state. Call inside the store's context."""
        for key, stack in list(self.stacks.items()):
            if len(stack) > 1:
                self.stacks[key] = (functools.reduce(self.statistics[key].merge, stack),)
                self.trail.settle()
        return {key: self._named(key, stack[0], self.kind) for key, stack in self.stacks.items()}

    def named_stacks(self, kind: DataKind | None) -> dict[str, Stack]:
        """The stacks, ready to be merged with data of this kind."""
        return {
            key: tuple(self._named(key, state, kind) for state in stack)
            for key, stack in self.stacks.items()
        }

    def _named(self, key: str, state: State, kind: DataKind | None) -> State:
        """With the negative label, which may have first occurred after the state was made."""
        if not (kind and kind.pair and self.statistics[key].takes.class_scores and state.labels()):
            return state
        return state.replace(classes=read_labels(two_classes(*kind.pair)))

    def merging(self, keys: Sequence[str], parts: Iterable[Batch]) -> Write:
        """The default step: collect a batch, which may come in parts, and merge it in one write."""
        states: dict[str, State] = {}
        for part in parts:
            for key in keys:
                statistic = self.statistics[key]
                state = statistic.collect(part, self.device_faults[key])
                states[key] = statistic.merge(states[key], state) if key in states else state
        stacks = {
            key: _pushed(self.statistics[key], self.stacks.get(key, ()), state)
            for key, state in states.items()
        }
        return self.stacks.update, stacks

    def merge(self, *others: "Store") -> None:
        """Add their data, and leave them as they are."""
        kind, like, faults, context = self.kind, self.like, self.known_faults, self.context
        for other in others:
            if other.kind:
                context = context if kind else other.context
                kind = self._joined(kind, other.kind, "The other accumulator")
            like = other.like if like is None else like
        self.prepare_for(kind)
        with context.now() as context:
            self.move_to(context)
            stacks = self.named_stacks(kind)
            for other in others:
                their_faults, theirs = other._taken_to(context)
                faults = their_faults | faults
                for key, state in theirs.items():
                    stack, state = stacks.get(key, ()), self._named(key, state, kind)
                    *earlier, top = _pushed(self.statistics[key], stack, state)
                    stacks[key] = (*earlier, top.copy() if top is state else top)
            context.wait()  # the others may go on adding to their states, on any stream
            vars(self).update(
                stacks=stacks,
                kind=kind,
                like=like,
                batches=self.batches + sum(other.batches for other in others),
                known_faults=faults,
                bindings={},
            )
            self.trail.settle()

    def _taken_to(self, context: DeviceContext) -> tuple[dict[str, int], dict[str, State]]:
        """The faults, and the states for use at `context`."""
        if context.is_host and self.context.is_host:
            return self.known_faults, self.states()
        with self.entered():
            faults, states = self.faults(), self.states()
        self.trail.move_to(context)
        if context.name == self.context.name:
            return faults, states
        return faults, {key: state.map(context.take) for key, state in states.items()}

    def add_update(self, update: "Store") -> None:
        """`merge` one that holds a single update, and will not change."""
        self.merge(update)

    def fetched(self) -> tuple[dict[str, int], dict[str, State]]:
        """The faults and the states, in one wait. Those that are read on the host are copied."""
        with self.entered():
            states, download = self.states(), Download()
            coming = {
                key: state.map(download.add)
                for key, state in states.items()
                if not self.context.is_host and state.is_read_on_host()
            }
            faults = self.faults(download)
            return faults, states | {key: state.map(operator.call) for key, state in coming.items()}

    def faults(self, download: Download | None = None) -> dict[str, int]:
        """Every fault that did not raise at once. Call inside the context; waits for the device."""
        found, download = dict(self.known_faults), download or Download()
        noted = (each for each in self.device_faults.values() if each.first_batches is not None)
        queued = [(faults, faults.coming(download)) for faults in noted]
        for faults, coming in queued:  # the first of which downloads all
            for fault, batch in coming().items():
                message = str(faults.error(fault))
                found[message] = min(batch, found.get(message, batch))
        return found

    def faultless_states(self) -> dict[str, State]:
        """As `fetched` gives them, for data that came as one batch. A fault is raised."""
        faults, states = self.fetched()
        for message in faults:
            raise ValueError(message)
        return states

    def contents(self, convert: Callable[[State], Any]) -> dict[str, Any]:
        """All that is to be stored or sent, in plain values but for the converted states."""
        with self.entered():
            return (self.kind.to_stored() if self.kind else {"kind": None}) | {
                "batches": self.batches,
                "faults": self.faults(),
                "states": {key: convert(state) for key, state in self.states().items()},
            }

    def holding(self, contents: Mapping[str, Any], context: DeviceContext) -> Self:
        """A new one, from `contents` whose states are arrays by their stored names.

        Call inside `context`.
        """
        store = self.empty()
        store.move_to(context)
        if contents["kind"] is not None:
            store.kind = DataKind.from_stored(contents)
        store.prepare_for(store.kind)
        store.batches, store.known_faults = contents["batches"], dict(contents["faults"])
        for key, arrays in contents["states"].items():
            store.stacks[key] = (store.statistics[key].restore(arrays).map(context.take),)
        return store


def _pushed(statistic: Statistic[Any], stack: Stack, state: State) -> Stack:
    """With the state on top, merged with those of like size."""
    cost = statistic.merge_cost
    while stack and cost(stack[-1]) <= max(2 * cost(state), _CHEAP_MERGE):
        stack, state = stack[:-1], statistic.merge(stack[-1], state)
    if stack:  # labels of another type are refused now, and not by a later merge
        for field, labels in stack[0].labels().items():
            unite_classes(labels[:1], state.labels()[field][:1])
    return (*stack, state)
