"""For a few bounds, a pass over each row is quicker than sorting it."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.threads import even_slices

_MOST_BOUNDS = 16
_CACHED = 1 << 16  # elements


def counts_around(tile: HostArray, lows: HostArray, highs: HostArray) -> Any:
    (rows, width), k = tile.shape, lows.shape[1]
    if k > _MOST_BOUNDS:
        return NotImplemented
    bounds = np.concatenate([lows, np.nextafter(highs, np.inf)], axis=1)[:, :, None]
    height, counts = max(1, _CACHED // width), np.empty((rows, 2 * k), np.int64)
    flags = np.zeros((height, 2 * k, width), bool)
    for part in even_slices(rows, height):
        below = np.less(tile[part, None], bounds[part], out=flags[: part.stop - part.start])
        counts[part] = np.bitwise_count(np.packbits(below, axis=2)).sum(axis=2, dtype=np.uint32)
    return counts[:, :k], counts[:, k:]
