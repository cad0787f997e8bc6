"""Trustworthiness and continuity where ranks tie, and with each form of X."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.manifold
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import gpumetrics as gm
from tests.cases.projections import projected
from tests.memory import at_most

X, PLANE = projected(np.random.default_rng(0), 300)
both = pytest.mark.parametrize("score", [gm.trustworthiness, gm.continuity])


@both
def test_the_form_of_the_points_does_not_matter(score):
    expected = pytest.approx(score(X, PLANE), rel=1e-13)
    assert score(cdist(X, X), PLANE, metric="precomputed") == expected
    assert score(scipy.sparse.csr_array(X), scipy.sparse.csr_array(PLANE)) == expected
    assert score(X + 1e6, PLANE * 1e-200) == expected
    assert score(X[:40], PLANE[:40], metric=lambda u, v: np.hypot.reduce(u - v)) == score(
        X[:40], PLANE[:40]
    )


@both
def test_a_projection_scores_between_a_collapsed_one_and_the_data_itself(score):
    assert score(X, np.zeros_like(PLANE)) < 0.7 < score(X, PLANE) < score(X, X) == 1


def test_tied_ranks_are_near_scikit_learns_arbitrary_order():
    digits = load_digits().data[:500]
    plane = digits @ np.random.default_rng(0).normal(size=(64, 2))
    expected = sklearn.manifold.trustworthiness(digits, plane)
    assert gm.trustworthiness(digits, plane) == pytest.approx(expected, abs=1e-4)


def test_no_matrix_of_all_pairs(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with at_most(megabytes=30):
        assert gm.continuity(*projected(np.random.default_rng(0), 4000)) > 0.8


def test_the_patch_reaches_it():
    with gm.patch_sklearn():
        assert "patched by gpumetrics" in repr(sklearn.manifold.trustworthiness)
        assert sklearn.manifold.trustworthiness(X, PLANE) == gm.trustworthiness(X, PLANE)
    assert "patched by gpumetrics" not in repr(sklearn.manifold.trustworthiness)


@pytest.mark.parametrize(
    ("plane", "k", "message"),
    [
        (PLANE[1:], 5, "X_embedded has 299"),
        (PLANE * np.nan, 5, "X_embedded contains"),
        (PLANE, 150, "n_neighbors"),
    ],
)
def test_bad_input_names_its_argument(plane, k, message):
    with pytest.raises(ValueError, match=message):
        gm.trustworthiness(X, plane, n_neighbors=k)
