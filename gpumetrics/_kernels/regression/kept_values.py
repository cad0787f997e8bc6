"""The values that a quantile needs: every true value, or every absolute error."""

import dataclasses
import math

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._kernels.regression.sums import SQUARED
from gpumetrics._kernels.regression.terms import (
    ErrorTerm,
    Exact,
    evaluate,
    screen,
    widen,
)
from gpumetrics._kernels.shared.keys import may_round
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.threads import parallel_map
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, Write

_HOST_CHUNK = 1 << 16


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
        totals = self.totals if other.totals is None else self.totals + other.totals
        rows = {field: ours[field].extended(theirs[field]) for field in ours.keys() - {"totals"}}
        return self.replace(totals=totals, **rows)


@primitive(cuda="kept_values_cuda")
def value_keeper(samples: Samples, of_errors: bool, faults: Faults, kept: KeptValues) -> Step:
    """Appends the absolute errors, or else the true values."""

    def append(samples: Samples) -> list[Write]:
        both = kept.extended(_values_of(samples, of_errors, faults))
        return [(vars(kept).update, both.arrays())]

    return append


def _values_of(samples: Samples, of_errors: bool, faults: Faults) -> KeptValues:
    true, xp = samples.true, namespace(samples.true)
    if xp is np and true.size > _HOST_CHUNK and not (may_round(true) or may_round(samples.pred)):
        values, remainders = Exact(_in_chunks(samples, of_errors, faults))
    else:
        values, remainders = _screened_values(samples, of_errors, faults)
    part = KeptValues(Rows.of(xp.asarray(values, copy=True) if values is true else values))
    if remainders is not None:
        part.remainders = Rows.of(remainders)
    if samples.weights is not None:
        part.weights = Rows.of(xp.astype(samples.weights[:, 0], xp.float64, copy=True))
    return part


def _in_chunks(samples: Samples, of_errors: bool, faults: Faults) -> HostArray:
    """On every core, and with no temporary that leaves the cache."""
    values = np.empty_like(samples.true, np.float64)
    height = max(1, _HOST_CHUNK // values.shape[1])

    @np.errstate(all="ignore")
    def fill(start: int) -> None:
        rows = slice(start, start + height)
        part, chunk = samples.part(rows), values[rows]
        chunk[...] = part.true
        if of_errors:
            chunk -= part.pred[:, 0]
            np.abs(chunk, out=chunk)
        is_sound = of_errors and part.weights is None and math.isfinite(chunk.max())
        if (keep := part.kept() if is_sound else screen(part, SQUARED, faults)) is not None:
            chunk[~keep] = math.nan

    parallel_map(fill, range(0, len(values), height))
    return values


@np.errstate(all="ignore")
def _screened_values(samples: Samples, of_errors: bool, faults: Faults) -> Exact:
    xp, keep = namespace(samples.true), screen(samples, SQUARED, faults)
    if of_errors:
        values, remainders = Exact(
            evaluate(ErrorTerm("absolute"), samples.true, samples.pred[:, 0, :])
        )
    else:
        values, remainders = widen(samples.true)
    if keep is not None:
        values = xp.where(keep, values, xp.full_like(values, math.nan))
    return Exact(values, remainders)
