"""scikit-learn's metrics, computed where the data is: on a CUDA GPU or on the CPU."""

import importlib as _importlib

from gpumetrics._left_to_sklearn import explain_missing as _explain_missing

__version__ = "0.1.0"

# Each module loads on first use, so a program pays only for the families that it calls.
_HOMES = {
    "_analysis.clusterings": ["compare_clusterings"],
    "_analysis.groups": ["evaluate_groups"],
    "_analysis.intervals": ["compare", "confidence_interval"],
    "_analysis.stability": ["cluster_stability"],
    "_arrays.setting": ["use_device"],
    "_errors": ["UndefinedMetricWarning"],
    "_metrics.biclusters": ["consensus_score"],
    "_metrics.classification": [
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
    ],
    "_metrics.data_clustering": [
        "between_cluster_sum_of_squares",
        "calinski_harabasz_score",
        "davies_bouldin_score",
        "silhouette_samples",
        "silhouette_score",
        "within_cluster_sum_of_squares",
    ],
    "_metrics.label_clustering": [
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
    ],
    "_metrics.label_ranking": [
        "coverage_error",
        "dcg_score",
        "label_ranking_average_precision_score",
        "label_ranking_loss",
        "ndcg_score",
    ],
    "_metrics.probabilistic": [
        "brier_score_loss",
        "d2_brier_score",
        "d2_log_loss_score",
        "hinge_loss",
        "log_loss",
        "top_k_accuracy_score",
    ],
    "_metrics.ranking": [
        "auc",
        "average_precision_score",
        "confusion_matrix_at_thresholds",
        "det_curve",
        "metric_at_thresholds",
        "precision_recall_curve",
        "roc_auc_score",
        "roc_curve",
    ],
    "_metrics.regression": [
        "d2_absolute_error_score",
        "d2_pinball_score",
        "d2_tweedie_score",
        "explained_variance_score",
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
        "r2_score",
        "root_mean_squared_error",
        "root_mean_squared_log_error",
    ],
    "_streaming.accumulator": ["Accumulator"],
    "_streaming.evaluate": ["evaluate"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
_SUBMODULES = ["cluster", "distributed", "plot"]

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if name not in _HOME_OF:
        raise _explain_missing(__name__, name)
    globals()[name] = getattr(_importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_SUBMODULES})
