"""The regression statistics that need a quantile, and so keep one value per sample and output."""

import dataclasses
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.records import Record, stored
from gpumetrics._kernels.core.rows import Rows
from gpumetrics._kernels.core.samples import Samples, zero_unless
from gpumetrics._kernels.regression.quantiles import quantiles
from gpumetrics._kernels.regression.sums import Cells, kept_values, term_totals
from gpumetrics._kernels.regression.terms import ErrorTerm, Exact
from gpumetrics._statistics.regression import Losses, RegressionStatistic


@dataclasses.dataclass(eq=False)
class KeptValues(Record):
    """All float64."""

    values: Rows = stored("values")  # (N, outputs); NaN for the entries left out
    # Like the values, once a batch had 64-bit integers: what rounding them left over.
    remainders: Rows = stored("remainders")
    weights: Rows = stored("weights")  # (N,), once a batch had some
    totals: Array = stored("totals")  # for PinballLosses, as in TotalsTable
    groups: Array = None
    n_groups: int = 0

    def ready_for(self, *, remainders: bool, weights: bool) -> "KeptValues":
        xp, state = namespace(self.values.block), self
        if remainders and self.remainders is None:
            state = state.replace(remainders=self.values.map(xp.zeros_like))
        if weights and self.weights is None:
            state = state.replace(weights=self.values.map(lambda rows: xp.ones_like(rows[:, 0])))
        return state

    def extended(self, other: "KeptValues") -> "KeptValues":
        ours, theirs = (
            left.ready_for(
                remainders=right.remainders is not None, weights=right.weights is not None
            ).arrays()
            for left, right in ((self, other), (other, self))
        )
        return KeptValues(
            **{
                field: own + theirs[field] if field == "totals" else own.extended(theirs[field])
                for field, own in ours.items()
            }
        )


def _keep(samples: Samples, of_errors: bool, faults: Faults) -> KeptValues:
    xp, kept = namespace(samples.true), kept_values(samples, of_errors, faults)
    state = KeptValues(Rows.of(kept.value), n_groups=samples.n_groups)
    if kept.remainder is not None:
        state.remainders = Rows.of(kept.remainder)
    if samples.weights is not None:
        state.weights = Rows.of(xp.astype(samples.weights[:, 0], xp.float64, copy=True))
    if samples.groups is not None:
        state.groups = xp.astype(samples.groups[:, 0], xp.int64, copy=True)
    return state


class _Kept(NamedTuple):
    """KeptValues, each in one piece."""

    values: Array
    remainders: Array
    weights: Array
    groups: Array
    n_groups: int

    @classmethod
    def of(cls, state: KeptValues) -> "_Kept":
        values, remainders, weights = (
            None if rows is None else rows.joined()
            for rows in (state.values, state.remainders, state.weights)
        )
        xp = namespace(values)
        if weights is not None and xp is not np:  # a bad weight's sample is already left out
            weights = zero_unless(xp.isfinite(weights), weights)
        return cls(values, remainders, weights, state.groups, state.n_groups)

    def quantiles(self, level: float) -> Array:
        return quantiles(self.values, level, self.weights, self.groups, self.n_groups)

    def as_samples(self) -> Samples:
        """The values as both truth and prediction."""
        xp, values = namespace(self.values), self.values
        weights, groups = (
            None if column is None else xp.broadcast_to(column[:, None], values.shape)
            for column in (self.weights, self.groups)
        )
        mask = ~xp.isnan(values)
        mask = None if xp is np and mask.all() else mask
        return Samples(values, values[:, None, :], weights, mask, groups, self.n_groups)


@dataclasses.dataclass(frozen=True)
class AbsoluteErrors(RegressionStatistic[HostArray]):
    """Every absolute error. The summary is each output's median, NaN if no sample counts."""

    name = "absolute_errors"
    state_type = KeptValues
    keeps_samples = True
    cost = 20

    def collect(self, batch: Batch, faults: Faults) -> KeptValues:
        return _keep(batch.samples, True, faults)

    def merge(self, state: KeptValues, other: KeptValues) -> KeptValues:
        return state.extended(other)

    def finish(self, state: KeptValues, layout: Layout, options: InputOptions) -> HostArray:
        return to_numpy(_Kept.of(state).quantiles(0.5))


@dataclasses.dataclass(frozen=True)
class PinballLosses(RegressionStatistic[Losses]):
    """The pinball loss of the predictions, and every true value for that of their quantile."""

    name = "pinball_losses"
    state_type = KeptValues
    keeps_samples = True
    cost = 20
    alpha: float

    def collect(self, batch: Batch, faults: Faults) -> KeptValues:
        state = _keep(batch.samples, False, faults)
        state.totals = term_totals(batch.samples, ErrorTerm("pinball", self.alpha), faults)
        return state

    def merge(self, state: KeptValues, other: KeptValues) -> KeptValues:
        return state.extended(other)

    def finish(self, state: KeptValues, layout: Layout, options: InputOptions) -> Losses:
        kept = _Kept.of(state)
        xp, samples = namespace(kept.values), kept.as_samples()
        cells = Cells(samples)

        def quantile_per_entry(kept: _Kept) -> Array:
            per_cell = kept.quantiles(self.alpha)
            return cells.look_up(zero_unless(~xp.isnan(per_cell), per_cell))

        if kept.remainders is not None:  # seen from near the quantile, float64 holds the values
            origin = Exact(quantile_per_entry(kept))
            kept = kept._replace(values=Exact(kept.values, kept.remainders).minus(origin))
        constant = xp.broadcast_to(quantile_per_entry(kept), kept.values.shape)
        samples = samples._replace(true=kept.values, pred=constant[:, None, :])
        loss = term_totals(samples, ErrorTerm("pinball", self.alpha), Faults())
        count = cells.count(None if samples.mask is None else xp.astype(samples.mask, xp.float64))
        return Losses(*to_numpy(xp.concat([count[None, ...], state.totals, loss[1:, ...]])))
