"""Streams and Dask collections, which are not read again to rescale their squares."""

import functools

import numpy as np
import pytest

import gpumetrics as gm

TRUE, PRED = np.array([1.0, 2, 4]), np.array([1.0, 2, 3])
OUT_OF_RANGE = [("r2_score", 1e-170), ("r2_score", 1e170), ("root_mean_squared_error", 1e170)]
OUT_OF_RANGE += [("pearson_corrcoef", 1e-170), ("concordance_corrcoef", 1e170)]
OUT_OF_RANGE += [("root_mean_squared_error", 1e-160)]


def over_dask(name, *arrays):
    import dask.array as da

    return getattr(gm, name)(*(da.from_array(array, chunks=2) for array in arrays))


@pytest.mark.parametrize("score", [gm.evaluate, over_dask, gm.confidence_interval])
@pytest.mark.parametrize(("name", "scale"), OUT_OF_RANGE)
def test_squares_out_of_range_are_refused(score, name, scale):
    with pytest.raises(ValueError, match="too large or too small for float64"):
        score(name, scale * TRUE, scale * PRED)


@pytest.mark.parametrize("name", ["r2_score", "explained_variance_score", "pearson_corrcoef"])
@pytest.mark.parametrize("true", [[0, 0, 1e-170], [-1e-160, 0, 1e-160]])
def test_tiny_values_around_zero_do_not_pass_for_a_constant(backend, name, true):
    with pytest.raises(ValueError, match="too large or too small for float64"):
        gm.evaluate(name, backend.array(true), backend.array(true[::-1]))


@pytest.mark.parametrize(("power", "scale"), [(-2, 1e-90), (-2, 1e90), (6, 1e-90), (6, 1e90)])
def test_deviances_out_of_range_are_refused(backend, power, scale):
    d2 = functools.partial(gm.d2_tweedie_score, power=power)
    true, pred = backend.array(scale * TRUE), backend.array(scale * PRED)
    assert d2(true, pred) == pytest.approx(d2(TRUE, PRED), rel=1e-9)
    with pytest.raises(ValueError, match="too large or too small for float64"):
        gm.evaluate({"d2": d2}, true, pred)


def test_a_group_out_of_range_is_nan_and_spares_the_others():
    true, pred = (np.outer([1, 1e-170, 1e170], side).ravel() for side in (TRUE, PRED))
    found = gm.evaluate_groups("r2", true, pred, np.repeat([0, 1, 2], 3))
    np.testing.assert_allclose([row["r2"] for row in found.values()], [11 / 14, np.nan, np.nan])


@pytest.mark.parametrize(
    ("name", "true", "pred", "expected"),
    [
        ("root_mean_squared_error", TRUE, TRUE, 0),
        ("r2_score", np.ones(3), np.ones(3), 1),
        ("r2_score", np.zeros(3), PRED, 0),
        ("explained_variance_score", np.ones(3), PRED, 0),
        ("d2_tweedie_score", np.ones(3), PRED, 0),
    ],
)
def test_sums_of_zero_over_dask_are_in_range(name, true, pred, expected):
    assert over_dask(name, true, pred) == expected
