"""Python objects as arrays. NumPy's own conversion pads strings, cuts them and rounds integers."""

import collections
import contextlib
import decimal
import functools
import itertools
import numbers
import struct
from collections.abc import Callable, Sequence
from typing import Any, AnyStr, NamedTuple, TypeAlias

import numpy as np

from gpumetrics._arrays.libraries import HostArray, has_numbers
from gpumetrics._errors import InvalidArgumentError

Items: TypeAlias = Sequence[Any] | HostArray

_EXACT_IN_FLOAT = 2**53
_CHUNK = 1 << 12  # objects, which then stay in the cache from one pass to the next
# Longer labels stay Python strings: in an array of fixed width, all would be as long.
_WIDEST_LABEL = 64
_WIDE_DTYPES: dict[type, type] = {
    **dict.fromkeys((int, np.int64), np.int64),
    **dict.fromkeys((float, np.float64, np.float32), np.float64),
}


class Coded(NamedTuple):
    """Values as indices into the distinct ones, all of which occur. Some may be missing values."""

    codes: HostArray
    distinct: list[Any]
    order: tuple[Any, ...] | None = None  # of ordered categories: all of them, used or not

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def reshape(self, shape: tuple[int, ...]) -> "Coded":
        return self._replace(codes=self.codes.reshape(shape))


def coded(items: Sequence[Any]) -> Coded:
    """Raises TypeError if one is not hashable."""
    index: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    return Coded(np.fromiter(map(index.__getitem__, items), np.int64, len(items)), list(index))


def coded_by(codes: HostArray, table: Sequence[Any]) -> Coded:
    """From indices into a table that may repeat itself."""
    of_table, distinct, _ = coded(table)
    is_distinct = len(distinct) == len(table)
    return Coded(codes if is_distinct else of_table[codes], distinct)


def boxed(values: HostArray | Coded) -> HostArray:
    """A new array of objects."""
    if isinstance(values, Coded):
        return np.fromiter(values.distinct, object, len(values.distinct))[values.codes]
    if values.dtype.kind in "mM":  # a cast would turn nanoseconds into integers
        return np.fromiter(values.flat, object, values.size).reshape(values.shape)
    return values.astype(object)


def plain_numbers(items: Items) -> HostArray | None:
    """Numbers in int64 or float64, with no pass over their types; None if that cannot be done.

    A list of NumPy's float32 scalars keeps that dtype, and so is left to `other_numbers`.
    """
    first, is_array = items[0], isinstance(items, np.ndarray)
    if isinstance(first, np.floating if is_array else np.float64) and not first.is_integer():
        return _packed(items, _pack_floats)
    if not is_array:
        with np.errstate(all="ignore"):
            return _packed(items, _pack_in_type_of_sum) if type(first) in (int, float) else None
    is_number = type(first) is int or isinstance(first, float | np.floating | decimal.Decimal)
    return _packed(items, _pack_ints_or_floats) if is_number else None


def other_numbers(items: Sequence[Any], types: set[type]) -> HostArray | None:
    """Booleans, decimals and NumPy's scalars; None for others, or if the dtype might round one."""
    if not all(map(_is_number_type, types)):
        return None
    if decimal.Decimal in types:
        return _packed(items, _pack_floats)
    if len(types) == 1 and int not in types:
        return np.fromiter(items, type(items[0]), len(items))
    values = np.array(items)
    return None if values.dtype.hasobject or len(may_be_rounded(values)) else values


def _pack(chunk: Items, dtype: type) -> HostArray:
    """`struct` converts as fast as NumPy, but parses no strings and cuts no fractions."""
    items = chunk.tolist() if isinstance(chunk, np.ndarray) else chunk
    layout = struct.Struct(f"{len(chunk)}{'q' if dtype is np.int64 else 'd'}")
    return np.frombuffer(layout.pack(*items), dtype)


def _pack_floats(chunk: Items) -> HostArray:
    return _pack(chunk, np.float64)


def _pack_ints_or_floats(chunk: Items) -> HostArray:
    if isinstance(chunk[0], int):
        with contextlib.suppress(struct.error):
            return _pack(chunk, np.int64)
    return _pack_floats(chunk)


def _pack_in_type_of_sum(chunk: Items) -> HostArray:
    """The sum's type holds every term, and `sum` is quicker than a pass over their types."""
    return _pack(chunk, _WIDE_DTYPES[type(sum(chunk))])


def _packed(items: Items, pack: Callable[[Items], HostArray]) -> HostArray | None:
    try:
        parts = [pack(items[start : start + _CHUNK]) for start in range(0, len(items), _CHUNK)]
    except Exception:  # other objects raise what they like
        return None
    values = np.concatenate(parts)
    is_exact = all(isinstance(items[index], float) for index in may_be_rounded(values).tolist())
    return values if is_exact else None


@functools.lru_cache
def _is_number_type(kind: type) -> bool:
    if issubclass(kind, np.generic):
        return has_numbers(np.empty(0, kind))
    return kind in (bool, int, float, decimal.Decimal)


def may_be_rounded(values: HostArray) -> HostArray:
    """The flat indices of the floats that are too large to tell neighbouring integers apart."""
    if values.dtype.char != "d" or not values.size or _are_small(values):
        return np.empty(0, np.int64)
    large = np.flatnonzero((values >= _EXACT_IN_FLOAT) | (values <= -_EXACT_IN_FLOAT))
    return large[np.isfinite(values.flat[large])]


def _are_small(floats: HostArray) -> bool:
    return bool(floats.min() > -_EXACT_IN_FLOAT and floats.max() < _EXACT_IN_FLOAT)


def missing(name: str) -> ValueError:
    return ValueError(f"{name} contains NaN or a missing value. Drop or fill those samples.")


def ragged(name: str) -> ValueError:
    return ValueError(
        f"{name} has rows of different lengths, or entries that are collections. Concatenate "
        "batches, pad sequences and mask the padding, pass predictions='ids' for ranked lists, and "
        "for several labels per sample pass a 0/1 matrix with one column per label."
    )


def is_missing(item: object) -> bool:
    if isinstance(item, tuple):
        return any(part != part for part in item if isinstance(part, float))
    return item is None or type(item).__name__ == "NAType" or item != item


def refuse_missing(distinct: list[Any], name: str) -> None:
    if not set(map(type, distinct)) <= {str, bytes, int} and any(map(is_missing, distinct)):
        raise missing(name)


def typed(distinct: list[Any], name: str) -> HostArray:
    """Distinct values of one kind, in the plainest dtype that keeps them distinct."""
    of_types = dict(zip(map(type, distinct), distinct, strict=True))
    examples = {_kind_of(item): item for item in of_types.values()}
    if "complex numbers" in examples:
        raise complex_numbers(name)
    if len(examples) > 1:
        found = " and ".join(f"{kind} (such as {item!r:.60})" for kind, item in examples.items())
        raise InvalidArgumentError(f"{name} mixes {found}. Convert them to one type.")
    kind = next(iter(examples), "numbers")
    if kind == "numbers":
        return _typed_numbers(distinct)
    if kind == "strings":  # a subclass, such as an Enum, may print as something else
        return _typed_strings(list(map(str.__str__, distinct)), "\0")
    if kind == "bytes":
        return _typed_strings(list(map(bytes, distinct)), b"\0")
    if kind in ("datetime64 objects", "timedelta64 objects"):
        return np.array(distinct)
    # As pandas' columns hold them.
    if kind in ("Timestamp objects", "Timedelta objects") and not getattr(distinct[0], "tz", None):
        return np.array([item.to_numpy() for item in distinct])
    if isinstance(distinct[0], tuple | frozenset):
        raise ragged(name)
    try:
        sorted(distinct)
    except TypeError as error:
        raise InvalidArgumentError(
            f"{name} holds {kind}, which have no order. Use integers or strings."
        ) from error
    return np.fromiter(distinct, object, len(distinct))


def complex_numbers(name: str) -> ValueError:
    return ValueError(f"{name} holds complex numbers. Pass their real part or magnitude.")


def _kind_of(item: object) -> str:
    if isinstance(item, str | bytes):
        return "strings" if isinstance(item, str) else "bytes"
    if isinstance(item, np.timedelta64):  # which counts as an integer
        return "timedelta64 objects"
    if isinstance(item, numbers.Real | decimal.Decimal | np.bool_):
        return "numbers"
    if isinstance(item, numbers.Complex):
        return "complex numbers"
    return f"{type(item).__name__} objects"


def _typed_strings(distinct: list[Any], null: AnyStr) -> HostArray:
    """NumPy's fixed widths take a null at the end for padding."""
    fits = max(map(len, distinct)) <= _WIDEST_LABEL and null not in null[:0].join(distinct)
    return np.array(distinct, None if fits else object)


def _typed_numbers(distinct: list[Any]) -> HostArray:
    exact = [item.item() if isinstance(item, np.generic) else item for item in distinct]
    table = np.array([item if isinstance(item, int) else float(item) for item in exact])
    if table.dtype.kind not in "fO":
        return table
    if all(isinstance(item, int) and 0 <= item < 2**64 for item in exact) and exact:
        return np.array(exact, np.uint64)  # NumPy makes floats of those on both sides of 2**63
    table = table.astype(np.float64)
    rounded = [exact[i] for i in may_be_rounded(table).tolist() if table.item(i) != exact[i]]
    if any(isinstance(item, int) for item in rounded):
        return np.array(exact, dtype=object)
    if rounded and np.isfinite(table).all() and all(item == int(item) for item in exact):
        integers = _typed_numbers(list(map(int, exact)))  # such as ids in a column of decimals
        if integers.dtype.kind != "O" or len(np.unique(table)) < len(table):
            return integers
    return table
