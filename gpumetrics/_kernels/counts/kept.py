"""Counting the samples that a mask and ignore_index leave."""

import dataclasses

from gpumetrics._arrays.libraries import Array, namespace, size_of
from gpumetrics._kernels.shared.tables import Sums, add_by_group, adding_step
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step


@dataclasses.dataclass(eq=False)
class KeptCount(Record):
    count: Array = stored("count")  # int64 (1,), after any axis of groups


@primitive(cuda="kept_cuda")
def kept_counter(samples: Samples, by_row: bool, kept: KeptCount) -> Step:
    """With `by_row`, a sample is a row, and counts if any of its entries does."""
    xp, entries = namespace(samples.true), slice(0, 1) if by_row else slice(None)

    def count(samples: Samples, sums: Sums) -> None:
        keep, shown = samples.kept(), samples.true[:, entries]
        if keep is None and samples.groups is None:
            sums["count"] += size_of(shown)
            return
        keep = xp.ones_like(shown, dtype=xp.bool) if keep is None else keep
        keep = xp.any(keep, axis=1) if by_row else xp.reshape(keep, (-1,))
        groups = None if samples.groups is None else xp.reshape(samples.groups[:, entries], (-1,))
        add_by_group(sums, "count", keep, groups)

    return adding_step(kept, count)
