"""How many lanes of a warp read one sample together, as `Team` does in score_rows.cuh."""

from gpumetrics._runtime.launcher import WARP
from gpumetrics._state.samples import Samples


def team_size(samples: Samples) -> int:
    """Lanes share a sample only where its class scores are adjacent, so that loads coalesce."""
    classes, is_adjacent = samples.pred.shape[1], samples.pred.strides[1] == samples.pred.itemsize
    return min(WARP, 1 << (classes.bit_length() - 1)) if is_adjacent else 1
