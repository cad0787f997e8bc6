"""Options that would size a huge allocation are refused before it, or never size one."""

from functools import partial

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.backends import column
from tests.memory import at_most

Y, P = np.arange(200) % 2, np.arange(200) % 3 % 2
MANY, WIDE = np.arange(70_000), np.zeros((2, 70_000), np.float32)
REFUSED = {
    "num_classes": lambda: gm.Accumulator("confusion_matrix", num_classes=2 * 10**8),
    "contingency": lambda: gm.evaluate("contingency_matrix", Y, P, num_classes=2 * 10**8),
    "groups": lambda: gm.evaluate_groups("confusion_matrix", Y, P, Y, num_classes=2 * 10**8),
    "columns": lambda: gm.Accumulator("confusion_matrix", predictions="logits").update(Y[:2], WIDE),
    "labels": lambda: gm.Accumulator(partial(gm.confusion_matrix, labels=MANY)),
    "each class of each group": lambda: gm.evaluate_groups(
        partial(gm.recall_score, average=None), MANY, MANY, MANY
    ),
    "interval": lambda: gm.confidence_interval("mcc", Y, P, n_resamples=10**9),
    "compare": lambda: gm.compare("mse", Y, P, Y, n_resamples=10**9),
    "stability": lambda: gm.cluster_stability(Y[:, None], np.ravel, n_resamples=10**9),
    "bins of groups": lambda: gm.evaluate_groups(
        partial(gm.calibration_error, n_bins=10**6), MANY % 2, MANY % 2, MANY % 600
    ),
    "bins of resamples": lambda: gm.confidence_interval(
        partial(gm.calibration_error, n_bins=10**5), Y, P / 2
    ),
    "a scale of resamples": lambda: gm.confidence_interval(
        partial(gm.cohen_kappa_score, weights="linear"), Y, P, num_classes=10**5
    ),
}


@pytest.mark.parametrize("backend", ["numpy"], indirect=True)
@pytest.mark.parametrize("name", REFUSED)
def test_is_refused_at_once(name, backend):
    with at_most(megabytes=40), pytest.raises(ValueError, match="over the limit"):
        REFUSED[name]()


def test_a_limit_holds_only_where_the_option_is_used():
    assert gm.confidence_interval("accuracy", Y, P, n_resamples=10**9).method == "wilson"
    few = partial(gm.confusion_matrix, labels=[0, 1])
    assert_agrees(gm.evaluate({"few": few}, Y, P, num_classes=70_000), {"few": few(Y, P)})


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("backend", [column("numpy"), column("cupy")], indirect=True)
def test_a_cutoff_sizes_nothing(backend):
    gains, scores = backend.array([[1, 0, 2]] * 3), backend.array([[0.3, 0.2, 0.1]] * 3)
    flat = {"query": backend.array([0, 0, 1])}
    for k in (3, 10**12):  # an array of that length could not be had
        values = [
            gm.ndcg_score(gains, scores, k=k),
            gm.retrieval.ndcg(gains, scores, k=k),
            gm.retrieval.recall(gains[0], scores[0], k=k, **flat),
            gm.top_k_accuracy_score(gains[0], scores, k=k),
        ]
        ndcg = 2 / (2 + 1 / np.log2(3))
        assert values == pytest.approx([ndcg, ndcg, 1, 1], rel=1e-9)
