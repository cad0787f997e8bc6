"""Ranks in which ties share their mean."""

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._kernels.shared.keys import falling_order
from gpumetrics._runtime.dispatch import primitive


@primitive(numpy="ranks_numpy", cuda="ranks_cuda")
def doubled_ranks(values: Array, segments: Array, n_segments: int) -> Array:
    """For each of 1-D values, twice the number that are larger plus the number that are equal.

    With int64 `segments`, only the value's own segment counts, and each segment's results may have
    an offset. The results are float64. There must be at least one value.
    """
    xp, (order, is_new) = namespace(values), falling_order(values, segments)
    runs = xp.cumulative_sum(xp.astype(is_new, xp.int64)) - 1
    lengths = scatter_add(runs, None, values.shape[0])
    ranks = xp.take(2 * xp.cumulative_sum(lengths) - lengths, runs)
    return scatter_add(order, ranks, values.shape[0])
