import dataclasses
import math
import pickle
import runpy
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_moons

from gpumetrics import compare_clusterings
from gpumetrics._analysis import shared_silhouettes
from tests.agreement import assert_agrees
from tests.data_clustering import reference

EXAMPLE = Path(__file__).parents[2] / "examples" / "choose_k.py"


@pytest.fixture(scope="module")
def blobs():
    X, _ = make_blobs(600, centers=10 * np.eye(4), random_state=0)
    return X, {k: KMeans(k, n_init=2, random_state=0).fit_predict(X) for k in range(2, 7)}


@pytest.fixture
def sweeps():
    sweep = shared_silhouettes.cluster_distance_sums
    with mock.patch.object(shared_silhouettes, "cluster_distance_sums", wraps=sweep) as spy:
        yield spy


def expected_scores(X, labels, metric="euclidean"):
    kept = labels != -1
    X, labels = X[kept], labels[kept]
    return (
        reference.silhouette_samples(X, labels, metric).mean(),
        reference.calinski_harabasz_score(X, labels),
        reference.davies_bouldin_score(X, labels),
        reference.within_cluster_sum_of_squares(X, labels),
        reference.between_cluster_sum_of_squares(X, labels),
        len(set(labels)),
        1 - kept.mean(),
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_equals_scoring_one_by_one(backend, blobs, metric):
    X, labelings = blobs
    rows = np.arange(len(X))
    labelings = labelings | {
        "some noise": np.where(rows < 9, -1, labelings[4]),
        "mostly noise": np.where(rows % 3, -1, labelings[3]),
        "unrelated": rows % 50,
    }
    placed = {key: backend.array(labels) for key, labels in labelings.items()}
    result = compare_clusterings(backend.array(X), placed, metric=metric, noise_label=-1)
    assert list(result.scores) == list(labelings)
    for key, labels in labelings.items():
        assert_agrees(dataclasses.astuple(result.scores[key]), expected_scores(X, labels, metric))


def test_every_criterion_finds_the_blobs_in_one_sweep(blobs, sweeps):
    best = compare_clusterings(*blobs).best
    assert best == {"silhouette": 4, "calinski_harabasz": 4, "davies_bouldin": 4, "elbow": 4}
    assert sweeps.call_count == 1


def test_unrelated_labelings_are_swept_with_their_own_clusters(blobs, monkeypatch):
    rng, sweeps = np.random.default_rng(0), mock.Mock(wraps=shared_silhouettes.silhouette_terms)
    monkeypatch.setattr(shared_silhouettes, "silhouette_terms", sweeps)
    compare_clusterings(blobs[0], {seed: rng.integers(0, 20, 600) for seed in range(3)})
    assert [call.args[2].n_clusters for call in sweeps.call_args_list] == [20, 20, 20]


def test_undefined_labelings_do_not_end_the_sweep(backend):
    X = backend.array([[0.0], [2], [10], [12]])
    labelings = {"one": [0] * 4, "two": [0, 0, 1, 1], "all": [0, 1, 2, 3], "noise": [-1] * 4}
    result = compare_clusterings(X, labelings, noise_label=-1)
    nan = math.nan
    assert_agrees(dataclasses.astuple(result.scores["one"]), (nan, nan, nan, 104.0, 0.0, 1, 0.0))
    assert_agrees(dataclasses.astuple(result.scores["all"]), (nan, nan, nan, 0.0, 104.0, 4, 0.0))
    assert_agrees(dataclasses.astuple(result.scores["noise"]), (nan, nan, nan, nan, nan, 0, 1.0))
    assert set(result.best.values()) == {"two"}
    assert set(compare_clusterings(X, {1: [0] * 4}).best.values()) == {None}


def test_without_coordinates_only_the_silhouette_is_defined(blobs):
    X, labelings = blobs
    expected = reference.silhouette_samples(X, labelings[3]).mean()
    for data, metric in (cdist(X, X), "precomputed"), (scipy.sparse.csr_array(X), "euclidean"):
        result = compare_clusterings(data, labelings, metric=metric)
        assert_agrees(result.scores[3].silhouette, expected)
        assert list(result.best.values()) == [4, None, None, None]


def test_prints_as_a_table(capsys):
    labels = ["a", "a", "b", "b", "?"]
    X = [[0], [2], [10], [12], [99]]
    result = compare_clusterings(X, {2: labels}, noise_label="?", progress=True)
    header, row, best = repr(result).splitlines()
    assert header.split()[:2] == ["labeling", "silhouette"]
    assert row.split() == ["2", "0.798", "50", "0.2", "4", "100", "2", "0.2"]
    assert best == "best by silhouette: 2, calinski_harabasz: 2, davies_bouldin: 2, elbow: None"
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labelings", "options", "message"),
    [
        ([[0, 0, 1]], {}, "labelings is a list"),
        ({}, {}, "labelings is empty"),
        ({2: [0, 1]}, {}, r"labelings\[2\] has shape"),
        ({2: [0, 1, math.nan]}, {}, r"labelings\[2\] contains NaN"),
        ({2: [0, 0, 1]}, {"noise_label": "-1"}, "noise_label must be of the same type"),
        ({2: [0, 0, 1]}, {"noise_label": [0, 1]}, "noise_label must be one label"),
    ],
)
def test_bad_input(labelings, options, message):
    with pytest.raises(ValueError, match=message):
        compare_clusterings([[0], [1], [2]], labelings, **options)


def test_the_example_picks_about_ten_clusters_of_digits():
    example = runpy.run_path(str(EXAMPLE))
    assert 9 <= example["k"] <= 15
    assert example["accuracy"] > 0.6


def test_dbcv_on_request_prefers_the_moons_to_a_straight_cut(backend):
    X, moons = make_moons(120, noise=0.03, random_state=0)
    labelings = {
        "cut": (X[:, 0] > 0.5).astype(int),
        "moons": moons,
        "thinned": np.where(np.arange(120) % 2, -1, moons),
        "one": np.zeros(120, int),
    }
    result = compare_clusterings(backend.array(X), labelings, noise_label=-1, dbcv=True)
    for key in ("cut", "moons", "thinned"):
        assert_agrees(result.scores[key].dbcv, reference.dbcv_score(X, labelings[key]))
    assert np.isnan(result.scores["one"].dbcv)
    assert (result.best["dbcv"], result.best["silhouette"]) == ("moons", "cut")
    assert repr(result).splitlines()[0].endswith("dbcv")
    assert pickle.loads(pickle.dumps(result)).scores["cut"] == result.scores["cut"]


def test_minus_one_is_noise_by_default(backend):
    X, labels = backend.array(np.arange(50.0)[:, None]), np.repeat([0, -1, 1], [4, 41, 5])
    result = compare_clusterings(X, {"numbers": labels, "words": np.array(list("abc"))[labels]})
    numbers, words = result.scores.values()
    assert_agrees((numbers.n_clusters, numbers.noise_share), (2, 0.82))
    assert (words.n_clusters, words.noise_share) == (3, 0)
    assert compare_clusterings(X, {0: labels}, noise_label=None).scores[0].n_clusters == 3
    with pytest.raises(ValueError, match="noise_label must be of the same type"):
        compare_clusterings(X, {0: labels.astype(str)})


def cores_only(X, labels, share):
    """All but the points nearest to their centroids become noise."""
    centroids = np.array([X[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    radii = np.linalg.norm(X - centroids[labels], axis=1)
    return np.where(radii <= np.quantile(radii, share), labels, -1)


def test_calling_more_points_noise_wins_nothing(blobs):
    X, labelings = blobs
    trimmed = {share: cores_only(X, labelings[4], share) for share in (0.1, 0.5)}
    result = compare_clusterings(X, trimmed | labelings, dbcv=True)
    assert result.scores[0.1].silhouette > result.scores[4].silhouette
    assert result.scores[0.1].davies_bouldin < result.scores[4].davies_bouldin
    assert set(result.best.values()) == {4}


def test_only_the_silhouette_chooses_among_labelings_of_unequal_noise(blobs):
    X, labelings = blobs
    trimmed = {share: cores_only(X, labelings[4], share) for share in (0.1, 0.9, 0.5)}
    assert list(compare_clusterings(X, trimmed).best.values()) == [0.9, None, None, None]


def test_every_index_chooses_among_labelings_of_equal_noise(blobs):
    X, labelings = blobs
    noisy = {k: np.where(np.arange(len(X)) % 10, labels, -1) for k, labels in labelings.items()}
    assert set(compare_clusterings(X, noisy).best.values()) == {4}


def test_noise_does_not_lift_a_negative_silhouette():
    X, mixed = np.arange(40.0)[:, None], np.arange(40) % 2
    result = compare_clusterings(
        X, {"few": np.where(X[:, 0] < 36, -1, mixed), "all": np.arange(40) % 3}
    )
    few, everything = (row.silhouette for row in result.scores.values())
    assert few < everything < 0.1 * few < 0
    assert result.best["silhouette"] == "all"


def test_degenerate_labelings_are_ranked_by_their_limits(backend):
    X = backend.array([[-9.0], [-9], [-1], [-1], [1], [1], [9], [9]])
    labelings = {"rings": [0, 0, 1, 1, 1, 1, 0, 0], "halves": [0] * 4 + [1] * 4}
    result = compare_clusterings(X, labelings)
    assert result.scores["rings"].davies_bouldin == math.inf
    assert result.best["davies_bouldin"] == "halves"
    result = compare_clusterings(X, labelings | {"exact": np.arange(8) // 2})
    assert result.scores["exact"].calinski_harabasz == math.inf
    assert result.best["calinski_harabasz"] == "exact"


@pytest.mark.parametrize(
    ("metric", "value"), [("euclidean", np.nan), ("euclidean", 1e308), ("seuclidean", 1e3)]
)
def test_noise_is_read_neither_alone_nor_beside_other_labelings(blobs, metric, value):
    X, labelings = blobs
    spoilt = np.vstack([X, [value, 0, 0, 0]])
    for keys in ([4], [3, 4]):
        result = compare_clusterings(
            spoilt, {k: np.r_[labelings[k], -1] for k in keys}, metric=metric
        )
        expected = reference.silhouette_samples(X, labelings[4], metric).mean()
        assert_agrees(result.scores[4].silhouette, expected)


def test_dbcv_needs_coordinates():
    with pytest.raises(ValueError, match="number of features"):
        compare_clusterings(1 - np.eye(4), {2: [0, 0, 1, 1]}, metric="precomputed", dbcv=True)


@pytest.mark.parametrize("dbcv", [False, True])
def test_to_pandas_has_a_row_per_labeling(dbcv):
    labelings = {("a", 3): [0, 0, 1, 1, 2, 2], 2: [0, 0, 0, 0, 1, 1]}
    result = compare_clusterings([[0], [1], [10], [11], [20], [21]], labelings, dbcv=dbcv)
    frame = result.to_pandas()
    assert frame.to_dict("index") == {key: vars(row) for key, row in result.scores.items()}
    assert list(frame.index) == list(labelings)
    assert frame.n_clusters.dtype == np.int64
    assert ("dbcv" in frame) == ("dbcv" in result.best) == dbcv


def test_the_example_picks_a_min_cluster_size_that_finds_the_digits():
    example = runpy.run_path(str(EXAMPLE.with_name("choose_min_cluster_size.py")))
    comparison, agreement = example["comparison"], example["agreement"]
    assert 10 <= comparison.scores[comparison.best["dbcv"]].n_clusters <= 25
    by_dbcv, by_silhouette, with_noise_left_out = agreement.values()
    assert min(by_dbcv, by_silhouette) > with_noise_left_out + 0.1
