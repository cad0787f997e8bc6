"""How well a projection keeps each point's neighbours."""

from collections.abc import Callable

from gpumetrics._arrays.context import HOST
from gpumetrics._arrays.device_choice import choose_device
from gpumetrics._arrays.libraries import is_sparse
from gpumetrics._geometry.inputs import read_distance, read_points
from gpumetrics._geometry.neighbour_ranks import excess_ranks, nearest_others
from gpumetrics._geometry.spaces import space_of
from gpumetrics._inputs.options import check_flag, check_number
from gpumetrics._metrics.registry import metric as declare
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._runtime.progress import progress_bar, share_of

_projection_metric = declare(
    "clustering",
    greater_is_better=True,
    cannot_stream="it needs the distances between all pairs of samples",
    on_host="the same cases as the Dunn index",
)


@_projection_metric
def trustworthiness(
    X: ArrayLike,
    X_embedded: ArrayLike,
    *,
    n_neighbors: int = 5,
    metric: str | Callable[..., float] = "euclidean",
    progress: bool = False,
) -> float:
    """How far the neighbours in a projection can be trusted to be neighbours in the data.

    Each of a point's neighbours in `X_embedded` costs as much as its rank in `X` exceeds
    `n_neighbors`. Tied ranks give the mean over all their orders.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points, or with "precomputed" their distances.
    X_embedded : array-like or sparse matrix of shape (n_samples, n_components)
        Their projection, in which distances are Euclidean.
    n_neighbors : int, default=5
        Less than half the number of samples.
    metric : str or callable, default="euclidean"
        The distance in `X`, as for `silhouette_score`.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    float
        From 0 to 1, the best. A random projection scores about 0.5.

    See Also
    --------
    continuity : The other way round.

    References
    ----------
    * Venna and Kaski (2001). Neighborhood preservation in nonlinear projection methods.

    Examples
    --------
    >>> from gpumetrics import trustworthiness
    >>> X = [[0, 0], [1, 0], [3, 0], [7, 9], [8, 0]]
    >>> round(trustworthiness(X, [[0], [1], [3], [7], [8]], n_neighbors=1), 3)
    0.8
    """
    return _score(X, X_embedded, n_neighbors, metric, progress, "trustworthiness")


@_projection_metric
def continuity(
    X: ArrayLike,
    X_embedded: ArrayLike,
    *,
    n_neighbors: int = 5,
    metric: str | Callable[..., float] = "euclidean",
    progress: bool = False,
) -> float:
    """How far the neighbours in the data stay neighbours in a projection.

    Each of a point's neighbours in `X` costs as much as its rank in `X_embedded` exceeds
    `n_neighbors`. Tied ranks give the mean over all their orders.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points, or with "precomputed" their distances.
    X_embedded : array-like or sparse matrix of shape (n_samples, n_components)
        Their projection, in which distances are Euclidean.
    n_neighbors : int, default=5
        Less than half the number of samples.
    metric : str or callable, default="euclidean"
        The distance in `X`, as for `silhouette_score`.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    float
        From 0 to 1, the best. A random projection scores about 0.5.

    See Also
    --------
    trustworthiness : The other way round.

    References
    ----------
    * Venna and Kaski (2001). Neighborhood preservation in nonlinear projection methods.

    Examples
    --------
    >>> from gpumetrics import continuity
    >>> X = [[0, 0], [1, 0], [3, 0], [7, 9], [8, 0]]
    >>> round(continuity(X, [[0], [1], [3], [7], [8]], n_neighbors=1), 3)
    0.933
    """
    return _score(X, X_embedded, n_neighbors, metric, progress, "continuity")


def _score(
    X: ArrayLike,
    X_embedded: ArrayLike,
    k: int,
    metric: str | Callable[..., float],
    progress: bool,
    name: str,
) -> float:
    check_number("n_neighbors", k, 1, integer=True)
    check_flag("progress", progress)
    distance, k = read_distance(metric, {}), int(k)
    points = read_points(X, sparse=True, square=distance.metric == "precomputed")
    projected, n = read_points(X_embedded, sparse=True, name="X_embedded"), int(points.shape[0])
    if projected.shape[0] != n:
        raise ValueError(f"X_embedded has {projected.shape[0]} rows, but X has {n}.")
    if 2 * k >= n:
        raise ValueError(f"n_neighbors is {k}, but must be less than half of the {n} samples.")
    is_portable = distance.has_kernels and not (is_sparse(points) or is_sparse(projected))
    context = choose_device([points, projected], cost=n / 16) if is_portable else HOST
    with context, progress_bar(name, shown=progress) as advance:
        points, projected = (
            each if is_sparse(each) else context.take(each) for each in (points, projected)
        )
        ranked, searched = (
            space_of(points, distance),
            space_of(projected, read_distance("l2", {}), name="X_embedded"),
        )
        if name == "continuity":
            ranked, searched = searched, ranked
        neighbours = nearest_others(searched, k, share_of(advance, 0.3))
        excess = excess_ranks(ranked, neighbours, share_of(advance, 0.7))
    return 1 - excess * 2 / (n * k * (2 * n - 3 * k - 1))
