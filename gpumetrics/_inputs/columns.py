"""The columns and frames of pandas, Polars and Arrow, which are imported only by their users.

Each reader takes one step: it gives `Coded` labels, an array, or a container for the next step.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray, is_subclass
from gpumetrics._inputs.objects import Coded, coded_by, may_be_rounded

_MANY_STRINGS = 1 << 9  # fewer are quicker as Python objects


class ListColumn(NamedTuple):
    """A column of lists of one length."""

    entries: Any  # the lists, end to end
    shape: tuple[int, int]


def named_columns(value: Any) -> list[tuple[Any, Any]]:
    """Of a data frame; none for anything else."""
    if _is_from("pyarrow", value, "Table", "RecordBatch"):
        return list(zip(value.column_names, value.columns, strict=True))
    if _is_from("polars", value, "DataFrame"):
        return [(column.name, column) for column in value.get_columns()]
    return list(value.items()) if hasattr(value, "columns") and hasattr(value, "items") else []


def column_names(value: Any) -> list[Any]:
    """As `named_columns`, without making the columns."""
    if isinstance(value, np.ndarray) or not hasattr(value, "columns"):
        return []
    is_arrow = _is_from("pyarrow", value, "Table", "RecordBatch")
    return list(value.column_names if is_arrow else value.columns)


def is_lazy_frame(value: Any) -> bool:
    return _is_from("polars", value, "LazyFrame")


def is_plain_frame(value: Any) -> bool:
    """Whether its library turns it into a matrix with no loss, and quicker than we would."""
    if _is_from("polars", value, "DataFrame"):
        return all(each.is_float() for each in value.dtypes)
    if not _is_from("pandas", value, "DataFrame"):
        return False
    kinds = {each.kind if isinstance(each, np.dtype) else "" for each in set(value.dtypes.values)}
    return kinds <= set("iuf") or kinds == {"b"} or (kinds == {"O"} and value.shape[1] > 1)


def read_column(value: Any, *, as_keys: bool) -> Any:
    """None if this is no column. `as_keys` keeps dates in the types of their library."""
    if _is_from("pandas", value, "Series", "Index"):
        return _from_pandas(value, as_keys)
    if _is_from("pandas.api.extensions", value, "ExtensionArray"):
        return _from_pandas(sys.modules["pandas"].Series(value, copy=False), as_keys)
    if _is_from("polars", value, "Series"):
        return _from_polars(value, as_keys)
    if _is_from("pyarrow", value, "Array", "ChunkedArray"):
        return _from_arrow(value, as_keys)
    return None


def _is_from(library: str, value: Any, *classes: str) -> bool:
    return any(is_subclass(value.__class__, library, name) for name in classes)


def _from_pandas(column: Any, as_keys: bool) -> Any:
    dtype = column.dtype
    if as_keys and (dtype.kind in "mM" or dtype.name.startswith(("period", "interval"))):
        codes, distinct = column.factorize()
        return _from_table(codes, distinct, as_keys)
    if isinstance(dtype, np.dtype):
        return column.to_numpy()
    if dtype.name == "category":
        return _from_table(column.array.codes, dtype.categories, as_keys, bool(dtype.ordered))
    if dtype.kind in "OUS" and getattr(dtype, "storage", None) == "pyarrow":
        return column.array.__arrow_array__()
    values = np.asarray(column.array)
    is_rounded = dtype.kind in "iu" and len(may_be_rounded(values))
    return column.array.tolist() if is_rounded else values


def _from_polars(column: Any, as_keys: bool) -> Any:
    polars, dtype = sys.modules["polars"], column.dtype
    if dtype.is_float():
        return column.to_numpy()
    if dtype == polars.Enum:
        codes = column.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        return _from_table(codes, dtype.categories.to_numpy(), as_keys, is_ordered=True)
    if dtype in (polars.String, polars.Categorical) and len(column) >= _MANY_STRINGS:
        strings = column.cast(polars.String)
        categories = strings.cast(polars.Enum(strings.unique().drop_nulls()))
        return _from_polars(categories, as_keys)._replace(order=None)
    if dtype in (polars.List, polars.Array) and len(column):
        lengths = (column.list if dtype == polars.List else column.arr).len()
        if column.has_nulls() or not lengths.min() == lengths.max() > 0:
            return column.to_list()
        return ListColumn(column.explode(), (len(column), lengths[0]))
    is_wide = str(dtype).endswith("Int128")
    if is_wide or dtype == polars.Null or (as_keys and dtype.is_temporal()):
        return column.to_list()
    values = column.to_numpy()
    return column.to_list() if dtype.is_integer() and len(may_be_rounded(values)) else values


def _from_arrow(column: Any, as_keys: bool) -> Any:
    arrow, kind = sys.modules["pyarrow"], column.type
    if not len(column):
        return np.empty(0)
    column = column if isinstance(column, arrow.ChunkedArray) else arrow.chunked_array([column])
    if arrow.types.is_dictionary(kind):
        return _from_arrow_dictionary(column, as_keys)
    if "string" in str(kind) and not kind.num_fields and len(column) >= _MANY_STRINGS:
        return column.dictionary_encode()
    if hasattr(kind, "permutation"):  # tensors of one shape
        return np.concatenate([chunk.to_numpy_ndarray() for chunk in column.chunks if len(chunk)])
    if hasattr(kind, "value_field") and not column.null_count:
        lengths = np.concatenate([np.asarray(chunk.value_lengths()) for chunk in column.chunks])
        if lengths.min() == lengths.max():
            entries = arrow.chunked_array([chunk.flatten() for chunk in column.chunks])
            return ListColumn(entries, (len(column), int(lengths[0])))
    values = np.asarray(column)
    is_rounded = arrow.types.is_integer(kind) and len(may_be_rounded(values))
    return column.to_pylist() if is_rounded else values


def _from_arrow_dictionary(column: Any, as_keys: bool) -> Any:
    """Arrow's conversion gives a null the value of some other row."""
    arrow, chunks = sys.modules["pyarrow"], column.chunks
    tables: list[Any] = []
    codes, start = [], 0
    for chunk in chunks:
        if not (tables and chunk.dictionary.equals(tables[-1])):
            start += len(tables[-1]) if tables else 0
            tables.append(chunk.dictionary)
        indices = chunk.indices
        if indices.null_count:
            indices = indices.cast("int64").fill_null(-1 - start)
        codes.append(indices.to_numpy().astype(np.int64) + start)
    table = arrow.chunked_array(tables)
    values = np.array(table.to_pylist(), object) if table.null_count else np.asarray(table)
    return _from_table(np.concatenate(codes), values, as_keys, column.type.ordered)


def _from_table(
    codes: HostArray, table: Any, as_keys: bool, is_ordered: bool = False
) -> HostArray | Coded:
    """`codes` are indices into a table that may have unused entries, and -1 for a missing value."""
    if not as_keys and table.dtype.kind in "biufmM" and codes.min(initial=0) >= 0:
        return np.asarray(table)[codes]
    codes = np.add(codes, 1, dtype=np.int64)
    is_used = np.bincount(codes, minlength=len(table) + 1) > 0
    used, codes = table[np.flatnonzero(is_used[1:])], (is_used.cumsum() - 1)[codes]
    coded = coded_by(codes, [None] * int(is_used[0]) + _listed(used))
    return coded._replace(order=tuple(_listed(table))) if is_ordered and as_keys else coded


def _listed(table: Any) -> list[Any]:
    """As Python values, times in nanoseconds would be plain integers."""
    return list(table if table.dtype.kind in "mM" else table.tolist())
