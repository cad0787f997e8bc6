"""Noise in the plots of clusters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

import gpumetrics as gm
from gpumetrics import compare_clusterings, plot, silhouette_score
from tests.plot.helpers import blobs, legend

X, LABELS = make_blobs(80, centers=10 * np.eye(3), random_state=0)
NOISY = np.where(np.arange(80) % 4, LABELS, -1)


def test_noise_is_drawn_apart_from_the_clusters():
    ax = plot.clusters(X, NOISY)
    assert legend(ax) == ["0", "1", "2", "Noise (25%)"]
    assert [len(dots.get_offsets()) for dots in ax.collections] == [
        np.count_nonzero(label == NOISY) for label in (0, 1, 2, -1)
    ]
    assert legend(plot.clusters(X, NOISY, noise_label=None)) == ["-1", "0", "1", "2"]
    assert legend(plot.clusters(X, [-1] * 80)) == ["Noise (100%)"]


def test_noise_is_none_of_the_many_small_clusters():
    ax = plot.clusters(X, np.arange(80) % 40 - 1)
    assert [len(dots.get_offsets()) for dots in ax.collections] == [2] * 20 + [38, 2]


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


def test_points_in_a_plane_keep_their_coordinates_and_twenty_clusters_their_colours():
    labels = np.r_[np.arange(400) % 20, [-1] * 9]
    points = np.random.default_rng(0).normal(size=(409, 2)) + labels[:, None] * [3, 1]
    ax = plot.clusters(points, labels)
    *drawn, noise = ax.collections
    for label, dots in enumerate(drawn):
        assert dots.get_offsets().tolist() == points[labels == label].tolist()
    assert "component" not in ax.get_xlabel()
    assert noise.get_zorder() < min(dots.get_zorder() for dots in drawn)
    colours = np.array([dots.get_facecolor()[0, :3] for dots in drawn])
    assert np.sort(np.linalg.norm(colours[:, None] - colours, axis=2))[:, 1].min() > 0.2
    bands = plot.silhouette(points, labels).collections[0].get_facecolor()[:, :3]
    assert bands.tolist() == colours.tolist()


def test_a_finished_comparison_is_drawn_with_its_dbcv_and_names_get_no_lines():
    points, labels = blobs(60)
    labelings = {"true": labels, "merged": labels // 2, "random": np.arange(60) % 4}
    ax = plot.cluster_selection(gm.compare_clusterings(points, labelings, dbcv=True))
    assert any(text.startswith("DBCV\nhighest at merged") for text in legend(ax))
    assert {line.get_linestyle() for line in ax.lines} == {"None"}
    ax = plot.cluster_selection(points, dict(zip((0.5, 0.1, 0.3), labelings.values(), strict=True)))
    assert ax.lines[0].get_linestyle() == "-"
