"""Clustering scores from the data itself."""

from gpumetrics._metrics.data_clustering.dispersion import (
    between_cluster_sum_of_squares,
    calinski_harabasz_score,
    davies_bouldin_score,
    within_cluster_sum_of_squares,
)
from gpumetrics._metrics.data_clustering.silhouette import silhouette_samples, silhouette_score

__all__ = [
    "between_cluster_sum_of_squares",
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "silhouette_samples",
    "silhouette_score",
    "within_cluster_sum_of_squares",
]
