"""Log-odds by row, with an exponential that the compiler can run in SIMD lanes."""

import math

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.ranking.log_odds import OtherClasses, fixed_point_unit
from gpumetrics._runtime.jit import kernel, readable, subroutine
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.samples import chunk_elements

_PER_THREAD = 1 << 17
_ALL_BUT_SIGN = 2**63 - 1
_FRACTION_BITS = 52
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS  # adding it leaves a number's nearest integer in the low bits
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32  # so short that its multiples are exact
_LN2_LOW = 1.9082149292705877e-10
_NO_SHARE = -50.0  # exp of anything less rounds to 0 in fixed point
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14))


def reduce_other_classes(logits: HostArray) -> OtherClasses:
    (rows, width), unit = logits.shape, fixed_point_unit(logits.shape[1])
    top, second, rest = np.empty(rows), np.empty(rows), np.empty(rows, np.int64)
    height = max(1, chunk_elements(logits) // width)

    def find(run: slice) -> None:
        for start in range(run.start, run.stop, height):
            part = slice(start, min(start + height, run.stop))
            _reduce_other_classes(readable(logits[part]), unit, top[part], second[part], rest[part])

    parallel_map(find, split(rows, at_least=1 + _PER_THREAD // width))
    return OtherClasses(top[:, None], second[:, None], rest[:, None], unit)


@kernel
def _reduce_other_classes(
    logits: HostArray, unit: float, top: HostArray, second: HostArray, rest: HostArray
) -> None:
    row = np.empty(logits.shape[1])
    for i in range(len(logits)):
        for c in range(len(row)):
            row[c] = logits[i, c]
        top[i], second[i], rest[i] = _reduce_row(row, unit)


@kernel
def _reduce_row(row: HostArray, unit: float) -> tuple[float, float, int]:
    """Integer keys find the two greatest, since a maximum of floats is not vectorised."""
    bits, first, runner_up, tops = row.view(np.int64), _ALL_BUT_SIGN, _ALL_BUT_SIGN, 0
    for c in range(len(row)):
        first = min(first, _key_of(bits[c]))
    for c in range(len(row)):
        key = _key_of(bits[c])
        tops += key == first
        runner_up = min(runner_up, _ALL_BUT_SIGN if key == first else key)
    top, second = _score_of(first), _score_of(first if tops > 1 else runner_up)
    rest = (tops - 1) * int(unit)
    for c in range(len(row)):
        rest += _share(row[c] - second if row[c] < top else -math.inf, unit)
    return top, second, rest


@subroutine
def _key_of(bits: int) -> int:
    """`descending_keys` of a float64."""
    negative = bits >> 63
    return negative - ((bits & _ALL_BUT_SIGN) ^ negative)


@kernel
def _score_of(key: int) -> float:
    return math.copysign(np.int64(abs(key)).view(np.float64), -key)


@kernel
def _exp_near_zero(x: float) -> float:
    """Taylor's series, by Estrin's scheme, whose short chains the processor overlaps."""
    c, square = _TAYLOR, x * x
    fourth = square * square
    low = (c[2] + c[3] * x) + (c[4] + c[5] * x) * square
    middle = (c[6] + c[7] * x) + (c[8] + c[9] * x) * square
    high = (c[10] + c[11] * x) + (c[12] + c[13] * x) * square
    return 1 + (x + square * (low + fourth * (middle + fourth * high)))


@kernel
def _share(gap: float, unit: float) -> int:
    """exp(gap) * unit, rounded down, for a gap of at most 0. NaN gives 0."""
    gap = gap if gap > _NO_SHARE else _NO_SHARE
    rounded = gap * (1 / math.log(2)) + _ROUNDER
    halvings = rounded - _ROUNDER
    series = _exp_near_zero((gap - halvings * _LN2_HIGH) - halvings * _LN2_LOW)
    # To an integer by shifts, because AVX2 has no such conversion.
    bits = np.float64(series * unit).view(np.int64)
    bits += np.float64(rounded).view(np.int64) << _FRACTION_BITS
    leading = (bits << 11 >> 1 & _ALL_BUT_SIGN) | 1 << 62
    shift: int = min(63, 1023 + 62 - int(bits >> _FRACTION_BITS))
    return int(np.uint64(leading) >> np.uint64(shift))


@kernel
def log_odds_of(logit: float, top: float, second: float, rest: int, unit: float) -> float:
    """As `log_odds`."""
    if logit == top:
        return (top - second) - math.log(rest / unit)
    rest_share = (rest - _share(logit - second, unit)) / unit
    return (logit - top) - math.log1p(math.exp(second - top) * rest_share)


@kernel
def to_log_odds(logits: HostArray, unit: float) -> None:
    """In place, for float64 rows."""
    for i in range(len(logits)):
        row = logits[i]
        top, second, rest = _reduce_row(row, unit)
        for c in range(len(row)):
            row[c] = log_odds_of(row[c], top, second, rest, unit)
