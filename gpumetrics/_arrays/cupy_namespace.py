"""CuPy's Array API functions, with reductions that never compile CUB's templates.

CuPy comes with code for the `sum`, `min`, `max` and whole-array `argmax` of plain numbers. For any
other reduction over adjacent elements it compiles CUB, which takes seconds for each. These give the
same values through the former, or through CuPy's small general kernel.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import array_api_compat.cupy as compat
import cupy
import numpy as np

Array: TypeAlias = cupy.ndarray
Axis: TypeAlias = int | tuple[int, ...] | None


def __getattr__(name: str) -> Any:
    return globals().setdefault(name, getattr(compat, name))


def sum(x: Array, /, *, axis: Axis = None, dtype: Any = None, keepdims: bool = False) -> Array:
    dtype = np.empty(0, x.dtype).sum(dtype=dtype).dtype
    if dtype == x.dtype or _is_whole(x, axis):
        return _precompiled(cupy.sum, x.astype(dtype, copy=False), axis, keepdims)
    return _in_general_kernel(cupy.sum, x, axis, dtype=dtype, keepdims=keepdims)


def max(x: Array, /, *, axis: Axis = None, keepdims: bool = False) -> Array:
    return _precompiled(cupy.max, x, axis, keepdims)


def min(x: Array, /, *, axis: Axis = None, keepdims: bool = False) -> Array:
    return _precompiled(cupy.min, x, axis, keepdims)


def any(x: Array, /, *, axis: Axis = None, keepdims: bool = False) -> Array:
    if not x.size:
        return cupy.any(x, axis, keepdims=keepdims)
    return max(_as_bytes(x), axis=axis, keepdims=keepdims).view(bool)


def all(x: Array, /, *, axis: Axis = None, keepdims: bool = False) -> Array:
    if not x.size:
        return cupy.all(x, axis, keepdims=keepdims)
    return min(_as_bytes(x), axis=axis, keepdims=keepdims).view(bool)


def count_nonzero(x: Array, /, *, axis: Axis = None, keepdims: bool = False) -> Array:
    return sum(x.astype(bool, copy=False), axis=axis, keepdims=keepdims)


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    if _is_whole(x, axis):
        return _precompiled(cupy.argmax, x, axis, keepdims)
    return _in_general_kernel(cupy.argmax, x, axis, keepdims=keepdims)


def _as_bytes(x: Array) -> Array:
    return x.astype(bool, copy=False).view(np.uint8)


def _axes(x: Array, axis: Axis) -> tuple[int, ...]:
    return np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)


def _is_whole(x: Array, axis: Axis) -> bool:
    """Whether the result has one element."""
    return set(np.delete(x.shape, _axes(x, axis))) <= {1}


def _precompiled(reduce: Callable[..., Array], x: Array, axis: Axis, keepdims: bool) -> Array:
    """CuPy does not find its code for a single column, unless that is reduced as a whole."""
    if axis is None or not _is_whole(x, axis):
        return reduce(x, axis=axis, keepdims=keepdims)
    return reduce(x).reshape((1,) * (x.ndim - (not keepdims) * len(_axes(x, axis))))


def _in_general_kernel(reduce: Callable[..., Array], x: Array, axis: Axis, **options: Any) -> Array:
    """CUB takes only contiguous arrays, so broadcasting to two copies avoids it."""
    axes = tuple(each + 1 for each in _axes(x, axis))
    return reduce(cupy.broadcast_to(x, (2, *x.shape)), axis=axes, **options)[0]
