"""Euclidean distances between float32 points on tensor cores, in split float16.

1. Each point x is centred on its cluster's centroid c. The residual u is scaled by a power of two
   and split into a high and a low float16 half, which together keep 22 bits.
2. For y, with centroid e and residual v, |x − y|² = t(x, e) + t(y, c) − 2 u·v. The terms
   t(x, e) = |x − e|² − |c − e|²/2 are computed in float64, so offsets cost no digits.
3. u·v is low × high + high × low + high × high. Tensor cores truncate their sums, so each takes
   16 features, and the results are added in rounded float32.
4. A pair is redone by direct differences if its square is under 1/32 of
   max(|t(x, e)|, |u|²) + max(|t(y, c)|, |v|²), as for duplicates. So is a whole tile with over 1/32
   of such pairs, and the rest of a block if that is over 3/4 of the tiles of its first launch.

The limits here come from counting instructions, not from timings. On sm_90 a pair of 64 features
takes 26 (3 of them HMMA) against 153 by direct differences; of 768, 134 (36) against 1,742.
Some cards, such as the GTX 16 series, are sm_75 without tensor cores, and may be slower this way.
"""

import functools

import cupy
import numpy as np

from gpumetrics._arrays.cuda_status import compute_capability
from gpumetrics._arrays.libraries import Array, HostArray
from gpumetrics._errors import warn
from gpumetrics._geometry.distances import sums
from gpumetrics._geometry.distances.runs_cuda import run_sums
from gpumetrics._geometry.distances.tile_grid_cuda import TILE, Block, launches
from gpumetrics._runtime.launcher import Kernel

SPLIT_RESIDUALS = Kernel("_geometry/distances/split_sums.cu", "split_residuals")
SUM_SPLIT_DISTANCES = Kernel("_geometry/distances/split_sums.cu", "sum_split_distances")

_OLDEST_ARCHITECTURE = 75
_MOST_FEATURES = 2048  # a longer float32 sum of equal products would drift
_STEP = 16  # features
_QUAD = 4  # threads per point
_OWN_TERMS = 2  # a point's scale and squared residual
_MOST_REFUSED = 3  # tiles per tile added, beyond which trying costs more than it saves


def suits(rows: Array, row_starts: HostArray, column_starts: HostArray) -> bool:
    """Whether tensor cores would pay for these blocks, and can be trusted on this device."""
    least, width = sums.TENSOR_CORES_FROM, rows.shape[1]
    n_rows, n_columns = int(row_starts[-1]), int(column_starts[-1])
    # Each point is measured to each centroid of the other block.
    to_centroids = n_rows * (len(column_starts) - 1) + n_columns * (len(row_starts) - 1)
    return bool(
        rows.dtype == cupy.float32
        and least.features <= width <= _MOST_FEATURES
        and n_rows * n_columns * width >= least.operations
        and to_centroids * least.cluster_size <= 2 * n_rows * n_columns
        and _is_trusted(cupy.cuda.runtime.getDevice())
    )


def add_tiles(rows: Block, columns: Block, products: Array = None) -> Array:
    """Add to the sums of blocks made `by_cluster`. Returns which tiles are left, or None."""
    row_centroids = _centroids(rows)
    if columns is rows:
        of_rows = of_columns = _split(rows, row_centroids, row_centroids)
    else:
        column_centroids = _centroids(columns)
        of_rows = _split(rows, row_centroids, column_centroids)
        of_columns = _split(columns, column_centroids, row_centroids)
    pending = cupy.ones((len(rows.strips), len(columns.strips)), bool)
    tally = cupy.zeros(2, cupy.int64)
    arguments = *of_rows, *of_columns, rows.points.shape[1], len(rows.strips), pending, tally
    for grid, first, stride in launches(rows, columns):
        if first == 1:  # the first launch was a sample
            added, refused = tally.get()
            if refused > _MOST_REFUSED * added:
                return pending
        SUM_SPLIT_DISTANCES(grid, *arguments, products, first, stride, block=TILE)
    _, refused = tally.get()
    return pending if refused else None


def _centroids(block: Block) -> Array:
    """By strips first, since whole clusters would leave most of a device idle."""
    totals = run_sums(run_sums(block.points, block.strip_starts), block.first_strips)
    return totals / cupy.asarray(np.diff(block.starts).astype(np.float64)[:, None])


def _split(block: Block, centroids: Array, opposite: Array) -> tuple[object, ...]:
    """One side's arguments of `sum_split_distances`."""
    n_strips, (n, width) = len(block.strips), block.points.shape
    halves = cupy.empty((n_strips, -(-width // _STEP), TILE, _STEP), cupy.uint32)
    terms = cupy.empty((_OWN_TERMS + len(opposite), n_strips, TILE), cupy.float32)
    arguments = block.points, block.strips, centroids, opposite, *opposite.shape, halves, terms
    SPLIT_RESIDUALS(n_strips, *arguments, block=TILE * _QUAD)
    return block.points, block.strips, halves, terms, block.sums, n


@functools.cache
def _is_trusted(device: int) -> bool:
    if compute_capability(device) < _OLDEST_ARCHITECTURE:
        return False
    if not (passed := _passes_exact_test()):
        warn(
            f"The tensor cores of GPU {device} failed their test in gpumetrics, so silhouettes use "
            "direct differences there, which are as accurate but slower. Please report this with "
            "the output of `python -m gpumetrics check`."
        )
    return passed


def _passes_exact_test() -> bool:
    """One tile of integers whose products are exact, although they need both halves.

    Each side is centred on zero. In each feature one side has 13 bits and the other 2, so the
    product of the low halves, which is left out, is zero.
    """
    rng, width = np.random.default_rng(0), 5 * _STEP  # more steps than shared memory holds
    limits = np.where(rng.random(width) < 0.5, [[8191], [3]], [[3], [8191]])[:, None, :]
    drawn = rng.integers(-limits, limits + 1, (2, TILE // 2, width))
    x, y = np.concatenate([drawn, -drawn], axis=1)
    rows, columns = (
        Block(cupy.asarray(side.astype(np.float32)), np.array([0, TILE]), 1, by_cluster=True)
        for side in (x, y)
    )
    products = cupy.zeros((TILE, TILE), cupy.float32)
    add_tiles(rows, columns, products)
    distances = np.sqrt((x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T)
    return (
        np.array_equal(products.get(), x @ y.T)
        and np.allclose(rows.sums.get(), distances.sum(axis=1), rtol=1e-6)  # roots are rounded
        and np.allclose(columns.sums.get(), distances.sum(axis=0), rtol=1e-6)
    )
