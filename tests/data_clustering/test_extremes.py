"""Values at the ends of float64 give the right score, or are refused."""

import contextlib
import functools

import numpy as np
import pytest
import scipy.sparse

import gpumetrics as gm
from tests.agreement import assert_agrees
from tests.data_clustering import reference
from tests.data_clustering.test_accuracy import blobs
from tests.data_clustering.test_skipping import always_skipping

LARGEST = np.finfo(np.float64).max  # what nan_to_num writes
LABELS = np.array([0, 0, 1, 1, 2])
SILHOUETTE = (9.5 / 10.5 + 8.5 / 9.5) * 2 / 5
manhattan_silhouette = functools.partial(gm.silhouette_score, metric="manhattan")
squared_silhouette = functools.partial(gm.silhouette_score, metric="sqeuclidean")


def compared_silhouette(X, labels):
    return gm.compare_clusterings(X, {0: labels, 1: labels}).scores[0].silhouette


# Of the points 0, 1, 10 and 11, and one far away.
OVER_DASK = {
    gm.silhouette_score: SILHOUETTE,
    manhattan_silhouette: SILHOUETTE,
    squared_silhouette: (109.5 / 110.5 + 89.5 / 90.5) * 2 / 5,
    gm.davies_bouldin_score: 0.2 / 3,
    gm.within_cluster_sum_of_squares: 1.0,
}
SCORES = OVER_DASK | {
    gm.dunn_index: 9.0,
    gm.dbcv_score: 8 / 9 * 4 / 5,
    compared_silhouette: SILHOUETTE,
}


def with_outlier(value, unit=1.0):
    return np.array([[0], [unit], [10 * unit], [11 * unit], [value]])


def right_or_refused(score, X, expected):
    """Whether it was refused."""
    try:
        found = score(X, LABELS)
    except ValueError as error:
        if "too wide a range" not in str(error):
            raise
        return True
    assert_agrees(found, expected)
    return False


@pytest.mark.parametrize("value", [1e160, 1e230, 1e244, 1e250, 1e280, LARGEST, -LARGEST])
def test_a_huge_value(backend, value):
    X = backend.array(with_outlier(value))
    for score, expected in SCORES.items():
        is_refused = right_or_refused(score, X, expected)
        assert not is_refused or abs(value) > 1e230
    right_or_refused(gm.calinski_harabasz_score, X, np.inf)
    assert gm.between_cluster_sum_of_squares(X, LABELS) == np.inf
    assert gm.within_cluster_sum_of_squares(X, LABELS) == 1


@pytest.mark.parametrize("unit", [1e-170, 1e-250, 1e-300])
def test_tiny_clusters_beside_an_ordinary_value(backend, unit):
    X = backend.array(with_outlier(1, unit))
    for score, expected in (SCORES | {gm.within_cluster_sum_of_squares: 0.0}).items():
        assert not right_or_refused(score, X, expected) or unit < 1e-230


def test_tiny_clusters_beside_an_ordinary_cluster(backend):
    X = backend.array(np.vstack([with_outlier(1, 1e-200), [2]]))
    with pytest.raises(ValueError, match="too wide a range"):
        gm.davies_bouldin_score(X, [*LABELS, 2])


@pytest.mark.parametrize("value", [1e230, 1e280, LARGEST])
def test_a_huge_value_over_dask(value):
    import dask
    import dask.array

    X = dask.array.from_array(with_outlier(value), chunks=2)
    with dask.config.set(scheduler="synchronous"):
        for score, expected in OVER_DASK.items():
            assert not right_or_refused(score, X, expected) or value > 1e230
        right_or_refused(gm.calinski_harabasz_score, X, np.inf)


@pytest.mark.parametrize("score", [gm.silhouette_score, gm.dunn_index, gm.dbcv_score])
def test_a_huge_value_in_sparse_points(score, monkeypatch):
    monkeypatch.setattr("gpumetrics._geometry.inputs._DENSE_ELEMENTS", 0)
    X = scipy.sparse.block_diag([with_outlier(1e280), scipy.sparse.eye(40)], "csr")
    with pytest.raises(ValueError, match="too wide a range"):
        score(X, np.r_[LABELS, [3] * 40])


def test_a_huge_value_that_is_noise_is_not_read(backend):
    X, labels = backend.array(with_outlier(LARGEST)), [0, 0, 1, 1, -1]
    assert_agrees([gm.dunn_index(X, labels), gm.dbcv_score(X, labels)], [9, 32 / 45])
    assert_agrees(compared_silhouette(X, labels), SILHOUETTE * 5 / 4)


def test_tiny_values_that_decide_nothing_are_taken(backend):
    X, labels = blobs(30, 3)
    X[::4, 0] = 1e-300
    for name in ("dunn_index", "dbcv_score", "davies_bouldin_score", "silhouette_samples"):
        expected = getattr(reference, name)(X, labels)
        assert_agrees(getattr(gm, name)(backend.array(X), labels), expected)


def test_a_huge_constant_feature_changes_no_dispersion(backend):
    X, labels = blobs(30, 3)
    padded = backend.array(np.pad(X, ((0, 0), (0, 1)), constant_values=LARGEST))
    for score in (gm.calinski_harabasz_score, gm.davies_bouldin_score):
        assert_agrees(score(padded, labels), score(X, labels))


def test_a_ratio_of_squares_that_overflow(backend):
    X = backend.array(with_outlier(1e170, 1e90))
    assert_agrees(gm.calinski_harabasz_score(X, LABELS), 0.8e160)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_directions_of_rows_of_any_length(backend, metric):
    X, labels = blobs(30, 4)
    X[labels == 0] = 1e4 * np.arange(4) + X[labels == 0]  # narrow, which takes more digits
    scaled = backend.array(np.ldexp(X, np.resize([1000, -1000, 0, 500], (30, 1))))
    for name in ("silhouette_samples", "dunn_index"):
        expected = getattr(reference, name)(X, labels, metric)
        assert_agrees(getattr(gm, name)(scaled, labels, metric=metric), expected)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angles_that_rounding_would_decide_are_refused(backend, metric):
    X, labels = blobs(18, 3)
    X = backend.array(X + 1e14 * np.array([1, -2, 3]))
    for score in (gm.silhouette_score, gm.dunn_index, gm.dbcv_score):
        with pytest.raises(ValueError, match="parallel to within"):
            score(X, labels, metric=metric)
    with pytest.raises(ValueError, match="parallel to within"):
        gm.compare_clusterings(X, {2: labels % 2, 3: labels}, metric=metric)


@pytest.mark.parametrize("skipping", [contextlib.nullcontext, always_skipping])
@pytest.mark.parametrize("value", [1e100, 1e200, 1e235])
def test_a_huge_value_among_many_clusters(skipping, value):
    X, labels = blobs(120, 3)[0], np.arange(120) % 6
    expected = np.append(reference.silhouette_samples(X, labels), 0)
    with skipping():
        found = gm.silhouette_samples(np.vstack([X, [value, 0, 0]]), np.append(labels, 9))
    assert_agrees(found, expected)


@pytest.mark.parametrize("metric", ["minkowski", "seuclidean", "nan_euclidean"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_distances_on_the_host_refuse_powers_that_do_not_fit(metric, unit):
    with pytest.raises(ValueError, match="overflows or underflows"):
        gm.silhouette_score(with_outlier(30 * unit, unit), LABELS, metric=metric)
