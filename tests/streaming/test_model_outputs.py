"""Logits and probabilities as models give them, against scikit-learn on what they mean."""

import functools
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest
import scipy.special
import sklearn.metrics as sk
import torch

import gpumetrics as gm
from gpumetrics._arrays.libraries import to_numpy
from tests.agreement import assert_agrees
from tests.cases import FLOATS, widened

MULTICLASS = ["accuracy", "f1_macro", "confusion_matrix", "log_loss", "roc_auc_ovr", "brier_score"]


def multiclass_reference(y, logits, weights=None):
    probabilities, labels = scipy.special.softmax(logits, axis=1), logits.argmax(axis=1)
    weighted = {"sample_weight": weights}
    return {
        "accuracy": sk.accuracy_score(y, labels, **weighted),
        "f1_macro": sk.f1_score(y, labels, average="macro", **weighted),
        "confusion_matrix": sk.confusion_matrix(y, labels, **weighted),
        "log_loss": sk.log_loss(y, probabilities, **weighted),
        "roc_auc_ovr": sk.roc_auc_score(y, probabilities, multi_class="ovr", **weighted),
        "brier_score": sk.brier_score_loss(y, probabilities, **weighted),
    }


def channels_last(backend, array):
    moved = backend.array(np.ascontiguousarray(np.moveaxis(array, 1, -1)))
    return moved.permute(0, 3, 1, 2) if backend.library == "torch" else moved.transpose(0, 3, 1, 2)


@pytest.mark.parametrize(("dtype", "classes"), [*((dtype, 5) for dtype in FLOATS), ("float32", 37)])
def test_class_logits(backend, dtype, classes):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(300) % classes)
    logits = backend.array(rng.normal(size=(300, classes)) + np.eye(classes)[y], dtype)
    accumulator = gm.Accumulator(MULTICLASS, predictions="logits")
    for rows in (slice(100), slice(100, 100), slice(100, None)):
        accumulator.update(backend.array(y[rows]), logits[rows])
    results = accumulator.compute()
    expected = multiclass_reference(y, widened(to_numpy(logits)))
    for loss in ("log_loss", "brier_score") if classes >= 32 else ():  # see docs/input.md
        assert_agrees(results.pop(loss), expected.pop(loss), rtol=1e-6)
    assert_agrees(results, expected)
    assert backend.owns(results["confusion_matrix"])


@pytest.mark.parametrize("memory_format", ["channels first", "channels last"])
@pytest.mark.parametrize("weights_per", ["row", "pixel"])
def test_segmentation_with_mask_weights_and_ignore_index(backend, memory_format, weights_per):
    rng = np.random.default_rng(1)
    y, logits = rng.integers(4, size=(3, 5, 7)), rng.normal(size=(3, 4, 5, 7))
    y[rng.random(y.shape) < 0.2] = 255
    mask = rng.random(y.shape) < 0.8
    kept = mask & (y != 255)
    np.moveaxis(logits, 1, -1)[~kept] = np.nan  # what does not count may be anything
    weights = rng.uniform(0.5, 2, 3 if weights_per == "row" else y.shape)
    scores = (
        channels_last(backend, logits)
        if memory_format == "channels last"
        else backend.array(logits)
    )
    accumulator = gm.Accumulator(MULTICLASS, predictions="logits", ignore_index=255)
    accumulator.update(
        backend.array(y, "uint8"),
        scores,
        sample_weight=backend.array(weights),
        mask=backend.array(mask),
    )
    per_pixel = np.broadcast_to(weights.reshape(3, *weights.shape[1:] or (1, 1)), y.shape)
    expected = multiclass_reference(y[kept], np.moveaxis(logits, 1, -1)[kept], per_pixel[kept])
    assert_agrees(accumulator.compute(), expected)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_images_are_not_copied(memory_format):
    logits = torch.zeros(2, 16, 512, 512).contiguous(memory_format=memory_format)
    y = torch.zeros(2, 512, 512, dtype=torch.int64)
    accumulator = gm.Accumulator(["accuracy", "log_loss"], predictions="logits")
    accumulator.update(y, logits)
    tracemalloc.start()
    accumulator.update(y, logits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < logits.nbytes / 2


@pytest.mark.parametrize("predictions", ["logits", "probabilities"])
@pytest.mark.parametrize(
    ("true_shape", "pred_shape"),
    [((60,), (60,)), ((60,), (60, 1)), ((4, 3, 5), (4, 1, 3, 5)), ((4, 3, 5), (4, 3, 5))],
)
def test_binary(backend, predictions, true_shape, pred_shape):
    rng = np.random.default_rng(2)
    y, logits = rng.integers(2, size=60), rng.normal(size=60)
    probabilities = scipy.special.expit(logits)
    given = logits if predictions == "logits" else probabilities
    results = gm.evaluate(
        ["f1", "roc_auc", "log_loss"],
        backend.array(y.reshape(true_shape)),
        backend.array(given.reshape(pred_shape)),
        predictions=predictions,
        threshold=0.3,
    )
    expected = (
        sk.f1_score(y, probabilities > 0.3),
        sk.roc_auc_score(y, logits),
        sk.log_loss(y, probabilities),
    )
    assert_agrees(tuple(results.values()), expected)


@pytest.mark.parametrize("width", [3, 40])
def test_multilabel(backend, width):
    rng = np.random.default_rng(3)
    y, logits = rng.integers(2, size=(50, width)), rng.normal(size=(50, width))
    samples_f1 = functools.partial(gm.f1_score, average="samples", zero_division=0)
    metrics = ["accuracy", "f1_macro", "roc_auc", samples_f1]
    results = gm.evaluate(
        metrics, backend.array(y, "float32"), backend.array(logits), predictions="logits"
    )
    expected = (
        sk.accuracy_score(y, logits > 0),
        sk.f1_score(y, logits > 0, average="macro"),
        sk.roc_auc_score(y, logits),
        sk.f1_score(y, logits > 0, average="samples", zero_division=0),
    )
    assert_agrees(tuple(results.values()), expected)


def test_ties_go_to_the_first_class_and_the_threshold_is_strict(backend):
    def accuracy(y, scores, predictions):
        arrays = backend.array(y), backend.array(scores, "float32")
        return gm.evaluate(["accuracy"], *arrays, predictions=predictions)["accuracy"]

    assert accuracy([1], [[0] + [2] * 70], "logits") == 1
    assert accuracy([0, 1], [0.0, 1e-40], "logits") == 1
    assert accuracy([0], [0.5], "probabilities") == 1


def test_averages_cover_only_the_classes_that_occur(backend):
    per_class = functools.partial(gm.recall_score, average=None, zero_division=0)
    y = backend.array([0, 3, 3])
    results = gm.evaluate(["f1_macro", per_class, "confusion_matrix"], y, y, num_classes=5)
    assert results["f1_macro"] == 1
    assert results["recall_score"].tolist() == [1, 0, 0, 1, 0]
    assert results["confusion_matrix"].shape == (5, 5)


def test_weighted_kappa_uses_every_declared_class():
    y, p = [0, 1, 4, 4, 1], [0, 4, 4, 1, 0]
    kappa = functools.partial(gm.cohen_kappa_score, weights="quadratic")
    expected = sk.cohen_kappa_score(y, p, weights="quadratic", labels=range(5))
    assert_agrees(gm.evaluate([kappa], y, p, num_classes=5)["cohen_kappa_score"], expected)


@pytest.mark.parametrize(("ignored", "num_classes"), [(2, 3), (2, None), (-100, 2), (255, None)])
@pytest.mark.parametrize("with_matrix", [False, True])
def test_predicting_the_ignored_class_is_a_miss(backend, ignored, num_classes, with_matrix):
    y, p = np.array([0, 0, 1, 1, ignored]), np.array([0, ignored, 1, 0, 1])
    metrics = ["accuracy", "f1_macro", "precision_micro", *["confusion_matrix"] * with_matrix]
    results = gm.evaluate(
        metrics, backend.array(y), backend.array(p), ignore_index=ignored, num_classes=num_classes
    )
    assert results["accuracy"] == 0.5
    assert_agrees(results["f1_macro"], sk.f1_score(y[:4], p[:4], labels=[0, 1], average="macro"))
    assert_agrees(results["precision_micro"], 2 / 3)
    if with_matrix:
        assert results["confusion_matrix"][:2, :2].tolist() == [[1, 0], [1, 1]]


def test_autocast_outputs_that_need_grad_are_not_kept():
    with torch.autocast("cpu", torch.bfloat16):
        logits = torch.nn.Linear(3, 4)(torch.linspace(-1, 1, 24).reshape(8, 3))
    y = torch.arange(8) % 4
    accumulator = gm.Accumulator(MULTICLASS, predictions="logits")
    accumulator.update(y, logits)
    expected = multiclass_reference(y.numpy(), logits.detach().double().numpy())
    references = weakref.ref(y), weakref.ref(logits)
    del y, logits
    assert [reference() for reference in references] == [None, None]
    assert_agrees(accumulator.compute(), expected)


def test_fifty_thousand_classes_take_linear_memory(backend):
    y = backend.array(np.arange(0, 50_000, 500))
    accumulator = gm.Accumulator(
        ["f1_macro", "cohen_kappa_score", "adjusted_rand_score"], num_classes=50_000
    )
    for _ in range(3):
        accumulator.update(y, y)
    assert set(accumulator.compute().values()) == {1}
    assert len(pickle.dumps(accumulator)) < 50_000 * 32
