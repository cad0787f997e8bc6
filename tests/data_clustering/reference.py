"""The definitions, from direct differences and with every pair in memory."""

from fractions import Fraction

import numpy as np
from scipy.spatial.distance import cdist

SCIPY_NAMES = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}


def distance_matrix(X, metric):
    X = np.asarray(X).astype(np.float64)
    if metric == "precomputed":
        return X
    if metric != "cosine":
        return cdist(X, X, SCIPY_NAMES.get(metric, metric))
    norms = np.linalg.norm(X, axis=1)
    unit = X / np.where(norms, norms, 1)[:, None]
    distances = cdist(unit, unit, "sqeuclidean") / 2
    distances[norms == 0] = distances[:, norms == 0] = 1
    np.fill_diagonal(distances, 0)
    return distances


def silhouette_samples(X, labels, metric="euclidean"):
    distances = distance_matrix(X, metric)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    values = np.zeros(len(codes))
    for row, code in enumerate(codes):
        sums = np.bincount(codes, distances[row])
        own, nearest = sums[code] / max(sizes[code] - 1, 1), np.delete(sums / sizes, code).min()
        if sizes[code] > 1 and max(own, nearest) > 0:
            values[row] = (nearest - own) / max(own, nearest)
    return values


def _centred_clusters(X, labels):
    """Each cluster less its centroid, and the centroids as exact fractions."""
    X = np.asarray(X).astype(np.float64)
    clusters, centroids = [], []
    for label in np.unique(labels):
        members = X[np.asarray(labels) == label]
        shifted = members.astype(np.longdouble) - members[0]
        mean = shifted.mean(axis=0)
        clusters.append((shifted - mean).astype(np.float64))
        parts = zip(members[0], mean, strict=True)
        centroids.append([Fraction(a) + Fraction(*b.as_integer_ratio()) for a, b in parts])
    return clusters, np.array(centroids)


def within_cluster_sum_of_squares(X, labels):
    return float(sum((cluster**2).sum() for cluster in _centred_clusters(X, labels)[0]))


def between_cluster_sum_of_squares(X, labels):
    clusters, centroids = _centred_clusters(X, labels)
    sizes = np.array([[len(cluster)] for cluster in clusters], dtype=object)
    mean = (sizes * centroids).sum(axis=0) / len(labels)
    return float((sizes * (centroids - mean) ** 2).sum())


def calinski_harabasz_score(X, labels):
    n, k = len(labels), len(np.unique(labels))
    ratio = between_cluster_sum_of_squares(X, labels) / within_cluster_sum_of_squares(X, labels)
    return ratio * (n - k) / (k - 1)


def davies_bouldin_score(X, labels):
    clusters, centroids = _centred_clusters(X, labels)
    radii = np.array([np.linalg.norm(cluster, axis=1).mean() for cluster in clusters])
    high = centroids.astype(np.float64)
    low = (centroids - np.vectorize(Fraction)(high)).astype(np.float64)
    apart = np.linalg.norm((high[:, None] - high) + (low[:, None] - low), axis=2)
    overlaps = (radii[:, None] + radii) / np.where(apart, apart, np.inf)
    return float(overlaps.max(axis=1).mean())
