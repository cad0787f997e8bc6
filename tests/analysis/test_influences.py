"""Intervals from each row's influence."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit

import gpumetrics as gm
from tests.agreement import assert_agrees

N = 40
RNG = np.random.default_rng(0)
BITS, CODES, WEIGHTS = np.arange(N) % 2, np.arange(N) % 3, RNG.lognormal(0, 0.5, N)
LOGIT = (RNG.normal(size=N) + BITS).round(1)  # with ties
LOGITS, TAGS = RNG.normal(size=(N, 3)) + np.eye(3)[CODES], RNG.random((N, 3)) < 0.5
TARGETS = 1e6 + RNG.normal(size=N)
AS_LOGITS = {"predictions": "logits"}
BINARY = "roc_auc", "average_precision", "gini", "log_loss", "normalized_entropy", "f1", "mcc"
ROWS = [
    *((name, BITS, LOGIT, AS_LOGITS) for name in BINARY),
    ("average_precision", BITS, LOGITS[:, :2], {**AS_LOGITS, "pos_label": 0}),
    *((name, CODES, LOGITS, AS_LOGITS) for name in ("roc_auc_ovr", "f1_macro", "perplexity")),
    (partial(gm.cohen_kappa_score, weights="linear"), CODES, LOGITS, AS_LOGITS),
    *((name, TAGS, LOGITS, AS_LOGITS) for name in ("f1_macro", "average_precision", "ndcg_score")),
    ("miou", TAGS * 2, TAGS[::-1] * CODES[:, None], {"task": "multiclass"}),
    *((name, TARGETS, TARGETS + LOGIT, {}) for name in ("rmse", "r2", "pearson", "wape")),
    (gm.mean_of(np.subtract), BITS, LOGIT, {}),
]


def numeric_influences(metric, y, p, options, **data):
    """By moving one weight at a time."""

    def value(row, step):
        weights = WEIGHTS * (1 + step * (np.arange(N) == row))
        return gm.evaluate({"it": metric}, y, p, sample_weight=weights, **options, **data)["it"]

    return np.array([(value(row, 1e-5) - value(row, -1e-5)) / 2e-5 for row in range(N)])


def standard_error(found):
    """Of an interval at the level 0.5, which is too short for much skew to show."""
    return (found.high - found.low) / 2 / 0.67448975


def error_of(influences):
    return np.sqrt(np.sum(influences**2) * len(influences) / (len(influences) - 1))


@pytest.mark.filterwarnings("ignore:The interval")
@pytest.mark.parametrize(
    ("metric", "y", "p", "options"), ROWS, ids=lambda each: str(each)[:12] * isinstance(each, str)
)
def test_the_variance_is_that_of_the_numeric_influences(backend, metric, y, p, options):
    mask, subjects = np.arange(N) % 11 != 0, np.arange(N) // 2
    influences = numeric_influences(metric, y, p, options, mask=mask)
    other = numeric_influences(metric, y, np.roll(p, 6, 0), options, mask=mask)
    y, a, b, weights, mask = map(backend.array, (y, p, np.roll(p, 6, 0), WEIGHTS, mask))
    options = options | {
        "method": "influence",
        "level": 0.5,
        "sample_weight": weights,
        "mask": mask,
    }
    found = [
        gm.confidence_interval(metric, y, a, **options),
        gm.confidence_interval(metric, y, a, subjects=subjects, **options),
        gm.compare(metric, y, a, b, **options),
    ]
    expected = influences, np.bincount(subjects, influences), influences - other
    assert_agrees(
        np.array(list(map(standard_error, found))),
        np.array(list(map(error_of, expected))),
        rtol=0.06,
    )


def large(n=20_000):
    rng = np.random.default_rng(1)
    y = rng.random(n) < 0.3
    a = rng.normal(size=n) + y
    return y, expit(a - 1), expit(a - 1 + rng.normal(size=n) / 2), rng.lognormal(0, 0.5, n)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "log_loss", "f1"])
def test_large_data_takes_them_and_agrees_with_the_bootstrap(metric):
    y, a, b, weights = large()
    options = {"sample_weight": weights, "predictions": "probabilities", "random_state": 0}
    for find in partial(gm.confidence_interval, metric, y, a), partial(gm.compare, metric, y, a, b):
        ours, resampled = find(**options), find(**options, method="bootstrap", n_resamples=600)
        assert ours.method == "influence"
        width = resampled.high - resampled.low
        assert_agrees((ours.low, ours.high), (resampled.low, resampled.high), atol=0.1 * width)


def test_the_p_value_is_where_the_interval_reaches_zero():
    y, a, b, weights = large(3000)
    compare = partial(
        gm.compare, "log_loss", y, a, np.where(np.arange(3000) < 900, b, a), sample_weight=weights
    )
    at_the_edge = compare(level=1 - compare().p_value)
    assert min(abs(at_the_edge.low), abs(at_the_edge.high)) < 1e-12


@pytest.mark.filterwarnings("ignore:The interval")
@pytest.mark.parametrize("metric", ["ece", "median_absolute_error", "max_error", "ks_statistic"])
def test_a_metric_that_is_not_smooth_keeps_the_bootstrap(metric, capsys):
    y, a, *_ = large(2500)
    with pytest.raises(ValueError, match="method='influence' is only for"):
        gm.confidence_interval(metric, y, a, method="influence")
    found = gm.confidence_interval(metric, y, a, n_resamples=50, progress=True)
    assert found.method == "bootstrap"
    assert "100%" in capsys.readouterr().err


def test_few_positives_among_many_rows_keep_their_own_method():
    y, a, _, weights = large()
    found = gm.confidence_interval(
        "roc_auc", y & (np.arange(len(y)) < 60), a, sample_weight=weights
    )
    assert found.method == "newcombe"
