"""Data that is long or wide enough for the host to cut it into blocks, or to sample it."""

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics
from tests.agreement import assert_agrees
from tests.regression import exact
from tests.regression.feeding import cut, grouped, streamed

pytestmark = pytest.mark.parametrize("backend", ["numpy", "numba"], indirect=True)
RAW = {"multioutput": "raw_values"}
WIDE = 9, 30_011
LONG = 300_001


def positive(*shape):
    return np.random.default_rng(0).gamma(2, size=(2, *shape))


@pytest.mark.parametrize(
    "name",
    [
        *("mean_squared_log_error", "root_mean_squared_error", "median_absolute_error"),
        *("r2_score", "explained_variance_score", "d2_absolute_error_score"),
    ],
)
def test_many_outputs(backend, name):
    y, p = positive(*WIDE)
    y[:, -1] = 3
    ours, theirs = getattr(gpumetrics, name), getattr(sklearn.metrics, name)
    assert_agrees(ours(y, p, **RAW), theirs(y, p, **RAW))
    weighted = {"sample_weight": np.arange(len(y)), **RAW}
    expected = theirs(y, p, **weighted)
    assert_agrees(ours(y, p, **weighted), expected)
    batches = cut([0], y_true=y, y_pred=p, sample_weight=np.arange(len(y)))
    assert_agrees(streamed(backend, batches, name, **RAW), expected)


def test_many_outputs_in_any_layout(backend):
    y, p = positive(2 * WIDE[0], WIDE[1] + 2)
    for view in (lambda x: x[::2, 1:-1], lambda x: x[::-2], lambda x: x[:, ::2], np.asfortranarray):
        for pred in (view(p), np.broadcast_to(view(p)[0], view(p).shape)):
            expected = sklearn.metrics.r2_score(view(y), pred, **RAW)
            assert_agrees(gpumetrics.r2_score(view(y), pred, **RAW), expected)


def test_many_outputs_in_groups_and_with_a_mask(backend):
    (y, p), groups = positive(*WIDE), np.arange(WIDE[0]) % 2
    mask = np.ones(WIDE, bool)
    y[0], mask[0] = np.nan, False
    expected = [sklearn.metrics.r2_score(y[first::2], p[first::2], **RAW) for first in (2, 1)]
    assert_agrees(grouped(backend, "r2_score", y, p, groups, mask=mask, **RAW), np.array(expected))


@pytest.mark.parametrize("name", ["r2_score", "mean_squared_error", "median_absolute_error"])
@pytest.mark.parametrize("shape", [WIDE, (LONG, 1)])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_bad_value_in_the_last_part_is_refused(backend, name, shape, bad):
    y, p = np.ones((2, *shape))
    p[-1, -1] = bad
    with pytest.raises(ValueError, match="y_pred"):
        getattr(gpumetrics, name)(y, p)


@pytest.mark.parametrize("name", ["r2_score", "max_error", "mean_poisson_deviance"])
def test_long_data_in_groups_with_bad_values_masked(backend, name):
    (y, p), groups = positive(LONG), np.arange(LONG) % 3
    y[~(mask := y < 4)] = -100
    theirs = getattr(sklearn.metrics, name)
    expected = [theirs(y[rows], p[rows]) for rows in mask & (groups == np.arange(3)[:, None])]
    assert_agrees(grouped(backend, name, y, p, groups, mask=mask), np.array(expected))


def test_one_of_many_outputs_has_a_scale_of_its_own(backend):
    y, p = positive(20, 100)
    expected = sklearn.metrics.r2_score(y, p, **RAW)
    for scale in (1e-200, 1e200):
        scales = np.where(np.arange(100) == 70, scale, 1)
        assert_agrees(gpumetrics.r2_score(y * scales, p * scales, **RAW), expected)


@pytest.mark.parametrize("power", [-2, 1, 1 + 1e-7, 1.2, 1.7, 2, 2 + 1e-7, 3])
def test_long_deviances_at_every_distance(backend, power):
    """Repeated values, whose rounding errors do not average out."""
    y, noise = positive(8)
    y[0] *= power >= 2
    for distance in (1e-6, 3e-3, 0.03, 0.1, 2):
        for true, scale in [(y[1:], 1e30), (y, 1)]:
            p = (true + (true == 0) * 1e-30) * np.exp(distance * (noise[: len(true)] - 2)) * scale
            true, w = true * scale, np.arange(1, len(true) + 1)
            long = (np.tile(each, 700) for each in (true, p))
            found = gpumetrics.mean_tweedie_deviance(
                *long, sample_weight=np.tile(w, 700), power=power
            )
            expected = exact.score("mean_tweedie_deviance", true, p, w, power=power)
            assert_agrees(found, expected, rtol=1e-10, atol=0)


@pytest.mark.parametrize("power", [-3, -2, -1, -0.5, 0])
def test_long_deviances_of_negative_targets(backend, power):
    """Their whole powers are finite, so nothing else shows that one was taken."""
    y, p = positive(5000)
    y[::3] *= -1
    for name in ("mean_tweedie_deviance", "d2_tweedie_score"):
        expected = getattr(sklearn.metrics, name)(y, p, power=power)
        assert_agrees(getattr(gpumetrics, name)(y, p, power=power), expected)


@pytest.mark.parametrize("power", [-1, 1, 1.5, 2, 2.5, 3])
def test_a_long_deviance_refuses_one_value_that_is_not_finite(backend, power):
    for side, name in enumerate(["y_true", "y_pred"]):
        for bad in (np.inf, -np.inf, np.nan):
            values = positive(5000)
            values[side][4000] = bad
            with pytest.raises(ValueError, match=f"{name} contains NaN, infinity"):
                gpumetrics.mean_tweedie_deviance(*values, power=power)


@pytest.mark.parametrize("power", [1, 1.3, 2])
def test_long_d2_tweedie(backend, power):
    y, p = positive(5000)
    expected = sklearn.metrics.d2_tweedie_score(y, p, power=power)
    assert_agrees(gpumetrics.d2_tweedie_score(y, p, power=power), expected)


@pytest.mark.parametrize(
    ("name", "options", "pairs"),
    [
        ("mean_squared_log_error", {}, [(-1 + 1e-16, 9), (1e-100, 2e-100), (1.7e308, 1e308)]),
        ("mean_tweedie_deviance", {"power": 1.2}, [(1e-310, 1), (1.7e308, 1e308), (1, 1e-250)]),
        ("mean_tweedie_deviance", {"power": 2}, [(1e-310, 3e-310), (1e-150, 1e150)]),
        ("mean_tweedie_deviance", {"power": -1}, [(-3, 2), (0, 2), (1e-40, 1e40)]),
    ],
)
def test_logarithms_and_powers_at_the_ends_of_their_range(backend, name, options, pairs):
    for y, p in np.array(pairs, float)[:, :, None]:
        expected = exact.score(name, y, p, None, **options)
        assert_agrees(getattr(gpumetrics, name)(y, p, **options), expected, atol=0)


@pytest.mark.parametrize("kind", ["random", "sorted", "tied", "unlike its sample"])
def test_long_quantiles(backend, kind):
    y = positive(LONG + 1)[0]
    y = {"sorted": np.sort(y), "tied": y.round()}.get(kind, y)
    if kind == "unlike its sample":
        y[::2] += 100
    assert gpumetrics.median_absolute_error(y, 0 * y) == np.median(y)
    assert gpumetrics.median_absolute_error(y[1:], 0 * y[1:]) == np.median(y[1:])
    for alpha in (0.001, 0.9):
        best = np.full_like(y, np.quantile(y, alpha, method="inverted_cdf"))
        assert abs(gpumetrics.d2_pinball_score(y, best, alpha=alpha)) < 1e-12


def test_a_long_median_leaves_out_what_is_masked(backend):
    y, p = positive(LONG)
    y[~(mask := y < 4)] = np.inf
    batches = cut((), y_true=y, y_pred=p, mask=mask)
    assert streamed(backend, batches, "median_absolute_error") == np.median(np.abs(y - p)[mask])
