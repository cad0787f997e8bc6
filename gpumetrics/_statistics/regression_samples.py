"""The regression statistics that need a quantile, and so keep one value per sample and output."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, device_of, namespace, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.samples import Samples, zero_unless
from gpumetrics._kernels.regression.quantiles import quantiles
from gpumetrics._kernels.regression.sums import Cells, kept_values, term_totals
from gpumetrics._kernels.regression.terms import ErrorTerm, Exact
from gpumetrics._statistics.base import State
from gpumetrics._statistics.regression import Losses, RegressionStatistic

# The lists that a state has only if some batch needed them, and what the other batches stand for.
_DEFAULTS = {"weights": 1.0, "remainders": 0.0}


def _keep(samples: Samples, of_errors: bool, faults: Faults) -> State:
    xp, kept = namespace(samples.true), kept_values(samples, of_errors, faults)
    state: State = {"values": [kept.value]}
    if kept.remainder is not None:
        state["remainders"] = [kept.remainder]
    if samples.weights is not None:
        state["weights"] = [xp.astype(samples.weights[:, 0], xp.float64, copy=True)]
    if samples.groups is not None:
        state["groups"] = xp.astype(samples.groups[:, 0], xp.int64, copy=True)
        state["n_groups"] = samples.n_groups
    return state


def _append(state: State, other: State) -> State:
    """Extend the lists of `state` by those of `other`."""
    for name in _DEFAULTS:
        if name in state or name in other:
            state[name] = _parts(state, name)
            state[name].extend(_parts(other, name))
    state["values"].extend(other["values"])
    return state


def _parts(state: State, name: str) -> list[Array]:
    if name in state:
        parts: list[Array] = state[name]
        return parts
    xp = namespace(example := state["values"][0])
    axes, options = 1 if name == "weights" else 2, {"device": device_of(example)}
    return [
        xp.full(part.shape[:axes], _DEFAULTS[name], dtype=xp.float64, **options)
        for part in state["values"]
    ]


class _Kept(NamedTuple):
    """A state's lists, concatenated."""

    values: Array
    remainders: Array
    weights: Array
    groups: Array
    n_groups: int

    @classmethod
    def of(cls, state: State) -> "_Kept":
        xp = namespace(state["values"][0])

        def joined(name: str) -> Any:
            parts = state.get(name, [None])
            return parts[0] if len(parts) == 1 else xp.concat(parts)

        weights = joined("weights")
        if weights is not None and xp is not np:  # a bad weight's sample is already left out
            weights = zero_unless(xp.isfinite(weights), weights)
        groups = state.get("groups"), state.get("n_groups", 0)
        return cls(joined("values"), joined("remainders"), weights, *groups)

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
    """Every absolute error. The summary is each output's median, NaN if no sample counts.

    State: lists of float64 arrays. "values", (N, outputs), has NaN for the entries left out.
    "weights", (N,), is there only if some batch had weights.
    """

    name = "absolute_errors"
    keeps_samples = True
    cost = 20

    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        state = _keep(batch.samples, True, faults)
        return state if into is None else self.merge(into, state)

    def merge(self, state: State, other: State) -> State:
        return _append(state, other)

    def finish(self, state: State, layout: Layout, options: InputOptions) -> HostArray:
        return to_numpy(_Kept.of(state).quantiles(0.5))


@dataclasses.dataclass(frozen=True)
class PinballLosses(RegressionStatistic[Losses]):
    """The pinball loss of the predictions, and every true value for that of their quantile.

    State: "totals" as in ErrorTotals, and "values" and "weights" as in AbsoluteErrors, but of
    y_true. "remainders", like "values", is there only if some batch had 64-bit integers that
    float64 may round, and holds what that left over.
    """

    name = "pinball_losses"
    keeps_samples = True
    cost = 20
    alpha: float

    def collect(self, batch: Batch, faults: Faults, into: State | None = None) -> State:
        term, earlier = ErrorTerm("pinball", self.alpha), into and into["totals"]
        state = _keep(batch.samples, False, faults)
        state = state if into is None else _append(into, state)
        return state | {"totals": term_totals(batch.samples, term, faults, earlier)}

    def merge(self, state: State, other: State) -> State:
        return _append(state, other) | {"totals": state["totals"] + other["totals"]}

    def finish(self, state: State, layout: Layout, options: InputOptions) -> Losses:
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
        return Losses(*to_numpy(xp.concat([count[None, ...], state["totals"], loss[1:, ...]])))
