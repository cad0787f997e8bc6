"""The neighbours that a projection keeps, against scikit-learn, on data without ties."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import manifold

from tests.cases import Case, widened


def projected(rng, n):
    X = rng.normal(size=(n, 12)) * np.geomspace(3, 0.5, 12)
    return X, X[:, :2] + 0.2 * rng.normal(size=(n, 2))


def trustworthiness(X, X_embedded, **options):
    return float(manifold.trustworthiness(widened(X), widened(X_embedded), **options))


def continuity(X, X_embedded, *, metric="euclidean", n_neighbors=5):
    """Trustworthiness with the spaces exchanged, by its formula, since the metric is that of X."""
    n, k, itself = len(X), n_neighbors, np.diag(np.full(len(X), np.inf))
    neighbours = np.argsort(cdist(X, X, metric) + itself)[:, :k]
    ranks = np.argsort(np.argsort(cdist(X_embedded, X_embedded) + itself)) + 1
    excess = np.maximum(np.take_along_axis(ranks, neighbours, 1) - k, 0).sum()
    return float(1 - 2 * excess / (n * k * (2 * n - 3 * k - 1)))


def _case(reference, options, **settings):
    settings = {"sizes": (61,), "real_size": 5003, **settings}
    return Case(reference.__name__, projected, options, reference=reference, **settings)


CASES = [
    _case(trustworthiness, {}, dtypes=("float64", "float32")),
    _case(trustworthiness, {"n_neighbors": 20, "metric": "cosine"}),
    _case(trustworthiness, {"n_neighbors": 1, "metric": "chebyshev"}),
    _case(continuity, {}),
    _case(continuity, {"n_neighbors": 3, "metric": "cityblock"}),
]
