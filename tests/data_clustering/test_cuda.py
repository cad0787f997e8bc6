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


def test_points_are_loaded_16_bytes_at_a_time():
    from gpumetrics._kernels.distances.centroids_cuda import SUM_RADII, SUM_SHIFTED
    from gpumetrics._kernels.distances.sums_cuda import SUM_DISTANCES

    for kernel, loads in ((SUM_DISTANCES, 2), (SUM_SHIFTED, 1), (SUM_RADII, 1)):
        assert nvrtc.wide_loads(kernel.source, kernel.variants[0]) >= loads
