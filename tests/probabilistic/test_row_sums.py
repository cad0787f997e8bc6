"""Rows of probabilities that do not sum to 1 would flatter, so our own metrics refuse them."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics
from scipy.special import expit, softmax

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.dtypes import numpy_dtype

RNG = np.random.default_rng(0)
LABELS, LOGITS = np.arange(40) % 5, RNG.normal(0, 2, (40, 5))
GOOD, SIGMOIDS = softmax(LOGITS, axis=1), expit(LOGITS)
REFUSAL = "does not sum to 1.*predictions='logits'"
OURS = [gm.perplexity, gm.calibration_error, gm.calibration_curve]


@pytest.mark.parametrize("metric", OURS)
@pytest.mark.parametrize("factor", [0.998, 1.002])
def test_one_row_that_is_off_is_refused(backend, metric, factor):
    scores = GOOD.copy()
    scores[7] *= factor
    with pytest.raises(ValueError, match=REFUSAL):
        metric(backend.array(LABELS), backend.array(scores))


@pytest.mark.parametrize(
    "metric",
    [
        *OURS,
        partial(gm.calibration_error, kind="top"),
        partial(gm.calibration_curve, strategy="quantile"),
    ],
)
def test_two_columns_are_checked_too(backend, metric):
    with pytest.raises(ValueError, match=REFUSAL):
        metric(backend.array(LABELS % 2), backend.array(SIGMOIDS[:, :2]))


def test_beside_one_hot_rows_and_soft_targets(backend):
    one_hot, scores = np.eye(5, dtype=int)[LABELS], backend.array(SIGMOIDS)
    with pytest.raises(ValueError, match=REFUSAL):
        gm.perplexity(backend.array(one_hot), scores)
    options = {"predictions": "probabilities", "task": "multiclass"}
    with pytest.raises(ValueError, match=REFUSAL):
        gm.evaluate("perplexity", backend.array(0.9 * one_hot + 0.02), scores, **options)


def test_rows_that_need_not_sum_to_one(backend):
    score = partial(gm.evaluate, ["perplexity", "ece"], predictions="probabilities")
    labels = (SIGMOIDS > 0.3).astype(int)
    assert_agrees(score(labels, backend.array(SIGMOIDS)), score(labels.ravel(), SIGMOIDS.ravel()))
    kept = np.arange(40) % 3 > 0
    padded = backend.array(np.where(kept[:, None], GOOD, 0))
    assert_agrees(score(LABELS, padded, mask=kept), score(LABELS[kept], GOOD[kept]))


@pytest.mark.filterwarnings("ignore:y_proba does not sum to 1")
@pytest.mark.parametrize("metric", OURS[:2])
@pytest.mark.parametrize(("dtype", "too_far"), [("float16", 1.004), ("bfloat16", 1.02)])
def test_a_copy_has_the_rounding_of_its_source_and_no_more(backend, metric, dtype, too_far):
    for copied_to in ("float32", "float64"):
        good, bad = (
            backend.array((GOOD * factor).clip(0, 1).astype(numpy_dtype(dtype)).astype(copied_to))
            for factor in (1, too_far)
        )
        assert_agrees(metric(LABELS, good), metric(LABELS, GOOD), rtol=0.02)
        with pytest.raises(ValueError, match=REFUSAL):
            metric(LABELS, bad)


@pytest.mark.filterwarnings("ignore:y_proba does not sum to 1")
def test_float16_may_underflow_over_a_large_vocabulary():
    uniform = np.full((1, 128_256), 1 / 128_256, np.float16)
    assert abs(uniform.sum(dtype=float) - 1) > 2**-10
    found = gm.evaluate("perplexity", [0], uniform, predictions="probabilities")
    assert_agrees(found["perplexity"], 128_256.0, rtol=2e-3)


@pytest.mark.parametrize(
    "name", ["log_loss", "brier_score_loss", "d2_log_loss_score", "d2_brier_score"]
)
def test_scikit_learns_metrics_keep_its_value_and_warning(backend, name):
    with pytest.warns(UserWarning, match="sum to one"):
        expected = getattr(sklearn.metrics, name)(LABELS, SIGMOIDS)
    with pytest.warns(UserWarning, match="does not sum to 1"):
        assert_agrees(getattr(gm, name)(LABELS, backend.array(SIGMOIDS)), expected)


@pytest.mark.parametrize(
    "metrics", [["perplexity", "log_loss"], ["log_loss", "perplexity"], ["accuracy", "ece"]]
)
def test_a_stream_loses_only_the_refused_batch(metrics):
    accumulator = gm.Accumulator(metrics, predictions="probabilities")
    accumulator.update(LABELS, GOOD)
    with pytest.raises(ValueError, match=REFUSAL):
        accumulator.update(LABELS, SIGMOIDS)
    expected = gm.evaluate(metrics, LABELS, GOOD, predictions="probabilities")
    assert_agrees(accumulator.compute(), expected)
