"""Every point's sum of distances to every cluster, a bounded block at a time."""

import functools
import math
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
from gpumetrics._geometry import distance_sweeps as sweeps
from gpumetrics._geometry.candidate_clusters import plan_search
from gpumetrics._geometry.cluster_moments import cluster_moments, refined_moments
from gpumetrics._geometry.distance_sweeps import Sums
from gpumetrics._geometry.distances import gram, host_distances
from gpumetrics._geometry.distances.directions import (
    centred_rows,
    moderate_rows,
    to_unit_length,
    unit_residuals,
    unit_rows,
)
from gpumetrics._geometry.distances.partition import Partition
from gpumetrics._geometry.distances.points import (
    UNDERFLOW,
    Extent,
    extent,
    map_rows,
    scaled_rows,
    squared_norms,
)
from gpumetrics._geometry.distances.runs import run_sums
from gpumetrics._geometry.distances.sparse import sparse_tile, sparse_unit_rows
from gpumetrics._geometry.inputs import (
    Distance,
    nearly_parallel,
    not_finite_points,
    too_wide_a_range,
)
from gpumetrics._geometry.pruned_sweep import pruned_reach
from gpumetrics._geometry.reach import Reach, own_and_nearest, reach_of_sweep
from gpumetrics._kernels.shared.scatter import scatter_add
from gpumetrics._runtime.progress import Advance

# Sparse data is made dense if it then has no more elements than this, or than 8 per stored one.
_DENSE_ELEMENTS = 1 << 22
# In a cluster narrower than this, the rounding of float64 unit vectors would show.
_NARROW_ANGLE = 1e-3
_LEAST_ANGLE = 1e-12  # below it, the rounding of their lengths shows too
_SPARSE_PRODUCT_ROWS = 1024  # fewer would share too few features to repay looking them up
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


def cluster_distance_sums(
    X: Array, subset: Array, partition: Partition, distance: Distance, advance: Advance
) -> Iterator[Sums]:
    """`partition` is of the rows `subset` of X, or of all for None. Raises for bad values."""
    return _sweep(compacted(X, distance), _order(subset, partition), partition, distance, advance)


def cluster_reach(
    X: Array, subset: Array, partition: Partition, distance: Distance, advance: Advance
) -> Reach:
    """Of the rows in the partition's order. Takes what `cluster_distance_sums` does."""
    X, order = compacted(X, distance), _order(subset, partition)
    if (distances := _of_few_points(X, order, distance)) is not None:
        advance(1)
        sums = run_sums(distances, partition.starts)
        return own_and_nearest(sums, partition.sorted_codes, partition.sizes.astype(np.float64))
    reach = _reach(X, order, partition, distance, advance)
    require_resolved(reach, distance, lambda: extent_of(X))
    return reach


def _reach(
    X: Array, order: Array, partition: Partition, distance: Distance, advance: Advance
) -> Reach:
    if not _has_bounds(X, distance):
        return reach_of_sweep(_sweep(X, order, partition, distance, advance), partition)
    points = _working_copy(X, order, finite_extent(X))
    if search := plan_search(points, partition):
        return pruned_reach(search, advance)
    return reach_of_sweep(sweeps.from_tiles(points, partition, "euclidean", advance), partition)


def require_resolved(reach: Reach, distance: Distance, magnitudes: Callable[[], Extent]) -> None:
    """Refuses distances to the nearest cluster that are lost to rounding or to underflow."""
    xp, metric = namespace(reach.nearest), distance.metric if distance.has_kernels else None
    if metric in ("cosine", "correlation") and 0 < float(xp.max(reach.nearest)) < _LEAST_ANGLE**2:
        raise nearly_parallel(_LEAST_ANGLE)
    if metric in _POWER_AND_ROOT:
        power, root = _POWER_AND_ROOT[metric]
        is_tiny = float(xp.min(reach.nearest)) < UNDERFLOW ** (1 / root)
        if is_tiny and (found := magnitudes()).may_underflow(power):
            raise too_wide_a_range(found)


def share_of_pairs(X: Array, subset: Array, partition: Partition, distance: Distance) -> float:
    """About how long `cluster_reach` takes, as a share of the time of `cluster_distance_sums`."""
    if not _has_bounds(X, distance):
        return 1
    search = plan_search(_working_copy(X, _order(subset, partition), finite_extent(X)), partition)
    return search.cost if search else 1


def _of_few_points(X: Array, order: Array, distance: Distance) -> Array:
    is_served = distance.has_kernels and distance.metric in gram.METRICS
    if is_served and gram.are_few_and_wide(X, order.shape[0]):
        return gram.gram_distances(X, order, str(distance.metric))
    return None


def _has_bounds(X: Array, distance: Distance) -> bool:
    return distance.has_kernels and distance.metric == "euclidean" and not is_sparse(X)


def _order(subset: Array, partition: Partition) -> Array:
    return partition.order if subset is None else namespace(subset).take(subset, partition.order)


def _working_copy(X: Array, order: Array, magnitudes: Extent) -> Array:
    dtype = magnitudes.working_dtype(dtype_name(X))
    return scaled_rows(X, order, magnitudes.scale(dtype), dtype)


def _sweep(
    X: Array, order: Array, partition: Partition, distance: Distance, advance: Advance
) -> Iterator[Sums]:
    if distance.metric == "precomputed":
        return sweeps.from_matrix(X, order, partition, advance)
    magnitudes = finite_extent(X)
    if not distance.has_kernels:
        return _on_host(X[order], partition, distance, advance)
    if is_sparse(X):
        return _sparse(X[order], magnitudes, partition, str(distance.metric), advance)
    if distance.metric == "correlation":
        centred = centred_rows(X, order)
        return _cosine(centred, partition.sorted().order, extent(centred), partition, advance)
    if distance.metric == "cosine":
        return _cosine(X, order, magnitudes, partition, advance)
    if distance.metric == "sqeuclidean":
        points = scaled_rows(X, order, magnitudes.scale("float64"), "float64")
        return sweeps.from_moments(points, cluster_moments(points, partition.sorted()), advance)
    points = _working_copy(X, order, magnitudes)
    if distance.metric == "euclidean":
        return sweeps.from_tiles(points, partition, "euclidean", advance)
    if partition.n_rows >= sweeps.limits_for(points).scan_from * partition.n_clusters:
        return sweeps.from_scans(points, partition, advance)
    return sweeps.from_tiles(points, partition, "manhattan", advance)


def extent_of(X: Array) -> Extent:
    return extent(np.append(X.data, 0)[:, None] if is_sparse(X) else X)


def finite_extent(X: Array) -> Extent:
    magnitudes = extent_of(X)
    if not math.isfinite(magnitudes.largest):
        raise not_finite_points()
    return magnitudes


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


def compacted(X: Array, distance: Distance) -> Array:
    """Sparse data without its empty columns, and dense if that takes little more memory."""
    if not is_sparse(X) or distance.metric == "precomputed" or callable(distance.metric):
        return X
    if not distance.has_kernels or distance.metric == "correlation":
        raise TypeError(
            f"X is sparse, but metric={distance.metric!r} with these options needs dense data. "
            "Pass X.toarray()."
        )
    X = X.astype(np.float64)  # a copy, which the next two lines may change
    X.sum_duplicates()
    X.eliminate_zeros()
    if X.shape[1] > X.nnz:  # as of hashed features, too many to count
        X = X[:, np.union1d(X.indices, [0])]
    elif not (counts := np.bincount(X.indices, minlength=X.shape[1])).all():
        X = X[:, np.flatnonzero(counts)]
    return X.toarray() if math.prod(X.shape) <= max(_DENSE_ELEMENTS, 8 * X.nnz) else X


def _on_host(
    points: Array, partition: Partition, distance: Distance, advance: Advance
) -> Iterator[Sums]:
    metric, options = distance
    if callable(metric):
        tile = host_distances.callable_tile(metric, options)
    else:
        tile = host_distances.named_tile(metric, options, points)
    # A callable may not be safe to call from several threads.
    return sweeps.from_host_tiles(points, partition, tile, advance, threaded=not callable(metric))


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
    """Between unit vectors, |u − v|² is twice the cosine distance.

    A row of zeros is at cosine distance 1 from every other row, so a pair lacks 1 for each.
    """
    xp = namespace(lengths)
    if float(xp.min(lengths)) > 0:
        yield from blocks
        return
    zeros, codes = xp.astype(lengths == 0, xp.float64), partition.sorted_codes
    zeros_in = scatter_add(codes, zeros, partition.n_clusters)[:, None]
    sizes = copy_beside(partition.sizes.astype(np.float64), zeros)[:, None]
    ids = xp.arange(partition.n_clusters, device=device_of(zeros))[:, None]
    for rows, clusters, values in blocks:
        itself = xp.astype(codes[rows] == ids[clusters, :], xp.float64)
        lacking = zeros_in[clusters, :] + zeros[rows] * (sizes[clusters, :] - 2 * itself)
        yield Sums(rows, clusters, values + lacking)
