"""Sums and maxima over rows, per output or per group and output."""

import functools
import math

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._arrays.selection import take_each
from gpumetrics._state.samples import Samples, zero_unless


class Cells:
    """Reduces (N, S) arrays to one value per cell: an output, or an output within a group."""

    def __init__(self, samples: Samples) -> None:
        self._like, self._xp = samples.true, namespace(samples.true)
        self._groups, outputs = samples.groups, samples.true.shape[1]
        self.shape = (outputs,) if self._groups is None else (samples.n_groups, outputs)

    @functools.cached_property
    def _indices(self) -> Array:
        xp, outputs = self._xp, self.shape[-1]
        groups = xp.astype(self._groups, xp.int64, copy=False)
        if outputs == 1:
            return groups
        return groups * outputs + xp.arange(outputs, device=device_of(groups))

    def zeros(self) -> Array:
        return self._xp.zeros(self.shape, dtype=self._xp.float64, device=device_of(self._like))

    def count(self, weights: Array) -> Array:
        """`sum`, where None stands for ones."""
        if weights is None and self._groups is None:
            return self.zeros() + float(self._like.shape[0])
        return self._xp.astype(self.sum(weights), self._xp.float64, copy=False)

    def sum(self, values: Array, factors: Array = None) -> Array:
        xp = self._xp
        if factors is not None:
            values = values * factors
        if self._groups is None:
            return xp.sum(values, axis=0)
        return xp.reshape(scatter_add(self._indices, values, math.prod(self.shape)), self.shape)

    def max(self, values: Array) -> Array:
        """Of values that are not negative; 0 for a cell without any."""
        xp = self._xp
        if not values.shape[0]:
            return self.zeros()
        if self._groups is None:
            return xp.max(values, axis=0)
        indices, values = xp.reshape(self._indices, (-1,)), xp.reshape(values, (-1,))
        descending = xp.argsort(-values)
        order = xp.take(descending, xp.argsort(xp.take(indices, descending), stable=True))
        indices, values = xp.take(indices, order), xp.take(values, order)
        cells = xp.arange(math.prod(self.shape), device=device_of(values))
        first = xp.clip(xp.searchsorted(indices, cells), max=indices.shape[0] - 1)
        largest = zero_unless(xp.take(indices, first) == cells, xp.take(values, first))
        return xp.reshape(largest, self.shape)

    def look_up(self, per_cell: Array) -> Array:
        """Each entry's value, as an array that broadcasts to (N, S)."""
        if self._groups is None:
            return per_cell
        return take_each(self._xp.reshape(per_cell, (-1,)), self._indices)
