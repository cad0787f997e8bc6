"""Sums about a centre: moving the centre, merging, and reading off the spread.

The centre is any float64 near the mean, and the first moment holds the difference. So no rounded
mean enters a result, and the sums stay defined where negative weights cancel. The CUDA kernels
merge in the same way.
"""

from typing import Literal, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, is_all_true, namespace
from gpumetrics._state.samples import zero_unless

# The variable beside the true value. A plain "error" has centre 0, and no first moment.
Partner = Literal["error", "centred error", "prediction"]

CENTRES = slice(2, 4)  # of a table's rows
_MOST_CANCELLED = 0.99  # the share of a second moment that may cancel in `spread`
_ROUNDING = 2.0**-44  # the share of a sum that may be rounding error alone


class Moments(NamedTuple):
    """The rows of a float64 table, (`moment_fields`, ..., S).

    `centre`, `first` and `second` have two rows each: for x the true value, then its `Partner`.
    """

    n_samples: Array
    weight: Array
    centre: Array
    first: Array  # the sum of weight × (x - centre)
    second: Array  # the sum of weight × (x - centre)²
    cross: Array = None  # beside the prediction: the sum of weight × both deviations

    @classmethod
    def of(cls, table: Array) -> "Moments":
        pairs = table[2:4, ...], table[4:6, ...], table[6:8, ...]
        cross = table[8:, ...] if table.shape[0] > 8 else None
        return cls(table[:1, ...], table[1:2, ...], *pairs, cross)

    def table(self) -> Array:
        return namespace(self.n_samples).concat(self[:-1] if self.cross is None else self)

    def about(self, centre: Array) -> "Moments":
        step = self.centre - centre
        first = self.first + self.weight * step
        second = self.second + step * (self.first + first)
        cross = self.cross
        if cross is not None:
            cross = cross + step[:1, ...] * self.first[1:, ...] + step[1:, ...] * first[:1, ...]
        return Moments(self.n_samples, self.weight, centre, first, second, cross)

    def mean(self) -> Array:
        """The centre itself where the weights so nearly cancel that the mean is far off."""
        xp = namespace(self.first)
        step = self.first / self.weight
        is_near = xp.abs(step * self.first) <= 2 * xp.abs(self.second)
        return self.centre + zero_unless(is_near, step)

    def spread(self, side: int | slice = slice(None)) -> HostArray:
        """The weighted sums of squares about the mean."""
        first = self.first[side]
        of_mean = first / self.weight[0]
        of_mean *= first
        return without(self.second[side], of_mean)

    def joint_spread(self) -> HostArray:
        """The weighted sum of the products of both deviations from the mean."""
        return self.cross[0] - self.first[0] * (self.first[1] / self.weight[0])


def moment_fields(partner: Partner) -> int:
    return 9 if partner == "prediction" else 8


def with_centres(table: Array, centres: Array) -> Array:
    return Moments.of(table)._replace(centre=centres).table()


def is_well_centred(table: HostArray) -> bool:
    """Whether `spread` is numerically stable: it loses at most two digits."""
    first, allowed = table[4:6], np.abs(table[6:8])
    allowed *= _MOST_CANCELLED
    cancelled = first / table[1]
    cancelled *= first
    is_near = np.abs(cancelled, out=cancelled) <= allowed
    is_near &= np.isfinite(allowed)
    return is_all_true(is_near) or is_all_true(is_near | (table[0] == 0))


def without(total: HostArray, part: HostArray) -> HostArray:
    """total - part, and exactly 0 if only rounding error is left, as for a constant target."""
    rest = total - part
    rounding = np.abs(total)
    rounding *= _ROUNDING
    rest[np.abs(rest) < rounding] = 0
    return rest


@np.errstate(all="ignore")
def merge_moments(table: Array, other: Array) -> Array:
    """Both tables' sums about the heavier one's centre, where little cancels, then recentred."""
    xp, left, right = namespace(table), Moments.of(table), Moments.of(other)
    right_is_empty = (right.weight == 0) & (right.first == 0) & (right.second == 0)
    left_leads = right_is_empty | (xp.abs(left.weight) > xp.abs(right.weight))
    centre = xp.where(left_leads, left.centre, right.centre)
    left, right = left.about(centre), right.about(centre)
    both = Moments(
        left.n_samples + right.n_samples,
        left.weight + right.weight,
        centre,
        left.first + right.first,
        left.second + right.second,
        None if left.cross is None else left.cross + right.cross,
    )
    return both.about(both.mean()).table()
