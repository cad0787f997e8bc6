"""Sums over runs of consecutive rows."""

import itertools

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._geometry.distances.partition import run_codes
from gpumetrics._runtime.dispatch import primitive

FEW_RUNS = 16  # up to here, each gets a call of its own
# The most float32 terms to add in a row. Equal terms all round the same way, so more would drift.
CHAIN = 16
LANES = 32  # of a SIMD sum along a row, each with a chain of its own


@primitive(numpy="runs_numpy", cuda="runs_cuda")
def run_sums(values: Array, starts: HostArray) -> Array:
    """(runs, columns) float64 sums of the rows `starts[r]:starts[r + 1]`. No run is empty."""
    xp, runs, width = namespace(values), len(starts) - 1, values.shape[1]
    if runs <= FEW_RUNS:
        bounds = itertools.pairwise(starts.tolist())
        return xp.stack([xp.sum(values[a:b, :], axis=0, dtype=xp.float64) for a, b in bounds])
    first_cells = copy_beside(run_codes(starts) * width, values)
    cells = first_cells[:, None] + xp.arange(width, device=device_of(values))
    return xp.reshape(scatter_add(cells, values, runs * width), (runs, width))
