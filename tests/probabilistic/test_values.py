"""Right values where rounding, clipping or conventions could give wrong ones."""

import math
import warnings
from functools import partial

import mpmath
import numpy as np
import pytest
from scipy.special import softmax

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.dtypes import numpy_dtype


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("float64", 18.02183), ("float32", 7.97119), ("float16", 7.97119), ("bfloat16", 7.97119)],
)
def test_log_loss_clips_no_more_than_float32_does(backend, dtype, expected):
    loss = gm.log_loss(backend.array([0, 1]), backend.array([1, 1], dtype))
    assert loss == pytest.approx(expected, abs=1e-5)


def test_small_probabilities_of_the_other_class_are_not_lost(backend):
    loss = gm.log_loss(backend.array([0, 0]), backend.array([1e-14, 1e-14]), labels=[0, 1])
    assert_agrees(loss, 1e-14, atol=0)


def exact_losses(y_true, logits):
    """The mean log loss and the mean Brier score."""
    log = brier = 0
    with mpmath.workdps(400):
        for label, row in zip(y_true, logits.astype(np.float64).tolist(), strict=True):
            odds = [mpmath.exp(logit) for logit in row]
            shares = [odd / sum(odds) for odd in odds]
            log -= mpmath.log(shares[label])
            brier += sum((share - int(c == label)) ** 2 for c, share in enumerate(shares))
        return float(log / len(y_true)), float(brier / len(y_true))


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
@pytest.mark.parametrize("classes", [1, 3, 40])
@pytest.mark.parametrize(
    ("scale", "offset", "lead"), [(1, 0, 0), (1e-3, 1e6, 0), (1, -50, 120), (2000, 0, 0)]
)
def test_logits_agree_with_exact_arithmetic(backend, dtype, classes, scale, offset, lead):
    rng = np.random.default_rng(classes)
    y_true = rng.integers(0, max(classes, 2), 4)
    logits = scale * rng.normal(size=(4, classes))
    if classes == 1:
        logits[:, 0] += lead * (2 * y_true - 1)
    else:
        logits += offset + lead * np.eye(classes)[y_true]
    logits = np.asarray(logits, numpy_dtype(dtype))
    full = np.hstack([np.zeros_like(logits), logits]) if classes == 1 else logits
    metrics = {"log": gm.log_loss, "brier": partial(gm.brier_score_loss, scale_by_half=False)}
    scores = backend.array(logits[:, 0] if classes == 1 else logits)
    ours = tuple(gm.evaluate(metrics, y_true, scores, predictions="logits").values())
    may_round = classes >= 32 and dtype != "float64"  # as docs/input.md promises
    assert_agrees(ours, exact_losses(y_true, full), rtol=1e-6 if may_round else 1e-9, atol=0)


def test_a_dominant_class_does_not_cancel_in_the_baseline(backend):
    arrays = backend.array([0, 1]), backend.array([0.0, 0.5])
    score = gm.d2_brier_score(*arrays, sample_weight=backend.array([1, 1e-14]))
    assert_agrees(score, 0.75)


@pytest.mark.parametrize("metric", [gm.d2_brier_score, gm.d2_log_loss_score])
def test_predicting_the_frequencies_explains_nothing(backend, metric):
    assert metric(backend.array([0, 1, 1, 0, 1]), backend.array([0.6] * 5)) == 0


@pytest.mark.parametrize("metric", [gm.d2_brier_score, gm.d2_log_loss_score])
def test_d2_of_one_sample_is_undefined(backend, metric):
    with pytest.warns(gm.UndefinedMetricWarning, match="fewer than two"):
        assert math.isnan(metric(backend.array([1]), backend.array([[0.5, 0.5]])))


def test_d2_of_one_class_is_undefined(backend):
    with pytest.warns(gm.UndefinedMetricWarning, match="single class"):
        assert gm.d2_brier_score(backend.array([1, 1]), backend.array([0.5, 0.5])) == -math.inf


@pytest.mark.parametrize(
    ("label", "options", "expected"),
    [(1, {}, 0.5), (0, {}, 1.5), (-1, {}, 1.5), (7, {"labels": [3, 7]}, 0.5)],
)
def test_hinge_loss_of_a_lone_label(backend, label, options, expected):
    assert gm.hinge_loss(backend.array([label]), backend.array([0.5]), **options) == expected


def test_top_k_tells_subnormal_scores_apart(backend):
    scores = backend.array([[2e-42, 1e-42, 0]], "float32")
    assert gm.top_k_accuracy_score(backend.array([0]), scores, k=1, labels=range(3)) == 1


@pytest.mark.parametrize("y_true", [[0, 1, 1], [[1, 0], [0, 1], [0, 1]]])
def test_rows_that_do_not_sum_to_one_are_counted(backend, y_true):
    y_proba = backend.array([[0.5, 0.4], [0.5, 0.5], [0.7, 0.7]])
    with pytest.warns(UserWarning, match="in 2 of its rows"):
        gm.log_loss(backend.array(y_true), y_proba)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_rounding_to_half_precision_gives_no_warning(backend, dtype):
    y_proba = softmax(np.random.default_rng(0).normal(size=(20, 1000)), axis=1)
    with warnings.catch_warnings(action="error"):
        gm.log_loss(backend.array(range(20)), backend.array(y_proba, dtype), labels=range(1000))


def test_y_pred_is_a_deprecated_name():
    with pytest.warns(FutureWarning, match="y_proba"):
        assert gm.log_loss([0, 1], y_pred=[0.5, 0.5]) == math.log(2)


def test_unsorted_labels_do_not_reorder_the_columns():
    with pytest.warns(UserWarning, match="sorted order"):
        assert gm.brier_score_loss(["a"], [[1, 0]], labels=["b", "a"]) == 0
