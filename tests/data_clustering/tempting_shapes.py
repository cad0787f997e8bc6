"""Clusters whose centroids say little about which of them is nearest. Each is a list of them."""

import numpy as np


def _sphere(rng, n, features):
    points = rng.normal(size=(n, features))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _blobs(rng, sizes, features, apart=3.0):
    return [rng.normal(size=(n, features)) + rng.normal(0, apart, features) for n in sizes]


def rings(rng):
    """The centroid of every ring is at a point of the blob in the middle."""
    around = [radius * _sphere(rng, 30, 2) for radius in (2, 2.2, 5, 9)]
    return around + [0.2 * blob for blob in _blobs(rng, [15] * 4, 2, apart=10)]


def shells(rng):
    return [r * _sphere(rng, 30, 12) + rng.normal(0, 0.2, 12) for r in (0.1, 1, 1.05, 1.1, 2, 4)]


def heavy_tails(rng):
    return [rng.standard_cauchy((30, 3)) + rng.normal(0, 5, 3) for _ in range(6)]


def outliers(rng):
    """One far member moves a centroid and its variance much more than the mean distance."""
    clusters = _blobs(rng, [30] * 6, 4)
    for cluster, far in zip(clusters, (30, 100, 300, 1e7), strict=False):
        cluster[-1] += far * _sphere(rng, 1, 4)[0]
    return clusters


def needles(rng):
    """All the variance lies along one direction, which points at the next cluster or does not."""
    return [
        rng.normal(0, 4, (30, 1)) * _sphere(rng, 1, 5) + rng.normal(0, 1.5, 5) for _ in range(6)
    ]


def dumbbells(rng):
    """Each is two clumps, with another cluster at its centroid."""
    sides = np.where(np.arange(30) < 24, 1, -4)[:, None]
    return [0.05 * blob + sides * rng.normal(size=2) for blob in _blobs(rng, [30] * 6, 2)]


def interleaved(rng):
    return list(rng.normal(size=(6, 30, 10)))


def duplicates(rng):
    """Equal clusters tie, and some have no spread at all."""
    blob, other = _blobs(rng, [25, 25], 3)
    one_point = np.tile(blob[0], (25, 1))
    return [blob, blob, blob[:12], other, other, one_point, one_point[:9]]


def near_ties(rng):
    blob = rng.normal(size=(25, 10))
    return [1e-3 * blob + corner * (1 + 1e-4 * rng.normal()) for corner in np.eye(10)[:7]]


def singletons(rng):
    return _blobs(rng, [1] * 12 + [40, 1, 2, 1, 40, 2], 3, apart=1.5)


def uneven_sizes(rng):
    return _blobs(rng, [1, 90, 2, 2, 1, 3, 12, 1, 2, 33, 5, 1], 3)


def large_offset(rng):
    return [1e6 + blob for blob in _blobs(rng, [30] * 6, 10, apart=1)]


def distant_sites(rng):
    blobs = _blobs(rng, [25] * 7, 10, apart=1)
    return [blob + 1e5 * (index % 3 - 1) for index, blob in enumerate(blobs)]


def extreme_scales(rng):
    return [
        blob * 10.0 ** (index // 3 * 18 - 9) for index, blob in enumerate(_blobs(rng, [25] * 6, 2))
    ]


def many_features(rng):
    return [b * rng.uniform(0.9, 1.1) for b in _blobs(rng, [20, 25, 8, 20, 25], 768, apart=0.3)]


SHAPES = {
    make.__name__.replace("_", " "): make
    for make in (
        *(rings, shells, heavy_tails, outliers, needles, dumbbells, interleaved, duplicates),
        *(near_ties, singletons, uneven_sizes, large_offset, distant_sites, extreme_scales),
        many_features,
    )
}


def clustered(shape, dtype, seed=0):
    """The points, sorted by cluster, and their labels."""
    clusters = SHAPES[shape](np.random.default_rng(seed))
    labels = np.repeat(np.arange(len(clusters)), list(map(len, clusters)))
    return np.concatenate(clusters).astype(dtype), labels
