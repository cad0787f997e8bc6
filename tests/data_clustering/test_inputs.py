"""Strided and sparse input, the distances that run on the host, and what is refused."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse
import sklearn.metrics

import gpumetrics
from gpumetrics import silhouette_samples, silhouette_score
from gpumetrics._geometry import inputs
from gpumetrics._geometry.distances import host_distances
from tests.agreement import assert_agrees
from tests.data_clustering import reference
from tests.data_clustering.limits import limited

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(300, 2)), RNG.integers(0, 3, 300)
SCORES = [silhouette_score, gpumetrics.calinski_harabasz_score, gpumetrics.davies_bouldin_score]


def test_strided_data_beside_host_labels_is_left_as_it_was(backend):
    wide = np.repeat(X[:60], 2, axis=1)
    placed, names = backend.array(wide), np.array(["x", "y", "z"])[LABELS[:60]]
    for score in SCORES:
        assert_agrees(score(placed[1:, 1::2], names[1:]), score(X[1:60], LABELS[1:60]))
    assert_agrees(placed, wide, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((name, {}) for name in host_distances.OTHERS),
        ("correlation", {}),
        ("correlation", {"w": [1, 2, 3, 4]}),
        ("euclidean", {"squared": True, "n_jobs": 2}),
        ("sqeuclidean", {"w": [1, 5]}),
        ("minkowski", {"p": 3, "w": [1, 5], "ensure_all_finite": True}),
        ("seuclidean", {"V": [1, 5]}),
        ("nan_euclidean", {"missing_values": X[0, 0]}),
    ],
)
def test_named_distances(metric, options):
    data = np.column_stack([X, X[::-1]]) if metric == "correlation" else X
    expected = sklearn.metrics.silhouette_samples(data, LABELS, metric=metric, **options)
    assert_agrees(silhouette_samples(data, LABELS, metric=metric, **options), expected, atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "minkowski", "haversine", "dice"])
def test_an_unknown_keyword_is_named(metric):
    with pytest.raises(TypeError, match=f"^sample_weight is neither .* metric='{metric}'"):
        silhouette_score(X, LABELS, metric=metric, sample_weight=LABELS)


@pytest.mark.parametrize("metric", host_distances.BOOLEAN)
def test_boolean_distances(metric):
    data = np.random.default_rng(0).random((300, 30)) < 0.5
    with pytest.warns(UserWarning, match="compares booleans"):
        result = silhouette_samples(data * 2.5, LABELS, metric=metric)
    assert_agrees(result, sklearn.metrics.silhouette_samples(data, LABELS, metric=metric))


def test_a_callable_is_asked_once_per_pair(backend):
    distance = mock.Mock(side_effect=lambda a, b, factor: factor * np.abs(a - b).sum())
    result = silhouette_samples(backend.array(X[:20]), LABELS[:20], metric=distance, factor=2)
    assert backend.owns(result)
    assert_agrees(result, reference.silhouette_samples(X[:20], LABELS[:20], "manhattan"))
    assert distance.call_count == 20 * 19 / 2


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("dense_elements", [0, 10**6])
def test_sparse_rows(monkeypatch, metric, dense_elements):
    monkeypatch.setattr(inputs, "_DENSE_ELEMENTS", dense_elements)
    rng = np.random.default_rng(0)
    data = rng.normal(size=(300, 200)) * (rng.random((300, 200)) < 0.02)
    data[:50], data[50:55] = data[100:150], 0
    data[:, 0] = 1e3 * (LABELS > 0) if metric == "cosine" else 1e9
    result = silhouette_samples(scipy.sparse.coo_array(data), LABELS, metric=metric)
    assert_agrees(result, reference.silhouette_samples(data, LABELS, metric))


@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine"])
@pytest.mark.parametrize("features", [40, 3000])
def test_sparse_cluster_sums_a_few_clusters_at_a_time(monkeypatch, metric, features):
    monkeypatch.setattr(inputs, "_DENSE_ELEMENTS", 0)
    rng = np.random.default_rng(0)
    data = scipy.sparse.random_array((90, features), density=3 / features, rng=rng).toarray()
    labels = np.append(rng.integers(0, 9, 80), np.arange(20, 30))  # and ten singletons
    for twin in (1, 2):  # two clusters whose sums cancel
        data[labels == twin] = np.outer(1 + 1e-6 * rng.random(sum(labels == twin)), data[-1])
        data[labels == twin, 0] += 1e-5 * rng.random(sum(labels == twin))
    with limited(sums=4000):
        result = silhouette_samples(scipy.sparse.csr_matrix(data), labels, metric=metric)
    assert_agrees(result, reference.silhouette_samples(data, labels, metric))


def test_a_sample_of_a_precomputed_sparse_matrix():
    distances = scipy.sparse.csr_array(reference.distance_matrix(X, "euclidean"))
    options = {"sample_size": 50, "random_state": 1}
    expected = sklearn.metrics.silhouette_score(X, LABELS, **options)
    assert_agrees(silhouette_score(distances, LABELS, metric="precomputed", **options), expected)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        ([[0], [np.nan], [2]], [0, 0, 1], "X contains NaN"),
        ([[0], [1], [-np.inf]], [0, 0, 1], "X contains NaN"),
        ([[0], [1], [2]], [0, np.nan, 1], "labels contains NaN"),
        ([[0], [1], [2]], [0, 0, 0], "labels has 1 distinct"),
        ([[0], [1], [2]], [0, 1, 2], "labels has 3 distinct"),
        ([[0], [1], [2]], [0, 1], r"labels has shape \(2,\)"),
        ([0, 1, 2], [0, 0, 1], r"X has shape \(3,\)"),
        (np.empty((0, 2)), [], r"X has shape \(0, 2\)"),
        ([["a"], ["b"], ["c"]], [0, 0, 1], "X must hold numbers"),
    ],
)
def test_bad_data(backend, score, data, labels, message):
    with pytest.raises(ValueError, match=message):
        score(backend.array(data), backend.array(labels))


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        ([[0, 1], [1, 0], [1, 1]], "square"),
        ([[0, 1, 1], [1, 1e-9, 1], [1, 1, 0]], "diagonal"),
        ([[0, 1, 1], [1, 0, -1], [1, 1, 0]], "negative"),
        ([[0, 1, 1], [1, 0, np.inf], [1, 1, 0]], "X contains NaN"),
    ],
)
def test_bad_precomputed_distances(backend, distances, message):
    with pytest.raises(ValueError, match=message):
        silhouette_score(backend.array(distances), [0, 0, 1], metric="precomputed")


@pytest.mark.parametrize(
    "option", [{"metric": "l3"}, {"sample_size": 0}, {"random_state": -1}, {"progress": "yes"}]
)
def test_bad_options(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        silhouette_score(X, LABELS, **option)


def test_sparse_data_where_dense_is_needed():
    with pytest.raises(TypeError, match="X is sparse"):
        silhouette_score(scipy.sparse.csr_array(X), LABELS, metric="chebyshev")
    with pytest.raises(TypeError, match="X is sparse"):
        silhouette_score(scipy.sparse.csr_array(X), LABELS, metric="correlation")
    with pytest.raises(TypeError, match="X is sparse"):
        gpumetrics.davies_bouldin_score(scipy.sparse.csr_array(X), LABELS)
