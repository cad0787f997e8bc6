"""Many outputs, a band of them at a time: the sums of all at once would not stay in the cache."""

from collections.abc import Callable

import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._runtime.threads import parallel_map
from gpumetrics._state.samples import Samples

_ELEMENTS = 1 << 18
_ROWS = 32  # of a band that has so many elements; with fewer rows it is wider


def has_bands(samples: Samples, elements: int = _ELEMENTS) -> bool:
    true = samples.true
    return true.shape[1] > elements // _ROWS and type(true) is np.ndarray and true.size > elements


def by_bands(
    samples: Samples,
    fields: int,
    table_of: Callable[[Samples, slice], Array],
    elements: int = _ELEMENTS,
) -> Array:
    """The table, (fields, [groups,] S), from that of each band and the outputs that it has."""
    if not has_bands(samples, elements):
        return table_of(samples, slice(None))
    rows, outputs = samples.true.shape
    groups = () if samples.groups is None else (samples.n_groups,)
    table, width = np.empty((fields, *groups, outputs)), elements // min(rows, _ROWS)

    @np.errstate(all="ignore")
    def fill(start: int) -> None:
        band = slice(start, start + width)
        table[..., band] = table_of(samples.part(slice(None), band), band)

    parallel_map(fill, range(0, outputs, width))
    return table
