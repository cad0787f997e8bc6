"""Labels that cut the rows into groups or subjects, in one column or several.

Unlike classes, they may be tuples, be of mixed types, and have no order.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.context import DeviceContext
from gpumetrics._arrays.libraries import Array, is_foreign, namespace
from gpumetrics._inputs.batch import Arguments, InputOptions
from gpumetrics._inputs.columns import named_columns
from gpumetrics._inputs.containers import refuse_unreadable, unpack
from gpumetrics._inputs.labels import encode_labels, find_classes
from gpumetrics._inputs.objects import Coded, boxed
from gpumetrics._inputs.operands import Operand, as_operand
from gpumetrics._inputs.shapes import shapes_of, without_ones
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._state.faults import Faults


class GroupLabels(NamedTuple):
    columns: list[Operand]
    names: list[Any]  # of the columns; None for one that has no name

    @property
    def arrays(self) -> list[Array]:
        return [column.values for column in self.columns]

    def encode(self, context: DeviceContext) -> tuple[list[Any], Array]:
        """The labels that occur, in order, and each row's index among them."""
        keys, codes = _encode(self.columns[0], context)
        if len(self.columns) > 1:
            keys = [(key,) for key in keys]
        for column in self.columns[1:]:
            own_keys, own_codes = _encode(column, context)
            width = len(own_keys)
            pairs, codes = _encode(
                Operand(codes * width + own_codes, column.name, "int64"), context
            )
            keys = [(*keys[pair // width], own_keys[pair % width]) for pair in pairs]
        return keys, codes


def read_group_labels(
    labels: ArrayLike, name: str, data: Arguments, options: InputOptions
) -> GroupLabels:
    samples = shapes_of(data.true, data.pred, options, None).samples
    refuse_unreadable(labels, name)
    named = _named_columns(labels) or [(_title(labels), labels)]
    if len(named) == 1:
        named = _columns(*named[0], name, samples)
    columns = [as_operand(column, name, as_keys=True) for _, column in named]
    if len(shapes := {tuple(column.values.shape) for column in columns}) > 1:
        raise ValueError(f"The columns of {name} must have one shape, but have {sorted(shapes)}.")
    return GroupLabels(columns, [title for title, _ in named])


def _named_columns(labels: ArrayLike) -> list[tuple[Any, ArrayLike]]:
    """Of a dict, a data frame or a structured array; none for anything else."""
    if getattr(labels, "nlevels", 1) > 1:
        return [(name, labels.get_level_values(i)) for i, name in enumerate(labels.names)]
    if isinstance(labels, Mapping):
        return list(labels.items())
    if isinstance(labels, np.ndarray):
        return [(name, labels[name]) for name in labels.dtype.names or ()]
    return named_columns(labels)


def _columns(
    title: Any, labels: ArrayLike, name: str, samples: tuple[int, ...]
) -> list[tuple[Any, ArrayLike]]:
    """An array of the samples' shape has a label per pixel or token, and is no set of columns."""
    if isinstance(labels, list | tuple) and labels and _is_sequence(first := labels[0]):
        is_series = hasattr(first, "name") and not is_foreign(first)
        if len(first) == samples[0] and (len(labels) != samples[0] or is_series):
            return [(_title(column), column) for column in labels]
    values = unpack(labels, name, as_keys=True)
    shape = tuple(values.shape)
    if len(shape) == 2 and shape[1] > 1 and without_ones(shape) != without_ones(samples):
        values = boxed(values) if isinstance(values, Coded) else values
        return [(None, values[:, column]) for column in range(shape[1])]
    return [(title, values)]


def _title(column: ArrayLike) -> Any:
    return getattr(column, "name", None) or None


def _is_sequence(value: object) -> bool:
    is_arrow = hasattr(value, "to_pylist")
    return is_arrow or isinstance(value, list | tuple | range) or bool(getattr(value, "shape", ()))


def _encode(labels: Operand, context: DeviceContext) -> tuple[list[Any], Array]:
    labels = labels.holding(context.take(labels.values))
    if (distinct := labels.vocabulary) is not None:
        codes = labels.values
    else:
        distinct = find_classes(labels, None, faults := Faults((labels.name, "")), fractions=True)
        faults.check()
        codes = encode_labels(labels, distinct)
    xp = namespace(codes)
    # As Python values, times in nanoseconds would be plain integers.
    keys = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
    return keys, xp.astype(codes, xp.int64, copy=False)
