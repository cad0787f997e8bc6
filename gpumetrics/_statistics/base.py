"""The contract of a statistic."""

import abc
import dataclasses
import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record
from gpumetrics._state.steps import Step, Write, commit

Summary = TypeVar("Summary")
NO_WEIGHT = "sample_weight is all zeros, so no sample counts."

# The Record of a statistic's `state_type`: all that is known of the data so far. Its stored names,
# dtypes and shapes are part of the checkpoint format.
State: TypeAlias = Any


class DaskForm(enum.Enum):
    MERGED = "merged in a tree"
    SCORE_RANGES = "split by score range"


class OneLabelRows(NamedTuple):
    """The number of rows of multilabel data, if each has exactly one true label; else 0."""

    rows: int
    is_sure: bool = True  # else the state shows only that there are as many labels as rows


class Bound(NamedTuple):
    """A state, and the step that adds batches to it in place."""

    state: State
    step: Step

    def run(self, batch: Batch) -> State:
        commit(self.step(batch.samples))
        return self.state


class Added(NamedTuple):
    """A state that holds one more batch once the writes are made."""

    state: State
    writes: Sequence[Write] = ()


@dataclasses.dataclass(frozen=True)
class Statistic(abc.ABC, Generic[Summary]):
    """A configuration; the data is in a State.

    Metrics whose statistics are equal share a state. Fields hold plain Python values, and those
    that only `finish` reads are declared with `compare=False`.

    A statistic defines `bind`, `collect` or both. They get checked batches, which may have no rows.
    On an accelerator, once the classes are known, they neither wait for the device nor raise. No
    method changes a state that it is given: only committed writes do.

    With groups in the batch, every array of the summary gets a leading axis, one entry per group.
    """

    name: ClassVar[str]  # in checkpoints
    state_type: ClassVar[type[Record]]
    cost: ClassVar[float] = 1  # CPU operations per element, for use_device("auto")
    takes_sparse: ClassVar[bool] = False
    takes_bits: ClassVar[bool] = False  # class scores may be BFLOAT16_BITS, which `chunks` widens
    takes_any_shape: ClassVar[bool] = False  # it reads y_pred only from Samples.given
    reads_whole_rows: ClassVar[bool] = False  # it tells one image or sequence from the next
    reads_numbers: ClassVar[bool] = False  # regression: the last axis of the Samples holds outputs
    takes_empty: ClassVar[bool] = False  # a function call with no samples is not an error
    # A part of the data is read by every label of y_true (InputOptions.classes).
    needs_classes: ClassVar[bool] = False
    keeps_samples: ClassVar[bool] = False  # the state grows with the data, so Dask cannot merge it
    # Its summary follows from the table of label pairs: it is a Contingency, or is served by one.
    reads_label_pairs: ClassVar[bool] = False
    keeps_ranking: ClassVar[bool] = False  # it has `wanted`, and a `table` that can be sorted once
    ranks_queries: ClassVar[bool] = False  # it reads `query=`, and else matrices of any width

    @property
    def key(self) -> str:
        compared = (field.name for field in dataclasses.fields(self) if field.compare)
        return f"{self.name}({', '.join(f'{name}={getattr(self, name)!r}' for name in compared)})"

    @property
    def reads_gains(self) -> bool:
        """Whether a fraction in y_true is a degree of relevance, and so no soft target."""
        return self.ranks_queries

    @property
    def dask_form(self) -> DaskForm | None:
        """None if one process would have to hold every sample."""
        return None if self.keeps_samples else DaskForm.MERGED

    @property
    def summed_losses(self) -> "Statistic[Any] | None":
        """For a regression metric that adds up a loss per row: the statistic of that sum."""
        return None

    @property
    def row_sum_axis(self) -> int | None:
        """If the state is a sum over the rows: the axis of the groups in its arrays.

        A resample's state is then a weighted sum of the rows' own.
        """
        return None

    def as_addends(self, of_rows: State, whole: State) -> State:
        """The state with a group per row, made ready for such sums."""
        return of_rows

    def from_sums(self, sums: State, whole: State) -> State:
        """The state that such sums stand for. Both arguments are on the host."""
        return sums

    def for_options(self, options: InputOptions) -> "Statistic[Summary]":
        """The statistic that serves under an Accumulator's options; raises if none can."""
        return self

    def among(self, others: "Iterable[Statistic[Any]]") -> "Statistic[Summary]":
        """One with this one's summary, widened so that its kin among the others can share it."""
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

    def bind(self, batch: Batch, faults: Faults, state: State | None) -> Bound | None:
        """Settle how batches like this one are added; None if that depends on their values.

        The state is the one given wherever that can take them, since a captured CUDA graph keeps
        its addresses. The step keeps no reference to this batch.
        """
        return None

    def collect(self, batch: Batch, faults: Faults) -> State:
        """The state of one batch. If the batch is streamed, it holds no view of it."""
        bound = self.bind(batch, faults, None)
        assert bound, f"{self.name} must define collect"
        return bound.run(batch)

    def add(self, batch: Batch, faults: Faults, state: State | None) -> Added:
        """Add a batch that `bind` declines."""
        part = self.collect(batch, faults)
        return Added(part if state is None else self.merge(state, part))

    def merge(self, state: State, other: State) -> State:
        """Both states' data, on one device, to be kept in place of `state`."""
        theirs = other.arrays()
        return state.replace(
            **{field: own + theirs[field] for field, own in state.arrays().items()}
        )

    def merge_cost(self, state: State) -> int:
        """In elements, for a state that grows with the labels: small ones are merged first."""
        return 0

    def one_label_rows(self, state: State, width: int) -> OneLabelRows | None:
        """Of a multilabel state without groups; None if the state cannot show it."""
        return None

    def restore(self, arrays: Mapping[str, Any]) -> State:
        """The state that `to_stored` was called on."""
        return self.state_type.from_stored(arrays)

    @abc.abstractmethod
    def finish(self, state: State, layout: Layout, options: InputOptions) -> Summary:
        """What the formulas read, on the host unless it is as long as the data."""
