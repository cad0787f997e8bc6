"""Results on hard numbers, in one call and in batches, against exact references."""

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics
from tests.agreement import assert_agrees
from tests.regression import exact
from tests.regression.feeding import METRICS, NAMES, UNWEIGHTED, cut, grouped, streamed

RAMP = np.arange(4.0)
SMAPE = "symmetric_mean_absolute_percentage_error"


def assert_exact(backend, name, y, p, w=None, edges=(1, 2, 2, 9), **options):
    expected = exact.score(name, y, p, w, **options)
    keywords = {} if w is None else {"sample_weight": backend.array(w)}
    function, atol = getattr(gpumetrics, name), 1e-12 * name.endswith(("score", "corrcoef"))
    at_once = function(backend.array(y), backend.array(p), **keywords, **options)
    batches = cut(edges, y_true=y, y_pred=p, sample_weight=w)
    assert_agrees(
        (at_once, streamed(backend, batches, name, **options)), (expected, expected), atol=atol
    )


@pytest.mark.parametrize(
    ("name", "y", "p", "dtype", "expected"),
    [
        ("mean_squared_error", [10], [30], "uint8", 400),
        ("mean_absolute_error", [10], [30], "uint8", 20),
        ("max_error", [0], [1], "uint8", 1),
        ("max_error", [-(2**63)], [2**63 - 1], "int64", 2.0**64),
        ("mean_absolute_error", [True, False], [False, False], "bool", 0.5),
        ("mean_squared_error", [0], [300], "float16", 90_000),
        ("mean_absolute_error", [2.0**-140], [0], "float32", 2.0**-140),
        (SMAPE, [0, 0, -1, 1e-300], [0, 5, 3, 3e-300], "float64", 1.25),
        (SMAPE, [1.5e308, 1.5e308], [-1.5e308, 0.5e308], "float64", 1.5),
        ("weighted_absolute_percentage_error", [-128, 0], [-96, 32], "int8", 0.5),
        ("r2_score", 1e6 + RAMP, 1e6 + np.array([0, 1, 2, 4]), "float32", 0.8),
        ("r2_score", RAMP / 1000, RAMP[::-1] / 1000, "float64", -3),
    ],
)
def test_known_values(backend, name, y, p, dtype, expected):
    y, p = np.array(y, dtype), np.array(p, dtype)
    at_once = getattr(gpumetrics, name)(backend.array(y), backend.array(p))
    row_by_row = streamed(backend, cut(range(1, len(y)), y_true=y, y_pred=p), name)
    assert_agrees((at_once, row_by_row), (float(expected),) * 2, atol=0)


@pytest.mark.parametrize(("name", "options"), METRICS, ids=NAMES)
def test_any_offset_scale_and_dtype(backend, name, options):
    rng = np.random.default_rng(0)
    for true_dtype, pred_dtype, offset, scale in [
        ("float64", "float64", 1e15, 1),
        ("float64", "float64", 1e-30, 1e-40),
        ("float64", "float32", 1e20, 1e19),
        ("float32", "float32", 1e6, 1),
        ("int64", "int64", 2**62, 9),
        ("uint64", "int64", 2**63 - 200, 9),
        ("int64", "float64", 2**55, 9),
    ]:
        if true_dtype in backend.lacks:
            continue
        y, p = (
            (scale * rng.uniform(0, 5, 40)).astype(dtype) + np.array(offset, dtype)
            for dtype in (true_dtype, pred_dtype)
        )
        assert_exact(backend, name, y, p, **options)
        if name not in UNWEIGHTED:
            assert_exact(backend, name, y, p, rng.uniform(0, 2, 40), **options)


@pytest.mark.parametrize("power", [-2, 1, 1 + 1e-9, 1.4, 1.6, 2 - 1e-9, 2, 2 + 1e-9, 3, 12])
def test_deviance_at_every_distance(backend, power):
    rng = np.random.default_rng(1)
    y = rng.gamma(2, 3, 12)
    for distance in (1e-13, 1e-7, 2e-5, 2e-4, 1e-3, 0.1, 5):
        p = y * np.exp(distance * rng.uniform(-2, 2, 12))
        assert_exact(backend, "mean_tweedie_deviance", y, p, edges=(), power=power)
    assert_exact(backend, "d2_tweedie_score", y, y * rng.uniform(0.9, 1.1, 12), power=power)


@pytest.mark.parametrize(("power", "start"), [(1, 0), (1.3, 0), (1.999, 0), (-1, 0), (-1.5, -3)])
def test_d2_tweedie_when_the_first_batches_have_no_positive_mean(backend, power, start):
    y = np.array([start] * 9 + [7, 30, 2, 0], dtype=float)
    assert_exact(backend, "d2_tweedie_score", y, np.abs(y) + 0.5, power=power)


@pytest.mark.parametrize("y", [[-1.0, -2, -3], [0.0, 0, -1], [-2.0, 1, 1]])
def test_d2_tweedie_without_a_positive_mean(backend, y):
    with pytest.warns(gpumetrics.UndefinedMetricWarning, match="must be positive"):
        score = gpumetrics.d2_tweedie_score(backend.array(y), backend.array([1.0, 2, 3]), power=-1)
    assert np.isnan(score)


CENTRED = [
    ("r2_score", {}),
    ("explained_variance_score", {}),
    ("d2_tweedie_score", {"power": 2}),
]
CORRELATIONS = [("pearson_corrcoef", {}), ("concordance_corrcoef", {})]


@pytest.mark.parametrize(("name", "options"), [*CENTRED, ("root_mean_squared_error", {})])
@pytest.mark.parametrize(
    ("scale", "weight_scale"), [(1e-200, None), (1e200, None), (1e-290, 1e-200), (1e100, 1e300)]
)
def test_scales_whose_squares_float64_cannot_hold(backend, name, options, scale, weight_scale):
    y, p, w = np.random.default_rng(9).uniform(1, 2, (3, 20))
    w[0] = 0
    unit = scale if name.endswith("error") else 1
    expected = getattr(sklearn.metrics, name)(y, p, sample_weight=weight_scale and w, **options)
    y, p = y * scale, p * scale
    if weight_scale:
        y[0], options = 1e300, {"sample_weight": backend.array(w * weight_scale), **options}
    result = getattr(gpumetrics, name)(backend.array(y), backend.array(p), **options)
    assert_agrees(result / unit, expected)


def test_outputs_of_very_different_scales(backend):
    y, p = np.random.default_rng(10).normal(size=(2, 20, 4))
    y[:, 3] = 1
    scales = np.array([1e-200, 1e200, 3e200, 1e300])
    true, pred = backend.array(y * scales), backend.array(p * scales)
    expected = sklearn.metrics.r2_score(y, p, multioutput="raw_values")
    assert_agrees(gpumetrics.r2_score(true, pred, multioutput="raw_values"), expected)
    by_variance = np.average(expected, weights=y.var(axis=0) * [0, 1, 9, 0])
    assert_agrees(gpumetrics.r2_score(true, pred, multioutput="variance_weighted"), by_variance)


def test_tiny_errors_beside_huge_values(backend):
    y, p = backend.array([1e200, 0, 0, 0]), backend.array([1e200, 0, 0, 6e-200])
    assert_agrees(gpumetrics.root_mean_squared_error(y, p), 3e-200, atol=0)


@pytest.mark.parametrize("name", ["mean_squared_error", "mean_absolute_percentage_error"])
def test_a_term_that_overflows_is_nothing_without_weight(backend, name):
    y, p, w = map(backend.array, ([0.0, 2], [1e300, 4], [0.0, 1]))
    assert getattr(gpumetrics, name)(y, p, sample_weight=w) == (4 if "squared" in name else 1)


@pytest.mark.parametrize(("name", "options"), CENTRED + CORRELATIONS)
@pytest.mark.parametrize("outliers", [1, 8])
@pytest.mark.parametrize(("value", "weight"), [(1e100, 0), (1e18, 1e-22), (1, 1e-18)])
def test_light_outliers_come_first(backend, name, options, outliers, value, weight):
    rng = np.random.default_rng(2)
    y, w = 1e9 + rng.normal(size=40), rng.uniform(1, 2, 40)
    p = y + rng.normal(size=40)
    y[:outliers] = p[:outliers] = value
    w[:outliers] = weight
    assert_exact(backend, name, y, p, w, **options)


@pytest.mark.parametrize(("name", "options"), CENTRED + CORRELATIONS)
def test_negative_weights_that_cancel_within_a_batch(backend, name, options):
    rng = np.random.default_rng(3)
    y, w = 1e12 + rng.normal(size=20), np.array([1, -1, 0.1, 0.2, -0.3] + [2] * 15)
    for edges in [(1, 2), (2, 5), (0, 5)]:
        assert_exact(backend, name, y, y + rng.normal(size=20), w, edges, **options)


def test_a_weighted_percentage_of_zeros_is_undefined(backend):
    zeros = backend.array([0.0, 0])
    for pred in (zeros, zeros + 1):
        with pytest.warns(gpumetrics.UndefinedMetricWarning, match="y_true is all zeros"):
            assert np.isnan(gpumetrics.weighted_absolute_percentage_error(zeros, pred))


def test_explained_variance_under_a_huge_bias(backend):
    rng = np.random.default_rng(4)
    y = rng.normal(size=30)
    assert_exact(backend, "explained_variance_score", y, y + 1e13 + rng.normal(size=30))


@pytest.mark.parametrize(("name", "options"), [*CENTRED[::2], ("d2_absolute_error_score", {})])
@pytest.mark.parametrize("value", [0.1, 2**60 + 1])
def test_a_constant_target_has_exactly_no_spread(backend, name, options, value):
    y, w = np.full(300, value), np.random.default_rng(5).uniform(0, 3, 300)
    spoiled = y.copy()
    spoiled[:9], w[:9] = 7, 0
    for true, weights in [(y[:3], None), (spoiled, w)]:
        for pred, expected in [(true, 1), (true + 1, 0)]:
            for edges in [(), (1, 2, 50)]:
                batches = cut(edges, y_true=true, y_pred=pred, sample_weight=weights)
                assert streamed(backend, batches, name, **options) == expected


def test_weighted_medians_with_ties_and_zero_weights(backend):
    rng = np.random.default_rng(6)
    for n in range(1, 13):
        y, w = rng.integers(0, 9, (n, 4)), rng.integers(0, 3, n) + (np.arange(n) == 0)
        options = {"multioutput": "raw_values"}
        expected = sklearn.metrics.median_absolute_error(y, 0 * y, sample_weight=w, **options)
        for scale in (1, 0.1, 1e-30):
            true, pred, weights = map(backend.array, (y, 0 * y, scale * w))
            result = gpumetrics.median_absolute_error(true, pred, sample_weight=weights, **options)
            assert_agrees(result, expected)


LONG_WEIGHTS = {
    "random": lambda rng, y: rng.integers(0, 9, len(y)),
    "equal": lambda rng, y: np.ones(len(y)),
    "one outweighs the rest": lambda rng, y: np.where(y == y[1:].max(), len(y), 1),
    "zero on every even row": lambda rng, y: np.arange(len(y)) % 2,
}


@pytest.mark.parametrize("weights", LONG_WEIGHTS)
@pytest.mark.parametrize("decimals", [1, 12])
def test_long_weighted_medians_do_not_depend_on_the_sampled_rows(weights, decimals):
    rng = np.random.default_rng(0)
    y = rng.exponential(size=(70_000, 2)).round(decimals)
    w = LONG_WEIGHTS[weights](rng, y[:, 0])
    result = gpumetrics.median_absolute_error(y, 0 * y, sample_weight=w, multioutput="raw_values")
    assert_agrees(result, np.median(np.repeat(y, w.astype(int), axis=0), axis=0))


def test_a_median_under_negative_weights_is_the_first_crossing(backend):
    y, w = np.arange(1.0, 7), np.array([1, 3, -3, -1, 1, 4])
    assert_exact(backend, "median_absolute_error", y, 0 * y, w)
    assert grouped(backend, "median_absolute_error", y, 0 * y, np.zeros(6, int), w) == [2]


@pytest.mark.parametrize("name", ["mean_absolute_error", "explained_variance_score"])
def test_memory_layout_changes_nothing(backend, name):
    y, p = np.random.default_rng(7).normal(size=(2, 40, 700))
    true, pred = backend.array(y), backend.array(p)
    for view in (lambda x: x.T, lambda x: x[::2, ::3], lambda x: x[1, 1:], lambda x: x[:, 5]):
        options = {"multioutput": "raw_values"}
        expected = getattr(sklearn.metrics, name)(view(y), view(p), **options)
        assert_agrees(getattr(gpumetrics, name)(view(true), view(pred), **options), expected)


@pytest.mark.parametrize("backend", ["numpy", "numba"], indirect=True)
@pytest.mark.parametrize("shape", [(300_001,), (100_001, 3)])
def test_many_chunks_and_threads(backend, shape):
    y, p = np.random.default_rng(8).normal(size=(2, *shape))
    y[:100] += 50
    for name in ("mean_squared_error", "r2_score", "explained_variance_score"):
        assert_agrees(getattr(gpumetrics, name)(y, p), getattr(sklearn.metrics, name)(y, p))
