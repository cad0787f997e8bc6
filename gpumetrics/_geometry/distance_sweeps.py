"""Sweeps over points that are sorted by cluster, and what a silhouette keeps of them.

Each `from_` function yields every point's sum of distances to every cluster, a block at a time.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import (
    Array,
    HostArray,
    copy_beside,
    device_of,
    dtype_name,
    is_sparse,
    namespace,
)
from gpumetrics._geometry.cluster_moments import ClusterMoments
from gpumetrics._geometry.distances.manhattan import line_sums
from gpumetrics._geometry.distances.partition import Partition, Span, cut
from gpumetrics._geometry.distances.points import chunk_rows, take_rows
from gpumetrics._geometry.distances.runs import run_sums
from gpumetrics._geometry.distances.sparse import sparse_norms, sparse_squared_sums
from gpumetrics._geometry.distances.sums import BlockSums, Norm, sum_tiles, summing, summing_job
from gpumetrics._geometry.distances.tiles import HostTile
from gpumetrics._geometry.inputs import not_finite_points
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.limits import limits_for, map_beside
from gpumetrics._runtime.progress import Advance
from gpumetrics._runtime.threads import even_slices, parallel_map, worker_count

PAIR_COST = 16  # of a pair's root and sums, in features
_SLOW = 16  # how many times slower tiles are without BLAS, or in float64 on most GPUs
_SCANNED_TOGETHER = 16  # clusters, at least, so that sorting is not most of the work


class Sums(NamedTuple):
    """Complete sums, in a unit that all blocks of one sweep share.

    Rows count in the order of `Partition.order`. Blocks with a row in common have the same rows.
    """

    rows: slice
    clusters: slice
    values: Array  # (clusters, rows) float64


class SilhouetteTerms(NamedTuple):
    """Per point, what its silhouette (b − a) / max(a, b) needs."""

    own_sums: Array  # of its distances to its own cluster: a times the other members
    nearest_means: Array  # b: the least of its mean distances to another cluster


@primitive(numpy="distance_sweeps_numpy")
def terms_of_block(sums: Array, codes: Array, sizes: Array) -> SilhouetteTerms:
    """From (clusters, rows) sums. A row's own cluster, in `codes`, may be none of these."""
    xp = namespace(sums)
    if sums.shape[0] == 1:  # the same, in fewer launches
        is_own, sums = codes == 0, sums[0, :]
        return SilhouetteTerms(
            xp.where(is_own, sums, 0.0), xp.where(is_own, math.inf, sums / sizes)
        )
    is_own = codes == xp.arange(sums.shape[0], device=device_of(sums))[:, None]
    means = xp.where(is_own, math.inf, sums / sizes[:, None])
    return SilhouetteTerms(xp.sum(xp.where(is_own, sums, 0.0), axis=0), xp.min(means, axis=0))


def terms_of_sweep(blocks: Iterable[Sums], partition: Partition) -> SilhouetteTerms:
    """Keeps two numbers per row as the blocks go by, and may overwrite the blocks."""
    codes, starts = partition.sorted_codes, partition.starts
    xp, sizes = namespace(codes), copy_beside(partition.sizes.astype(np.float64), codes)
    own: dict[int, Array] = {}
    nearest: dict[int, Array] = {}
    for rows, clusters, sums in blocks:
        if starts[clusters.start] < rows.stop and rows.start < starts[clusters.stop]:
            inside, outside = terms_of_block(sums, codes[rows] - clusters.start, sizes[clusters])
            own[rows.start] = own.get(rows.start, 0) + inside
        else:
            sums /= sizes[clusters][:, None]
            outside = xp.min(sums, axis=0)
        nearest[rows.start] = xp.minimum(nearest.get(rows.start, outside), outside)
    return SilhouetteTerms(
        *(xp.concat([parts[row] for row in sorted(parts)]) for parts in (own, nearest))
    )


def pairs_per_step(points: Array, norm: Norm) -> int:
    is_slow = limits_for(points).slow_for in (dtype_name(points), norm)
    cost = (points.shape[1] + PAIR_COST) * (_SLOW if is_slow else 1)
    return limits_for(points).operations // cost


def from_tiles(points: Array, partition: Partition, norm: Norm, advance: Advance) -> Iterator[Sums]:
    """All pairs, of points from `scaled_rows`."""
    between = summing_job(partition.n_rows**2, norm)
    return _each_pair_once(points, partition, between, pairs_per_step(points, norm), advance)


def from_host_tiles(
    points: Array,
    partition: Partition,
    tile: HostTile,
    advance: Advance,
    *,
    threaded: bool = True,
    side: int = 256,
) -> Iterator[Sums]:
    """All pairs, by any symmetric distance."""
    between = functools.partial(sum_tiles, summer=summing(tile), tile=side, threaded=threaded)
    features = points.size // points.shape[0]  # that are stored
    step = limits_for(points).operations // ((features + PAIR_COST) * _SLOW)
    return _each_pair_once(points, partition, between, step, advance)


def _each_pair_once(
    points: Array,
    partition: Partition,
    between: Callable[[Array, HostArray, Array, HostArray], BlockSums],
    step_pairs: int,
    advance: Advance,
) -> Iterator[Sums]:
    """Blocks come in an order in which each row meets the clusters one after the other.

    So a row has an incomplete sum for at most one cluster, the one that a block's edge cuts.
    """
    limits, n = limits_for(points), partition.n_rows
    pairs = min(step_pairs, limits.sums * n // partition.n_clusters)
    height = max(1, min(limits.rows, math.isqrt(pairs)))
    spans = cut(partition.starts, height, limits.sums // height)
    blocks = [points[span.rows, :] for span in spans]
    open_sums: dict[int, Array] = {}
    for last, (late, late_points) in enumerate(zip(spans, blocks, strict=True)):
        for early, early_points in zip(spans[: last + 1], blocks, strict=False):
            of_early, of_late = between(early_points, early.starts, late_points, late.starts)
            yield from _completed(early.rows, late, of_early, open_sums)
            if early is not late:
                yield from _completed(late.rows, early, of_late, open_sums)
            wait_for(of_late)
            advance(early_points.shape[0] * late_points.shape[0] * (1 + (early is not late)) / n**2)


def _completed(rows: slice, span: Span, sums: Array, open_sums: dict[int, Array]) -> Iterator[Sums]:
    """Add these rows' incomplete sums to the first cluster, and keep back the last if it is cut."""
    xp, clusters = namespace(sums), span.clusters
    if rows.start in open_sums:
        sums = xp.concat([sums[:1, :] + open_sums.pop(rows.start), sums[1:, :]])
    if span.ends_inside_cluster:
        open_sums[rows.start] = xp.asarray(sums[-1:, :], copy=True)
        sums, clusters = sums[:-1, :], slice(clusters.start, clusters.stop - 1)
    if sums.shape[0]:
        yield Sums(rows, clusters, sums)


def wait_for(sums: Array) -> None:
    """Work queued on a device can be neither interrupted nor reported as done."""
    float(sums[(0,) * sums.ndim])


def from_moments(
    points: Array, moments: ClusterMoments, advance: Advance, residuals: Array = None
) -> Iterator[Sums]:
    """Squared Euclidean distances between float64 points, plus any residuals, in O(n k d)."""
    n, k, limits = points.shape[0], moments.sizes.shape[0], limits_for(points)
    width = min(k, limits.centroids)
    block_sums = limits.sums // 8 if limits.on_host else limits.sums  # threads hold several blocks
    height = min(block_sums // width, max(width, 2 * chunk_rows(points)))
    blocks = [(a, b) for a in even_slices(n, height) for b in even_slices(k, width)]

    def of_block(block: tuple[slice, slice]) -> Sums:
        rows, clusters = block
        rest = None if residuals is None else residuals[rows, :]
        sums = moments.part(clusters).squared_distance_sums(points[rows, :], rest)
        return Sums(rows, clusters, sums)

    for step in even_slices(len(blocks), 4 * worker_count() if limits.on_host else 1):
        results = map_beside(points, of_block, blocks[step])
        yield from results
        wait_for(results[-1].values)
        advance(len(results) / len(blocks))


def from_sparse_sums(points: Array, partition: Partition, advance: Advance) -> Iterator[Sums]:
    """Squared Euclidean distances between sparse rows, in O(k) per stored entry."""
    k, norms = partition.n_clusters, sparse_norms(points, 2)
    blocks = even_slices(k, limits_for(points).sums // 8 // max(points.shape))

    def of_block(clusters: slice) -> Sums:
        starts = partition.starts[clusters.start : clusters.stop + 1]
        return Sums(
            slice(0, partition.n_rows), clusters, sparse_squared_sums(points, norms, starts)
        )

    for step in even_slices(len(blocks), worker_count()):
        yield from parallel_map(of_block, blocks[step])
        advance((step.stop - step.start) / len(blocks))


def zero_row_terms(is_zero: Array, is_own: Array, zeros_in: Array, sizes: Array) -> Array:
    """(clusters, rows): what sums of |u − v|² between unit vectors lack for rows of zeros.

    |u − v|² is twice the cosine distance. A row of zeros is at cosine distance 1 from every other
    row, so a pair lacks 1 for each such row in it. `zeros_in` counts them per cluster.
    """
    itself = namespace(is_own).astype(is_own, sizes.dtype)
    return zeros_in[:, None] + is_zero * (sizes[:, None] - 2 * itself)


def from_scans(points: Array, partition: Partition, advance: Advance) -> Iterator[Sums]:
    """Manhattan distances, in O(n d (k + log n))."""
    (n, d), k, limits = points.shape, partition.n_clusters, limits_for(points)
    width = min(k, max(_SCANNED_TOGETHER, limits.sums // 4 // n))
    scan = line_sums.for_work(n * d * k // 2)
    for clusters in even_slices(k, width):
        total = 0
        for features in even_slices(d, max(2, 8 * limits.sums // (n * width))):
            total += (sums := scan(points[:, features], partition.sorted_codes, clusters))
            wait_for(sums)
            advance((features.stop - features.start) * (clusters.stop - clusters.start) / (d * k))
        yield Sums(slice(0, n), clusters, total)


def from_matrix(X: Array, order: Array, partition: Partition, advance: Advance) -> Iterator[Sums]:
    """Precomputed distances. Row i holds those from sample i, so X need not be symmetric."""
    for rows, chunk in matrix_chunks(X, order, advance):
        with np.errstate(invalid="ignore"):
            sums = run_sums(chunk.T, partition.starts)
        check_distances(chunk, rows, sums, dtype_name(X))
        yield Sums(rows, slice(0, partition.n_clusters), sums)


def matrix_chunks(X: Array, order: Array, advance: Advance) -> Iterator[tuple[slice, Array]]:
    """`X[order][:, order]` in float64, some rows at a time."""
    xp, n = namespace(order), order.shape[0]
    for rows in even_slices(n, limits_for(X).sums // 4 // X.shape[1]):
        chunk = X[order[rows]].toarray() if is_sparse(X) else take_rows(X, order[rows])
        yield rows, xp.astype(xp.take(chunk, order, axis=1), xp.float64, copy=False)
        advance(chunk.shape[0] / n)


def check_distances(chunk: Array, rows: slice, summary: Array, stored_as: str) -> None:
    """`summary` is any reduction of the chunk that NaN and infinity spread to."""
    xp = namespace(chunk)
    if not math.isfinite(float(xp.max(xp.abs(summary)))):
        raise not_finite_points()
    # As in scikit-learn, the diagonal may hold what rounding left there.
    eps = np.finfo(stored_as.replace("bfloat16", "float16")).eps if "float" in stored_as else 0
    if xp.max(xp.abs(xp.linalg.diagonal(chunk[:, rows]))) > 100 * float(eps):
        raise ValueError(
            "X has a diagonal that is not zero, but with metric='precomputed' it holds each "
            "sample's distance to itself. Clear it with numpy.fill_diagonal(X, 0)."
        )
    if xp.min(chunk) < 0:
        raise ValueError(
            "X has negative values, but with metric='precomputed' it holds distances. "
            "Convert similarities to distances first."
        )
