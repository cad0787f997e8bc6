"""Integer labels in a narrow range are looked up in a table, which beats a binary search."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.labels.encoding import code_dtype, comparable, narrow_span


def look_up(values: HostArray, keys: HostArray, results: HostArray) -> Any:
    flat = comparable(values).reshape(-1)
    if not (len(keys) and (span := narrow_span(flat))):
        return NotImplemented
    inside = (keys >= span.start) & (keys <= span.stop - 1)
    table = np.full(len(span), -1, code_dtype(results))
    table[keys[inside].astype(np.int64) - span.start] = results[inside]
    return table.take(flat.astype(np.int64, copy=False) - span.start).reshape(values.shape)
