"""The per-sample terms of the regression metrics, in float64, and the values that they accept."""

import math
from typing import Literal, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, dtype_name, namespace
from gpumetrics._kernels.faults import Fault, Faults
from gpumetrics._kernels.samples import Samples

TermName = Literal[
    "squared", "absolute", "pinball", "percentage", "squared_log", "deviance", "largest"
]

PERCENTAGE_FLOOR = 2.0**-52
_SERIES_BELOW = 2.0**-12  # there both the series and the closed form keep 11 digits
_LOWEST_LOG = -700.0  # exp of this and of its negative are finite


class Term(NamedTuple):
    """A function of a true and a predicted value. "largest" is maximised, the others are summed."""

    name: TermName
    parameter: float = 0.0  # the pinball loss's alpha, or the deviance's power

    @property
    def bounds(self) -> tuple["Bound", "Bound"]:
        """What true and predicted values must exceed."""
        if self.name == "squared_log":
            return Bound(-1), Bound(-1)
        if self.name == "deviance":
            power = self.parameter
            return Bound(0, inclusive=power < 2) if power > 0 else UNBOUNDED, Bound(0)
        return UNBOUNDED, UNBOUNDED


class Bound(NamedTuple):
    value: float
    inclusive: bool = False

    def describe(self) -> str:
        relation = "at least" if self.inclusive else "greater than"
        return f"{relation} {self.value:g}, as this metric needs"


UNBOUNDED = Bound(-math.inf)


class Exact(NamedTuple):
    """Numbers as the nearest float64, and what rounding to it left over (None for nothing)."""

    value: Array
    remainder: Array = None

    def minus(self, other: "Exact") -> Array:
        difference = self.value - other.value
        if self.remainder is None:
            return difference if other.remainder is None else difference - other.remainder
        return difference + (
            self.remainder if other.remainder is None else self.remainder - other.remainder
        )

    def minus_exactly(self, other: "Exact") -> "Exact":
        """Knuth's two-sum: a large bias must not round away the errors' variation."""
        difference = self.value - other.value
        moved = difference - self.value
        remainder = (self.value - (difference - moved)) - (other.value + moved)
        if self.remainder is not None:
            remainder = remainder + self.remainder
        return Exact(
            difference, remainder if other.remainder is None else remainder - other.remainder
        )


def may_round(array: Array) -> bool:
    """Whether float64 may not hold these values. Does not wait for an accelerator."""
    if isinstance(array, np.ndarray):
        is_wide = array.dtype.kind in "iu" and array.itemsize == 8 and array.size > 0
        return is_wide and max(int(array.max()), -int(array.min())) > 2**53
    return dtype_name(array) in ("int64", "uint64")


def widen(array: Array) -> Exact:
    xp = namespace(array)
    if not may_round(array):
        return Exact(
            array.astype(np.float64, copy=False) if xp is np else xp.astype(array, xp.float64)
        )
    low_bits = array & 2047
    high, low = xp.astype(array - low_bits, xp.float64), xp.astype(low_bits, xp.float64)
    value = high + low
    return Exact(value, (high - value) + low)


def screen(samples: Samples, term: Term, faults: Faults) -> Array:
    """Report the values that the term cannot take, and return the entries kept (None for all)."""
    true, pred = samples.true, samples.pred[:, 0, :]
    keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, true, samples.kept())
    keep = samples.screen_weights(faults, faults.screen_finite(Fault.PRED_NOT_FINITE, pred, keep))
    causes = Fault.TRUE_NOT_ALLOWED, Fault.PRED_NOT_ALLOWED
    for values, bound, cause in zip((true, pred), term.bounds, causes, strict=True):
        if bound != UNBOUNDED:
            wide = values if isinstance(values, np.ndarray) else widen(values).value
            outside = wide < bound.value if bound.inclusive else wide <= bound.value
            keep = faults.screen(cause, outside, keep)
    return keep


def evaluate(term: Term, true: Exact, pred: Exact) -> Array:
    xp, error = namespace(true.value), true.minus(pred)
    match term.name:
        case "squared":
            error *= error
            return error
        case "absolute" | "largest":
            return xp.abs(error)
        case "pinball":
            return pinball(error, term.parameter)
        case "percentage":
            return xp.abs(error) / at_least(xp.abs(true.value), PERCENTAGE_FLOOR)
        case "squared_log":  # the difference of two logarithms would cancel
            return xp.square(xp.log1p(xp.abs(error) / (1 + xp.minimum(true.value, pred.value))))
        case "deviance":
            return deviance(true.value, pred.value, error, term.parameter)


def at_least(values: Array, floor: float) -> Array:
    xp = namespace(values)
    return np.maximum(values, floor) if xp is np else xp.clip(values, min=floor)


def pinball(error: Array, alpha: float) -> Array:
    return namespace(error).maximum(alpha * error, (alpha - 1) * error)


def box_cox(log: Array, exponent: float) -> Array:
    """(x**exponent - 1) / exponent from log(x), and its limit at exponent 0."""
    return namespace(log).expm1(exponent * log) / exponent if exponent else log


def deviance(true: Array, mean: Array, error: Array, power: float) -> Array:
    """Tweedie's unit deviance, given `error`, true - mean, at full precision.

    With a = 2 - power and r = true / mean, it is 2 mean**a (r**a - 1 - a (r - 1)) / (a (a - 1)).
    """
    xp, a = namespace(true), 2 - power
    ratio = true / mean
    log = xp.log(at_least(ratio, 0.0) if power < 0 else ratio)
    # Two arrangements of the quotient: one is sound around a = 0, the other around a = 1.
    if a < 0.5:
        shape = (box_cox(log, a) - (ratio - 1)) * (2 / (a - 1))
    else:
        shape = (ratio * box_cox(at_least(log, _LOWEST_LOG), a - 1) - (ratio - 1)) * (2 / a)
    is_close = xp.abs(log) < _SERIES_BELOW / max(1, abs(a))
    if isinstance(shape, np.ndarray):
        shape[is_close] = _series(error[is_close] / mean[is_close], a)
    else:
        shape = xp.where(is_close, _series(error / mean, a), shape)
    return shape * mean**a if a else shape


def _series(t: Array, a: float) -> Array:
    """Taylor's series of the deviance over mean**a, in t = r - 1."""
    return t * t * (1 + (a - 2) / 3 * t * (1 + (a - 3) / 4 * t * (1 + (a - 4) / 5 * t)))
