"""Curves over a score's thresholds, and the areas under them."""

from gpumetrics._metrics.ranking.any_curve import auc, metric_at_thresholds
from gpumetrics._metrics.ranking.areas import average_precision_score, roc_auc_score
from gpumetrics._metrics.ranking.curves import (
    confusion_matrix_at_thresholds,
    det_curve,
    precision_recall_curve,
    roc_curve,
)

__all__ = [
    "auc",
    "average_precision_score",
    "confusion_matrix_at_thresholds",
    "det_curve",
    "metric_at_thresholds",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
]
