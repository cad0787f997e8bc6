"""Checks and copies a batch's pairs in one launch."""

from gpumetrics._kernels.regression.kept_pairs import KeptPairs
from gpumetrics._runtime.launcher import Kernel
from gpumetrics._runtime.launches import Appended, Grid, bind_launch
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Step

_KEEP_PAIRS = Kernel("_kernels/regression/kept_pairs.cu", "keep_pairs")


def pair_keeper(samples: Samples, faults: Faults, kept: KeptPairs) -> Step:
    true, pred = samples.true, samples.pred
    return bind_launch(
        _KEEP_PAIRS,
        Grid(true.shape[1]),
        samples,
        faults,
        Appended(kept, "true", true.dtype, 1, "uint8"),
        true.itemsize,
        Appended(kept, "pred", pred.dtype, 1, "uint8"),
        pred.itemsize,
        Appended(kept, "dropped", kept.dropped.block.dtype, 1, "uint8"),
    )
