"""The labels of targets that are probabilities: one-hot rows, smoothed labels, mixed samples."""

from collections.abc import Iterator

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._kernels.labels.encoding import comparable
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._state.samples import Samples

SUM_TOLERANCE = 2.0**-5  # bfloat16 rounds a distribution's sum by up to 2^-8


@primitive(cuda="targets_cuda")
def labels_of_targets(samples: Samples) -> Array:
    """(N, S) labels of `samples.soft`. A bad target gets a value that is no label.

    Of one column: whether it is above 0.5. Values outside (0, 1) stay as they are.
    Of several: the first maximum, or ignore_index if that fills the row.
    """
    xp = namespace(samples.soft)
    if samples.soft.shape[1] == 1:
        targets = samples.soft[:, 0, :]
        if not may_hold_fractions(samples):
            return targets
        wide = comparable(targets)
        return xp.where((wide > 0) & (wide < 1), xp.round(wide), wide)  # 0.5 rounds to 0
    parts = [xp.reshape(_first_maxima(part), (-1,)) for part in _chunks(samples)]
    return xp.reshape(xp.concat(parts), samples.true.shape)


def may_hold_fractions(samples: Samples) -> bool:
    """Most float targets are all 0 or 1, which on the host is cheap to find."""
    if not isinstance(samples.soft, np.ndarray):
        return True
    return any(((part.soft > 0) & (part.soft < 1)).any() for part in _chunks(samples))


def _chunks(samples: Samples) -> Iterator[Samples]:
    """Without the scores, which would be widened for nothing."""
    return samples._replace(pred=samples.soft).chunks(split_rows=True)


def bad_label(ignore_index: int | None) -> int:
    return -2 if ignore_index == -1 else -1


def _first_maxima(samples: Samples) -> Array:
    xp, ignored = namespace(samples.soft), samples.ignore_index
    targets = xp.astype(samples.soft, xp.float64)
    labels = xp.astype(xp.argmax(targets, axis=1), xp.int64, copy=False)
    low, high = xp.min(targets, axis=1), xp.max(targets, axis=1)
    is_good = (low >= 0) & (high <= 1) & (xp.abs(xp.sum(targets, axis=1) - 1) <= SUM_TOLERANCE)
    labels = xp.where(is_good, labels, xp.full_like(labels, bad_label(ignored)))
    if ignored is None:
        return labels
    return xp.where((low == ignored) & (high == ignored), xp.full_like(labels, ignored), labels)
