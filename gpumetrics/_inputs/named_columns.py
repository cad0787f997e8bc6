"""A frame of scores whose column names are the labels, which is read by name."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import is_floating, to_numpy
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._inputs.batch import Arguments, InputOptions
from gpumetrics._inputs.columns import column_names
from gpumetrics._inputs.labels import describe_classes


def read_by_name(
    arguments: Arguments, y_true: Any, y_pred: Any, options: InputOptions
) -> Arguments:
    """With the scores' columns in the order of `classes`, of one-hot columns, or else sorted.

    Sorted names become the classes, as `pred.columns`. Names of which none is a label, such as
    "p0" and "p1", say nothing, and leave the columns as they are.
    """
    names, true, pred = column_names(y_pred), arguments.true, arguments.pred
    if len(names) < 2 or options.regression or options.any_shape or pred.vocabulary is not None:
        return arguments
    if true.values.shape[1:] == pred.values.shape[1:]:
        labels = column_names(y_true)
        are_alike = _are_distinct_strings(names) and set(labels) == set(names)
        return (
            _in_order(arguments, names, labels)
            if are_alike and is_floating(pred.values)
            else arguments
        )
    labels = list(options.classes or _kept_labels(arguments, names))
    if not any(isinstance(name, str) for name in set(names).intersection(labels)):
        return arguments
    is_declared = options.classes and options.model_outputs  # else they were found in the data
    fits = set(labels) == set(names) if is_declared else set(labels) <= set(names)
    if not (fits and _are_distinct_strings(names)):
        found, wanted = (describe_classes(np.fromiter(each, object)) for each in (names, labels))
        raise InvalidArgumentError(
            f"{pred.name} has the columns {found}, whose names only partly match the labels "
            f"{wanted}. Give each class one column of its name, or pass an array to go by position."
        )
    if is_declared:
        return _in_order(arguments, names, labels)
    classes = sorted(map(str, names))
    return _in_order(arguments._replace(pred=pred._replace(columns=tuple(classes))), names, classes)


def _are_distinct_strings(names: list[Any]) -> bool:
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)


def _kept_labels(arguments: Arguments, names: list[Any]) -> list[Any]:
    """Of y_true, unless they are numbers. A masked label counts only if it is among the names."""
    true, mask = arguments.true, arguments.mask
    if true.vocabulary is None:
        return []
    labels: list[Any] = true.vocabulary.tolist()
    if mask is None or (keep := to_numpy(mask).ravel() != 0).size != true.values.size:
        return labels
    allowed = {*names, *true.vocabulary[np.unique(true.values.ravel()[keep])].tolist()}
    return [label for label in labels if label in allowed]


def _in_order(arguments: Arguments, names: list[str], order: list[str]) -> Arguments:
    if names == order:
        return arguments
    index, pred = {name: column for column, name in enumerate(names)}, arguments.pred
    return arguments._replace(pred=pred.holding(pred.values[:, [index[name] for name in order]]))
