"""Ranks in which ties share their mean."""

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._kernels.shared.keys import descending_keys, sorting_order
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain


@primitive(numba="ranks_numba", cuda="ranks_cuda", gain=Gain(nanoseconds=50, compile_seconds=2))
def doubled_ranks(values: Array, segments: Array, n_segments: int) -> Array:
    """For each of 1-D values, twice the number that are larger plus the number that are equal.

    With int64 `segments`, only the value's own segment counts, and each segment's results may have
    an offset. They are float64, and there is at least one.
    """
    xp, keys = namespace(values), descending_keys(values)
    order = sorting_order(keys, segments)
    is_new = _changes(keys, order)
    if segments is not None:
        is_new = is_new | _changes(segments, order)
    runs = xp.cumulative_sum(xp.astype(is_new, xp.int64), include_initial=True)
    lengths = scatter_add(runs, None, values.shape[0])
    ranks = xp.take(2 * xp.cumulative_sum(lengths) - lengths, runs)
    return scatter_add(order, ranks, values.shape[0])


def _changes(keys: Array, order: Array) -> Array:
    keys = namespace(keys).take(keys, order)
    return keys[1:] != keys[:-1]
