"""Class scores take memory of their own order, however many columns they have."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics as sk
from scipy.special import softmax

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.memory import at_most

RNG = np.random.default_rng(0)
LABELS = np.array([0, 0, 0, 7, 7, 50_256])
SCORES = softmax(RNG.normal(size=(6, 50_257)), axis=1)  # 2.4 MB

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def pairwise_auc(labels, scores, average):
    pairs = [(a, b) for a in np.unique(labels) for b in np.unique(labels) if a != b]
    rows = [np.isin(labels, pair) for pair in pairs]
    areas = [
        sk.roc_auc_score(labels[kept] == own, scores[kept, own])
        for (own, _), kept in zip(pairs, rows, strict=True)
    ]
    return np.average(areas, weights=np.sum(rows, axis=1) if average == "weighted" else None)


@pytest.mark.parametrize("average", ["macro", "weighted"])
@pytest.mark.parametrize("backend", [column("numpy")], indirect=True)
def test_one_against_one(backend, average):
    auc = partial(gm.roc_auc_score, multi_class="ovo", average=average)
    with at_most(megabytes=100):
        found = gm.evaluate({"auc": auc}, LABELS, SCORES, predictions="probabilities")
    assert_agrees(found["auc"], pairwise_auc(LABELS, SCORES, average))


@pytest.mark.parametrize("backend", [column("numpy")], indirect=True)
def test_other_metrics(backend):
    metrics = ["roc_auc_ovr", "average_precision", "d2_log_loss_score", "ece", "top_5_accuracy"]
    with at_most(megabytes=100):
        found = gm.evaluate([*metrics, "log_loss"], LABELS, SCORES, predictions="probabilities")
    assert_agrees(found["log_loss"], -np.log(SCORES[np.arange(6), LABELS]).mean())


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_one_against_one_by_group_and_by_chunk(backend, average):
    labels, groups = RNG.choice(5, 90, p=[0.5, 0.3, 0, 0.1, 0.1]), np.arange(90) % 3
    scores, kept = RNG.multinomial(8, [0.2] * 5, 90) / 8, RNG.random(90) < 0.8
    auc = {"auc": partial(gm.roc_auc_score, multi_class="ovo", average=average)}
    options = {"predictions": "probabilities", "mask": kept}
    by_group = gm.evaluate_groups(auc, labels, backend.array(scores), groups, **options)
    for group, found in by_group.items():
        rows = kept & (groups == group)
        assert_agrees(found["auc"], pairwise_auc(labels[rows], scores[rows], average))
    if backend.name == "numpy":
        import dask.array as da

        found = gm.evaluate(auc, labels, da.from_array(scores, (25, 5)), **options)
        assert_agrees(found["auc"], pairwise_auc(labels[kept], scores[kept], average))


def test_a_perfect_ranking_gives_exactly_one(backend):
    labels = np.repeat([0, 1, 2], [7, 49, 11])
    assert gm.roc_auc_score(labels, backend.array(np.eye(3)[labels]), multi_class="ovo") == 1
