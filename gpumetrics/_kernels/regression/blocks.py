"""How the host cuts regression data: into blocks that fit the cache, on our threads."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.threads import even_slices, parallel_map, split
from gpumetrics._state.samples import Samples

_PER_THREAD = 1 << 17  # elements, at least
_WIDEST = 1 << 13  # outputs whose sums stay in the cache
_ALL = slice(None)


def reduce_blocks(
    samples: Samples,
    fields: int,
    table_of: Callable[[Samples, slice], HostArray],
    elements: int,
    merge: Callable[[HostArray, HostArray], HostArray] = operator.iadd,
) -> HostArray:
    """The table, (fields, [groups,] S), from `table_of` each block and the outputs that it covers.

    Threads divide the outputs if there are many, and otherwise the rows.
    """
    rows, outputs = samples.true.shape
    if rows * outputs <= min(elements, 2 * _PER_THREAD):
        return table_of(samples, _ALL)
    width = min(outputs, max(_WIDEST, _PER_THREAD // rows))
    height = max(1, elements // width, samples.n_groups)  # no block is smaller than its table

    @np.errstate(all="ignore")
    def table_of_run(run: slice, columns: slice = _ALL) -> HostArray:
        starts = range(run.start, run.stop, height)
        blocks = (samples.part(slice(at, min(at + height, run.stop)), columns) for at in starts)
        return functools.reduce(merge, (table_of(block, columns) for block in blocks))

    if width == outputs:
        tables = parallel_map(table_of_run, split(rows, at_least=_PER_THREAD // outputs or 1))
        with np.errstate(all="ignore"):
            return functools.reduce(merge, tables)
    groups = () if samples.groups is None else (samples.n_groups,)
    table = np.empty((fields, *groups, outputs))

    def fill(columns: slice) -> None:
        table[..., columns] = table_of_run(slice(0, rows), columns)

    parallel_map(fill, even_slices(outputs, width))
    return table
