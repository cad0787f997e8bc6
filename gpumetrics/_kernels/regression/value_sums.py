"""The weighted sum of values that the caller computed, such as a loss."""

import dataclasses

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace, size_of
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, zero_unless
from gpumetrics._state.steps import Step


@dataclasses.dataclass(eq=False)
class ValueSums(Record):
    totals: Array = stored("totals")  # float64 (2,): the weighted sum of the term, and the weight


@primitive(cuda="value_sums_cuda")
def value_totals(samples: Samples, faults: Faults) -> ValueSums:
    """`pred` holds the values: (N, 1, S) per entry, or (N, 1, 1) per row. NaN is not refused."""
    return ValueSums(_totals(samples, faults))


@primitive(cuda="value_sums_cuda")
def value_adder(samples: Samples, faults: Faults, sums: ValueSums) -> Step:
    return sums.adder(lambda batch: value_totals(batch, faults))


@np.errstate(invalid="ignore", over="ignore")
def _totals(samples: Samples, faults: Faults) -> Array:
    values = samples.pred[:, 0, :]
    xp, keep = namespace(values), samples.screen_weights(faults, samples.kept())
    if keep is None and samples.weights is None and samples.groups is None:
        numbers = xp.astype(values, xp.int8) if values.dtype == xp.bool else values
        total = xp.sum(xp.reshape(numbers, (-1,)), dtype=xp.float64, keepdims=True)
        return xp.concat([total, xp.full_like(total, size_of(values))])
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
