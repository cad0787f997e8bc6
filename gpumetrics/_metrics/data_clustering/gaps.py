"""Scores of the gaps between clusters, which need not be round."""

import functools
import math
from collections.abc import Callable, Hashable

import numpy as np

from gpumetrics._arrays.libraries import Array
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._geometry.cluster_gaps import density_gaps, plain_gaps, precomputed_gaps
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._geometry.distances.points import nonzero_or_one
from gpumetrics._geometry.inputs import (
    Distance,
    Labeling,
    check_noise_label,
    find_labeling,
    read_cluster_labels,
    read_distance,
    read_points,
    require_scorable,
)
from gpumetrics._inputs.options import check_flag
from gpumetrics._metrics.data_clustering.placing import placed, scored_rows, without_noise
from gpumetrics._metrics.registry import metric as declare
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._runtime.progress import Advance, progress_bar

_gap_metric = functools.partial(
    declare,
    "clustering",
    cannot_stream="it needs the distances between all pairs of samples",
    on_host="the same cases as the silhouette, and cosine distances if X has a row of zeros",
)


@_gap_metric(greater_is_better=True)
def dunn_index(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: str | Callable[..., float] = "euclidean",
    noise_label: Hashable = -1,
    progress: bool = False,
) -> float:
    """The least distance between two clusters over the greatest within one. Higher is better.

    Both are distances between two samples, so one outlier can decide the score. It takes
    O(n² d) time, and as scratch a float64 copy of X and tiles of bounded size.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        With metric="precomputed", the (n_samples, n_samples) distances.
    labels : array-like of shape (n_samples,)
        At least 2 clusters, and fewer clusters than samples.
    metric : str or callable, default="euclidean"
        As for `silhouette_samples`.
    noise_label : label or None, default=-1
        Samples with this label, as DBSCAN and HDBSCAN give it, are left out; None if no label
        is noise.
    progress : bool, default=False
        Draw a progress bar on stderr.

    Returns
    -------
    float
        0 if two clusters have a point in common; else infinity if every cluster is one point,
        repeated.

    See Also
    --------
    dbcv_score : Judges each cluster, by its density.
    silhouette_score : Uses mean distances.

    Examples
    --------
    >>> from gpumetrics import dunn_index
    >>> dunn_index([[0], [2], [10], [14]], [0, 0, 1, 1])
    2.0
    """
    return _score(_dunn, X, labels, read_distance(metric, {}), noise_label, progress, "Dunn")


@_gap_metric(greater_is_better=True)
def dbcv_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: str | Callable[..., float] = "euclidean",
    noise_label: Hashable = -1,
    progress: bool = False,
) -> float:
    """Density-based clustering validation (DBCV), from -1 to 1. Higher is better.

    A cluster scores well if it is denser everywhere inside than the densest gap to another,
    whatever its shape. The result is the mean of that over all samples, with 0 for noise. It
    takes O(n² d) time for a few passes, and as scratch copies of X and tiles of bounded size.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points.
    labels : array-like of shape (n_samples,)
        At least 2 clusters of two or more samples. A sample alone in its cluster is noise.
    metric : str or callable, default="euclidean"
        As for `silhouette_samples`, but not "precomputed": densities depend on n_features.
    noise_label : label or None, default=-1
        The label of noise, as DBSCAN and HDBSCAN give it; None if no label is.
    progress : bool, default=False
        Draw a progress bar on stderr.

    Returns
    -------
    float

    See Also
    --------
    compare_clusterings : Picks among several labelings, also by DBCV.
    silhouette_score : For round clusters.

    Notes
    -----
    Each cluster has a minimum spanning tree under mutual reachability, which has many ties.
    They go to the edge whose denser end is densest, then to the shorter one, and then by the
    coordinates, so neither the order of the rows nor the names of the labels matter. hdbscan's
    `validity_index` breaks them by the order of the rows, and so differs.
    A duplicate of a sample adds nothing to its density.

    References
    ----------
    * Moulavi, Jaskowiak, Campello, Zimek and Sander (2014). Density-based clustering validation.

    Examples
    --------
    >>> from gpumetrics import dbcv_score
    >>> round(dbcv_score([[0], [1], [11], [12], [50]], [0, 0, 1, 1, -1]), 4)
    0.72
    """
    distance = read_distance(metric, {})
    require_coordinates(distance)
    return _score(dbcv, X, labels, distance, noise_label, progress, "DBCV")


def _score(
    score: Callable[[Array, Labeling, Distance, Advance], float],
    X: ArrayLike,
    labels: ArrayLike,
    distance: Distance,
    noise_label: Hashable,
    progress: bool,
    title: str,
) -> float:
    check_noise_label(noise_label)
    check_flag("progress", progress)
    points = read_points(X, sparse=True, square=distance.metric == "precomputed")
    operands = [read_cluster_labels(labels, points.shape[0])]
    with placed(points, operands, distance, all_pairs=True) as (points, (operand,)):
        labeling = find_labeling(operand, noise_label)
        with progress_bar(title, shown=progress) as advance:
            return score(points, labeling, distance, advance)


def _dunn(points: Array, labeling: Labeling, distance: Distance, advance: Advance) -> float:
    require_scorable(labeling.partition)
    points, subset = scored_rows(points, labeling, distance)
    if distance.metric == "precomputed":
        least, greatest = precomputed_gaps(points, subset, labeling.partition, advance)
    else:
        least, greatest = plain_gaps(points, labeling.partition, distance, advance)
    if not greatest:
        return math.inf if least else 0.0
    return float(least) / float(greatest)


def require_coordinates(distance: Distance) -> None:
    if distance.metric == "precomputed":
        raise InvalidArgumentError(
            "DBCV cannot take metric='precomputed', since its densities depend on the number of "
            "features. Pass the points as X, and the distance by name or as a function."
        )


def has_dbcv(partition: Partition) -> bool:
    return int(np.count_nonzero(partition.sizes > 1)) > 1


def dbcv(points: Array, labeling: Labeling, distance: Distance, advance: Advance) -> float:
    partition = labeling.partition
    sizes = partition.sizes[partition.sizes > 1]
    if not has_dbcv(partition):
        raise ValueError(
            f"DBCV needs at least 2 clusters of two or more samples, but labels has {len(sizes)}, "
            "noise aside. noise_label says which label is noise."
        )
    kept = without_noise(points, labeling)
    separation, sparseness = density_gaps(kept, partition, distance, advance)
    validity = (separation - sparseness) / nonzero_or_one(np.maximum(separation, sparseness))
    return math.fsum(sizes * validity) / int(points.shape[0])
