"""Noise in the plots of clusters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

from gpumetrics import compare_clusterings, plot, silhouette_score

X, LABELS = make_blobs(80, centers=10 * np.eye(3), random_state=0)
NOISY = np.where(np.arange(80) % 4, LABELS, -1)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_noise_is_drawn_apart_from_the_clusters():
    ax = plot.clusters(X, NOISY)
    assert legend(ax) == ["0", "1", "2", "Noise (25%)"]
    assert [len(dots.get_offsets()) for dots in ax.collections] == [
        np.count_nonzero(label == NOISY) for label in (0, 1, 2, -1)
    ]
    assert legend(plot.clusters(X, NOISY, noise_label=None)) == ["-1", "0", "1", "2"]
    assert legend(plot.clusters(X, [-1] * 80)) == ["Noise (100%)"]


def test_noise_is_none_of_the_many_small_clusters():
    ax = plot.clusters(X, np.arange(80) % 20 - 1)
    assert [len(dots.get_offsets()) for dots in ax.collections] == [4] * 7 + [48, 4]


@pytest.mark.parametrize("options", [{}, {"sample_size": 30, "random_state": 0}])
def test_silhouettes_leave_noise_out_and_say_so(options):
    ax = plot.silhouette(X, NOISY, **options)
    assert len(ax.collections[0].get_paths()) == 3
    assert_allclose(ax.lines[0].get_xdata(), silhouette_score(X, NOISY, noise_label=-1, **options))
    assert legend(ax)[0].endswith("without 25% noise")
    with pytest.raises(ValueError, match="all noise"):
        plot.silhouette(X, [-1] * 80)


def test_each_ring_is_on_the_best_point_of_its_curve():
    labelings = {"noisy": NOISY, "three": LABELS, "two": LABELS % 2}
    ax, scores = plot.cluster_selection(X, labelings), compare_clusterings(X, labelings).scores
    silhouette, ring, calinski_harabasz = ax.lines[:3]
    weighed = np.array([row.silhouette * (1 - row.noise_share) for row in scores.values()])
    assert_allclose(silhouette.get_ydata(), (weighed - weighed.min()) / np.ptp(weighed))
    assert_allclose(ring.get_xydata(), [[1, 1]])
    assert_allclose(calinski_harabasz.get_ydata(), [np.nan, 1, 0])


def test_huge_points_are_drawn_or_refused():
    huge, plain = (plot.clusters(X * unit, LABELS) for unit in (1e280, 1))
    huge.figure.canvas.draw()
    assert_allclose(huge.collections[0].get_offsets() / 1e280, plain.collections[0].get_offsets())
    with pytest.raises(ValueError, match="too large to draw"):
        plot.clusters(X * 1e307, LABELS)
