"""Any container, as an array or as coded objects. Nothing is lost here, missing values included."""

import array
import decimal
import functools
import operator
import sys
from collections import UserString
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpumetrics._arrays import libraries
from gpumetrics._arrays.download import to_numpy_together
from gpumetrics._arrays.lazy import refuse_dask
from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._inputs.columns import (
    ListColumn,
    is_lazy_frame,
    is_plain_frame,
    named_columns,
    read_column,
)
from gpumetrics._inputs.objects import (
    Coded,
    boxed,
    coded,
    coded_by,
    is_missing,
    may_be_rounded,
    other_numbers,
    plain_numbers,
    ragged,
)
from gpumetrics._kernels.labels.strings import string_examples

_MANY_STRINGS = 1 << 11
_MOST_AXES = 64  # NumPy's limit
_READ_BY_NUMPY = str, bytes, bytearray, memoryview, range, array.array


def unpack(value: Any, name: str, *, as_keys: bool = False) -> Array | Coded:
    """Another library's array, a SciPy matrix, a NumPy array of numbers or times, or `Coded`.

    `as_keys` is for the labels of groups. A tuple is then one label, and rows of objects stay an
    array of objects, since each column has labels of its own.
    """
    if isinstance(value, Coded):
        return value
    if isinstance(value, ListColumn):
        return _with_shape(unpack(value.entries, name), value.shape)
    if isinstance(value, list | tuple):
        return _from_items(value, name, as_keys)
    if isinstance(value, np.ndarray):
        return _from_numpy(value, name, as_keys)
    refuse_unreadable(value, name)
    if libraries.is_foreign(value):
        if not value.ndim:
            raise _no_rows(value, name)
        return value
    if libraries.is_sparse(value):
        return value.toarray() if as_keys or value.ndim == 1 else value
    if (column := read_column(value, as_keys=as_keys)) is not None:
        return unpack(column, name, as_keys=as_keys)
    if is_plain_frame(value):
        return _from_numpy(value.to_numpy(), name, as_keys)
    if columns := named_columns(value):
        return _side_by_side([unpack(column, name) for _, column in columns], name)
    if isinstance(value, UserString):
        raise _no_rows(value, name)
    if _is_read_as_list(value):
        return _from_items(list(value), name, as_keys)
    return _from_numpy(_through_numpy(value, name), name, as_keys)


def as_objects(value: Any, name: str) -> HostArray:
    """A new array of a container's values, with the missing ones where they were."""
    return boxed(_on_host(unpack(value, name)))


def refuse_unreadable(value: Any, name: str) -> None:
    """Arrays whose values are not at hand, or do not lie in a grid."""
    if libraries.is_torch(value):
        if problem := _tensor_problem(value):
            raise TypeError(f"{name} is {problem}.")
        return
    refuse_dask(value, name)
    if is_lazy_frame(value):
        raise TypeError(
            f"{name} is a Polars LazyFrame, which has no values yet. Pass its collect(), or stream "
            "its collect_batches() into an Accumulator."
        )
    if isinstance(value, getattr(sys.modules.get("jax.core"), "Tracer", ())):
        raise TypeError(
            f"{name} is being traced by JAX, as inside jax.jit, and has no values yet. Return it "
            "and score it outside, or call gpumetrics through jax.experimental.io_callback."
        )
    if hasattr(type(value), "todense") and not libraries.is_sparse(value):
        raise TypeError(f"{name} is sparse, but not SciPy's. Pass that, or {name}.todense().")


def _tensor_problem(tensor: Array) -> str | None:
    torch = sys.modules["torch"]
    if tensor.is_nested:
        return "a nested tensor. Concatenate its parts, or pad them and pass a mask"
    if tensor.layout is not torch.strided:
        return f"a tensor with the layout {tensor.layout}. Pass its to_dense(), or a SciPy matrix"
    if tensor.is_quantized:
        return "a quantized tensor. Pass its dequantize()"
    if tensor.is_meta:
        return "a tensor on the meta device, which has no values"
    if type(tensor) is torch.Tensor:
        return None
    if hasattr(tensor, "get_mask"):
        return "a masked tensor. Pass its get_data(), and its get_mask() as the mask"
    if hasattr(tensor, "full_tensor"):
        return "a distributed tensor. Pass its full_tensor(), or its to_local() on each rank"
    return None


def _is_read_as_list(value: object) -> bool:
    is_listed = isinstance(value, Sequence) and not isinstance(value, (*_READ_BY_NUMPY, UserString))
    return is_listed and not hasattr(value, "__array__")


def _no_rows(value: object, name: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{name} must be an array, list or column with one entry per sample, "
        f"not {type(value).__name__}."
    )


def _through_numpy(value: Any, name: str) -> HostArray:
    try:
        values = np.asarray(value)
    except ValueError as error:
        raise ragged(name) from error
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be read as one array ({error}).") from error
    if not values.ndim:
        raise _no_rows(value, name)
    return values


def _from_numpy(values: HostArray, name: str, as_keys: bool) -> Array | Coded:
    if not values.ndim:
        raise _no_rows(values, name)
    if type(values) is not np.ndarray:
        is_masked, values = getattr(values, "mask", False), np.asarray(values)
        if not values.dtype.names and np.any(is_masked):
            values = np.where(is_masked, np.array(None), boxed(values))
    kind = values.dtype.kind
    if kind not in "OUST" or (as_keys and values.ndim > 1):
        return values
    if kind in "US" and values.size >= _MANY_STRINGS:
        examples, codes = string_examples(values)
        return coded_by(codes, examples.tolist())
    if values.size and not as_keys and (numbers := plain_numbers(values.ravel("A"))) is not None:
        return numbers.reshape(values.shape, order="F" if values.flags.f_contiguous else "C")
    return _with_shape(_from_items(values.ravel().tolist(), name, as_keys), values.shape)


def _with_shape(values: Array | Coded, shape: tuple[int, ...]) -> Array | Coded:
    """With these axes in the place of the first."""
    return values.reshape((*shape, *values.shape[1:]))


def _from_items(items: Sequence[Any], name: str, as_keys: bool) -> Array | Coded:
    if not items:
        return np.empty(0)
    if (numbers := plain_numbers(items)) is not None:
        return numbers
    if isinstance(items[0], str | bytes):  # spares most lists of strings a pass over their types
        try:
            labels = coded(items)
        except TypeError:
            pass
        else:
            if all(issubclass(kind, str | bytes) for kind in set(map(type, labels.distinct))):
                return labels
    types = set(map(type, items))
    has_own_keys = as_keys and decimal.Decimal in types
    if not has_own_keys and (numbers := other_numbers(items, types)) is not None:
        return numbers
    _refuse_endless(items, name)
    if types <= {list, tuple} and not (as_keys and tuple in types):
        return _from_rows(items, name, as_keys)
    if len(types) == 1 and hasattr(items[0], "as_py"):  # Arrow's scalars
        return _from_items([item.as_py() for item in items], name, as_keys)
    if len(types) == 1 and (stacked := _stacked(items, name)) is not None:
        return unpack(stacked, name, as_keys=as_keys)
    if any(map(_holds_values, types)):
        plain = [_as_python(item, name, as_keys) for item in items]
        if not (as_keys and any(isinstance(item, tuple) for item in plain)):
            return _from_python(plain, name, as_keys)
        items = plain
    try:
        return coded(items)
    except TypeError as error:
        raise ragged(name) from error


def _refuse_endless(items: Any, name: str) -> None:
    for _ in range(_MOST_AXES + 1):
        if not _is_read_as_list(items) or not len(items):
            return
        items = items[0]
    raise ValueError(f"{name} contains itself, or is nested more than {_MOST_AXES} deep.")


def _from_python(items: list[Any], name: str, as_keys: bool) -> Array | Coded:
    """Of single values and lists. A missing row is a row of missing values."""
    example = next((item for item in items if type(item) is list), None)
    if example is None:
        return _from_items(items, name, as_keys)
    if not all(type(item) is list or is_missing(item) for item in items):
        raise ragged(name)
    rows = [item if type(item) is list else [None] * len(example) for item in items]
    return _from_rows(rows, name, as_keys)


def _from_rows(rows: Sequence[Sequence[Any]], name: str, as_keys: bool) -> Array | Coded:
    if len(set(map(len, rows))) > 1:
        raise ragged(name)
    entries: list[Any]
    entries, shape = functools.reduce(operator.iconcat, rows, []), (len(rows), len(rows[0]))
    if as_keys and entries and not _holds_values(entries[0].__class__):
        return np.fromiter(entries, object, len(entries)).reshape(shape)
    return _with_shape(_from_items(entries, name, as_keys), shape)


def _stacked(items: Sequence[Any], name: str) -> Array:
    """Arrays of one type as one; None for anything else, and where a common dtype might round."""
    first = items[0]
    try:
        if type(first) is np.ndarray and first.dtype.kind in "biuf":
            values = np.array(items)
            is_exact = values.dtype.kind in "biuf" and not len(may_be_rounded(values))
            return values if is_exact else None
        if not libraries.is_foreign(first):
            return None
        refuse_unreadable(first, name)
        if len({item.dtype for item in items}) > 1:
            return None
        if not libraries.is_torch(first) or len({item.device for item in items}) > 1:
            return np.array(to_numpy_together(items))
        with sys.modules["torch"].no_grad():
            return sys.modules["torch"].stack(list(items))
    except (ValueError, RuntimeError) as error:
        raise ragged(name) from error


@functools.lru_cache
def _holds_values(kind: Any) -> bool:
    """Whether its instances are containers or wrappers, which a dict would not compare by value."""
    if issubclass(kind, (np.generic, str, bytes)):
        return False
    return issubclass(kind, Sequence) or any(
        hasattr(kind, method) for method in ("__array__", "__array_interface__", "as_py")
    )


def _as_python(item: Any, name: str, as_keys: bool) -> Any:
    """A single value, or nested lists of them."""
    if isinstance(item, tuple) and as_keys:
        if not any(map(_holds_values, map(type, item))):
            return item
        return tuple(_as_python(part, name, as_keys) for part in item)
    if type(item) in (list, tuple):
        return list(item)
    if not _holds_values(item.__class__):
        return item
    if isinstance(item, UserString):  # a sequence whose entries are sequences, without end
        return item.data
    if hasattr(item, "as_py"):
        return item.as_py()
    if type(item) is np.ndarray and item.dtype.kind in "biufUS":
        return item.tolist()
    if getattr(item, "ndim", 1) == 0:
        return as_objects(item[None], name)[0]
    return as_objects(item, name).tolist()


def _on_host(values: Array | Coded) -> HostArray | Coded:
    if isinstance(values, Coded):
        return values
    return values.toarray() if libraries.is_sparse(values) else libraries.to_numpy(values)


def _side_by_side(columns: list[Array | Coded], name: str) -> Array | Coded:
    """The columns of a frame. A lone column of lists is a matrix already."""
    n, is_nested = columns[0].shape[0], any(len(column.shape) > 1 for column in columns)
    if len(columns) == 1:
        return columns[0] if is_nested else columns[0].reshape((n, 1))
    if is_nested:
        raise ValueError(f"{name} has a column of lists beside other columns. Pass that one alone.")
    on_host = list(map(_on_host, columns))
    if all(not isinstance(each, Coded) and each.dtype.kind in "biuf" for each in on_host):
        return np.array(on_host).T
    return _from_numpy(np.stack(list(map(boxed, on_host)), axis=1), name, as_keys=False)
