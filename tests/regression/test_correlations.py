"""Correlations on hard numbers, and where they have no value."""

import numpy as np
import pytest
import scipy.stats

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.regression import exact
from tests.regression.feeding import cut, grouped, streamed

OF_VALUES = ["pearson_corrcoef", "concordance_corrcoef"]
ALL = [*OF_VALUES, "spearman_corrcoef"]


def related(n=50, noise=1.0):
    y, errors = np.random.default_rng(0).normal(size=(2, n))
    return y, y + noise * errors


def at_once_and_in_batches(backend, name, y, p):
    in_batches = streamed(backend, cut((1, 2, 9), y_true=y, y_pred=p), name)
    return getattr(gm, name)(backend.array(y), backend.array(p)), in_batches


def assert_exact(backend, name, y, p, **tolerances):
    expected = exact.score(name, y, p)
    assert_agrees(at_once_and_in_batches(backend, name, y, p), (expected,) * 2, **tolerances)


@pytest.mark.parametrize("name", OF_VALUES)
@pytest.mark.parametrize(
    ("dtype", "true_offset", "true_scale", "pred_offset", "pred_scale"),
    [
        ("float32", 1e6, 1, 1e6, 1),
        ("float32", 1e6, 1, 0, 1e-20),
        ("float32", 0, 1e30, 0, 1e-30),
        ("float64", 1e14, 1, 1e14 + 1, 1),
        ("float64", 1e-90, 1e-100, 0, -1e100),
    ],
)
def test_each_side_has_its_own_offset_and_scale(
    backend, name, dtype, true_offset, true_scale, pred_offset, pred_scale
):
    y, p = related()
    y, p = true_offset + true_scale * y, pred_offset + pred_scale * p
    assert_exact(backend, name, y.astype(dtype), p.astype(dtype), rtol=1e-12, atol=0)


@pytest.mark.parametrize("name", OF_VALUES)
@pytest.mark.parametrize("scales", [(1e-200, 7e-200), (1e290, 1e200), (1e-200, 1e200), (1, 1e-170)])
def test_scales_whose_squares_float64_cannot_hold(backend, name, scales):
    y, p = np.array(related()) * np.array(scales)[:, None]
    result = getattr(gm, name)(backend.array(y), backend.array(p))
    assert_agrees(result, exact.score(name, y, p), atol=0)


def test_pearson_near_zero(backend):
    y, p = related()
    y -= y.mean()
    p += (1e-9 - (p @ y) / (y @ y)) * y
    assert_exact(backend, "pearson_corrcoef", 1e3 + y, 1e3 + p, rtol=0, atol=1e-15)


@pytest.mark.parametrize("slope", [3.7, -1e-9])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_pearson_near_one_and_never_beyond(backend, slope, noise):
    for n in range(10, 14):
        y, p = related(n, noise)
        found = at_once_and_in_batches(backend, "pearson_corrcoef", y, slope * (p + 5))
        expected = exact.score("pearson_corrcoef", y, slope * (p + 5))
        assert_agrees(found, (expected,) * 2, rtol=0, atol=1e-14)
        assert max(map(abs, found)) <= 1


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("value", [np.float32(0.1), 1e6 + 0.1, 2**60 + 1])
def test_a_constant_is_undefined(backend, name, value):
    constant, varied = np.full(50, value), related()[0]
    for side, pair in [("y_true", (constant, varied)), ("y_pred", (varied, constant))]:
        with pytest.warns(gm.UndefinedMetricWarning, match=f"{side} is constant"):
            assert np.isnan(at_once_and_in_batches(backend, name, *pair)).all()


@pytest.mark.parametrize("name", ALL)
def test_only_the_constant_group_and_output_are_undefined(backend, name):
    y, p = (side.reshape(-1, 2) for side in related(60))
    p[10:20, 1] = 0.3
    found = grouped(backend, name, y, p, np.arange(30) // 10, multioutput="raw_values")
    assert np.argwhere(np.isnan(found)).tolist() == [[1, 1]]


def test_samples_without_weight_do_not_hide_a_constant(backend):
    y, p, w = map(backend.array, ([9, 0.1, 0.1, 0.1], [1.0, 2, 3, 5], [0, 0.3, 1, 7]))
    with pytest.warns(gm.UndefinedMetricWarning, match="y_true is constant"):
        assert np.isnan(gm.pearson_corrcoef(y, p, sample_weight=w))


def test_a_negative_variance_is_undefined():
    with pytest.warns(gm.UndefinedMetricWarning, match="Negative weights"):
        assert np.isnan(gm.pearson_corrcoef([0, 1, 9], [0, 1, 9], sample_weight=[5, 5, -1]))


def test_spearman_ties_both_zeros_and_orders_subnormals(backend):
    y = np.array([0.0, -0.0, 1e-45, 3e-45, -1e-45, 0.0, 1, 1, 1e-40, -3], np.float32)
    assert_exact(backend, "spearman_corrcoef", y, np.arange(10) % 4)


def test_spearman_orders_batches_of_different_dtypes_exactly(backend):
    trues = [
        np.array([2**62 + 1, 2**62 - 1, 2**62, 3, -(2**63)]),
        np.array([2.0**62, 2.5, 2.0**62 + 1024]),
        np.array([3, 0.1], np.float32),
        np.array([2**62 + 700, 2**62 + 2]),
    ]
    preds = np.split(related(12)[1], [5, 8, 10])
    batches = [{"y_true": y, "y_pred": p} for y, p in zip(trues, preds, strict=True)]
    whole = np.concatenate([part.astype(object) for part in trues])
    expected = exact.score("spearman_corrcoef", whole, np.concatenate(preds))
    assert_agrees(streamed(backend, batches, "spearman_corrcoef"), expected)


@pytest.mark.parametrize("backend", ["numpy"], indirect=True)
def test_ties_that_span_several_blocks(backend):
    y, p = related(150_001)
    y, p = (y / 2).round(), p.round(4)
    assert_agrees(gm.spearman_corrcoef(y, p), scipy.stats.spearmanr(y, p).statistic)


@pytest.mark.parametrize("name", ["pearson", "spearman"])
def test_an_interval_is_near_fishers(name):
    found = gm.confidence_interval(name, *related(2000), random_state=0)
    fisher = np.tanh(np.arctanh(found.estimate) + np.array([-1.96, 1.96]) / np.sqrt(1997))
    np.testing.assert_allclose([found.low, found.high], fisher, atol=0.006)


def test_metrics_share_their_states():
    accumulator = gm.Accumulator(["pearson", "concordance_corrcoef", "mae", "wape"])
    accumulator.update([1, 2, 5], [2, 2, 4])
    assert len(accumulator.state_dict()["states"]) == 2
    assert_agrees([accumulator.compute()[key] for key in ("mae", "wape")], [2 / 3, 1 / 4])
