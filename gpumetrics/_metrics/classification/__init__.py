"""Metrics that compare predicted labels with true ones."""

from gpumetrics._metrics.classification.accuracy import (
    accuracy_score,
    balanced_accuracy_score,
    hamming_loss,
    zero_one_loss,
)
from gpumetrics._metrics.classification.agreement import (
    class_likelihood_ratios,
    cohen_kappa_score,
    matthews_corrcoef,
)
from gpumetrics._metrics.classification.matrices import (
    confusion_matrix,
    multilabel_confusion_matrix,
)
from gpumetrics._metrics.classification.precision_recall import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from gpumetrics._metrics.classification.report import classification_report

__all__ = [
    "accuracy_score",
    "balanced_accuracy_score",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "jaccard_score",
    "matthews_corrcoef",
    "multilabel_confusion_matrix",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "zero_one_loss",
]
