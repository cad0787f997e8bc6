"""The one reader: any argument that holds data, made into a numeric array."""

from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays import libraries
from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._inputs.containers import refuse_unreadable, unpack
from gpumetrics._inputs.objects import Coded, complex_numbers, missing, refuse_missing, typed

_PLAIN_DTYPES = {np.dtype(code): np.dtype(code).name for code in "?bhilqBHILQefd"}
_PLAIN_NAMES = frozenset(_PLAIN_DTYPES.values())


class Operand(NamedTuple):
    values: Array  # numeric: NumPy on the host, SciPy CSR, or an accelerator's array
    name: str
    stored_as: str  # the caller's dtype; on the host, bfloat16 values are held as float32
    # For labels that no numeric dtype holds, such as strings: `values` index this sorted array.
    vocabulary: HostArray | None = None
    # For a frame of scores: the classes that its columns name, sorted.
    columns: tuple[str, ...] | None = None

    def holding(self, values: Array) -> "Operand":
        return Operand(values, self.name, self.stored_as, self.vocabulary, self.columns)

    def require_numbers(self) -> None:
        if self.vocabulary is not None:
            raise ValueError(
                f"{self.name} must hold numbers of a numeric dtype, but holds values such as "
                f"{self.vocabulary[:1].tolist()[0]!r:.60}. Convert it first."
            )


def as_operand(value: Any, name: str) -> Operand:
    """Copies only what must change: byte order, objects, strings, bfloat16 on the host."""
    if type(value) is np.ndarray and value.ndim and (plain := _PLAIN_DTYPES.get(value.dtype)):
        return Operand(value, name, plain)
    if libraries.is_torch(value) and value.ndim:  # common, so it skips the slower checks below
        refuse_unreadable(value, name)
        return _from_foreign(value, name)
    values = unpack(value, name)
    if isinstance(values, Coded):
        refuse_missing(values.distinct, name)
        return _from_objects(values, name)
    if isinstance(values, np.ndarray):
        return _from_numpy(values, name, libraries.dtype_name(values))
    if not libraries.is_sparse(values):
        return _from_foreign(values, name)
    if not libraries.has_numbers(values):
        raise _no_numbers(name, values.dtype)
    return Operand(values.tocsr(), name, libraries.dtype_name(values))


def as_scores(value: Any, name: str) -> Operand:
    """`as_operand`, but rows of bfloat16 on the host are not copied: they are BFLOAT16_BITS."""
    if type(value) is np.ndarray and value.dtype in _PLAIN_DTYPES:
        return as_operand(value, name)
    is_array = type(value) is np.ndarray or libraries.is_foreign(value)
    if is_array and libraries.dtype_name(value) == "bfloat16":
        refuse_unreadable(value, name)
        if value.ndim > 1 and libraries.is_on_host(value):
            return Operand(libraries.as_bits(value), name, "bfloat16")
    return as_operand(value, name)


def as_array(value: Any, name: str) -> HostArray:
    """The values themselves, and not their codes, on the host."""
    operand = as_operand(value, name)
    values = libraries.to_numpy(operand.values)
    return values if operand.vocabulary is None else operand.vocabulary[values]


def _no_numbers(name: str, dtype: object) -> Exception:
    if "complex" in str(dtype):
        return complex_numbers(name)
    return TypeError(f"{name} has dtype {dtype}. Pass one numeric or string column.")


def _from_foreign(array: Array, name: str) -> Operand:
    stored_as = libraries.dtype_name(array)
    if stored_as not in _PLAIN_NAMES and not libraries.has_numbers(array):
        raise _no_numbers(name, stored_as)
    values = libraries.to_numpy(array) if libraries.is_on_host(array) else array
    return Operand(values, name, stored_as)


def _from_numpy(array: HostArray, name: str, stored_as: str) -> Operand:
    if array.dtype in _PLAIN_DTYPES:
        return Operand(array, name, stored_as)
    if array.dtype.kind in "mM":
        if np.isnat(array).any():
            raise missing(name)
        vocabulary, codes = np.unique(array, return_inverse=True)
        return Operand(codes, name, stored_as, vocabulary)
    values = libraries.to_numpy(array)
    if values.dtype.kind not in "biuf":
        raise _no_numbers(name, array.dtype)
    native = np.dtype(f"{values.dtype.kind}{min(values.dtype.itemsize, 8)}")
    return Operand(values.astype(native, copy=False), name, stored_as)


def _from_objects(objects: Coded, name: str) -> Operand:
    table = typed(objects.distinct, name)
    if table.dtype.kind in "biuf":
        return Operand(table[objects.codes], name, table.dtype.name)
    vocabulary, codes = np.unique(table, return_inverse=True)
    return Operand(codes[objects.codes], name, "object", vocabulary)
