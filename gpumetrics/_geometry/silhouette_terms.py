"""Each point's a(i) and b(i): the one place that chooses how the distances are summed.

Every point's sum of distances to every cluster comes from one sweep:

- precomputed: from the matrix;
- few points of many features: from their Gram matrix;
- squared Euclidean, cosine and correlation: from each cluster's sums, without any pair;
- Manhattan, unless the clusters are tiny: from a sort and two scans per feature;
- all else: from all pairs, tile by tile.

Only the Euclidean silhouette of dense points may leave some of those sums out, by `skipping`.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    copy_beside,
    device_of,
    dtype_name,
    is_sparse,
    namespace,
)
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._geometry import distance_sweeps as sweeps
from gpumetrics._geometry.cluster_moments import cluster_moments, refined_moments
from gpumetrics._geometry.distance_sweeps import SilhouetteTerms, Sums, terms_of_sweep
from gpumetrics._geometry.distances import gram
from gpumetrics._geometry.distances.directions import (
    BETWEEN_DIRECTIONS,
    centred_rows,
    moderate_rows,
    to_unit_length,
    unit_residuals,
    unit_rows,
)
from gpumetrics._geometry.distances.partition import Partition, every_row
from gpumetrics._geometry.distances.points import (
    UNDERFLOW,
    Extent,
    extent,
    map_rows,
    scaled_rows,
    squared_norms,
    working_copy,
)
from gpumetrics._geometry.distances.runs import run_sums
from gpumetrics._geometry.distances.sparse import sparse_tile, sparse_unit_rows
from gpumetrics._geometry.inputs import (
    Distance,
    compacted,
    extent_of,
    finite_extent,
    nearly_parallel,
    too_wide_a_range,
)
from gpumetrics._geometry.skipping import plan_skipping, terms_by_skipping
from gpumetrics._runtime.limits import limits_for
from gpumetrics._runtime.progress import Advance

# In a cluster narrower than this, the rounding of float64 unit vectors would show.
_NARROW_ANGLE = 1e-3
_LEAST_ANGLE = 1e-12  # below it, the rounding of their lengths shows too
_SPARSE_PRODUCT_ROWS = 1024  # per tile; fewer share too few features for a fast product
_FROM_SUMS = ("sqeuclidean", "cosine", "correlation")
# Of the distances between scaled points: the power of the differences, and the root of their sum.
_POWER_AND_ROOT: dict[object, tuple[int, int]] = {
    "euclidean": (2, 2),
    "sqeuclidean": (2, 1),
    "manhattan": (1, 1),
}


def needs_all_pairs(X: Array, distance: Distance) -> bool:
    """False where the work grows with the number of clusters instead."""
    has_shortcut = distance.metric in _FROM_SUMS or (
        distance.metric == "manhattan" and not is_sparse(X)
    )
    return not (distance.has_kernels and has_shortcut)


def silhouette_terms(
    X: Array, subset: Array, partition: Partition, distance: Distance, advance: Advance
) -> SilhouetteTerms:
    """In the partition's order, which is of the rows `subset` of X, or of all for None.

    Raises for bad values.
    """
    X, order = compacted(X, distance), _order(subset, partition)
    if (points := _points_for_skipping(X, order, distance)) is None:
        terms = terms_of_sweep(_sweep(X, order, partition, distance, advance), partition)
    elif plan := plan_skipping(points, partition):
        terms = terms_by_skipping(plan, advance)
    else:
        terms = terms_of_sweep(
            sweeps.from_tiles(points, partition, "euclidean", advance), partition
        )
    require_resolved(terms, distance, lambda: extent_of(X))
    return terms


def cluster_distance_sums(
    X: Array, partition: Partition, distance: Distance, advance: Advance
) -> Iterator[Sums]:
    """The whole sweep, with nothing skipped."""
    return _sweep(compacted(X, distance), partition.order, partition, distance, advance)


def share_of_pairs(X: Array, subset: Array, partition: Partition, distance: Distance) -> float:
    """About how long `silhouette_terms` takes, as a share of the time of the whole sweep."""
    points = _points_for_skipping(X, _order(subset, partition), distance)
    plan = None if points is None else plan_skipping(points, partition)
    return plan.cost if plan else 1


def require_resolved(
    terms: SilhouetteTerms, distance: Distance, magnitudes: Callable[[], Extent]
) -> None:
    """Refuses distances to the nearest cluster that are lost to rounding or to underflow."""
    nearest, metric = terms.nearest_means, distance.metric if distance.has_kernels else None
    xp = namespace(nearest)
    if metric in BETWEEN_DIRECTIONS and 0 < float(xp.max(nearest)) < _LEAST_ANGLE**2:
        raise nearly_parallel(_LEAST_ANGLE)
    if metric in _POWER_AND_ROOT:
        power, root = _POWER_AND_ROOT[metric]
        is_tiny = float(xp.min(nearest)) < UNDERFLOW ** (1 / root)
        if is_tiny and (found := magnitudes()).may_underflow(power):
            raise too_wide_a_range(found)


def _order(subset: Array, partition: Partition) -> Array:
    return partition.order if subset is None else namespace(subset).take(subset, partition.order)


def _points_for_skipping(X: Array, order: Array, distance: Distance) -> Array:
    """The working copy; None for data or a distance with which nothing is skipped."""
    is_euclidean = distance.has_kernels and distance.metric == "euclidean"
    if not is_euclidean or is_sparse(X) or gram.are_few_and_wide(X, order.shape[0]):
        return None
    return working_copy(X, order, finite_extent(X), dtype_name(X))


def _sweep(
    X: Array, order: Array, partition: Partition, distance: Distance, advance: Advance
) -> Iterator[Sums]:
    metric, n = str(distance.metric), partition.n_rows
    if metric == "precomputed":
        return sweeps.from_matrix(X, order, partition, advance)
    suits_gram = distance.has_kernels and metric in gram.METRICS and gram.are_few_and_wide(X, n)
    if suits_gram and (distances := gram.gram_distances(X, order, metric)) is not None:
        advance(1)
        sums = run_sums(distances, partition.starts)
        return iter([Sums(slice(0, n), slice(0, partition.n_clusters), sums)])
    magnitudes = finite_extent(X)
    if not distance.has_kernels:
        tile, threaded = distance.host_tile(points := X[order]), distance.is_thread_safe
        return sweeps.from_host_tiles(points, partition, tile, advance, threaded=threaded)
    if is_sparse(X):
        return _sparse(X[order], magnitudes, partition, metric, advance)
    if metric == "correlation":
        centred = centred_rows(X, order)
        return _cosine(centred, every_row(order), extent(centred), partition, advance)
    if metric == "cosine":
        return _cosine(X, order, magnitudes, partition, advance)
    if metric == "sqeuclidean":
        points = scaled_rows(X, order, magnitudes.scale("float64"), "float64")
        return sweeps.from_moments(points, cluster_moments(points, partition.sorted()), advance)
    points = working_copy(X, order, magnitudes, dtype_name(X))
    if metric == "euclidean":
        return sweeps.from_tiles(points, partition, "euclidean", advance)
    if n >= limits_for(points).scan_from * partition.n_clusters:
        return sweeps.from_scans(points, partition, advance)
    return sweeps.from_tiles(points, partition, "manhattan", advance)


def _cosine(
    X: Array, order: Array, magnitudes: Extent, partition: Partition, advance: Advance
) -> Iterator[Sums]:
    xp, unit, residuals = namespace(order), unit_rows(X, order), None
    moments = cluster_moments(unit, in_order := partition.sorted())
    is_wide = magnitudes.working_dtype(dtype_name(X)) == "float64"
    if is_wide and float(xp.min(moments.squares - _NARROW_ANGLE**2 * (moments.sizes - 1))) < 0:
        points = moderate_rows(X, order)
        # Both from one array, since the rounding of a length depends on the memory layout.
        unit = map_rows(to_unit_length, points, in_order.order, "float64")
        residuals = map_rows(unit_residuals, points, in_order.order, "float64")
        moments = refined_moments(unit, residuals, in_order)
    sums = sweeps.from_moments(unit, moments, advance, residuals)
    return _with_zero_rows(sums, squared_norms(unit), partition)


def _sparse(
    points: Array, magnitudes: Extent, partition: Partition, metric: str, advance: Advance
) -> Iterator[Sums]:
    if metric == "cosine":
        sums = sweeps.from_sparse_sums(sparse_unit_rows(points), partition, advance)
        return _with_zero_rows(sums, np.diff(points.indptr), partition)
    points = points * magnitudes.scale("float64")
    if metric == "sqeuclidean":
        return sweeps.from_sparse_sums(points, partition, advance)
    sweep = functools.partial(
        sweeps.from_host_tiles, points, partition, sparse_tile(metric), advance
    )
    return sweep(side=_SPARSE_PRODUCT_ROWS) if metric == "euclidean" else sweep()


def _with_zero_rows(blocks: Iterator[Sums], lengths: Array, partition: Partition) -> Iterator[Sums]:
    xp = namespace(lengths)
    if float(xp.min(lengths)) > 0:
        yield from blocks
        return
    is_zero, codes = xp.astype(lengths == 0, xp.float64), partition.sorted_codes
    zeros_in = scatter_add(codes, is_zero, partition.n_clusters)
    sizes = copy_beside(partition.sizes.astype(np.float64), is_zero)
    ids = xp.arange(partition.n_clusters, device=device_of(is_zero))[:, None]
    for rows, clusters, values in blocks:
        is_own = codes[rows] == ids[clusters, :]
        lacking = sweeps.zero_row_terms(is_zero[rows], is_own, zeros_in[clusters], sizes[clusters])
        yield Sums(rows, clusters, values + lacking)
