"""How many samples count."""

import dataclasses

from gpumetrics._arrays.libraries import Array, HostArray, is_sparse, to_numpy
from gpumetrics._inputs.batch import Batch, InputOptions, Layout
from gpumetrics._kernels.counts.kept import KeptCount, count_kept, kept_adder
from gpumetrics._kernels.counts.pairs import zero_counts
from gpumetrics._kernels.counts.sparse import rows_alone
from gpumetrics._state.faults import Faults
from gpumetrics._statistics.base import Bound, Resampling, Statistic, Takes


@dataclasses.dataclass(frozen=True)
class SampleCount(Statistic[HostArray]):
    """Those that are neither masked nor ignored, whatever their weights and values."""

    name = "sample_count"
    takes_groups = True
    state_type = KeptCount
    resampling = Resampling(sum_axis=0)
    takes = Takes(sparse=True, bfloat16_bits=True)

    def check(self, batch: Batch) -> None:
        """Any data has a number of samples."""

    def collect(self, batch: Batch, faults: Faults) -> KeptCount:
        return count_kept(rows_alone(batch.samples), batch.layout.form == "matrix")

    def screen(self, batch: Batch, faults: Faults) -> Array:
        return batch.samples.kept()

    def bind(self, batch: Batch, faults: Faults, state: KeptCount | None) -> Bound | None:
        if is_sparse(batch.samples.true):
            return None
        kept = state or KeptCount(zero_counts(batch.samples, 1))
        return Bound(kept, kept_adder(batch.samples, batch.layout.form == "matrix", kept))

    def finish(self, state: KeptCount, layout: Layout, options: InputOptions) -> HostArray:
        return to_numpy(state.count)[..., 0]


@dataclasses.dataclass(frozen=True)
class InvalidCount(SampleCount):
    """Those that invalid="skip" left out."""

    name = "invalid_count"
    takes_groups = True

    def collect(self, batch: Batch, faults: Faults) -> KeptCount:
        if (samples := batch.samples).invalid is None:
            return KeptCount(zero_counts(rows_alone(samples), 1))
        bad = samples._replace(mask=samples.invalid, ignore_index=None)
        return count_kept(bad, batch.layout.form == "matrix")

    def bind(self, batch: Batch, faults: Faults, state: KeptCount | None) -> Bound | None:
        if batch.samples.invalid is not None:
            return None
        return Bound(state or self.collect(batch, faults), lambda samples: [])
