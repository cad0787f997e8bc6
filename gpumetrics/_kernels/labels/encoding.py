"""Primitives that find labels and turn them into indices."""

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    dtype_name,
    is_floating,
    namespace,
    to_numpy,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.threads import even_slices, map_parts
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import chunk_elements, zero_unless


def comparable(values: Array) -> Array:
    """The same values in a type that every library sorts and searches."""
    xp, name = namespace(values), dtype_name(values)
    if name == "bool":
        return xp.astype(values, xp.uint8)
    return xp.astype(values, xp.float32) if name in ("float16", "bfloat16") else values


def host_dtype(values: Array) -> str:
    name = dtype_name(values)
    return "float32" if name == "bfloat16" else name


def code_dtype(results: HostArray) -> str:
    return "int8" if results.dtype == np.int8 else "int64"


@primitive(cuda="encoding_cuda")
def distinct_values(values: Array, keep: Array = None) -> HostArray:
    """Those of the kept entries, sorted, on the host and in `host_dtype`. Waits for the device."""
    xp = namespace(values)
    flat = xp.reshape(comparable(values), (-1,))
    if keep is not None:
        flat = flat[xp.reshape(keep, (-1,))]
    span = narrow_span(flat)
    if span is None:
        distinct = np.sort(to_numpy(xp.unique_values(flat)))
    elif len(span) <= 2:  # both ends occur
        distinct = np.array(span)
    else:
        offsets = xp.astype(flat, xp.int64, copy=False)
        counts = scatter_add(offsets - span.start if span.start else offsets, None, len(span))
        distinct = to_numpy(counts).nonzero()[0] + span.start
    return distinct.astype(host_dtype(values), copy=False)


def narrow_span(flat: Array) -> range | None:
    """The range of integer values, if a table over it is no larger than they are."""
    if is_floating(flat) or not (size := flat.shape[0]):
        return None
    xp, blocks = namespace(flat), even_slices(size, 4 * chunk_elements(flat))
    ends = map_parts(flat, lambda at: (int(xp.min(flat[at])), int(xp.max(flat[at]))), blocks)
    low, high = min(ends)[0], max(high for _, high in ends)
    return range(low, high + 1) if high - low <= size + 256 and high < 2**63 else None


@primitive(numpy="encoding_numpy", cuda="encoding_cuda")
def look_up(values: Array, keys: HostArray, results: HostArray) -> Array:
    """`results[i]`, in `code_dtype`, where a value equals `keys[i]`, else -1.

    `keys` are sorted and have the dtype of `comparable(values)`.
    """
    xp, dtype = namespace(values), code_dtype(results)
    flat = xp.reshape(comparable(values), (-1,))
    if not len(keys):
        return xp.reshape(xp.full_like(flat, -1, dtype=getattr(xp, dtype)), values.shape)
    sorted_keys = copy_beside(keys, flat)
    nearest = xp.searchsorted(sorted_keys, flat) % len(keys)  # xp.clip would wait for a GPU
    found = xp.take(copy_beside(results.astype(dtype), flat), nearest)
    codes = xp.where(xp.take(sorted_keys, nearest) == flat, found, xp.full_like(found, -1))
    return xp.reshape(codes, values.shape)


def checked_codes(
    labels: Array,
    n_classes: int,
    keep: Array,
    faults: Faults,
    *,
    predicted: bool = False,
    first: int = 0,
) -> tuple[Array, Array]:
    """Screen labels that must be `first` plus a code. Returns int64 codes, and the entries kept.

    Entries that are not kept get code 0, so every code is safe to index with.
    """
    xp = namespace(labels)
    not_allowed = Fault.PRED_NOT_ALLOWED if predicted else Fault.TRUE_NOT_ALLOWED
    if is_floating(labels):
        not_finite = Fault.PRED_NOT_FINITE if predicted else Fault.TRUE_NOT_FINITE
        keep = faults.screen_finite(not_finite, labels, keep)
        wide = xp.astype(labels, xp.float64, copy=False)
        bad = (wide < first) | (wide >= first + n_classes) | (wide != xp.floor(wide))
        keep = faults.screen(not_allowed, bad, keep)
        return xp.astype(zero_unless(keep, wide - first if first else wide), xp.int64), keep
    codes = labels if labels.dtype == xp.int64 else xp.astype(labels, xp.int64)
    codes = codes - first if first else codes
    keep = faults.screen_codes(not_allowed, codes, n_classes, keep)
    return codes if keep is None else xp.where(keep, codes, 0), keep
