"""Bad input, and results that are not defined."""

import math

import numpy as np
import pytest

import gpumetrics
from tests.agreement import assert_agrees
from tests.regression.feeding import METRICS, NAMES, ONE_OUTPUT, UNWEIGHTED


@pytest.mark.parametrize(("name", "options"), METRICS, ids=NAMES)
def test_nan_and_infinity_name_their_argument(backend, name, options):
    names = ["y_true", "y_pred"] + ["sample_weight"] * (name not in UNWEIGHTED)
    for culprit in names:
        for bad in (np.nan, np.inf, -np.inf):
            arrays = {argument: np.arange(1.0, 20) for argument in names}
            arrays[names[-1]][5] = name in UNWEIGHTED  # a weight of 0 hides nothing
            arrays[culprit][5] = bad
            arrays = {argument: backend.array(array) for argument, array in arrays.items()}
            with pytest.raises(ValueError, match=f"{culprit} contains NaN"):
                getattr(gpumetrics, name)(**arrays, **options)


@pytest.mark.parametrize(
    ("name", "options", "y", "p", "message"),
    [
        ("mean_squared_log_error", {}, -1, 1, "y_true .* greater than -1"),
        ("root_mean_squared_log_error", {}, 1, -2, "y_pred .* greater than -1"),
        ("mean_poisson_deviance", {}, -1, 1, "y_true .* at least 0"),
        ("mean_poisson_deviance", {}, 0, 0, "y_pred .* greater than 0"),
        ("mean_gamma_deviance", {}, 0, 1, "y_true .* greater than 0"),
        ("mean_tweedie_deviance", {"power": -1}, -1, 0, "y_pred .* greater than 0"),
        ("d2_tweedie_score", {"power": 3}, 0, 1, "y_true .* greater than 0"),
    ],
)
def test_values_outside_the_domain(backend, name, options, y, p, message):
    with pytest.raises(ValueError, match=message):
        getattr(gpumetrics, name)(backend.array([1, y]), backend.array([1, p]), **options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mean_squared_error", {"multioutput": "variance_weighted"}, "multioutput must be one of"),
        ("mean_squared_error", {"multioutput": [1, 2, 3]}, "3 weights and the data has 2 outputs"),
        ("r2_score", {"multioutput": [1, math.nan]}, "one finite weight per output"),
        ("r2_score", {"force_finite": 1}, "force_finite"),
        ("d2_pinball_score", {"alpha": 1.5}, "alpha"),
        ("mean_tweedie_deviance", {"power": 0.5}, "power"),
        *[(name, {}, "takes one output") for name in ONE_OUTPUT],
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(gpumetrics, name)(np.eye(2), np.eye(2), **options)


def test_data_that_is_not_regression():
    with pytest.raises(ValueError, match="the same number of outputs"):
        gpumetrics.mean_squared_error([1, 2], np.eye(2))
    with pytest.raises(ValueError, match="y_true must hold numbers"):
        gpumetrics.r2_score(["a", "b"], [1, 2])


@pytest.mark.parametrize("name", ["r2_score", "d2_tweedie_score", "d2_pinball_score"])
def test_one_sample_has_no_score(backend, name):
    with pytest.warns(gpumetrics.UndefinedMetricWarning, match="two samples"):
        assert math.isnan(getattr(gpumetrics, name)(backend.array([1.0]), backend.array([2.0])))


def test_a_constant_target_without_force_finite(backend):
    y, p = backend.array([[0.1, 0.1]] * 3), backend.array([[0.1, 0.2]] * 3)
    result = gpumetrics.r2_score(y, p, multioutput="raw_values", force_finite=False)
    assert_agrees(result, np.array([np.nan, -np.inf]))


def test_d2_tweedie_needs_a_positive_mean(backend):
    y, p = backend.array([-3.0, 1]), backend.array([1.0, 1])
    with pytest.warns(gpumetrics.UndefinedMetricWarning, match="mean of y_true must be positive"):
        assert math.isnan(gpumetrics.d2_tweedie_score(y, p, power=-1))
    assert gpumetrics.d2_tweedie_score(0 * p, p, power=1) == 0
