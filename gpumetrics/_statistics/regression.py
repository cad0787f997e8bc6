"""The regression statistics of fixed size. In their tables a count is a float64, exact to 2**53."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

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
from gpumetrics._kernels.regression.moments import Moments, Partner, merge_moments, moment_fields
from gpumetrics._kernels.regression.sums import (
    centred_moments,
    merge_totals,
    moments_adder,
    term_totals,
    totals_adder,
)
from gpumetrics._kernels.regression.terms import ErrorTerm, TermName, screen
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples
from gpumetrics._statistics.base import Bound, Resampling, Statistic, Summary, Takes


def infinite_if_overflowed(spread: HostArray, weight: HostArray) -> HostArray:
    """A difference of sums that overflowed is NaN, which would be taken for undefined."""
    return np.where(np.isfinite(spread) | (weight == 0), spread, np.inf)


class ErrorSums(NamedTuple):
    """Per output."""

    weight: HostArray
    total: HostArray
    size: HostArray | None = None  # of the true values, for a term that `sums_sizes`


class Losses(NamedTuple):
    """Per output, the total loss of the predictions and of the best constant prediction."""

    n_samples: HostArray
    weight: HostArray
    model: HostArray
    constant: HostArray
    centre: HostArray | None = None  # the mean of y_true, in the unit of the root of a loss
    exponent: HostArray | None = None  # the data was divided by 2 to this power

    def variances(self) -> HostArray:
        """Proportional to the outputs' variances, if the loss is the squared error."""
        if self.exponent is None or not self.constant.any():
            return self.constant
        largest = self.exponent[self.constant != 0].max()
        return np.ldexp(self.constant, 2 * (self.exponent - largest))


class Spreads(NamedTuple):
    """Per output. Fields in pairs have a first axis for y_true and y_pred."""

    weight: HostArray
    centres: HostArray  # near the means
    offsets: HostArray  # from there to the means
    squares: HostArray  # the weighted sums of squares about the means
    products: HostArray  # and that of the products of both deviations
    exponents: HostArray | None = None  # the data was divided by 2 to these powers

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, table: Array) -> "Spreads":
        moments = Moments.of(to_numpy(table))
        weight, offsets = moments.weight[0], moments.first / moments.weight
        squares = infinite_if_overflowed(moments.spread(), weight)
        return cls(weight, moments.centre, offsets, squares, moments.joint_spread())


@dataclasses.dataclass(frozen=True)
class RegressionStatistic(Statistic[Summary]):
    """Reads numbers, as many predicted as true. The last axis of a summary is the outputs'."""

    takes = Takes(numbers=True)

    one_output: bool = dataclasses.field(default=False, kw_only=True, compare=False)

    def for_options(self, options: InputOptions) -> Statistic[Summary]:
        if options.predictions is not None:
            raise ValueError(
                f"predictions={options.predictions!r} is for class scores, and a regression "
                "metric takes predicted values. Give it an Accumulator without predictions=."
            )
        return self

    def check(self, batch: Batch) -> None:
        batch.true.require_numbers()
        batch.pred.require_numbers()
        if batch.layout.form == "classes":
            raise ValueError(f"{batch.describe_shapes()}. They need the same number of outputs.")
        if self.one_output and batch.layout.width > 1:
            raise ValueError(
                f"{batch.describe_shapes()}, but this metric takes one output. "
                "Score each column on its own."
            )


def describe_bounds(term: ErrorTerm, faults: Faults) -> None:
    if term.is_bounded:
        faults.true_allowed, faults.pred_allowed = (bound.describe() for bound in term.bounds)


def empty_table(samples: Samples, fields: int) -> Array:
    xp, shape = namespace(samples.true), (fields, samples.true.shape[1])
    return xp.zeros(shape, dtype=xp.float64, device=device_of(samples.true))


@dataclasses.dataclass(eq=False)
class TotalsTable(Record):
    """float64 (2 or 3, outputs): the weight, the total, and perhaps the total of |y_true|."""

    group_axis = 1
    table: Array = stored("totals")


@dataclasses.dataclass(frozen=True)
class ErrorTotals(RegressionStatistic[ErrorSums]):
    """The sum of one term, or for "largest" its maximum."""

    name = "error_totals"
    takes_groups = True
    key_options = ("one_output", "term", "parameter")
    state_type = TotalsTable
    term: TermName
    parameter: float = 0.0

    @property
    def resampling(self) -> Resampling:
        return Resampling() if self.term == "largest" else Resampling(sum_axis=1, losses=self)

    def sharing(self, others: Sequence[Statistic[Any]]) -> Statistic[ErrorSums]:
        with_sizes = dataclasses.replace(self, term="absolute_and_size")
        is_shared = self.term == "absolute" and with_sizes.key in (other.key for other in others)
        return with_sizes if is_shared else self

    def bind(self, batch: Batch, faults: Faults, state: TotalsTable | None) -> Bound | None:
        if is_immutable(batch.samples.true):
            return None
        term = self._term(faults)
        state = state or TotalsTable(empty_table(batch.samples, term.fields))
        return Bound(state, totals_adder(batch.samples, term, faults, state.table))

    def collect(self, batch: Batch, faults: Faults) -> TotalsTable:
        return TotalsTable(term_totals(batch.samples, self._term(faults), faults))

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return screen(batch.samples, self._term(faults), faults)

    def merge(self, state: TotalsTable, other: TotalsTable) -> TotalsTable:
        return TotalsTable(merge_totals(ErrorTerm(self.term), state.table, other.table))

    def finish(self, state: TotalsTable, layout: Layout, options: InputOptions) -> ErrorSums:
        table = to_numpy(state.table)
        return ErrorSums(table[0], table[1], table[2] if len(table) > 2 else None)

    def _term(self, faults: Faults) -> ErrorTerm:
        describe_bounds(term := ErrorTerm(self.term, self.parameter), faults)
        return term


@dataclasses.dataclass(eq=False)
class MomentsTable(Record):
    """float64 (8, outputs): the count, the sum of the weights, and then in pairs, for x = y_true
    and x = y_true - y_pred: a centre c, the sum of w (x - c), and the sum of w (x - c)².

    For correlations the second x is y_pred, and a ninth row sums w times both deviations.
    """

    group_axis = 1
    table: Array = stored("moments")


def _about_one_centre(of_rows: MomentsTable, whole: MomentsTable) -> MomentsTable:
    """Only moments about one centre add up."""
    moments, centre = Moments.of(of_rows.table), Moments.of(whole.table).centre[:, None, :]
    centre = namespace(centre).broadcast_to(centre, moments.centre.shape)
    return MomentsTable(moments.about(centre).table())


def _with_centre(sums: MomentsTable, whole: MomentsTable) -> MomentsTable:
    Moments.of(sums.table).centre[...] = Moments.of(whole.table).centre[:, None, :]
    return sums


@dataclasses.dataclass(frozen=True)
class _MomentsStatistic(RegressionStatistic[Summary]):
    resampling = Resampling(1, _about_one_centre, _with_centre)
    state_type = MomentsTable

    @property
    @abc.abstractmethod
    def partner(self) -> Partner: ...

    def bind(self, batch: Batch, faults: Faults, state: MomentsTable | None) -> Bound | None:
        samples = batch.samples
        if is_immutable(samples.true):
            return None
        state = state or MomentsTable(empty_table(samples, moment_fields(self.partner)))
        return Bound(state, moments_adder(samples, self.partner, faults, state.table))

    def collect(self, batch: Batch, faults: Faults) -> MomentsTable:
        return MomentsTable(centred_moments(batch.samples, self.partner, faults))

    def merge(self, state: MomentsTable, other: MomentsTable) -> MomentsTable:
        return MomentsTable(merge_moments(state.table, other.table))


@dataclasses.dataclass(frozen=True)
class SquaredDeviations(_MomentsStatistic[Losses]):
    """Sums of squares of y_true about its mean, and of the errors about 0 or about their mean."""

    name = "squared_deviations"
    takes_groups = True
    key_options = ("one_output", "centre_errors")
    resampling = Resampling(1, _about_one_centre, _with_centre, losses=ErrorTotals("squared"))
    centre_errors: bool = False

    @property
    def partner(self) -> Partner:
        return "centred error" if self.centre_errors else "error"

    @np.errstate(all="ignore")
    def finish(self, state: MomentsTable, layout: Layout, options: InputOptions) -> Losses:
        moments = Moments.of(to_numpy(state.table))
        model = moments.spread(1) if self.centre_errors else moments.second[1]
        constant = infinite_if_overflowed(moments.spread(0), moments.weight[0])
        mean = moments.first[0] / moments.weight[0]
        mean += moments.centre[0]
        return Losses(moments.n_samples[0], moments.weight[0], model, constant, mean)


@dataclasses.dataclass(frozen=True)
class Covariances(_MomentsStatistic[Spreads]):
    """Each side is centred on its own, so the two may differ in offset and scale."""

    name = "covariances"
    takes_groups = True
    key_options = ("one_output",)

    @property
    def partner(self) -> Partner:
        return "prediction"

    def finish(self, state: MomentsTable, layout: Layout, options: InputOptions) -> Spreads:
        return Spreads.of(state.table)
