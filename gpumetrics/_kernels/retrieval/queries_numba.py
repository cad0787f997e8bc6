"""`by_query` as a counting sort of the ids' places in a hash table."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._runtime.jit import kernel, read_only
from gpumetrics._runtime.threads import parallel_map

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


def by_query(ids: HostArray, gains: HostArray, scores: HostArray, groups: HostArray | None) -> Any:
    if groups is not None or len(ids) >= 2**31:
        return NotImplemented
    codes = np.empty(len(ids), np.int32)
    for bits in (15, 19, len(ids).bit_length() + 1):  # a small table stays in the cache
        if _number_ids(codes, read_only(ids), np.zeros((1 << bits, 2), np.int64), bits):
            break
    starts = np.cumulative_sum(np.bincount(codes), include_initial=True)

    def arranged(values: HostArray) -> HostArray:
        _scatter(result := np.empty_like(values), read_only(values), codes, starts.copy())
        return result

    return starts, *parallel_map(arranged, (gains, scores)), None


@kernel
def _number_ids(codes: HostArray, ids: HostArray, table: HostArray, bits: int) -> bool:
    """In order of appearance; False if they fill half the table, whose rows are (id, code + 1)."""
    count = 0
    for row in range(len(ids)):
        slot = np.int64(np.uint64(ids[row]) * _GOLDEN >> np.uint64(64 - bits))
        while table[slot, 1] and table[slot, 0] != ids[row]:
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot, 1]:
            count += 1
            if 2 * count > len(table):
                return False
            table[slot, 0], table[slot, 1] = ids[row], count
        codes[row] = table[slot, 1] - 1
    return True


@kernel
def _scatter(result: HostArray, values: HostArray, codes: HostArray, ends: HostArray) -> None:
    for row in range(len(values)):
        result[ends[codes[row]]] = values[row]
        ends[codes[row]] += 1
