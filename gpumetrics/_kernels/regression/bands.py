"""Many outputs, a band of them at a time: the sums of all at once would not stay in the cache."""

from collections.abc import Callable

import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.core.threads import parallel_map

_WIDTH = 1 << 12  # outputs, or more if there are few rows
_ELEMENTS = 1 << 17


def has_bands(samples: Samples) -> bool:
    true = samples.true
    return true.shape[1] > _WIDTH and isinstance(true, np.ndarray) and true.size > _ELEMENTS


def by_bands(samples: Samples, table_of: Callable[[Samples, slice], Array]) -> Array:
    """Joins the table of each band, whose last axis is the band's outputs."""
    if not has_bands(samples):
        return table_of(samples, slice(None))

    @np.errstate(all="ignore")
    def of_band(outputs: slice) -> Array:
        return table_of(samples.part(slice(None), outputs), outputs)

    rows, outputs = samples.true.shape
    width = max(_WIDTH, _ELEMENTS // rows)
    bands = [slice(start, start + width) for start in range(0, outputs, width)]
    return np.concatenate(parallel_map(of_band, bands), axis=-1)
