"""Points measured against their clusters' centroids, in float64.

A centroid is an anchor, which is near the cluster, plus an offset. Points are subtracted from the
anchor first, so data far from the origin loses nothing to a rounded mean.
"""

from collections.abc import Iterator

import numpy as np

from gpumetrics._arrays.libraries import Array, device_of, namespace
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._geometry.distances.partition import Partition, Span, cut
from gpumetrics._geometry.distances.points import chunk_rows, row_chunks, squared_norms, take_rows
from gpumetrics._geometry.distances.runs import run_sums
from gpumetrics._geometry.distances.tiles import CentredRows
from gpumetrics._runtime.dispatch import primitive
from gpumetrics._runtime.limits import map_beside
from gpumetrics._runtime.threads import even_slices

_FEW_CLUSTERS = 16  # up to here, a product with the membership table is cheaper than a sort
_SHARE_CHUNKS = 4  # that a worker takes at a time


@primitive(numba="centroids_numba", cuda="centroids_cuda")
def shifted_sums(points: Array, partition: Partition, anchors: Array) -> tuple[Array, Array]:
    """Per cluster, the (k, d) sums of x − anchor and the (k,) sums of |x − anchor|².

    NaN, infinity and overflow show in the second, and may spread to other clusters.
    """
    add_up = _sums_as_stored if partition.n_clusters <= _FEW_CLUSTERS else _sums_by_sorting
    with np.errstate(all="ignore"):
        return add_up(points, partition, anchors)


@primitive(numba="centroids_numba", cuda="centroids_cuda")
def radius_sums(points: Array, partition: Partition, anchors: Array, offsets: Array) -> Array:
    """Per cluster, the sum of its points' Euclidean distances to its centroid."""
    xp, codes = namespace(points), partition.codes

    def of_share(share: slice) -> Array:
        chunks = _shifted_chunks(points[share, :], codes[share], anchors, offsets)
        return xp.concat([squared_norms(centred) for centred, _ in chunks])

    shares = even_slices(points.shape[0], _SHARE_CHUNKS * chunk_rows(points))
    squares = xp.concat(map_beside(points, of_share, shares))
    return scatter_add(codes, xp.sqrt(squares), partition.n_clusters)


@primitive(cuda="centroids_cuda")
def centroid_distances(points: Array, shifts: Array, anchors: Array, offsets: Array) -> Array:
    """(centroids, points) squared Euclidean distances to float64 `points`, plus `shifts` if any."""
    return CentredRows(anchors, offsets).squared_distances(points, shifts)


def _shares(points: Array) -> list[slice]:
    """What a worker takes at a time: enough rows that its sums are small beside them."""
    return even_slices(points.shape[0], max(_SHARE_CHUNKS * chunk_rows(points), 32 * _FEW_CLUSTERS))


def _shifted_chunks(points: Array, codes: Array, *tables: Array) -> Iterator[tuple[Array, Array]]:
    """Chunks of the points less their cluster's row of each table, with their codes."""
    xp = namespace(points)
    for rows in row_chunks(points):
        shifted = xp.astype(points[rows, :], xp.float64)
        for table in tables:
            shifted -= take_rows(table, codes[rows])
        yield shifted, codes[rows]


def _sums_as_stored(points: Array, partition: Partition, anchors: Array) -> tuple[Array, Array]:
    xp = namespace(points)
    clusters = xp.arange(partition.n_clusters, device=device_of(points))[:, None]

    def of_share(share: slice) -> tuple[Array, Array]:
        sums = squares = 0
        chunks = _shifted_chunks(points[share, :], partition.codes[share], anchors)
        with np.errstate(all="ignore"):  # a worker thread has a state of its own
            for shifted, codes in chunks:
                members = xp.astype(codes == clusters, xp.float64)
                sums, squares = sums + members @ shifted, squares + members @ squared_norms(shifted)
        return sums, squares

    sums, squares = zip(*map_beside(points, of_share, _shares(points)), strict=True)
    return sum(sums[1:], sums[0]), sum(squares[1:], squares[0])


def _sums_by_sorting(points: Array, partition: Partition, anchors: Array) -> tuple[Array, Array]:
    xp, order = namespace(points), partition.order
    spans = cut(partition.starts, chunk_rows(points))

    @np.errstate(all="ignore")
    def of_span(span: Span) -> Array:
        rows = order[span.rows]
        shifted = xp.astype(take_rows(points, rows), xp.float64, copy=False)
        codes = xp.take(partition.codes, rows) if len(span.starts) > 2 else None
        shifted -= anchors[span.clusters, :] if codes is None else take_rows(anchors, codes)
        squares = run_sums(squared_norms(shifted)[:, None], span.starts)
        return xp.concat([run_sums(shifted, span.starts), squares], axis=1)

    sums = xp.concat(map_beside(points, of_span, spans))
    if sums.shape[0] > partition.n_clusters:
        owners = np.concatenate([np.arange(s.clusters.start, s.clusters.stop) for s in spans])
        sums = run_sums(sums, owners.searchsorted(np.arange(partition.n_clusters + 1)))
    return sums[:, :-1], sums[:, -1]
