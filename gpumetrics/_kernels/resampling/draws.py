"""The rows of a bootstrap.

Rows are drawn by SplitMix64, whose i-th number is a hash of the seed and i. Any thread or device
can therefore make any replicate, and all make the same one.
"""

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.samples import chunk_elements

# `draws.cu` has the same constants.
STRIDE = 0x9E3779B97F4A7C15
MULTIPLIERS = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def _draws(data: Array, seed: int, replicates: range) -> int:
    return int(data.shape[0]) * len(replicates)


@primitive(
    numba="draws_numba",
    cuda="draws_cuda",
    gain=Gain(nanoseconds=20, compile_seconds=0.3, elements=_draws),
)
def draw_rows(data: Array, seed: int, replicates: range) -> Array:
    """(replicates, N) integers beside `data`: how often N draws hit each of its N rows."""
    xp, n, device = namespace(data), data.shape[0], device_of(data)
    size, step, cells = len(replicates) * n, chunk_elements(data), []
    for start in range(0, size, step):
        draws = xp.arange(start, min(start + step, size), dtype=xp.int64, device=device)
        rows = xp.astype(_uniform(seed, draws + replicates.start * n) * n, xp.int64)
        cells.append(rows if len(replicates) == 1 else rows + draws // n * n)
    return xp.reshape(scatter_add(xp.concat(cells), None, size), (-1, n))


def _uniform(seed: int, indices: Array) -> Array:
    """In signed integers, since torch computes nothing in unsigned ones."""
    xp, bits = namespace(indices), indices * (STRIDE - 2**64) + seed

    def shifted(bits: Array, places: int) -> Array:
        return (bits >> places) & (2 ** (64 - places) - 1)

    bits = (bits ^ shifted(bits, 30)) * (MULTIPLIERS[0] - 2**64)
    bits = (bits ^ shifted(bits, 27)) * (MULTIPLIERS[1] - 2**64)
    return xp.astype(shifted(bits ^ shifted(bits, 31), 11), xp.float64) * 2.0**-53
