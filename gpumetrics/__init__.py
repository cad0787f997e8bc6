"""scikit-learn's metrics, computed where the data is: on a CUDA GPU or on the CPU."""

import importlib as _importlib

from gpumetrics._analysis.clusterings import compare_clusterings
from gpumetrics._analysis.groups import evaluate_groups
from gpumetrics._analysis.intervals import compare, confidence_interval
from gpumetrics._analysis.stability import cluster_stability
from gpumetrics._arrays.setting import use_device
from gpumetrics._errors import UndefinedMetricWarning
from gpumetrics._left_to_sklearn import explain_missing as _explain_missing
from gpumetrics._metrics.biclusters import consensus_score
from gpumetrics._metrics.classification import (
    accuracy_score,
    balanced_accuracy_score,
    class_likelihood_ratios,
    classification_report,
    cohen_kappa_score,
    confusion_matrix,
    f1_score,
    fbeta_score,
    hamming_loss,
    jaccard_score,
    matthews_corrcoef,
    multilabel_confusion_matrix,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
    zero_one_loss,
)
from gpumetrics._metrics.data_clustering import (
    between_cluster_sum_of_squares,
    calinski_harabasz_score,
    davies_bouldin_score,
    silhouette_samples,
    silhouette_score,
    within_cluster_sum_of_squares,
)
from gpumetrics._metrics.label_clustering import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    cluster_accuracy,
    completeness_score,
    contingency_matrix,
    fowlkes_mallows_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    mutual_info_score,
    normalized_mutual_info_score,
    pair_confusion_matrix,
    purity_score,
    rand_score,
    v_measure_score,
)
from gpumetrics._metrics.label_ranking import (
    coverage_error,
    dcg_score,
    label_ranking_average_precision_score,
    label_ranking_loss,
    ndcg_score,
)
from gpumetrics._metrics.probabilistic import (
    brier_score_loss,
    d2_brier_score,
    d2_log_loss_score,
    hinge_loss,
    log_loss,
    top_k_accuracy_score,
)
from gpumetrics._metrics.ranking import (
    auc,
    average_precision_score,
    confusion_matrix_at_thresholds,
    det_curve,
    metric_at_thresholds,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from gpumetrics._metrics.regression import (
    d2_absolute_error_score,
    d2_pinball_score,
    d2_tweedie_score,
    explained_variance_score,
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_gamma_deviance,
    mean_pinball_loss,
    mean_poisson_deviance,
    mean_squared_error,
    mean_squared_log_error,
    mean_tweedie_deviance,
    median_absolute_error,
    r2_score,
    root_mean_squared_error,
    root_mean_squared_log_error,
)
from gpumetrics._streaming.accumulator import Accumulator
from gpumetrics._streaming.evaluate import evaluate

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "UndefinedMetricWarning",
    "accuracy_score",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "between_cluster_sum_of_squares",
    "brier_score_loss",
    "calinski_harabasz_score",
    "class_likelihood_ratios",
    "classification_report",
    "cluster_accuracy",
    "cluster_stability",
    "cohen_kappa_score",
    "compare",
    "compare_clusterings",
    "completeness_score",
    "confidence_interval",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "consensus_score",
    "contingency_matrix",
    "coverage_error",
    "d2_absolute_error_score",
    "d2_brier_score",
    "d2_log_loss_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "davies_bouldin_score",
    "dcg_score",
    "det_curve",
    "evaluate",
    "evaluate_groups",
    "explained_variance_score",
    "f1_score",
    "fbeta_score",
    "fowlkes_mallows_score",
    "hamming_loss",
    "hinge_loss",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "jaccard_score",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "log_loss",
    "matthews_corrcoef",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "metric_at_thresholds",
    "multilabel_confusion_matrix",
    "mutual_info_score",
    "ndcg_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "purity_score",
    "r2_score",
    "rand_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "silhouette_samples",
    "silhouette_score",
    "top_k_accuracy_score",
    "use_device",
    "v_measure_score",
    "within_cluster_sum_of_squares",
    "zero_one_loss",
]


def __getattr__(name: str) -> object:
    if name in ("cluster", "distributed", "plot"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise _explain_missing(__name__, name)
