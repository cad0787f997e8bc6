"""All runs in one call, and in the values' own dtype where that cannot drift."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._geometry.distances.runs import CHAIN, FEW_RUNS


def run_sums(values: HostArray, starts: HostArray) -> Any:
    is_pairwise = values.flags.f_contiguous  # NumPy sums adjacent values pairwise
    if not is_pairwise and len(starts) - 1 <= FEW_RUNS:
        return NotImplemented  # `sum` takes whole rows at a time, and `reduceat` does not
    stays_narrow = values.dtype == np.float32 and (is_pairwise or np.diff(starts).max() <= CHAIN)
    sums = np.add.reduceat(values, starts[:-1], dtype=np.float32 if stays_narrow else np.float64)
    return sums.astype(np.float64, copy=False)
