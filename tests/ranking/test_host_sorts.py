"""The NumPy sorts that pack a flag or a position beside each key."""

import numpy as np
import pytest

from gpumetrics._kernels.ranking.host_steps import counted_steps
from gpumetrics._kernels.shared.keys import descending_keys, scores_of_keys, sorting_order

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def awkward_scores(dtype, rng):
    """Runs of neighbouring values, from both ends of the dtype's range and around zero."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        halves = np.array([0, info.smallest_subnormal, 1, 1 + info.eps, 2, info.max], dtype)
        values = np.concatenate([halves, -halves])
    else:
        info = np.iinfo(dtype)
        middles = [info.max // 2 + step for step in range(3)]
        values = np.array([info.min, info.min + 1, 0, 1, *middles, info.max - 1, info.max], dtype)
    return rng.choice(values, rng.integers(1, len(values)), replace=False)


@pytest.mark.parametrize("dtype", DTYPES)
def test_steps_and_orders_are_those_of_a_plain_sort(dtype):
    rng = np.random.default_rng(0)
    for size in [0, 1, 2, 3, 300] * 20:
        scores = rng.choice(awkward_scores(np.dtype(dtype), rng), size)
        sides = rng.integers(-1, 2, size).astype(np.int8)
        before, falling = scores.copy(), np.unique(scores[sides >= 0])[::-1]
        keys, counts = counted_steps(scores, sides)
        np.testing.assert_array_equal(scores_of_keys(keys, scores.dtype), falling, strict=True)
        for side, found in zip((1, 0), counts, strict=True):
            assert list(found) == [np.sum((scores == each) & (sides == side)) for each in falling]
        np.testing.assert_array_equal(scores, before)
        keys = descending_keys(scores)
        np.testing.assert_array_equal(sorting_order(keys), np.argsort(keys, stable=True))
