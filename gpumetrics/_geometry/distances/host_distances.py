"""Tiles of the distances that only the host has: SciPy's, and callables."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import Array, HostArray, is_sparse
from gpumetrics._errors import import_optional, warn
from gpumetrics._geometry.distances.tiles import HostTile

BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
OTHERS = (
    *("braycurtis", "canberra", "chebyshev", "hamming", "haversine"),
    *("mahalanobis", "matching", "minkowski", "nan_euclidean", "seuclidean"),
)
_OF_ANY_VALUES = (*BOOLEAN, "hamming", "matching")
_OF_POWERS = (
    *("correlation", "cosine", "euclidean", "haversine", "mahalanobis"),
    *("minkowski", "nan_euclidean", "seuclidean", "sqeuclidean"),
)
_LARGEST_EXPONENT = 960  # of two, which leaves room for sums
_SCIPY_NAMES = {"manhattan": "cityblock", "matching": "hamming"}
_KEYWORDS = {
    "correlation": ("w", "centered"),
    "euclidean": ("w", "squared"),
    "haversine": (),
    "mahalanobis": ("VI",),
    "minkowski": ("p", "w"),
    "nan_euclidean": ("missing_values", "squared", "copy"),
    "seuclidean": ("V",),
}


def check_keywords(name: str, options: dict[str, Any]) -> None:
    """SciPy's own error message would print all the data."""
    known = _KEYWORDS.get(name, ("w",))
    if unknown := options.keys() - known:
        raise TypeError(
            f"{min(unknown)} is neither a parameter of this function nor a keyword of "
            f"metric={name!r}, which takes {', '.join(known) or 'none'}."
        )


def named_tile(name: str, options: dict[str, Any], points: HostArray) -> HostTile:
    """Variances and covariances that are not given are estimated once, from all of `points`."""
    _require_moderate(name, options, points)
    if name in _NOT_IN_SCIPY:
        return functools.partial(_NOT_IN_SCIPY[name], **options)
    scipy = import_optional(
        "scipy.spatial.distance", needed_for=f"metric={name!r}", install="scipy"
    )
    if name == "seuclidean" and "V" not in options:
        options = {**options, "V": np.var(points, axis=0, ddof=1, dtype=np.float64)}
    if name == "mahalanobis" and "VI" not in options:
        options = {**options, "VI": np.linalg.inv(np.atleast_2d(np.cov(points.T)))}
    dtype = np.bool_ if name in BOOLEAN else np.float64
    if name in BOOLEAN and points.dtype != dtype:
        warn(f"metric={name!r} compares booleans, so every value of X but 0 counts as true.")
    scipy_name = _SCIPY_NAMES.get(name, name)
    return lambda a, b: scipy.cdist(a.astype(dtype), b.astype(dtype), scipy_name, **options)


def _require_moderate(name: str, options: dict[str, Any], points: HostArray) -> None:
    """These distances work on the values as they are, so their powers must fit in float64."""
    largest = max(float(points.max()), -float(points.min()))
    if name in _OF_ANY_VALUES or not largest:
        return
    power = options.get("p", 2) if name in _OF_POWERS else 1
    power = power if 1 < power < math.inf else 1
    if abs(math.log2(largest)) * power > _LARGEST_EXPONENT:
        raise ValueError(
            f"The largest magnitude in X is {largest:.3g}, at which metric={name!r} overflows or "
            "underflows in float64. Rescale X, or drop the samples with extreme values."
        )


def callable_tile(function: Callable[..., float], options: dict[str, Any]) -> HostTile:
    def split(block: Array) -> list[Array]:
        return [block[[i]] for i in range(block.shape[0])] if is_sparse(block) else list(block)

    def tile(rows: Array, columns: Array) -> HostArray:
        distances, others = np.zeros((rows.shape[0], columns.shape[0])), split(columns)
        for i, row in enumerate(split(rows)):
            for j in range(i + 1 if rows is columns else 0, len(others)):
                distances[i, j] = function(row, others[j], **options)
        return distances + distances.T if rows is columns else distances

    return tile


def _haversine(rows: HostArray, columns: HostArray) -> HostArray:
    if rows.shape[1] != 2:
        raise ValueError(
            f"X has {rows.shape[1]} columns, but metric='haversine' takes two: latitude and "
            "longitude, in radians."
        )
    a, b = rows.astype(np.float64).T[:, :, None], columns.astype(np.float64).T[:, None, :]
    north, east = np.sin((a - b) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(np.clip(north + np.cos(a[0]) * np.cos(b[0]) * east, 0, 1)))


def _nan_euclidean(
    rows: HostArray,
    columns: HostArray,
    *,
    missing_values: float = np.nan,
    squared: bool = False,
    copy: bool = True,
) -> HostArray:
    """Over the features that both rows have, scaled up to all features."""
    squares, shared = np.zeros((2, len(rows), len(columns)))
    for a, b in zip(rows.T, columns.T, strict=True):
        present = np.outer(a != missing_values, b != missing_values)
        squares += present * np.subtract.outer(a, b, dtype=np.float64) ** 2
        shared += present
    with np.errstate(invalid="ignore"):
        squares *= rows.shape[1] / np.where(shared, shared, np.nan)
    return squares if squared else np.sqrt(squares)


_NOT_IN_SCIPY: dict[str, Callable[..., HostArray]] = {
    "haversine": _haversine,
    "nan_euclidean": _nan_euclidean,
}
