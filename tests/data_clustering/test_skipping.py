"""Clusters that cannot be nearest are skipped, and that changes no result."""

import contextlib
import math
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import gpumetrics
from gpumetrics._analysis import shared_silhouettes
from gpumetrics._geometry import distance_sweeps, skipping
from gpumetrics._geometry.cluster_moments import cluster_moments
from gpumetrics._geometry.distance_bounds import DistanceBounds, shape_eigenvalues
from gpumetrics._geometry.distances.partition import Partition, run_codes
from gpumetrics._geometry.distances.sums import distance_sums
from tests.agreement import assert_agrees
from tests.backends import column
from tests.data_clustering import reference
from tests.data_clustering.limits import limited
from tests.data_clustering.tempting_shapes import SHAPES, clustered
from tests.data_clustering.test_accuracy import assert_silhouettes

BACKENDS = [column(name) for name in ("numpy", "numba", "cupy")]
on_both_back_ends = pytest.mark.parametrize("backend", BACKENDS, indirect=True)


@contextlib.contextmanager
def always_skipping(band_rows=4):
    """With every bound, however little data there is."""
    with (
        mock.patch.multiple(
            skipping,
            call_cost=lambda points: band_rows**2,
            MOST_AT_RISK=math.inf,
            WORTHWHILE=math.inf,
            _shapes_pay=lambda *arguments: True,
        ),
        mock.patch.object(distance_sweeps, "from_tiles", side_effect=AssertionError),
    ):
        yield


def pairs_summed(X, labels):
    """As a share of all pairs."""
    with mock.patch.object(distance_sums, "_run", wraps=distance_sums._run) as run:
        gpumetrics.silhouette_score(X, labels)
    blocks = [call.args[0][:4:2] for call in run.call_args_list]
    return sum(len(a) * len(b) * (1 if a is b else 2) for a, b in blocks) / len(X) ** 2


def blobs(n, k, features=16, spread=1.0):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, k, n)
    X = rng.uniform(-10, 10, (k, features))[labels] + rng.normal(0, spread, (n, features))
    return X.astype(np.float32), labels


@on_both_back_ends
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_that_tempt_a_wrong_skip(backend, shape, dtype):
    X, labels = clustered(shape, dtype)
    with always_skipping():
        assert_silhouettes(backend, X, labels)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_bound_holds_for_every_point_and_cluster(shape, dtype):
    for seed in range(3):
        X, labels = clustered(shape, dtype, seed)
        X = np.ldexp(X, 40 - np.frexp(abs(X).max())[1])
        partition = Partition(labels, labels.max() + 1)
        moments = cluster_moments(X, partition)
        eigenvalues = shape_eigenvalues(X, partition.starts, DistanceBounds(moments, dtype))
        bounds = DistanceBounds(moments, dtype, eigenvalues)
        sums = np.add.reduceat(cdist(X, X), partition.starts[:-1])
        exact = (sums / partition.sizes[:, None]) ** 2
        nearest = np.where(labels == np.arange(len(exact))[:, None], np.inf, exact).min(axis=0)
        assert (bounds.upper_bounds(bounds.expand(X), labels) >= nearest).all()
        for cluster, upper_bounds in enumerate(exact * 1.0001):
            assert bounds.is_candidate(bounds.expand(X), upper_bounds)[cluster].all()


@pytest.mark.parametrize("features", [3, 40])
def test_eigenvalue_bounds_are_close_and_add_up_over_parts(features):
    starts = np.array([0, 20, 50, 4350])
    X = np.random.default_rng(0).exponential(size=(starts[-1], features))
    bounds = DistanceBounds(cluster_moments(X, Partition(run_codes(starts), 3)), "float64")
    exact = []
    for members in np.split(X, starts[1:-1]):
        u = members - members.mean(axis=0)
        squares = (u**2).sum(axis=1)
        lifted = np.column_stack([-2 * u / squares.mean() ** 0.5, squares / squares.mean()])
        exact.append(np.linalg.eigvalsh(np.cov(lifted.T, ddof=0))[-1])
    ratios = shape_eigenvalues(X, starts, bounds) / exact
    assert ratios.min() >= 1
    assert ratios.max() < 1.6
    halves = [shape_eigenvalues(X[half::2], starts // 2, bounds) for half in (0, 1)]
    assert (sum(halves) >= exact).all()


@on_both_back_ends
@pytest.mark.parametrize("band_rows", [3, 25])
def test_small_steps_with_a_progress_bar(backend, band_rows, capsys):
    X, labels = clustered("uneven sizes", "float64")
    with (
        always_skipping(band_rows),
        limited(sums=400, rows=40, operations=1 << 14),
        mock.patch.object(distance_sweeps, "_SLOW", 1),
    ):
        result = gpumetrics.silhouette_samples(backend.array(X), labels, progress=True)
    assert_agrees(result, reference.silhouette_samples(X, labels))
    drawn = capsys.readouterr().err.split("\r")[1:]
    assert len(drawn) > 5
    assert ["100%" in line for line in drawn[-2:]] == [False, True]


def test_ctrl_c_is_heard_between_steps():
    with (
        always_skipping(),
        mock.patch.object(skipping, "pairs_per_step", return_value=400),
        mock.patch.object(skipping, "wait_for", side_effect=KeyboardInterrupt),
        mock.patch.object(distance_sums, "_run", wraps=distance_sums._run) as run,
        pytest.raises(KeyboardInterrupt),
    ):
        gpumetrics.silhouette_score(*blobs(400, 5))
    assert run.call_count <= 2


@on_both_back_ends
def test_a_sample_of_the_rows(backend):
    X, labels = blobs(300, 8)
    options = {"sample_size": 200, "random_state": 0}
    expected = gpumetrics.silhouette_score(X, labels, **options)
    with always_skipping():
        result = gpumetrics.silhouette_score(backend.array(X), labels, **options)
    assert_agrees(result, expected, atol=1e-6)


@pytest.mark.parametrize(("k", "spread", "most"), [(10, 1, 0.35), (30, 1, 0.15), (30, 4, 0.3)])
def test_most_pairs_of_blobs_are_skipped(k, spread, most):
    assert pairs_summed(*blobs(12_000, k, spread=spread)) < most


def test_where_nothing_can_be_skipped_each_pair_is_summed_once():
    X, labels = blobs(10_000, 10)
    assert pairs_summed(X, labels[::-1]) == 1
    with mock.patch.object(skipping, "cluster_moments", side_effect=AssertionError):
        assert pairs_summed(X, labels % 2) == 1  # which the sizes alone tell


@pytest.mark.parametrize(("clusters", "shared_sweeps"), [((20, 40), 0), ((2, 40), 1)])
def test_labelings_share_a_sweep_unless_skipping_is_faster(clusters, shared_sweeps):
    X, labels = blobs(10_000, 40)
    X[:, 0] += 100 * (labels // 2)
    labelings = {k: labels * k // 40 for k in clusters}
    sweep = shared_silhouettes.cluster_distance_sums
    with mock.patch.object(shared_silhouettes, "cluster_distance_sums", wraps=sweep) as spy:
        scores = gpumetrics.compare_clusterings(X, labelings).scores
    assert spy.call_count == shared_sweeps
    for k, labels in labelings.items():
        assert_agrees(scores[k].silhouette, gpumetrics.silhouette_score(X, labels), atol=1e-6)


@pytest.mark.emulated
def test_launches_and_syncs_do_not_grow_with_the_clusters():
    import cupy

    from tests.emulation import device

    logs = []
    for k in (16, 16, 64):  # the first call also probes the device
        X, labels = map(cupy.asarray, blobs(512, k))
        with always_skipping(band_rows=200), device.recording() as log:
            gpumetrics.silhouette_score(X, labels)
        logs.append(log)
    _, few, many = logs
    assert len(many.launches) <= 1.2 * len(few.launches)
    assert len(many.syncs) <= len(few.syncs) <= 24
    assert sum(many.downloads) < 2000
