"""The contract of a statistic."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._arrays.placement import Place
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.core.faults import Faults

Summary = TypeVar("Summary")
Adder: TypeAlias = Callable[[HostArray, HostArray], object]

# Named arrays on one device, all that is known of the data so far. A list of arrays stands for
# their concatenation along the first axis. Keys that end in "classes" hold labels, and stay on the
# host. Names, dtypes and shapes are stored in checkpoints, so they are part of the format.
State: TypeAlias = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Statistic(abc.ABC, Generic[Summary]):
    """A configuration; the data is in a State.

    Metrics whose statistics are equal share a state. Fields hold plain Python values, and those
    that only `finish` reads are declared with `compare=False`.

    With groups in the batch, every array of the summary gets a leading axis, one entry per group.
    """

    name: ClassVar[str]  # in checkpoints
    cost: ClassVar[float] = 1  # CPU operations per element, for use_device("auto")
    takes_sparse: ClassVar[bool] = False
    takes_empty: ClassVar[bool] = False  # a function call with no samples is not an error
    # A part of the data is read by every label of y_true (InputOptions.classes).
    needs_classes: ClassVar[bool] = False
    # `collect` finds every fault before it adds anything, so it may be given `into` on the host.
    adds_in_place: ClassVar[bool] = False
    keeps_samples: ClassVar[bool] = False  # the state grows with the data, so Dask cannot merge it

    @property
    def key(self) -> str:
        compared = (field.name for field in dataclasses.fields(self) if field.compare)
        return f"{self.name}({', '.join(f'{name}={getattr(self, name)!r}' for name in compared)})"

    def for_options(self, options: InputOptions) -> "Statistic[Summary]":
        """The statistic that serves under an Accumulator's options; raises if none can."""
        return self

    def served_by(self, other: "Statistic[Any]") -> "Statistic[Summary] | None":
        """A statistic with `other`'s state and this one's summary, if that state holds enough."""
        return None

    def bounding(self) -> "tuple[Statistic[Summary], ...]":
        """For an approximation: variants through which a formula gives its extreme values."""
        return ()

    @abc.abstractmethod
    def check(self, batch: Batch) -> None:
        """Refuse a layout or a type of label. Looks at no values and no number of rows."""

    @abc.abstractmethod
    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        """The state of a checked batch, which may have no rows, added to `into` if that is given.

        `into` is given on an accelerator. There, once the classes are known, this neither
        waits for the device nor raises, and adds to a fixed-size state in place, as CUDA graphs
        need. The state holds no view of the batch.
        """

    def small_batch_adder(self, batch: Batch, state: State) -> Adder | None:
        """A quicker way, if there is one, to add host batches like this one to the state in place.

        It gets (N,) true values and their predictions, a chunk's worth at most and with no weights
        or mask, and either adds all of them or raises.
        """
        return None

    def merge(self, state: State, other: State) -> State:
        """Both states' data, on one device. May reuse `state`; never changes `other`."""
        return {name: array + other[name] for name, array in state.items()}

    @abc.abstractmethod
    def finish(self, state: State, layout: Layout, options: InputOptions) -> Summary:
        """What the formulas read, on the host unless it is as long as the data.

        Leaves the state as it is.
        """


def move_state(state: State, place: Place) -> State:
    """The state at another place, sharing memory with it where nothing had to move."""

    def move(name: str, value: Any) -> Any:
        if name.endswith("classes"):
            return value
        return (
            [place.take(part) for part in value] if isinstance(value, list) else place.take(value)
        )

    return {name: move(name, value) for name, value in state.items()}
