"""The weighted total of a term that the user computes."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, is_torch, namespace, to_numpy
from gpumetrics._arrays.placement import choose_place
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._inputs.operands import as_operand
from gpumetrics._inputs.shapes import without_ones
from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.records import Record, stored
from gpumetrics._kernels.core.samples import Samples, zero_unless
from gpumetrics._kernels.core.scatter import scatter_add
from gpumetrics._kernels.core.steps import Write
from gpumetrics._statistics.base import Bound, Statistic
from gpumetrics._statistics.ranking_totals import WeightedTotal


@dataclasses.dataclass(eq=False)
class OwnSums(Record):
    totals: Array = stored("totals")  # float64 (2,): the weighted sum of the term, and the weight


@dataclasses.dataclass(frozen=True)
class OwnTotals(Statistic[WeightedTotal]):
    name = "own_totals"
    state_type = OwnSums
    takes_any_shape = reads_whole_rows = True
    row_sum_axis = 0

    of: str  # stands for the term, which no checkpoint holds
    term: Callable[[Any, Any], Any] = dataclasses.field(compare=False)

    def check(self, batch: Batch) -> None:
        """What the term can take is its own matter."""

    def bind(self, batch: Batch, faults: Faults, state: OwnSums | None) -> Bound:
        true, n_groups, row_shape = batch.samples.true, batch.samples.n_groups, batch.true_shape[1:]
        xp, shape = namespace(true), (n_groups, 2) if n_groups else (2,)
        class_axis = batch.class_axis
        sums = state or OwnSums(xp.zeros(shape, dtype=xp.float64, device=device_of(true)))

        def step(samples: Samples) -> list[Write]:
            values = self._values(samples, row_shape, class_axis)
            return [sums.adding("totals", _totals(values, samples, faults))]

        return Bound(sums, step)

    def _values(
        self, samples: Samples, row_shape: tuple[int, ...], class_axis: int | None
    ) -> Array:
        """(N, 1) or (N, S), beside the samples."""
        values, (n, entries) = self.term(*map(_for_term, samples.given)), samples.true.shape
        found = tuple(values.shape if hasattr(values, "shape") else np.shape(values))
        rows, size = n // samples.span, math.prod(found)
        if samples.span > 1:
            row_shape = tuple(np.shape(samples.given[0]))[1:]
        is_per_sample = size in (rows, n) or without_ones(found[1:]) == without_ones(row_shape)
        if found not in ((n,), (n * entries,)) and not (found[:1] == (rows,) and is_per_sample):
            either = f" or {(rows, *row_shape)}" if n * entries > rows else ""
            raise ValueError(
                f"The term {self.of} gave shape {found}, but must give one value per sample: "
                f"{(rows,)}{either}. For a torch loss, pass reduction='none'."
            )
        operand = as_operand(values, f"The term {self.of}")
        operand.require_numbers()
        if isinstance(samples.true, np.ndarray):
            values = to_numpy(operand.values)
        else:
            with choose_place([samples.true, operand.values], may_wait=False) as place:
                values = place.take(operand.values)
        xp = namespace(values)
        if size < n:
            values = xp.broadcast_to(xp.reshape(values, (rows, 1)), (rows, samples.span))
        elif size > n and samples.span > 1 and class_axis == 1:
            values = xp.permute_dims(xp.reshape(values, (rows, entries, samples.span)), (0, 2, 1))
        return xp.reshape(values, (n, entries if size > n else 1))

    def finish(self, state: OwnSums, layout: Layout, options: InputOptions) -> WeightedTotal:
        totals = to_numpy(state.totals)
        return WeightedTotal(totals[..., 0], totals[..., 1])


def _for_term(given: Any) -> Any:
    if isinstance(given, list | tuple | range):
        return np.asarray(given)
    return given.detach() if is_torch(given) else given


@np.errstate(invalid="ignore", over="ignore")
def _totals(values: Array, samples: Samples, faults: Faults) -> Array:
    xp, keep = namespace(values), samples.screen_weights(faults, samples.kept())
    if xp is np and keep is None and samples.weights is None and samples.groups is None:
        return np.array([values.sum(dtype=np.float64), values.size])
    values, weights = xp.astype(values, xp.float64, copy=False), samples.kept_weights(keep)
    if weights is None:
        weights = xp.ones(values.shape, dtype=xp.float64, device=device_of(values))
    else:
        if values.shape != weights.shape:  # a row has the mean weight of its entries that count
            kept = weights.shape[1] if keep is None else _count_or_one(keep)
            weights = xp.sum(weights, axis=1, keepdims=True) / kept
        values = zero_unless(weights != 0, values) * weights
    if samples.groups is None:
        return xp.stack([xp.sum(values), xp.sum(weights)])
    groups = samples.groups[:, : values.shape[1]]
    return xp.stack(
        [scatter_add(groups, each, samples.n_groups) for each in (values, weights)], axis=1
    )


def _count_or_one(keep: Array) -> Array:
    xp = namespace(keep)
    counts = xp.sum(xp.astype(keep, xp.float64), axis=1, keepdims=True)
    return xp.maximum(counts, xp.ones_like(counts))
