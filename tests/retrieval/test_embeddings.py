"""Embeddings score as the matrix of their exact distances does."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

import gpumetrics as gm
from gpumetrics import embeddings
from gpumetrics._geometry import galleries
from tests.agreement import assert_agrees
from tests.backends import column
from tests.memory import at_most

METRICS = [
    "precision@1",
    "recall@3",
    "hit_rate@2",
    "ndcg@5",
    "mrr@4",
    "map@6",
    "r_precision",
    "map@r",
]
DISTANCES = ["cosine", "euclidean", "dot"]


def classes(n, k, features=8, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n)
    return rng.normal(size=(k, features))[labels] + 0.7 * rng.normal(size=(n, features)), labels


def of_matrix(metrics, X, labels, gallery=None, gallery_labels=None, metric="cosine"):
    is_own = gallery is None
    points, known = (X, labels) if is_own else (gallery, gallery_labels)
    scores = X @ points.T if metric == "dot" else -np.nan_to_num(cdist(X, points, metric), nan=1)
    scores = scores.round(12) if metric == "cosine" else scores
    mask = ~np.eye(len(X), dtype=bool) if is_own else None
    return gm.evaluate(metrics, labels[:, None] == known, scores, mask=mask, empty="skip")


@pytest.fixture(params=["float32 products", "float64 products"])
def _products(request, monkeypatch):
    monkeypatch.setattr(galleries, "_DIRECT_COST", 1 if "32" in request.param else 10**6)


@pytest.mark.usefixtures("_products")
@pytest.mark.parametrize("metric", DISTANCES)
@pytest.mark.parametrize(
    "backend", [column(name) for name in ("numpy", "torch-native", "strict", "cupy")], indirect=True
)
def test_each_row_ranks_the_others(backend, metric):
    X, labels = classes(70, 25)
    X[10:20], X[20:23] = X[:10], 0
    results = embeddings.evaluate(METRICS, *map(backend.array, (X, labels)), metric=metric)
    assert_agrees(results, of_matrix(METRICS, X, labels, metric=metric))


@pytest.mark.usefixtures("_products")
@pytest.mark.parametrize("metric", DISTANCES)
@pytest.mark.parametrize("kind", ["binary", "offset", "far clusters", "collapsed", "tiny", "huge"])
def test_ties_and_extreme_values(kind, metric):
    X, labels = classes(1300, 300, 12)
    X, factor = {
        "binary": (1.0 * (X > 0), 1),
        "offset": (np.round(X * 64) + 1e5, 1),
        "far clusters": (np.round(X * 64) + 1e5 * (labels % 2)[:, None], 1),
        "collapsed": (np.ones_like(X), 1),
        "tiny": (X, 2.0**-900),
        "huge": (X, 2.0**900),
    }[kind]
    if metric == "cosine" and kind in ("offset", "far clusters"):  # 1 less a cosine would cancel
        unit = X / np.linalg.norm(X, axis=1, keepdims=True)
        expected = of_matrix(METRICS, unit, labels, metric="euclidean")
    else:
        expected = of_matrix(METRICS, X, labels, metric=metric)
    assert_agrees(embeddings.evaluate(METRICS, X * factor, labels, metric=metric), expected)


def test_a_gallery_by_labels_or_by_lists():
    X, labels = classes(300, 90)
    queries, gallery, own, theirs = X[:100], X[100:], labels[:100], labels[100:]
    metrics = [*METRICS, "map", "query_auc", "precision@500"]
    expected = of_matrix(metrics, queries, own, gallery, theirs)
    named = {"labels": own.astype(str), "gallery_labels": theirs.astype(str)}
    assert_agrees(embeddings.evaluate(metrics, queries, gallery=gallery, **named), expected)
    lists = [np.flatnonzero(theirs == label).tolist() * 2 for label in own]
    for relevant in (lists, np.array([[*row, *[-1] * (20 - len(row))] for row in lists])):
        assert_agrees(
            embeddings.evaluate(metrics, queries, gallery=gallery, relevant=relevant), expected
        )
    with_itself = [np.flatnonzero(labels == label) for label in labels]
    assert_agrees(
        embeddings.evaluate(metrics, X, relevant=with_itself), of_matrix(metrics, X, labels)
    )


def test_equals_pytorch_metric_learning():
    import torch
    from pytorch_metric_learning.distances import CosineSimilarity
    from pytorch_metric_learning.utils.accuracy_calculator import AccuracyCalculator
    from pytorch_metric_learning.utils.inference import CustomKNN

    X, labels = classes(400, 150)
    names = {"precision_at_1": "precision@1", "r_precision": "r_precision"}
    names["mean_average_precision_at_r"] = "map@r"
    calculator = AccuracyCalculator(include=tuple(names), knn_func=CustomKNN(CosineSimilarity()))
    expected = calculator.get_accuracy(torch.tensor(X), torch.tensor(labels))
    assert embeddings.evaluate(names, X, labels) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("backend", [column("numpy"), column("cupy")], indirect=True)
def test_a_vote_equals_scikit_learns_where_it_cannot_tie(backend):
    X, labels = classes(120, 2, features=2)
    expected = KNeighborsClassifier(5).fit(X[40:], labels[40:]).score(X[:40], labels[:40])
    X, labels = backend.array(X), backend.array(labels)
    gallery = {"gallery": X[40:], "gallery_labels": labels[40:], "metric": "euclidean"}
    results = embeddings.evaluate("knn_accuracy@5", X[:40], labels[:40], **gallery)
    assert results == {"knn_accuracy@5": pytest.approx(expected)}


@pytest.mark.parametrize("label", "ab")
def test_a_tied_vote_favours_no_label(label):
    gallery = {"gallery": [[1], [-1], [9]], "gallery_labels": list("abc"), "metric": "euclidean"}
    results = embeddings.evaluate(
        [f"knn_accuracy@{k}" for k in (1, 2, 5)], [[0]], [label], **gallery
    )
    assert list(results.values()) == pytest.approx([1 / 2, 1 / 2, 1 / 3])


def test_good_embeddings_beat_spoiled_and_collapsed_ones():
    X, labels = (each[:400] for each in load_digits(return_X_y=True))
    partly = np.concatenate([X[:200], np.random.default_rng(0).permutation(X[200:])])
    good, worse, worst = (
        embeddings.evaluate([*METRICS, "knn_accuracy@3"], each, labels)
        for each in (X, partly, np.ones_like(X))
    )
    assert all(good[key] > worse[key] > worst[key] for key in good)
    assert_agrees(embeddings.evaluate(list(good), X.astype(np.float16), 9 - labels), good)


def test_memory_grows_neither_with_the_pairs_nor_with_the_classes(monkeypatch, capsys):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    X, labels = classes(4000, 3)
    with at_most(megabytes=40):  # a float64 for each relevant pair would take 43
        results = embeddings.evaluate("map@r", X, labels, progress=True)
    assert results["map@r"] > 0.5
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gallery": np.ones((4, 3)), "gallery_labels": [0] * 4}, "gallery has 3 columns"),
        ({"gallery": np.full((1, 2), np.nan), "gallery_labels": [0]}, "gallery contains NaN"),
        ({"gallery": np.ones((4, 2)), "gallery_labels": [0]}, "gallery_labels has shape"),
        ({"gallery": np.ones((1, 2)), "gallery_labels": ["0"]}, "another type"),
        ({"gallery": np.ones((4, 2))}, "gallery_labels"),
        ({"labels": None}, "either labels or relevant"),
        ({"labels": None, "relevant": [[1], [3], []]}, "relevant must list rows"),
        ({"labels": None, "relevant": [[1]]}, "relevant has 1 rows"),
        ({"labels": None, "relevant": np.eye(3, dtype=int)}, "0/1 matrix"),
        ({"labels": [0, 1, 2]}, "No query has a relevant row"),
        ({"metrics": "accuracy"}, "no metric of a ranking"),
        ({"metrics": "knn_accuracy"}, "number of neighbours"),
        ({"metric": "manhattan"}, "metric must be"),
    ],
)
def test_bad_input_names_its_argument(changes, message):
    with pytest.raises(ValueError, match=message):
        embeddings.evaluate(**{"metrics": "mrr", "X": np.eye(3, 2), "labels": [0, 0, 1]} | changes)
