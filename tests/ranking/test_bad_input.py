"""Refusals and undefined values, which are the same on every back end."""

import numpy as np
import pytest

import gpumetrics
from gpumetrics import (
    UndefinedMetricWarning,
    auc,
    average_precision_score,
    det_curve,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from tests.agreement import assert_agrees

SCORES = [0.1, 0.5, 0.9]
THREE = np.eye(3) * 0.7 + 0.1
OVR = {"multi_class": "ovr"}


@pytest.mark.parametrize(
    ("metric", "y", "scores", "options", "message"),
    [
        (roc_auc_score, [0, 1, 1], [0.1, np.nan, 0.9], {}, "y_score contains NaN"),
        (roc_curve, [2, 1, 1], [0.1, np.inf, 0.9], {"pos_label": 2}, "y_score contains NaN"),
        (roc_auc_score, [0, np.nan, 1], SCORES, {}, "y_true contains NaN"),
        (roc_auc_score, [0, 0.5, 1], SCORES, {}, "y_true .* fractions"),
        (roc_auc_score, [0, 1, 1], ["a", "b", "c"], {}, "y_score must hold numbers"),
        (roc_auc_score, [0, 1, 1], SCORES, {"sample_weight": [1, np.inf, 1]}, "sample_weight"),
        (roc_auc_score, [0, 1, 2], SCORES, {}, "y_true has 3 labels"),
        (roc_auc_score, [0, 1, 1], THREE[:, :2], {}, r"y_score\[:, 1\]"),
        (roc_auc_score, [0, 1, 2], THREE, {}, "Choose multi_class"),
        (roc_auc_score, [0, 1, 2], THREE * 2, OVR, "must be probabilities"),
        (roc_auc_score, [0, 1, 1], THREE, OVR, "2 classes but y_score has 3"),
        (roc_auc_score, [0, 1, 3], THREE, {**OVR, "labels": [0, 1, 2]}, "one of the classes"),
        (roc_auc_score, [0, 1, 2], THREE, {**OVR, "labels": [2, 1, 0]}, "labels must be sorted"),
        (roc_auc_score, [0, 1, 2], THREE, {**OVR, "labels": [0, 1]}, "labels has 2 entries"),
        (roc_auc_score, [0, 1, 2], THREE, {**OVR, "max_fpr": 0.5}, "max_fpr"),
        (roc_auc_score, [0, 1, 2], THREE, {**OVR, "average": "samples"}, "average="),
        (roc_auc_score, [0, 1, 2], THREE, {"multi_class": "ovo", "sample_weight": SCORES}, "ovo"),
        (roc_auc_score, [0, 1, 1], SCORES, {"max_fpr": 0}, "max_fpr must be"),
        (average_precision_score, [0, 2, 2], SCORES, {}, "pos_label is 1"),
        (average_precision_score, np.eye(3), THREE, {"pos_label": 0}, "Leave pos_label"),
        (roc_curve, [1, 2, 2], SCORES, {}, "Pass pos_label"),
        (roc_curve, np.eye(3), THREE, {}, "a curve takes one score"),
        (det_curve, [1, 1, 1], SCORES, {}, "only one class"),
        (auc, [0, 2, 1], SCORES, {}, "x both rises and falls"),
        (auc, [0], [1], {}, "at least 2"),
        (gpumetrics.metric_at_thresholds, [0, 1], [0, np.nan], {"metric_func": max}, "y_score"),
    ],
)
def test_refusal(backend, metric, y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        metric(backend.array(y), backend.array(scores), **options)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_rounded_probabilities_are_taken(backend, dtype):
    assert roc_auc_score(backend.array([0, 1, 2]), backend.array(THREE, dtype), **OVR) == 1


@pytest.mark.parametrize("label", [0, 1, 7])
def test_auc_of_one_class(backend, label):
    with pytest.warns(UndefinedMetricWarning, match="only one class"):
        assert np.isnan(roc_auc_score(backend.array([label] * 3), backend.array(SCORES)))


def test_no_positives(backend):
    data = backend.array([0, 0, 0]), backend.array(SCORES)
    with pytest.warns(UserWarning, match="no positives"):
        assert average_precision_score(*data) == 0
    with pytest.warns(UserWarning, match="no positives"):
        assert_agrees(precision_recall_curve(*data)[1], np.array([1.0, 1, 1, 0]))
    with pytest.warns(UndefinedMetricWarning, match="no positive samples"):
        assert_agrees(roc_curve(*data)[1], np.full(3, np.nan))


def test_a_listed_class_that_does_not_occur(backend):
    data, labels = (backend.array([0, 1, 1]), backend.array(THREE)), [0, 1, 2]
    with pytest.warns(UndefinedMetricWarning):
        values = roc_auc_score(*data, **OVR, labels=labels, average=None)
    assert_agrees(values, np.array([1, 0.75, np.nan]))
    assert roc_auc_score(*data, multi_class="ovo", labels=labels) == 0.875


def test_rows_with_one_side(backend):
    y, scores = backend.array([[0, 1], [0, 0], [1, 1]]), backend.array(THREE[:, :2])
    with pytest.warns(UserWarning, match="no positives"):
        assert average_precision_score(y, scores, average="samples") == 0.5
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(roc_auc_score(y, scores, average="samples"))
    assert roc_auc_score(y, scores, average="samples", sample_weight=[1, 0, 0]) == 0
