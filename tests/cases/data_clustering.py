"""Scores of points and their cluster labels."""

import numpy as np
import sklearn.metrics
from scipy.spatial.distance import cdist

from gpumetrics._geometry.distances.sums import tensor_cores_at_any_size
from tests.cases import FLOATS, Case
from tests.data_clustering import reference

NARROW = FLOATS[1:]
TILE_EDGES = (5, 127, 128, 129, 515)  # of a CUDA tile, and past a host tile
REAL_SIZE = 12_007
DISTANCES = ("sqeuclidean", "cosine", "manhattan", "correlation", "chebyshev")


def _blobs(rng, n, features, clusters):
    labels = rng.permutation(np.arange(n) % clusters)
    return 2 * rng.normal(size=(clusters, features))[labels] + rng.normal(
        size=(n, features)
    ), labels


def blobs(rng, n):
    return _blobs(rng, n, 19, 3)


def plane(rng, n):
    return _blobs(rng, n, 2, 2)


def one_packet(rng, n):
    return _blobs(rng, n, 4, 2)


def wide(rng, n):
    return _blobs(rng, n, 300, 4)


def tiny_clusters(rng, n):
    return rng.normal(size=(n, 5)), 3 * rng.integers(-n // 4, n // 4, n)


def counts(rng, n):
    return rng.integers(0, 4, (n, 3)) * 40, rng.integers(0, 4, n)


def distances(rng, n):
    points, labels = blobs(rng, n)
    return cdist(points, points), labels


def some_duplicates(rng, n):
    """Tensor cores redo a few pairs of most tiles, and refuse the last cluster's own."""
    points, labels = _blobs(rng, n, 53, 2)
    points[:9] = points[9:18]
    points[-30:], labels[-30:] = points[-1], 2
    return points, labels


class OnTensorCores(Case):
    def run(self, backend, dtype, size):
        with tensor_cores_at_any_size():
            return super().run(backend, dtype, size)


def noisy(rng, n):
    """With noise, a duplicate, and a sample alone in its cluster."""
    points, labels = _blobs(rng, n, 3, 2)
    points[-1], labels[-1], labels[-2], labels[2:-2:9] = points[0], labels[0], 7, -1
    return points, labels


def silhouette(data, metric, kind=Case, **row):
    narrow = row.get("dtypes", ("float64",))[0] in NARROW
    row |= {"atol": 1e-5, "rtol": 0} if narrow else {}
    row |= {"reference": reference.silhouette_samples, "real_size": REAL_SIZE}
    return kind("silhouette_samples", data, {"metric": metric}, **row)


def dispersion(metric, data, **row):
    return Case(metric, data, reference=getattr(reference, metric), atol=0, **row)


def gaps(metric, data, options=None, **row):
    return Case(
        metric, data, options or {}, reference=getattr(reference, metric), real_size=3001, **row
    )


def without_noise(metric, data=noisy, /, **options):
    def of_the_rest(X, labels, noise_label, **options):
        kept, function = labels != noise_label, getattr(reference, metric, None)
        X = X[np.ix_(kept, kept)] if options.get("metric") == "precomputed" else X[kept]
        found = (function or getattr(sklearn.metrics, metric))(X, labels[kept], **options)
        if not np.ndim(found):
            return found
        values = np.full(len(labels), np.nan)
        values[kept] = found
        return values

    options = {"noise_label": -1} | options
    return Case(metric, data, options, reference=of_the_rest, real_size=3001)


# JAX compiles for each shape, so the rows to sanitize share their first size, which it runs.
CASES = [
    Case("silhouette_score", blobs, real_size=REAL_SIZE),
    Case("silhouette_score", blobs, dtypes=NARROW, atol=1e-6, real_size=REAL_SIZE),
    Case("silhouette_score", blobs, {"sample_size": 90, "random_state": 3}),
    Case(
        "silhouette_score",
        distances,
        {"metric": "precomputed", "sample_size": 90, "random_state": 3},
        real_size=3001,
    ),
    Case("silhouette_score", blobs, {"metric": "minkowski", "p": 3}, real_size=3001),
    silhouette(blobs, "euclidean", sizes=TILE_EDGES),
    silhouette(plane, "l2", sizes=(131, 9), sanitize=True),
    silhouette(blobs, "l2", dtypes=NARROW, sizes=TILE_EDGES),
    silhouette(plane, "euclidean", dtypes=("float32",), sizes=(131,), sanitize=True),
    silhouette(wide, "euclidean", dtypes=("float32",), sizes=(140, 9), sanitize=True),
    silhouette(some_duplicates, "l2", OnTensorCores, dtypes=NARROW, sizes=(170,), sanitize=True),
    silhouette(tiny_clusters, "euclidean", sizes=(130, 600)),
    silhouette(counts, "euclidean", dtypes=("int64", "uint8")),
    silhouette(blobs, "sqeuclidean", dtypes=FLOATS),
    silhouette(tiny_clusters, "sqeuclidean", sizes=(900,)),
    silhouette(blobs, "cosine", dtypes=FLOATS),
    silhouette(blobs, "correlation", dtypes=FLOATS),
    silhouette(counts, "cosine", dtypes=("int64",)),
    silhouette(blobs, "manhattan", sizes=(257, 9), sanitize=True),
    silhouette(blobs, "l1", dtypes=NARROW, sizes=(257, 9), sanitize=True),
    silhouette(wide, "manhattan", dtypes=("float32",), sizes=(140, 9), sanitize=True),
    silhouette(plane, "cityblock", sizes=(4099,)),
    silhouette(tiny_clusters, "manhattan"),
    silhouette(distances, "precomputed", dtypes=FLOATS),
    dispersion("calinski_harabasz_score", blobs, dtypes=FLOATS, sizes=(5, 4099)),
    dispersion("calinski_harabasz_score", wide),
    dispersion("davies_bouldin_score", plane, sizes=(131, 515), sanitize=True),
    dispersion("davies_bouldin_score", blobs, dtypes=FLOATS, sizes=(5, 4099)),
    dispersion("davies_bouldin_score", wide),
    dispersion(
        "davies_bouldin_score", wide, dtypes=("float32",), sizes=(140, 1100, 9), sanitize=True
    ),
    dispersion("davies_bouldin_score", one_packet, dtypes=("float32",), sizes=(900,)),
    dispersion("davies_bouldin_score", tiny_clusters, sizes=(900,), real_size=3001),
    dispersion("within_cluster_sum_of_squares", blobs, dtypes=FLOATS[:2]),
    dispersion("within_cluster_sum_of_squares", counts, dtypes=("int64", "uint8")),
    dispersion("between_cluster_sum_of_squares", blobs, dtypes=FLOATS[:2]),
    dispersion("between_cluster_sum_of_squares", tiny_clusters, real_size=3001),
    without_noise("silhouette_score", sample_size=90, random_state=3),
    without_noise(
        "silhouette_score",
        distances,
        metric="precomputed",
        noise_label=1,
        sample_size=90,
        random_state=3,
    ),
    without_noise("silhouette_samples"),
    without_noise("silhouette_samples", distances, metric="precomputed", noise_label=0),
    without_noise("calinski_harabasz_score"),
    without_noise("davies_bouldin_score"),
    without_noise("within_cluster_sum_of_squares"),
    without_noise("between_cluster_sum_of_squares"),
    gaps("dbcv_score", noisy, sizes=(14, 70), sanitize=True),
    gaps("dbcv_score", blobs, dtypes=FLOATS, sizes=(6, 63, 64, 65, 257)),
    gaps("dbcv_score", wide, sizes=(40,)),
    gaps("dbcv_score", plane, sizes=(1100,)),
    gaps("dbcv_score", tiny_clusters, sizes=(300,)),
    gaps("dbcv_score", counts, dtypes=("int64", "uint8"), sizes=(130,)),
    *(gaps("dbcv_score", noisy, {"metric": name}, sizes=(70,)) for name in DISTANCES),
    gaps("dunn_index", blobs, sizes=(257, 70), sanitize=True),
    gaps("dunn_index", plane, dtypes=FLOATS, sizes=(3, 64, 65, 257)),
    gaps("dunn_index", tiny_clusters),
    gaps("dunn_index", distances, {"metric": "precomputed", "noise_label": 1}, dtypes=FLOATS[:2]),
    *(
        gaps("dunn_index", noisy, {"metric": name, "noise_label": -1}, sizes=(70,))
        for name in DISTANCES
    ),
]
