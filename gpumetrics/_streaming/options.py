"""The options of an Accumulator, and of every call that takes them."""

import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpumetrics._errors import InvalidArgumentError
from gpumetrics._inputs.batch import InputOptions
from gpumetrics._inputs.labels import read_labels
from gpumetrics._inputs.options import check_choice, check_flag, check_number, invalid_option
from gpumetrics._metrics.catalog import DECLARATIONS

MAX_CLASSES = 1 << 24  # each declared class takes memory, whether it occurs or not
MAX_GROUPS = 1 << 20  # likewise
MAX_WINDOW = 10_000  # each update in it has a state of its own


def read_options(
    *,
    predictions: Any = None,
    task: Any = None,
    class_axis: int | None = None,
    classes: Any = None,
    pos_label: Any = None,
    num_classes: int | None = None,
    threshold: Any = 0.5,
    ignore_index: int | None = None,
    exact: bool = True,
    empty: Any = None,
    num_groups: int | None = None,
    invalid: Any = "raise",
    window: int | None = None,
) -> InputOptions:
    check_choice("predictions", predictions, ("logits", "probabilities", "ids", None))
    if predictions == "ids" and (task or classes or num_classes or ignore_index not in (None, -1)):
        raise InvalidArgumentError(
            "predictions='ids' takes no task, classes, num_classes or ignore_index. Pad with -1."
        )
    check_choice("task", task, ("binary", "multiclass", "multilabel", None))
    if class_axis is not None:
        if not isinstance(class_axis, numbers.Integral) or int(class_axis) not in (1, -1):
            raise invalid_option("class_axis", class_axis, "1, -1 or None")
        class_axis = int(class_axis)
    check_flag("exact", exact)
    check_choice("empty", empty, ("zero", "skip", None))
    check_choice("invalid", invalid, ("raise", "skip"))
    only_found = "Leave it out, and only the labels that occur take memory."
    num_classes = _read_count("num_classes", num_classes, MAX_CLASSES, only_found)
    num_groups = _read_count("num_groups", num_groups, MAX_GROUPS, only_found)
    window = _read_count("window", window, MAX_WINDOW, "For more updates, reset now and then.")
    if ignore_index is not None:
        check_number("ignore_index", ignore_index, -(2**62), 2**62, integer=True)
        ignore_index = int(ignore_index)
    classes = None if classes is None else _read_classes(classes)
    return InputOptions(
        predictions,
        num_classes,
        _read_threshold(threshold, predictions),
        ignore_index,
        bool(exact),
        streamed=True,
        classes=classes,
        task=task,
        class_axis=class_axis,
        model_outputs=True,
        pos_label=None if pos_label is None else _read_pos_label(pos_label, classes),
        empty=empty,
        num_groups=num_groups,
        window=window,
        invalid="skip" if invalid == "skip" else None,
    )


def _read_count(name: str, count: int | None, limit: int, advice: str) -> int | None:
    if count is None:
        return None
    check_number(name, count, 1, integer=True)
    if count > limit:
        raise InvalidArgumentError(f"{name} is {count:,}, over the limit of {limit:,}. {advice}")
    return int(count)


def _read_threshold(threshold: Any, predictions: str | None) -> float | tuple[float, ...]:
    if isinstance(threshold, str) or not hasattr(threshold, "__len__"):
        check_number("threshold", threshold, 0, 1)
        return float(threshold)
    if not getattr(threshold, "ndim", 1):
        return _read_threshold(threshold.item(), predictions)
    each = read_labels(threshold, "threshold").tolist()
    if not (each and predictions):
        raise invalid_option("threshold", threshold, "a number, or with predictions one per label")
    for value in each:
        check_number("threshold", value, 0, 1)
    return float(each[0]) if len(each) == 1 else tuple(map(float, each))


def _read_classes(classes: Any) -> tuple[Any, ...]:
    labels = read_labels(classes, "classes")
    if len(labels) < 2 or len(np.unique(labels)) < len(labels):
        raise invalid_option("classes", classes, "two or more labels, each listed once")
    # As Python values, dates with a fine unit would turn into integers.
    return tuple(labels if labels.dtype.kind in "mM" else labels.tolist())


def _read_pos_label(pos_label: Any, classes: tuple[Any, ...] | None) -> Any:
    label = pos_label.item() if getattr(pos_label, "ndim", None) == 0 else pos_label
    if not isinstance(label, int | float | str) or label != label:
        raise invalid_option("pos_label", pos_label, "a number, a boolean or a string")
    if classes and (len(classes) != 2 or label not in classes):
        raise invalid_option("pos_label", pos_label, "one of two classes")
    return label


OPTION_NAMES = tuple(inspect.signature(read_options).parameters)


def check_option_names(
    options: Mapping[str, Any], call: Callable[..., Any], *, streams: bool = False
) -> None:
    """Refuse a keyword that `call`, which passes on these options, does not take."""
    names = [name for name in OPTION_NAMES if streams or name != "window"]
    if not (unknown := options.keys() - set(names)):
        return
    import difflib

    name, parameters = min(unknown), inspect.signature(call).parameters.values()
    known = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY] + names
    if nearest := difflib.get_close_matches(name, known, n=1):
        advice = f"Did you mean {nearest[0]!r}?"
    else:
        advice = f"It has {', '.join(known)}."
    if name == "y_train":
        advice = "Pass scale=, the error of each series' naive forecast on its history."
    if any(name in declaration.defaults for declaration in DECLARATIONS.values()):
        advice += f" To give {name}= to a metric, pass that as a functools.partial."
    raise TypeError(f"{call.__name__} has no option {name!r}. {advice}")
