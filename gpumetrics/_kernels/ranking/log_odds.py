"""The log-odds of each class among several logits, `z_c - logsumexp(the others)`, in float64.

A logit of minus infinity has log-odds of minus infinity, and the only one left has plus infinity.
"""

from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._kernels.shared.keys import as_float64
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.jit_threshold import Gain
from gpumetrics._state.samples import chunk_elements


class OtherClasses(NamedTuple):
    """Per row, (N, 1): what the log-odds of any of its classes needs to know of the others.

    The top logit is left out of the sum, since taking it out again would cancel. The sum is in
    fixed point, so it does not depend on the order of the classes: rows whose log-odds are equal
    stay tied.
    """

    top: Array
    second: Array
    rest: Array  # int64: the sum of exp(z - second) over all but the top logit, times `unit`
    unit: float


def fixed_point_unit(n_classes: int) -> float:
    return float(2 ** (62 - n_classes.bit_length()))


@primitive(
    numba="log_odds_numba", cuda="log_odds_cuda", gain=Gain(nanoseconds=15, compile_seconds=1.5)
)
def reduce_other_classes(logits: Array) -> OtherClasses:
    xp, (rows, n_classes) = namespace(logits), logits.shape
    unit, height = fixed_point_unit(n_classes), max(1, chunk_elements(logits) // n_classes)
    parts = [
        _reduce_chunk(as_float64(logits[row : min(row + height, rows), :]), unit)
        for row in range(0, max(rows, 1), height)
    ]
    top, second, rest = (xp.concat(arrays) for arrays in zip(*parts, strict=True))
    return OtherClasses(top, second, rest, unit)


@np.errstate(all="ignore")  # a dropped row may hold anything
def _reduce_chunk(logits: Array, unit: float) -> tuple[Array, Array, Array]:
    xp = namespace(logits)
    top = xp.max(logits, axis=1, keepdims=True)
    is_top = logits == top
    lower = xp.where(is_top, xp.full_like(top, -np.inf), logits)
    other_tops = xp.sum(xp.astype(is_top, xp.int64), axis=1, keepdims=True) - 1
    second = xp.where(other_tops > 0, top, xp.max(lower, axis=1, keepdims=True))
    rest = xp.sum(_share(lower, second, unit), axis=1, keepdims=True)
    return top, second, rest + other_tops * int(unit)


def _share(logits: Array, second: Array, unit: float) -> Array:
    xp = namespace(logits)
    finite_second = xp.where(second == -np.inf, xp.zeros_like(second), second)
    return xp.astype(xp.exp(logits - finite_second) * unit, xp.int64)


@primitive(cuda="log_odds_cuda")
@np.errstate(all="ignore")  # the branch that `where` discards may overflow
def log_odds(columns: Array, others: OtherClasses) -> Array:
    """For any columns of the logits that `others` was found from."""
    xp, logits = namespace(columns), as_float64(columns)
    top, second, rest, unit = others
    rest_share = xp.astype(rest - _share(logits, second, unit), xp.float64) / unit
    below_top = (logits - top) - xp.log1p(xp.exp(second - top) * rest_share)
    at_top = (top - second) - xp.log(xp.astype(rest, xp.float64) / unit)
    return xp.where(logits == top, at_top, below_top)
