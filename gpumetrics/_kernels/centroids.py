"""Points measured against their clusters' centroids, in float64.

A centroid is an anchor, which is near the cluster, plus an offset. Points are subtracted from the
anchor first, so data far from the origin loses nothing to a rounded mean.
"""

from collections.abc import Callable

import numpy as np

from gpumetrics._arrays.libraries import Array, namespace
from gpumetrics._kernels.dispatch import primitive
from gpumetrics._kernels.partition import Partition, Span, cut
from gpumetrics._kernels.points import chunk_rows, map_beside, squared_norms, take_rows
from gpumetrics._kernels.runs import run_sums
from gpumetrics._kernels.tiles import CentredRows


@primitive
def shifted_sums(points: Array, partition: Partition, anchors: Array) -> tuple[Array, Array]:
    """Per cluster, the (k, d) sums of x − anchor and the (k,) sums of |x − anchor|².

    NaN, infinity and overflow show in the second.
    """
    xp = namespace(points)

    def of_span(shifted: Array, span: Span) -> Array:
        squares = run_sums(squared_norms(shifted)[:, None], span.starts)
        return xp.concat([run_sums(shifted, span.starts), squares], axis=1)

    sums = _sum_spans(of_span, points, partition, [anchors])
    return sums[:, :-1], sums[:, -1]


@primitive
def radius_sums(points: Array, partition: Partition, anchors: Array, offsets: Array) -> Array:
    """Per cluster, the sum of its points' Euclidean distances to its centroid."""
    xp = namespace(points)

    def of_span(centred: Array, span: Span) -> Array:
        return run_sums(xp.sqrt(squared_norms(centred))[:, None], span.starts)

    return _sum_spans(of_span, points, partition, [anchors, offsets])[:, 0]


@primitive
def centroid_distances(points: Array, shifts: Array, anchors: Array, offsets: Array) -> Array:
    """(centroids, points) squared Euclidean distances to float64 `points`, plus `shifts` if any."""
    return CentredRows(anchors, offsets).squared_distances(points, shifts)


def _sum_spans(
    of_span: Callable[[Array, Span], Array], points: Array, partition: Partition, less: list[Array]
) -> Array:
    """Per cluster, the sum of `of_span` of the points less their cluster's row of each array."""
    xp, order = namespace(points), partition.order
    spans = cut(partition.starts, chunk_rows(points))

    def shift_and_sum(span: Span) -> Array:
        rows = order[span.rows]
        shifted = xp.astype(take_rows(points, rows), xp.float64, copy=False)
        codes = xp.take(partition.codes, rows) if len(span.starts) > 2 else None
        with np.errstate(all="ignore"):
            for table in less:
                shifted -= table[span.clusters, :] if codes is None else take_rows(table, codes)
            return of_span(shifted, span)

    parts = xp.concat(map_beside(points, shift_and_sum, spans))
    if parts.shape[0] == partition.n_clusters:
        return parts
    owners = np.concatenate([np.arange(span.clusters.start, span.clusters.stop) for span in spans])
    with np.errstate(all="ignore"):
        return run_sums(parts, owners.searchsorted(np.arange(partition.n_clusters + 1)))
