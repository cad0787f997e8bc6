"""Scaled errors as series come, and the shapes of ensembles, quantiles and intervals."""

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.cases.forecasts import horizons, random_walks

Y, P = horizons(np.random.default_rng(0), 60)
TRAIN = random_walks(np.random.default_rng(1), 60)
SCALES = {"mase": abs(np.diff(TRAIN)).mean(1), "rmsse": np.sqrt((np.diff(TRAIN) ** 2).mean(1))}
FUNCTIONS = {"mase": gm.mean_absolute_scaled_error, "rmsse": gm.root_mean_squared_scaled_error}
both = pytest.mark.parametrize("score", FUNCTIONS.values())


@pytest.mark.parametrize(
    "backend", [column(each) for each in ("numpy", "torch-native", "cupy")], indirect=True
)
def test_a_stream_takes_scales(backend):
    accumulator = gm.Accumulator([*FUNCTIONS, "mae"])
    for rows in (slice(1), slice(1, 20), slice(20, None)):
        scale = {name: backend.array(each[rows]) for name, each in SCALES.items()}
        accumulator.update(backend.array(Y[rows]), backend.array(P[rows]), scale=scale)
    expected = {name: score(Y, P, y_train=TRAIN) for name, score in FUNCTIONS.items()}
    assert_agrees(accumulator.compute(), expected | {"mae": gm.mean_absolute_error(Y, P)})


def test_groups_reports_and_dask_take_scales():
    import dask.array as da

    groups, scale = np.arange(60) % 2, SCALES["mase"]
    odd = pytest.approx(gm.mean_absolute_scaled_error(Y[1::2], P[1::2], y_train=TRAIN[1::2]))
    assert gm.evaluate_groups("mase", Y, P, groups, scale=scale)[1]["mase"] == odd
    y, p, lazy = (da.from_array(each[1::2], chunks={0: 7}) for each in (Y, P, scale))
    assert gm.evaluate("mase", y, p, scale=lazy)["mase"] == odd
    report = gm.report("mase", Y, {"near": P, "far": 2 * P - Y}, groups=groups, scale=scale)
    assert (
        gm.evaluate("mase", Y[1::2], P[1::2], scale={"mase": scale[1::2], "rmsse": None})["mase"]
        == odd
    )
    assert report.best == {"mase": "near"}
    assert report.to_pandas().set_index(["model", "group"])["estimate"]["near", 1] == odd


@both
def test_histories_of_unequal_length(score):
    ragged = [row[start % 9 :] for start, row in enumerate(TRAIN)]
    each = [score(y, p, y_train=row) for y, p, row in zip(Y, P, ragged, strict=True)]
    padded = np.where(np.arange(20) < np.arange(60)[:, None] % 9, np.nan, TRAIN)
    for train in (ragged, padded):
        assert score(Y, P, y_train=train) == pytest.approx(np.mean(each))


@both
def test_the_unit_does_not_matter(score):
    for unit in (1e-200, 1e200):
        assert score(Y * unit, P * unit, y_train=TRAIN * unit) == pytest.approx(
            score(Y, P, y_train=TRAIN)
        )


@both
def test_a_flat_series_is_left_out_with_a_warning(score):
    train = np.concatenate([np.ones((6, 20)), TRAIN[6:]])
    with pytest.warns(gm.UndefinedMetricWarning, match="10% of the series"):
        assert score(Y, P, y_train=train) == pytest.approx(score(Y[6:], P[6:], y_train=TRAIN[6:]))
    with pytest.warns(gm.UndefinedMetricWarning, match="is NaN"):
        assert np.isnan(score(Y[:6], P[:6], y_train=train[:6]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gm.evaluate("mase", Y, P), "Pass scale="),
        (lambda: gm.evaluate(list(FUNCTIONS), Y, P, scale=SCALES["mase"]), "For both"),
        (lambda: gm.evaluate("mae", Y, P, scale=SCALES["mase"]), "scale is only for"),
        (
            lambda: gm.evaluate("mase", Y, P, scale=-SCALES["mase"]),
            "scale of its series is negative",
        ),
        (lambda: gm.evaluate("mase", Y, P, scale=[1, 2]), "scale has shape"),
        (lambda: gm.mean_absolute_scaled_error(Y, P, y_train=TRAIN[1:]), "y_train has shape"),
        (lambda: gm.mean_absolute_scaled_error(Y, P, y_train=TRAIN, season=20), "season=20"),
        (lambda: gm.mean_absolute_scaled_error(Y, P[:, 1:], y_train=TRAIN), "y_pred has shape"),
        (lambda: gm.evaluate("mase", Y, P, y_train=TRAIN), "Pass scale="),
        (lambda: gm.evaluate("rmsse", Y[:, 0], P[:, 0], scale=Y[:, 0]), "a row per series"),
        (lambda: gm.evaluate_groups("mase", Y, P, Y > 10, scale=Y[:, 0]), "label for each series"),
        (lambda: gm.crps(Y, P), "ensemble has shape"),
        (lambda: gm.crps([1], [[1, np.nan]]), "ensemble contains NaN"),
        (lambda: gm.interval_coverage(Y[:, 0], P), "bounds has shape"),
        (lambda: gm.mean_pinball_loss(Y[:, 0], P, alpha=[0.1, 0.9]), "quantiles that alpha lists"),
        (lambda: gm.mean_pinball_loss(Y, P, alpha=[]), "alpha"),
        (lambda: gm.mean_pinball_loss(Y, P, alpha=[10, 90]), "alpha"),
    ],
)
def test_bad_input_names_its_argument(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_one_member_or_one_quantile():
    assert gm.crps(Y, P[..., None]) == pytest.approx(gm.mean_absolute_error(Y, P))
    assert gm.mean_pinball_loss(Y, P, alpha=[0.3]) == pytest.approx(
        gm.mean_pinball_loss(Y, P, alpha=0.3)
    )


def test_crps_keeps_its_digits_at_a_large_offset():
    assert gm.crps([2.0**50], [[2.0**50 - 1, 2.0**50 + 1]]) == 0.5


def test_open_closed_and_crossed_intervals():
    assert gm.interval_coverage([1, 1, 1, 1], [[-np.inf, np.inf], [1, 1], [2, 0], [1.5, 3]]) == 0.5
