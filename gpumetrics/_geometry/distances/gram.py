"""All distances between a few points of many features, from one float64 product.

Centring and scaling such points would take several times as long as their pairs do.
"""

import functools
import operator

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, is_sparse
from gpumetrics._geometry.distances.tiles import TOLERANCE, suspect_ratio
from gpumetrics._runtime.limits import limits_for, map_beside
from gpumetrics._runtime.threads import even_slices

METRICS = ("euclidean", "sqeuclidean", "cosine")

_MOST_POINTS = 384
_FEWEST_FEATURES = 128
_BLOCK_FEATURES = 1024
_SAFE_SQUARES = (1e-200, 1e200)
_SHARES = 8  # at most; each holds a product of its own


def are_few_and_wide(points: Array, n_rows: int) -> bool:
    is_wide = points.shape[1] >= max(n_rows, _FEWEST_FEATURES)
    return (
        is_wide and n_rows <= _MOST_POINTS and limits_for(points).on_host and not is_sparse(points)
    )


def gram_distances(points: HostArray, order: HostArray, metric: str) -> HostArray | None:
    """Of `points[order]`, up to a factor. None if a value is bad or extreme, or a pair cancels."""
    is_all = len(order) == len(points)  # then it is quicker to order the product
    gram = (
        _gram(points, slice(None)).take(order, 0).take(order, 1) if is_all else _gram(points, order)
    )
    norms, (low, high) = gram.diagonal().copy(), _SAFE_SQUARES
    if not low < norms.min() <= norms.max() < high:
        return None
    if metric == "cosine":
        gram /= np.sqrt(norms)
        gram /= np.sqrt(norms)[:, None]
        norms[:] = 1
    squares = norms + norms[:, None] - 2 * gram
    np.fill_diagonal(squares, np.inf)
    is_narrow = points.dtype.char in "ef"
    tolerance = TOLERANCE["float32"] / 16 if is_narrow else TOLERANCE["float64"]
    if (squares.min(axis=1) < norms * suspect_ratio("float64", points.shape[1], tolerance)).any():
        return None
    np.fill_diagonal(squares, 0)
    return np.sqrt(squares, out=squares) if metric == "euclidean" else squares


def _gram(points: HostArray, rows: HostArray | slice) -> HostArray:
    blocks = even_slices(points.shape[1], _BLOCK_FEATURES)

    @np.errstate(all="ignore")
    def of_share(share: slice) -> HostArray:
        parts = (np.ascontiguousarray(points[rows, block], np.float64) for block in blocks[share])
        return functools.reduce(operator.iadd, (part @ part.T for part in parts))

    shares = even_slices(len(blocks), -(-len(blocks) // _SHARES))
    with np.errstate(all="ignore"):
        return functools.reduce(operator.iadd, map_beside(points, of_share, shares))
