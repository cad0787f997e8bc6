"""Running sums and selection in a fixed order, without the CUB kernels that CuPy would compile."""

import math
from typing import NamedTuple

import cupy

from gpumetrics._arrays.libraries import Array
from gpumetrics._runtime.launcher import WARP, Kernel, blocks_for

_SCAN_SPANS = Kernel("_kernels/shared/scans.cu", "scan_spans")
_CARRY_OVER_SPANS = Kernel("_kernels/shared/scans.cu", "carry_over_spans")
_COUNT_NONZERO = Kernel("_kernels/shared/scans.cu", "count_nonzero")
_LIST_NONZERO = Kernel("_kernels/shared/scans.cu", "list_nonzero")

_SHORTEST_SPAN = 256


def span_for(size: int) -> int:
    """Values per warp. The square root balances the work within spans and across them."""
    return max(_SHORTEST_SPAN, math.isqrt(size) // WARP * WARP)


def running_sums(positive: Array, negative: Array) -> tuple[Array, Array]:
    sums = cupy.empty((2, 1 + len(positive)), cupy.float64)
    _scan(positive, negative, None, sums)
    return sums[0], sums[1]


def accumulate(amounts: Array, runs: Array) -> None:
    """Running sums in place of `amounts[:, 1:]`, starting again wherever sorted `runs` change."""
    _scan(amounts[0, 1:], amounts[1, 1:], runs, amounts)


def _scan(positive: Array, negative: Array, runs: Array, sums: Array) -> None:
    size, span = len(positive), span_for(len(positive))
    spans = max(1, -(-size // span))
    blocks, carries = blocks_for(spans * WARP), cupy.empty((spans, 2), cupy.float64)
    if spans > 1:
        _SCAN_SPANS(blocks, positive, negative, runs, size, span, carries, None)
        _CARRY_OVER_SPANS(1, runs, size, span, carries, block=WARP)
    _SCAN_SPANS(blocks, positive, negative, runs, size, span, carries, sums)


class NonzeroCount(NamedTuple):
    per_span: Array
    total: int
    extent: range  # from the first value that is not zero through the last


def count_nonzero(values: Array) -> NonzeroCount:
    """Waits for the device."""
    size, span = len(values), span_for(len(values))
    counts, totals = cupy.empty(-(-size // span), cupy.int64), cupy.zeros(3, cupy.uint64)
    _COUNT_NONZERO(blocks_for(len(counts) * WARP), values, size, span, counts, totals)
    total, from_end, stop = totals.tolist()
    return NonzeroCount(counts, total, range(size - from_end, stop) if total else range(0))


def list_nonzero(values: Array, counted: NonzeroCount) -> Array:
    indices, size, counts = cupy.empty(counted.total, cupy.int64), len(values), counted.per_span
    _LIST_NONZERO(blocks_for(len(counts) * WARP), values, size, span_for(size), counts, indices)
    return indices


def nonzero_indices(values: Array) -> Array:
    return list_nonzero(values, count_nonzero(values))


def nonzero_range(values: Array) -> range:
    return count_nonzero(values).extent
