"""Lists of ids, one id per query, and weights give what the matrix that they stand for gives."""

from importlib import import_module

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics import retrieval
from tests.agreement import assert_agrees
from tests.backends import column

METRICS = ["ndcg@3", "precision@4", "recall@2", "hit_rate@1", "mrr", "map", "map@r", "r_precision"]
RELEVANT = [[3, 7], [1], [], [2, 9, 4], [5]]
RANKED = [[7, 1, 3, 0], [0, 2], [4], [9, 2, 8, 6, 4], []]
on_back_ends = pytest.mark.parametrize(
    "backend", [column(name) for name in ("numpy", "torch-native", "cupy")], indirect=True
)


def of_matrix(metrics=METRICS, **options):
    gains, scores = np.zeros((5, 10)), np.full((5, 10), -np.inf)
    for query, (relevant, ranked) in enumerate(zip(RELEVANT, RANKED, strict=True)):
        gains[query, relevant], scores[query, ranked] = 1, -np.arange(len(ranked))
    return gm.evaluate(metrics, gains, scores, **options)


def padded(lists):
    return np.array([[*row, *[-1] * (5 - len(row))] for row in lists])


def as_words(lists):
    return [[f"doc {item}" for item in row] for row in lists]


@pytest.mark.parametrize(
    "form",
    [
        list,
        as_words,
        padded,
        lambda rows: import_module("pandas").Series(rows),
        lambda rows: import_module("polars").Series(rows),
        lambda rows: import_module("pyarrow").array(rows),
        lambda rows: [np.array(r, int) for r in rows],
    ],
)
def test_lists_as_users_hold_them(form):
    assert_agrees(
        gm.evaluate(METRICS, form(RELEVANT), form(RANKED), predictions="ids"), of_matrix()
    )


@on_back_ends
def test_a_stream_of_lists_of_any_width(backend):
    accumulator, weights = gm.Accumulator(METRICS, predictions="ids"), np.arange(1.0, 6)
    for rows, width in ((slice(3), 4), (slice(3, 5), 5), (slice(0), 2)):
        ranked = backend.array(padded(RANKED)[rows, :width])
        accumulator.update(RELEVANT[rows], ranked, sample_weight=weights[rows])
    assert_agrees(accumulator.compute(), of_matrix(sample_weight=weights))


def test_functions_groups_and_intervals_take_ids():
    sets, ids = list(map(set, RELEVANT)), {"predictions": "ids"}
    assert retrieval.ndcg(sets, RANKED, k=3, **ids) == pytest.approx(of_matrix()["ndcg@3"])
    groups = gm.evaluate_groups("mrr", RELEVANT, RANKED, list("abbab"), **ids)
    assert (groups["a"], groups["b"]) == ({"mrr": 1}, {"mrr": 0})
    interval = gm.confidence_interval("mrr", RELEVANT * 40, RANKED * 40, random_state=0, **ids)
    assert interval.low < interval.estimate == pytest.approx(0.4)


def test_a_repeated_id_is_a_hit_once_and_still_takes_a_place():
    results = gm.evaluate(
        ["precision@3", "recall@3"], [[1, 2, 2]], [[1, 1, 1, 2]], predictions="ids"
    )
    assert results == pytest.approx({"precision@3": 1 / 3, "recall@3": 1 / 2})


def test_one_relevant_id_against_lists():
    assert retrieval.reciprocal_rank([4, 9], [[1, 4], [9, 1]], predictions="ids") == 0.75


@pytest.mark.parametrize(
    ("metric", "relevant", "ranked", "message"),
    [
        ("mrr", [[1]], [[0.9, 0.1]], "y_pred needs a list of integers"),
        ("mrr", [[1], [2]], [[1]], "2 queries"),
        ("mrr", [["a"]], [[1]], "ids of y_pred are numbers"),
        ("mrr", [[1], [2]], (np.ones((2, 3)), np.ones((2, 3), int)), "more than two axes"),
        ("mrr", [[1]], [{1, 2}], "no order"),
        ("mrr", [[1], None], [[1], [2]], "y_true has rows that are missing"),
        ("accuracy", [[1]], [[1]], "lists of ids"),
        ("query_auc", [[1]], [[1]], "lists of ids"),
    ],
)
def test_what_is_no_list_of_ids_is_refused(metric, relevant, ranked, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gm.evaluate(metric, relevant, ranked, predictions="ids")


@on_back_ends
def test_one_id_per_query_beside_metrics_of_classes(backend):
    rng = np.random.default_rng(0)
    items, scores = rng.integers(9, size=(6, 4)), rng.normal(size=(6, 4, 9))
    items[:, 0] = -100
    options = {"predictions": "logits", "ignore_index": -100}
    results = gm.evaluate([*METRICS, "accuracy"], *map(backend.array, (items, scores)), **options)
    assert results.pop("accuracy") == pytest.approx(results["hit_rate@1"])
    assert_agrees(results, gm.evaluate(METRICS, np.eye(9)[items[items >= 0]], scores[items >= 0]))


def test_an_id_must_name_an_item():
    assert retrieval.hit_rate([2, 0], [[0, 1, 2], [0, 1, 2]], k=1) == 0.5
    with pytest.raises(ValueError, match="one of the 3 items"):
        retrieval.hit_rate([3], [[0, 1, 2]], k=1)


@on_back_ends
def test_weights_of_rows_give_the_impression_weighted_gauc(backend):
    rng = np.random.default_rng(0)
    users, clicks, scores = rng.geometric(0.2, 300), rng.random(300) < 0.4, rng.random(300)
    own = [users == each for each in np.unique(users) if len(set(clicks[users == each])) == 2]
    aucs = [gm.roc_auc_score(clicks[rows], scores[rows]) for rows in own]
    accumulator = gm.Accumulator("query_auc")
    for rows in (slice(100), slice(100, None)):
        y, p, query, ones = (backend.array(a[rows]) for a in (clicks, scores, users, np.ones(300)))
        accumulator.update(y, p, query=query, sample_weight=ones)
    assert_agrees(
        accumulator.compute()["query_auc"], float(np.average(aucs, weights=np.sum(own, 1)))
    )


@pytest.mark.parametrize("query", [None, [0, 0]])
def test_a_negative_weight_is_refused(query):
    y, p = ([0, 1], [0.1, 0.2]) if query else (np.eye(2), np.eye(2))
    with pytest.raises(ValueError, match="sample_weight contains a negative"):
        retrieval.ndcg(y, p, query=query, sample_weight=[2, -1])
