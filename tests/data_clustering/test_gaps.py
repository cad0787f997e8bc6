"""Dunn and DBCV: hard data, any order of the rows, any tiling, and what is refused."""

import math
import tracemalloc
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import chebyshev
from sklearn.datasets import load_iris, make_moons

from gpumetrics import dbcv_score, dunn_index
from gpumetrics._geometry import cluster_gaps, inputs, spanning_trees
from gpumetrics._geometry.distances import neighbours
from gpumetrics._runtime.limits import TileShape
from tests.agreement import assert_agrees
from tests.data_clustering import reference
from tests.data_clustering.limits import limited

SCORES = [dbcv_score, dunn_index]
KERNELS = pytest.mark.parametrize(
    "backend", ["numpy", "numba", pytest.param("cupy", marks=pytest.mark.cuda)], indirect=True
)


def clusters(sizes, features, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = 3 * rng.normal(size=(len(sizes), features))
    return centres[labels] + rng.normal(size=(len(labels), features)), labels


def assert_right(backend, X, labels, **options):
    for score in SCORES:
        expected = getattr(reference, score.__name__)(X, labels, **options)
        assert_agrees(score(backend.array(X), labels, **options), expected)


def test_values_worked_out_by_hand():
    X = np.array([[0], [1], [3], [7], [20], [22], [100]])
    labels = [0, 0, 0, 0, 1, 1, -1]
    assert dunn_index(X, labels) == pytest.approx(13 / 7)
    assert dunn_index(X[:-1], [-1] * 4 + [1] * 2, noise_label=None) == pytest.approx(13 / 7)
    # The first tree is the path 0-1-3-7. Its one inner edge weighs the core distance of 3,
    # which is the harmonic mean of 3, 2 and 4. The nearest inner points are 3 and 20.
    core = 3 / (1 / 3 + 1 / 2 + 1 / 4)
    assert_agrees(dbcv_score(X, labels), (4 * (17 - core) / 17 + 2 * (17 - 2) / 17) / 7)


def lattice():
    """Ties in mutual reachability and in distance, which only the coordinates break."""
    X = np.indices((13, 7)).reshape(2, -1).T.astype(float)
    return X, (X[:, 0] + X[:, 1] // 3 > 6).astype(int)


def repeated_bits():
    """Rows that are told apart only by late features, or not at all."""
    rng = np.random.default_rng(0)
    X = np.pad(rng.integers(0, 2, (120, 6)), ((0, 0), (9, 0))).astype(float)
    return X + 3 * (labels := rng.integers(0, 2, 120))[:, None], labels


@KERNELS
@pytest.mark.parametrize(
    "make",
    [
        lambda: make_moons(150, noise=0.05, random_state=0),
        lambda: load_iris(return_X_y=True),  # tied in decimal, but not quite in binary
        lattice,
        repeated_bits,
    ],
    ids=["moons", "iris", "lattice", "bits"],
)
def test_neither_the_order_of_the_rows_nor_the_back_end_matters(backend, make):
    X, labels = make()
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(X)) for _ in range(3)]
    (value,) = {dbcv_score(backend.array(X[order]), labels[order]) for order in orders}
    assert_agrees(value, reference.dbcv_score(X, labels))
    assert_right(backend, X[orders[0]], 5 - labels[orders[0]])


@KERNELS
@pytest.mark.parametrize("features", [2, 30])
def test_the_names_of_the_labels_do_not_matter(backend, features):
    X, labels = clusters([40, 25, 25, 3, 2], features)
    X = backend.array(X.round(1))
    for names in ([4, 3, 2, 1, 0], [7, -5, 90, 0, 8], list("cadeb")):
        assert_agrees(dbcv_score(X, np.array(names)[labels]), dbcv_score(X, labels))


@KERNELS
@pytest.mark.parametrize("features", [2, 20, 30])
@pytest.mark.parametrize(("offset", "dtype"), [(1e12, "float64"), (1e5, "float32")])
def test_clusters_far_from_the_origin_and_from_each_other(backend, features, offset, dtype):
    X, labels = clusters([30, 25, 20, 15], features)
    assert_right(backend, (X + offset * (1 + labels[:, None] % 2)).astype(dtype), labels)


@KERNELS
@pytest.mark.parametrize("features", [767, 768])
def test_powers_that_would_overflow_at_any_scale(backend, features):
    X, labels = clusters([20, 12, 8], features)
    X[labels == 1] /= 1000
    for score in SCORES:
        expected = getattr(reference, score.__name__)(X, labels)
        for scale in (1, 2.0**-900, 2.0**900):
            assert_agrees(score(backend.array(X * scale), labels), expected)


@KERNELS
@pytest.mark.parametrize("features", [3, 12, 30])
def test_duplicates_and_tiny_clusters(backend, features):
    X, labels = clusters([1, 2, 2, 3, 3, 4, 5, 1, 40], features)
    X[labels == 2], X[labels == 4] = X[labels == 2][0], X[labels == 4][0]
    copies = np.flatnonzero(labels > 4)[::3]
    assert_right(
        backend, np.vstack([X, X[copies], X[copies]]), np.r_[labels, labels[copies], labels[copies]]
    )


def test_clusters_that_are_single_points(backend):
    apart, together = backend.array([[0.0], [0], [5], [5]]), backend.array([[5.0]] * 4)
    assert [score(apart, [0, 0, 1, 1]) for score in SCORES] == [1, math.inf]
    assert [score(together, [0, 0, 1, 1]) for score in SCORES] == [0, 0]


@KERNELS
def test_cosine_with_parallel_rows_and_rows_of_zeros(backend):
    X, labels = clusters([20, 15, 10], 4)
    X[:6], labels[:6] = 4 * X[6:12], labels[6:12]
    assert_right(backend, X, labels, metric="cosine")
    X[-4:] = 0
    assert_right(backend, X, labels, metric="cosine")
    assert_right(backend, X, labels, metric="correlation")


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("backend", ["numpy", "numba"], indirect=True)
def test_sparse_points(backend, metric, monkeypatch):
    monkeypatch.setattr(inputs, "_DENSE_ELEMENTS", 0)
    X = scipy.sparse.random_array((60, 200), density=0.04, rng=0).toarray()
    X[0], X[1], labels = 0, X[5], np.arange(60) % 4 - 1
    for score in SCORES:
        found = score(scipy.sparse.coo_array(X), labels, metric=metric, noise_label=-1)
        assert_agrees(found, getattr(reference, score.__name__)(X, labels, metric, -1))


@pytest.mark.parametrize("score", SCORES)
def test_a_function_as_the_distance(score):
    X, labels = clusters([9, 8, 3], 3)
    assert_agrees(score(X, labels, metric=chebyshev), score(X, labels, metric="chebyshev"))
    with pytest.raises(ValueError, match="NaN, infinity or a negative distance"):
        score(X, labels, metric=lambda a, b: a[0] - b[0])


@pytest.fixture
def small_tiles():
    with limited(search=TileShape(rows=16, columns=20, operations=1 << 30)):
        yield


@KERNELS
@pytest.mark.usefixtures("small_tiles")
def test_clusters_that_span_tiles(backend, monkeypatch):
    monkeypatch.setattr(cluster_gaps, "_LARGE_CLUSTER", 5)
    assert_right(backend, *clusters([1, 50, 2, 2, 1, 3, 23, 5], 9))
    assert_right(backend, *lattice())
    assert_right(backend, *clusters([20, 3, 25, 30, 2], 30), metric="manhattan")


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("backend", ["numpy"], indirect=True)
def test_tiles_that_the_portable_code_cuts_into_strips(backend, monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_PAIRS", 40)
    assert_right(backend, *clusters([1, 50, 2, 2, 1, 3, 23, 5], 9))


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("score", SCORES)
def test_the_bar_fills_in_steps_that_add_up(score, capsys):
    X, labels = clusters([60, 40, 30], 2)
    shares = []
    with mock.patch("gpumetrics._metrics.data_clustering.gaps.progress_bar") as bar:
        bar.return_value.__enter__.return_value = shares.append
        score(X, labels)
    assert len(shares) > 1
    assert sum(shares) == pytest.approx(1)
    score(X, labels)
    assert capsys.readouterr().err == ""
    score(X, labels, progress=True)
    assert "100%" in capsys.readouterr().err.rpartition("\r")[2]


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("score", SCORES)
def test_ctrl_c_stops_the_sweep_and_ends_the_bar(score, capsys):
    interrupted = mock.Mock(side_effect=[1.0, 1.0, KeyboardInterrupt])
    with pytest.raises(KeyboardInterrupt):
        score(*clusters([60, 40], 2), metric=interrupted, progress=True)
    assert interrupted.call_count == 3
    assert capsys.readouterr().err.endswith("\n")


def test_a_cycle_of_any_length_has_one_root():
    parents = np.array([3, 2, 1, 4, 5, 3, 6, 0, 2])
    assert spanning_trees._roots(parents).tolist() == [3, 1, 1, 3, 3, 3, 6, 3, 1]


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("backend", ["numba"], indirect=True)
def test_no_matrix_of_a_cluster_is_made(backend, score, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # each worker has a tile of its own
    score(*clusters([5, 5], 2))  # compiling takes memory too
    X, labels = clusters([6000, 10], 2)
    tracemalloc.start()
    try:
        score(X, labels)
        assert tracemalloc.get_traced_memory()[1] < 20e6  # the matrix would take 288e6
    finally:
        tracemalloc.stop()


def test_noise_counts_in_n_and_is_never_read(backend):
    X, labels = clusters([10, 10], 2)
    with_noise = backend.array(np.vstack([X, np.full((5, 2), np.nan)]))
    assert_agrees(dbcv_score(with_noise, np.r_[labels, [-1] * 5]), 0.8 * dbcv_score(X, labels))
    assert_agrees(dbcv_score(X, labels - 1, noise_label=None), dbcv_score(X, labels))


def test_the_default_noise_label_beside_labels_of_other_types():
    pd = pytest.importorskip("pandas")
    X, labels = clusters([10, 10, 10], 2)
    names, expected = np.array(["a", "b", "-1"])[labels], dbcv_score(X, labels, noise_label=2)
    assert dbcv_score(X, pd.Categorical(names), noise_label="-1") == expected
    for no_noise in (np.array(["a", "b", "c"])[labels], (labels - 1).astype(np.uint8)):
        assert_agrees(dbcv_score(X, no_noise), dbcv_score(X, labels))
    with pytest.raises(ValueError, match="noise_label must be of the same type"):
        dbcv_score(X, names)


@pytest.mark.parametrize(
    ("score", "labels", "options", "message"),
    [
        (dbcv_score, [0, 0, -1, -1], {}, "at least 2 clusters of two or more samples.* has 1"),
        (dbcv_score, [0, 0, 1, 2], {}, "at least 2 clusters of two or more"),
        (dbcv_score, [-1] * 4, {}, "has 0, noise aside"),
        (dbcv_score, [0, 0, 1, 1], {"metric": "precomputed"}, "number of features"),
        (dbcv_score, [0, 0, 1, 1], {"noise_label": [0, 1]}, "one label"),
        (dunn_index, [0, 1, 2, 3], {}, "fewer clusters than samples"),
        (dunn_index, [0, 0, 1, 1], {"noise_label": 1}, "at least 2 clusters"),
        (dunn_index, [0, 0, 1, 1], {"metric": "precomputed"}, "diagonal"),
        (dunn_index, [0, 0, 1], {}, "4 samples"),
    ],
)
def test_what_is_refused(score, labels, options, message):
    with pytest.raises(ValueError, match=message):
        score(np.eye(4), labels, **options)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_values_are_refused(backend, score, bad):
    with pytest.raises(ValueError, match="X contains NaN"):
        score(backend.array([[0.0], [1], [5], [bad]]), [0, 0, 1, 1])
