"""The per-sample terms of the regression metrics, in float64, and the values that they accept."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, namespace
from gpumetrics._kernels.shared.keys import may_round
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples

TermName = Literal[
    "squared", "absolute", "pinball", "percentage", "squared_log", "deviance", "largest",
    "symmetric_percentage", "absolute_and_size",
]  # fmt: skip

PERCENTAGE_FLOOR = 2.0**-52
SERIES_BELOW = 2.0**-12  # there both the series and the closed form keep 11 digits
_LOWEST_LOG = -700.0  # exp of this and of its negative are finite


class ErrorTerm(NamedTuple):
    """A function of a true and a predicted value. "largest" is maximised, the others are summed."""

    name: TermName
    parameter: float = 0.0  # the pinball loss's alpha, or the deviance's power

    @property
    def is_squared(self) -> bool:
        return self.name in ("squared", "squared_log")

    @property
    def sums_sizes(self) -> bool:
        """Whether its table has a third field, the weighted sum of |true|."""
        return self.name == "absolute_and_size"

    @property
    def fields(self) -> int:
        return 2 + self.sums_sizes

    @property
    def is_bounded(self) -> bool:
        return self.name in ("squared_log", "deviance")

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

    def excludes(self, values: Array) -> Array:
        return values < self.value if self.inclusive else values <= self.value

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
        if self.remainder is not None:
            difference += self.remainder - (0 if other.remainder is None else other.remainder)
        elif other.remainder is not None:
            difference -= other.remainder
        return difference

    def select(self, index: tuple[HostArray, ...]) -> "Exact":
        """On the host. An axis of length 1 broadcasts."""
        flat = np.ravel_multi_index(index, self.value.shape, mode="clip")
        return Exact(*(None if part is None else part.flat[flat] for part in self))


def exact_difference(left: Array, right: Array) -> Exact:
    """Knuth's two-sum, of float64 arrays."""
    difference = left - right
    moved = difference - left
    return Exact(difference, (left - (difference - moved)) - (right + moved))


def widen(array: Array) -> Exact:
    if isinstance(array, np.ndarray) and not may_round(array):
        return Exact(array.astype(np.float64, copy=False))
    xp = namespace(array)
    if not may_round(array):
        return Exact(xp.astype(array, xp.float64, copy=False))
    low_bits = array & 2047
    high, low = xp.astype(array - low_bits, xp.float64), xp.astype(low_bits, xp.float64)
    value = high + low
    return Exact(value, (high - value) + low)


def subtract(left: Array, right: Array) -> Array:
    """A new float64 array, rounded once whatever the dtypes."""
    if isinstance(left, np.ndarray) and (
        left.dtype.kind == right.dtype.kind == "f" or not (may_round(left) or may_round(right))
    ):
        if left.dtype == np.float64:
            return np.subtract(left, right, out=np.empty_like(left))
        difference = left.astype(np.float64)
        difference -= right
        return difference
    return widen(left).minus(widen(right))


def is_within_bounds(samples: Samples, term: ErrorTerm) -> bool:
    """Of host data, kept or not; much cheaper than `screen`."""
    if not term.is_bounded:
        return True
    lowest = (float(np.fmin.reduce(values, None)) for values in (samples.true, samples.pred))
    return not (samples.true.size and any(map(Bound.excludes, term.bounds, lowest)))


def screen(samples: Samples, term: ErrorTerm, faults: Faults) -> Array:
    """Report the values that the term cannot take, and return the entries kept (None for all)."""
    true, pred = samples.true, samples.pred[:, 0, :]
    keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, true, samples.kept())
    keep = samples.screen_weights(faults, faults.screen_finite(Fault.PRED_NOT_FINITE, pred, keep))
    causes = Fault.TRUE_NOT_ALLOWED, Fault.PRED_NOT_ALLOWED
    for values, bound, cause in zip((true, pred), term.bounds, causes, strict=True):
        if bound != UNBOUNDED:
            wide = values if isinstance(values, np.ndarray) else widen(values).value
            keep = faults.screen(cause, bound.excludes(wide), keep)
    return keep


def evaluate(
    term: ErrorTerm, true: Array, pred: Array, errors: Callable[[], Array] | None = None
) -> Array:
    """The term of each entry; its root if it `is_squared`, which the sum then does on the way.

    `errors` is a cheaper way to `subtract(true, pred)`.
    """
    if term.name == "deviance":
        return deviance(widen(true), widen(_once_if_constant(pred)), term.parameter)
    error = errors() if errors else subtract(true, pred)
    if term.name == "squared":
        return error
    xp = namespace(true)
    if term.name == "pinball":
        if_too_high = (term.parameter - 1) * error
        error *= term.parameter
        if xp is np:
            return np.maximum(error, if_too_high, out=error)
        return xp.maximum(error, if_too_high)
    error = _in_place("abs", error)
    if term.name == "percentage":
        error /= at_least(sizes_of(true), PERCENTAGE_FLOOR)
    elif term.name == "symmetric_percentage":
        size = sizes_of(true) / 2 + sizes_of(pred) / 2
        error /= xp.where(size == 0, xp.ones_like(size), size)
        return xp.minimum(error, xp.full_like(error, 2))  # the error may have overflowed
    elif term.name == "squared_log":  # the difference of two logarithms would cancel
        smaller = _smaller(true, pred)
        smaller += 1
        error /= smaller
        return _in_place("log1p", error)
    return error


def sizes_of(array: Array) -> Array:
    """The absolute values, in float64."""
    if isinstance(array, np.ndarray):
        return _in_place("abs", array.astype(np.float64))
    return namespace(array).abs(widen(array).value)


def _smaller(left: Array, right: Array) -> Array:
    if isinstance(left, np.ndarray):
        return np.minimum(left, right).astype(np.float64, copy=False)
    return namespace(left).minimum(widen(left).value, widen(right).value)


def at_least(values: Array, floor: float) -> Array:
    if isinstance(values, np.ndarray):  # looking is much cheaper than writing
        return values if values.min(initial=floor) >= floor else np.maximum(values, floor)
    xp = namespace(values)
    return xp.maximum(values, xp.full_like(values, floor))  # on CuPy, xp.clip waits for the GPU


def box_cox(log: Array, exponent: float) -> Array:
    """(x**exponent - 1) / exponent from log(x), and its limit at exponent 0."""
    if not exponent:
        return log
    result = _in_place("expm1", exponent * log)
    result *= 1 / exponent
    return result


def _in_place(function: str, values: Array) -> Array:
    """Of a temporary. On the host, each further one would crowd the cache."""
    if isinstance(values, np.ndarray):
        return getattr(np, function)(values, out=values)
    return getattr(namespace(values), function)(values)


def deviance(true: Exact, mean: Exact, power: float) -> Array:
    """Tweedie's unit deviance.

    With a = 2 - power and r = true / mean, it is 2 mean**a (r**a - 1 - a (r - 1)) / (a (a - 1)).
    """
    xp, a = namespace(true.value), 2 - power
    ratio = true.value / mean.value
    shape = xp.log(at_least(ratio, 0.0) if power < 0 else ratio)
    # Two arrangements of the quotient: one is sound around a = 0, the other around a = 1.
    if a < 0.5:
        shape = box_cox(shape, a)
    else:
        shape = box_cox(at_least(shape, _LOWEST_LOG), a - 1)
        shape *= ratio
    ratio -= 1
    shape -= ratio
    shape *= 2 / (a - 1 if a < 0.5 else a)
    reach = SERIES_BELOW / max(1, abs(a))
    is_close = _in_place("abs", ratio) < reach
    del ratio
    if xp is not np:
        shape = xp.where(is_close, _series(true, mean, a), shape)
    elif len(flat := np.flatnonzero(is_close)):
        close = np.unravel_index(flat, shape.shape)
        shape[close] = _series(true.select(close), mean.select(close), a)
    if a:
        shape *= mean.value if a == 1 else mean.value**a
    return shape


def textbook_deviance(
    true: HostArray, mean: HostArray, power: float
) -> tuple[float, HostArray, HostArray]:
    """A factor, the deviance over it, and the size of what cancels there if mean is near true."""
    a, true, mean = 2 - power, widen(true).value, widen(_once_if_constant(mean)).value
    ratio = true / mean
    if a == 0:
        values = np.log(ratio)
        values -= ratio
        values += 1
        return -2, values, ratio
    if a == 1:
        values = at_least(_in_place("log", ratio), _LOWEST_LOG)
        values -= 1
        values *= true
        values += mean
        return 2, values, true
    ratio *= -a
    ratio += a - 1
    ratio *= mean**a
    ratio += (sizes := (np.maximum(true, 0) if power < 0 else true) ** a)
    return 2 / (a * (a - 1)), ratio, sizes


def _once_if_constant(values: Array) -> Array:
    return values[:1] if isinstance(values, np.ndarray) and not values.strides[0] else values


def _series(true: Exact, mean: Exact, a: float) -> Array:
    """Taylor's series of the deviance over mean**a, in t = r - 1."""
    t = true.minus(mean) / mean.value
    return t * t * (1 + (a - 2) / 3 * t * (1 + (a - 3) / 4 * t * (1 + (a - 4) / 5 * t)))
