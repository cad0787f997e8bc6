"""An interval that cannot be believed says why, once. test_coverage.py counts how often."""

import numpy as np
import pytest

from gpumetrics import compare, confidence_interval
from tests.analysis.test_groups import WITHOUT_NUMBA

RNG, ROWS = np.random.default_rng(0), np.arange(400)
NOISE, HEAVY = RNG.normal(size=400), RNG.standard_t(2, size=400)
HALF, RARE, MANY = ROWS % 2, ROWS < 8, ROWS % 80
GUESSES = np.where(RNG.random(400) < 0.7, MANY, RNG.integers(80, size=400))
DRAWN = {"method": "bootstrap"}


@pytest.mark.parametrize(
    ("metric", "y", "p", "options", "cause"),
    [
        ("average_precision", np.c_[HALF, RARE], np.c_[NOISE, HEAVY], {}, "only 8"),
        ("roc_auc", RARE, NOISE, {"method": "delong"}, "rarest class has too few rows, only 8"),
        ("roc_auc", HALF, NOISE, {"mask": (HALF == 0) | (ROWS < 10), **DRAWN}, "only 5"),
        ("roc_auc", ROWS < 50, NOISE, {"subjects": ROWS // 10}, "too few subjects, only 5"),
        ("f1_macro", ROWS // 2, np.where(NOISE < 1, ROWS // 2, 0), {}, "too few rows, only 2"),
        ("mse", NOISE, NOISE + HEAVY, {}, "heavy tails"),
        ("r2", NOISE, NOISE + HEAVY, {}, "heavy tails"),
        ("max_error", NOISE, 2 * NOISE, {}, "a few rows decide"),
        ("f1", HALF, ROWS == 1, DRAWN, "a few rows decide"),
        ("mae", NOISE[:8], HEAVY[:8], {}, "too few rows, only 8"),
        ("mae", NOISE, 2 * NOISE, {"subjects": np.maximum(ROWS, 300)}, "too few subjects, only 2"),
        ("mae", NOISE, 2 * NOISE, {"subjects": 0 * ROWS}, "is NaN: it needs two subjects"),
        ("recall", RARE, NOISE > 0, DRAWN, "share of too few rows, only 8"),
        ("roc_auc", HALF, HALF + NOISE / 100, {"method": "delong"}, "no width.* near its limit"),
        ("mae", NOISE, NOISE, {}, "no width.* does not vary"),
    ],
)
@pytest.mark.parametrize("backend", WITHOUT_NUMBA, indirect=True)
def test_the_cause_is_named(backend, metric, y, p, options, cause):
    y, p = backend.array(y), backend.array(p)
    with pytest.warns(UserWarning, match=cause) as caught:
        confidence_interval(metric, y, p, n_resamples=100, random_state=0, **options)
    assert [each.filename for each in caught if "interval" in str(each.message)] == [__file__]


def test_comparisons_warn_too():
    with pytest.warns(UserWarning, match="rarest class"):
        compare("roc_auc", RARE, NOISE, HEAVY, subjects=ROWS, n_resamples=100)
    with pytest.warns(UserWarning, match="heavy tails"):
        compare("mse", NOISE, NOISE + HEAVY, 2 * NOISE, random_state=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("metric", "y", "p", "options"),
    [
        ("recall", RARE, RARE, {}),
        ("accuracy", RARE, NOISE > 0, {"sample_weight": 1 + HALF}),
        ("f1_micro", MANY, GUESSES, {}),
        ("ece", HALF, 0.8 + NOISE / 50, {}),
        ("mcc", np.where(RARE, 3, MANY % 3), GUESSES % 3, {}),
        ("median_absolute_error", NOISE, NOISE + HEAVY, {}),
        ("mse", 1e150 * NOISE, 2e150 * NOISE, {}),
    ],
)
def test_what_the_metric_does_not_rest_on_is_no_cause(metric, y, p, options):
    result = confidence_interval(metric, y, p, random_state=0, **options)
    assert result.low < result.high
