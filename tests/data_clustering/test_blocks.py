"""Work in bounded blocks: the same result however it is cut, in little memory, and stoppable."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics
from gpumetrics._arrays.libraries import to_numpy
from gpumetrics._geometry import distance_sweeps
from gpumetrics._geometry.cluster_moments import ClusterMoments, cluster_moments
from gpumetrics._geometry.distances.partition import Partition, cut, run_codes
from gpumetrics._geometry.distances.sums import distance_sums
from gpumetrics._geometry.inputs import read_distance
from gpumetrics._geometry.spaces import space_of
from gpumetrics._metrics.data_clustering import dispersion
from tests.agreement import assert_agrees
from tests.data_clustering import reference
from tests.data_clustering.limits import limited

SIZES = [1, 70, 2, 2, 1, 3, 1, 1, 2, 33, 5, 1]


@pytest.fixture
def small_blocks():
    with limited(sums=200, rows=30, operations=1 << 30, scan_from=1):
        yield


def uneven_clusters():
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(SIZES)), SIZES))
    X = rng.normal(size=(len(labels), 9))
    X[:5] = 0
    return X, labels


@pytest.mark.parametrize("seed", range(5))
def test_spans_cover_the_rows_within_their_limits(seed):
    rng = np.random.default_rng(seed)
    starts = np.concatenate([[0], np.cumsum(rng.choice([1, 2, 9, 50], 40))])
    spans = cut(starts, 16, 5)
    codes = [span.clusters.start + run_codes(span.starts) for span in spans]
    np.testing.assert_array_equal(np.concatenate(codes), run_codes(starts))
    for span in spans:
        assert span.rows.stop - span.rows.start == span.starts[-1] <= 16
        assert span.clusters.stop - span.clusters.start == len(span.starts) - 1 <= 5
        assert span.ends_inside_cluster == (span.rows.stop not in starts)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev", "precomputed"])
def test_clusters_that_span_blocks(backend, metric, capsys):
    X, labels = uneven_clusters()
    if metric == "precomputed":
        X = reference.distance_matrix(X, "euclidean") * (1 + np.tri(len(X)))  # not symmetric
    result = gpumetrics.silhouette_samples(backend.array(X), labels, metric=metric, progress=True)
    assert_agrees(result, reference.silhouette_samples(X, labels, metric))
    drawn = capsys.readouterr().err
    assert drawn.count("\r") > 2
    assert "100%" in drawn.rpartition("\r")[2]


def test_no_bar_unless_asked(capsys):
    gpumetrics.silhouette_score(*uneven_clusters())
    assert capsys.readouterr() == ("", "")


def test_ctrl_c_stops_the_sweep_and_ends_the_bar(capsys):
    interrupted = mock.Mock(side_effect=[1.0, 1.0, KeyboardInterrupt])
    with pytest.raises(KeyboardInterrupt):
        gpumetrics.silhouette_score(*uneven_clusters(), metric=interrupted, progress=True)
    assert interrupted.call_count == 3
    assert capsys.readouterr().err.endswith("\n")


@pytest.mark.usefixtures("small_blocks")
def test_ctrl_c_between_tiles_leaves_the_next_call_right(backend):
    X, labels = uneven_clusters()
    with (
        mock.patch.object(distance_sweeps, "wait_for", side_effect=KeyboardInterrupt),
        mock.patch.object(distance_sums, "_run", wraps=distance_sums._run) as tiles,
        pytest.raises(KeyboardInterrupt),
    ):
        gpumetrics.silhouette_samples(backend.array(X), labels)
    assert tiles.call_count == 1
    result = gpumetrics.silhouette_samples(backend.array(X), labels)
    assert_agrees(result, reference.silhouette_samples(X, labels, "euclidean"))


@pytest.mark.parametrize("norm", ["euclidean", "manhattan"])
def test_sums_between_two_blocks(backend, norm):
    points = np.random.default_rng(0).normal(size=(730, 10))
    row_starts, column_starts = np.array([0, 3, 600]), np.array([0, 1, 100, 130])
    rows, columns = backend.array(points[:600]), backend.array(points[600:])
    distances = reference.distance_matrix(points, norm)[:600, 600:]
    expected = (
        np.add.reduceat(distances.T, column_starts[:-1]),
        np.add.reduceat(distances, row_starts[:-1]),
    )
    assert_agrees(distance_sums(rows, row_starts, columns, column_starts, norm), expected)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "correlation", "manhattan"])
def test_a_tile_of_a_space_is_its_distances_up_to_a_factor(backend, metric):
    X = 1e6 + np.random.default_rng(0).normal(size=(30, 5))
    space = space_of(backend.array(X), read_distance(metric, {}))
    found = to_numpy(space.tile(slice(0, 10), slice(5, 30))) ** (1 / space.degree)
    expected = reference.distance_matrix(X, metric)[:10, 5:]
    assert_agrees(found / found.max(), expected / expected.max())


def test_overlaps_from_several_rounds_of_strips(monkeypatch):
    monkeypatch.setattr(dispersion, "_STRIPS_AT_ONCE", 2)
    X, labels = np.random.default_rng(0).normal(size=(1200, 3)), np.arange(1200) % 600
    expected = sklearn.metrics.davies_bouldin_score(X, labels)
    assert_agrees(gpumetrics.davies_bouldin_score(X, labels), expected)


def test_moments_of_parts_merge_into_those_of_the_whole():
    X, labels = 1e12 + np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 4
    first, second = (
        cluster_moments(X[rows], Partition(labels[rows], 4)) for rows in (slice(9), slice(9, 60))
    )
    empty = ClusterMoments(*map(np.zeros_like, first))
    merged = empty.merge(empty).merge(first).merge(empty).merge(second)
    whole = cluster_moments(X, Partition(labels, 4))
    assert_agrees(merged.squared_distance_sums(X), whole.squared_distance_sums(X))
    assert_agrees(merged.squares.sum(), reference.within_cluster_sum_of_squares(X, labels))


@pytest.mark.parametrize(
    ("name", "expected"), [("silhouette_score", 1), ("davies_bouldin_score", 0)]
)
@pytest.mark.parametrize("backend", ["numpy"], indirect=True)
def test_thousands_of_duplicate_pairs_need_little_memory(backend, monkeypatch, name, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # each worker has a tile of its own
    sites = np.random.default_rng(0).normal(size=(6000, 8)).astype(np.float32)
    X, labels = np.tile(sites, (2, 1)), np.tile(np.arange(6000), 2)
    tracemalloc.start()
    try:
        assert getattr(gpumetrics, name)(X, labels) == expected
        assert tracemalloc.get_traced_memory()[1] < 100e6  # a k × k table would take 288e6
    finally:
        tracemalloc.stop()
