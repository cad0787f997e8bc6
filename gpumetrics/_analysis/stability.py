"""How little a clustering changes with the data."""

import dataclasses
import math
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpumetrics._analysis.tables import format_table
from gpumetrics._arrays.lazy import refuse_dask
from gpumetrics._arrays.libraries import HostArray, copy_beside, is_foreign, is_sparse
from gpumetrics._exports import public
from gpumetrics._inputs.clusterings import (
    legacy_generator,
    read_cluster_labels,
)
from gpumetrics._inputs.options import check_flag, check_number, invalid_option
from gpumetrics._kernels.core.progress import progress_bar
from gpumetrics._kernels.distances.points import take_rows
from gpumetrics._metrics.label_clustering.pairs import adjusted_rand_score
from gpumetrics._metrics.label_clustering.tables import cross_tabulate
from gpumetrics._metrics.summarize import ArrayLike
from gpumetrics._statistics.contingency import Table


@public
@dataclasses.dataclass(frozen=True, repr=False)
class ClusterStability:
    """The mean adjusted Rand `score`, and each cluster's mean best Jaccard index by its label."""

    score: float
    per_cluster: dict[Any, float]

    def __repr__(self) -> str:
        rows = [(str(label), jaccard) for label, jaccard in self.per_cluster.items()]
        return f"{format_table(['cluster', 'jaccard'], rows)}\nmean adjusted Rand: {self.score:.4g}"


@public
def cluster_stability(
    X: ArrayLike,
    fit_predict: Callable[[ArrayLike], ArrayLike],
    *,
    n_resamples: int = 20,
    fraction: float = 0.8,
    random_state: Any = None,
    progress: bool = False,
) -> ClusterStability:
    """Cluster all of X, then random parts of it, and measure how well they agree.

    Each part is compared with the clustering of all of X on the samples that they share. Every
    label counts as a cluster, one for noise included. Stable is not the same as good: a single
    cluster is always stable.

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
    progress : bool, default=False
        Draw a progress bar on stderr.

    Returns
    -------
    ClusterStability
        `score` is the mean adjusted Rand score. `per_cluster` maps each label of the full
        clustering to its Jaccard index with the most similar cluster of a part, averaged over
        the parts that have any of its samples; NaN if none has.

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
    check_number("fraction", fraction, 0, 1, ends="(]")
    check_flag("progress", progress)
    refuse_dask(X, "X")
    generator = legacy_generator(random_state)
    n = _length(X)
    if (size := round(fraction * n)) < 2:
        raise ValueError(f"fraction={fraction} of the {n} samples of X leaves fewer than 2.")
    with progress_bar("stability", shown=progress) as advance:

        def cluster(rows: ArrayLike, count: int) -> ArrayLike:
            labels = fit_predict(rows)
            read_cluster_labels(labels, count, "fit_predict(X)")
            advance(1 / (n_resamples + 1))
            return labels

        full = _own_copy(cluster(X, n))
        clusters = dict(_best_jaccards(cross_tabulate(full, full)))
        jaccards: dict[Any, list[float]] = {label: [] for label in clusters}
        agreements = []
        for _ in range(n_resamples):
            drawn = np.sort(generator.permutation(n)[:size])
            before, after = _rows_of(full, drawn), cluster(_rows_of(X, drawn), size)
            agreements.append(adjusted_rand_score(before, after))
            for label, jaccard in _best_jaccards(cross_tabulate(before, after)):
                jaccards[label].append(jaccard)
    means = {key: statistics.fmean(found) if found else math.nan for key, found in jaccards.items()}
    return ClusterStability(statistics.fmean(agreements), means)


def _length(data: ArrayLike) -> int:
    return data.shape[0] if hasattr(data, "shape") else len(data)


def _own_copy(labels: ArrayLike) -> ArrayLike:
    """A model may write its next labels over these."""
    return _rows_of(labels, np.arange(_length(labels)))


def _rows_of(data: ArrayLike, rows: HostArray) -> ArrayLike:
    if is_foreign(data):
        return take_rows(data, copy_beside(rows, data))
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    if is_sparse(data):
        return data.tocsr()[rows]
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def _best_jaccards(table: Table) -> Iterator[tuple[Any, float]]:
    shared = table.values
    sizes = table.by_row(shared)
    either = sizes[table.rows] + table.by_column(shared)[table.columns] - shared
    best = np.zeros(len(sizes))
    np.maximum.at(best, table.rows, shared / either)
    return zip(table.true_classes[sizes > 0].tolist(), best[sizes > 0].tolist(), strict=True)
