"""The per-sample terms of the regression metrics, in float64, and the values that they accept."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from gpumetrics._arrays.libraries import Array, dtype_name, is_floating, namespace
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
    def bounds(self) -> tuple["LowerBound", "LowerBound"]:
        """What true and predicted values must exceed."""
        if self.name == "squared_log":
            return LowerBound(-1), LowerBound(-1)
        if self.name == "deviance":
            power = self.parameter
            return LowerBound(0, inclusive=power < 2) if power > 0 else UNBOUNDED, LowerBound(0)
        return UNBOUNDED, UNBOUNDED


class LowerBound(NamedTuple):
    value: float
    inclusive: bool = False

    def excludes(self, values: Array) -> Array:
        return values < self.value if self.inclusive else values <= self.value

    def describe(self) -> str:
        relation = "at least" if self.inclusive else "greater than"
        return f"{relation} {self.value:g}, as this metric needs"


UNBOUNDED = LowerBound(-math.inf)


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


def exact_difference(left: Array, right: Array) -> Exact:
    """Knuth's two-sum, of float64 arrays."""
    difference = left - right
    moved = difference - left
    return Exact(difference, (left - (difference - moved)) - (right + moved))


def widen(array: Array) -> Exact:
    xp = namespace(array)
    if not may_round(array):
        return Exact(xp.astype(array, xp.float64, copy=False))
    low_bits = array & 2047
    high, low = xp.astype(array - low_bits, xp.float64), xp.astype(low_bits, xp.float64)
    value = high + low
    return Exact(value, (high - value) + low)


def subtract(left: Array, right: Array) -> Array:
    """A new float64 array of `left`'s shape, rounded once whatever the dtypes."""
    if may_round(left) or may_round(right):
        return widen(left).minus(widen(right))
    xp = namespace(left)
    difference = xp.astype(left, xp.float64, copy=True)
    difference -= right if dtype_name(right) in ("float32", "float64") else widen(right).value
    return difference


class Workspace:
    """Makes the formulas' float64 temporaries. NumPy's subclass reuses their memory."""

    def new(self, function: Callable[..., Array], *arguments: Array) -> Array:
        return function(*arguments)

    def in_place(self, function: Callable[..., Array], values: Array, *others: Array) -> Array:
        """May overwrite `values`."""
        return function(values, *others)

    def release(self) -> None:
        """Says that no earlier temporary is needed any more."""

    def widen(self, array: Array) -> Exact:
        return widen(array)

    def subtract(self, left: Array, right: Array) -> Array:
        return subtract(left, right)

    def at_least(self, values: Array, floor: float) -> Array:
        xp = namespace(values)
        return xp.maximum(values, xp.full_like(values, floor))  # on CuPy, xp.clip waits

    def series_where(
        self, is_close: Array, shape: Array, true: Exact, mean: Exact, a: float
    ) -> Array:
        """`shape`, which may be overwritten, with `deviance_series` where `is_close`."""
        return namespace(shape).where(is_close, deviance_series(true, mean, a), shape)


PLAIN = Workspace()


def screen(samples: Samples, term: ErrorTerm, faults: Faults) -> Array:
    """Report the values that the term cannot take, and return the entries kept (None for all)."""
    true, pred = samples.true, samples.pred[:, 0, :]
    keep = faults.screen_finite(Fault.TRUE_NOT_FINITE, true, samples.kept())
    keep = samples.screen_weights(faults, faults.screen_finite(Fault.PRED_NOT_FINITE, pred, keep))
    causes = Fault.TRUE_NOT_ALLOWED, Fault.PRED_NOT_ALLOWED
    for values, bound, cause in zip((true, pred), term.bounds, causes, strict=True):
        if bound != UNBOUNDED:
            floats = values if is_floating(values) else widen(values).value
            keep = faults.screen(cause, bound.excludes(floats), keep)
    return keep


def evaluate(term: ErrorTerm, true: Array, pred: Array, work: Workspace = PLAIN) -> Array:
    """The term of each entry; its root if it `is_squared`, which the sum then does on the way."""
    if term.name == "deviance":
        return deviance(work.widen(true), work.widen(pred), term.parameter, work)
    error = work.subtract(true, pred)
    if term.name == "squared":
        return error
    xp = namespace(true)
    if term.name == "pinball":
        if_too_high = work.new(xp.multiply, error, term.parameter - 1)
        error *= term.parameter
        return work.in_place(xp.maximum, error, if_too_high)
    error = work.in_place(xp.abs, error)
    if term.name == "percentage":
        error /= work.at_least(sizes_of(true, work), PERCENTAGE_FLOOR)
    elif term.name == "symmetric_percentage":
        size, other = sizes_of(true, work), sizes_of(pred, work)
        size *= 0.5  # their sum might overflow
        other *= 0.5
        size += other
        error /= xp.where(size == 0, xp.ones_like(size), size)
        return xp.minimum(error, xp.full_like(error, 2))  # the error may have overflowed
    elif term.name == "squared_log":  # the difference of two logarithms would cancel
        smaller = work.new(xp.minimum, work.widen(true).value, work.widen(pred).value)
        smaller += 1
        error /= smaller
        return work.in_place(xp.log1p, error)
    return error


def sizes_of(array: Array, work: Workspace) -> Array:
    """The absolute values, as a temporary."""
    return work.new(namespace(array).abs, work.widen(array).value)


def box_cox(log: Array, exponent: float, work: Workspace = PLAIN) -> Array:
    """(x**exponent - 1) / exponent from log(x), which is overwritten; its limit at exponent 0."""
    if exponent:
        log *= exponent
        log = work.in_place(namespace(log).expm1, log)
        log *= 1 / exponent
    return log


def deviance(true: Exact, mean: Exact, power: float, work: Workspace = PLAIN) -> Array:
    """Tweedie's unit deviance, of arrays of one shape.

    With a = 2 - power and r = true / mean, it is 2 mean**a (r**a - 1 - a (r - 1)) / (a (a - 1)).
    """
    xp, a = namespace(true.value), 2 - power
    ratio = work.new(xp.divide, true.value, mean.value)
    shape = work.new(xp.log, work.at_least(ratio, 0.0) if power < 0 else ratio)
    # Two forms of the quotient: one is numerically stable around a = 0, the other around a = 1.
    if a < 0.5:
        shape = box_cox(shape, a, work)
    else:
        shape = box_cox(work.at_least(shape, _LOWEST_LOG), a - 1, work)
        shape *= ratio
    ratio -= 1
    shape -= ratio
    shape *= 2 / (a - 1 if a < 0.5 else a)
    is_close = work.in_place(xp.abs, ratio) < SERIES_BELOW / max(1, abs(a))  # both forms cancel
    shape = work.series_where(is_close, shape, true, mean, a)
    if a:
        shape *= mean.value if a == 1 else work.new(xp.pow, mean.value, a)
    return shape


def deviance_series(true: Exact, mean: Exact, a: float) -> Array:
    """Taylor's series of the deviance over mean**a, in t = r - 1."""
    t = true.minus(mean) / mean.value
    return t * t * (1 + (a - 2) / 3 * t * (1 + (a - 3) / 4 * t * (1 + (a - 4) / 5 * t)))
