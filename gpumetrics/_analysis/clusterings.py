"""Which of several clusterings of one data set is best."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumetrics._analysis.shared_silhouettes import silhouette_scores
from gpumetrics._arrays.libraries import Array, is_sparse
from gpumetrics._errors import InvalidArgumentError, import_optional
from gpumetrics._exports import public
from gpumetrics._geometry.inputs import (
    Distance,
    Labeling,
    check_noise_label,
    find_labeling,
    is_scorable,
    read_cluster_labels,
    read_distance,
    read_points,
)
from gpumetrics._inputs.options import check_flag
from gpumetrics._metrics.data_clustering import dispersion, gaps
from gpumetrics._metrics.data_clustering.placing import placed, without_noise
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._runtime.progress import Advance, progress_bar, share_of
from gpumetrics._tables import TableRows, Tabular, html_table

if TYPE_CHECKING:
    import pandas

_PICKS = {"silhouette": max, "calinski_harabasz": max, "davies_bouldin": min}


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
    dbcv = math.nan  # a field only where it was asked for

    def _repr_html_(self) -> str:
        return html_table(list(vars(self)), [list(vars(self).values())], names=0)


@dataclasses.dataclass(frozen=True)
class ClusteringScoresWithDbcv(ClusteringScores):
    dbcv: float


@public
@dataclasses.dataclass(frozen=True, repr=False)
class ClusteringComparison(Tabular):
    """The `scores` of each labeling, and the key that is `best` by each criterion."""

    scores: dict[Any, ClusteringScores]
    best: dict[str, Any]

    def _table(self) -> tuple[list[str], TableRows]:
        first = next(iter(self.scores.values()), ClusteringScores)
        header = ["labeling", *(field.name for field in dataclasses.fields(first))]
        rows = [(str(key), *dataclasses.astuple(scores)) for key, scores in self.scores.items()]
        return header, rows

    def _footer(self) -> str:
        return "best by " + ", ".join(f"{criterion}: {key}" for criterion, key in self.best.items())

    def to_pandas(self) -> "pandas.DataFrame":
        """The scores as a table.

        Returns
        -------
        pandas.DataFrame
            A row per labeling, indexed by its key, and a column per score.
        """
        pandas = import_optional("pandas", needed_for="to_pandas", install="pandas")
        keys = pandas.Index(list(self.scores), name="labeling", tupleize_cols=False)
        return pandas.DataFrame(map(dataclasses.asdict, self.scores.values()), index=keys)


@public
def compare_clusterings(
    X: ArrayLike,
    labelings: Mapping[Any, ArrayLike],
    *,
    metric: str | Callable[..., float] = "euclidean",
    noise_label: Hashable = -1,
    dbcv: bool = False,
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
        The distance of the silhouette and DBCV; the other scores are Euclidean. They need dense
        coordinates, and so are NaN for sparse X and with metric="precomputed".
    noise_label : label or None, default=-1
        Samples with this label, as DBSCAN and HDBSCAN give it, are left out of that labeling's
        scores and counted in its `noise_share`. None if no label is noise.
    dbcv : bool, default=False
        Also report `dbcv_score` as `dbcv`, and choose by it. It is the one index here for
        clusters of any shape. It takes its own passes over the distances, for each labeling.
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

        `best` does not reward calling points noise. The silhouette chooses with noise counted
        as 0. The other indices and the elbow choose among the labelings that tie for the least
        noise, and give None if no two do.

        Calinski-Harabasz is infinite if every sample lies on its centroid, and Davies-Bouldin
        if two centroids coincide, where the functions give scikit-learn's 1 and 0.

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
    check_noise_label(noise_label)
    check_flag("dbcv", dbcv)
    check_flag("progress", progress)
    distance = read_distance(metric, {})
    if dbcv:
        gaps.require_coordinates(distance)
    points = read_points(X, sparse=True, square=distance.metric == "precomputed")
    operands = [
        read_cluster_labels(labels, points.shape[0], f"labelings[{key!r}]")
        for key, labels in labelings.items()
    ]
    with (
        placed(points, operands, distance, all_pairs=dbcv) as (points, operands),
        progress_bar("clusterings", shown=progress) as advance,
    ):
        cleaned = [find_labeling(operand, noise_label) for operand in operands]
        scorable = [labeling for labeling in cleaned if is_scorable(labeling.partition)]
        # In the time of one DBCV, the silhouettes of several labelings share their pass.
        step = share_of(advance, 1 / (1 + dbcv * len(cleaned)))
        found_scores = iter(silhouette_scores(points, scorable, distance, step))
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
            if dbcv:
                scores[key] = _with_dbcv(scores[key], points, labeling, distance, step)
    picks = _PICKS | {"dbcv": max} if dbcv else _PICKS
    return ClusteringComparison(scores, _best(scores, picks))


def _with_dbcv(
    scores: ClusteringScores,
    points: Array,
    labeling: Labeling,
    distance: Distance,
    advance: Advance,
) -> ClusteringScores:
    is_defined = gaps.has_dbcv(labeling.partition)
    value = gaps.dbcv(points, labeling, distance, advance) if is_defined else math.nan
    return ClusteringScoresWithDbcv(**dataclasses.asdict(scores), dbcv=value)


def _dispersion_scores(points: Array, labeling: Labeling) -> tuple[float, float, float, float]:
    partition = labeling.partition
    if points is None or not partition.n_rows:
        return math.nan, math.nan, math.nan, math.nan
    clusters = dispersion.measure(without_noise(points, labeling), partition)
    moments = clusters.moments
    within = dispersion.unscaled(clusters, dispersion.within_squares(moments))
    between = dispersion.unscaled(clusters, dispersion.between_squares(moments))
    if not is_scorable(partition):
        return math.nan, math.nan, within, between
    # scikit-learn's values for these two cases would rank the best last and the worst first.
    overlap = dispersion.davies_bouldin(clusters, coincident=math.inf)
    is_one_point = not dispersion.between_squares(moments)
    ratio = dispersion.calinski_harabasz(
        clusters, without_spread=math.nan if is_one_point else math.inf
    )
    return ratio, overlap, within, between


def candidates(scores: dict[Any, ClusteringScores], name: str) -> dict[Any, float]:
    """The labelings that the score `name` chooses among, and the values that it compares."""
    values = {key: getattr(row, name) for key, row in scores.items()}
    values = {key: value for key, value in values.items() if not math.isnan(value)}
    noise = {key: scores[key].noise_share for key in values}
    if name == "dbcv":  # which counts noise as 0 already
        return values
    if name == "silhouette":  # noise must not lift a negative mean either
        return {key: min(value, value * (1 - noise[key])) for key, value in values.items()}
    least = min(noise.values(), default=0)
    tied = {key: value for key, value in values.items() if noise[key] == least}
    return {} if len(tied) == 1 < len(values) else tied


def _best(scores: dict[Any, ClusteringScores], picks: Mapping[str, Any]) -> dict[str, Any]:
    best = {}
    for name, pick in picks.items():
        values = candidates(scores, name)
        best[name] = pick(values, key=values.__getitem__, default=None)
    return best | {"elbow": _elbow(scores)}


def _elbow(scores: dict[Any, ClusteringScores]) -> Any:
    """Of labelings with equally many clusters, the tightest stands for them all."""
    tightest: dict[int, Any] = {}
    defined = (key for key, wss in candidates(scores, "wss").items() if math.isfinite(wss))
    for key in sorted(defined, key=lambda key: (scores[key].n_clusters, scores[key].wss)):
        tightest.setdefault(scores[key].n_clusters, key)
    if len(tightest) < 3:
        return None
    counts, keys = list(tightest), list(tightest.values())
    wss = np.array([scores[key].wss for key in keys])
    below_line = np.interp(counts, [counts[0], counts[-1]], wss[[0, -1]]) - wss
    return keys[below_line.argmax()] if below_line.max() > 0 else None
