"""Calibration from logits, its labels and its bad input. Its usual values are in the table."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from torchmetrics.functional import classification as peer

import gpumetrics as gm
from gpumetrics import plot
from gpumetrics._arrays.libraries import to_numpy
from tests.agreement import assert_agrees
from tests.cases import widened
from tests.cases.calibration import binned_error

RNG = np.random.default_rng(0)
LABELS, LOGITS = RNG.permutation(200) % 37, RNG.normal(0, 3, (200, 37))
BINARY, RISKS = LABELS % 2, expit(LOGITS[:, 0])
QUANTILES = partial(gm.calibration_curve, strategy="quantile")


def ece(backend, y_true, y_pred, predictions="logits", n_bins=15, kind=None, **options):
    data = backend.array(y_true), backend.array(y_pred)
    return gm.evaluate(
        {"ece": partial(gm.calibration_error, n_bins=n_bins, kind=kind)},
        *data,
        predictions=predictions,
        **options,
    )["ece"]


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_agrees_with_torchmetrics_which_counts_in_float32(norm):
    for y_true, y_proba, theirs in [
        (BINARY, RISKS, peer.binary_calibration_error),
        (LABELS, softmax(LOGITS, 1), partial(peer.multiclass_calibration_error, num_classes=37)),
    ]:
        expected = theirs(torch.tensor(y_proba), torch.tensor(y_true), norm=norm).item()
        assert_agrees(gm.calibration_error(y_true, y_proba, norm=norm), expected, rtol=1e-5)


def test_logits(backend):
    assert_agrees(ece(backend, BINARY, LOGITS[:, 0]), binned_error(BINARY, RISKS))
    assert_agrees(ece(backend, LABELS, LOGITS + 1e3), binned_error(LABELS, softmax(LOGITS, 1)))
    ruled_out = np.where(LOGITS < 0, -np.inf, LOGITS)
    assert_agrees(ece(backend, LABELS, ruled_out), binned_error(LABELS, softmax(ruled_out, 1)))
    options = {"predictions": "logits"}
    found = gm.evaluate({"curve": QUANTILES}, BINARY, backend.array(LOGITS[:, 0]), **options)
    assert_agrees(found["curve"], QUANTILES(BINARY, RISKS))


@pytest.mark.parametrize("logits", [[-50.0, 50.0], [[50.0, 0.0], [0.0, 50.0]]])
def test_a_tiny_error_keeps_its_digits(backend, logits):
    assert_agrees(ece(backend, [0, 1], logits), math.exp(-50), atol=0)


def test_tied_logits_fall_below_their_edge(backend):
    logits = np.arange(-20, 20).repeat(2).reshape(40, 2) / 3
    logits[::2, 0] += 0.01
    y_true = np.arange(40) % 2
    expected = binned_error(y_true, softmax(logits, 1), 2, kind="top")
    assert_agrees(ece(backend, y_true, logits, n_bins=2, kind="top"), expected)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("backend", ["numba", "torch"], indirect=True)
def test_beside_a_loss_of_narrow_logits_it_keeps_float64(backend, dtype):
    logits = backend.array(LOGITS, dtype)
    found = gm.evaluate(["log_loss", "ece"], LABELS, logits, predictions="logits")
    assert_agrees(found["ece"], binned_error(LABELS, softmax(widened(to_numpy(logits)), 1)))


def test_masked_pixels_and_multilabel_entries(backend):
    y_true, logits = LABELS.reshape(8, 5, 5) % 3, LOGITS[:, :3].reshape(8, 5, 5, 3)
    kept = RNG.random(y_true.shape) < 0.7
    images = np.where(kept[..., None], logits, np.nan).transpose(0, 3, 1, 2)
    expected = binned_error(y_true[kept], softmax(logits[kept], 1))
    assert_agrees(ece(backend, np.where(kept, y_true, 255), images, ignore_index=255), expected)
    labels, logits = BINARY.reshape(50, 4), LOGITS[:, 0].reshape(50, 4)
    assert_agrees(ece(backend, labels, logits), binned_error(BINARY, RISKS))


@pytest.mark.parametrize(
    ("y_pred", "predictions", "message"),
    [
        ([0.5, 1.5], None, "not a probability.*logits"),
        ([[0.5, 0.5], [1.0, -0.1]], "probabilities", "not a probability"),
        ([0.5, np.nan], None, "NaN"),
        ([0.5, -np.inf], "logits", "infinity"),
        ([[0.0, 1.0], [-np.inf, -np.inf]], "logits", "infinity"),
        ([[0.0, 1.0], [0.0, np.inf]], "logits", "infinity"),
        ([[0.0, 1.0], [0.0, -np.nan]], "logits", "NaN"),
    ],
)
def test_bad_scores(backend, y_pred, predictions, message):
    with pytest.raises(ValueError, match=message):
        ece(backend, [0, 1], y_pred, predictions)


@pytest.mark.parametrize(("label", "expected"), [(0, 0.25), (-1, 0.25), (1, 0.75), (True, 0.75)])
def test_a_single_label(backend, label, expected):
    assert gm.calibration_error(backend.array([label] * 2), backend.array([0.25] * 2)) == expected


def test_a_stream_whose_lesser_label_comes_late():
    accumulator = gm.Accumulator({"ece": "ece", "top": partial(gm.calibration_error, kind="top")})
    accumulator.update([7], [0.75])
    accumulator.update([3], [0.125])
    assert accumulator.compute() == {"ece": 0.1875, "top": 0.1875}


@pytest.mark.parametrize(("kind", "expected"), [(None, 0.2), ("top", 0.0)])
def test_two_columns_are_one_binary_score(backend, kind, expected):
    y_true, risks = np.repeat([1, 0, 1, 0], [10, 90, 50, 50]), np.repeat([0.3, 0.7], 100)
    margins = np.log(risks / (1 - risks))
    for y_pred, predictions in [
        (risks, None),
        (np.c_[1 - risks, risks], None),
        (np.c_[1 - risks, risks], "probabilities"),
        (margins, "logits"),
        (np.c_[np.full(200, 5), margins + 5], "logits"),
    ]:
        assert_agrees(ece(backend, y_true, y_pred, predictions, kind=kind), expected)


def test_of_two_logits_one_may_be_ruled_out(backend):
    logits = [[0.0, -np.inf], [-np.inf, 3.0], [-np.inf, 1.0], [2.0, 2.0]]
    assert_agrees(ece(backend, [0, 1, 0, 1], logits), 1.5 / 4)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_the_curve_of_two_columns_is_that_of_the_positive_one(backend, strategy, pos_label):
    curve = partial(gm.calibration_curve, pos_label=pos_label, strategy=strategy)
    both = np.c_[1 - RISKS, RISKS]
    assert_agrees(curve(BINARY, backend.array(both)), curve(BINARY, both[:, pos_label]))


@pytest.mark.parametrize("kind", [None, "top"])
def test_the_positive_label_may_be_the_lesser(backend, kind):
    words, expected = np.array(["legit", "fraud"])[BINARY], binned_error(BINARY, RISKS, kind=kind)
    error = partial(gm.calibration_error, kind=kind)
    for scores in map(backend.array, (RISKS, np.c_[RISKS, 1 - RISKS])):
        assert_agrees(error(words, scores, pos_label="fraud"), expected)
        assert_agrees(error(backend.array(5 - BINARY), scores, pos_label=4), expected)
        assert_agrees(gm.evaluate({"e": error}, words, scores, pos_label="fraud")["e"], expected)


@pytest.mark.parametrize(
    "function",
    [
        gm.calibration_error,
        partial(gm.calibration_error, kind="top"),
        gm.calibration_curve,
        QUANTILES,
        gm.equal_error_rate,
        gm.ks_statistic,
        partial(gm.recall_at_precision, precision=0.5),
        partial(gm.precision_at_recall, recall=0.5),
        partial(gm.tpr_at_fpr, fpr=0.5),
        plot.calibration,
        plot.roc,
        plot.precision_recall,
    ],
)
def test_one_score_and_named_labels_need_a_positive_one(function):
    with pytest.raises(ValueError, match="pos_label="):
        function(["fraud", "legit"], [0.9, 0.1])


@pytest.mark.parametrize(("metric", "exact"), [("ece", True), ("roc_auc", False)])
def test_bins_show_one_hot_rows_that_were_read_as_multilabel(backend, metric, exact):
    one_hot, logits = np.eye(3, dtype=int)[LABELS % 3], backend.array(LOGITS[:, :3])
    score = partial(gm.evaluate, metric, predictions="logits", exact=exact)
    with pytest.raises(ValueError, match="one-hot"):
        score(one_hot, logits)
    assert_agrees(score(1 - one_hot, logits), score(1 - one_hot, logits, task="multilabel"))


def test_classes_name_the_columns():
    words, options = np.array(["spam", "ham"]), {"predictions": "probabilities"}
    found = gm.evaluate("ece", words[BINARY], RISKS, classes=words, **options)
    assert_agrees(found["ece"], binned_error(BINARY, RISKS))


def test_weighted_quantiles(backend):
    repeats = RNG.integers(4, size=200)
    found = QUANTILES(*map(backend.array, (BINARY, RISKS)), sample_weight=backend.array(repeats))
    assert_agrees(found, QUANTILES(BINARY.repeat(repeats), RISKS.repeat(repeats)))
    assert_agrees(QUANTILES(BINARY, RISKS, sample_weight=1 / 200), QUANTILES(BINARY, RISKS))


@pytest.mark.parametrize(
    ("function", "y_true", "y_proba", "message"),
    [
        (gm.calibration_error, [5, 5], [0.1, 0.2], "only the label"),
        (gm.calibration_error, [0, 1, 2], [0.1, 0.2, 0.3], "3 classes"),
        (gm.calibration_error, ["a", "b"], np.eye(3)[:2], "2 classes"),
        (gm.calibration_error, np.eye(2), np.eye(2), "one true label per sample"),
        (partial(gm.calibration_error, n_bins=0), [0], [0], "n_bins"),
        (gm.calibration_curve, ["a", "b"], [0.1, 0.2], "Pass pos_label"),
        (gm.calibration_curve, ["a", "b"], np.eye(2), "Pass pos_label"),
        (partial(gm.calibration_curve, pos_label=2), [0, 1], [0.1, 0.2], "Pass one of them"),
        (partial(gm.calibration_curve, pos_label=1), [0, 1, 2], np.eye(3), "column alone"),
        (partial(gm.calibration_error, pos_label=2), [0, 1], np.eye(2), "Pass one of them"),
        (partial(gm.calibration_error, kind="all"), [0], [0], "kind"),
        (QUANTILES, [0, 1], [0.1, 1.2], "not a probability"),
        (QUANTILES, np.eye(3), np.eye(3), "one true label per sample"),
    ],
)
def test_refusals(function, y_true, y_proba, message):
    with pytest.raises(ValueError, match=message):
        function(y_true, y_proba)
