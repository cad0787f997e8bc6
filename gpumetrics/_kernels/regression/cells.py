"""Sums and maxima over rows, per output or per group and output."""

import functools
import math

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.regression.terms import subtract
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._state.samples import Samples, zero_unless


class Cells:
    """Reduces (N, S) arrays to one value per output or, with groups, per group and output."""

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
        if self._xp is np:
            return np.zeros(self.shape)
        return self._xp.zeros(self.shape, dtype=self._xp.float64, device=device_of(self._like))

    def count(self, weights: Array) -> Array:
        """`sum`, where None stands for ones."""
        if weights is not None or self._groups is not None:
            return self._xp.astype(self.sum(weights), self._xp.float64, copy=False)
        if self._xp is not np:
            return self.zeros() + self._like.shape[0]
        counts = np.empty(self.shape)
        counts.fill(len(self._like))
        return counts

    def sum(self, values: Array, factors: Array = None) -> Array:
        xp = self._xp
        if xp is np and self._groups is None:
            if self.shape == (1,):  # `@` would hold the GIL, since its result is small
                return np.add.reduce(values) if factors is None else values[:, 0].dot(factors)
            # No temporary, and unlike np.sum fast for a few outputs too.
            if factors is None:
                return np.einsum("ns->s", values)
            if not factors.strides[1]:
                return factors[:, 0].dot(values)
            return np.einsum("ns,ns->s", values, factors)
        if factors is not None:
            values = values * factors
        if self._groups is None:
            return xp.sum(values, axis=0)
        return xp.reshape(scatter_add(self._indices, values, math.prod(self.shape)), self.shape)

    def max(self, values: Array) -> Array:
        """Of values that are not negative; 0 for a cell without any."""
        xp, zeros = self._xp, self.zeros()
        if not values.shape[0]:
            return zeros
        if self._groups is None:
            return xp.max(values, axis=0)
        indices, values = xp.reshape(self._indices, (-1,)), xp.reshape(values, (-1,))
        if xp is np:
            np.maximum.at(zeros.reshape(-1), indices, values)
            return zeros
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
        xp = self._xp
        taken = xp.take(xp.reshape(per_cell, (-1,)), xp.reshape(self._indices, (-1,)))
        return xp.reshape(taken, self._groups.shape)


def _has_row_weights(samples: Samples) -> bool:
    """Whether several outputs on the host share them."""
    weights = samples.weights
    return isinstance(weights, np.ndarray) and weights.shape[1] > 1 and not weights.strides[1]


class Chunk(Cells):
    """Samples with the entries to keep, and what all sums over them need."""

    def __init__(self, samples: Samples, keep: Array, *, is_shared: bool = False) -> None:
        Cells.__init__(self, samples)
        self.true, self.pred, self.keep = samples.true, samples.pred[:, 0, :], keep
        self._is_weighted = samples.weights is not None
        if keep is None and self._groups is None and _has_row_weights(samples):
            of_rows = samples.weights[:, :1].astype(np.float64)
            self.weights = np.broadcast_to(of_rows, samples.weights.shape)
            self.weight = np.full(self.shape, of_rows.sum())
        else:
            self.weights = samples.kept_weights(keep)
            self.weight = self.count(self.weights)
        self._errors = subtract(self.true, self.pred) if is_shared else None

    def errors(self) -> Array:
        """A new array."""
        return subtract(self.true, self.pred) if self._errors is None else self._errors.copy()

    def n_samples(self) -> Array:
        if not self._is_weighted:
            return self.weight
        xp = self._xp
        return self.count(None if self.keep is None else xp.astype(self.keep, xp.float64))
