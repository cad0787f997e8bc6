"""A score with `noise_label` is that of the other samples. The table of cases has the values."""

import numpy as np
import pytest
import scipy.sparse

import gpumetrics
from tests.agreement import assert_agrees

SCORES = [
    gpumetrics.silhouette_score,
    gpumetrics.calinski_harabasz_score,
    gpumetrics.davies_bouldin_score,
    gpumetrics.within_cluster_sum_of_squares,
    gpumetrics.between_cluster_sum_of_squares,
    gpumetrics.dunn_index,
]
X, LABELS = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 4
KEPT = LABELS != 1


@pytest.mark.parametrize("score", SCORES)
def test_noise_has_any_label_and_any_values(score):
    spoilt, expected = np.where(KEPT[:, None], X, np.nan), score(X[KEPT], LABELS[KEPT])
    assert score(spoilt, LABELS, noise_label=1) == expected
    assert score(spoilt, np.array(list("abcd"))[LABELS], noise_label="b") == expected
    assert score(X, LABELS, noise_label=-1) == score(X, LABELS)


@pytest.mark.parametrize("score", [*SCORES, gpumetrics.silhouette_samples])
def test_what_is_refused(score):
    with pytest.raises(ValueError, match="noise"):
        score(X, [-1] * 40, noise_label=-1)
    with pytest.raises(ValueError, match="noise_label must be of the same type"):
        score(X, LABELS, noise_label="1")
    with pytest.raises(ValueError, match="noise_label must be one label"):
        score(X, LABELS, noise_label=[1, 2])


@pytest.mark.parametrize(
    ("points", "metric"), [(scipy.sparse.csc_array(X), "cosine"), (X, "seuclidean")]
)
def test_silhouettes_on_the_host(points, metric):
    values = gpumetrics.silhouette_samples(points, LABELS, metric=metric, noise_label=1)
    assert np.isnan(values[~KEPT]).all()
    assert_agrees(values[KEPT], gpumetrics.silhouette_samples(X[KEPT], LABELS[KEPT], metric=metric))
