"""What it means for two results to agree."""

import dataclasses

import numpy as np

from gpumetrics._arrays.libraries import to_numpy

RELATIVE = 1e-9
ABSOLUTE = 1e-12  # only for scores without a unit


def assert_agrees(result, expected, *, rtol=RELATIVE, atol=ABSOLUTE):
    """Compare results of any structure and library. Integers must be equal."""
    result, expected = (vars(x) if dataclasses.is_dataclass(x) else x for x in (result, expected))
    if isinstance(expected, dict):
        assert list(result) == list(expected)
        for key in expected:
            assert_agrees(result[key], expected[key], rtol=rtol, atol=atol)
    elif isinstance(expected, tuple):
        assert isinstance(result, tuple)
        for ours, theirs in zip(result, expected, strict=True):
            assert_agrees(ours, theirs, rtol=rtol, atol=atol)
    elif expected is None or isinstance(expected, str):
        assert result == expected
    else:
        ours, theirs = to_numpy(result), to_numpy(expected)
        assert ours.shape == theirs.shape
        if theirs.dtype.kind in "iu":
            np.testing.assert_array_equal(ours, theirs)
        else:
            np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol)
