"""The regression statistics that need a quantile, and so keep one value per sample and output."""

import dataclasses
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    device_of,
    is_immutable,
    namespace,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.regression.cells import Cells
from gpumetrics._kernels.regression.kept_values import KeptValues, value_keeper
from gpumetrics._kernels.regression.quantiles import quantiles
from gpumetrics._kernels.regression.sums import term_totals, totals_adder
from gpumetrics._kernels.regression.terms import ErrorTerm, Exact
from gpumetrics._kernels.shared.keys import may_round
from gpumetrics._state.faults import Faults
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import commit, together
from gpumetrics._statistics.base import Bound, Holds
from gpumetrics._statistics.regression import Losses, RegressionStatistic, empty_table


def _bind_kept(
    samples: Samples, of_errors: bool, faults: Faults, state: KeptValues | None
) -> Bound:
    if state is None:
        xp, shape = namespace(samples.true), (0, samples.true.shape[1])
        state = KeptValues(
            Rows.of(xp.empty(shape, dtype=xp.float64, device=device_of(samples.true)))
        )
    remainders = not of_errors and may_round(samples.true)
    state = state.ready_for(remainders=remainders, weights=samples.weights is not None)
    return Bound(state, value_keeper(samples, of_errors, faults, state))


def _keep(samples: Samples, of_errors: bool, faults: Faults) -> KeptValues:
    state, keep = _bind_kept(samples, of_errors, faults, None)
    commit(keep(samples))
    if samples.groups is not None:
        xp = namespace(samples.groups)
        state.groups = xp.astype(samples.groups[:, 0], xp.int64, copy=True)
        state.n_groups = samples.n_groups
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
    takes_groups = True
    key_options = ("one_output",)
    state_type = KeptValues
    holds = Holds.SAMPLES
    cost = 20

    def bind(self, batch: Batch, faults: Faults, state: KeptValues | None) -> Bound:
        return _bind_kept(batch.samples, True, faults, state)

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
    takes_groups = True
    key_options = ("one_output", "alpha")
    state_type = KeptValues
    holds = Holds.SAMPLES
    cost = 20
    alpha: float

    def bind(self, batch: Batch, faults: Faults, state: KeptValues | None) -> Bound | None:
        samples, term = batch.samples, ErrorTerm("pinball", self.alpha)
        if is_immutable(samples.true):
            return None
        kept, keep = _bind_kept(samples, False, faults, state)
        if state is None:
            kept.totals = empty_table(samples, 2)
        return Bound(kept, together(keep, totals_adder(samples, term, faults, kept.totals)))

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
