"""The definitions, from direct differences and with every pair in memory."""

from fractions import Fraction

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial.distance import pdist, squareform

SCIPY_NAMES = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}


def distance_matrix(X, metric):
    X = np.asarray(X).astype(np.float64)
    if metric == "precomputed":
        return X
    if metric == "correlation":
        shifted = X - X[:, :1]
        return distance_matrix(shifted - shifted.mean(axis=1, keepdims=True), "cosine")
    if metric != "cosine":
        return squareform(pdist(X, SCIPY_NAMES.get(metric, metric)))
    norms = np.linalg.norm(X, axis=1)
    unit = X / np.where(norms, norms, 1)[:, None]
    distances = squareform(pdist(unit, "sqeuclidean")) / 2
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


def dunn_index(X, labels, metric="euclidean", noise_label=-1):
    kept = np.flatnonzero(labels != noise_label)
    distances = distance_matrix(X, metric)[np.ix_(kept, kept)]
    together = labels[kept, None] == labels[kept]
    return distances[~together].min() / distances[together].max()


def dbcv_score(X, labels, metric="euclidean", noise_label=-1):
    """With Kruskal's algorithm, on the rows in lexical order."""
    order = np.lexsort(np.asarray(X).astype(np.float64).T[::-1])
    distances, labels = distance_matrix(X[order], metric), labels[order]
    clusters = [np.flatnonzero(labels == label) for label in set(labels.tolist()) - {noise_label}]
    clusters = [rows for rows in clusters if len(rows) > 1]
    cores = np.zeros(len(X))
    for rows in clusters:
        cores[rows] = [_core_distance(distances[row, rows], X.shape[1]) for row in rows]
    reach = np.maximum(distances, np.maximum.outer(cores, cores))
    inner, sparseness = [], []
    for rows in clusters:
        own, lower_cores = np.ix_(rows, rows), np.minimum.outer(cores[rows], cores[rows])
        edges = rows[_spanning_tree(reach[own], lower_cores, distances[own])]
        is_inner = np.bincount(edges.ravel()) > 1
        inner.append(np.flatnonzero(is_inner) if is_inner.any() else rows)
        inner_edges = edges[is_inner[edges].all(axis=1)]
        sparseness.append(reach[tuple((inner_edges if len(inner_edges) else edges).T)].max())
    total = 0
    for rows, own, within in zip(clusters, inner, sparseness, strict=True):
        between = reach[np.ix_(own, np.setdiff1d(np.concatenate(inner), own))].min()
        total += len(rows) * (between - within) / (max(between, within) or 1)
    return total / len(X)


def _core_distance(to_cluster, features):
    """In logarithms, which cannot overflow."""
    if not to_cluster.any():
        return 0
    log_sum = np.logaddexp.reduce(
        -features * np.log(to_cluster[to_cluster > 0], dtype=np.longdouble)
    )
    return np.exp((np.log(len(to_cluster) - 1) - log_sum) / features)


def _spanning_tree(reach, lower_cores, distances):
    """Values that agree in 33 bits are tied."""
    pairs = np.triu_indices(len(reach), 1)
    split = (np.frexp(table[pairs]) for table in (distances, lower_cores, reach))
    keys = [np.ldexp(np.round(fraction * 2**33), exponent) for fraction, exponent in split]
    forest, edges = DisjointSet(range(len(reach))), []
    for pair in np.transpose(pairs)[np.lexsort(keys)]:
        if forest.merge(*pair):
            edges.append(pair)
        if forest.n_subsets == 1:
            break
    return np.array(edges)
