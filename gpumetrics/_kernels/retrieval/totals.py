"""The sums of the queries' terms, whether the queries are a matrix's rows or runs of flat rows."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gpumetrics._arrays.libraries import Array, copy_beside, device_of, namespace, to_numpy
from gpumetrics._kernels.retrieval.terms import Cutoffs, QueryTerm, row_terms
from gpumetrics._kernels.shared.scatter import add_at
from gpumetrics._kernels.shared.tables import Sums, add_in_runs, adding_step
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.faults import Faults
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import Samples, chunk_elements
from gpumetrics._state.steps import Step

_MOST_ELEMENTS, _MOST_QUERIES = 1 << 20, 1 << 11  # in a chunk on the host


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


@primitive(cuda="totals_cuda")
def query_adder(samples: Samples, cutoffs: Cutoffs, faults: Faults, sums: QuerySums) -> Step:
    """Each row is a query, and an entry that is not kept is no part of it."""
    elements = chunk_elements(samples.pred)
    if isinstance(samples.pred, np.ndarray):
        elements = min(_MOST_ELEMENTS, _MOST_QUERIES * samples.true.shape[1])

    def reduce(samples: Samples, own: Sums) -> None:
        terms_of = row_terms.for_work(samples.true.shape[0] * samples.true.shape[1])

        def add(chunks: Sequence[Samples], own: Sums) -> None:
            for part in chunks:
                groups = None if part.groups is None else part.groups[:, 0]
                own["totals"] = add_terms(own["totals"], terms_of(part, cutoffs, faults), groups)

        if samples.true.shape[0]:
            add_in_runs(list(samples.chunks(elements=elements)), own, add)

    return adding_step(sums, reduce)


@primitive(numba="terms_numba", cuda="totals_cuda", gain=Gain(nanoseconds=150, compile_seconds=5))
def run_totals(samples: Samples, starts: Array, cutoffs: Cutoffs) -> Array:
    """Of one long row of good entries, in which a query runs from each start to the next.

    Waits for the device.
    """
    xp, totals, bounds = namespace(samples.pred), zero_totals(samples, cutoffs), to_numpy(starts)
    lengths = np.diff(bounds)
    _, size_classes = np.frexp(lengths - 1)  # so that padding at most doubles a query
    for size_class in np.unique(size_classes):
        chosen = np.flatnonzero(size_classes == size_class)
        width = int(lengths[chosen].max())
        height = max(1, chunk_elements(samples.pred) // width)
        for queries in np.split(chosen, range(height, len(chosen), height)):
            first, length = (copy_beside(each[queries], starts) for each in (bounds, lengths))
            columns = xp.arange(width, device=device_of(starts))
            index = xp.reshape(first[:, None] + columns % length[:, None], (-1,))
            true, pred = (
                xp.reshape(xp.take(row, index), (-1, width))
                for row in (samples.true[0, :], samples.pred[0, 0, :])
            )
            padded = Samples(true, pred[:, None, :], mask=columns < length[:, None])
            groups = None if samples.groups is None else xp.take(samples.groups[0, :], first)
            totals = add_terms(totals, row_terms(padded, cutoffs, Faults()), groups)
    return totals
