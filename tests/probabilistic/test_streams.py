"""Batches, masks, model outputs and groups, against the plain functions."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import gpumetrics as gm
from gpumetrics._metrics.undefined import AS_NAN
from tests.agreement import assert_agrees
from tests.regression.feeding import Batches, cut

OF_PROBABILITIES = ["log_loss", "d2_log_loss_score", "brier_score_loss", "d2_brier_score"]
METRICS = [*OF_PROBABILITIES, "hinge_loss", "top_k_accuracy_score"]


def from_logits(name, y_true, logits, **options):
    """The plain function, on what it would be given for these logits."""
    if name in OF_PROBABILITIES:
        logits = expit(logits) if logits.ndim == 1 else softmax(logits, axis=1)
    return getattr(gm, name)(y_true, logits, **options)


def stream(y_true, y_proba):
    accumulator = gm.Accumulator(["log_loss"])
    accumulator.update(y_true, y_proba)
    return accumulator.compute()


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), ("no", "yes")])
@pytest.mark.parametrize("first", [0, 1])
def test_batches_with_one_undeclared_label(backend, name, labels, first):
    y_true = np.array(labels)[[first, first, 1 - first, 0, 1, first]]
    scores = np.array([0.1, 0.4, 0.7, 0.2, 0.9, -0.3 if name in METRICS[4:] else 0.3])
    options = {"k": 1} if name == "top_k_accuracy_score" else {}
    if "brier" in name and labels[0] == "no":
        options = {"pos_label": "no"}
    source = Batches(backend, cut([0, 2, 3, 5], y_true=y_true, y_pred=scores), streamed=True)
    assert_agrees(source.score(name, **options), getattr(gm, name)(y_true, scores, **options))


@pytest.mark.parametrize(("label", "expected"), [(1, 0.5625), (0, 0.0625), (2, 0.5625)])
def test_a_stream_with_a_single_label(backend, label, expected):
    batches = cut([1], y_true=np.array([label] * 2), y_pred=np.array([0.25] * 2))
    assert Batches(backend, batches, streamed=True).score("brier_score_loss") == expected


@pytest.mark.parametrize("labels", [[-4, 0, 10**12], ["a", "b", "c"]])
def test_a_function_finds_the_columns_labels_but_a_stream_must_be_told(backend, labels):
    y_true, y_proba = backend.array(labels[::-1]), backend.array([[0.5, 0.25, 0.25]] * 3)
    assert_agrees(gm.log_loss(y_true, y_proba), np.log(32) / 3)
    with pytest.raises(ValueError, match="Pass classes="):
        stream(y_true, y_proba)


def test_a_third_label_in_a_later_batch_is_refused(backend):
    batches = cut([2], y_true=np.arange(3), y_pred=np.full(3, 0.5))
    with pytest.raises(ValueError, match="3 classes"):
        Batches(backend, batches, streamed=True).score("log_loss")


@pytest.mark.parametrize("name", METRICS)
def test_images_with_masks_and_ignored_pixels(backend, name):
    rng = np.random.default_rng(0)
    y_true, pixels = rng.integers(-1, 36, (5, 9, 11)), rng.normal(size=(5, 9, 11, 36))
    mask, weights = rng.random(y_true.shape) < 0.8, rng.random(y_true.shape)
    kept = mask & (y_true != -1)
    pixels[~kept] = weights[~kept] = np.nan
    logits = np.moveaxis(pixels, -1, 1)
    batches = cut([3, 3], y_true=y_true, y_pred=logits, mask=mask, sample_weight=weights)
    source = Batches(backend, batches, predictions="logits", ignore_index=-1, streamed=True)
    expected = from_logits(
        name, y_true[kept], pixels[kept], sample_weight=weights[kept], labels=range(36)
    )
    assert_agrees(source.score(name), expected)
    assert not source.faults.found()


def test_multilabel_is_one_binary_problem_per_label(backend):
    rng = np.random.default_rng(0)
    y_true, logits = rng.binomial(1, [0.2, 0.5, 0.7], (40, 3)), rng.normal(size=(40, 3))
    source = Batches(backend, cut([7], y_true=y_true, y_pred=logits), predictions="logits")
    for name in ("log_loss", "brier_score_loss", "hinge_loss"):
        assert_agrees(source.score(name), from_logits(name, y_true.ravel(), logits.ravel()))
    frequencies = np.tile(y_true.mean(axis=0), 40)
    for name, loss in [("d2_log_loss_score", "log_loss"), ("d2_brier_score", "brier_score_loss")]:
        baseline = getattr(gm, loss)(y_true.ravel(), frequencies)
        assert_agrees(source.score(name), 1 - source.score(loss) / baseline)
    with pytest.raises(ValueError, match="one true label per sample"):
        source.score("top_k_accuracy_score")


@pytest.mark.parametrize(("predictions", "expected"), [("logits", 0.5), ("probabilities", 1)])
def test_top_one_of_a_single_score_uses_the_threshold(backend, predictions, expected):
    batch = {"y_true": np.array([0, 1]), "y_pred": np.array([0.7, 0.9])}
    source = Batches(backend, [batch], predictions=predictions, threshold=0.8)
    assert source.score("top_k_accuracy_score", k=1) == expected


def test_hinge_loss_refuses_probabilities(backend):
    with pytest.raises(ValueError, match="predictions='logits'"):
        Batches(backend, [], predictions="probabilities").score("hinge_loss")


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("n_groups", [3, 400])
def test_groups(backend, name, n_groups):
    rng = np.random.default_rng(0)
    y_true, logits, weights = np.arange(60) % 3, rng.normal(size=(60, 3)), rng.random(60)
    groups = rng.permutation(60) % 2 * 2
    batch = {"y_true": y_true, "y_pred": logits, "sample_weight": weights, "groups": groups}
    scores = Batches(backend, [batch], n_groups, predictions="logits").score(name, AS_NAN)
    expected = np.full(n_groups, np.nan)
    for group in (0, 2):
        rows = groups == group
        expected[group] = from_logits(name, y_true[rows], logits[rows], sample_weight=weights[rows])
    assert_agrees(scores, expected)


def test_many_chunks(backend, monkeypatch):
    rng = np.random.default_rng(0)
    y_true, y_proba = np.arange(300) % 20, softmax(rng.normal(size=(300, 20)), axis=1)
    expected = gm.d2_log_loss_score(y_true, y_proba)
    monkeypatch.setattr("gpumetrics._state.samples.chunk_elements", lambda array: 150)
    assert_agrees(gm.d2_log_loss_score(backend.array(y_true), backend.array(y_proba)), expected)
