"""An Accumulator's data: the states, where they are, and what was wrong on the way."""

from typing import Any, NamedTuple

from gpumetrics._arrays.libraries import namespace
from gpumetrics._arrays.placement import HOST, Place
from gpumetrics._inputs.batch import Batch, Layout
from gpumetrics._inputs.labels import is_numeric
from gpumetrics._inputs.operands import Operand
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._statistics.base import State, Statistic, move_state
from gpumetrics._streaming.shortcut import Shortcut

Statistics = dict[str, Statistic[Any]]


class DataKind(NamedTuple):
    """What must be the same in all the data; checked first, so that no merge fails midway."""

    layout: Layout
    true: str  # "numbers", "strings" or "objects"
    pred: str

    @classmethod
    def of(cls, batch: Batch) -> "DataKind":
        return cls(batch.layout, _kind_of_values(batch.true), _kind_of_values(batch.pred))

    def __str__(self) -> str:
        form, width = self.layout
        shape = {
            "vector": "one prediction per sample",
            "classes": f"scores for {width} classes",
            "matrix": f"{width} columns of targets",
        }
        return f"{shape[form]}, with {self.true} in y_true and {self.pred} in y_pred"


def _kind_of_values(operand: Operand) -> str:
    if operand.vocabulary is None or is_numeric(operand.vocabulary):
        return "numbers"
    return "strings" if operand.vocabulary.dtype.kind == "U" else "objects"


class Store:
    def __init__(self) -> None:
        self.states: dict[str, State] = {}
        self.kind: DataKind | None = None  # None until there is data
        self.batches = 0
        self.place = HOST
        self.known_faults: dict[str, int] = {}  # a message, and the first batch that it applies to
        self.shortcut: Shortcut | None = None
        self._device_faults: dict[str, Faults] = {}

    def require_kind(self, kind: DataKind, whose: str) -> None:
        if self.kind is not None and kind != self.kind:
            raise ValueError(f"{whose} has {kind}, but the data so far had {self.kind}.")

    def move_to(self, place: Place) -> None:
        """Call inside `place`. On the same device, this only orders the streams."""
        earlier = self.place
        if place is earlier:
            return
        place.follow(earlier)
        if place.name != earlier.name:
            known_faults = self.faults()
            self.states = {key: move_state(state, place) for key, state in self.states.items()}
            self.known_faults, self._device_faults = known_faults, {}
        self.place = place

    def add(self, statistics: Statistics, batch: Batch) -> None:
        """Add a checked batch that is at this store's place."""
        self.shortcut = None
        if self.place.is_host:
            self._add_unless_bad(statistics, batch)
            return
        for key, statistic in statistics.items():
            faults = self._device_faults.setdefault(key, Faults())
            faults.batch = self.batches + 1
            self.states[key] = statistic.collect(batch, faults, self.states.get(key))

    def _add_unless_bad(self, statistics: Statistics, batch: Batch) -> None:
        """No state changes until every statistic has taken the batch, so only the last may add."""
        states, parts = self.states, {}
        last = None
        for key, statistic in statistics.items():
            if statistic.adds_in_place and last is None:
                last = key
            else:
                parts[key] = statistic.collect(batch, Faults())
        if last is not None:
            states[last] = statistics[last].collect(batch, Faults(), states.get(last))
        for key, part in parts.items():
            states[key] = statistics[key].merge(states[key], part) if key in states else part

    def merge(self, statistics: Statistics, other: "Store") -> None:
        if other.kind is not None:
            self.require_kind(other.kind, "The other accumulator")
        their_faults, self.shortcut = other.faults(), None
        with (other if self.kind is None else self).place.now() as place:
            self.move_to(place)
            place.follow(other.place)
            for key in filter(other.states.__contains__, statistics):
                theirs = other.states[key]
                if place.name != other.place.name:
                    theirs = move_state(theirs, place)
                part = _copied(theirs)
                ours = self.states.get(key)
                self.states[key] = part if ours is None else statistics[key].merge(ours, part)
            place.wait()  # the other may go on adding to its states, on any stream
        for message, batch in their_faults.items():
            self.known_faults.setdefault(message, batch)
        self.kind = self.kind or other.kind
        self.batches += other.batches

    def faults(self) -> dict[str, int]:
        """Every fault that did not raise at once. Waits for the device."""
        found = dict(self.known_faults)
        with self.place.now() as place:
            place.follow(self.place)
            for faults in self._device_faults.values():
                for fault, batch in faults.found().items():
                    message = str(faults.error(fault))
                    found[message] = min(batch, found.get(message, batch))
        return found

    def on_host(self) -> "Store":
        """The same data, sharing memory with this store if that is on the host too."""
        host = Store()
        host.kind, host.batches, host.known_faults = self.kind, self.batches, self.faults()
        with self.place.now() as place:
            place.follow(self.place)
            host.states = {key: move_state(state, HOST) for key, state in self.states.items()}
        return host


def _copied(state: State) -> State:
    """The arrays in a list are never written to, so those can be shared."""
    return {
        name: list(value) if isinstance(value, list) else namespace(value).asarray(value, copy=True)
        for name, value in state.items()
    }
