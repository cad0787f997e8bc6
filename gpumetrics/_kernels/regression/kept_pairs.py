"""Every true and predicted value, in the dtype in which it came, so that none is rounded."""

import dataclasses

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.regression.sums import SQUARED
from gpumetrics._kernels.regression.terms import screen
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.rows import Rows
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step, Write


@dataclasses.dataclass(eq=False)
class KeptPairs(Record):
    """The Rows are (N, outputs)."""

    true: Rows = stored("true")
    pred: Rows = stored("pred")
    dropped: Rows = stored("dropped")  # boolean; the values of those entries may be anything
    groups: Array = None  # (N, outputs)
    n_groups: int = 0


@primitive(cuda="kept_pairs_cuda")
def pair_keeper(samples: Samples, faults: Faults, kept: KeptPairs) -> Step:
    def append(samples: Samples) -> list[Write]:
        true, keep = samples.true, screen(samples, SQUARED, faults)
        xp = namespace(true)
        dropped = (
            xp.zeros(true.shape, dtype=xp.bool, device=device_of(true)) if keep is None else ~keep
        )
        return [
            kept.appending("true", true),
            kept.appending("pred", samples.pred[:, 0, :]),
            kept.appending("dropped", dropped),
        ]

    return append
