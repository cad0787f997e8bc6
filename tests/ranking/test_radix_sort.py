import numpy as np
import pytest

from gpumetrics._kernels.ranking.radix_sort_numba import radix_sorted


def _any_bits(rng, n, info):
    return rng.integers(info.min, info.max, n, endpoint=True)


SPREADS = {
    "any bits": _any_bits,
    "equal": lambda rng, n, info: np.full(n, info.min),
    "both ends": lambda rng, n, info: rng.choice([info.min, -1, 0, info.max], n),
    "every magnitude": lambda rng, n, info: _any_bits(rng, n, info) >> rng.integers(0, 64, n),
    "falling": lambda rng, n, info: np.arange(n)[::-1] * 1000,
    "tight clumps": lambda rng, n, info: (
        rng.choice(_any_bits(rng, 1 + n // 25, info) // 2, n) + rng.integers(0, 50, n)
    ),
}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_it_sorts_as_numpy_does(spread, dtype):
    rng = np.random.default_rng(0)
    for n in (0, 1, 24, 25, 26, 1000, 2**17, 2**17 + 1, 300_001):
        keys = SPREADS[spread](rng, n, np.iinfo(dtype)).astype(dtype)
        np.testing.assert_array_equal(radix_sorted(keys.copy()), np.sort(keys), strict=True)


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("n", [25, 1000, 300_001])
def test_low_bits_that_are_in_order_stay_so(spread, n):
    rng, bits = np.random.default_rng(0), n.bit_length()
    words = SPREADS[spread](rng, n, np.iinfo("int64")) >> bits << bits | np.arange(n)
    np.testing.assert_array_equal(radix_sorted(words.copy(), bits), np.sort(words), strict=True)
