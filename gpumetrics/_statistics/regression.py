"""The regression statistics of fixed size. In their tables a count is a float64, exact to 2**53."""

import dataclasses
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.regression.moments import Moments, merge_moments
from gpumetrics._kernels.regression.sums import centred_moments, merge_totals, term_totals
from gpumetrics._kernels.regression.terms import ErrorTerm, TermName
from gpumetrics._statistics.base import State, Statistic, Summary


class ErrorSums(NamedTuple):
    """Per output."""

    weight: HostArray
    total: HostArray


class Losses(NamedTuple):
    """Per output, the total loss of the predictions and of the best constant prediction."""

    n_samples: HostArray
    weight: HostArray
    model: HostArray
    constant: HostArray
    centre: HostArray | None = None  # for squared errors, a value near the mean of y_true
    exponent: HostArray | None = None  # the data was divided by 2 to this power

    def variances(self) -> HostArray:
        """Proportional to the outputs' variances, if the loss is the squared error."""
        if self.exponent is None or not self.constant.any():
            return self.constant
        largest = self.exponent[self.constant != 0].max()
        return np.ldexp(self.constant, 2 * (self.exponent - largest))


@dataclasses.dataclass(frozen=True)
class RegressionStatistic(Statistic[Summary]):
    """Reads numbers, as many predicted as true. The last axis of a summary is the outputs'."""

    one_output: bool = dataclasses.field(default=False, kw_only=True)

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


@dataclasses.dataclass(frozen=True)
class ErrorTotals(RegressionStatistic[ErrorSums]):
    """The sum of one term, or for "largest" its maximum.

    State: "totals", float64 (2, outputs). Its rows are the sum of the weights, and that total.
    """

    name = "error_totals"
    term: TermName
    parameter: float = 0.0

    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        term = ErrorTerm(self.term, self.parameter)
        describe_bounds(term, faults)
        return {"totals": term_totals(batch.samples, term, faults, into and into["totals"])}

    def merge(self, state: State, other: State) -> State:
        return {"totals": merge_totals(ErrorTerm(self.term), state["totals"], other["totals"])}

    def finish(self, state: State, layout: Layout, options: InputOptions) -> ErrorSums:
        table = to_numpy(state["totals"])
        return ErrorSums(table[0], table[1])


@dataclasses.dataclass(frozen=True)
class SquaredDeviations(RegressionStatistic[Losses]):
    """Sums of squares of y_true about its mean, and of the errors about 0 or about their mean.

    State: "moments", float64 (8, outputs). Its rows are the count, the sum of the weights, and
    then in pairs, for x = y_true and x = y_true - y_pred: a centre c, the sum of w (x - c), and
    the sum of w (x - c)². Without `centre_errors` the errors' first two are 0.
    """

    name = "squared_deviations"
    centre_errors: bool = False

    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        earlier = into and into["moments"]
        return {"moments": centred_moments(batch.samples, self.centre_errors, faults, earlier)}

    def merge(self, state: State, other: State) -> State:
        return {"moments": merge_moments(state["moments"], other["moments"])}

    @np.errstate(all="ignore")
    def finish(self, state: State, layout: Layout, options: InputOptions) -> Losses:
        moments = Moments.of(to_numpy(state["moments"]))
        spread, centre = moments.spread(), moments.centre[0]
        return Losses(moments.n_samples[0], moments.weight[0], spread[1], spread[0], centre)
