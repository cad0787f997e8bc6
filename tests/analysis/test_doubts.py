"""An interval that cannot be believed says why, once. test_coverage.py counts how often."""

import numpy as np
import pytest

from gpumetrics import compare, confidence_interval

RNG, ROWS = np.random.default_rng(0), np.arange(400)
NOISE, HEAVY = RNG.normal(size=400), RNG.standard_t(2, size=400)
HALF, RARE, MANY = ROWS % 2, ROWS < 8, ROWS % 80
GUESSES = np.where(RNG.random(400) < 0.7, MANY, RNG.integers(80, size=400))
LOGITS = {"predictions": "logits"}


@pytest.mark.parametrize(
    ("metric", "y", "p", "options", "cause"),
    [
        ("roc_auc", RARE, NOISE, {}, "rarest class has too few rows, only 8"),
        ("f1", RARE, NOISE, LOGITS, "rarest class has too few rows, only 8"),
        ("average_precision", np.c_[HALF, RARE], np.c_[NOISE, HEAVY], {}, "only 8"),
        ("roc_auc", HALF, NOISE, {"mask": (HALF == 0) | (ROWS < 10)}, "only 5"),
        ("roc_auc", ROWS < 50, NOISE, {"subjects": ROWS // 10}, "too few subjects, only 5"),
        ("f1_macro", MANY, GUESSES, {}, "80 small classes .* biased"),
        ("mse", NOISE, NOISE + HEAVY, {}, "heavy tails"),
        ("r2", NOISE, NOISE + HEAVY, {}, "heavy tails"),
        ("max_error", NOISE, 2 * NOISE, {}, "a few rows decide"),
        ("f1", HALF, ROWS == 1, {}, "a few rows decide"),
        ("mae", NOISE[:12], HEAVY[:12], {}, "too few rows, only 12"),
        ("mae", NOISE, 2 * NOISE, {"subjects": np.maximum(ROWS, 300)}, "too few subjects, only 2"),
        ("mae", NOISE, 2 * NOISE, {"subjects": 0 * ROWS}, "no width.* too few subjects, only 1"),
        ("recall", RARE, NOISE > 0, {"method": "bootstrap"}, "too few samples, only 8"),
        ("roc_auc", HALF, HALF + NOISE / 100, {}, "no width.* near its limit"),
        ("f1", HALF, HALF, {}, "no width.* does not vary"),
    ],
)
def test_the_cause_is_named(backend, metric, y, p, options, cause):
    y, p = backend.array(y), backend.array(p)
    with pytest.warns(UserWarning, match=cause) as caught:
        confidence_interval(metric, y, p, n_resamples=100, random_state=0, **options)
    assert [each.filename for each in caught if "interval" in str(each.message)] == [__file__]


@pytest.mark.parametrize("seed", range(5))
def test_a_gap_that_is_truly_zero_is_never_denied_in_silence(seed):
    rng = np.random.default_rng(seed)
    sure = rng.beta(30, 1, size=400)  # calibrated, and nearly all in one bin
    for metric, y in (("ece", rng.random(400) < sure), ("ks_statistic", HALF)):
        with pytest.warns(UserWarning, match="noise alone raises this metric"):
            assert confidence_interval(metric, y, sure, n_resamples=100, random_state=0).low > 0


def test_comparisons_warn_too():
    with pytest.warns(UserWarning, match="rarest class"):
        compare("roc_auc", RARE, NOISE, HEAVY)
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
