"""Intervals where a few rows decide the value. test_coverage.py counts how often they hold it."""

import dataclasses
from functools import partial

import numpy as np
import pytest
from scipy import optimize, special, stats

import gpumetrics as gm
from benchmarks.coverage import many_classes
from gpumetrics import compare, confidence_interval
from tests.agreement import assert_agrees
from tests.analysis.test_intervals import Z, bounds
from tests.backends import BACKENDS

pytestmark = pytest.mark.filterwarnings("error:The interval")

RNG, ROWS = np.random.default_rng(0), np.arange(200)
RARE, HALF = ROWS < 8, ROWS % 2
A = RNG.normal(size=200) + 1.5 * RARE - 1.2
B = A + RNG.normal(size=200)
WEIGHTS = RNG.lognormal(0, 0.5, 200)
LOGITS = {"predictions": "logits", "random_state": 0, "n_resamples": 200}
BINARY = ["f1", "mcc", "roc_auc", "average_precision"]


@pytest.mark.parametrize("metric", ["f1", "dice", partial(gm.fbeta_score, beta=1)])
@pytest.mark.parametrize(("tp", "fp", "fn"), [(3, 1, 6), (0, 0, 9), (9, 0, 0)])
def test_f1_is_wilsons_interval_of_the_jaccard_index(backend, metric, tp, fp, fn):
    y, p = np.repeat([[1, 1], [0, 1], [1, 0], [0, 0]], [tp, fp, fn, 90], axis=0).T
    result = confidence_interval(metric, backend.array(y), backend.array(p))
    jaccard = np.array(stats.binomtest(tp, tp + fp + fn).proportion_ci(0.95, "wilson"))
    assert result.method == "wilson"
    assert_agrees(bounds(result), 2 * jaccard / (1 + jaccard))


def test_newcombes_interval_ends_where_the_score_test_rejects(backend):
    result = confidence_interval("roc_auc", backend.array(RARE), backend.array(A))

    def excess(area):
        variance = area * (1 - area) * (1 + 99 * (1 - area) / (2 - area) + 99 * area / (1 + area))
        return abs(result.estimate - area) - Z * np.sqrt(variance / (8 * 192))

    assert result.method == "newcombe"
    ends = [optimize.brentq(excess, result.estimate, end, xtol=1e-14) for end in (0, 1)]
    assert_agrees(bounds(result), np.array(ends))


def test_the_logit_interval(backend):
    result = confidence_interval("average_precision", backend.array(RARE), backend.array(A))
    area = result.estimate
    margin = np.array([-Z, Z]) / np.sqrt(8 * area * (1 - area))
    assert result.method == "logit"
    assert_agrees(bounds(result), special.expit(special.logit(area) + margin))


def test_jeffreys_interval_of_a_share_is_its_beta_posterior():
    options = {"method": "jeffreys", "n_resamples": 20_000, "random_state": 0}
    result = confidence_interval("recall", RARE, ROWS < 2, **options)
    assert_agrees(bounds(result), stats.beta(2.5, 6.5).ppf([0.025, 0.975]), atol=0.01)


@pytest.mark.parametrize("metric", BINARY)
def test_every_back_end_and_form_agrees(backend, metric):
    for call, scores in ((confidence_interval, [A]), (compare, [A, B])):
        with BACKENDS["numpy"].active():
            expected = call(metric, RARE, *scores, sample_weight=WEIGHTS, **LOGITS)
        columns = [backend.array(np.c_[0 * each, each]) for each in scores]
        weights = backend.array(WEIGHTS)
        result = call(metric, backend.array(RARE), *columns, sample_weight=weights, **LOGITS)
        assert_agrees(dataclasses.astuple(result), dataclasses.astuple(expected))


@pytest.mark.parametrize("metric", ["f1", "roc_auc", "average_precision"])
def test_the_positive_class_may_be_the_lesser_and_the_weights_huge(metric):
    options = LOGITS | {"n_resamples": 20_000}  # the cells are drawn in another order
    expected = confidence_interval(metric, RARE, A, sample_weight=WEIGHTS, **options)
    labels, options = np.where(RARE, "fraud", "legit"), options | {"pos_label": "fraud"}
    result = confidence_interval(metric, labels, A, sample_weight=WEIGHTS * 1e160, **options)
    assert_agrees(bounds(result), bounds(expected), atol=0.01)


@pytest.mark.parametrize("metric", ["mcc", "roc_auc", "average_precision"])
def test_equal_weights_and_masked_rows_change_nothing(metric):
    expected = bounds(confidence_interval(metric, RARE, A, **LOGITS))
    y, a, weights = np.r_[RARE, True], np.r_[A, np.nan], np.r_[np.full(200, 7.0), np.nan]
    result = confidence_interval(metric, y, a, sample_weight=weights, mask=~np.isnan(a), **LOGITS)
    assert_agrees(bounds(result), expected)


@pytest.mark.parametrize("metric", BINARY)
@pytest.mark.parametrize("level", [0.2, 0.5, 0.8, 0.95])
def test_the_p_value_agrees_with_the_interval(metric, level):
    result = compare(metric, RARE, A, B, level=level, **LOGITS)
    assert result.method in ("jeffreys", "mover")
    assert -1 <= result.low <= result.difference <= result.high <= 1
    assert (result.p_value <= 1 - level) == (result.low > 0 or result.high < 0)
    assert compare(metric, RARE, A, A, **LOGITS).p_value == 1


@pytest.mark.parametrize("metric", [*BINARY, "f1_macro", "balanced_accuracy", "ks_statistic"])
@pytest.mark.parametrize(
    "options",
    [{}, {"sample_weight": WEIGHTS}, {"subjects": ROWS // 5}],
    ids=lambda each: str([*each]),
)
def test_a_perfect_score_is_no_certainty(metric, options):
    result = confidence_interval(metric, HALF, HALF - 0.5 + ROWS / 1e3, **options, **LOGITS)
    assert 0.9 < result.low < 0.995
    assert_agrees((result.estimate, result.high), (1.0, 1.0))


def test_perfect_lists_and_images_are_no_certainty():
    gains, maps = np.eye(5)[ROWS % 5], (ROWS % 4 // 2).repeat(4).reshape(-1, 4, 4)
    for result, n in (
        (confidence_interval("hit_rate@2", gains, gains, n_resamples=20), 200),
        (confidence_interval(gm.per_image("dice"), maps, maps, task="binary", n_resamples=20), 50),
    ):
        assert_agrees(bounds(result), np.array([n / (n + Z**2), 1]))


@pytest.mark.filterwarnings("ignore:.* is undefined for classes")
@pytest.mark.parametrize("metric", ["f1_macro", "recall_macro", "precision_macro"])
def test_a_bias_is_taken_off(backend, metric):
    y, p = map(backend.array, many_classes(np.random.default_rng(0), 1500, k=300))
    result = confidence_interval(metric, y, p, n_resamples=200, random_state=0)
    assert result.low <= result.estimate < (result.low + result.high) / 2
    assert result.low < 0.751 < result.high
    assert not result.n_undefined


def test_taking_off_a_bias_does_not_leave_the_range():
    y = np.arange(400) % 100
    p = np.where(np.arange(400) < 10, y + 1, y)
    result = confidence_interval("f1_macro", y, p, level=0.9999, random_state=0)
    assert result.low < result.estimate < result.high <= 1


@pytest.mark.filterwarnings("ignore:The false negative rate")
def test_a_class_that_an_average_leaves_out_is_no_bias():
    rate = partial(gm.false_negative_rate, average="macro")
    result = confidence_interval(rate, [0, 0, 1, 1] * 10, [0, 2, 1, 0] * 10, random_state=0)
    assert_agrees(bounds(result), np.array([0.345, 0.655]), atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_gap_that_is_truly_zero_is_not_denied(backend, seed):
    rng = np.random.default_rng(seed)
    chances = rng.random(200)
    options = {"n_resamples": 100, "random_state": 0}
    for metric, y in (("ece", rng.random(200) < chances), ("ks_statistic", HALF)):
        result = confidence_interval(metric, backend.array(y), backend.array(chances), **options)
        assert result.low == 0 < result.estimate < result.high
    assert confidence_interval("ece", HALF, 0.9 + chances / 20, **options).low > 0.3
