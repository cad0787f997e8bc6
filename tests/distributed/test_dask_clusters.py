"""Scores of points over blocks."""

import functools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gpumetrics
from gpumetrics._dask import pairs
from tests.agreement import assert_agrees
from tests.data_clustering.limits import limited
from tests.distributed.chunking import chunked, of_unknown_sizes

pytestmark = pytest.mark.usefixtures("synchronous")

SCORES = (
    gpumetrics.silhouette_score,
    gpumetrics.calinski_harabasz_score,
    gpumetrics.davies_bouldin_score,
)


def chebyshev(a, b):
    return np.abs(a - b).max()


@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "cosine", "correlation", "l1", "canberra", chebyshev]
)
def test_large_and_tiny_clusters_in_bounded_tiles(metric, monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.concatenate([np.zeros(70, int), np.arange(50) // 2, [98, 99]]))
    points = rng.integers(-1, 2, (len(labels), 2)) * rng.random((len(labels), 1))  # some are zero
    expected = gpumetrics.silhouette_score(points, labels, metric=metric)
    sums_between, sizes = pairs.sums_between, []

    def spy(*arguments):
        sums = sums_between(*arguments)
        sizes.extend(side.size for side in sums)
        return sums

    monkeypatch.setattr(pairs, "sums_between", spy)
    lazy = da.from_array(points, chunks=(40, 1))
    with limited(sums=256, rows=24):
        result = gpumetrics.silhouette_score(lazy, labels, metric=metric)
    assert_agrees(result, expected)
    assert max(sizes) <= 256


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-200, 0), (1e200, 0)])
def test_any_scale_and_offset(score, scale, offset):
    points, labels = np.array([[0.0], [1], [10], [11]]), np.array(["a", "a", "b", "b"])
    lazy = of_unknown_sizes(*np.split(scale * points + offset, [1, 1, 3]))
    assert_agrees(score(lazy, chunked(labels, sizes=[3, 1])), score(points, labels))


def test_a_seed_draws_the_same_sample_as_in_one_process():
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(60, 2)), rng.integers(3, size=60)
    lazy = of_unknown_sizes(*np.split(points, 20)), of_unknown_sizes(*np.split(labels, 20))
    options = {"sample_size": 12, "random_state": 1}
    expected = gpumetrics.silhouette_score(points, labels, **options)
    assert_agrees(gpumetrics.silhouette_score(*lazy, **options), expected)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(
    ("last", "labels", "message"),
    [(np.nan, [0, 0, 1], "X contains NaN"), (3, [0, 0, 0], "at least 2"), (3, [0, 1], "3 samples")],
)
def test_bad_data_is_refused(score, last, labels, message):
    with pytest.raises(ValueError, match=message):
        score(chunked(np.array([[1.0], [2], [last]]), sizes=[2, 1]), labels)


@pytest.mark.parametrize(
    "score", [*SCORES, functools.partial(SCORES[0], sample_size=12, random_state=1)]
)
def test_noise_is_left_out_of_arrays_and_frames(score):
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(60, 2)), rng.choice(["a", "b", "noise"], 60)
    points[20:40], labels[20:40] = np.nan, "noise"  # a whole chunk
    expected = score(points[labels != "noise"], labels[labels != "noise"])
    frame = dd.from_pandas(pd.DataFrame(points, columns=["x", "y"]).assign(label=labels), 3)
    for lazy in (
        (chunked(points, sizes=[20] * 3), labels.tolist()),
        (frame[["x", "y"]], frame.label),
    ):
        assert_agrees(score(*lazy, noise_label="noise"), expected)
    with pytest.raises(ValueError, match="all noise"):
        score(chunked(points, sizes=[20] * 3), [-1] * 60, noise_label=-1)
