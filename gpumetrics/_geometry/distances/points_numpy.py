"""Norms without a temporary array."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray

_LONG_ROW = 32  # features, from which a BLAS call per row is the faster


def squared_norms(rows: HostArray) -> HostArray:
    if rows.shape[1] >= _LONG_ROW:
        return np.vecdot(rows, rows)
    return np.einsum("ij,ij->i", rows, rows)
