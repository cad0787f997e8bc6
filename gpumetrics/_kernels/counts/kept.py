"""Counting the samples that a mask and ignore_index leave."""

import dataclasses
import functools

from gpumetrics._arrays.libraries import Array, namespace, size_of
from gpumetrics._arrays.scatter import add_at
from gpumetrics._kernels.counts.pairs import zero_counts
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step


@dataclasses.dataclass(eq=False)
class KeptCount(Record):
    count: Array = stored("count")  # int64 (1,), after any axis of groups


@primitive(cuda="kept_cuda")
def count_kept(samples: Samples, by_row: bool) -> KeptCount:
    """With `by_row`, a sample is a row, and counts if any of its entries does."""
    xp, entries = namespace(samples.true), slice(0, 1) if by_row else slice(None)
    zeros, keep = zero_counts(samples, 1), samples.kept()
    if by_row and keep is not None:
        keep = xp.any(keep, axis=1, keepdims=True)
    if samples.groups is not None:
        return KeptCount(add_at(zeros, samples.groups[:, entries], keep))
    count = size_of(samples.true[:, entries]) if keep is None else xp.count_nonzero(keep)
    return KeptCount(zeros + count)


@primitive(cuda="kept_cuda")
def kept_adder(samples: Samples, by_row: bool, kept: KeptCount) -> Step:
    return kept.adder(functools.partial(count_kept, by_row=by_row))
