"""How little a clustering changes with the data."""

import dataclasses
import math
import statistics
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from gpumetrics._analysis.bootstrap import check_resamples
from gpumetrics._arrays.lazy import refuse_dask
from gpumetrics._arrays.libraries import HostArray
from gpumetrics._exports import public
from gpumetrics._geometry.inputs import (
    check_noise_label,
    find_noise,
    is_clustered,
    read_cluster_labels,
    rows_of,
)
from gpumetrics._inputs.options import check_flag, check_number, invalid_option, legacy_generator
from gpumetrics._metrics.label_clustering.pairs import adjusted_rand_score
from gpumetrics._metrics.label_clustering.tables import cross_tabulate
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._runtime.progress import progress_bar
from gpumetrics._statistics.contingency import Table
from gpumetrics._tables import TableRows, Tabular


@public
@dataclasses.dataclass(frozen=True, repr=False)
class ClusterStability(Tabular):
    """The mean adjusted Rand `score`, and each cluster's mean best Jaccard index by its label."""

    score: float
    per_cluster: dict[Any, float]

    def _table(self) -> tuple[list[str], TableRows]:
        return ["cluster", "jaccard"], [(str(key), each) for key, each in self.per_cluster.items()]

    def _footer(self) -> str:
        return f"mean adjusted Rand: {self.score:.4g}"


@public
def cluster_stability(
    X: ArrayLike,
    fit_predict: Callable[[ArrayLike], ArrayLike],
    *,
    n_resamples: int = 20,
    fraction: float = 0.8,
    random_state: Any = None,
    noise_label: Hashable = -1,
    progress: bool = False,
) -> ClusterStability:
    """Cluster all of X, then random parts of it, and measure how well they agree.

    Each part is compared with the clustering of all of X on the samples that they share. Stable
    is not the same as good: a single cluster is always stable.

    Parameters
    ----------
    X : array-like, dataframe or sparse matrix
        The data, with a row per sample.
    fit_predict : callable
        Takes rows of X, in the same kind of container, and returns a label for each.
    n_resamples : int, default=20
        How many parts to cluster.
    fraction : float, default=0.8
        The share of the samples in each part, drawn without replacement.
    random_state : int, RandomState or Generator, optional
        For drawing the parts.
    noise_label : label or None, default=-1
        The label that is no cluster, as DBSCAN and HDBSCAN give it; None if no label is. In
        `score`, a sample that is noise in both clusterings is left out, and one that is noise
        in only one counts as 0.
    progress : bool, default=False
        Draw a progress bar on stderr.

    Returns
    -------
    ClusterStability
        `score` is the mean adjusted Rand score. `per_cluster` maps each cluster of the full
        clustering to its Jaccard index with the most similar cluster of a part. Both are
        averaged over the parts that have any of their samples; NaN if none has, as when all is
        noise.

    See Also
    --------
    compare_clusterings : How compact and separate the clusters are.

    References
    ----------
    * Hennig (2007). Cluster-wise assessment of cluster stability.

    Examples
    --------
    >>> from gpumetrics import cluster_stability
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> result = cluster_stability(X, lambda rows: [int(x > 5) for (x,) in rows], random_state=0)
    >>> result.score, result.per_cluster
    (1.0, {0: 1.0, 1: 1.0})
    """
    if not callable(fit_predict):
        raise invalid_option("fit_predict", fit_predict, "a function, such as model.fit_predict")
    check_number("n_resamples", n_resamples, 1, integer=True)
    check_resamples(n_resamples)
    check_number("fraction", fraction, 0, 1, ends="(]")
    check_noise_label(noise_label)
    check_flag("progress", progress)
    refuse_dask(X, "X")
    generator = legacy_generator(random_state)
    n = _length(X)
    if (size := round(fraction * n)) < 2:
        raise ValueError(f"fraction={fraction} of the {n} samples of X leaves fewer than 2.")
    with progress_bar("stability", shown=progress) as advance:

        def cluster(rows: ArrayLike, count: int) -> tuple[ArrayLike, HostArray]:
            """The labels, and which of them are not noise."""
            labels = fit_predict(rows)
            operand = read_cluster_labels(labels, count, "fit_predict(X)")
            advance(1 / (n_resamples + 1))
            return labels, is_clustered(operand, noise_label)

        full, in_full = cluster(X, n)
        full = _own_copy(full)
        clusters = dict(_best_jaccards(cross_tabulate(full, full), noise_label))
        jaccards: dict[Any, list[float]] = {label: [] for label in clusters}
        agreements = []
        for _ in range(n_resamples):
            drawn = np.sort(generator.permutation(n)[:size])
            before, (after, in_part) = rows_of(full, drawn), cluster(rows_of(X, drawn), size)
            if in_either := np.count_nonzero(in_full[drawn] | in_part):
                in_both = np.flatnonzero(in_full[drawn] & in_part)
                agreements.append(_adjusted_rand(before, after, in_both) * len(in_both) / in_either)
            for label, jaccard in _best_jaccards(cross_tabulate(before, after), noise_label):
                jaccards[label].append(jaccard)
    score = _mean(agreements) if clusters else math.nan
    return ClusterStability(score, {key: _mean(each) for key, each in jaccards.items()})


def _adjusted_rand(before: ArrayLike, after: ArrayLike, rows: HostArray) -> float:
    return adjusted_rand_score(rows_of(before, rows), rows_of(after, rows)) if len(rows) else 0.0


def _mean(values: Sequence[float]) -> float:
    return statistics.fmean(values) if values else math.nan


def _length(data: ArrayLike) -> int:
    return data.shape[0] if hasattr(data, "shape") else len(data)


def _own_copy(labels: ArrayLike) -> ArrayLike:
    """A model may write its next labels over these."""
    return rows_of(labels, np.arange(_length(labels)))


def _best_jaccards(table: Table, noise_label: Hashable) -> Iterator[tuple[Any, float]]:
    shared = table.values
    sizes = table.by_row(shared)
    either = sizes[table.rows] + table.by_column(shared)[table.columns] - shared
    best = np.zeros(len(sizes))
    noise_row, noise_column = (
        find_noise(classes, noise_label, "fit_predict(X)")
        for classes in (table.true_classes, table.pred_classes)
    )
    is_match = table.columns != noise_column
    np.maximum.at(best, table.rows, is_match * shared / either)
    listed = (sizes > 0) & (np.arange(len(sizes)) != noise_row)
    return zip(table.true_classes[listed].tolist(), best[listed].tolist(), strict=True)
