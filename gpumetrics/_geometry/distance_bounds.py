"""Bounds on a point's mean Euclidean distance to a cluster, from the cluster's moments.

Let the point lie at w from the centroid, and the members at u, with v the mean of |u|². The squared
distances have the mean m = |w|² + v. Their variance is v zᵀCz, where z = (w, √v) and C, the
cluster's *shape*, is the covariance of (−2u / √v, |u|² / v). The squared mean distance is then

- at most m, and at least |w|², by Jensen's inequality;
- at least m² / (m + v zᵀCz / m), by Hölder's;
- so at least m − v λ, if no eigenvalue of C is above λ.

The first line and the last are used, each with a margin for rounding. All bounds here are of that
square, and for NumPy and CuPy arrays.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, copy_beside, namespace
from gpumetrics._geometry.cluster_moments import ClusterMoments
from gpumetrics._geometry.distances.points import chunk_rows, nonzero_or_one, squared_norms
from gpumetrics._geometry.distances.tiles import quiet_product
from gpumetrics._runtime.limits import limits_for, map_beside
from gpumetrics._runtime.threads import even_slices

_MARGIN = 2.0**-13  # relative, and far more than the rounding of a squared length
# Shapes are float32 sums of up to _SHAPE_ROWS terms, whose factors a GPU may round to 11 bits.
# This share of the trace is more than that can move an eigenvalue.
_SHAPE_MARGIN = 2.0**-9
_SHAPE_ROWS = 4096
_SQUARINGS = 2
_SHAPE_PASSES = 80  # what centring and scaling a point costs, in pairs


class Expansion(NamedTuple):
    """The terms of |x − c|² that depend on the points x."""

    products: Array  # (k, points): −2x·c
    norms: Array  # |x|²


class DistanceBounds:
    """For points of this dtype. Without `eigenvalues`, each cluster's λ, only Jensen's apply."""

    def __init__(self, moments: ClusterMoments, dtype: str, eigenvalues: Array = None) -> None:
        xp, (k, n_features) = namespace(moments.sizes), moments.anchors.shape
        self.moments = moments
        self.variances = xp.maximum(moments.squares / moments.sizes, 0)
        # A centroid in two parts, so that a point's difference from it loses nothing.
        self._rounded = (moments.anchors + moments.offsets).astype(dtype)
        self._rest = ((moments.anchors - self._rounded) + moments.offsets).astype(dtype)
        # |w|² is expanded about the median centroid, which no outlier moves. A GPU may be set to
        # round the factors of float32 products.
        product_dtype = dtype if limits_for(moments.sizes).on_host else "float64"
        self._origin = xp.sort(self._rounded, axis=0)[k // 2].astype(product_dtype)
        centroids = (moments.anchors - self._origin) + moments.offsets
        self._error = (n_features + 8) * float(np.finfo(self._origin.dtype).eps)
        self._underflow = n_features * float(np.finfo(dtype).tiny / np.finfo(dtype).eps)
        norms = squared_norms(centroids)
        kept = 0 if eigenvalues is None else xp.maximum(1 - _MARGIN - eigenvalues, 0)
        self._factor, self._upper, self._lower = (
            table.astype(self._origin.dtype)
            for table in (
                -2 * centroids,
                (norms * (1 + self._error) + self.variances)[:, None],
                (norms * (1 - self._error) + self.variances * kept)[:, None],
            )
        )

    @quiet_product
    def expand(self, points: Array) -> Expansion:
        centred = points - self._origin
        return Expansion(self._factor @ centred.T, squared_norms(centred))

    def upper_bounds(self, expansion: Expansion, codes: Array) -> Array:
        """Per point, an upper bound for the nearest cluster but its own, which `codes` may name."""
        upper = expansion.products + self._upper
        if codes is not None:
            upper[codes, namespace(codes).arange(len(codes))] = math.inf
        least = upper.min(axis=0) + expansion.norms * (1 + self._error)
        return least * (1 + _MARGIN) + self._underflow

    def is_candidate(self, expansion: Expansion, upper_bounds: Array) -> Array:
        """(k, points): where the lower bound is not above the upper. Overwrites the expansion."""
        lower = expansion.products
        lower += self._lower
        return lower <= upper_bounds - expansion.norms * (1 - self._error)

    def centred(self, points: Array, clusters: Array) -> Array:
        differences = points - self._rounded[clusters]
        differences -= self._rest[clusters]
        return differences


def shape_cost(sizes: HostArray, n_features: int) -> float:
    """Of `shape_eigenvalues`, in pairs of points."""
    sides = np.minimum(sizes, n_features).astype(np.float64)
    return float(sizes @ (sides + _SHAPE_PASSES) + _SQUARINGS * (sides**3).sum() / n_features)


def shape_eigenvalues(points: Array, starts: HostArray, bounds: DistanceBounds) -> Array:
    """Each cluster's λ.

    The points are sorted by cluster. They may be a part of each cluster of `bounds`, and then the
    λ of the parts add up to one of the whole.
    """

    def of_batch(clusters: HostArray) -> Array:
        return _eigenvalue_bounds(_shapes(points, starts, bounds, clusters))

    batches = list(_similar_sizes(np.diff(starts), chunk_rows(points)))
    ranks = copy_beside(np.concatenate(batches).argsort(), points)
    return namespace(points).concat(map_beside(points, of_batch, batches))[ranks]


def _similar_sizes(sizes: HostArray, max_rows: int) -> Iterator[HostArray]:
    """Batches of clusters that take at most twice their rows when padded to one size."""
    classes = np.frexp(sizes)[1]
    for size_class in np.unique(classes):
        clusters = np.flatnonzero(classes == size_class)
        clusters = clusters[sizes[clusters].argsort()]
        for part in even_slices(len(clusters), max_rows // int(sizes[clusters[-1]])):
            yield clusters[part]


def _shapes(points: Array, starts: HostArray, bounds: DistanceBounds, clusters: HostArray) -> Array:
    """For clusters of fewer points than features, smaller matrices with the same eigenvalues."""
    xp, n_features = namespace(points), points.shape[1]
    height = int(np.diff(starts)[clusters].max())
    chosen, begins, ends = copy_beside(
        np.stack([clusters, starts[clusters], starts[clusters + 1]])[:, :, None], points
    )
    spreads = xp.sqrt(nonzero_or_one(bounds.variances[chosen]))
    weights = -2 / (spreads * xp.sqrt(bounds.moments.sizes[chosen]))
    total: Array = 0
    for part in even_slices(height, max(_SHAPE_ROWS, n_features)):
        rows = begins + xp.arange(part.start, part.stop)
        u = bounds.centred(points.take(xp.minimum(rows, ends - 1), axis=0), chosen)
        squares = squared_norms(u.reshape(-1, n_features)).reshape(rows.shape)
        lifted = _lifted(u, (spreads - squares / spreads) / 2, weights * (rows < ends))
        transposed = lifted.swapaxes(1, 2)
        total += lifted @ transposed if height <= n_features else transposed @ lifted
    diagonal = xp.arange(total.shape[1])
    total[:, diagonal, diagonal] += (
        _SHAPE_MARGIN * total[:, diagonal, diagonal].sum(axis=1)[:, None]
    )
    return total


def _lifted(vectors: Array, last: Array, scales: Array) -> Array:
    """Each vector with one more coordinate, scaled into the range of float32."""
    xp = namespace(vectors)
    lifted = xp.empty((*vectors.shape[:-1], vectors.shape[-1] + 1), dtype=np.float32)
    xp.multiply(vectors, scales.astype(vectors.dtype)[..., None], out=lifted[..., :-1])
    lifted[..., -1] = last * scales
    return lifted


def _eigenvalue_bounds(matrices: Array) -> Array:
    """The Frobenius norm bounds the eigenvalues, and the root of that of a power more tightly."""
    xp, bounds = namespace(matrices), 1.0
    for step in range(_SQUARINGS + 1):
        norms = xp.sqrt(squared_norms(matrices.reshape(len(matrices), -1)))
        bounds = bounds * norms.astype(np.float64) ** 0.5**step
        if step < _SQUARINGS:
            matrices = matrices / nonzero_or_one(norms)[:, None, None]
            matrices = matrices @ matrices
    return bounds * (1 + _SHAPE_MARGIN)
