"""Sums over runs of consecutive rows."""

import itertools

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, device_of, namespace
from gpumetrics._geometry.distances.partition import run_codes
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.threads import even_slices

# A float32 product with a short side may raise these flags though its operands and result are
# finite. OpenBLAS does so now and then with AVX-512.
quiet_product = np.errstate(invalid="ignore", over="ignore")

_FEW_RUNS = 16
# Equal terms all round the same way, so a longer chain of float32 additions would drift.
CHAIN = 16
LANES = 32  # of a SIMD sum along a row, each with a chain of its own


@primitive(cuda="runs_cuda")
def run_sums(values: Array, starts: HostArray) -> Array:
    """(runs, columns) float64 sums of the rows `starts[r]:starts[r + 1]`. No run is empty."""
    xp, runs, width = namespace(values), len(starts) - 1, values.shape[1]
    if xp is np:
        return host_run_sums(values, starts).astype(np.float64, copy=False)
    if runs <= _FEW_RUNS:
        wide = xp.astype(values, xp.float64, copy=False)
        return xp.stack([xp.sum(wide[a:b, :], axis=0) for a, b in _bounds(starts)])
    first_cells = copy_beside(run_codes(starts) * width, values)
    cells = first_cells[:, None] + xp.arange(width, device=device_of(values))
    return xp.reshape(scatter_add(cells, values, runs * width), (runs, width))


def host_run_sums(values: HostArray, starts: HostArray) -> HostArray:
    """`run_sums` in NumPy. Float32 values are added a few at a time, and may stay float32."""
    if values.dtype.char not in "fd":
        values = values.astype(np.float64)
    if len(starts) - 1 <= _FEW_RUNS:
        return np.array([_column_sums(values[a:b]) for a, b in _bounds(starts)])
    sizes = np.diff(starts)
    if sizes.max() <= CHAIN // 2:
        return _short_run_sums(values, starts, sizes)
    return np.add.reduceat(values, starts[:-1], axis=0)


@quiet_product
def finite_run_sums(values: HostArray, starts: HostArray) -> HostArray:
    """`host_run_sums` of finite floats, whose many short runs BLAS can sum with zeros between."""
    sizes = np.diff(starts)
    if len(sizes) <= _FEW_RUNS or starts[-1] <= 2 * len(sizes):
        return host_run_sums(values, starts)
    chains = -(-sizes // CHAIN)
    firsts = np.cumulative_sum(chains, include_initial=True)
    rows = np.arange(starts[-1])
    chain_of = (rows + np.repeat(firsts[:-1] * CHAIN - starts[:-1], sizes)) // CHAIN
    members = np.zeros((firsts[-1], len(rows)), values.dtype)
    members[chain_of, rows] = 1
    sums = np.empty((len(members), values.shape[1]), values.dtype)
    for band in even_slices(len(members), _FEW_RUNS):
        reach = slice(*chain_of.searchsorted([band.start, band.stop]))
        np.matmul(members[band, reach], values[reach], out=sums[band])
    return sums if len(sums) == len(sizes) else _short_run_sums(sums, firsts, chains)


def _bounds(starts: HostArray) -> "itertools.pairwise[tuple[int, int]]":
    return itertools.pairwise(starts.tolist())


@quiet_product
def _column_sums(run: HostArray) -> HostArray:
    length, width = run.shape
    if run.dtype == np.float64:
        return np.ones(length) @ run
    if run.strides[0] == run.itemsize:
        if length > LANES * CHAIN:
            return run.sum(axis=0).astype(np.float64)  # pairwise
        return np.vecdot(run.T, np.ones(length, run.dtype)).astype(np.float64)
    whole = length - length % CHAIN
    chains = np.ones(CHAIN, run.dtype) @ run[:whole].reshape(CHAIN, -1)
    return chains.reshape(-1, width).sum(axis=0, dtype=np.float64) + run[whole:].sum(axis=0)


def _short_run_sums(values: HostArray, starts: HostArray, sizes: HostArray) -> HostArray:
    """Whole rows at a time: `reduceat` pays a call per run and column."""

    def take(rows: HostArray) -> HostArray:
        return values.T.take(rows, axis=1).T if values.flags.f_contiguous else values[rows]

    sums = take(starts[:-1])
    for step in range(1, sizes.max()):
        longer = np.flatnonzero(sizes > step)
        sums[longer if len(longer) < len(sizes) else ...] += take(starts[longer] + step)
    return sums
