"""The clustering indices against the number of clusters."""

import numbers
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumetrics._analysis.clusterings import ClusteringComparison, candidates, compare_clusterings
from gpumetrics._arrays.libraries import HostArray
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics.plot._style import add_legend, axes_or_new, matplotlib, next_styles, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# By criterion: the score that it reads, that score's name, and what it picks.
_CRITERIA = {
    "silhouette": ("silhouette", "Silhouette", "highest"),
    "calinski_harabasz": ("calinski_harabasz", "Calinski-Harabasz", "highest"),
    "davies_bouldin": ("davies_bouldin", "Davies-Bouldin", "lowest"),
    "dbcv": ("dbcv", "DBCV", "highest"),
    "elbow": ("wss", "Within-cluster sum of squares", "elbow"),
}


def cluster_selection(
    X: ArrayLike,
    labelings: Mapping[Any, ArrayLike] | None = None,
    *,
    metric: str | Callable[..., float] = "euclidean",
    noise_label: Hashable = -1,
    progress: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each index of each labeling, rescaled to run from 0 to 1, with its choice ringed.

    An index is drawn as it chooses: the silhouette with noise counted as 0, and the others only
    for the labelings that tie for the least noise.

    Parameters
    ----------
    X, labelings, metric, noise_label, progress
        As for `compare_clusterings`. In place of X and the labelings, its result, whose DBCV is
        drawn too if it has that. Keys that are no numbers keep their order, and get no lines.
    ax : matplotlib Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes
        The one drawn on.

    See Also
    --------
    gpumetrics.compare_clusterings : The scores.

    Examples
    --------
    >>> from gpumetrics import plot
    >>> X = [[0], [1], [10], [11], [20], [21]]
    >>> ax = plot.cluster_selection(X, {2: [0, 0, 0, 0, 1, 1], 3: [0, 0, 1, 1, 2, 2]})
    >>> print(ax.lines[0].get_label())
    Silhouette
    highest at k = 3: 0.898
    """
    matplotlib()  # before the long part
    from gpumetrics.plot._ticks import name_ticks

    options: dict[str, Any] = {"metric": metric, "noise_label": noise_label, "progress": progress}
    if isinstance(X, ClusteringComparison) != (labelings is None):
        raise TypeError("Pass X and its labelings, or only the result of compare_clusterings.")
    comparison = X if labelings is None else compare_clusterings(X, labelings, **options)
    scores = comparison.scores
    is_k = all(key == found.n_clusters for key, found in scores.items())
    has_order = all(isinstance(key, numbers.Real) for key in scores)
    keys = sorted(scores) if has_order else list(scores)
    positions = keys if is_k else list(range(len(keys)))

    ax = axes_or_new(ax, (9, 5.4))
    for number, (criterion, (field, title, choice)) in enumerate(_CRITERIA.items()):
        compared = candidates(scores, field)
        values = np.array([compared.get(key, np.nan) for key in keys])
        if not np.isfinite(values).any():
            continue
        if field == "silhouette" and any(scores[key].noise_share for key in compared):
            title += ", with noise as 0"
        heights, best = _rescaled(values), comparison.best[criterion]
        if best is not None:
            index = keys.index(best)
            title += f"\n{choice} at {'k = ' * is_k}{plain(best)}: {values[index]:.3g}"
        (style,) = next_styles(ax, [title], [0], "")
        line = style.line if has_order else style.line | {"linestyle": "none"}
        ax.plot(positions, heights, marker=style.marker, markersize=4 if has_order else 6, **line)
        if best is not None:
            # Of different sizes, since several indices may pick the same point.
            centre, size = (positions[index], heights[index]), 11 + 4 * number
            ax.plot(*centre, "o", markersize=size, fillstyle="none", color=style.colour)
    name_ticks(ax.xaxis, positions, keys)
    ax.set_xlabel("Number of clusters, k" if is_k else "Labeling")
    ax.set(ylabel="Index, rescaled", ylim=(-0.07, 1.07))
    add_legend(ax, "A ring marks each choice")
    return ax


def _rescaled(values: HostArray) -> HostArray:
    finite = values[np.isfinite(values)]
    return np.minimum((values - finite.min()) / (np.ptp(finite) or 1), 1)
