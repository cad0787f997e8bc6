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
        (lambda tp, fp, fn, tn: np.where(fp / (fp + tn) < 0.06, fn, np.inf), np.min),
        (lambda tp, fp, fn, tn: np.where(fp / (fp + tn) < 0.06, fn, np.nan), np.nanmin),
        (lambda tp, fp, fn, tn: np.where(fp / (fp + tn) < 0.06, tp, 0), np.max),
    ],
)
def test_a_formula_that_corrections_move_one_way_has_that_direction(formula, best_of):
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
        ([1, 1, 0], [1, 2, 3], "logits", 2 / 3),
        ([0, 1, 0, 1], [0, 1, 50, 60], "logits", 3 / 4),  # as good as parting 50 from 60
        ([0, 1], [20, 900], "logits", 1),
    ],
)
def test_only_thresholds_that_can_be_passed_on(y_true, scores, predictions, value):
    best = gm.best_threshold("accuracy", y_true, scores, predictions=predictions)
    again = gm.evaluate("accuracy", y_true, scores, predictions=predictions, threshold=best[0])
    assert best.value == again["accuracy"] == value


@pytest.mark.parametrize(
    ("scores", "predictions", "message", "value"),
    [
        ([40, 50, 60], "logits", "at 1, if the scores from 50 up", 1),
        ([0.5, 0, 0.5], "probabilities", "at 0.666667, if the scores from 0 up", 2 / 3),
    ],
)
def test_a_best_cut_that_no_probability_makes_is_refused(scores, predictions, message, value):
    with pytest.raises(ValueError, match=f"{message}.*leave out predictions="):
        gm.best_threshold("accuracy", [0, 1, 1], scores, predictions=predictions)
    best = gm.best_threshold("accuracy", [0, 1, 1], scores)
    assert best.value == gm.accuracy_score([0, 1, 1], np.array(scores) > best.threshold) == value


def held_in(library, values):
    if library == "torch":
        torch = pytest.importorskip("torch")
        if values.dtype.name == "bfloat16":
            return torch.tensor(values.astype(np.float32)).bfloat16()
        return torch.tensor(values)
    return pytest.importorskip("jax.numpy").asarray(values) if library == "jax" else values


def assert_every_cut_reproduces(scores, n, to_numpy=np.asarray, may_refuse=False, **options):
    """For n rising scores."""
    for first in range(1, n):
        y_true = np.arange(n) >= first
        try:
            best = gm.best_threshold("accuracy", y_true, scores, **options)
        except ValueError as error:
            if may_refuse and "wider dtype" in str(error):
                continue
            raise
        assert best.value == 1
        if options.get("predictions") != "logits":
            assert to_numpy(scores > best.threshold).tolist() == y_true.tolist()
        if options:
            again = gm.evaluate("accuracy", y_true, scores, threshold=best.threshold, **options)
            assert again == {"accuracy": 1}


@pytest.mark.parametrize("library", ["numpy", "torch", "jax"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_neighbours_from_subnormals_to_one_are_parted(library, dtype):
    dtype = np.dtype(pytest.importorskip("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype)
    bits = np.dtype(f"u{dtype.itemsize}")
    half, one = np.array([0.5, 1], dtype).view(bits).tolist()
    codes = [0, 1, 2, 3, 5, half - 1, half, half + 1, half + 2, one - 1, one]
    scores = held_in(library, np.array(codes, bits).view(dtype))
    options = {"predictions": "probabilities", "may_refuse": library == "jax"}
    assert_every_cut_reproduces(scores, len(codes), **options)
    assert_every_cut_reproduces(scores[4:], len(codes) - 4, predictions="logits")


@pytest.mark.parametrize(
    ("library", "start"),
    [("numpy", 2**60), ("torch", 2**24), ("torch", -(2**60)), ("jax", 2**24), ("torch", 2**22 - 2)],
)
def test_large_integers_are_parted(library, start):
    assert_every_cut_reproduces(held_in(library, start + np.arange(5)), 5)


def test_a_dtype_without_infinity_passes_all_or_is_refused():
    scores = np.array([1, 2, 3], pytest.importorskip("ml_dtypes").float8_e4m3fn)
    assert (scores > gm.best_threshold("recall", [1, 0, 1], scores).threshold).all()
    with pytest.raises(ValueError, match="wider dtype"):
        gm.best_threshold("recall", [1, 0, 1], -scores)


def test_thresholds_reproduce_on_every_back_end(backend):
    for scores in (np.array([0, 6e-8, 1.2e-7, 1.8e-7], np.float16), 2**60 + np.arange(4)):
        y_true, scores = backend.array(np.arange(4) > 1), backend.array(scores)
        best = gm.best_threshold("accuracy", y_true, scores)
        assert best.value == gm.accuracy_score(y_true, scores > best.threshold) == 1


def within_budget(tp, fp, fn, tn):
    return np.where(tp + fp <= 4, tp / (tp + fn), 0)


@pytest.mark.parametrize("weight", [None, 1.0])
def test_a_formula_that_corrections_move_both_ways_needs_a_direction(backend, weight):
    data = [1, 1, 0, 1, 0, 1, 0, 0, 1, 0], np.arange(0.95, 0, -0.1)
    data = [backend.array(np.array(each)) for each in data]
    best = partial(gm.best_threshold, sample_weight=weight and backend.array(np.full(10, weight)))
    with pytest.raises(ValueError, match="greater_is_better"):
        best(gm.from_counts(within_budget), *data)
    assert best(gm.from_counts(within_budget), *data, greater_is_better=True).value == 0.6
    assert best(gm.from_counts(within_budget, greater_is_better=True), *data).value == 0.6
    loss = gm.from_counts(lambda *counts: -within_budget(*counts), greater_is_better=False)
    assert best(partial(loss, zero_division=0), *data).value == -0.6


def test_the_gap_between_the_error_rates_needs_a_direction():
    gap = gm.from_counts(lambda tp, fp, fn, tn: abs(fp / (fp + tn) - fn / (fn + tp)))
    with pytest.raises(ValueError, match="both raises and lowers"):
        gm.best_threshold(gap, Y, RISKS)
    best = gm.best_threshold(gap, Y, RISKS, greater_is_better=False)
    assert_agrees(best.value, one_by_one(gap)[0].min())


@pytest.mark.parametrize(("name", "item"), [("positive", 0), ("negative", 1)])
def test_each_likelihood_ratio_has_its_own_direction(name, item):
    values = one_by_one(gm.class_likelihood_ratios)[0][:, item]
    best = gm.best_threshold(f"{name}_likelihood_ratio", Y, RISKS)
    assert_agrees(best.value, (np.nanmax, np.nanmin)[item](values))


@pytest.mark.parametrize(
    "metric",
    [
        *("mcc", "accuracy", "balanced_accuracy", "f1", "f1_macro", "specificity", COST),
        *("positive_likelihood_ratio", partial(gm.cohen_kappa_score, weights="linear")),
    ],
)
@pytest.mark.parametrize("labels", [("legit", "fraud"), ("ham", "spam"), (2, 1), (1, 0)], ids=str)
def test_the_positive_class_is_named_and_not_guessed(metric, labels):
    y_true, expected = np.array(labels)[Y], gm.best_threshold(metric, Y, RISKS)
    for options in ({"pos_label": labels[1]}, {"classes": labels}):
        assert_agrees(tuple(gm.best_threshold(metric, y_true, RISKS, **options)), tuple(expected))
        options |= {"predictions": "probabilities", "threshold": expected.threshold}
        assert_agrees(gm.evaluate({"m": metric}, y_true, RISKS, **options), {"m": expected.value})
    if isinstance(labels[0], str):
        with pytest.raises(ValueError, match=r"pos_label=.*classes="):
            gm.best_threshold(metric, y_true, RISKS)


def test_labels_masks_and_the_metrics_own_options():
    expected, words = gm.best_threshold("f1", Y, LOGITS), np.array(["ham", "spam"])
    assert gm.f1_score(Y, expected.threshold < LOGITS) == expected.value
    assert gm.best_threshold("f1", 2 * Y - 1, LOGITS) == expected
    assert gm.best_threshold("f1", words[Y], LOGITS, pos_label="spam") == expected
    assert (
        gm.best_threshold(partial(gm.f1_score, pos_label="ham"), words[1 - Y], LOGITS) == expected
    )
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
        ("f1", Y + 1, RISKS, {"pos_label": 3}, "y_true has the labels"),
        ("f1", Y + 1, RISKS, {}, "as pos_label="),
        ("f1", Y, LOGITS, {"predictions": "probabilities"}, "not a probability"),
        (gm.from_counts(lambda tp, fp, fn, tn: tp + fp), np.arange(60) % 2, RISKS, {}, "both"),
        ("f1", [], [], {}, "No sample counts"),
    ],
)
def test_refusals(metric, y_true, scores, options, message):
    with pytest.raises(ValueError, match=message):
        gm.best_threshold(metric, y_true, scores, **options)


def test_bounds_give_the_best_of_the_thresholds_that_meet_them(backend):
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.3
    scores = (rng.normal(size=300) + 2 * y).round(1)
    bounds = {"at_least": {"precision": 0.9}, "at_most": {"alert_rate": 0.15}}
    found = gm.best_threshold("recall", backend.array(y), backend.array(scores), **bounds)
    allowed = [
        y[passed].sum() / y.sum()
        for passed in (scores >= cut for cut in np.unique(scores))
        if y[passed].mean() >= 0.9 and passed.mean() <= 0.15
    ]
    assert found.value == pytest.approx(max(allowed))
    assert gm.recall_score(y, scores > found.threshold) == found.value
    assert gm.selection_rate(y, scores > found.threshold) <= 0.15
    with pytest.raises(
        ValueError, match=r"No threshold has alert_rate <= 0.01 and recall_score >= 0.9"
    ):
        gm.best_threshold("f1", y, scores, at_least={"recall": 0.9}, at_most={"alert_rate": 0.01})
    with pytest.raises(ValueError, match="at_least"):
        gm.best_threshold("f1", y, scores, at_least=0.9)


def test_each_label_gets_its_own_threshold(backend):
    rng = np.random.default_rng(0)
    y = rng.random((200, 3)) < [0.1, 0.3, 0.6]
    logits, options = rng.normal(size=(200, 3)) + 2 * y - [3, 1, 0], {"predictions": "logits"}
    found = gm.best_threshold("f1_macro", backend.array(y), backend.array(logits), **options)
    each = [gm.best_threshold("f1", y[:, at], logits[:, at], **options) for at in range(3)]
    assert np.column_stack(found).tolist() == list(map(list, each))
    scored = gm.evaluate("f1_macro", y, logits, threshold=found.threshold, **options)
    assert scored["f1_macro"] == pytest.approx(found.value.mean())
    with pytest.raises(ValueError, match="ties the labels together"):
        gm.best_threshold("f1_micro", y, logits)
    with pytest.raises(ValueError, match="For label 1: A threshold parts two classes"):
        gm.best_threshold("f1", y & [True, False, True], logits)
