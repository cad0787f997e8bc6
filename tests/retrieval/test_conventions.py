"""Against trec_eval and torchmetrics under their defaults, with each difference that docs list."""

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics import retrieval
from tests.agreement import assert_agrees
from tests.retrieval.reference import NAMES, trec_eval
from tests.retrieval.test_values import BOTH_FORMS, KERNELS, evaluated, every_measure

IN_TORCHMETRICS = {
    "ndcg": "RetrievalNormalizedDCG",
    "precision": "RetrievalPrecision",
    "recall": "RetrievalRecall",
    "hit_rate": "RetrievalHitRate",
    "reciprocal_rank": "RetrievalMRR",
    "average_precision": "RetrievalMAP",
    "auc": "RetrievalAUROC",
}


def searches(seed):
    """Grades, of which some queries have none, and a fair model's positive scores with no ties."""
    rng = np.random.default_rng(seed)
    grades = rng.integers(1, 4, (30, 12)) * (rng.random((30, 12)) < 0.25)
    grades[:3], grades[3:, 0], grades[3:, 1] = 0, 1, 0
    return grades, 1 / (1 + np.exp(-rng.normal(size=grades.shape) - grades))


def torchmetrics(name, gains, scores, k=None):
    torch, metrics = pytest.importorskip("torch"), pytest.importorskip("torchmetrics.retrieval")
    ids = np.indices(np.shape(gains))[0]
    metric = getattr(metrics, IN_TORCHMETRICS[name])(top_k=k)
    return metric(*(torch.asarray(np.asarray(each)) for each in (scores, gains, ids))).item()


@KERNELS
@BOTH_FORMS
def test_every_default_is_trec_evals(backend, flat):
    grades, scores = searches(0)
    scores[scores < 0.6], scores[5] = -np.inf, -np.inf
    metrics = {key: each for key, each in every_measure(3, 10, None).items() if key[0] != "auc"}
    expected = {(name, k): trec_eval(name, grades, scores, k=k) for name, k in metrics}
    assert_agrees(evaluated(backend, metrics, flat, y_true=grades, y_pred=scores), expected)


def test_trec_eval_breaks_ties_by_name():
    pytrec_eval = pytest.importorskip("pytrec_eval")
    judgements = {"first": {"a": 1, "b": 0}, "last": {"a": 0, "b": 1}}
    run = {query: {"a": 1.0, "b": 1.0} for query in judgements}
    theirs = pytrec_eval.RelevanceEvaluator(judgements, {"recip_rank"}).evaluate(run)
    assert [theirs[query]["recip_rank"] for query in run] == [0.5, 1]
    assert [retrieval.reciprocal_rank([gains], [[1, 1]]) for gains in ([1, 0], [0, 1])] == [
        0.75
    ] * 2


@pytest.mark.parametrize(
    ("name", "k"), [(name, None) for name in NAMES] + [(name, 3) for name in NAMES[:5]]
)
def test_the_default_is_torchmetrics(name, k):
    grades, scores = searches(1)
    gains = grades if name == "ndcg" else grades > 0
    options = {"empty": "zero"} if name == "auc" else {}
    result = getattr(retrieval, name)(gains, scores, k=k, **options)
    assert result == pytest.approx(torchmetrics(name, gains, scores, k), rel=1e-6)  # its float32


@pytest.mark.parametrize(
    ("name", "k", "gains", "scores", "ours", "theirs"),
    [
        ("average_precision", 1, [[1, 0, 1]], [[3.0, 2, 1]], 1 / 2, 1),
        *((name, 1, [[1, 0]], [[-1.0, -2]], 1, 0) for name in ("precision", "recall")),
        *((name, 1, [[1, 0]], [[0.0, -2]], 1, 0) for name in NAMES[4:6]),
        ("hit_rate", 2, [[0, 1]], [[1, -np.inf]], 0, 1),
        ("ndcg", 3, [[0, 0, 1]], [[2, 1, -np.inf]], 0, 1 / 2),
        ("precision", None, [[1, 0]], [[1, -np.inf]], 1, 1 / 2),
        ("ndcg", 1, [[-1, 2]], [[2.0, 1]], 0, -1 / 2),
        ("hit_rate", 1, [[1, 0]], [[1.0, 1]], 1 / 2, 1),
        ("auc", None, [[1, 0], [0, 0], [1, 1]], [[0.9, 0.1]] * 3, 1, 1 / 3),
        ("auc", 2, [[1, 1, 0]], [[0.9, 0.5, 0.1]], 1, 0),
    ],
)
def test_where_torchmetrics_differs(name, k, gains, scores, ours, theirs):
    assert getattr(retrieval, name)(gains, scores, k=k) == ours
    assert torchmetrics(name, gains, scores, k) == pytest.approx(theirs, rel=1e-6)


SPOILERS = {
    "worst order": lambda grades, scores: -grades - scores / 2,
    "nothing retrieved": lambda grades, scores: np.full_like(scores, -np.inf),
    "nothing relevant retrieved": lambda grades, scores: np.where(grades > 0, -np.inf, scores),
    "all tied": lambda grades, scores: np.zeros_like(scores),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("seed", range(3))
def test_spoiling_some_queries_never_improves_a_score(spoiler, seed):
    """The model knows the grades' order, since ties would improve on a query worse than chance."""
    (grades, noise), metrics = searches(seed), every_measure(1, 3, None)
    scores = grades + noise / 2
    spoiled, before = SPOILERS[spoiler](grades, scores), gm.evaluate(metrics, grades, scores)
    first = before
    for some in np.split(np.random.default_rng(seed).permutation(30), 6):
        scores[some] = spoiled[some]
        after = gm.evaluate(metrics, grades, scores)
        assert [key for key in metrics if not after[key] <= before[key] + 1e-12] == []
        before = after
    assert all(after[name, 3] < first[name, 3] for name in NAMES)


def test_top_k_lists_that_lose_their_hits_never_score_better():
    grades, scores = searches(0)
    metrics = {key: each for key, each in every_measure(3, None).items() if key[0] != "auc"}
    before = gm.evaluate(metrics, grades, scores)
    for query in np.argsort((grades * scores).sum(axis=1)):
        grades[query] = 0
        after = gm.evaluate(metrics, grades, scores)
        assert [key for key in metrics if not after[key] <= before[key] + 1e-12] == []
        before = after
    assert set(after.values()) == {0}
