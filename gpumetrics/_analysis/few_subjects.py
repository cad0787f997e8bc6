"""Where to read the resamples when a few rows or subjects carry most of the variance.

Plain percentiles are then too near each other, and lopsided. So they are corrected for bias and
skew (Efron's BCa, 1987) and moved outward as in a t-test (Hesterberg, 2015). The skew and the
degrees of freedom come from a jackknife, so that a large subject, or one of a rare class, counts.
"""

import math
from typing import NamedTuple

import numpy as np

from gpumetrics._analysis.bootstrap import FAR, Bootstrap, normal_below, normal_quantile
from gpumetrics._analysis.subjects import Subjects
from gpumetrics._arrays.libraries import Array, HostArray, device_of, namespace

_MAX_FOLDS = 200  # more subjects are left out several at a time, which bounds the cost


def jackknife(bootstrap: Bootstrap, subjects: Subjects) -> HostArray:
    """(models, folds) values, each without one fold of the subjects."""
    xp, device = namespace(subjects.of_rows), device_of(subjects.of_rows)
    if (folds := min(subjects.number, _MAX_FOLDS)) < 2:
        return np.empty((len(bootstrap.models), 0))
    fold_of_subjects = xp.arange(subjects.number, device=device) % folds

    def leave_out(seed: int, block: range) -> Array:
        left_out = xp.arange(block.start, block.stop, device=device)
        return xp.astype(fold_of_subjects != left_out[:, None], xp.uint8)

    return bootstrap._replace(draw=leave_out).replicates(folds, 0)


class Correction(NamedTuple):
    bias: float
    acceleration: float
    freedom: float

    @classmethod
    def of(
        cls, estimate: float, resampled: HostArray, jackknifed: HostArray, subjects: float
    ) -> "Correction":
        """`subjects` is their effective number by size alone."""
        below = (np.mean(resampled < estimate) + np.mean(resampled <= estimate)) / 2
        bias = normal_quantile(float(np.clip(below, 0.01, 0.99)))
        values = jackknifed[np.isfinite(jackknifed)]
        if not len(values) or values.min() == values.max():
            return cls(bias, 0.0, max(subjects - 1, 1))
        influences = (values.mean() - values) / np.ptp(values)
        influences /= np.linalg.norm(influences)
        # Satterthwaite's rule: twice the squared variance over the variance's own variance.
        subjects = min(subjects, 2 / float(np.sum(influences**4)))
        return cls(bias, float(np.sum(influences**3)) / 6, max(subjects - 1, 1))

    def tails(self, z: float) -> tuple[float, float]:
        """The shares of the resamples below and above the interval that stands for ±z."""
        return self._share_below(-z), 1 - self._share_below(z)

    def nominal(self, tails: tuple[float, float]) -> tuple[float, float]:
        """The normal law's tails that these shares of the resamples stand for."""
        below, above = tails
        return normal_below(self._quantile_at(below)), normal_below(-self._quantile_at(1 - above))

    def stretched(self, z: float, factor: float) -> float:
        """The normal quantile for `factor` times the t that z stands for."""
        return self._as_normal(factor * self._as_t(z))

    def _as_t(self, z: float) -> float:
        """By Wallace's (1959) relation between the normal law and Student's t."""
        squared = (self.freedom + 1) * math.expm1((z / self._wallace) ** 2 / self.freedom)
        return math.copysign(min(math.sqrt(squared), FAR), z)

    def _as_normal(self, t: float) -> float:
        squared = self.freedom * math.log1p(t**2 / (self.freedom + 1))
        return math.copysign(self._wallace * math.sqrt(squared), t)

    def _share_below(self, z: float) -> float:
        shifted = self.bias + self._as_t(z)
        return normal_below(self.bias + shifted / max(1 - self.acceleration * shifted, 1 / FAR))

    def _quantile_at(self, share: float) -> float:
        """The inverse of `_share_below`."""
        shifted = normal_quantile(share) - self.bias
        return self._as_normal(shifted / max(1 + self.acceleration * shifted, 1 / FAR) - self.bias)

    @property
    def _wallace(self) -> float:
        return (8 * self.freedom + 1) / (8 * self.freedom + 3)
