"""Copies of the data whose distances can neither overflow nor vanish."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    device_of,
    dtype_name,
    is_contiguous,
    is_immutable,
    is_sparse,
    namespace,
)
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.limits import map_beside
from gpumetrics._runtime.threads import even_slices
from gpumetrics._state.samples import chunk_elements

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
    needs_no_cast = dtype_name(points) == dtype and scale <= float(np.finfo(dtype).max)

    def scaled(part: Array) -> Array:
        if needs_no_cast:
            return part * scale
        return xp.astype(xp.astype(part, xp.float64) * scale, getattr(xp, dtype), copy=False)

    return map_rows(scaled, points, order, dtype)


def working_copy(points: Array, order: Array, magnitudes: Extent, stored_as: str) -> Array:
    """`points[order]`, scaled, and in float32 if that is enough for their distances."""
    dtype = magnitudes.working_dtype(stored_as)
    return scaled_rows(points, order, magnitudes.scale(dtype), dtype)


def nonzero_or_one(divisors: Array) -> Array:
    xp = namespace(divisors)
    return xp.where(divisors == 0, xp.ones_like(divisors), divisors)


@primitive(numpy="points_numpy")
def squared_norms(rows: Array) -> Array:
    return namespace(rows).sum(rows * rows, axis=1)


def take_rows(points: Array, indices: Array) -> Array:
    if is_sparse(points):
        return points.tocsr()[indices]
    if not is_contiguous(points):  # `take` may first copy all of it
        return points[indices]
    return namespace(points).take(points, indices, axis=0)


def chunk_rows(points: Array) -> int:
    return max(1, chunk_elements(points) // int(points.shape[1]))


def row_chunks(points: Array) -> list[slice]:
    return even_slices(points.shape[0], chunk_rows(points))


def map_rows(convert: Callable[[Array], Array], points: Array, order: Array, dtype: str) -> Array:
    """`convert(points[order])`, a chunk at a time. It keeps the shape, and gives this dtype."""
    xp, chunks = namespace(points), even_slices(order.shape[0], chunk_rows(points))
    if is_immutable(points):
        return xp.concat([convert(take_rows(points, order[rows])) for rows in chunks])
    shape = order.shape[0], points.shape[1]
    result = xp.empty(shape, dtype=getattr(xp, dtype), device=device_of(points))

    def fill(rows: slice) -> None:
        result[rows, :] = convert(take_rows(points, order[rows]))

    map_beside(points, fill, chunks)
    return result
