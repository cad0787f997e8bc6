"""Batches, masks, model outputs and groups, against the plain functions."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit, softmax

import gpumetrics as gm
from tests.agreement import assert_agrees

OF_PROBABILITIES = ["log_loss", "d2_log_loss_score", "brier_score_loss", "d2_brier_score"]
METRICS = [*OF_PROBABILITIES, "hinge_loss", "top_k_accuracy_score"]
LOGITS = {"predictions": "logits"}


def from_logits(name, y_true, logits, **options):
    """The plain function, on what it would be given for these logits."""
    if name in OF_PROBABILITIES:
        logits = expit(logits) if logits.ndim == 1 else softmax(logits, axis=1)
    return getattr(gm, name)(y_true, logits, **options)


def streamed(backend, metric, edges, y_true, y_pred, per_sample=None, **options):
    """The metric's value over batches that start at these rows."""
    accumulator = gm.Accumulator({"value": metric}, **options)
    for rows in map(slice, [0, *edges], [*edges, None]):
        extras = {name: backend.array(each[rows]) for name, each in (per_sample or {}).items()}
        accumulator.update(backend.array(y_true[rows]), backend.array(y_pred[rows]), **extras)
    return accumulator.compute()["value"]


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), ("no", "yes")])
@pytest.mark.parametrize("first", [0, 1])
def test_batches_with_one_undeclared_label(backend, name, labels, first):
    y_true = np.array(labels)[[first, first, 1 - first, 0, 1, first]]
    scores = np.array([0.1, 0.4, 0.7, 0.2, 0.9, -0.3 if name in METRICS[4:] else 0.3])
    options = {"k": 1} if name == "top_k_accuracy_score" else {}
    named = {"pos_label": "yes"} if labels[0] == "no" else {}
    metric = partial(getattr(gm, name), **options)
    found = streamed(backend, metric, [0, 2, 3, 5], y_true, scores, **named)
    assert_agrees(found, metric(y_true == labels[1], scores))


@pytest.mark.parametrize(("label", "expected"), [(1, 0.5625), (0, 0.0625), (2, 0.5625)])
def test_a_stream_with_a_single_label(backend, label, expected):
    assert streamed(backend, gm.brier_score_loss, [1], [label] * 2, [0.25] * 2) == expected


@pytest.mark.parametrize("labels", [[-4, 0, 10**12], ["a", "b", "c"]])
def test_a_function_finds_the_columns_labels_but_a_stream_must_be_told(backend, labels):
    y_true, y_proba = backend.array(labels[::-1]), backend.array([[0.5, 0.25, 0.25]] * 3)
    assert_agrees(gm.log_loss(y_true, y_proba), np.log(32) / 3)
    with pytest.raises(ValueError, match="Pass classes="):
        streamed(backend, gm.log_loss, [], labels[::-1], [[0.5, 0.25, 0.25]] * 3)


def test_a_third_label_in_a_later_batch_is_refused(backend):
    with pytest.raises(ValueError, match="3 classes"):
        streamed(backend, gm.log_loss, [2], np.arange(3), np.full(3, 0.5))


@pytest.mark.parametrize("name", METRICS)
def test_images_with_masks_and_ignored_pixels(backend, name):
    rng = np.random.default_rng(0)
    y_true, pixels = rng.integers(-1, 36, (5, 9, 11)), rng.normal(size=(5, 9, 11, 36))
    mask, weights = rng.random(y_true.shape) < 0.8, rng.random(y_true.shape)
    kept = mask & (y_true != -1)
    pixels[~kept] = weights[~kept] = np.nan
    logits = np.moveaxis(pixels, -1, 1)
    extras = {"mask": mask, "sample_weight": weights}
    found = streamed(backend, name, [3, 3], y_true, logits, extras, **LOGITS, ignore_index=-1)
    expected = from_logits(
        name, y_true[kept], pixels[kept], sample_weight=weights[kept], labels=range(36)
    )
    assert_agrees(found, expected)


def test_multilabel_is_one_binary_problem_per_label(backend):
    rng = np.random.default_rng(0)
    y_true, logits = rng.binomial(1, [0.2, 0.5, 0.7], (40, 3)), rng.normal(size=(40, 3))
    score = partial(streamed, backend, edges=[7], y_true=y_true, y_pred=logits, **LOGITS)
    for name in ("log_loss", "brier_score_loss", "hinge_loss"):
        assert_agrees(score(name), from_logits(name, y_true.ravel(), logits.ravel()))
    frequencies = np.tile(y_true.mean(axis=0), 40)
    for name, loss in [("d2_log_loss_score", "log_loss"), ("d2_brier_score", "brier_score_loss")]:
        baseline = getattr(gm, loss)(y_true.ravel(), frequencies)
        assert_agrees(score(name), 1 - score(loss) / baseline)
    with pytest.raises(ValueError, match="one true label per sample"):
        score("top_k_accuracy_score")


@pytest.mark.parametrize(("predictions", "expected"), [("logits", 0.5), ("probabilities", 1)])
def test_top_one_of_a_single_score_uses_the_threshold(backend, predictions, expected):
    options, top = {"predictions": predictions, "threshold": 0.8}, "top_1_accuracy"
    assert streamed(backend, top, [], [0, 1], [0.7, 0.9], **options) == expected


def test_hinge_loss_refuses_probabilities():
    with pytest.raises(ValueError, match="predictions='logits'"):
        gm.Accumulator(["hinge_loss"], predictions="probabilities")


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("n_groups", [2, 400])
def test_groups(backend, name, n_groups):
    rng, n = np.random.default_rng(0), 6 * n_groups
    y_true, logits, weights = np.arange(n) % 3, rng.normal(size=(n, 3)), rng.random(n)
    groups = np.arange(n) // 3 % n_groups
    data = backend.array(y_true), backend.array(logits)
    found = gm.evaluate_groups([name], *data, groups=groups, sample_weight=weights, **LOGITS)
    for group in (0, n_groups - 1):
        rows = groups == group
        expected = from_logits(name, y_true[rows], logits[rows], sample_weight=weights[rows])
        assert_agrees(found[group][name], expected)
