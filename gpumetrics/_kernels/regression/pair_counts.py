"""Exact counts of the concordant, discordant and tied pairs of samples, in O(n log n)."""

from typing import NamedTuple

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._kernels.shared.keys import SortOrder, differs_from_previous
from gpumetrics._kernels.shared.scans import nonzero_indices
from gpumetrics._runtime.dispatch import primitive


class PairCounts(NamedTuple):
    concordant: int
    discordant: int
    untied_true: int  # the pairs whose true values differ
    untied_pred: int


def count_pairs(true: Array, pred: Array) -> PairCounts:
    """Of two 1-D arrays of one or more samples."""
    xp, n = namespace(true), true.shape[0]
    by_true, new_true = stable_order(true)
    by_pred, new_pred = stable_order(xp.take(pred, by_true))
    # Ties in pred stay in the order of true, so just the discordant pairs of ranks are inverted.
    dtype = xp.int32 if n < 2**31 else xp.int64
    ranks = xp.take(xp.cumulative_sum(xp.astype(new_true, dtype), dtype=dtype) - 1, by_pred)
    del by_true, by_pred
    sizes = _run_lengths(new_true)
    untied_true = _pairs_across(sizes, n)
    untied_pred = _pairs_across(_run_lengths(new_pred), n)
    untied_either = _pairs_across(_run_lengths(new_pred | differs_from_previous(ranks)), n)
    discordant = _inversions(ranks, sizes)
    concordant = untied_true + untied_pred - untied_either - discordant
    return PairCounts(concordant, discordant, untied_true, untied_pred)


@primitive(numpy="pair_counts_numpy")
def stable_order(values: Array) -> SortOrder:
    """Rising. `falling_order` reads bits, which some libraries can do only on the host."""
    xp = namespace(values)
    order = xp.argsort(values, stable=True)
    return SortOrder(order, differs_from_previous(xp.take(values, order)))


def _run_lengths(is_new: Array) -> Array:
    xp = namespace(is_new)
    bounds = nonzero_indices(xp.concat([is_new, is_new[:1]]))  # the first is True
    return bounds[1:] - bounds[:-1]


def _pairs_across(sizes: Array, n: int) -> int:
    """The pairs of `n` samples that lie in different runs of these sizes."""
    return (n * n - int(namespace(sizes).sum(sizes * sizes))) // 2


def _inversions(ranks: Array, sizes: Array) -> int:
    """The pairs in which the larger rank comes first. Rank r occurs `sizes[r]` times.

    Each pair is counted at the highest bit in which it differs. A stable partition by each bit in
    turn, from the highest, keeps together the ranks that agree in all higher bits: a bucket. The
    inversions at a bit are then the pairs of a 1 before a 0, less those that span two buckets.
    """
    xp, n_bits = namespace(ranks), (sizes.shape[0] - 1).bit_length()
    total = -_pairs_spanning_buckets(sizes, n_bits)
    for bit in reversed(range(n_bits)):
        is_one = (ranks & (1 << bit)) != 0
        zeros = nonzero_indices(~is_one)
        total += int(xp.sum(zeros)) - zeros.shape[0] * (zeros.shape[0] - 1) // 2
        if bit:
            ranks = xp.concat([xp.take(ranks, zeros), xp.take(ranks, nonzero_indices(is_one))])
    return total


def _pairs_spanning_buckets(sizes: Array, n_bits: int) -> int:
    """Over all bits, the pairs of a 1 in one bucket and a 0 in a later one."""
    xp, device = namespace(sizes), device_of(sizes)
    last_order = xp.zeros(1, dtype=sizes.dtype, device=device)  # of the ranks, once partitioned
    for bit in reversed(range(n_bits)):
        last_order = xp.concat([last_order, last_order + (1 << bit)])
    unused = xp.zeros(2**n_bits - sizes.shape[0], dtype=sizes.dtype, device=device)
    sizes, total = xp.take(xp.concat([sizes, unused]), last_order), 0
    while half := sizes.shape[0] // 2:  # undoes the partitions, from the last
        zeros, ones = sizes[:half], sizes[half:]
        total = total + xp.sum(zeros * (xp.cumulative_sum(ones) - ones))
        sizes = zeros + ones
    return int(total)
