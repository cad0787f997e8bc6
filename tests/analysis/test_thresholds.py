"""All thresholds from one sort give what scoring each of them gives."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
import sklearn.metrics as sk

import gpumetrics as gm
from gpumetrics._metrics.classification import sweep
from gpumetrics._metrics.ranking import any_curve
from tests.agreement import assert_agrees

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
Y = RNG.permutation(60) % 3 // 2
LOGITS = (RNG.normal(size=60) + Y).round(1)
RISKS, WEIGHTS = 1 / (1 + np.exp(-LOGITS)), RNG.integers(4, size=60) * 0.3
COST = gm.from_counts(lambda tp, fp, fn, tn: fp + 5 * fn, name="cost")
YOUDEN = gm.from_counts(lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (fp + tn), name="youden")


@pytest.fixture(autouse=True)
def _several_chunks(monkeypatch):
    monkeypatch.setattr(sweep, "_CHUNK", 16)


def one_by_one(function, y_true=Y, **options):
    return gm.metric_at_thresholds(y_true, RISKS, lambda *a, **k: function(*a, **k), **options)


def at_once(function, *data, **options):
    with mock.patch.object(any_curve, "sort_into_steps", side_effect=AssertionError("quadratic")):
        return gm.metric_at_thresholds(*data, function, **options)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("accuracy_score", {"normalize": False}),
        ("balanced_accuracy_score", {}),
        ("hamming_loss", {}),
        ("precision_score", {"pos_label": 0, "zero_division": 1}),
        ("fbeta_score", {"beta": 2, "average": "weighted"}),
        ("jaccard_score", {"average": None, "labels": [1, 7]}),
        ("precision_recall_fscore_support", {}),
        ("matthews_corrcoef", {}),
        ("cohen_kappa_score", {"weights": "linear"}),
        ("class_likelihood_ratios", {}),
        ("confusion_matrix", {}),
        ("multilabel_confusion_matrix", {}),
    ],
)
def test_curves_agree_with_scikit_learn(name, options, weights):
    found = at_once(getattr(gm, name), Y, RISKS, sample_weight=weights, metric_params=options)
    expected = one_by_one(partial(getattr(sk, name), **options), sample_weight=weights)
    assert_agrees(found, expected)


@pytest.mark.parametrize("y_true", [Y, Y == 1, 0 * Y, 0 * Y + 1.0])
@pytest.mark.parametrize("function", [COST, partial(gm.specificity_score, average="macro")])
def test_own_metrics_and_a_single_class(function, y_true):
    assert_agrees(at_once(function, y_true, RISKS), one_by_one(function, y_true))


@pytest.mark.parametrize("function", [gm.accuracy_score, gm.zero_one_loss])
def test_a_count_is_a_float_as_from_the_function(function):
    values, _ = at_once(function, Y, RISKS, metric_params={"normalize": False})
    assert values.dtype == np.float64


def test_other_labels_are_scored_one_by_one():
    with pytest.warns(UserWarning, match="labels other than 0 and 1"):
        found = gm.metric_at_thresholds(2 * Y - 1, RISKS, gm.accuracy_score)
    assert_agrees(found, one_by_one(sk.accuracy_score, 2 * Y - 1))


def test_every_back_end(backend):
    y_true, risks, weights = map(backend.array, (Y, RISKS, WEIGHTS))
    values, thresholds = at_once(COST, y_true, risks, sample_weight=weights)
    assert backend.owns(values)
    assert_agrees((values, thresholds), one_by_one(COST, sample_weight=WEIGHTS))
    best = gm.best_threshold(COST, y_true, risks, sample_weight=weights)
    assert_agrees(best.value, COST(Y, best.threshold < RISKS, WEIGHTS))


@pytest.mark.parametrize(("predictions", "scores"), [("probabilities", RISKS), ("logits", LOGITS)])
@pytest.mark.parametrize(
    ("metric", "best_of"),
    [
        *((each, np.max) for each in (gm.f1_score, gm.matthews_corrcoef, gm.recall_score, YOUDEN)),
        *((each, np.min) for each in (gm.zero_one_loss, gm.false_negative_rate, COST)),
    ],
)
def test_the_best_is_found_and_can_be_passed_on(metric, best_of, predictions, scores):
    options = {"sample_weight": WEIGHTS, "predictions": predictions}
    threshold, value = gm.best_threshold(metric, Y, scores, **options)
    assert_agrees(value, best_of(one_by_one(metric, sample_weight=WEIGHTS)[0]))
    assert RISKS.min() < threshold < RISKS.max()
    assert not np.isclose(RISKS[WEIGHTS > 0], threshold).any()
    again = gm.evaluate({"value": metric}, Y, scores, threshold=threshold, **options)
    assert_agrees(again["value"], value)


@pytest.mark.parametrize(
    ("formula", "best_of"),
    [
        (lambda tp, fp, fn, tn: abs(fp / (fp + tn) - fn / (fn + tp)), np.min),
        (lambda tp, fp, fn, tn: np.where(fp / (fp + tn) < 0.06, fn, np.inf), np.min),
        (lambda tp, fp, fn, tn: np.where(fp / (fp + tn) < 0.06, fn, np.nan), np.nanmin),
        (lambda tp, fp, fn, tn: np.where(fp / (fp + tn) < 0.06, tp, 0), np.max),
    ],
)
def test_formulas_that_are_alike_for_mostly_right_and_mostly_wrong(formula, best_of):
    metric = partial(gm.from_counts(formula), zero_division=np.nan)
    assert_agrees(gm.best_threshold(metric, Y, RISKS).value, best_of(one_by_one(metric)[0]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("start", [0.3, 0.4, 0.7])
def test_neighbouring_floats_are_parted_in_their_own_dtype(dtype, start):
    scores = np.array([start, np.nextafter(dtype(start), dtype(1))], dtype)
    assert (scores > gm.best_threshold("f1", [0, 1], scores).threshold).tolist() == [False, True]


@pytest.mark.parametrize(
    ("y_true", "scores", "predictions", "value"),
    [
        ([0, 0, 1], [0.4, 0.4, 0.4], "probabilities", 2 / 3),  # no split
        ([0, 0, 1], [1, 1, 1], "probabilities", 2 / 3),
        ([0, 1, 1], [0, 0, 0], "probabilities", 1 / 3),  # no threshold passes 0
        ([1, 1, 0], [1, 2, 3], "logits", 2 / 3),
        ([0, 0, 1], [0, 50, 60], "logits", 2 / 3),  # no probability parts 50 from 60
        ([0, 1], [20, 900], "logits", 1),
    ],
)
def test_only_thresholds_that_can_be_passed_on(y_true, scores, predictions, value):
    best = gm.best_threshold("accuracy", y_true, scores, predictions=predictions)
    again = gm.evaluate("accuracy", y_true, scores, predictions=predictions, threshold=best[0])
    assert best.value == again["accuracy"] == value


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([40, 50, 60], {"predictions": "logits"}, "be 1, not 0.666667, if scores from 50 up"),
        (2**60 + np.arange(3), {}, "be 1, not 0.666667"),
        ([0.5, 0, 0.5], {}, "be 0.666667, not 0.333333, if scores from 0 up"),
    ],
)
def test_a_better_cut_that_no_threshold_makes_is_told(scores, options, message):
    with pytest.warns(UserWarning, match=message):
        gm.best_threshold("accuracy", [0, 1, 1], scores, **options)


def test_labels_masks_and_the_metrics_own_options():
    expected, words = gm.best_threshold("f1", Y, LOGITS), np.array(["ham", "spam"])
    assert gm.f1_score(Y, expected.threshold < LOGITS) == expected.value
    assert gm.best_threshold("f1", 2 * Y - 1, LOGITS) == expected
    assert gm.best_threshold("f1", words[Y], LOGITS, pos_label="spam") == expected
    reverse = {"pos_label": "ham", "classes": ["spam", "ham"]}
    assert gm.best_threshold("f1", words[1 - Y], LOGITS, **reverse) == expected
    padded, scores = np.append(Y, -100), np.append(LOGITS, np.nan)
    assert gm.best_threshold("f1", padded, scores, ignore_index=-100) == expected
    assert gm.best_threshold("f1", padded, scores, mask=padded >= 0) == expected


@pytest.mark.parametrize(
    ("metric", "y_true", "scores", "options", "message"),
    [
        ("roc_auc", Y, RISKS, {}, "no say in it"),
        ("f1", Y, RISKS, {"average": None}, "several numbers"),
        ("confusion_matrix", Y, RISKS, {}, "several numbers"),
        ("classification_report", Y, RISKS, {}, "several numbers"),
        ("f1", 0 * Y, RISKS, {}, "samples of both"),
        ("f1", np.arange(60) % 3, RISKS, {}, "3 labels"),
        ("f1", Y, np.c_[RISKS, RISKS], {}, "one score per sample"),
        ("f1", Y + 1, RISKS, {"pos_label": 1}, "Pass classes="),
        ("f1", Y + 1, RISKS, {}, "Pass classes="),
        ("f1", Y, LOGITS, {"predictions": "probabilities"}, "not a probability"),
        (gm.from_counts(lambda tp, fp, fn, tn: tp + fp), np.arange(60) % 2, RISKS, {}, "neither"),
        ("f1", [], [], {}, "No sample counts"),
    ],
)
def test_refusals(metric, y_true, scores, options, message):
    with pytest.raises(ValueError, match=message):
        gm.best_threshold(metric, y_true, scores, **options)
