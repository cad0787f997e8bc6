"""What the shapes of a truth and its predictions mean, under a call's options."""

import functools
import math
from typing import NamedTuple, TypeAlias

from gpumetrics._inputs.batch import InputOptions, Layout
from gpumetrics._inputs.operands import Operand

Shape: TypeAlias = tuple[int, ...]

AXIS_NAMES = {1: "second", -1: "last"}


VECTOR = Layout("vector", 1)


class Shapes(NamedTuple):
    layout: Layout
    samples: Shape  # without the axis of the classes, labels or outputs
    class_axis: int | None = None  # None unless there is such an axis, and two that it could be
    has_distributions: bool = False  # y_true has the axis of the classes too


def without_ones(shape: Shape) -> Shape:
    return tuple([length for length in shape if length != 1])


def shapes_of(
    true: Operand, pred: Operand, options: InputOptions, settled_axis: int | None = None
) -> Shapes:
    """`settled_axis` is where the stream's earlier batches had their classes."""
    shapes = tuple(true.values.shape), tuple(pred.values.shape)
    return _read_shapes(*shapes, true.name, pred.name, options, settled_axis)


@functools.lru_cache  # a small call would spend a tenth of its time here
def _read_shapes(
    true_shape: Shape,
    pred_shape: Shape,
    true: str,
    pred: str,
    options: InputOptions,
    settled_axis: int | None,
) -> Shapes:
    if true_shape[0] != pred_shape[0]:
        raise ValueError(
            f"{true} has {true_shape[0]} samples but {pred} has {pred_shape[0]}. "
            "They must have the same length."
        )
    if options.any_shape or len(true_shape) == len(pred_shape) == 1:
        return Shapes(VECTOR, true_shape)
    both = f"{true} has shape {true_shape} and {pred} has shape {pred_shape}"
    if 0 in true_shape[1:] + pred_shape[1:]:
        raise ValueError(f"{both}, but neither may be without columns.")
    if not options.model_outputs and max(len(true_shape), len(pred_shape)) > 2:
        raise ValueError(
            f"{both}, but at most two axes are taken. Flatten them, or use gpumetrics.evaluate: "
            "as it is for regression, with predictions= for class scores, and with "
            "task='multiclass' for maps of labels."
        )
    axis = options.class_axis or settled_axis
    if without_ones(true_shape[1:]) == without_ones(pred_shape[1:]):
        return _of_equal(true_shape, pred_shape, options, axis, both)
    return _of_class_scores(true_shape, pred_shape, options, axis, both)


def _of_equal(
    true: Shape, pred: Shape, options: InputOptions, axis: int | None, both: str
) -> Shapes:
    """For shapes that are equal, but for any axes of length 1."""
    shape, task, each_alone = min(pred, true, key=len), options.task, Shapes(VECTOR, true)
    if len(shape) == 1 or task == "binary" or (task == "multiclass" and not options.predictions):
        return each_alone
    if task is None and options.predictions:
        if true == pred and len(shape) == 2:
            return _along(shape, options, axis, both)
        if true == pred and (options.class_axis or (len(shape) > 3 and shape[1] > 1)):
            raise ValueError(
                f"{both}. Pass task='multiclass' for one-hot targets, task='multilabel' for labels "
                "that may overlap, or task='binary' if every element is a sample."
            )
        return each_alone
    if task is None and len(shape) > 2 and not options.class_axis:
        if options.regression or options.num_classes:
            return each_alone
        raise ValueError(
            f"{both}. Pass task='multiclass' for maps of labels, task='multilabel' if one axis "
            "holds labels, or task='binary' if every element is a sample."
        )
    has_one_channel = len(pred) > len(true) > 2 and pred[axis or 1] == 1
    return each_alone if has_one_channel else _along(shape, options, axis, both)


def _along(shape: Shape, options: InputOptions, axis: int | None, both: str) -> Shapes:
    """Both arrays have the axis of the classes, labels or outputs."""
    # An image has fewer channels than columns. For other shapes, either axis is possible.
    if not (axis or len(shape) == 2 or (len(shape) > 3 and shape[1] < shape[-1])):
        raise _either_axis(both)
    axis = axis or 1
    if (width := shape[axis]) == 1:
        return Shapes(VECTOR, shape)
    is_one_hot = options.task == "multiclass"
    layout = Layout("classes" if is_one_hot else "matrix", width)
    samples = shape[:-1] if axis == -1 else (shape[0], *shape[2:])
    return Shapes(layout, samples, axis if len(shape) > 2 else None, is_one_hot)


def _either_axis(both: str) -> ValueError:
    return ValueError(
        f"{both}, so the classes could lie along the second axis or the last. Pass class_axis=1 "
        "or class_axis=-1."
    )


def _of_class_scores(
    true: Shape, pred: Shape, options: InputOptions, axis: int | None, both: str
) -> Shapes:
    entries, scores = without_ones(true[1:]), without_ones(pred[1:])
    others = {1: pred[2:], -1: pred[1:-1]} if len(pred) > 1 else {}
    fitting = [each for each, rest in others.items() if without_ones(rest) == entries]
    is_one_row = not entries and len(scores) == 1
    if not (fitting or is_one_row):
        where = "its second or last axis" if options.model_outputs else "its second axis"
        raise ValueError(
            f"{both}, which do not go together. The predictions need the same shape, or class "
            f"scores along {where}."
        )
    width = math.prod(scores) // math.prod(entries)
    if options.task == "multilabel" or (options.task == "binary" and width > 2):
        raise ValueError(
            f"{both}, but task={options.task!r} takes equal shapes. For one class per sample, "
            "pass task='multiclass'."
        )
    shapes = Shapes(Layout("classes", width), true)
    if is_one_row and (len(true) == 1 or len(pred) == 2 or not fitting or axis):
        return shapes
    if axis and axis not in fitting:
        source = f"class_axis={axis} puts" if options.class_axis else "earlier batches had"
        raise ValueError(
            f"{both}, but {source} the classes along the {AXIS_NAMES[axis]} axis. Pass "
            f"class_axis={fitting[0]} if they lie along the {AXIS_NAMES[fitting[0]]}."
        )
    if len(fitting) > 1 and not axis:
        raise _either_axis(both)
    return shapes._replace(class_axis=axis or fitting[0])
