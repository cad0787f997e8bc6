"""The Tweedie deviance of the predictions and of the mean of y_true, in fixed memory.

A deviance d is a Bregman divergence, so its sum about a centre c gives that about any other, m:

    Σ w d(y, m) = Σ w d(y, c) + Σ w d(c, m) + 2 Σ w (y - c) (θ(c) - θ(m)),

with θ(x) = x**(1 - power) / (1 - power). Where c is the mean, the last term is rounding error and
the others are positive: nothing cancels.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.regression.cells import Cells
from gpumetrics._kernels.regression.moments import Moments, without
from gpumetrics._kernels.regression.sums import centred_moments, term_totals
from gpumetrics._kernels.regression.terms import (
    PLAIN,
    ErrorTerm,
    Exact,
    box_cox,
    deviance,
    exact_difference,
    screen,
)
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import zero_unless
from gpumetrics._statistics.regression import (
    Losses,
    RegressionStatistic,
    describe_bounds,
    infinite_if_overflowed,
)

_SMALLEST_CENTRE = 2.0**-500  # stands in for a mean of 0, about which no deviance is defined


class _DevianceSums(NamedTuple):
    n_samples: Array
    weight: Array
    centre: Array
    first: Array
    about_centre: Array
    model: Array

    def about(self, centre: Array, power: float) -> "_DevianceSums":
        xp, step = namespace(centre), self.centre - centre
        between = self.weight * deviance(Exact(self.centre), Exact(centre), power)
        slope = centre ** (1 - power) * box_cox(_log_ratio(self.centre, centre), 1 - power)
        total = (
            self.about_centre
            + zero_unless(xp.isfinite(between) | (self.weight != 0), between)
            + zero_unless(self.first != 0, 2 * self.first * slope)
        )
        first = self.first + self.weight * step
        return self._replace(centre=centre, first=first, about_centre=total)


def _log_ratio(top: Array, bottom: Array) -> Array:
    xp, step = namespace(top), top - bottom
    return xp.copysign(xp.log1p(xp.abs(step) / xp.minimum(top, bottom)), step)


def _common_centre(left: _DevianceSums, right: _DevianceSums) -> Array:
    """The mean of both, clipped to their centres: weights of both signs can put it anywhere."""
    xp = namespace(left.centre)
    base = xp.where(xp.abs(left.weight) >= xp.abs(right.weight), left.centre, right.centre)
    first = sum(side.first + side.weight * (side.centre - base) for side in (left, right))
    mean = base + first / (left.weight + right.weight)
    low, high = xp.minimum(left.centre, right.centre), xp.maximum(left.centre, right.centre)
    return xp.where(mean > 0, xp.minimum(xp.maximum(mean, low), high), high)


@dataclasses.dataclass(eq=False)
class DeviancesTable(Record):
    """float64 (6, outputs): the count, the sum of the weights, a positive centre c, and the sums of
    w (y_true - c), w d(y_true, c) and w d(y_true, y_pred).
    """

    group_axis = 1
    table: Array = stored("deviances")


@dataclasses.dataclass(frozen=True)
class TweedieDeviances(RegressionStatistic[Losses]):
    """For a power other than 0. The constant's loss is NaN if the mean is no valid prediction."""

    name = "tweedie_deviances"
    takes_groups = True
    key_options = ("one_output", "power")
    state_type = DeviancesTable
    power: float

    @np.errstate(all="ignore")
    def collect(self, batch: Batch, faults: Faults) -> DeviancesTable:
        term, xp = ErrorTerm("deviance", self.power), namespace(batch.samples.true)
        describe_bounds(term, faults)
        # On an accelerator, every pass must leave out the same bad samples.
        keep = screen(batch.samples, term, faults)
        samples = batch.samples._replace(mask=keep, ignore_index=None)
        model = term_totals(samples, term, faults)
        moments = Moments.of(centred_moments(samples, "error", faults))
        mean, variance = moments.mean(), xp.abs(moments.second / moments.weight)
        size = xp.abs(mean) + zero_unless(xp.isfinite(variance), xp.sqrt(variance))
        centre = xp.where(mean > 0, mean, PLAIN.at_least(size, _SMALLEST_CENTRE))
        # A sum that overflows must show in the result, not pass for a bad prediction.
        moments = moments.about(xp.where(xp.isfinite(centre), centre, xp.ones_like(centre)))
        count, weight, centre, first = (field[0, ...] for field in moments[:4])
        constant = xp.broadcast_to(Cells(samples).look_up(centre), samples.true.shape)
        about_centre = term_totals(samples._replace(pred=constant[:, None, :]), term, faults)
        table = xp.stack([count, weight, centre, first, about_centre[1, ...], model[1, ...]])
        return DeviancesTable(table)

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen(batch.samples, ErrorTerm("deviance", self.power), faults)

    @np.errstate(all="ignore")
    def merge(self, state: DeviancesTable, other: DeviancesTable) -> DeviancesTable:
        xp = namespace(state.table)
        left, right = (
            _DevianceSums(*xp.unstack(state.table)),
            _DevianceSums(*xp.unstack(other.table)),
        )
        centre = _common_centre(left, right)
        pairs = zip(left.about(centre, self.power), right.about(centre, self.power), strict=True)
        both = _DevianceSums(*(ours + theirs for ours, theirs in pairs))
        return DeviancesTable(xp.stack(list(both._replace(centre=centre))))

    @np.errstate(all="ignore")
    def finish(self, state: DeviancesTable, layout: Layout, options: InputOptions) -> Losses:
        sums = _DevianceSums(*to_numpy(state.table))
        mean = exact_difference(sums.centre, -sums.first / sums.weight)
        excess = sums.weight * deviance(mean, Exact(sums.centre), self.power)
        constant = without(sums.about_centre, excess)
        constant = np.where(
            mean.value <= 0, constant, infinite_if_overflowed(constant, sums.weight)
        )
        # A mean of 0 without a loss is that of a constant target.
        is_negative = without(sums.centre, -sums.first / sums.weight) < 0
        constant[is_negative | ((mean.value <= 0) & (constant != 0))] = np.nan
        root = np.maximum(mean.value ** (1 - self.power / 2), _SMALLEST_CENTRE)
        centre = np.where(mean.value > 0, root, 0)
        return Losses(sums.n_samples, sums.weight, sums.model, constant, centre)
