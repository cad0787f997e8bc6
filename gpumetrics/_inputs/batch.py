"""A call's options and arguments as they are read, and the Batch that statistics get."""

import numbers
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    dtype_name,
    is_floating,
)
from gpumetrics._inputs.operands import Operand, as_operand, as_scores
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import GroupKeys, Samples, Vocabularies

Names: TypeAlias = tuple[str, str]  # of the truth and the predictions


class Layout(NamedTuple):
    """What all batches of one data set have in common.

    "vector": one prediction per true value, and `width` is 1.
    "classes": `width` class scores per true value.
    "matrix": y_true and y_pred are both (N, `width`): multilabel or multioutput.
    """

    form: Literal["vector", "classes", "matrix"]
    width: int


class InputOptions(NamedTuple):
    """How to read the data: an Accumulator's options. The defaults are a plain function's."""

    predictions: Literal["logits", "probabilities", "ids"] | None = None
    num_classes: int | None = None
    threshold: float | tuple[float, ...] = 0.5  # or one per label
    ignore_index: int | None = None
    exact: bool = True
    streamed: bool = False  # a batch may lack some of the classes
    # The labels of the scores' columns: as given, or all those that an earlier pass found.
    classes: tuple[Any, ...] | None = None
    any_shape: bool = False  # nothing reads Samples.pred, which is then y_true again
    task: Literal["binary", "multiclass", "multilabel"] | None = None
    class_axis: int | None = None
    model_outputs: bool = False  # as for an Accumulator: images, sequences and squeezed batches
    regression: bool = False  # some metric reads the data as numbers, and not as labels
    whole_rows: bool = False  # some metric tells one image or sequence from the next
    gains: bool = False  # some metric reads y_true as degrees of relevance
    pos_label: Any = None
    empty: Literal["zero", "skip"] | None = None  # for the retrieval metrics
    by_name: bool = False  # `classes` are the names of a frame's columns
    num_groups: int | None = None
    window: int | None = None
    invalid: Literal["skip"] | None = None

    def naming(self, columns: tuple[str, ...] | None) -> "InputOptions":
        """With the classes that a frame of scores named, if it did."""
        return self._replace(classes=columns, by_name=True) if columns else self

    @property
    def positive(self) -> Any:
        """The positive label, if the options name or imply one."""
        if self.pos_label is not None or not self.classes or self.task == "multilabel":
            return self.pos_label
        return self.classes[1] if len(self.classes) == 2 else None


AS_FUNCTION = InputOptions()


class Arguments(NamedTuple):
    """A call's arrays, converted but not yet on the call's device."""

    true: Operand
    pred: Operand
    weights: Array = None
    mask: Array = None
    groups: Array = None  # indices into the next
    group_keys: GroupKeys = ()
    given: tuple[Any, ...] = (None, None, None)  # y_true, y_pred and values as they were passed
    query: Operand | None = None

    @property
    def arrays(self) -> tuple[Array, ...]:
        """For `choose_device`, which goes by the first that is on one: the predictions."""
        arrays = self.pred.values, self.true.values, self.weights, self.mask, self.groups
        return (*arrays, self.query.values) if self.query else arrays

    @property
    def in_order(self) -> tuple[Array, ...]:
        """The truth, predictions, weights, mask, queries' ids and groups; None for any missing."""
        ids = self.query.values if self.query else None
        return self.true.values, self.pred.values, self.weights, self.mask, ids, self.groups

    @property
    def is_empty(self) -> bool:
        return not (self.true.values.shape[0] or self.pred.values.shape[0])

    @property
    def vocabularies(self) -> Vocabularies:
        ids = self.query.vocabulary if self.query else None
        return self.true.vocabulary, self.pred.vocabulary, ids, self.group_keys

    def with_values(self, values: Any) -> "Arguments":
        return self if values is None else self._replace(given=(*self.given[:2], values))

    def with_query(self, query: Any) -> "Arguments":
        return self if query is None else self._replace(query=as_operand(query, "query"))


class Batch(NamedTuple):
    samples: Samples
    true: Operand  # `values` is samples.true
    pred: Operand  # `values` is samples.pred
    layout: Layout
    options: InputOptions
    true_shape: tuple[int, ...]  # as the caller gave it, unless its rows were split
    class_axis: int | None  # where the caller's classes lay, if there was a choice
    is_coded: bool  # samples.true holds indices into options.classes
    has_row_weights: bool  # one weight for each image or sequence
    advice: str  # for the error about a true value that is not allowed
    query: Operand | None  # `values` is samples.query
    # Makes the Batch of later samples, for a bound step, which may not keep this one.
    batch_of: Callable[[Samples], "Batch"]
    has_row_groups: bool = True  # if there are any: one for each image or sequence
    headings: Any = None  # of a Dask block's columns of groups

    def faults(self) -> Faults:
        return Faults((self.true.name, self.pred.name), self.advice)

    def describe_shapes(self) -> str:
        """For an error that refuses this layout."""
        form, width = self.layout
        true = f"{width} columns" if form == "matrix" else "one value per sample"
        pred = "one value per sample" if form == "vector" else f"{width} columns"
        return f"{self.true.name} has {true} and {self.pred.name} has {pred}"


def read_arguments(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any = None,
    mask: Any = None,
    names: Names = ("y_true", "y_pred"),
    bits: bool = False,
) -> Arguments:
    """`bits` is for statistics that take BFLOAT16_BITS."""
    true, pred = as_operand(y_true, names[0]), (as_scores if bits else as_operand)(y_pred, names[1])
    if sample_weight is None and mask is None:
        return Arguments(true, pred, given=(y_true, y_pred, None))
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(true.values.shape[0], sample_weight)
    weights = _optional_numbers(sample_weight, "sample_weight")
    return Arguments(true, pred, weights, read_mask(mask), given=(y_true, y_pred, None))


def read_mask(mask: Any) -> Array:
    keep = _optional_numbers(mask, "mask")
    if keep is not None and is_floating(keep):
        raise TypeError(
            f"mask has dtype {dtype_name(keep)}. Pass booleans, or use sample_weight for weights."
        )
    return keep


def _optional_numbers(value: Any, name: str) -> Array:
    if value is None:
        return None
    operand = as_operand(value, name)
    operand.require_numbers()
    return operand.values
