"""Renaming the labels changes nothing, once the call says which one is positive."""

import functools
import pickle

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.distributed.chunking import chunked

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

_RNG = np.random.default_rng(0)
IS_FRAUD = np.r_[[1] * 4, [0] * 4, _RNG.random(112) < 0.3].astype(int)
RISK = 1 / (1 + np.exp(1 - 2 * IS_FRAUD - _RNG.normal(size=120)))
WORDS = np.array(["legit", "fraud"])[IS_FRAUD]
PAIRS = [("legit", "fraud"), ("ham", "spam"), (1, 0), (-1, 1), (2, 1), (True, False)]
OF_SCORES = ["roc_auc", "average_precision", "log_loss", "brier_score", "ece", "eer"]
OF_LABELS = ["f1", "precision", "specificity", "mcc", "f1_macro", "positive_likelihood_ratio"]
AS_PROBABILITIES = {"predictions": "probabilities"}
READINGS = [
    pytest.param(OF_SCORES, {}, id="scores"),
    pytest.param([*OF_SCORES, *OF_LABELS], AS_PROBABILITIES, id="probabilities"),
    pytest.param(["roc_auc"], {"exact": False}, id="histogram"),
]


@pytest.mark.parametrize("pair", PAIRS, ids=str)
@pytest.mark.parametrize(("metrics", "options"), READINGS)
def test_pos_label_and_classes_serve_every_metric(backend, metrics, options, pair):
    expected = gm.evaluate(metrics, IS_FRAUD, RISK, **options)
    data = backend.array(np.array(pair)[IS_FRAUD]), backend.array(RISK)
    assert_agrees(gm.evaluate(metrics, *data, pos_label=pair[1], **options), expected)
    assert_agrees(gm.evaluate(metrics, *data, classes=pair, **options), expected)


@pytest.mark.parametrize("pair", PAIRS, ids=str)
def test_pos_label_serves_predicted_labels(pair):
    guesses, names = (RISK > 0.5).astype(int), np.array(pair)
    results = gm.evaluate(OF_LABELS, names[IS_FRAUD], names[guesses], pos_label=pair[1])
    assert_agrees(results, gm.evaluate(OF_LABELS, IS_FRAUD, guesses))


@pytest.mark.parametrize("through", ["updates", "checkpoint", "pickle", "merge", "merge into"])
@pytest.mark.parametrize("first", [slice(4), slice(4, 8)], ids=["positives", "negatives"])
@pytest.mark.parametrize(("metrics", "options"), READINGS)
def test_a_stream_may_start_with_one_class(metrics, options, first, through):
    new = functools.partial(gm.Accumulator, metrics, pos_label="fraud", **options)
    early, later, rest = new(), new(), np.delete(np.arange(120), first)
    early.update(WORDS[first], RISK[first])
    if through == "checkpoint":
        later.load_state_dict(early.state_dict())
    elif through in ("updates", "pickle"):
        later = pickle.loads(pickle.dumps(early)) if through == "pickle" else early
    for rows in np.array_split(rest, 29):
        later.update(WORDS[rows], RISK[rows])
    if through.startswith("merge"):
        later = later.merge(early) if through == "merge" else early.merge(later)
    assert_agrees(later.compute(), gm.evaluate(metrics, IS_FRAUD, RISK, **options))


def test_results_per_class_name_the_negative_label():
    metrics = functools.partial(gm.classification_report, output_dict=True)
    accumulator = gm.Accumulator(metrics, pos_label="fraud", **AS_PROBABILITIES)
    for rows in (slice(4), slice(4, None)):
        accumulator.update(WORDS[rows], RISK[rows])
    assert list(accumulator.compute()["classification_report"])[:2] == ["legit", "fraud"]


CALLS = {
    "evaluate": lambda metric, y, **options: gm.evaluate(metric, y, RISK, **options)[metric],
    "dask": lambda metric, y, **options: gm.evaluate(
        metric, chunked(y, sizes=[4] * 30), chunked(RISK, sizes=[4] * 30), **options
    )[metric],
    "groups": lambda metric, y, **options: gm.evaluate_groups(
        metric, y, RISK, np.arange(120) % 2, **options
    )[1][metric],
    "interval": lambda metric, y, **options: (
        gm.confidence_interval(metric, y, RISK, n_resamples=50, random_state=0, **options).low
    ),
    "compare": lambda metric, y, **options: (
        gm.compare(metric, y, RISK, RISK[::-1], n_resamples=50, random_state=0, **options).low
    ),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("metric", "options"),
    [("roc_auc", {}), ("log_loss", {}), ("ece", {}), ("mcc", AS_PROBABILITIES)],
)
def test_every_call_refuses_to_guess_and_is_right_when_told(call, metric, options):
    with pytest.raises(ValueError, match="pos_label="):
        CALLS[call](metric, WORDS, **options)
    told = CALLS[call](metric, WORDS, pos_label="fraud", **options)
    assert_agrees(told, CALLS[call](metric, IS_FRAUD, **options))


def test_a_metric_keeps_its_own_pos_label():
    guesses = np.where(RISK > 0.5, "fraud", "legit")
    metrics = {"call's": "recall", "own": functools.partial(gm.recall_score, pos_label="legit")}
    results = gm.evaluate(metrics, WORDS, guesses, pos_label="fraud")
    assert list(results.values()) == gm.recall_score(WORDS, guesses, average=None).tolist()


def test_a_third_label_is_refused_and_loses_nothing():
    with pytest.raises(ValueError, match="pos_label is 'Fraud', but y_true has"):
        gm.evaluate("roc_auc", WORDS, RISK, pos_label="Fraud")
    with pytest.raises(ValueError, match="pos_label is 1, but y_true has"):
        gm.evaluate("log_loss", ["legit"], [0.5], pos_label=1)
    one, other = (gm.Accumulator("log_loss", pos_label="fraud") for _ in range(2))
    one.update(["legit"], [0.5])
    other.update(["unknown"], [0.5])
    with pytest.raises(ValueError, match=r"not one of the classes \['legit', 'fraud'\]"):
        one.update(["unknown"], [0.1])
    with pytest.raises(ValueError, match="negative label 'unknown'"):
        one.merge(other)
    assert_agrees(one.compute(), {"log_loss": np.log(2)})


def test_pos_label_picks_one_of_two_columns():
    columns, metrics = np.stack([RISK, 1 - RISK], axis=1), [*OF_SCORES, *OF_LABELS]
    options = {"classes": ["fraud", "legit"], "pos_label": "fraud", **AS_PROBABILITIES}
    expected = gm.evaluate(metrics, IS_FRAUD, RISK, **AS_PROBABILITIES)
    assert_agrees(gm.evaluate(metrics, WORDS, columns, **options), expected)
    for predictions in ("probabilities", None):
        with pytest.raises(ValueError, match="list the score's own class last"):
            gm.evaluate("log_loss", WORDS, RISK, **options | {"predictions": predictions})


def test_two_labels_of_multilabel_data_imply_no_positive_class():
    y, p = np.stack([IS_FRAUD, IS_FRAUD[::-1]], axis=1), np.stack([RISK, RISK], axis=1)
    options = {"task": "multilabel", **AS_PROBABILITIES}
    named = gm.evaluate("brier_score", y, p, classes=["a", "b"], **options)
    assert named == gm.evaluate("brier_score", y, p, **options)
    with pytest.raises(ValueError, match="task='multilabel' and no pos_label"):
        gm.evaluate("brier_score", y, p, pos_label=0, **options)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc_ovr", "log_loss", "ece"])
def test_words_beside_class_scores_get_the_advice_that_helps(metric):
    with pytest.raises(ValueError, match=r"classes=.*pos_label=") as raised:
        gm.evaluate(metric, ["a", "b", "c"], np.eye(3), **AS_PROBABILITIES)
    assert "Number the" not in str(raised.value)
