"""A binary model with two outputs scores as the same model with one."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics as sk

import gpumetrics as gm
from tests.agreement import assert_agrees

RNG = np.random.default_rng(0)
TRUE = (RNG.random(400) < 0.1).astype(np.int64)
# Eighths, so that the histogram of exact=False rounds nothing.
LOGITS = np.round(8 * (RNG.normal(size=(400, 2)) + np.eye(2)[TRUE])) / 8
MARGIN = LOGITS[:, 1] - LOGITS[:, 0]


@pytest.mark.parametrize("exact", [True, False])
def test_areas_are_those_of_the_positive_class(backend, exact):
    metrics = {
        "ap": "average_precision",
        "ap of 0": partial(gm.average_precision_score, pos_label=0),
        "ap of each": partial(gm.average_precision_score, average=None),
        "partial auc": partial(gm.roc_auc_score, max_fpr=0.2),
    }
    y, logits = backend.array(TRUE), backend.array(LOGITS)
    found = gm.evaluate(metrics, y, logits, predictions="logits", exact=exact)
    of_one = sk.average_precision_score(TRUE, MARGIN)
    of_zero = sk.average_precision_score(1 - TRUE, -MARGIN)
    assert_agrees(found["ap"], of_one)
    assert_agrees(found["ap of 0"], of_zero)
    assert_agrees(found["ap of each"], np.array([of_zero, of_one]))
    assert_agrees(found["partial auc"], sk.roc_auc_score(TRUE, MARGIN, max_fpr=0.2))


def test_intervals_and_groups_equal_those_of_one_column():
    groups = np.where(TRUE == 0, np.arange(400) % 3, 0)  # two have no positives

    def answers(scores):
        interval = gm.confidence_interval(
            "average_precision", TRUE, scores, predictions="logits", n_resamples=50, random_state=0
        )
        by_group = gm.evaluate_groups(
            "average_precision", TRUE, scores, groups, predictions="logits"
        )
        return [
            interval.low,
            interval.high,
            *(row["average_precision"] for row in by_group.values()),
        ]

    assert np.isnan(answers(LOGITS)[-2:]).all()
    np.testing.assert_allclose(answers(LOGITS), answers(MARGIN), rtol=1e-9)


def test_a_pos_label_that_is_no_class_is_refused():
    metric = partial(gm.average_precision_score, pos_label=2)
    with pytest.raises(ValueError, match="pos_label is 2, but the classes are 0 and 1"):
        gm.evaluate(metric, TRUE, LOGITS, predictions="logits")


def test_a_threshold_is_refused():
    with pytest.raises(ValueError, match="threshold cuts one score per sample"):
        gm.evaluate("recall", [1], [[0.7, 0.3]], predictions="probabilities", threshold=0.1)
