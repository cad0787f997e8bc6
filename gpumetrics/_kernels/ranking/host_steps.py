"""The steps of one unweighted NumPy ranking, from a sort of values, which beats any argsort."""

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.steps import Weights, differs_from_previous
from gpumetrics._kernels.shared.keys import descending_keys
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain


def counted_steps(scores: HostArray, sides: HostArray) -> tuple[HostArray, Weights]:
    """The distinct `descending_keys` of the samples that count, rising, and the counts at each."""
    keys, is_positive = descending_keys(scores), sides == 1
    if sides.min(initial=0) < 0:
        keys, is_positive = (each.compress(sides >= 0) for each in (keys, is_positive))
    keys, is_positive = _sorted_together(keys, is_positive)
    is_new = differs_from_previous(keys)
    if is_new.all():
        return keys, Weights(is_positive.astype(np.float64), (~is_positive).astype(np.float64))
    edges = np.append(np.flatnonzero(is_new), len(keys))
    positive = np.diff(np.cumulative_sum(is_positive, include_initial=True).take(edges))
    counts = positive, np.diff(edges) - positive
    return keys.take(edges[:-1]), Weights(*(side.astype(np.float64) for side in counts))


def _sorted_together(keys: HostArray, flags: HostArray) -> tuple[HostArray, HostArray]:
    """Each flag rides in the lowest bit, below its centred key. Overwrites `keys`."""
    if not len(keys):
        return keys, flags
    least, greatest = int(keys.min()), int(keys.max())
    if greatest - least > np.iinfo(keys.dtype).max:  # which leaves no bit free
        halves = [
            _sorted_together(keys.compress(half), flags.compress(half))
            for half in (keys < 0, keys >= 0)
        ]
        keys, flags = map(np.concatenate, zip(*halves, strict=True))
        return keys, flags
    centre = (least + greatest + 1) // 2
    keys -= centre
    keys <<= 1
    keys |= flags
    keys = sorted_keys(keys)
    flags = (keys.astype(np.uint8) & 1).view(np.bool_)
    keys >>= 1
    keys += centre
    return keys, flags


@primitive(numba="radix_sort_numba", gain=Gain(nanoseconds=5, compile_seconds=2))
def sorted_keys(keys: HostArray) -> HostArray:
    """Signed integers in ascending order. The argument may be overwritten."""
    keys.sort()
    return keys
