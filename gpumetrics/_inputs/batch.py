"""A call's arrays, checked against each other, placed, and seen in one canonical shape."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    dtype_name,
    is_floating,
    is_sparse,
    namespace,
)
from gpumetrics._arrays.placement import Place
from gpumetrics._inputs.operands import Operand, as_operand
from gpumetrics._kernels.core.samples import Samples

Vocabularies: TypeAlias = tuple[HostArray | None, HostArray | None]  # of the truth and predictions


class InputOptions(NamedTuple):
    """How to read the data: an Accumulator's options. The defaults are a plain function's."""

    predictions: Literal["logits", "probabilities"] | None = None
    num_classes: int | None = None
    threshold: float = 0.5
    ignore_index: int | None = None
    exact: bool = True
    streamed: bool = False  # a batch may lack some of the classes
    classes: tuple[Any, ...] | None = None  # all labels of y_true, if an earlier pass found them
    any_shape: bool = False  # nothing reads Samples.pred, which is then y_true again


AS_FUNCTION = InputOptions()


class Layout(NamedTuple):
    """What all batches of one data set have in common.

    "vector": one prediction per true value, and `width` is 1.
    "classes": `width` class scores per true value.
    "matrix": y_true and y_pred are both (N, `width`): multilabel or multioutput.
    """

    form: Literal["vector", "classes", "matrix"]
    width: int


class Arguments(NamedTuple):
    """A call's arrays, converted but not yet placed."""

    true: Operand
    pred: Operand
    weights: Array = None
    mask: Array = None
    groups: Array = None
    n_groups: int = 0
    given: tuple[Any, ...] = ()  # y_true and y_pred as they were passed

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.pred.values, self.true.values, self.weights, self.mask, self.groups

    @property
    def is_empty(self) -> bool:
        return not (self.true.values.shape[0] or self.pred.values.shape[0])

    @property
    def vocabularies(self) -> Vocabularies:
        return self.true.vocabulary, self.pred.vocabulary


class Batch(NamedTuple):
    samples: Samples
    true: Operand  # `values` is samples.true
    pred: Operand  # `values` is samples.pred
    layout: Layout
    options: InputOptions
    true_shape: tuple[int, ...]  # as the caller gave it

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
    names: tuple[str, str] = ("y_true", "y_pred"),
) -> Arguments:
    true, pred = as_operand(y_true, names[0]), as_operand(y_pred, names[1])
    if sample_weight is None and mask is None:
        return Arguments(true, pred, given=(y_true, y_pred))
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(true.values.shape[0], sample_weight)
    weights, keep = (
        _optional_numbers(sample_weight, "sample_weight"),
        _optional_numbers(mask, "mask"),
    )
    if keep is not None and is_floating(keep):
        raise TypeError(
            f"mask has dtype {dtype_name(keep)}. Pass booleans, or use sample_weight for weights."
        )
    return Arguments(true, pred, weights, keep, given=(y_true, y_pred))


def _optional_numbers(value: Any, name: str) -> Array:
    if value is None:
        return None
    operand = as_operand(value, name)
    operand.require_numbers()
    return operand.values


class BatchForm:
    """What the dtypes and shapes of a call's arrays settle, whatever their number of rows.

    With `sparse`, two SciPy matrices on the host stay as they are, both (N, S).
    """

    def __init__(
        self, arguments: Arguments, place: Place, options: InputOptions, *, sparse: bool
    ) -> None:
        true, pred, weights, mask, groups, self._n_groups, _ = arguments
        shape, layout = tuple(true.values.shape), layout_of(true, pred, options)
        for values, name in ((weights, "sample_weight"), (mask, "mask"), (groups, "groups")):
            if values is not None:
                per_entry = name == "mask" or layout.form != "matrix"
                _check_spread(tuple(values.shape), name, shape, per_entry=per_entry)
        self.layout, self._options, self._row_shape = layout, options, shape[1:]
        self._names, self._dtypes = (true.name, pred.name), (true.stored_as, pred.stored_as)
        self._classes = layout.width if layout.form == "classes" else 1
        self._entries = math.prod(shape[1:])
        self._ignored = options.ignore_index if true.vocabulary is None else None
        self._is_mask_boolean = mask is None or dtype_name(mask) == "bool"
        self.stays_sparse = (
            (sparse and place.is_host and layout.form == "matrix")
            and (is_sparse(true.values) and is_sparse(pred.values))
            and (mask is None and options.ignore_index is None and not options.predictions)
        )

    def placed(self, arguments: Arguments, place: Place) -> list[Array]:
        """The truth, predictions, weights, mask and groups. Call inside `with place:`."""
        arrays = arguments.true.values, arguments.pred.values, *arguments[2:5]
        return [
            values
            if values is None or (place.is_host and type(values) is np.ndarray)
            else self._take(values, place)
            for values in arrays
        ]

    def samples(
        self, arrays: Sequence[Array], given: tuple[Any, ...] = (), work: int = 0
    ) -> Samples:
        """From placed arrays."""
        true, pred, weights, mask, groups = arrays
        n, entries = true.shape[0], self._entries
        pred = true if self._options.any_shape else pred
        if not self.stays_sparse:
            true, pred = _reshaped(true, (n, entries)), _reshaped(pred, (n, self._classes, entries))
        if weights is not None:
            weights = _spread(weights, n, entries)
        if mask is not None:
            mask = _spread(mask if self._is_mask_boolean else mask != 0, n, entries)
        if groups is not None:
            groups = _spread(groups, n, entries)
        return Samples(
            true, pred, weights, mask, groups, self._n_groups, self._ignored, work, given
        )

    def batch(self, samples: Samples, vocabularies: Vocabularies = (None, None)) -> Batch:
        true, pred = map(Operand, samples[:2], self._names, self._dtypes, vocabularies)
        shape = (samples.true.shape[0], *self._row_shape)
        return Batch(samples, true, pred, self.layout, self._options, shape)

    def _take(self, values: Array, place: Place) -> Array:
        if is_sparse(values):
            return values if self.stays_sparse else place.take(values.toarray())
        return place.take(values)


def make_batch(
    arguments: Arguments, place: Place, options: InputOptions = AS_FUNCTION, *, sparse: bool = False
) -> Batch:
    """Call inside `with place:`."""
    form = BatchForm(arguments, place, options, sparse=sparse)
    samples = form.samples(form.placed(arguments, place), arguments.given)
    return form.batch(samples, arguments.vocabularies)


def _reshaped(values: Array, shape: tuple[int, ...]) -> Array:
    if hasattr(values, "reshape"):  # not in the Array API, but several times as quick
        return values.reshape(shape)
    return namespace(values).reshape(values, shape)


_VECTOR = Layout("vector", 1)


def layout_of(true: Operand, pred: Operand, options: InputOptions) -> Layout:
    true_shape, pred_shape = tuple(true.values.shape), tuple(pred.values.shape)
    if true_shape[0] != pred_shape[0]:
        raise ValueError(
            f"{true.name} has {true_shape[0]} samples but {pred.name} has {pred_shape[0]}. "
            "They must have the same length."
        )
    if options.any_shape:
        return _VECTOR
    if len(true_shape) == 1 and len(pred_shape) <= 2 and 0 not in pred_shape[1:]:
        return _VECTOR if pred_shape[1:] in ((), (1,)) else Layout("classes", pred_shape[1])
    are_label_maps = options.num_classes is not None and true_shape == pred_shape
    if options.predictions is None and not are_label_maps:
        for operand in (true, pred):
            if operand.values.ndim > 2:
                raise ValueError(
                    f"{operand.name} has shape {tuple(operand.values.shape)}, but at most two "
                    "axes are taken. Flatten it, or use gpumetrics.evaluate, with predictions= for "
                    "model outputs and num_classes= for maps of labels."
                )
    # An axis of length 1 after the first is a column vector's, or a single channel's.
    true_rest = true_shape[2:] if true_shape[1:2] == (1,) else true_shape[1:]
    if 0 not in true_shape[1:] + pred_shape[1:]:
        if true_shape == pred_shape and len(true_shape) == 2 and true_shape[1] > 1:
            return Layout("matrix", true_shape[1])
        if pred_shape[1:] in (true_rest, true_shape[1:]):
            return _VECTOR
        if len(pred_shape) > 1 and pred_shape[2:] in (true_rest, true_shape[1:]):
            return _VECTOR if pred_shape[1] == 1 else Layout("classes", pred_shape[1])
    raise ValueError(
        f"{true.name} has shape {true_shape} and {pred.name} has shape {pred_shape}, which do not "
        f"go together. {pred.name} needs the same shape, or class scores along its second axis, "
        "and neither may be without columns."
    )


def _check_spread(
    given: tuple[int, ...], name: str, shape: tuple[int, ...], *, per_entry: bool
) -> None:
    """Of something given per row or per entry."""
    n, squeezed = shape[0], (shape[0], *shape[2:]) if shape[1:2] == (1,) else None
    if given not in ((n,), (n, 1)) and not (per_entry and given in (shape, squeezed)):
        either = f" or {shape}" if per_entry and math.prod(shape[1:]) > 1 else ""
        raise ValueError(f"{name} has shape {given}, but the data needs {(n,)}{either}.")


def _spread(values: Array, n: int, entries: int) -> Array:
    """As an (N, S) view."""
    if entries == 1 or values.shape[1:] not in ((), (1,)):
        return _reshaped(values, (n, entries))
    return namespace(values).broadcast_to(_reshaped(values, (n, 1)), (n, entries))
