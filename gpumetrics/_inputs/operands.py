"""One argument, as people hold it, made into a numeric array."""

import decimal
import numbers
import sys
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays import libraries
from gpumetrics._arrays.lazy import refuse_dask
from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._kernels.core.strings import string_examples

_PLAIN_DTYPES = {np.dtype(code): np.dtype(code).name for code in "?bhilqBHILQefd"}
_EXACT_IN_FLOAT = 2**53
_MANY_STRINGS = 1 << 11


class Operand(NamedTuple):
    values: Array  # numeric: NumPy on the host, SciPy CSR, or an accelerator's array
    name: str
    stored_as: str  # the caller's dtype; on the host, bfloat16 values are held as float32
    # For labels that no numeric dtype holds, such as strings: `values` index this sorted array.
    vocabulary: HostArray | None = None

    def holding(self, values: Array) -> "Operand":
        return Operand(values, self.name, self.stored_as, self.vocabulary)

    def require_numbers(self) -> None:
        if self.vocabulary is not None:
            raise ValueError(
                f"{self.name} must hold numbers of a numeric dtype, but holds values such as "
                f"{self.vocabulary[:1].tolist()[0]!r}. Convert it first."
            )


def as_operand(value: Any, name: str) -> Operand:
    """Copies only what must change: byte order, objects, strings, bfloat16 on the host."""
    if type(value) is np.ndarray and value.ndim and (plain := _PLAIN_DTYPES.get(value.dtype)):
        return Operand(value, name, plain)
    refuse_dask(value, name)
    _refuse_tracer(value, name)
    if libraries.is_foreign(value):
        return _from_foreign(value, name)
    if libraries.is_sparse(value):
        _check_array(value, value, name)
        return Operand(value.tocsr(), name, value.dtype.name)
    if getattr(value, "ndim", 0) == 1 and hasattr(value, "factorize") and value.dtype.kind == "O":
        return _from_pandas_labels(value, name)
    return _from_host_container(value, name)


def _refuse_tracer(value: Any, name: str) -> None:
    if isinstance(value, getattr(sys.modules.get("jax.core"), "Tracer", ())):
        raise TypeError(
            f"{name} is being traced by JAX, as inside jax.jit, and has no values yet. Return it "
            "and score it outside, or call gpumetrics through jax.experimental.io_callback."
        )


def as_scores(value: Any, name: str) -> Operand:
    """`as_operand`, but rows of bfloat16 on the host are not copied: they are BFLOAT16_BITS."""
    if type(value) is np.ndarray and value.dtype in _PLAIN_DTYPES:
        return as_operand(value, name)
    _refuse_tracer(value, name)
    is_array = type(value) is np.ndarray or libraries.is_foreign(value)
    is_narrow = is_array and value.ndim > 1 and libraries.dtype_name(value) == "bfloat16"
    if is_narrow and libraries.is_on_host(value):
        return Operand(libraries.as_bits(value), name, "bfloat16")
    return as_operand(value, name)


def _from_foreign(array: Array, name: str) -> Operand:
    stored_as = libraries.dtype_name(array)
    if not array.ndim or "complex" in stored_as:
        _check_array(array, array, name)
    values = libraries.to_numpy(array) if libraries.is_on_host(array) else array
    return Operand(values, name, stored_as)


def _check_array(array: Array, given: object, name: str) -> None:
    if not array.ndim:
        raise InvalidArgumentError(
            f"{name} must be an array, list or column with one entry per sample, "
            f"not {type(given).__name__}."
        )
    if "complex" in libraries.dtype_name(array):
        raise ValueError(f"{name} holds complex numbers. Pass their real part or magnitude.")


def _missing(name: str) -> ValueError:
    return ValueError(f"{name} contains NaN or a missing value. Drop or fill those samples.")


def _from_pandas_labels(column: Any, name: str) -> Operand:
    """pandas encodes its strings and categories without making a Python object per row."""
    try:
        codes, distinct = column.factorize()
    except TypeError as error:
        raise _ragged(name) from error
    if (codes < 0).any():
        raise _missing(name)
    table = _from_host_container(np.asarray(distinct), name)
    return table.holding(table.values[codes])


def _from_host_container(value: Any, name: str) -> Operand:
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise _missing(name)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise _ragged(name) from error
    except (TypeError, RuntimeError) as error:
        raise TypeError(
            f"{name} cannot be read as one array ({error}). If it is a list of tensors, "
            "concatenate or stack them first."
        ) from error
    _check_array(array, value, name)
    if isinstance(value, list | tuple) and _may_have_coerced(array):
        array = np.asarray(value, dtype=object)
    if array.dtype.kind in "US" and array.size >= _MANY_STRINGS:
        examples, codes = string_examples(array)
        table = _from_objects(examples, name)
        return table.holding(table.values[codes])
    if array.dtype.kind in "OUST":
        return _from_objects(array, name)
    if array.dtype.kind in "mM":
        if np.isnat(array).any():
            raise _missing(name)
        vocabulary, codes = np.unique(array, return_inverse=True)
        return Operand(codes, name, array.dtype.name, vocabulary)
    values = libraries.to_numpy(array)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{name} has dtype {array.dtype}. Pass one numeric or string column.")
    native = np.dtype(f"{values.dtype.kind}{min(values.dtype.itemsize, 8)}")
    return Operand(values.astype(native, copy=False), name, array.dtype.name)


def _ragged(name: str) -> ValueError:
    return ValueError(
        f"{name} has rows of different lengths, or entries that are collections. "
        "For several labels per sample, pass a 0/1 matrix with one column per label."
    )


def _may_have_coerced(array: HostArray) -> bool:
    """NumPy turns numbers beside strings into strings, and large integers into rounded floats."""
    if array.dtype.kind == "f":
        return bool((np.abs(array, dtype=np.float64) >= _EXACT_IN_FLOAT).any())
    return array.dtype.kind in "US"


def _from_objects(array: HostArray, name: str) -> Operand:
    items = array.ravel().tolist()
    try:
        distinct = list(dict.fromkeys(items))
    except TypeError as error:
        raise _ragged(name) from error
    table = _typed(distinct, name)
    position = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(position.__getitem__, items), np.int64, len(items)).reshape(array.shape)
    if table.dtype.kind in "biuf":
        return Operand(table[codes], name, table.dtype.name)
    order = np.argsort(table)
    return Operand(np.argsort(order)[codes], name, "object", table[order])


def _typed(distinct: list[Any], name: str) -> HostArray:
    """Distinct Python values in the plainest dtype that keeps them distinct."""
    if any(map(is_missing, distinct)):
        raise _missing(name)
    examples = {_kind_of(item): item for item in distinct}
    if len(examples) > 1:
        found = " and ".join(f"{kind} (such as {item!r})" for kind, item in examples.items())
        raise InvalidArgumentError(f"{name} mixes {found}. Convert them to one type.")
    kind = next(iter(examples), "numbers")
    if kind == "numbers":
        return _typed_numbers(distinct)
    if kind == "strings":  # a subclass, such as an Enum, may print as something else
        return np.array([str.__str__(item) for item in distinct])
    if kind == "Timestamp objects" and distinct[0].tzinfo is None:  # as pandas' columns hold them
        return np.array([item.to_datetime64() for item in distinct])
    if kind == "bytes":
        return np.array(distinct)
    if isinstance(distinct[0], tuple | frozenset):
        raise _ragged(name)
    try:
        sorted(distinct)
    except TypeError as error:
        raise InvalidArgumentError(
            f"{name} holds {kind}, which have no order. Use integers or strings."
        ) from error
    return np.array(distinct, dtype=object)


def is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType" or item != item


def _kind_of(item: object) -> str:
    if isinstance(item, numbers.Real | decimal.Decimal | np.bool_):
        return "numbers"
    if isinstance(item, str | bytes):
        return "strings" if isinstance(item, str) else "bytes"
    return f"{type(item).__name__} objects"


def _typed_numbers(distinct: list[Any]) -> HostArray:
    exact = [item.item() if isinstance(item, np.generic) else item for item in distinct]
    table = np.array([item if isinstance(item, int) else float(item) for item in exact])
    integers = [(index, item) for index, item in enumerate(exact) if isinstance(item, int)]
    if table.dtype.kind in "fO":
        table = table.astype(np.float64)
        if any(float(table[index]) != item for index, item in integers):
            return np.array(exact, dtype=object)
    return table
