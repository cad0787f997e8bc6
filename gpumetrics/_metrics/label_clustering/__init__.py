"""Metrics that compare two partitions of the same samples."""

from gpumetrics._metrics.label_clustering.information import (
    adjusted_mutual_info_score,
    completeness_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    mutual_info_score,
    normalized_mutual_info_score,
    v_measure_score,
)
from gpumetrics._metrics.label_clustering.matching import cluster_accuracy, purity_score
from gpumetrics._metrics.label_clustering.pairs import (
    adjusted_rand_score,
    fowlkes_mallows_score,
    pair_confusion_matrix,
    rand_score,
)
from gpumetrics._metrics.label_clustering.tables import contingency_matrix

__all__ = [
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "cluster_accuracy",
    "completeness_score",
    "contingency_matrix",
    "fowlkes_mallows_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "purity_score",
    "rand_score",
    "v_measure_score",
]
