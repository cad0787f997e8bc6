"""The silhouette: how much nearer a point is to its own cluster than to the next."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gpumetrics._arrays.lazy import any_dask
from gpumetrics._arrays.libraries import Array, copy_beside, namespace
from gpumetrics._geometry.distance_sweeps import SilhouetteTerms
from gpumetrics._geometry.distances.partition import Partition, inverse
from gpumetrics._geometry.distances.points import nonzero_or_one
from gpumetrics._geometry.inputs import (
    Labeling,
    check_noise_label,
    find_labeling,
    partition_of,
    read_cluster_labels,
    read_distance,
    read_points,
    require_scorable,
)
from gpumetrics._geometry.silhouette_terms import silhouette_terms
from gpumetrics._inputs.options import check_flag, check_number, legacy_generator
from gpumetrics._metrics.data_clustering.placing import placed, scored_rows
from gpumetrics._metrics.registry import metric as declare
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._metrics.value import deliver
from gpumetrics._runtime.progress import progress_bar
from gpumetrics._state.samples import zero_unless

_silhouette_metric = functools.partial(
    declare,
    "clustering",
    cannot_stream="it needs the distances between all pairs of samples",
    on_host="sparse X, callables, and distances other than euclidean, sqeuclidean, cosine, "
    "correlation, manhattan and precomputed, or with keywords",
)


@_silhouette_metric(over_dask="tasks over pairs of tiles", greater_is_better=True)
def silhouette_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: str | Callable[..., float] = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    noise_label: Hashable = None,
    progress: bool = False,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`, from -1 to 1. Higher is better.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points; with metric="precomputed", the (n_samples, n_samples) distances.
    labels : array-like of shape (n_samples,)
        Each point's cluster: from 2 to n_samples − 1 distinct values.
    metric : str or callable, default="euclidean"
        The distance. `silhouette_samples` lists them, with their costs.
    sample_size : int, optional
        Score this many samples, drawn without replacement, among themselves.
    random_state : int, RandomState or Generator, optional
        For that draw. A seed picks the samples that it picks in scikit-learn.
    noise_label : optional
        Samples with this label, such as DBSCAN's -1, are left out, before any draw.
    progress : bool, default=False
        Draw a progress bar on stderr.
    **kwds
        Passed to the callable, or to `scipy.spatial.distance.cdist`.

    Returns
    -------
    float

    See Also
    --------
    silhouette_samples : The value of each point.
    compare_clusterings : Several labelings from one pass.

    References
    ----------
    * Rousseeuw (1987). Silhouettes: a graphical aid to the interpretation and validation of cluster
      analysis.

    Examples
    --------
    >>> from gpumetrics import silhouette_score
    >>> round(silhouette_score([[0], [1], [10], [11]], [0, 0, 1, 1]), 4)
    0.8997
    """
    if sample_size is not None:
        check_number("sample_size", sample_size, 1, integer=True)
    check_noise_label(noise_label)
    generator = legacy_generator(random_state)
    if any_dask(X, labels):
        from gpumetrics._dask.pairs import PointScore, mean_score  # slow to import

        score = PointScore(read_distance(metric, kwds), silhouettes)
        return mean_score(score, X, labels, noise_label, sample_size, generator)

    def mean(values: Array, labeling: Labeling) -> float:
        return float(namespace(values).mean(values))

    return _score(mean, X, labels, metric, kwds, noise_label, progress, sample_size, generator)


@_silhouette_metric(greater_is_better=True)
def silhouette_samples(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: str | Callable[..., float] = "euclidean",
    noise_label: Hashable = None,
    progress: bool = False,
    **kwds: Any,
) -> Array:
    """Each sample's (b − a) / max(a, b), or 0 for one that is alone in its cluster.

    a is its mean distance to the rest of its cluster, and b the least of its mean distances to
    the other clusters. Scratch memory is one copy of X and blocks of bounded size, for any
    number of clusters.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        With metric="precomputed", the (n_samples, n_samples) distances.
    labels : array-like of shape (n_samples,)
        From 2 to n_samples − 1 distinct values.
    metric : str or callable, default="euclidean"
        "euclidean" ("l2") takes up to O(n² d) time, and less where clusters can be ruled out as
        a sample's nearest. "sqeuclidean", "cosine", "correlation" and "manhattan" ("l1",
        "cityblock") are exact in about O(n k d). These and "precomputed" run where X is.
        scikit-learn's other names, a symmetric function of two rows, and sparse X run on the
        host.
    noise_label : optional
        Samples with this label, such as DBSCAN's -1, are left out, and their own value is NaN.
    progress : bool, default=False
        Draw a progress bar on stderr.
    **kwds
        Passed to the callable, or to `scipy.spatial.distance.cdist`. `n_jobs` and
        `working_memory` are accepted and have no effect.

    Returns
    -------
    float64 array of shape (n_samples,)
        In the library and on the device of X. Distances between float32 or narrower points may
        use float32 arithmetic, which keeps each value within 1e-5 and their mean within 1e-6.

    See Also
    --------
    silhouette_score : Their mean.
    gpumetrics.plot.silhouette : Draws them.

    References
    ----------
    * Rousseeuw (1987). Silhouettes: a graphical aid to the interpretation and validation of cluster
      analysis.

    Examples
    --------
    >>> from gpumetrics import silhouette_samples
    >>> silhouette_samples([[0], [2], [7], [20]], [5, 5, 8, 11]).round(3)
    array([0.714, 0.6  , 0.   , 0.   ])
    """
    check_noise_label(noise_label)

    def unsorted(values: Array, labeling: Labeling) -> Array:
        xp, (codes, kept, partition) = namespace(values), labeling
        if kept is None:
            return deliver(xp.take(values, inverse(partition.order)), X)
        (noise,) = xp.nonzero(codes < 0)
        order = xp.concat([xp.take(kept, partition.order), noise])
        values = xp.concat([values, xp.full_like(noise, math.nan, dtype=xp.float64)])
        return deliver(xp.take(values, inverse(order)), X)

    return _score(unsorted, X, labels, metric, kwds, noise_label, progress)


def _score(
    finish: Callable[[Array, Labeling], Any],
    X: ArrayLike,
    labels: ArrayLike,
    metric: object,
    keywords: dict[str, Any],
    noise_label: Hashable,
    progress: bool,
    sample_size: int | None = None,
    generator: Any = None,
) -> Any:
    """`finish` of the silhouettes in the order of the partition, on their device and stream."""
    check_flag("progress", progress)
    distance = read_distance(metric, keywords)
    points = read_points(X, sparse=True, square=distance.metric == "precomputed")
    n = points.shape[0]
    labelings = [read_cluster_labels(labels, n)]
    with placed(points, labelings, distance, min(n, sample_size or n)) as (points, (operand,)):
        labeling = find_labeling(operand, noise_label)
        (points, subset), partition = scored_rows(points, labeling, distance), labeling.partition
        if sample_size is not None:
            drawn = copy_beside(
                generator.permutation(partition.n_rows)[:sample_size], labeling.codes
            )
            subset = drawn if subset is None else namespace(drawn).take(subset, drawn)
            partition = partition_of(namespace(drawn).take(partition.codes, drawn))
        require_scorable(partition)
        with progress_bar("silhouette", shown=progress) as advance:
            terms = silhouette_terms(points, subset, partition, distance, advance)
            return finish(sorted_silhouettes(terms, partition), labeling)


def sorted_silhouettes(terms: SilhouetteTerms, partition: Partition) -> Array:
    sizes = copy_beside(partition.sizes.astype(np.float64), terms.own_sums)
    return silhouettes(*terms, namespace(sizes).take(sizes, partition.sorted_codes))


def silhouettes(own_sums: Array, nearest_means: Array, own_sizes: Array) -> Array:
    xp = namespace(own_sums)
    own_means = own_sums / nonzero_or_one(own_sizes - 1)
    larger = xp.maximum(own_means, nearest_means)
    with np.errstate(invalid="ignore"):
        values = (nearest_means - own_means) / larger
    return zero_unless((own_sizes > 1) & ~xp.isnan(values), values)
