"""Launches the kernels that find and encode labels."""

from typing import Any

import cupy
import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, to_numpy
from gpumetrics._kernels.labels.encoding import code_dtype, comparable, host_dtype
from gpumetrics._runtime.launcher import BLOCK, Kernel, blocks_for, combinations

KEY_TYPES = ("uint8", "uint16", "uint32", "uint64")
LABELS_PER_BLOCK = 4 * BLOCK  # `for_each_key` loads four at a time
# Of `Found`, in words.
_SLOTS, _SMALL = 1 << 11, 1024 // 64
_LISTED = _SMALL + 2

FIND_LABELS = Kernel("_kernels/labels/encoding.cu", "find_labels", combinations(KEY_TYPES))
LOOK_UP = Kernel(
    "_kernels/labels/encoding.cu", "look_up_labels", combinations(KEY_TYPES, ("int8", "int64"))
)


def key_type(labels: Array) -> str:
    return f"uint{8 * labels.itemsize}"


def distinct_values(values: Array, keep: Array = None) -> Any:
    """Declines, after a short run, more labels than its hash set has room for."""
    flat, found = values.reshape(-1), cupy.zeros(_LISTED + 2 * _SLOTS + 1, cupy.uint64)
    blocks = blocks_for(flat.size, per_block=LABELS_PER_BLOCK)
    kept = None if keep is None else keep.reshape(-1)
    FIND_LABELS(blocks, flat, kept, flat.size, found, variant=(key_type(flat),))
    # Few samples seldom have many labels, and should not pay for downloading the whole list.
    words = to_numpy(found[: _LISTED + min(max(7, flat.size // 128), _SLOTS)])
    is_full, count = words[_SMALL:_LISTED].tolist()
    if is_full:
        return NotImplemented
    if len(words) < _LISTED + count:
        words = to_numpy(found[: _LISTED + count])
    small = np.flatnonzero(np.unpackbits(words[:_SMALL].view(np.uint8), bitorder="little"))
    keys = np.concatenate([small.astype(np.uint64), words[_LISTED : _LISTED + count]])
    labels = keys.astype(key_type(flat)).view(flat.dtype)
    return np.sort(comparable(labels)).astype(host_dtype(values))


def look_up(values: Array, keys: HostArray, results: HostArray) -> Any:
    if not len(keys):
        return NotImplemented
    flat = comparable(values).reshape(-1)
    stored = keys.astype(flat.dtype)
    bits = np.where(stored == 0, 0, stored.view(key_type(flat))).astype(np.uint64)
    order = np.argsort(bits)
    table = cupy.asarray(np.concatenate([bits[order], results[order].astype(np.uint64)]))
    codes = cupy.empty(values.shape, code_dtype(results))
    blocks = blocks_for(flat.size, per_block=LABELS_PER_BLOCK)
    variant = key_type(flat), code_dtype(results)
    LOOK_UP(blocks, flat, flat.size, table, len(keys), codes, variant=variant)
    return codes
