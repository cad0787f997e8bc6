"""All that the second release stored opens and computes, also where a default has changed."""

import importlib
import pickle
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.streaming import pickled
from tests.streaming.second_release import CHANGED, read
from tests.streaming.stored import (
    GUESSES,
    LABELS,
    LATER_ROWS,
    LOGITS,
    SCENARIOS,
    STORED_ROWS,
    frozen_in,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOP_ECE = {"ece": partial(gm.calibration_error, kind="top"), "accuracy": "accuracy"}
MEAN_WAPE = partial(gm.weighted_absolute_percentage_error, multioutput="uniform_average")
# The upgrade step under which a scenario gives what it gave: its options, or its metrics.
UPGRADES = {
    "words": {"pos_label": "bee"},
    "words_histogram": {"pos_label": "bee"},
    "two_columns": {"metrics": TOP_ECE},
    "two_columns_threshold": {"threshold": 0.5},
    "empty_queries": {"empty": "skip"},
    "empty_queries_rows": {"empty": "skip"},
    "wape": {"metrics": {"wape": MEAN_WAPE}},
    "one_hot": {"task": "multilabel"},
    "channels": {"task": "binary"},
    "either_axis": {"class_axis": 1},
}
# Their sums hold enough for today's default, so they open with today's value.
RESCORED = ("two_classes", "empty_queries", "empty_queries_rows", "wape")


def changed(name, **options):
    scenario = CHANGED[name]
    metrics = options.pop("metrics", scenario.metrics)
    return scenario._replace(metrics=metrics, options=scenario.options | options)


def opened(name, scenario):
    accumulator = scenario.accumulator()
    accumulator.load_state_dict(read(name)["state"])
    return accumulator


def assert_goes_on(accumulator, scenario):
    assert_agrees(accumulator.compute(), scenario.accumulator(STORED_ROWS).compute())
    scenario.feed(accumulator, LATER_ROWS)
    again = pickle.loads(pickle.dumps(accumulator))
    assert_agrees(again.compute(), scenario.accumulator(slice(None)).compute())


@pytest.mark.parametrize("name", frozen_in("release_2"))
def test_checkpoints_and_pickles_go_on(name):
    assert_goes_on(opened(name, SCENARIOS[name]), SCENARIOS[name])
    assert_goes_on(pickle.loads(read(name)["pickle"]), SCENARIOS[name])


@pytest.mark.parametrize("name", UPGRADES)
def test_after_its_upgrade_step_a_checkpoint_gives_what_it_gave_and_goes_on(name):
    scenario = changed(name, **UPGRADES[name])
    assert_agrees(opened(name, scenario).compute(), read(name)["result"])
    assert_goes_on(opened(name, scenario), scenario)


@pytest.mark.parametrize("name", RESCORED)
def test_sums_that_serve_todays_default_give_its_value(name):
    assert_goes_on(opened(name, CHANGED[name]), CHANGED[name])
    assert_goes_on(pickle.loads(read(name)["pickle"]), CHANGED[name])


@pytest.mark.parametrize("name", [name for name in CHANGED if name not in RESCORED])
def test_other_sums_give_what_they_gave(name):
    stored = read(name)
    assert_agrees(pickle.loads(stored["pickle"]).compute(), stored["result"])
    if option := {"two_columns": "kind='top'", "one_hot": "task='multilabel'"}.get(name):
        with pytest.raises(ValueError, match=option):
            opened(name, CHANGED[name]).compute()
    else:
        assert_agrees(opened(name, CHANGED[name]).compute(), stored["result"])


@pytest.mark.parametrize(
    "name", ["words", "words_histogram", "two_columns", "two_columns_threshold", "one_hot"]
)
def test_a_pickle_takes_its_upgrade_step_itself(name):
    assert_goes_on(pickle.loads(read(name)["pickle"]), changed(name, **UPGRADES[name]))


@pytest.mark.parametrize("name", ["words", "words_histogram", "one_word"])
def test_the_lesser_word_may_have_been_the_positive_one(name):
    scenario = changed(name, pos_label="ant")
    assert_goes_on(opened(name, scenario), scenario)


def test_no_other_configuration_opens_a_checkpoint():
    for name, options in [("one_hot", {"task": "multiclass"}), ("narrow", {"pos_label": 0})]:
        with pytest.raises(ValueError, match="another configuration"):
            opened(name, changed(name, **options))


def test_functions_and_classes_are_todays():
    for (module, name), stored in read("names").items():
        assert stored is getattr(importlib.import_module(module), name)


def test_results_hold_their_fields():
    for data, fields in read("records"):
        record = pickle.loads(data)
        for name, value in fields.items():
            np.testing.assert_equal(
                getattr(record, name) if isinstance(name, str) else record[name], value
            )
        assert repr(record)


def test_scorers_and_own_metrics_score():
    model, scorers = LogisticRegression().fit(LOGITS, LABELS % 2), pickle.loads(read("scorers"))
    own, predicted = pickle.loads(read("own_metrics")), model.predict(LOGITS)
    expected = [each(model, LOGITS, LABELS % 2) for each in pickled.scorers()]
    right = np.sum(predicted == LABELS % 2)
    expected += [right, np.hypot(predicted, LABELS % 2).mean(), right / len(LABELS)]
    assert_agrees([each(model, LOGITS, LABELS % 2) for each in scorers], expected)
    assert_agrees([each(LABELS % 2, predicted) for each in own[:3]], expected[3:])
    assert_agrees(own[3]([[1, 0], [1, 1]], [[1, 0], [0, 0]]), 0.5)


def test_a_compute_metrics_scores():
    scorer = pickle.loads(read("compute_metrics"))
    assert scorer((GUESSES, LABELS)) == gm.evaluate("accuracy", LABELS, GUESSES)


def test_a_lightning_module_goes_on():
    torch = pytest.importorskip("torch")
    metrics = pickle.loads(read("lightning"))
    metrics(torch.tensor(LOGITS), torch.tensor(LABELS))
    expected = gm.evaluate(["accuracy", "log_loss"], LABELS, LOGITS, predictions="logits")
    assert_agrees(metrics.compute(), {f"val_{name}": value for name, value in expected.items()})
