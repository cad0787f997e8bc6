"""A call's arrays, checked against each other, placed, and seen in one canonical shape."""

import math
import numbers
from typing import Any, Literal, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, dtype_name, is_floating, is_sparse, namespace
from gpumetrics._arrays.placement import Place
from gpumetrics._inputs.operands import Operand, as_operand
from gpumetrics._kernels.core.samples import Samples


class InputOptions(NamedTuple):
    """How to read the data: an Accumulator's options. The defaults are a plain function's."""

    predictions: Literal["logits", "probabilities"] | None = None
    num_classes: int | None = None
    threshold: float = 0.5
    ignore_index: int | None = None
    exact: bool = True
    streamed: bool = False  # a batch may lack some of the classes
    classes: tuple[Any, ...] | None = None  # all labels of y_true, if an earlier pass found them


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

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.pred.values, self.true.values, self.weights, self.mask, self.groups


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
        return Arguments(true, pred)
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
    return Arguments(true, pred, weights, keep)


def _optional_numbers(value: Any, name: str) -> Array:
    if value is None:
        return None
    operand = as_operand(value, name)
    operand.require_numbers()
    return operand.values


def make_batch(
    arguments: Arguments, place: Place, options: InputOptions = AS_FUNCTION, *, sparse: bool = False
) -> Batch:
    """Call inside `with place:`.

    With `sparse`, two SciPy matrices on the host stay as they are, both (N, S).
    """
    true, pred, weights, mask, groups, n_groups = arguments
    shape = true.values.shape
    layout = _layout(true, pred, options)
    n, entries = shape[0], math.prod(shape[1:])
    stays_sparse = (
        (sparse and place.is_host and layout.form == "matrix")
        and (is_sparse(true.values) and is_sparse(pred.values))
        and (mask is None and options.ignore_index is None and not options.predictions)
    )
    if not stays_sparse:
        classes = layout.width if layout.form == "classes" else 1
        true = true.holding(_placed(true.values, place, (n, entries)))
        pred = pred.holding(_placed(pred.values, place, (n, classes, entries)))
    if weights is not None:
        per_entry = layout.form != "matrix"
        weights = _spread(place.take(weights), "sample_weight", shape, per_entry=per_entry)
    if mask is not None:
        mask = place.take(mask)
        mask = _spread(mask if dtype_name(mask) == "bool" else mask != 0, "mask", shape)
    if groups is not None:
        groups = _spread(place.take(groups), "groups", shape, per_entry=layout.form != "matrix")
    ignored = options.ignore_index if true.vocabulary is None else None
    samples = Samples(true.values, pred.values, weights, mask, groups, n_groups, ignored)
    return Batch(samples, true, pred, layout, options, tuple(shape))


def _placed(values: Array, place: Place, shape: tuple[int, ...]) -> Array:
    if place.is_host and isinstance(values, np.ndarray):
        return values.reshape(shape)
    values = place.take(values.toarray() if is_sparse(values) else values)
    return namespace(values).reshape(values, shape)


_VECTOR = Layout("vector", 1)


def _layout(true: Operand, pred: Operand, options: InputOptions) -> Layout:
    true_shape, pred_shape = tuple(true.values.shape), tuple(pred.values.shape)
    if true_shape[0] != pred_shape[0]:
        raise ValueError(
            f"{true.name} has {true_shape[0]} samples but {pred.name} has {pred_shape[0]}. "
            "They must have the same length."
        )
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


def _spread(values: Array, name: str, shape: tuple[int, ...], *, per_entry: bool = True) -> Array:
    """Something given per row or per entry, as an (N, S) view."""
    n, entries = shape[0], math.prod(shape[1:])
    given = tuple(values.shape)
    squeezed = (n, *shape[2:]) if tuple(shape[1:2]) == (1,) else None
    xp = namespace(values)
    if given in ((n,), (n, 1)):
        column = xp.reshape(values, (n, 1))
        return column if entries == 1 else xp.broadcast_to(column, (n, entries))
    if per_entry and given in (tuple(shape), squeezed):
        return xp.reshape(values, (n, entries))
    either = f" or {tuple(shape)}" if per_entry and entries > 1 else ""
    raise ValueError(f"{name} has shape {given}, but the data needs {(n,)}{either}.")
