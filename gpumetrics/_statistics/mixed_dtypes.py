"""Kept rows in one piece, where batches differed in dtype and promotion would round or wrap."""

import numpy as np

from gpumetrics._arrays.libraries import Array, dtype_name, is_floating, namespace
from gpumetrics._kernels.regression.ranks import doubled_ranks
from gpumetrics._kernels.regression.terms import Exact, widen
from gpumetrics._kernels.shared.keys import as_float64, bits_of, may_round
from gpumetrics._state.rows import Rows

_REMAINDERS = 4096  # more than rounding a 64-bit integer to float64 can leave
_EXACT_IN_FLOAT = 2.0**53


def joined_exactly(rows: Rows) -> Array | None:
    """None if no dtype holds all the values. May wait for the device if the dtypes differ."""
    xp, chunks = namespace(rows.block), rows.chunks()
    if len(set(map(dtype_name, chunks))) == 1:
        return rows.joined()
    if any(map(is_floating, chunks)):
        is_rounded = any(xp.any(_remainders(each) != 0) for each in chunks if may_round(each))
        return None if is_rounded else rows.map(as_float64).joined()
    if not any(xp.any(bits_of(each) < 0) for each in chunks if dtype_name(each) == "uint64"):
        dtype = xp.int64
    elif not any(xp.any(each < 0) for each in chunks if dtype_name(each).startswith("int")):
        dtype = xp.uint64
    else:
        return None
    return rows.map(lambda chunk: xp.astype(chunk, dtype)).joined()


@np.errstate(invalid="ignore")
def joined_in_order(rows: Rows) -> Array:
    """As `joined_exactly`, or else float64 in which the finite values from ±2**53 on are replaced
    by others with the same order and ties.
    """
    if (exact := joined_exactly(rows)) is not None:
        return exact
    xp, nearest = namespace(rows.block), rows.map(as_float64).joined()
    ranks = xp.reshape(doubled_ranks(xp.reshape(nearest, (-1,)), None, 1), nearest.shape)
    steps = 2 * (rows.map(_remainders).joined() - _REMAINDERS * ranks)  # even, and below 0
    proxies = xp.where(nearest > 0, steps + 2 * _EXACT_IN_FLOAT, steps - _EXACT_IN_FLOAT)
    return xp.where(xp.isfinite(nearest) & (xp.abs(nearest) >= _EXACT_IN_FLOAT), proxies, nearest)


def joined_with_remainders(rows: Rows) -> Exact:
    is_rounded = any(map(may_round, rows.chunks()))
    return Exact(
        rows.map(as_float64).joined(), rows.map(_remainders).joined() if is_rounded else None
    )


def _remainders(chunk: Array) -> Array:
    xp, rest = namespace(chunk), widen(chunk).remainder
    return xp.zeros_like(chunk, dtype=xp.float64) if rest is None else rest
