"""The edges of the operating points. Their usual values are in the table of cases."""

import math
from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

METRICS = {
    "recall": partial(gm.recall_at_precision, precision=0.6),
    "precision": partial(gm.precision_at_recall, recall=0.6),
    "tpr": partial(gm.tpr_at_fpr, fpr=0.3),
    "eer": gm.equal_error_rate,
    "ks": gm.ks_statistic,
}


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([1, 2, 3, 4], [1, 1, 1, 0, 1]),
        ([4, 3, 2, 1], [0, 0.5, 0, 1, 1]),
        ([5, 5, 5, 5], [0, 0.5, 0, 0.5, 0]),
    ],
    ids=["perfect", "reversed", "constant"],
)
def test_extreme_rankings(scores, expected):
    assert list(gm.evaluate(METRICS, [0, 0, 1, 1], scores).values()) == expected


@pytest.mark.parametrize("weight", [None, 0.1, 1 / 3, 1e-200, 1e200])
def test_a_bound_that_is_just_met_counts(weight):
    y_true, scores = [0, *[1] * 9, *[0] * 9, 1], -np.arange(20)
    assert_agrees(gm.recall_at_precision(y_true, scores, precision=0.9, sample_weight=weight), 0.9)
    assert_agrees(gm.precision_at_recall(y_true, scores, recall=0.9, sample_weight=weight), 0.9)
    assert_agrees(gm.tpr_at_fpr(y_true, scores, fpr=0.1, sample_weight=weight), 0.9)


@pytest.mark.parametrize("name", METRICS)
def test_undefined_without_positives(name):
    with pytest.warns(gm.UndefinedMetricWarning, match="no positive samples"):
        assert math.isnan(METRICS[name]([0, 0], [1, 2]))


def test_groups_that_are_masked_or_lack_a_side(backend):
    y_true, scores = [0, 1, 1, 0, 1, 1, 0, 1], [0.1, np.nan, 0.7, 0.8, 0.2, 0.3, 0.1, 0.2]
    groups, mask = [0, 0, 0, 0, 1, 1, 2, 2], [True, False, *[True] * 4, False, False]
    data = map(backend.array, (y_true, scores, groups))
    found = gm.evaluate_groups(METRICS, *data, mask=backend.array(mask))
    expected = [[0, 0.5, 0, 0.5, 0.5], [1, 1, *[np.nan] * 3], [np.nan] * 5]
    assert_agrees(
        np.array([list(row.values()) for row in found.values()]), np.array(expected, float)
    )


def test_two_logits_rank_by_their_difference():
    rng = np.random.default_rng(0)
    y_true, logits = rng.integers(2, size=99), rng.normal(size=(99, 2))
    found = gm.evaluate(["eer"], y_true, logits, predictions="logits")
    assert_agrees(found["eer"], gm.equal_error_rate(y_true, logits[:, 1] - logits[:, 0]))


def test_a_percentage_is_no_bound():
    with pytest.raises(ValueError, match=r"precision must be a number in \[0, 1\]"):
        gm.recall_at_precision([0, 1], [1, 2], precision=90)
