"""Sums by index, which the Array API lacks. None of these waits for a GPU."""

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    is_cupy,
    is_immutable,
    is_torch,
    namespace,
    size_of,
)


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


def take_or_zero(table: Array, indices: HostArray, axis: int) -> Array:
    """`take`, with zeros for the index -1."""
    xp, shape = namespace(table), list(table.shape)
    shape[axis] = 1
    zeros = xp.zeros(tuple(shape), dtype=table.dtype, device=device_of(table))
    return xp.take(xp.concat([zeros, table], axis=axis), copy_beside(indices + 1, table), axis=axis)


def add_at(table: Array, indices: Array, values: Array) -> Array:
    """`scatter_add` at flat indices of a contiguous table, in place where its library allows."""
    if not isinstance(table, np.ndarray):
        xp, sums = namespace(table), scatter_add(indices, values, size_of(table))
        table += xp.reshape(xp.astype(sums, table.dtype, copy=False), table.shape)
        return table
    flat = table.reshape(-1, copy=False)
    if flat.size > indices.size:  # spares a pass over the table
        addends = 1 if values is None else values.ravel().astype(flat.dtype, copy=False)
        np.add.at(flat, indices.ravel(), addends)
    else:
        flat += scatter_add(indices, values, flat.size).astype(flat.dtype, copy=False)
    return table
