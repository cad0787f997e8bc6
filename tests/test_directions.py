"""Whether greater is better, and which class is positive, for each way to name a metric."""

import pickle
from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics._streaming.requests import read_request
from tests.own_metrics import absolute_error


def errors(tp, fp, fn, tn):
    return fp + fn


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        *((each, True) for each in ("dice", "ndcg@3", "positive_likelihood_ratio", gm.r2_score)),
        *((each, False) for each in ("mae", "negative_likelihood_ratio", partial(gm.log_loss))),
        ("n_samples", None),
        (gm.per_image("miou"), True),
        (gm.per_image(partial(gm.false_negative_rate, average="macro")), False),
        (gm.per_image(gm.from_counts(errors, greater_is_better=False)), False),
        (partial(gm.from_counts(errors, greater_is_better=False), average="macro"), False),
        (gm.from_counts(errors), None),
        (gm.mean_of(absolute_error, greater_is_better=False), False),
        (gm.from_samples(absolute_error, greater_is_better=True), True),
    ],
)
def test_a_request_has_its_direction_also_once_pickled(metric, expected):
    for each in (metric, pickle.loads(pickle.dumps(metric))):
        assert read_request(each).declaration.greater_is_better is expected


def test_a_checkpoint_opens_once_its_metric_has_a_direction():
    before = gm.Accumulator([gm.per_image(gm.from_counts(errors))], task="binary")
    before.update([[0, 1]], [[1, 1]])
    metric = gm.per_image(gm.from_counts(errors, greater_is_better=False))
    after = gm.Accumulator([metric], task="binary")
    after.load_state_dict(before.state_dict())
    assert after.compute() == {"errors_per_image": 1}


@pytest.mark.parametrize("make", [gm.from_counts, gm.mean_of, gm.from_samples])
def test_a_direction_is_true_or_false(make):
    with pytest.raises(ValueError, match="greater_is_better"):
        make(errors, greater_is_better="min")


@pytest.mark.parametrize("labels", [("legit", "fraud"), ("ham", "spam"), (1, 0)], ids=str)
def test_likelihood_ratios_take_the_positive_class_of_the_call(labels):
    y, p = ([labels[code] for code in codes] for codes in ([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 0, 1]))
    metrics = {"both": gm.class_likelihood_ratios, "plus": "positive_likelihood_ratio"}
    for options in ({"pos_label": labels[1]}, {"classes": labels}):
        assert gm.evaluate(metrics, y, p, **options) == {"both": (2, 2 / 3), "plus": 2}


@pytest.mark.parametrize("predictions", [None, "probabilities"])
def test_weighted_kappa_takes_the_order_of_the_classes(predictions):
    classes = np.array(["low", "medium", "unseen", "high"])
    y, p = np.random.default_rng(0).choice([0, 1, 3], size=(2, 30))
    kappa = partial(gm.cohen_kappa_score, weights="quadratic")
    y_pred = np.eye(4)[p] if predictions else classes[p]
    results = gm.evaluate(
        {"k": kappa}, classes[y], y_pred, classes=classes, predictions=predictions
    )
    assert results == {"k": pytest.approx(kappa(y, p, labels=range(4)), rel=1e-12)}
