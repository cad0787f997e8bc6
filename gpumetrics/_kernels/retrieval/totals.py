"""The sums of the queries' terms, whether the queries are a matrix's rows or runs of flat rows."""

import dataclasses

import numpy as np

from gpumetrics._arrays.libraries import Array, copy_beside, device_of, namespace, to_numpy
from gpumetrics._arrays.scatter import add_at
from gpumetrics._kernels.retrieval.terms import Cutoffs, QueryTerm, row_terms
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, chunk_elements
from gpumetrics._state.steps import Step

_PADDED_ELEMENTS = 1 << 20  # at least, in one matrix of padded queries


@dataclasses.dataclass(eq=False)
class QuerySums(Record):
    totals: Array = stored("totals")  # float64 (cutoffs, QueryTerm)


def zero_totals(samples: Samples, cutoffs: Cutoffs) -> Array:
    xp, groups = namespace(samples.pred), () if samples.groups is None else (samples.n_groups,)
    shape = (*groups, len(cutoffs), len(QueryTerm))
    return xp.zeros(shape, dtype=xp.float64, device=device_of(samples.pred))


def add_terms(totals: Array, terms: Array, groups: Array) -> Array:
    """In place where the library allows."""
    xp = namespace(terms)
    if groups is None:
        totals += xp.sum(terms, axis=0)
        return totals
    cells = terms.shape[1] * terms.shape[2]
    first = xp.astype(groups, xp.int64)[:, None] * cells
    return add_at(totals, first + xp.arange(cells, device=device_of(terms)), terms)


def _work(samples: Samples, cutoffs: Cutoffs, faults: Faults) -> int:
    """NumPy passes cheaply over most of a long row, and takes its time over each place."""
    rows, width = samples.true.shape
    return int(rows * (min(width, 8 * cutoffs[-1]) + width // 100))


@primitive(
    numpy="totals_numpy",
    numba="totals_numba",
    cuda="totals_cuda",
    gain=Gain(nanoseconds=50, compile_seconds=4, elements=_work),
)
def matrix_totals(samples: Samples, cutoffs: Cutoffs, faults: Faults) -> Array:
    """([groups,] cutoffs, QueryTerm). Each row is a query, made of the entries that are kept."""
    totals = zero_totals(samples, cutoffs)
    for chunk in samples.chunks() if samples.true.shape[0] else ():
        groups = None if chunk.groups is None else chunk.groups[:, 0]
        totals = add_terms(totals, row_terms(chunk, cutoffs, faults), groups)
    return totals


@primitive(cuda="totals_cuda")
def query_adder(samples: Samples, cutoffs: Cutoffs, faults: Faults, sums: QuerySums) -> Step:
    return sums.adder(lambda batch: QuerySums(matrix_totals(batch, cutoffs, faults)))


@primitive(numba="totals_numba", cuda="totals_cuda", gain=Gain(nanoseconds=80, compile_seconds=4))
def run_totals(samples: Samples, starts: Array, cutoffs: Cutoffs) -> Array:
    """`matrix_totals` of one long row of valid entries, with a query from each start to the next.

    Waits for the device.
    """
    xp, totals, bounds = namespace(samples.pred), zero_totals(samples, cutoffs), to_numpy(starts)
    lengths = np.diff(bounds)
    _, size_classes = np.frexp(lengths - 1)  # so that padding at most doubles a query
    for size_class in np.unique(size_classes):
        chosen = np.flatnonzero(size_classes == size_class)
        width = int(lengths[chosen].max())
        height = max(1, max(chunk_elements(samples.pred), _PADDED_ELEMENTS) // width)
        for queries in np.split(chosen, range(height, len(chosen), height)):
            first, length = (copy_beside(each[queries], starts) for each in (bounds, lengths))
            columns = xp.arange(width, device=device_of(starts))
            index = xp.reshape(first[:, None] + columns % length[:, None], (-1,))
            true, pred = (
                xp.reshape(xp.take(row, index), (-1, width))
                for row in (samples.true[0, :], samples.pred[0, 0, :])
            )
            padded = Samples(true, pred[:, None, :], mask=columns < length[:, None])
            if samples.groups is not None:
                groups = xp.take(samples.groups[0, :], first)[:, None]
                groups = xp.broadcast_to(groups, true.shape)
                padded = padded._replace(groups=groups, n_groups=samples.n_groups)
            totals += matrix_totals(padded, cutoffs, Faults())
    return totals
