"""Data on which the usual formulas cancel, overflow or drift."""

import mpmath
import numpy as np
import pytest
import sklearn.metrics

import gpumetrics
from gpumetrics import davies_bouldin_score, silhouette_samples, silhouette_score
from gpumetrics._arrays.libraries import to_numpy
from tests.agreement import assert_agrees
from tests.backends import column
from tests.data_clustering import reference

METRICS = ("euclidean", "sqeuclidean", "cosine", "manhattan")
DISPERSIONS = (
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "within_cluster_sum_of_squares",
    "between_cluster_sum_of_squares",
)
on_the_host = pytest.mark.parametrize("backend", [column("numpy"), column("numba")], indirect=True)


def assert_silhouettes(backend, X, labels, metric="euclidean", expected=None):
    if expected is None:
        expected = reference.silhouette_samples(X, labels, metric)
    result = to_numpy(silhouette_samples(backend.array(X), labels, metric=metric))
    if X.dtype == np.float32:
        assert_agrees(result, expected, rtol=0, atol=1e-5)
        assert_agrees(result.mean(), expected.mean(), rtol=0, atol=1e-6)
    else:
        assert_agrees(result, expected)


def assert_dispersions(backend, X, labels):
    for name in DISPERSIONS:
        result = getattr(gpumetrics, name)(backend.array(X), labels)
        assert_agrees(result, getattr(reference, name)(X, labels), atol=0)


def blobs(n=90, features=12, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % 3
    return rng.normal(size=(n, features)) + rng.normal(size=(3, features))[labels], labels


def test_singletons_and_gaps_in_the_labels(backend):
    result = silhouette_samples(backend.array([[0], [2], [7], [20]]), backend.array([5, 5, 8, 11]))
    assert_agrees(result, np.array([5 / 7, 3 / 5, 0, 0]))


@pytest.mark.parametrize(("dtype", "offset", "atol"), [("float32", 1e5, 1e-6), ("float64", 1e9, 0)])
def test_far_from_the_origin(backend, dtype, offset, atol):
    X = backend.array(offset + np.array([[0], [1], [10], [11]]), dtype)
    assert_agrees(silhouette_score(X, [0, 0, 1, 1]), 0.899749373433584, atol=atol)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("features", [8, 24])
def test_tight_clusters_in_pairs_far_apart(backend, metric, features):
    labels = np.arange(1200 if features == 8 else 400) % 4
    centres = np.array([-10, -10 + 5e-3 / features**0.5, 10, 10 + 5e-3 / features**0.5])
    noise = np.random.default_rng(0).normal(0, 1e-3, (len(labels), features))
    assert_silhouettes(backend, (centres[labels, None] + noise).astype(np.float32), labels, metric)


@pytest.mark.parametrize("seed", range(6))
def test_clusters_at_random_offsets_and_spreads(backend, seed):
    rng = np.random.default_rng(seed)
    dtype, digits = [(np.float32, 5), (np.float64, 13)][seed % 2]
    features, k = rng.choice([1, 3, 20, 140]), rng.choice([4, 30])
    labels = rng.integers(0, k, 150)
    sites = rng.normal(size=(2, features)) * 10 ** rng.uniform(digits / 2, digits)
    X = (
        sites[labels % 2]
        + rng.normal(size=(150, features)) * 10 ** rng.uniform(-1, 1, k)[labels, None]
    )
    X[:30], labels[:30] = X[30:60], (labels[30:60] + 2) % k  # duplicates, in a cluster nearby
    X = X.astype(dtype)
    for metric in ("euclidean", "sqeuclidean", "manhattan"):
        assert_silhouettes(backend, X, labels, metric)
    assert_dispersions(backend, X, labels)


@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [("float32", -140), ("float32", -100), ("float32", 120), ("float64", -900), ("float64", 1000)],
)
def test_the_unit_does_not_matter(backend, dtype, exponent):
    X, labels = blobs()
    X = np.round(X * 16).astype(dtype)  # so that scaling is exact even among subnormal numbers
    scaled = np.ldexp(X, exponent)
    for metric in METRICS:
        expected = reference.silhouette_samples(X, labels, metric)
        assert_silhouettes(backend, scaled, labels, metric, expected)
    for name in DISPERSIONS[:2]:
        result = getattr(gpumetrics, name)(backend.array(scaled), labels)
        assert_agrees(result, getattr(reference, name)(X, labels))


def test_float32_that_spans_its_whole_range(backend):
    X, labels = blobs()
    X = (X * np.where(labels == 0, 1e30, 1e-30)[:, None]).astype(np.float32)
    assert_silhouettes(backend, X, labels)


@pytest.mark.parametrize(("n", "features"), [(1100, 10), (60, 2000)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_sums_of_equal_float32_terms_do_not_drift(backend, metric, n, features):
    rng = np.random.default_rng(0)
    sites = rng.integers(0, 2, (4, features)) * np.float32(0.7)
    X, labels = sites[rng.integers(0, 4, n)].astype(np.float32), rng.integers(0, 2, n)
    assert_silhouettes(backend, X, labels, metric)


@pytest.mark.parametrize("backend", [column("numpy")], indirect=True)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_large_clusters_beside_a_singleton(backend, dtype):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(4), [300, 1, 500, 70])
    X = rng.normal(size=(len(labels), 9)) + 1e3 * rng.normal(size=(4, 9))[labels]
    X[:200], X[-30:] = X[0], X[400:430]  # duplicates, within a cluster and across two
    assert_silhouettes(backend, X.astype(dtype), labels)


@on_the_host
def test_clusters_of_many_sizes_in_one_tile_do_not_drift(backend):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(72), [1, 2, 15, 16, 17, 3] * 11 + [33, 200, 1, 1, 5, 48])
    X = (rng.integers(0, 2, (len(labels), 3)) * 0.7).astype(np.float32)
    assert_silhouettes(backend, X, labels)


@on_the_host
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["plain", "far", "duplicates", "a zero row", "huge"])
def test_few_points_of_many_features(backend, dtype, kind):
    X, labels = blobs(24, 1100)
    X += {"far": 1e4}.get(kind, 0)
    X *= {"huge": float(np.finfo(dtype).max) ** 0.9}.get(kind, 1)
    X[0] = {"duplicates": X[3], "a zero row": 0}.get(kind, X[0])
    X = X.astype(dtype)
    small = np.ldexp(X, -np.frexp(X.max())[1])
    for metric in METRICS:
        expected = reference.silhouette_samples(small, labels, metric)
        assert_silhouettes(backend, X, labels, metric, expected)
    assert_dispersions(backend, small, labels)
    X[5, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        silhouette_score(X, labels)


@pytest.mark.parametrize("metric", METRICS)
def test_identical_points_score_zero(backend, metric):
    X = backend.array(np.full((70, 11), 0.1))
    assert not to_numpy(silhouette_samples(X, np.arange(70) % 2, metric=metric)).any()


def test_parallel_vectors_are_at_cosine_distance_zero(backend):
    X = backend.array(np.arange(1.0, 9)[:, None] * [1, 3, 7])
    assert silhouette_score(X, np.arange(8) % 2, metric="cosine") == 0


@pytest.mark.parametrize("offset", [1e5, 1e10])
def test_cosine_of_nearly_parallel_vectors(backend, offset):
    X, labels = blobs(n=18, features=3)
    X += offset * np.array([1, -2, 3]) * np.array([1, 1, -1])[labels, None]
    with mpmath.workdps(60):
        rows = [mpmath.matrix(row) / mpmath.norm(mpmath.matrix(row)) for row in X.tolist()]
        distances = [[float(mpmath.norm(a - b) ** 2) for a in rows] for b in rows]
    expected = reference.silhouette_samples(distances, labels, "precomputed")
    assert_silhouettes(backend, X, labels, "cosine", expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_correlation_ignores_each_rows_offset_and_scale(backend, dtype):
    X, labels = blobs()
    X, rng = np.round(X * 16), np.random.default_rng(0)
    expected = sklearn.metrics.silhouette_samples(X, labels, metric="correlation")
    moved = np.ldexp(X + rng.integers(0, 10**7, (90, 1)), rng.integers(-99, 99, (90, 1)))
    assert_silhouettes(backend, moved.astype(dtype), labels, "correlation", expected)


def test_a_constant_row_is_uncorrelated_with_every_other(backend):
    X = backend.array([[1, 2, 3], [2, 4, 6], [0.1, 0.1, 0.1], [3, 2, 1]])
    result = silhouette_samples(X, [0, 0, 1, 1], metric="correlation")
    assert_agrees(result, np.array([1, 1, 0, 0.5]))


@pytest.mark.parametrize("outlier", [0, -1])
def test_an_outlier_as_the_anchor(backend, outlier):
    X = np.random.default_rng(0).normal(size=(3000, 1))
    X[outlier] = 1e9
    assert_dispersions(backend, X, np.arange(3000) == 7)


def test_coincident_centroids_are_left_out_of_davies_bouldin(backend):
    X = backend.array([[0.0], [1], [1], [1], [1], [0]])
    assert davies_bouldin_score(X, [0, 0, 0, 1, 1, 1]) == 0


def test_clusters_without_spread(backend):
    X, labels = backend.array([[0.1]] * 3 + [[0.7]] * 3), [0, 0, 0, 1, 1, 1]
    assert gpumetrics.within_cluster_sum_of_squares(X, labels) == 0
    assert gpumetrics.calinski_harabasz_score(X, labels) == 1
    assert davies_bouldin_score(X, labels) == 0
    assert silhouette_score(X, labels) == 1
