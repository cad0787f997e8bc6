"""Rows of unequal length, as lists of ids and sentences of tags are."""

import itertools
from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray, is_foreign
from gpumetrics._inputs.operands import Operand, as_operand


class Ragged(NamedTuple):
    flat: Operand
    lengths: HostArray

    def is_entry(self) -> HostArray:
        """(rows, the greatest length or 1)."""
        return np.arange(self.lengths.max(initial=1)) < self.lengths[:, None]

    def padded(self, fill: int) -> Operand:
        is_entry, values = self.is_entry(), self.flat.values
        matrix = np.full(is_entry.shape, fill, np.float64 if values.dtype.kind == "f" else np.int64)
        matrix[is_entry] = values
        return self.flat.holding(matrix)


def read_ragged(value: Any, name: str, *, ordered: bool = True) -> Ragged | None:
    """None unless it is a list, or a column, of collections."""
    is_column = len(getattr(value, "shape", [0])) == 1 and hasattr(value, "__len__")
    if is_foreign(value) or not is_column or isinstance(value, str | dict):
        return None
    rows = value.to_pylist() if hasattr(value, "to_pylist") else value
    first = next(iter(rows), "")
    if (
        isinstance(first, str | bytes)
        or not hasattr(first, "__len__")
        or not getattr(first, "ndim", 1)
    ):
        return None
    if ordered and isinstance(first, Set):
        raise TypeError(f"{name} holds sets, which have no order. Pass lists.")
    try:
        lengths = np.array(list(map(len, rows)))
    except TypeError:
        raise ValueError(
            f"{name} has rows that are missing or no lists. Use [] for none."
        ) from None
    lists = (row.tolist() if hasattr(row, "tolist") else row for row in rows)
    flat = list(itertools.chain.from_iterable(lists)) or np.empty(0, np.int64)
    if (operand := as_operand(flat, name)).values.ndim > 1:
        raise ValueError(f"{name} has more than two axes. Pass one list for each row.")
    return Ragged(operand, lengths)
