"""DBCV picks good clusterings, and no worse ones than hdbscan's `validity_index` does."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from gpumetrics import compare_clusterings, dbcv_score
from tests.agreement import assert_agrees
from tests.data_clustering.test_gaps import KERNELS


@KERNELS
def test_the_moons_beat_their_fragments(backend):
    X, moons = make_moons(1000, noise=0.05, random_state=0)
    fragments = DBSCAN(0.03).fit_predict(X)
    assert dbcv_score(backend.array(X), moons) == pytest.approx(0.7042, abs=1e-4)
    assert dbcv_score(backend.array(X), fragments) == pytest.approx(0.2340, abs=1e-4)


def test_a_sweep_of_dbscan_finds_the_moons():
    X, moons = make_moons(1000, noise=0.05, random_state=0)
    found = {eps: DBSCAN(eps).fit_predict(X) for eps in (0.03, 0.05, 0.08, 0.1, 0.15)}
    best = compare_clusterings(X, found, dbcv=True).best["dbcv"]
    assert adjusted_rand_score(moons, found[best]) == 1


def data_sets():
    for seed in range(3):
        yield make_moons(400, noise=0.06, random_state=seed)
        yield make_circles(400, noise=0.05, factor=0.5, random_state=seed)
        yield make_blobs(400, centers=4, cluster_std=[0.4, 0.7, 1, 1.3], random_state=seed)
        X, truth = make_blobs(400, centers=3, cluster_std=0.7, random_state=10 + seed)
        yield X @ [[0.6, -0.6], [-0.4, 0.8]], truth


def mean_ari_of_picks(*indices):
    picked = []
    for points, truth in data_sets():
        X = scale(points)
        sweep = (DBSCAN(eps).fit_predict(X) for eps in np.geomspace(0.05, 0.5, 7))
        # hdbscan raises for a cluster of one sample.
        found = [
            each for each in sweep if each.max() > 0 and np.bincount(each[each >= 0]).min() > 1
        ]
        picks = [found[np.argmax([index(X, labels) for labels in found])] for index in indices]
        picked.append([adjusted_rand_score(truth, labels) for labels in picks])
    return np.mean(picked, axis=0)


def test_picks_are_no_worse_than_hdbscans():
    validity_index = pytest.importorskip("hdbscan.validity").validity_index
    ours, theirs = mean_ari_of_picks(dbcv_score, validity_index)
    assert ours >= theirs


def test_hdbscan_agrees_on_rows_sorted_by_core_distance():
    """Its ties go to the earliest row, which then is the densest."""
    validity = pytest.importorskip("hdbscan.validity")
    X, labels = make_blobs(200, centers=3, random_state=0)
    cores = np.empty(len(X))
    for label in range(3):
        _, cores[labels == label] = validity.distances_between_points(X, labels, label)
    order = cores.argsort()
    assert_agrees(dbcv_score(X, labels), validity.validity_index(X[order], labels[order]))
