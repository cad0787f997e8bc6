"""Partial sorts, and indices of any shape, which the Array API lacks."""

import numpy as np

from gpumetrics._arrays.libraries import Array, is_torch, namespace

_SELECTED_FROM = 8  # times the count; shorter rows are sorted sooner


def smallest_columns(values: Array, count: int) -> Array:
    """The columns of each row's smallest values, in ascending order."""
    if is_torch(values):
        return values.topk(count, largest=False).indices
    if isinstance(values, np.ndarray) and _SELECTED_FROM * count <= values.shape[1]:
        chosen = np.argpartition(values, count - 1, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(values, chosen, axis=1), axis=1)
        return np.take_along_axis(chosen, order, axis=1)
    return namespace(values).argsort(values, axis=1, stable=False)[:, :count]


def take_each(table: Array, indices: Array) -> Array:
    """`table[indices]`, for indices of any shape."""
    xp = namespace(table)
    return xp.reshape(xp.take(table, xp.reshape(indices, (-1,))), indices.shape)
