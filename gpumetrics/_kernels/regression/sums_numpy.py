"""Regression sums in NumPy: in blocks on threads, and with no pass that looks for bad values.

NaN and infinity show in the sums. The portable body then finds and reports them.
"""

import functools
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray, is_all_true
from gpumetrics._kernels.regression import sums
from gpumetrics._kernels.regression.blocks import reduce_blocks
from gpumetrics._kernels.regression.cells import Cells
from gpumetrics._kernels.regression.moments import CENTRES, Partner, is_well_centred, moment_fields
from gpumetrics._kernels.regression.terms import ErrorTerm, screen, subtract
from gpumetrics._kernels.regression.terms_numpy import BLOCK_ELEMENTS, NumpyWorkspace
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_EINSUM_FROM = 1 << 11  # elements; it takes a microsecond longer to call


class _NumpyCells(Cells):
    """Never calls BLAS, whose threads wait for milliseconds beside a busy core."""

    def zeros(self) -> HostArray:
        return np.zeros(self.shape)

    def count(self, weights: HostArray | None) -> Any:
        if weights is not None or self._groups is not None:
            return self.sum(weights).astype(np.float64, copy=False)
        counts = np.empty(self.shape)
        counts.fill(len(self._like))
        return counts

    def sum(self, values: HostArray | None, factors: HostArray | None = None) -> Any:
        if values is None or self._groups is not None:
            return super().sum(values, factors)
        if values.size < _EINSUM_FROM:
            return np.add.reduce(values if factors is None else values * factors)
        # No temporary, and unlike np.sum fast for a few outputs too.
        if factors is None:
            return np.einsum("ns->s", values)
        return np.einsum("ns,ns->s", values, factors)

    def max(self, values: HostArray) -> Any:
        if self._groups is None:
            return values.max(axis=0, initial=0)
        largest = self.zeros()
        np.maximum.at(largest.reshape(-1), self._indices.ravel(), values.ravel())
        return largest


@np.errstate(all="ignore")
def term_totals(samples: Samples, term: ErrorTerm, faults: Faults) -> Any:
    def table_of(block: Samples, outputs: slice) -> HostArray:
        is_suspect = term.is_bounded and _exceeds_bounds(block, term)
        keep = screen(block, term, faults) if is_suspect else block.kept()
        cells, work = _NumpyCells(block), NumpyWorkspace(block.true)
        return np.array(sums.total_rows(block, keep, cells, work, term))

    merge = functools.partial(sums.merge_totals, term)
    return if_finite(reduce_blocks(samples, term.fields, table_of, BLOCK_ELEMENTS, merge))


def _exceeds_bounds(samples: Samples, term: ErrorTerm) -> bool:
    true_bound, pred_bound = term.bounds
    return bool(true_bound.excludes(samples.true).any() or pred_bound.excludes(samples.pred).any())


@np.errstate(all="ignore")
def sums_about(samples: Samples, centres: HostArray, partner: Partner, faults: Faults) -> Any:
    def table_of(block: Samples, outputs: slice) -> HostArray:
        own, cells, work = centres[..., outputs], _NumpyCells(block), NumpyWorkspace(block.true)
        return np.array(sums.moment_rows(block, block.kept(), cells, work, own, partner))

    return if_finite(reduce_blocks(samples, moment_fields(partner), table_of, BLOCK_ELEMENTS))


def if_finite(table: HostArray) -> Any:
    """Of a table of `Moments`, the second moments show every bad value."""
    shown = table[6:8] if len(table) >= 8 else table
    return table if is_all_true(np.isfinite(shown)) else NotImplemented


@np.errstate(all="ignore")
def centred_moments(samples: Samples, partner: Partner, faults: Faults) -> Any:
    """One pass about a guessed centre in place of three, unless the guess turns out poor."""
    if not len(samples.true):
        return NotImplemented
    centres = _guess_centres(samples, partner)
    table = sums.sums_about(samples, centres, partner, faults)
    table[CENTRES] = centres
    return table if is_well_centred(table) else NotImplemented


@np.errstate(all="ignore")
def extended_moments(samples: Samples, partner: Partner, faults: Faults, table: HostArray) -> Any:
    """Sums about the table's own centres simply add up, as long as those stay near the means."""
    if not np.count_nonzero(table[0]):  # an empty table has no centres yet
        return NotImplemented
    both = sums.sums_about(samples, table[CENTRES], partner, faults)
    both += table
    return both if is_well_centred(both) else NotImplemented


def _guess_centres(samples: Samples, partner: Partner) -> HostArray:
    """The median of the first rows: one outlier does not move it, and a constant is itself."""
    true = samples.true[:3]
    groups = () if samples.groups is None else (samples.n_groups,)
    centres = np.zeros((2, *groups, true.shape[1]))
    if partner != "error":
        pred = samples.pred[:3, 0]
        centres[1] = _median_of_three(pred if partner == "prediction" else subtract(true, pred))
    centres[0] = _median_of_three(true)
    if samples.mask is not None or samples.ignore_index is not None:
        centres[~np.isfinite(centres)] = 0
    return centres


def _median_of_three(rows: HostArray) -> HostArray:
    """Or of fewer, and passing over NaN. A sort would cost a call per output."""
    first, middle, last = rows[0], rows[len(rows) // 2], rows[-1]
    return np.fmax(np.fmin(first, middle), np.fmin(np.fmax(first, middle), last))
