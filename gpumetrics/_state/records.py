"""The typed records that kernels add to, and that statistics keep as their states."""

import dataclasses
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, is_immutable, namespace
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, Write

_NAMES: dict[tuple[type, bool], list[tuple[str, str]]] = {}


def stored(name: str, *, labels: bool = False) -> Any:
    """A field that checkpoints know by `name`: an array, Rows, or None while it is not needed.

    An array of `labels` stays on the host. All others are on one device.
    """
    return dataclasses.field(default=None, metadata={"name": name, "labels": labels})


@dataclasses.dataclass(eq=False)
class Record:
    # With groups: their axis in each array. A record with Rows has a column `groups` for those.
    group_axis: ClassVar[int] = 0

    def arrays(self) -> dict[str, Any]:
        """The arrays and Rows on the device, by field."""
        names, values = _stored_names(self.__class__, False), vars(self)
        return {field: values[field] for _, field in names if values[field] is not None}

    def labels(self) -> dict[str, HostArray]:
        return {field: value for field, _, value in self._fields(labels=True)}

    def is_read_on_host(self) -> bool:
        """Whether its summary is made from a host copy of all its arrays."""
        return not any(isinstance(value, Rows) for value in self.arrays().values())

    def replace(self, **fields: Any) -> Self:
        return type(self)(**vars(self) | fields)

    def map(self, function: Callable[[Array], Array]) -> Self:
        """With `function` of each array on the device."""
        return self.replace(
            **{
                field: value.map(function) if isinstance(value, Rows) else function(value)
                for field, value in self.arrays().items()
            }
        )

    def copy(self) -> Self:
        """One that can be added to without changing this one."""
        return self.replace(
            **{
                field: value.sealed() if isinstance(value, Rows) else _copy(value)
                for field, value in self.arrays().items()
            }
        )

    def to_stored(self) -> dict[str, Array | list[Array]]:
        """By stored name; a list stands for its concatenation along the first axis."""
        return {
            name: value.chunks() if isinstance(value, Rows) else value
            for labels in (False, True)
            for _, name, value in self._fields(labels=labels)
        }

    @classmethod
    def from_stored(cls, arrays: Mapping[str, Array | list[Array]]) -> Self:
        fields = dict(_stored_names(cls, False) + _stored_names(cls, True))
        return cls(
            **{
                fields[name]: Rows.of(*value) if isinstance(value, list) else value
                for name, value in arrays.items()
            }
        )

    def adding(self, field: str, part: Array) -> Write:
        """In place where the library can, because a captured CUDA graph keeps the address."""
        array = getattr(self, field)
        if type(array) is not np.ndarray and is_immutable(array):
            return setattr, self, field, array + part
        return operator.iadd, array, part

    def adder(self, totals_of: Callable[[Samples], "Record"]) -> Step:
        """The step that adds each batch's own totals to these, field by field and in place."""
        own = self.arrays()
        if any(map(is_immutable, own.values())):
            return lambda samples: [
                self.adding(*each) for each in totals_of(samples).arrays().items()
            ]

        def step(samples: Samples) -> list[Write]:
            parts = vars(totals_of(samples))
            return [
                (operator.iadd, own[each], parts[each]) for each in own if parts[each] is not None
            ]

        return step

    def appending(self, field: str, rows: Array) -> Write:
        return setattr, self, field, getattr(self, field).plus(rows)

    def _fields(self, *, labels: bool) -> Iterator[tuple[str, str, Any]]:
        for name, field in _stored_names(self.__class__, labels):
            if (value := getattr(self, field)) is not None:
                yield field, name, value


def _stored_names(record: type[Record], labels: bool) -> list[tuple[str, str]]:
    """Beside each, its field's name."""
    if (record, labels) not in _NAMES:
        fields = (
            each for each in dataclasses.fields(record) if each.metadata.get("labels") is labels
        )
        _NAMES[record, labels] = [(each.metadata["name"], each.name) for each in fields]
    return _NAMES[record, labels]


def _copy(array: Array) -> Array:
    return namespace(array).asarray(array, copy=True)
