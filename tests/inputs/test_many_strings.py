import numpy as np
import pytest

from gpumetrics.cluster import contingency_matrix

NAMES = {
    "few": ["cat", "dog", "", "größe", "猫", "a\0b", "a"],
    "more than there are slots": [f"item {index}" for index in range(100_000)],
    "long, and alike until the end": ["x" * 300 + end for end in "abc"],
    "bytes": [b"cat", b"do", b"\xff"],
    "empty": [""],
}
VIEWS = {
    "plain": lambda strings: strings,
    "strided": lambda strings: strings[::-3],
    "column": lambda strings: strings[:, None],
    "byte-swapped": lambda strings: strings.astype(strings.dtype.newbyteorder()),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("names", NAMES)
def test_each_string_gets_its_place_among_the_sorted_distinct_ones(names, view):
    distinct = np.array(NAMES[names])
    strings = VIEWS[view](np.random.default_rng(0).choice(distinct, max(9000, len(distinct))))
    _, codes, sizes = np.unique(strings, return_inverse=True, return_counts=True)
    table = contingency_matrix(strings, codes, sparse=True)
    np.testing.assert_array_equal(table.diagonal(), sizes)


@pytest.mark.parametrize(("dtype", "empty"), [("U0", ""), ("S0", b"")])
def test_strings_of_no_width_are_one_label(dtype, empty):
    strings = np.ndarray(9000, dtype)
    assert contingency_matrix(strings, [empty] * 9000).tolist() == [[9000]]
