"""Few classes are counted as pairs, in one addition per sample where tp, fn and fp take two."""

from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.counts import pairs as reference
from gpumetrics._kernels.counts.pairs import Coding
from gpumetrics._state.faults import Faults
from gpumetrics._state.samples import Samples

_FEW_SAMPLES = 4096


def count_labels(samples: Samples, faults: Faults, coding: Coding, pairs: bool) -> Any:
    if pairs or not do_pairs_pay(samples, coding):
        return NotImplemented
    return reference.count_labels.portable(samples, faults, coding, pairs=True).map(as_classes)


def do_pairs_pay(samples: Samples, coding: Coding) -> bool:
    size = samples.true.size
    return bool(size > _FEW_SAMPLES and size > 16 * coding.n_true**2 * max(samples.n_groups, 1))


def as_classes(pairs: HostArray) -> HostArray:
    """The tp, fn and fp of a table of pairs. Without subtracting, which would cancel weights."""
    wrong = pairs * ~np.eye(pairs.shape[-1], dtype=bool)
    return np.stack([np.diagonal(pairs, 0, -2, -1), wrong.sum(-1), wrong.sum(-2)], axis=-1)
