"""The ratios that count true negatives, which are not stored but follow from the other counts."""

import numpy as np
import pytest

import gpumetrics as gm


def test_light_true_negatives_survive_beside_heavy_false_positives(backend):
    y_true, y_pred = backend.array([0, 0, 1, 1]), backend.array([0, 1, 0, 1])
    weights = backend.array([3e-9, 1e9, 1e-9, 1e9])
    value = gm.negative_predictive_value(y_true, y_pred, sample_weight=weights)
    assert value == pytest.approx(0.75, rel=1e-12)


def test_no_predicted_negative_is_undefined_whatever_the_weights_round_to(backend):
    rng = np.random.default_rng(0)
    data = map(backend.array, (rng.integers(7, size=999), np.full(999, 3)))
    options = {"labels": [3], "average": "macro", "sample_weight": backend.array(rng.random(999))}
    with pytest.warns(gm.UndefinedMetricWarning, match="no predicted negative samples"):
        assert gm.negative_predictive_value(*data, **options) == 0


@pytest.mark.parametrize(
    ("function", "value"), [(gm.specificity_score, 0), (gm.false_positive_rate, np.nan)]
)
def test_the_warning_names_what_is_lacking(function, value):
    with pytest.warns(gm.UndefinedMetricWarning, match="data with no negative samples"):
        assert function([1, 1], [1, 0]) == pytest.approx(value, nan_ok=True)


def test_names():
    scores = gm.evaluate(["specificity", "npv", "npv_macro"], [0, 0, 0, 1, 1], [0, 1, 1, 0, 1])
    assert scores == pytest.approx({"specificity": 1 / 3, "npv": 1 / 2, "npv_macro": 5 / 12})
