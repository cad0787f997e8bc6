"""Labels that cut the rows into groups or subjects, in one column or several.

Unlike classes, they may be tuples, be of mixed types, and have no order.
"""

import contextlib
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._arrays.placement import Place
from gpumetrics._inputs.batch import Arguments, InputOptions
from gpumetrics._inputs.labels import encode_labels, find_classes
from gpumetrics._inputs.operands import Operand, as_operand, is_missing
from gpumetrics._inputs.shapes import shapes_of, without_ones
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._metrics.summarize import ArrayLike


class Segments(NamedTuple):
    columns: list[Operand]
    names: list[Any]  # of the columns; None for one that has no name

    @property
    def arrays(self) -> list[Array]:
        return [column.values for column in self.columns]

    def encode(self, place: Place) -> tuple[list[Any], Array]:
        """The labels that occur, in order, and each row's index among them."""
        keys, codes = _encode(self.columns[0], place)
        if len(self.columns) > 1:
            keys = [(key,) for key in keys]
        for column in self.columns[1:]:
            own_keys, own_codes = _encode(column, place)
            width = len(own_keys)
            pairs, codes = _encode(Operand(codes * width + own_codes, column.name, "int64"), place)
            keys = [(*keys[pair // width], own_keys[pair % width]) for pair in pairs]
        return keys, codes


def read_segments(labels: ArrayLike, name: str, data: Arguments, options: InputOptions) -> Segments:
    samples = shapes_of(data.true, data.pred, options, None).samples
    named = _named_columns(labels) or [
        (getattr(column, "name", None) or None, column) for column in _columns(labels, samples)
    ]
    columns = [_read_column(column, name) for _, column in named]
    if len(shapes := {tuple(column.values.shape) for column in columns}) > 1:
        raise ValueError(f"The columns of {name} must have one shape, but have {sorted(shapes)}.")
    return Segments(columns, [title for title, _ in named])


def _named_columns(labels: ArrayLike) -> list[tuple[Any, ArrayLike]]:
    """Of a dict, a data frame or a structured array; none for anything else."""
    if getattr(labels, "nlevels", 1) > 1:
        return [(name, labels.get_level_values(i)) for i, name in enumerate(labels.names)]
    if isinstance(labels, Mapping) or (hasattr(labels, "columns") and hasattr(labels, "items")):
        return list(labels.items())
    if isinstance(labels, np.ndarray):
        return [(name, labels[name]) for name in labels.dtype.names or ()]
    names = getattr(labels, "column_names", None) or getattr(labels, "columns", ())
    return [(name, labels[name]) for name in names]


def _columns(labels: ArrayLike, samples: tuple[int, ...]) -> list[ArrayLike]:
    """What has the shape of the samples is a label per pixel or token, and not several columns."""
    if isinstance(labels, list | tuple) and labels and _is_sequence(first := labels[0]):
        is_series = hasattr(first, "name")
        if len(first) == samples[0] and (len(labels) != samples[0] or is_series):
            return list(labels)
        if isinstance(first, list) and len(first) > 1 and len(samples) == 1:
            labels = np.array(labels, object)
    shape = tuple(getattr(labels, "shape", ()))
    if len(shape) == 2 and shape[1] > 1 and without_ones(shape) != without_ones(samples):
        return [labels[:, column] for column in range(shape[1])]
    return [labels]


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple | range) or bool(getattr(value, "shape", ()))


def _read_column(labels: ArrayLike, name: str) -> Operand:
    dtype = getattr(labels, "dtype", None)
    if hasattr(labels, "factorize") and labels.dtype.kind not in "biuf":  # pandas keeps its types
        is_ordered = bool(getattr(dtype, "ordered", False))
        codes, distinct = labels.factorize(use_na_sentinel=False)
        return _with_vocabulary(codes, list(distinct), name, distinct.codes if is_ordered else None)
    if type(dtype).__name__ == "Enum" and not labels.has_nulls():  # Polars' ordered categories
        used, codes = np.unique(labels.to_physical().to_numpy(), return_inverse=True)
        return _with_vocabulary(codes, labels.dtype.categories.gather(used).to_list(), name, used)
    if hasattr(dtype, "is_temporal") and labels.dtype.is_temporal():
        labels = labels.to_list()  # Polars' own dates, and not NumPy's
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "O" and labels.ndim == 1:
        labels = labels.tolist()
    if isinstance(labels, list | tuple) and labels and _is_label(labels[0]):
        index = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        codes = np.fromiter(map(index.__getitem__, labels), np.int64, len(labels))
        return _with_vocabulary(codes, list(index), name)
    return as_operand(labels, name)


def _is_label(value: object) -> bool:
    """A tensor is hashable too, but by its identity."""
    return isinstance(value, Hashable) and not hasattr(value, "__dlpack__")


def _with_vocabulary(
    codes: HostArray, distinct: list[Any], name: str, ranks: HostArray | None = None
) -> Operand:
    if any(map(is_missing, distinct)):
        raise ValueError(f"{name} contains NaN or a missing value. Give those rows a label.")
    order = list(range(len(distinct)))
    with contextlib.suppress(TypeError):
        order = sorted(order, key=(distinct if ranks is None else ranks.tolist()).__getitem__)
    vocabulary = np.fromiter(distinct, object, len(distinct))[order]
    return Operand(np.argsort(order)[codes], name, "object", vocabulary)


def _encode(labels: Operand, place: Place) -> tuple[list[Any], Array]:
    labels = labels.holding(place.take(labels.values))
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
