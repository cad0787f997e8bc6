"""The formulas' temporaries in NumPy: written in place, in memory that each thread keeps.

The system hands out large arrays as fresh pages, whose faults cost more than the arithmetic.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._kernels.regression.terms import Exact, Workspace, deviance_series, widen
from gpumetrics._kernels.shared.keys import may_round

BLOCK_ELEMENTS = 1 << 17
_REUSED_FROM = 1 << 13  # elements; malloc reuses smaller arrays itself


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.arrays: list[HostArray] = []


_buffers = _Buffers()


class NumpyWorkspace(Workspace):
    """For temporaries laid out like one block. A thread may use only its latest workspace."""

    def __init__(self, block: HostArray) -> None:
        self._block, self._used = block, 0

    def _empty(self) -> HostArray:
        block = self._block
        if not _REUSED_FROM <= block.size <= BLOCK_ELEMENTS:
            return np.empty_like(block, np.float64)
        if self._used == len(_buffers.arrays):
            _buffers.arrays.append(np.empty(BLOCK_ELEMENTS))
        self._used += 1
        flat = _buffers.arrays[self._used - 1][: block.size]
        return flat.reshape(block.shape, order="F" if block.strides[0] == block.itemsize else "C")

    def new(self, function: Callable[..., Array], *arguments: Array) -> Any:
        return function(*arguments, out=self._empty())

    def in_place(self, function: Callable[..., Array], values: Array, *others: Array) -> Any:
        return function(values, *others, out=values)

    def release(self) -> None:
        self._used = 0

    def widen(self, array: HostArray) -> Exact:
        if array.dtype == np.float64 or may_round(array):
            return widen(array)
        wide = self._empty()
        wide[...] = array
        return Exact(wide)

    def subtract(self, left: HostArray, right: HostArray) -> Any:
        if not left.dtype.kind == right.dtype.kind == "f" and (may_round(left) or may_round(right)):
            return super().subtract(left, right)
        difference = self._empty()
        if left.dtype == np.float64:
            return np.subtract(left, right, out=difference)
        difference[...] = left  # faster than a cast inside np.subtract
        difference -= right
        return difference

    def at_least(self, values: HostArray, floor: float) -> Any:
        """Looking is much cheaper than writing."""
        return values if values.min(initial=floor) >= floor else self.new(np.maximum, values, floor)

    def series_where(
        self, is_close: HostArray, shape: HostArray, true: Exact, mean: Exact, a: float
    ) -> HostArray:
        if len(flat := np.flatnonzero(is_close)):
            close = np.unravel_index(flat, shape.shape)
            true, mean = (
                Exact(*(None if part is None else part[close] for part in side))
                for side in (true, mean)
            )
            shape[close] = deviance_series(true, mean, a)
        return shape
