"""The table of containers. Each holds a NumPy array as its users would, if it can."""

import array
import collections
import decimal
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import scipy.sparse
import torch

from tests.inputs.booleans import any_bytes

NUMBERS, ANY = "bif", "bifU"


class Holder(NamedTuple):
    hold: Callable
    kinds: str = ANY  # of dtype
    axes: tuple = (1, 2)

    def can_hold(self, values):
        return values.dtype.kind in self.kinds and values.ndim in self.axes

    def __call__(self, values):
        return self.hold(values) if self.can_hold(values) else values


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def unaligned(values):
    shifted = np.empty(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    shifted[...] = values
    return shifted


def listed(convert):
    """A list of converted rows. Equal rows share an object, which spares making many tensors."""

    def hold(values):
        keys = values.view(f"V{values[:1].nbytes}").ravel() if values.ndim > 1 else values
        _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
        # Twice, so that equal rows are not all the same object.
        rows = [[convert(values[first, ...]) for first in firsts] for _ in range(2)]
        return [rows[index % 2][code] for index, code in enumerate(codes.tolist())]

    return hold


def pandas_of(values, **options):
    index = np.arange(len(values))[::-1]  # positions count, not the index
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index=index, **options)


def polars_of(values):
    return pl.Series(values) if values.ndim == 1 else pl.DataFrame(values, orient="row")


def arrow_of(values, lists=pa.FixedSizeListArray):
    """A slice, so that its buffers have an offset."""
    padded = np.concatenate([values[-1:], values])
    flat = pa.array(padded.ravel())
    if values.ndim == 1:
        return flat[1:]
    if lists is pa.FixedSizeListArray:
        return lists.from_arrays(flat, values.shape[1])[1:]
    return lists.from_arrays(np.arange(0, len(flat) + 1, values.shape[1]), flat)[1:]


def chunked(values, convert=arrow_of):
    return pa.chunked_array([convert(values[:5]), convert(values[:1])[:0], convert(values[5:])])


def arrow_dictionary(values):
    return chunked(values, lambda part: arrow_of(part).dictionary_encode())


def table_of(values, convert=arrow_of):
    columns = values.reshape(len(values), -1).T
    return pa.table({f"column {index}": convert(column) for index, column in enumerate(columns)})


def with_unused_category(values):
    categories = np.unique(values).tolist()
    return pd.Categorical(values, [categories[-1] * 9, *categories[::-1]])


LAYOUTS = {
    "read-only": Holder(read_only),
    "strided": Holder(lambda values: np.repeat(values, 2, axis=0)[::2]),
    "reversed": Holder(lambda values: values[::-1].copy()[::-1]),
    "fortran": Holder(np.asfortranarray),
    "unaligned": Holder(unaligned),
}
# One for each way through the reader.
COMMON = {
    **LAYOUTS,
    "list": Holder(np.ndarray.tolist),
    "tuple": Holder(lambda values: tuple(values.tolist())),
    "objects": Holder(lambda values: values.astype(object)),
    "byte-swapped": Holder(lambda values: values.astype(values.dtype.newbyteorder())),
    "unmasked": Holder(np.ma.masked_array),
    "pandas": Holder(pandas_of),
    "pandas nullable": Holder(
        lambda values: pandas_of(values, dtype=pd.array(values.ravel()[:1]).dtype)
    ),
    "pandas Arrow": Holder(
        lambda values: pandas_of(values, dtype=pd.ArrowDtype(pa.array(values.ravel()[:1]).type))
    ),
    "pandas categorical": Holder(lambda values: pandas_of(values, dtype="category")),
    "Polars": Holder(polars_of),
    "Arrow chunks": Holder(chunked),
}
HOLDERS = {
    **COMMON,
    "deque": Holder(lambda values: collections.deque(values.tolist())),
    "array.array": Holder(lambda values: array.array(values.dtype.char, values), "if", (1,)),
    "decimals": Holder(listed(lambda value: decimal.Decimal(value.item())), "f", (1,)),
    "list of NumPy's scalars or rows": Holder(list),
    "NumPy's scalars as objects": Holder(lambda values: np.fromiter(values, object), axes=(1,)),
    "list of 0-d arrays": Holder(listed(np.array), axes=(1,)),
    "list of tensors": Holder(listed(torch.tensor), NUMBERS),
    "list of Arrow's scalars": Holder(listed(lambda row: pa.scalar(row.tolist()))),
    "variable-width strings": Holder(lambda values: values.astype("T"), "U"),
    "booleans of any byte": Holder(any_bytes, "b"),
    "sparse": Holder(scipy.sparse.coo_array, NUMBERS, (1,)),
    "pandas objects": Holder(lambda values: pandas_of(values, dtype=object)),
    "pandas index": Holder(pd.Index, axes=(1,)),
    "pandas array": Holder(pd.array, axes=(1,)),
    "pandas Python strings": Holder(lambda values: pandas_of(values, dtype="string[python]"), "U"),
    "pandas unused category": Holder(with_unused_category, "ifU", (1,)),
    "pandas frame of one column": Holder(pd.DataFrame, axes=(1,)),
    "pandas lists": Holder(lambda values: pd.Series(values.tolist()), axes=(2,)),
    "pandas arrays": Holder(lambda values: pd.DataFrame({"rows": list(values)}), axes=(2,)),
    "pandas Arrow lists": Holder(
        lambda values: pd.Series(pd.arrays.ArrowExtensionArray(arrow_of(values))), axes=(2,)
    ),
    "Polars categorical": Holder(lambda values: pl.Series(values, dtype=pl.Categorical), "U"),
    "Polars enum": Holder(lambda values: pl.Series(values).cast(pl.Enum(np.unique(values))), "U"),
    "Polars 128 bits": Holder(lambda values: polars_of(values).cast(pl.Int128), "i"),
    "Polars arrays": Holder(pl.Series, axes=(2,)),
    "Polars lists": Holder(lambda values: pl.Series(values).arr.to_list().to_frame(), axes=(2,)),
    "Arrow": Holder(arrow_of),
    "Arrow lists": Holder(lambda values: arrow_of(values, pa.LargeListArray), axes=(2,)),
    "Arrow tensors": Holder(pa.FixedShapeTensorArray.from_numpy_ndarray, "f", (2,)),
    "Arrow string views": Holder(lambda values: pa.array(values.tolist(), pa.string_view()), "U"),
    "Arrow dictionary": Holder(arrow_dictionary, axes=(1,)),
    "Arrow table": Holder(table_of),
    "Arrow table of dictionaries": Holder(lambda values: table_of(values, arrow_dictionary)),
    "Arrow batch": Holder(lambda values: table_of(values).to_batches()[0]),
    "torch": Holder(torch.tensor, NUMBERS),
    "torch with grad": Holder(lambda values: torch.tensor(values, requires_grad=True), "f"),
    "JAX": Holder(jnp.asarray, NUMBERS),
    "Pillow": Holder(lambda values: PIL.Image.fromarray(values.reshape(len(values), -1)), "b"),
}
