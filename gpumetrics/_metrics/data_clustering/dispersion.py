"""Scores from the clusters' centroids and the spread around them."""

import contextlib
import functools
import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.lazy import any_dask
from gpumetrics._arrays.libraries import Array, device_of, dtype_name, namespace
from gpumetrics._dask.clusters import MeasuredBlocks, measure_blocks
from gpumetrics._geometry.cluster_moments import ClusterMoments, cluster_moments
from gpumetrics._geometry.distances.centroids import centroid_distances, radius_sums
from gpumetrics._geometry.distances.partition import Partition, every_row
from gpumetrics._geometry.distances.points import (
    UNDERFLOW,
    Extent,
    extent,
    scaled_rows,
    squared_norms,
)
from gpumetrics._geometry.inputs import (
    check_noise_label,
    find_labeling,
    finite_extent,
    read_cluster_labels,
    read_points,
    require_scorable,
    too_wide_a_range,
)
from gpumetrics._metrics.data_clustering.placing import placed, without_noise
from gpumetrics._metrics.registry import metric
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._runtime.limits import limits_for, map_beside
from gpumetrics._runtime.threads import even_slices

_TAKES_POINTS = "it scores points and their labels, not predictions"
# Outside these sums of squares, float64 squares may have overflowed or vanished.
_SAFE_SQUARES = (1e-200, 1e200)
# Two clusters that overlap by more than this have centroids that differ by rounding alone.
_COINCIDENT = 1e13
_STRIPS_AT_ONCE = 64  # each holds a number per cluster


@metric(
    "clustering",
    cannot_stream=_TAKES_POINTS,
    over_dask="two passes over the chunks",
    greater_is_better=False,
)
def within_cluster_sum_of_squares(
    X: ArrayLike, labels: ArrayLike, *, noise_label: Hashable = None
) -> float:
    """The sum of the squared distances from each sample to its cluster's centroid.

    This is the inertia that k-means minimises. It falls as clusters are added.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The points.
    labels : array-like of shape (n_samples,)
        Any number of clusters.
    noise_label : optional
        Samples with this label, such as DBSCAN's -1, are left out.

    Returns
    -------
    float

    See Also
    --------
    compare_clusterings : Finds its elbow over several labelings.

    Examples
    --------
    >>> from gpumetrics import within_cluster_sum_of_squares
    >>> within_cluster_sum_of_squares([[0], [2], [10], [12]], [0, 0, 1, 1])
    4.0
    """
    with _measured(X, labels, noise_label, between=False) as clusters:
        return unscaled(clusters, within_squares(clusters.moments))


@metric(
    "clustering",
    cannot_stream=_TAKES_POINTS,
    over_dask="two passes over the chunks",
    greater_is_better=True,
)
def between_cluster_sum_of_squares(
    X: ArrayLike, labels: ArrayLike, *, noise_label: Hashable = None
) -> float:
    """The sum, over the samples, of the squared distance from their centroid to the mean of X.

    With `within_cluster_sum_of_squares` it adds up to the total sum of squares.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The points.
    labels : array-like of shape (n_samples,)
        Any number of clusters.
    noise_label : optional
        Samples with this label, such as DBSCAN's -1, are left out.

    Returns
    -------
    float

    See Also
    --------
    calinski_harabasz_score : From the ratio of the two.

    Examples
    --------
    >>> from gpumetrics import between_cluster_sum_of_squares
    >>> between_cluster_sum_of_squares([[0], [2], [10], [12]], [0, 0, 1, 1])
    100.0
    """
    with _measured(X, labels, noise_label) as clusters:
        return unscaled(clusters, between_squares(clusters.moments))


@metric(
    "clustering",
    cannot_stream=_TAKES_POINTS,
    over_dask="two passes over the chunks",
    greater_is_better=True,
)
def calinski_harabasz_score(
    X: ArrayLike, labels: ArrayLike, *, noise_label: Hashable = None
) -> float:
    """The variance between clusters over the variance within them. Higher is better.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The points.
    labels : array-like of shape (n_samples,)
        From 2 to n_samples − 1 distinct values.
    noise_label : optional
        Samples with this label, such as DBSCAN's -1, are left out.

    Returns
    -------
    float
        1.0 if every sample lies on its centroid, as in scikit-learn.

    See Also
    --------
    silhouette_score : From the distances between points.
    compare_clusterings : Several scores of several labelings.

    References
    ----------
    * Caliński and Harabasz (1974). A dendrite method for cluster analysis.

    Examples
    --------
    >>> from gpumetrics import calinski_harabasz_score
    >>> calinski_harabasz_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    50.0
    """
    with _measured(X, labels, noise_label) as clusters:
        require_scorable(clusters.partition)
        return calinski_harabasz(clusters, without_spread=1.0)


@metric(
    "clustering",
    cannot_stream="it reads the data twice: for the centroids, then the radii",
    over_dask="three passes over the chunks",
    greater_is_better=False,
)
def davies_bouldin_score(X: ArrayLike, labels: ArrayLike, *, noise_label: Hashable = None) -> float:
    """The mean, over the clusters, of the overlap with the most similar other. Lower is better.

    Two clusters overlap by the sum of their radii (mean distances to the centroid) over the
    distance between their centroids. As in scikit-learn, a pair whose centroids coincide is left
    out; here that means to 1e-13 of their radii, so the score does not depend on the unit of X.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The points.
    labels : array-like of shape (n_samples,)
        From 2 to n_samples − 1 distinct values.
    noise_label : optional
        Samples with this label, such as DBSCAN's -1, are left out.

    Returns
    -------
    float

    See Also
    --------
    compare_clusterings : Several scores of several labelings.

    References
    ----------
    * Davies and Bouldin (1979). A cluster separation measure.

    Examples
    --------
    >>> from gpumetrics import davies_bouldin_score
    >>> davies_bouldin_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    0.2
    """
    with _measured(X, labels, noise_label) as clusters:
        require_scorable(clusters.partition)
        return davies_bouldin(clusters, coincident=0.0)


class Measured(NamedTuple):
    """Clusters whose `points` are those of X times `scale`, and their moments."""

    X: Array
    points: Array
    partition: Partition
    moments: ClusterMoments
    scale: float

    def radii(self) -> Array:
        sizes, anchors, offsets, _ = self.moments
        return radius_sums(self.points, self.partition, anchors, offsets) / sizes

    def extent(self) -> Extent:
        return extent(self.X)


def measure(X: Array, partition: Partition, *, between: bool = True) -> Measured:
    """One pass, unless the squares may have overflowed or vanished: then X is refused or scaled.

    `between` says that the squared distances between centroids must be safe as well.
    """
    moments, is_wide = cluster_moments(X, partition), dtype_name(X) == "float64"
    low, high = _SAFE_SQUARES if is_wide else (-math.inf, math.inf)
    is_safe = low < within_squares(moments) < high
    if is_safe and not (between and is_wide and _span(moments.anchors) > math.sqrt(high)):
        return Measured(X, X, partition, moments, 1.0)
    scale = finite_extent(X).scale("float64")
    points = scaled_rows(X, every_row(X), scale, "float64")
    return Measured(X, points, partition, cluster_moments(points, partition), scale)


def _span(points: Array) -> float:
    xp = namespace(points)
    with np.errstate(over="ignore"):
        return float(xp.max(xp.abs(points - points[0, :])))


@contextlib.contextmanager
def _measured(
    X: ArrayLike, labels: ArrayLike, noise_label: Hashable, *, between: bool = True
) -> Iterator[Measured | MeasuredBlocks]:
    check_noise_label(noise_label)
    if any_dask(X, labels):
        yield measure_blocks(X, labels, noise_label)
        return
    points = read_points(X)
    with placed(points, [read_cluster_labels(labels, points.shape[0])]) as (points, (operand,)):
        labeling = find_labeling(operand, noise_label)
        yield measure(without_noise(points, labeling), labeling.partition, between=between)


def unscaled(clusters: Measured | MeasuredBlocks, squares: float) -> float:
    """A sum of squares in the unit of X."""
    if squares < UNDERFLOW and clusters.scale < 1:
        _refuse_underflow(clusters)
    return squares / clusters.scale / clusters.scale


def _refuse_underflow(clusters: Measured | MeasuredBlocks) -> None:
    """For a sum of squares that came out as 0, or nearly."""
    if (magnitudes := clusters.extent()).may_underflow(scale=clusters.scale):
        raise too_wide_a_range(magnitudes)


def within_squares(moments: ClusterMoments) -> float:
    with np.errstate(all="ignore"):
        return float(namespace(moments.squares).sum(moments.squares))


def between_squares(moments: ClusterMoments) -> float:
    xp, sizes = namespace(moments.sizes), moments.sizes
    anchors, offsets = moments.anchors, moments.offsets
    centroids = (anchors - anchors[0, :]) + (offsets - offsets[0, :])
    mean = xp.sum(centroids * sizes[:, None], axis=0) / xp.sum(sizes)
    return float(xp.sum(sizes * squared_norms(centroids - mean)))


def calinski_harabasz(clusters: Measured | MeasuredBlocks, *, without_spread: float) -> float:
    """`without_spread` is the score if every sample lies on its centroid."""
    n, k = clusters.partition.n_rows, clusters.partition.n_clusters
    if (within := within_squares(clusters.moments)) < UNDERFLOW:
        _refuse_underflow(clusters)
    if not within:
        return without_spread
    return between_squares(clusters.moments) / within * (n - k) / (k - 1)


def davies_bouldin(clusters: Measured | MeasuredBlocks, *, coincident: float) -> float:
    """`coincident` is the overlap of two clusters that have the same centroid."""
    radii = clusters.radii()
    score = _mean_worst_overlap(clusters.moments, radii, math.inf)
    if math.isfinite(score):
        return score
    _refuse_underflow(clusters)
    return _mean_worst_overlap(clusters.moments, radii, coincident)


def _mean_worst_overlap(moments: ClusterMoments, radii: Array, coincident: float) -> float:
    """Tile by tile over one triangle of the pairs of centroids."""
    xp = namespace(radii)
    parts = even_slices(radii.shape[0], limits_for(radii).centroids)

    def worst_in_strip(index: int) -> Array:
        """Per cluster, its largest overlap among the pairs of this part with the later ones."""
        rows = parts[index]
        own, others = xp.max(_overlaps(moments, radii, rows, rows, coincident), axis=1), []
        for columns in parts[index + 1 :]:
            overlaps = _overlaps(moments, radii, rows, columns, coincident)
            own = xp.maximum(own, xp.max(overlaps, axis=1))
            others.append(xp.max(overlaps, axis=0))
        return xp.concat([xp.zeros_like(radii[: rows.start]), own, *others])

    worst = xp.zeros_like(radii)
    for step in even_slices(len(parts), _STRIPS_AT_ONCE):
        strips = map_beside(radii, worst_in_strip, range(step.start, step.stop))
        worst = functools.reduce(xp.maximum, strips, worst)
    return float(xp.mean(worst))


def _overlaps(
    moments: ClusterMoments, radii: Array, rows: slice, columns: slice, coincident: float
) -> Array:
    """0 for a cluster with itself."""
    xp, these, those = namespace(radii), moments.part(rows), moments.part(columns)
    squares = centroid_distances(those.anchors, those.offsets, these.anchors, these.offsets)
    if rows == columns:
        is_itself = xp.eye(squares.shape[0], dtype=xp.bool, device=device_of(squares))
        squares = xp.where(is_itself, math.inf, squares)
    are_apart, overlaps = squares >= UNDERFLOW, radii[rows][:, None] + radii[columns]
    with np.errstate(all="ignore"):
        overlaps /= xp.sqrt(squares)
    return xp.where(are_apart & (overlaps < _COINCIDENT), overlaps, coincident)
