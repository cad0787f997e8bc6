"""Which of several clusterings of one data set is best."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from gpumetrics._analysis.shared_silhouettes import Labeling, silhouette_scores
from gpumetrics._analysis.tables import format_table
from gpumetrics._arrays.libraries import Array, is_sparse, namespace
from gpumetrics._errors import InvalidArgumentError
from gpumetrics._exports import public
from gpumetrics._inputs.clusterings import (
    find_partition,
    is_scorable,
    read_cluster_labels,
    read_distance,
    read_points,
)
from gpumetrics._inputs.labels import are_comparable, positions, read_labels
from gpumetrics._inputs.operands import Operand
from gpumetrics._inputs.options import check_flag, invalid_option
from gpumetrics._kernels.core.progress import progress_bar
from gpumetrics._kernels.distances.partition import Partition
from gpumetrics._kernels.distances.points import take_rows
from gpumetrics._metrics.data_clustering import dispersion
from gpumetrics._metrics.data_clustering.placing import placed
from gpumetrics._metrics.summarize import ArrayLike


@public
@dataclasses.dataclass(frozen=True)
class ClusteringScores:
    """One labeling's scores, without its noise. NaN where undefined."""

    silhouette: float
    calinski_harabasz: float
    davies_bouldin: float
    wss: float
    bss: float
    n_clusters: int
    noise_share: float


@public
@dataclasses.dataclass(frozen=True, repr=False)
class ClusteringComparison:
    """The `scores` of each labeling, and the key that is `best` by each criterion."""

    scores: dict[Any, ClusteringScores]
    best: dict[str, Any]

    def __repr__(self) -> str:
        header = ["labeling", *(field.name for field in dataclasses.fields(ClusteringScores))]
        rows = [(str(key), *dataclasses.astuple(scores)) for key, scores in self.scores.items()]
        best = ", ".join(f"{criterion}: {key}" for criterion, key in self.best.items())
        return f"{format_table(header, rows)}\nbest by {best}"


@public
def compare_clusterings(
    X: ArrayLike,
    labelings: Mapping[Any, ArrayLike],
    *,
    metric: str | Callable[..., float] = "euclidean",
    noise_label: Hashable = None,
    progress: bool = False,
) -> ClusteringComparison:
    """Score several labelings of X, and pick the best by each index.

    Labelings that largely agree, as those of k-means for a range of k do, share one pass over
    the distances.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The points.
    labelings : mapping
        Labels by any key, such as ``{k: labels}``.
    metric : str or callable, default="euclidean"
        The silhouette's distance; the other scores are Euclidean. They need dense coordinates,
        and so are NaN for sparse X and with metric="precomputed".
    noise_label : optional
        Samples with this label, such as DBSCAN's -1, are left out of that labeling's scores.
        Leaving more out flatters them, so read them beside `noise_share`.
    progress : bool, default=False
        Draw a progress bar on stderr.

    Returns
    -------
    ClusteringComparison
        ``scores[key]`` has `silhouette`, `calinski_harabasz`, `davies_bouldin`, `wss`, `bss`,
        `n_clusters` and `noise_share`. The first three are NaN for one cluster, or as many as
        samples. `best` maps their names and "elbow" to a key (the first, in a tie), or to None
        if there is none. The elbow lies farthest below the straight line between the ends of
        `wss` against `n_clusters`.

    See Also
    --------
    cluster_stability : Whether a clustering survives a change of the data.
    gpumetrics.plot.cluster_selection : Draws the scores.

    Examples
    --------
    >>> from gpumetrics import compare_clusterings
    >>> X = [[0], [1], [10], [11], [20], [21]]
    >>> result = compare_clusterings(X, {2: [0, 0, 0, 0, 1, 1], 3: [0, 0, 1, 1, 2, 2]})
    >>> result.best["silhouette"], result.scores[3].wss
    (3, 1.5)
    """
    if not isinstance(labelings, Mapping) or not labelings:
        found = "empty" if isinstance(labelings, Mapping) else f"a {type(labelings).__name__}"
        raise InvalidArgumentError(f"labelings is {found}. Pass a mapping such as {{k: labels}}.")
    if np.ndim(noise_label):  # type: ignore[arg-type]
        raise invalid_option("noise_label", noise_label, "one label")
    check_flag("progress", progress)
    distance = read_distance(metric, {})
    points = read_points(X, sparse=True, square=distance.metric == "precomputed")
    operands = [
        read_cluster_labels(labels, points.shape[0], f"labelings[{key!r}]")
        for key, labels in labelings.items()
    ]
    with (
        placed(points, operands, distance) as (points, operands),
        progress_bar("clusterings", shown=progress) as advance,
    ):
        cleaned = [_without_noise(operand, noise_label) for operand in operands]
        scorable = [labeling for labeling in cleaned if is_scorable(labeling.partition)]
        found_scores = iter(silhouette_scores(points, scorable, distance, advance))
        coordinates = None if distance.metric == "precomputed" or is_sparse(points) else points
        scores = {}
        for key, labeling in zip(labelings, cleaned, strict=True):
            silhouette = next(found_scores) if is_scorable(labeling.partition) else math.nan
            scores[key] = ClusteringScores(
                silhouette,
                *_dispersion_scores(coordinates, labeling),
                n_clusters=labeling.partition.n_clusters,
                noise_share=1 - labeling.partition.n_rows / points.shape[0],
            )
    return ClusteringComparison(scores, _best(scores))


def _without_noise(labels: Operand, noise_label: Hashable) -> Labeling:
    partition, classes = find_partition(labels)
    codes, noise = partition.codes, -1
    if noise_label is not None:
        wanted = read_labels([noise_label], "noise_label")
        if not are_comparable(classes, wanted):
            raise invalid_option("noise_label", noise_label, f"of the same type as {labels.name}")
        noise = int(positions(classes, wanted)[0])
    if noise < 0:
        return Labeling(codes, None, partition)
    xp = namespace(codes)
    (kept,) = xp.nonzero(codes != noise)
    codes = xp.where(codes == noise, -1, codes - xp.astype(codes > noise, xp.int64))
    return Labeling(codes, kept, Partition(xp.take(codes, kept), len(classes) - 1))


def _dispersion_scores(points: Array, labeling: Labeling) -> tuple[float, float, float, float]:
    _, kept, partition = labeling
    if points is None or not partition.n_rows:
        return math.nan, math.nan, math.nan, math.nan
    clusters = dispersion.measure(points if kept is None else take_rows(points, kept), partition)
    moments = clusters.moments
    within = clusters.unscaled(dispersion.within_squares(moments))
    between = clusters.unscaled(dispersion.between_squares(moments))
    if not is_scorable(partition):
        return math.nan, math.nan, within, between
    overlap = dispersion.davies_bouldin(moments, clusters.radii())
    return dispersion.calinski_harabasz(moments), overlap, within, between


def _best(scores: dict[Any, ClusteringScores]) -> dict[str, Any]:
    best = {}
    for name, pick in (("silhouette", max), ("calinski_harabasz", max), ("davies_bouldin", min)):
        values = {key: getattr(row, name) for key, row in scores.items()}
        defined = [key for key, value in values.items() if not math.isnan(value)]
        best[name] = pick(defined, key=values.__getitem__, default=None)
    return best | {"elbow": _elbow(scores)}


def _elbow(scores: dict[Any, ClusteringScores]) -> Any:
    """Of labelings with equally many clusters, the tightest stands for them all."""
    tightest: dict[int, Any] = {}
    defined = (key for key, row in scores.items() if math.isfinite(row.wss))
    for key in sorted(defined, key=lambda key: (scores[key].n_clusters, scores[key].wss)):
        tightest.setdefault(scores[key].n_clusters, key)
    if len(tightest) < 3:
        return None
    counts, keys = list(tightest), list(tightest.values())
    wss = np.array([scores[key].wss for key in keys])
    below_line = np.interp(counts, [counts[0], counts[-1]], wss[[0, -1]]) - wss
    return keys[below_line.argmax()] if below_line.max() > 0 else None
