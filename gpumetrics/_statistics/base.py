"""The contract of a statistic."""

import abc
import dataclasses
import enum
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

from gpumetrics._arrays.libraries import Array
from gpumetrics._inputs.batch import AS_FUNCTION, Batch, InputOptions, Layout
from gpumetrics._kernels.scores.reduction import RowRequest
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record
from gpumetrics._state.steps import Step

Summary = TypeVar("Summary")
NO_WEIGHT = "sample_weight is all zeros, so no sample counts."

# The Record of a statistic's `state_type`: all that is known of the data so far. Its stored names,
# dtypes and shapes are part of the checkpoint format.
State: TypeAlias = Any


class Takes(NamedTuple):
    """What a statistic takes, beyond dense labels or scores in at least one row."""

    numbers: bool = False  # regression: the last axis of the Samples holds outputs
    class_scores: bool = False  # a column per class, so every label of y_true must be known
    gains: bool = False  # a fraction in y_true is a degree of relevance, and no soft target
    queries: bool = False  # `query=`, and else matrices of any width
    whole_rows: bool = False  # it tells one image or sequence from the next
    any_shape: bool = False  # it reads y_pred only from Samples.given
    no_rows: bool = False  # a function call with no samples is not an error
    sparse: bool = False  # two SciPy matrices, as they are
    values: bool = False  # `values=`
    label_maps: bool = False  # equal shapes are images or sequences of labels, and not multilabel
    bfloat16_bits: bool = False  # class scores as BFLOAT16_BITS, which `Samples.chunks` widens

    @classmethod
    def together(cls, each: Iterable["Takes"]) -> "Takes":
        """For statistics that read one batch: what any of them needs, and all of them allow."""
        allowances = ("any_shape", "no_rows", "sparse", "bfloat16_bits")
        columns = zip(cls._fields, zip(*each, strict=True), strict=True)
        return cls(*((all if name in allowances else any)(flags) for name, flags in columns))


class Holds(enum.Enum):
    """What a state is. Dask, groups and intervals choose their methods by it."""

    TOTALS = enum.auto()  # of a size that does not grow with the samples
    LABEL_PAIRS = enum.auto()  # totals that follow from a Contingency, which `sharing` accepts
    SAMPLES = enum.auto()  # as KeptRows, unless the statistic `takes_groups`
    SCORES = enum.auto()  # samples to rank: the statistic has `wanted`, and a `table` to sort once


class Resampling(NamedTuple):
    """Shortcuts for the bootstrap. Without them, each resample is collected anew."""

    # If the state is a sum over the rows, a resample's is a weighted sum of the rows' own states.
    # This is then the axis of the groups in its arrays.
    sum_axis: int | None = None
    # From the state with a group per row, and that of all the data: the terms of such sums.
    as_addends: Callable[[State, State], State] = lambda of_rows, whole: of_rows
    # From such sums, and the state of all the data: the resamples' state. Both are on the host.
    from_sums: Callable[[State, State], State] = lambda sums, whole: sums
    # For a regression metric: the statistic that sums its loss per row, which shows heavy tails.
    losses: "Statistic[Any] | None" = None
    # Each row has a score from 0 to 1, so resamples that are all perfect still leave a margin.
    is_mean_of_scores: bool = False


class OneLabelRows(NamedTuple):
    """The number of rows of multilabel data, if each has exactly one true label; else 0."""

    rows: int
    is_sure: bool = True  # else the state shows only that there are as many labels as rows


class Bound(NamedTuple):
    """A state, and the step that adds batches to it in place."""

    state: State
    step: Step


@dataclasses.dataclass(frozen=True)
class Statistic(abc.ABC, Generic[Summary]):
    """How data is reduced to a State, and that to the summary that formulas read.

    A statistic needs `name`, `state_type`, `check`, `collect` and `finish`, and `merge` unless its
    arrays add up. All the rest has a safe default.

    Its fields are its options, in plain Python values. One that changes the state is listed in
    `key_options`, and any other is declared with `compare=False`.

    No method changes a state that it is given. Batches may have no rows.
    """

    name: ClassVar[str]  # in checkpoints
    key_options: ClassVar[tuple[str, ...]] = ()  # in checkpoints too, in this order
    state_type: ClassVar[type[Record]]
    cost: ClassVar[float] = 1  # CPU operations per element, for use_device("auto")
    # True if it reads `Samples.groups`, merges states that have them, and gives every array of its
    # summary a leading axis for them. Otherwise each group, and each resample, is finished alone.
    takes_groups: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """A statistic with a name of its own inherits neither its key nor its groups."""
        super().__init_subclass__()
        if "name" in (own := vars(cls)):
            cls.key_options = own.get("key_options", ())
            cls.takes_groups = own.get("takes_groups", False)

    @abc.abstractmethod
    def check(self, batch: Batch) -> None:
        """Refuse a layout or a type of label. Looks at no values and no number of rows."""

    @abc.abstractmethod
    def collect(self, batch: Batch, faults: Faults) -> State:
        """The state of one batch. If the batch is streamed, it holds no view of it.

        On an accelerator, once the classes are known, it neither waits for the device nor raises.
        """

    def merge(self, state: State, other: State) -> State:
        """Both states' data, on one device, to be kept in place of `state`."""
        theirs = other.arrays()
        return state.replace(
            **{field: own + theirs[field] for field, own in state.arrays().items()}
        )

    @abc.abstractmethod
    def finish(self, state: State, layout: Layout, options: InputOptions) -> Summary:
        """What the formulas read, on the host unless it is as long as the data."""

    def screen(self, batch: Batch, faults: Faults) -> Array:
        """For invalid="skip": the (N, S) entries that `collect` would count; None for all."""
        return screen_finite(batch, faults)

    # Declarations. A subclass assigns them as class attributes, unless they depend on its options.

    @property
    def takes(self) -> Takes:
        return Takes()

    @property
    def value_names(self) -> tuple[str, ...]:
        """The keys of `values=` that it reads."""
        return ()

    @property
    def holds(self) -> Holds:
        return Holds.TOTALS

    @property
    def resampling(self) -> Resampling:
        return Resampling()

    # For streams and checkpoints.

    @functools.cached_property
    def key(self) -> str:
        """Statistics with equal keys share a state, and checkpoints store it under the key."""
        for field in dataclasses.fields(self):
            if field.compare and field.name not in self.key_options:
                raise TypeError(
                    f"List {field.name!r} in the key_options of {type(self).__name__} if it "
                    "changes the state, or else declare it with compare=False."
                )
        options = (f"{name}={getattr(self, name)!r}" for name in self.key_options)
        return f"{self.name}({', '.join(options)})"

    def for_options(self, options: InputOptions) -> "Statistic[Summary]":
        """The statistic that serves under an Accumulator's options; raises if none can."""
        return self

    def sharing(self, others: "Sequence[Statistic[Any]]") -> "Statistic[Summary]":
        """One with this one's summary, and a state that serves some of the others too."""
        return self

    def bind(self, batch: Batch, faults: Faults, state: State | None) -> Bound | None:
        """How to add batches like this one in place; None to `collect` and `merge` each.

        The state is the one given wherever that can take them, since a captured CUDA graph keeps
        its addresses. The step keeps no reference to this batch.
        """
        return None

    def row_request(self, batch: Batch) -> RowRequest | None:
        """What it takes from each row of class scores, so that one reading may serve several."""
        return None

    def merge_cost(self, state: State) -> int:
        """In elements, for a state that grows with the labels: small ones are merged first."""
        return 0

    def restore(self, arrays: Mapping[str, Any]) -> State:
        """The state that `to_stored` was called on. Overridden where there are two types of it."""
        return self.state_type.from_stored(arrays)

    def bounding(self) -> "tuple[Statistic[Summary], ...]":
        """For an approximation: variants through which a formula gives its extreme values."""
        return ()

    def one_label_rows(self, state: State, width: int) -> OneLabelRows | None:
        """Of a multilabel state without groups; None if the state cannot show it."""
        return None


def screen_finite(batch: Batch, faults: Faults) -> Array:
    samples = batch.samples.in_floats()
    keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, samples.true, samples.kept())
    keep = faults.screen_finite(Fault.PRED_NOT_FINITE, samples.pred, keep)
    return samples.screen_weights(faults, keep)


_ANY_SHAPE = AS_FUNCTION._replace(any_shape=True)
_LABEL_MAPS = AS_FUNCTION._replace(model_outputs=True, task="multiclass", whole_rows=True)


def function_options(statistic: Statistic[Any]) -> InputOptions:
    """How a function reads its data for this statistic."""
    takes = statistic.takes
    return _ANY_SHAPE if takes.any_shape else _LABEL_MAPS if takes.label_maps else AS_FUNCTION
