"""Copies of the data whose distances can neither overflow nor vanish."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from gpumetrics._arrays.libraries import Array, dtype_name, namespace
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.threads import even_slices, parallel_map, single_threaded_blas
from gpumetrics._state.samples import chunk_elements

T = TypeVar("T")
R = TypeVar("R")

# The largest value is scaled to 2**this, which leaves room for sums of squares.
_TOP_EXPONENT = {"float32": 48, "float64": 300}
# Up to this ratio of values, the square of the least difference is then a normal float32.
_FLOAT32_RANGE = 2.0**84
# A float64 sum below this may have lost digits to terms that underflowed.
UNDERFLOW = 2.0**-980


class Extent(NamedTuple):
    """The magnitudes in an array. Extents of parts merge by maximum and minimum."""

    largest: float  # not finite if any value is not
    smallest: float  # that is not zero; infinity if all are

    def working_dtype(self, stored_as: str) -> str:
        is_narrow = stored_as in ("float16", "bfloat16", "float32")
        fits = self.largest <= self.smallest * _FLOAT32_RANGE
        return "float32" if is_narrow and fits else "float64"

    def scale(self, dtype: str) -> float:
        """A power of two, so that scaling rounds nothing."""
        return 2.0 ** min(_TOP_EXPONENT[dtype] - math.frexp(self.largest)[1], 1023)

    def may_underflow(self, power: int = 2, scale: float | None = None) -> bool:
        """Whether a difference of two scaled float64 values, to this power, can be too small."""
        least_difference = self.smallest * (scale or self.scale("float64")) * 2.0**-53
        return bool(least_difference < UNDERFLOW ** (1 / power))


@primitive(cuda="points_cuda")
def extent(points: Array) -> Extent:
    """Waits for the device."""
    xp = namespace(points)

    def of_rows(rows: slice) -> tuple[float, float]:
        part = points[rows, :]
        sizes = xp.abs(part if dtype_name(part) == "float32" else xp.astype(part, xp.float64))
        if (smallest := float(xp.min(sizes))) == 0:
            smallest = float(xp.min(xp.where(sizes == 0, xp.full_like(sizes, math.inf), sizes)))
        return float(xp.max(sizes)), smallest

    largest, smallest = np.transpose(map_beside(points, of_rows, row_chunks(points)))
    return Extent(float(largest.max()), float(smallest.min()))


@primitive(cuda="points_cuda")
def scaled_rows(points: Array, order: Array, scale: float, dtype: str) -> Array:
    """`points[order] * scale` in float32 or float64."""
    xp = namespace(points)

    is_direct = xp is np and points.dtype == dtype and scale <= float(np.finfo(dtype).max)

    def scaled(part: Array) -> Array:
        if is_direct:
            return part * scale
        return xp.astype(xp.astype(part, xp.float64) * scale, getattr(xp, dtype), copy=False)

    return map_rows(scaled, points, order, dtype)


def nonzero_or_one(divisors: Array) -> Array:
    xp = namespace(divisors)
    return xp.where(divisors == 0, xp.ones_like(divisors), divisors)


def squared_norms(rows: Array) -> Array:
    xp = namespace(rows)
    if xp is not np:
        return xp.sum(rows * rows, axis=1)
    # A dot product per row pays only for long rows.
    return np.vecdot(rows, rows) if rows.shape[1] >= 32 else np.einsum("ij,ij->i", rows, rows)


def take_rows(points: Array, indices: Array) -> Array:
    # NumPy's `take` would first copy all of an array that is not contiguous.
    if isinstance(points, np.ndarray):
        return points.take(indices, 0) if points.flags.c_contiguous else points[indices]
    return namespace(points).take(points, indices, axis=0)


def chunk_rows(points: Array) -> int:
    return max(1, chunk_elements(points) // int(points.shape[1]))


def row_chunks(points: Array) -> list[slice]:
    return even_slices(points.shape[0], chunk_rows(points))


def map_rows(convert: Callable[[Array], Array], points: Array, order: Array, dtype: str) -> Array:
    xp, chunks = namespace(points), even_slices(order.shape[0], chunk_rows(points))
    if xp is not np:
        return xp.concat([convert(take_rows(points, order[rows])) for rows in chunks])
    result = np.empty((len(order), points.shape[1]), dtype)

    def fill(rows: slice) -> None:
        result[rows] = convert(take_rows(points, order[rows]))

    map_beside(points, fill, chunks)
    return result


def map_beside(array: Array, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """On our threads for NumPy; other libraries have their own, and per-thread streams."""
    if len(items) < 2 or not isinstance(array, np.ndarray):
        return [function(item) for item in items]
    with single_threaded_blas():
        return parallel_map(function, items)
