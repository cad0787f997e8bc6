"""What the scores ask of a GPU."""

import numpy as np
import pytest

import gpumetrics
from tests.emulation import nvrtc

pytestmark = pytest.mark.emulated


def recorded(function, n, **options):
    import cupy

    from tests.emulation import device

    X = cupy.asarray(np.random.default_rng(0).normal(size=(n, 8)).astype(np.float16))
    labels = cupy.arange(n) % 3
    function(X, labels, **options)  # the first call also probes the device
    with device.recording() as log:
        function(X, labels, **options)
    return log


@pytest.mark.parametrize(
    ("name", "options", "launches", "syncs"),
    [
        ("silhouette_score", {}, 40, 7),
        ("silhouette_samples", {"metric": "cosine"}, 79, 8),
        ("calinski_harabasz_score", {}, 38, 9),
        ("davies_bouldin_score", {}, 38, 7),
    ],
)
def test_only_summaries_come_to_the_host(name, options, launches, syncs):
    log = recorded(getattr(gpumetrics, name), 1000, **options)
    assert len(log.launches) <= launches
    assert len(log.syncs) <= syncs
    assert sum(log.downloads) < 300


def test_no_tile_of_distances_is_stored():
    log = recorded(gpumetrics.silhouette_score, 1000)
    assert sum("sum_distances" in name for name in log.launches) == 1
    assert log.peak_bytes < 300 * 1000


@pytest.mark.parametrize(("name", "sweeps", "syncs"), [("dunn_index", 2, 8), ("dbcv_score", 6, 14)])
def test_gaps_take_a_launch_per_sweep_and_download_a_few_numbers_per_point(name, sweeps, syncs):
    log = recorded(getattr(gpumetrics, name), 600)
    searches = ("find_extremes", "sum_core_terms", "find_lightest_edges")
    assert 2 <= sum(any(map(launch.__contains__, searches)) for launch in log.launches) <= sweeps
    assert len(log.syncs) <= syncs
    assert sum(log.downloads) < 600 * 200
    assert log.peak_bytes < 600 * 300


def test_a_launch_for_the_gaps_is_bounded_at_any_size():
    import cupy

    from gpumetrics._geometry.distances.neighbours import Pairs
    from gpumetrics._geometry.neighbour_sweeps import tiles_of

    n, features = 100_000, 768
    points = cupy.broadcast_to(cupy.zeros(1), (n, features))
    pairs = Pairs(np.arange(n), np.zeros(n, int), np.full(n, n))
    sizes = [tile.size for _, tile in tiles_of(points, pairs)]
    assert sum(sizes) == n * n
    assert max(sizes) * features <= 1 << 34


def test_points_are_loaded_16_bytes_at_a_time():
    from gpumetrics._geometry.distances.centroids_cuda import SUM_RADII, SUM_SHIFTED
    from gpumetrics._geometry.distances.sums_cuda import SUM_DISTANCES

    for kernel, loads in ((SUM_DISTANCES, 2), (SUM_SHIFTED, 1), (SUM_RADII, 1)):
        assert nvrtc.wide_loads(kernel.source, kernel.variants[0]) >= loads
