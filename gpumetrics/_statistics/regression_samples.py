"""The regression statistics that need a quantile or ranks, and so keep every sample."""

import dataclasses
import math

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    device_of,
    is_immutable,
    namespace,
    size_of,
    to_numpy,
)
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.regression.cells import Cells
from gpumetrics._kernels.regression.moments import moment_fields
from gpumetrics._kernels.regression.quantiles import quantiles
from gpumetrics._kernels.regression.ranks import doubled_ranks
from gpumetrics._kernels.regression.sums import centred_moments, term_totals, totals_adder
from gpumetrics._kernels.regression.terms import ErrorTerm, Exact
from gpumetrics._kernels.rows.appending import KeptRows
from gpumetrics._kernels.rows.keep import Numbers
from gpumetrics._kernels.shared.scans import nonzero_range
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import stored
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import together
from gpumetrics._statistics.base import Bound
from gpumetrics._statistics.kept import KeptStatistic
from gpumetrics._statistics.mixed_dtypes import joined_in_order, joined_with_remainders
from gpumetrics._statistics.regression import Losses, RegressionStatistic, Spreads, empty_table


def _as_samples(state: KeptRows, true: Array, pred: Array) -> Samples:
    """These (rows, outputs) values, with the weights, groups and dropped entries of the state."""
    xp, dropped = namespace(true), state.joined("dropped")
    weights, groups = (
        None if column is None else xp.broadcast_to(column[:, None], true.shape)
        for column in (state.joined("weights"), state.joined("groups"))
    )
    mask = None if dropped is None else ~dropped
    return Samples(true, pred[:, None, :], weights, mask, groups, state.n_groups)


def _quantiles(samples: Samples, level: float) -> Array:
    """Of the true values, which are float64."""
    xp, values = namespace(samples.true), samples.true
    if samples.mask is not None:
        values = xp.where(samples.mask, values, xp.full_like(values, math.nan))
    weights, groups = (
        None if column is None else column[:, 0] for column in (samples.weights, samples.groups)
    )
    return quantiles(values, level, weights, groups, samples.n_groups)


@dataclasses.dataclass(frozen=True)
class AbsoluteErrors(KeptStatistic[HostArray], RegressionStatistic[HostArray]):
    """Every absolute error. The summary is each output's median, NaN if no sample counts."""

    name = "absolute_errors"
    key_options = ("one_output",)
    takes_groups = True
    keeps = Numbers.ERRORS
    cost = 20

    def finish(self, state: KeptRows, layout: Layout, options: InputOptions) -> HostArray:
        errors = state.true.joined()
        return to_numpy(_quantiles(_as_samples(state, errors, errors), 0.5))


@dataclasses.dataclass(eq=False)
class PinballRows(KeptRows):
    group_axis = 1
    totals: Array = stored("totals")  # as in TotalsTable


@dataclasses.dataclass(frozen=True)
class PinballLosses(KeptStatistic[Losses], RegressionStatistic[Losses]):
    """The pinball loss of the predictions, and every true value for that of their quantile."""

    name = "pinball_losses"
    key_options = ("one_output", "alpha")
    takes_groups = True
    state_type = PinballRows
    keeps = Numbers.TRUTHS
    cost = 20

    alpha: float

    @property
    def _term(self) -> ErrorTerm:
        return ErrorTerm("pinball", self.alpha)

    def collect(self, batch: Batch, faults: Faults) -> PinballRows:
        state: PinballRows = super().collect(batch, faults)
        return state.replace(totals=term_totals(batch.samples, self._term, faults))

    def bind(self, batch: Batch, faults: Faults, state: PinballRows | None) -> Bound | None:
        if is_immutable(batch.samples.true):
            return None
        rows, append = self.bind_rows(batch, self.keeps, faults, state)
        if state is None:
            rows.totals = empty_table(batch.samples, 2)
        add = totals_adder(batch.samples, self._term, faults, rows.totals)
        return Bound(rows, together(append, add))

    @np.errstate(all="ignore")  # a dropped value may be infinite
    def finish(self, state: PinballRows, layout: Layout, options: InputOptions) -> Losses:
        exact = joined_with_remainders(state.true)
        xp, samples = namespace(exact.value), _as_samples(state, exact.value, exact.value)
        cells = Cells(samples)

        def quantile_per_entry(samples: Samples) -> Array:
            per_cell = _quantiles(samples, self.alpha)
            return cells.look_up(zero_unless(~xp.isnan(per_cell), per_cell))

        if exact.remainder is not None:  # measured from near the quantile, they fit in float64
            samples = samples._replace(true=exact.minus(Exact(quantile_per_entry(samples))))
        constant = xp.broadcast_to(quantile_per_entry(samples), samples.true.shape)
        loss = term_totals(samples._replace(pred=constant[:, None, :]), self._term, Faults())
        count = cells.count(None if samples.mask is None else xp.astype(samples.mask, xp.float64))
        return Losses(*to_numpy(xp.concat([count[None, ...], state.totals, loss[1:, ...]])))


@dataclasses.dataclass(frozen=True)
class RankCovariances(KeptStatistic[Spreads], RegressionStatistic[Spreads]):
    """Each output, and each group, is ranked on its own. Takes no weights."""

    name = "rank_covariances"
    key_options = ("one_output",)
    takes_groups = True
    cost = 40

    def finish(self, state: KeptRows, layout: Layout, options: InputOptions) -> Spreads:
        true, pred = joined_in_order(state.true), joined_in_order(state.pred)
        xp, shape, samples = namespace(true), true.shape, _as_samples(state, true, pred)
        cells, mask = Cells(samples), samples.mask
        if not size_of(true):
            return Spreads.of(np.zeros((moment_fields("prediction"), *cells.shape)))
        if mask is not None and not nonzero_range(xp.reshape(~mask, (-1,))):
            mask = None
        count, segments = math.prod(cells.shape), None
        if count > 1 or mask is not None:
            own = xp.reshape(xp.arange(count, device=device_of(true)), cells.shape)
            own = xp.broadcast_to(cells.look_up(own), shape)
            if mask is not None:  # the dropped entries get a last segment to themselves
                own = xp.where(mask, own, xp.full_like(own, count))
            segments = xp.reshape(own, (-1,))
        true, pred = (
            xp.reshape(doubled_ranks(xp.reshape(side, (-1,)), segments, count + 1), shape)
            for side in (true, pred)
        )
        ranks = samples._replace(true=true, pred=pred[:, None, :], mask=mask)
        return Spreads.of(centred_moments(ranks, "prediction", Faults()))
