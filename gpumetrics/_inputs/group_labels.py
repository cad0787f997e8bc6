"""Labels that cut the rows into groups or subjects, in one column or several.

Unlike classes, they may be tuples, be of mixed types, and have no order.
"""

import contextlib
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.context import HOST, DeviceContext
from gpumetrics._arrays.libraries import (
    Array,
    copy_beside,
    is_floating,
    is_foreign,
    is_host_array,
    namespace,
)
from gpumetrics._arrays.selection import take_each
from gpumetrics._inputs.batch import Arguments, InputOptions
from gpumetrics._inputs.columns import named_columns
from gpumetrics._inputs.containers import refuse_unreadable, unpack
from gpumetrics._inputs.labels import encode_labels, find_classes
from gpumetrics._inputs.objects import Coded, boxed, is_missing
from gpumetrics._inputs.operands import Operand, as_operand
from gpumetrics._inputs.shapes import shapes_of, without_ones
from gpumetrics._kernels.labels.encoding import checked_codes
from gpumetrics._state.faults import Faults, LenientFaults
from gpumetrics._state.samples import GroupKeys

ArrayLike: TypeAlias = Any
Order: TypeAlias = tuple[Any, ...] | None  # of a column of ordered categories
Headings: TypeAlias = tuple[tuple[Any, Order], ...]  # each column's name or None, and its order


class GroupLabels(NamedTuple):
    columns: list[Operand]
    headings: Headings = ((None, None),)
    declared: int | None = None  # the labels are all those below this

    @property
    def arrays(self) -> list[Array]:
        return [column.values for column in self.columns]

    def encode(self, context: DeviceContext) -> tuple[GroupKeys, Array]:
        """The labels in order, with None for any that are missing, and each row's index there.

        Unless they are declared, finding labels on a device waits for it.
        """
        if self.declared:
            return _encode_declared(context.take(self.arrays[0]), self.declared)
        where = HOST if all(map(is_host_array, self.arrays)) else context
        keys, codes = _encode(self.columns[0], where)
        if len(self.columns) > 1:
            keys, codes = self._with_other_columns(keys, codes, where)
        return tuple(keys), context.take(codes)

    def _with_other_columns(
        self, first: list[Any], codes: Array, context: DeviceContext
    ) -> tuple[list[Any], Array]:
        keys = [(key,) for key in first]
        for column in self.columns[1:]:
            own_keys, own_codes = _encode(column, context)
            width = len(own_keys)
            pairs, codes = _encode(Operand(codes * width + own_codes, "", "int64"), context)
            keys = [(*keys[pair // width], own_keys[pair % width]) for pair in pairs]
        is_whole = np.array([all(part is not None for part in key) for key in keys])
        if is_whole.all():
            return keys, codes
        whole = [key for key, is_kept in zip(keys, is_whole, strict=True) if is_kept]
        places = np.where(is_whole, is_whole.cumsum() - 1, len(whole))
        return [*whole, None], take_each(copy_beside(places, codes), codes)


def read_group_labels(
    labels: ArrayLike, name: str, data: Arguments, options: InputOptions, axis: int | None = None
) -> GroupLabels:
    """`axis` is that of the classes, if earlier batches have settled it."""
    samples = shapes_of(data.true, data.pred, options, axis).samples
    refuse_unreadable(labels, name)
    if getattr(labels, "ndim", 1) == 0 and samples[0] == 1:  # a squeezed batch
        labels = labels[None]
    named = _named_columns(labels) or [(_title(labels), labels)]
    if len(named) == 1:
        named = _columns(*named[0], name, samples)
    columns, orders = zip(*(_read_column(column, name) for _, column in named), strict=True)
    if len(shapes := {tuple(column.values.shape) for column in columns}) > 1:
        raise ValueError(f"The columns of {name} must have one shape, but have {sorted(shapes)}.")
    headings = tuple(zip((title for title, _ in named), orders, strict=True))
    if name != "groups" or not options.num_groups:
        return GroupLabels(list(columns), headings)
    return GroupLabels([_as_numbers(columns)], ((headings[0][0], None),), options.num_groups)


def in_order(keys: Sequence[Any], headings: Headings) -> list[Any]:
    """Column by column: sorted, unless the labels have an order of their own, or none."""
    if len(headings) == 1 and headings[0][1] is None:
        with contextlib.suppress(TypeError):
            return sorted(keys)
    columns = [keys] if len(headings) == 1 else list(zip(*keys, strict=True))
    ranks = [_ranks(labels, order) for labels, (_, order) in zip(columns, headings, strict=False)]
    return [keys[index] for index in np.lexsort(ranks[::-1]).tolist()] if keys else []


def _ranks(labels: Sequence[Any], order: Order) -> list[int]:
    distinct: Iterable[Any] = dict.fromkeys(labels)
    with contextlib.suppress(TypeError):
        distinct = sorted(distinct)
    rank = {label: index for index, label in enumerate(dict.fromkeys([*(order or ()), *distinct]))}
    return [rank[label] for label in labels]


def _read_column(column: ArrayLike, name: str) -> tuple[Operand, Order]:
    """The labels come back to the caller, so a vocabulary holds them as they were given."""
    values = unpack(column, name, as_keys=True)
    if isinstance(values, np.ndarray) and values.dtype.kind in "OUST":
        values = unpack(values.ravel(), name, as_keys=True).reshape(values.shape)
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        distinct, codes = np.unique(values, return_inverse=True)
        values = Coded(codes, list(distinct))
    if not isinstance(values, Coded):
        return as_operand(values, name), None
    present = [label for label in values.distinct if not is_missing(label)]
    keys = in_order(present, ((None, values.order),))
    place = {key: index for index, key in enumerate(keys)}
    codes = np.array([place.get(label, len(keys)) for label in values.distinct], np.int64)
    keys += [None] * (len(present) < len(values.distinct))
    return Operand(codes[values.codes], name, "object", np.fromiter(keys, object)), values.order


def _as_numbers(columns: Sequence[Operand]) -> Operand:
    column, labels = columns[0], columns[0].vocabulary
    is_number = labels is None or all(isinstance(each, int | float | None) for each in labels)
    if len(columns) > 1 or not is_number:
        raise ValueError(
            "Under num_groups, groups is one column of integers. For other labels leave it out."
        )
    if labels is None:
        return column
    return Operand(labels.astype(np.float64)[column.values], column.name, "float64")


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
    xp, values = namespace(labels.values), labels.values
    if labels.vocabulary is not None:
        return list(labels.vocabulary), xp.astype(values, xp.int64, copy=False)
    is_label = xp.isfinite(values) if is_floating(values) else None
    distinct = find_classes(labels, is_label, Faults(), fractions=True)
    codes = encode_labels(labels, distinct)
    if is_label is None or xp.all(is_label):
        return distinct.tolist(), xp.astype(codes, xp.int64, copy=False)
    return [*distinct.tolist(), None], xp.astype(xp.where(is_label, codes, len(distinct)), xp.int64)


def _encode_declared(labels: Array, count: int) -> tuple[GroupKeys, Array]:
    codes, is_label = checked_codes(labels, count, None, LenientFaults())
    if is_label is not None:
        codes = namespace(codes).where(is_label, codes, count)
    return _declared_keys(count), codes


@functools.lru_cache(maxsize=8)
def _declared_keys(count: int) -> GroupKeys:
    return *range(count), None
