"""Sums by index, which the Array API lacks. None of these waits for a GPU."""

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    device_of,
    is_cupy,
    is_immutable,
    is_torch,
    namespace,
    size_of,
)
from gpumetrics._state.records import Record
from gpumetrics._state.steps import Write, commit


def scatter_add(indices: Array, values: Array, size: int) -> Array:
    """Per index below `size`, the float64 sum of its `values`, or for None its int64 count.

    `indices` and `values` have one shape, and the indices are known to be in range.
    """
    xp = namespace(indices)
    if xp is np:
        weights = None if values is None else values.ravel()
        sums = np.bincount(indices.ravel().astype(np.intp, copy=False), weights, minlength=size)
        return sums.astype(np.int64 if values is None else np.float64, copy=False)
    indices = xp.astype(xp.reshape(indices, (-1,)), xp.int64, copy=False)
    if values is None:
        values = xp.ones_like(indices)
    else:
        values = xp.astype(xp.reshape(values, (-1,)), xp.float64, copy=False)
    sums = xp.zeros(size, dtype=values.dtype, device=device_of(indices))
    if is_cupy(sums):
        # CUDA adds atomically to unsigned 64-bit integers only.
        stored = xp.uint64 if sums.dtype == xp.int64 else xp.float64
        xp.add.at(sums.view(stored), indices, values.view(stored))
        return sums
    if is_torch(sums):
        return sums.index_add_(0, indices, values)
    if is_immutable(sums):
        return sums.at[indices].add(values)
    return _add_by_sorting(indices, values, sums)


def _add_by_sorting(indices: Array, values: Array, zeros: Array) -> Array:
    """A scan within each run of equal indices: differences of one long scan would cancel."""
    xp = namespace(indices)
    if not (n := indices.shape[0]):
        return zeros
    order = xp.argsort(indices)
    indices, values = xp.take(indices, order), xp.take(values, order)
    for step in (1 << level for level in range((n - 1).bit_length())):
        earlier = values[:-step]
        carried = xp.where(indices[step:] == indices[:-step], earlier, xp.zeros_like(earlier))
        values = xp.concat([values[:step], values[step:] + carried])
    wanted = xp.arange(zeros.shape[0], device=device_of(indices))
    last = xp.clip(xp.searchsorted(indices, wanted, side="right") - 1, 0, None)
    return xp.where(xp.take(indices, last) == wanted, xp.take(values, last), zeros)


def add_at(table: Array, indices: Array, values: Array) -> Array:
    """`scatter_add` at flat indices of a contiguous table, in place where its library allows."""
    if isinstance(table, np.ndarray) and table.size > indices.size:  # spares a pass over the table
        commit([_listed(table, indices, values)])
    else:
        table += _summed(table, indices, values)
    return table


class Additions:
    """What `add_at` would add to a record's table, held back as writes.

    They are listed while they are fewer than its cells, so a batch never costs a pass over a large
    table, nor more memory than the table takes.
    """

    def __init__(self, record: Record, field: str) -> None:
        self._record, self._field, self._table = record, field, getattr(record, field)
        self._room = self._table.size if isinstance(self._table, np.ndarray) else 0
        self._listed: list[Write] = []
        self._summed: Array = None

    def add(self, indices: Array, values: Array) -> None:
        table = self._table
        if self._summed is not None:
            self._summed = add_at(self._summed, indices, values)
        elif self._room and indices.size < self._room:
            self._room -= indices.size
            self._listed.append(_listed(table, indices, values))
        else:
            self._summed = _summed(table, indices, values)

    def writes(self) -> list[Write]:
        if self._summed is None:
            return self._listed
        return [*self._listed, self._record.adding(self._field, self._summed)]


def _listed(table: Array, indices: Array, values: Array) -> Write:
    addends = 1 if values is None else values.ravel().astype(table.dtype, copy=False)
    return np.add.at, table.reshape(-1, copy=False), indices.ravel(), addends


def _summed(table: Array, indices: Array, values: Array) -> Array:
    if isinstance(table, np.ndarray):
        sums = scatter_add(indices, values, table.size)
        return sums.astype(table.dtype, copy=False).reshape(table.shape)
    xp, sums = namespace(table), scatter_add(indices, values, size_of(table))
    return xp.reshape(xp.astype(sums, table.dtype, copy=False), table.shape)
