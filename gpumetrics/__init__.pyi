"""The one list of public names: type checkers read it, and `__init__.py` loads from it."""

# isort: off
from gpumetrics import cluster as cluster, distributed as distributed, plot as plot
from gpumetrics import embeddings as embeddings, retrieval as retrieval
from gpumetrics._analysis.clusterings import (
    ClusteringComparison as ClusteringComparison,
    ClusteringScores as ClusteringScores,
    compare_clusterings as compare_clusterings,
)
from gpumetrics._analysis.groups import evaluate_groups as evaluate_groups
from gpumetrics._analysis.intervals import (
    Comparison as Comparison,
    Interval as Interval,
    compare as compare,
    confidence_interval as confidence_interval,
)
from gpumetrics._analysis.scorers import scorer as scorer
from gpumetrics._analysis.stability import (
    ClusterStability as ClusterStability,
    cluster_stability as cluster_stability,
)
from gpumetrics._analysis.thresholds import (
    Threshold as Threshold,
    best_threshold as best_threshold,
)
from gpumetrics._arrays.setting import use_device as use_device
from gpumetrics._drop_in.patch import (
    patch_sklearn as patch_sklearn,
    unpatch_sklearn as unpatch_sklearn,
)
from gpumetrics._errors import UndefinedMetricWarning as UndefinedMetricWarning
from gpumetrics._metrics.biclusters import consensus_score as consensus_score
from gpumetrics._metrics.classification.accuracy import (
    accuracy_score as accuracy_score,
    balanced_accuracy_score as balanced_accuracy_score,
    hamming_loss as hamming_loss,
    zero_one_loss as zero_one_loss,
)
from gpumetrics._metrics.classification.agreement import (
    class_likelihood_ratios as class_likelihood_ratios,
    cohen_kappa_score as cohen_kappa_score,
    matthews_corrcoef as matthews_corrcoef,
)
from gpumetrics._metrics.classification.matrices import (
    confusion_matrix as confusion_matrix,
    multilabel_confusion_matrix as multilabel_confusion_matrix,
)
from gpumetrics._metrics.classification.precision_recall import (
    f1_score as f1_score,
    fbeta_score as fbeta_score,
    jaccard_score as jaccard_score,
    precision_recall_fscore_support as precision_recall_fscore_support,
    precision_score as precision_score,
    recall_score as recall_score,
)
from gpumetrics._metrics.classification.rates import (
    alert_rate as alert_rate,
    selection_rate as selection_rate,
    false_negative_rate as false_negative_rate,
    false_positive_rate as false_positive_rate,
    negative_predictive_value as negative_predictive_value,
    specificity_score as specificity_score,
)
from gpumetrics._metrics.classification.report import classification_report as classification_report
from gpumetrics._metrics.classification.surfaces import (
    average_surface_distance as average_surface_distance,
    hausdorff_distance as hausdorff_distance,
    surface_dice as surface_dice,
)
from gpumetrics._metrics.data_clustering.dispersion import (
    between_cluster_sum_of_squares as between_cluster_sum_of_squares,
    calinski_harabasz_score as calinski_harabasz_score,
    davies_bouldin_score as davies_bouldin_score,
    within_cluster_sum_of_squares as within_cluster_sum_of_squares,
)
from gpumetrics._metrics.data_clustering.gaps import (
    dbcv_score as dbcv_score,
    dunn_index as dunn_index,
)
from gpumetrics._metrics.data_clustering.projections import (
    continuity as continuity,
    trustworthiness as trustworthiness,
)
from gpumetrics._metrics.data_clustering.silhouette import (
    silhouette_samples as silhouette_samples,
    silhouette_score as silhouette_score,
)
from gpumetrics._metrics.label_clustering.information import (
    adjusted_mutual_info_score as adjusted_mutual_info_score,
    completeness_score as completeness_score,
    homogeneity_completeness_v_measure as homogeneity_completeness_v_measure,
    homogeneity_score as homogeneity_score,
    mutual_info_score as mutual_info_score,
    normalized_mutual_info_score as normalized_mutual_info_score,
    v_measure_score as v_measure_score,
)
from gpumetrics._metrics.label_clustering.matching import (
    cluster_accuracy as cluster_accuracy,
    purity_score as purity_score,
)
from gpumetrics._metrics.label_clustering.pairs import (
    adjusted_rand_score as adjusted_rand_score,
    fowlkes_mallows_score as fowlkes_mallows_score,
    pair_confusion_matrix as pair_confusion_matrix,
    rand_score as rand_score,
)
from gpumetrics._metrics.label_clustering.tables import contingency_matrix as contingency_matrix
from gpumetrics._metrics.label_ranking.rankings import (
    coverage_error as coverage_error,
    dcg_score as dcg_score,
    label_ranking_average_precision_score as label_ranking_average_precision_score,
    label_ranking_loss as label_ranking_loss,
    ndcg_score as ndcg_score,
)
from gpumetrics._metrics.own import (
    mean as mean,
    from_counts as from_counts,
    from_samples as from_samples,
    mean_of as mean_of,
)
from gpumetrics._metrics.probabilistic.calibration import (
    calibration_curve as calibration_curve,
    calibration_error as calibration_error,
)
from gpumetrics._metrics.probabilistic.margins import (
    hinge_loss as hinge_loss,
    top_k_accuracy_score as top_k_accuracy_score,
)
from gpumetrics._metrics.probabilistic.scoring_rules import (
    normalized_entropy as normalized_entropy,
    brier_score_loss as brier_score_loss,
    d2_brier_score as d2_brier_score,
    d2_log_loss_score as d2_log_loss_score,
    log_loss as log_loss,
    perplexity as perplexity,
)
from gpumetrics._metrics.ranking.any_curve import (
    auc as auc,
    metric_at_thresholds as metric_at_thresholds,
)
from gpumetrics._metrics.ranking.areas import (
    gini as gini,
    average_precision_score as average_precision_score,
    roc_auc_score as roc_auc_score,
)
from gpumetrics._metrics.ranking.curves import (
    confusion_matrix_at_thresholds as confusion_matrix_at_thresholds,
    det_curve as det_curve,
    precision_recall_curve as precision_recall_curve,
    roc_curve as roc_curve,
)
from gpumetrics._metrics.ranking.gains import GainsTable as GainsTable, gains_table as gains_table
from gpumetrics._metrics.ranking.operating_points import (
    equal_error_rate as equal_error_rate,
    ks_statistic as ks_statistic,
    precision_at_recall as precision_at_recall,
    recall_at_precision as recall_at_precision,
    tpr_at_fpr as tpr_at_fpr,
)
from gpumetrics._metrics.regression.correlations import (
    concordance_corrcoef as concordance_corrcoef,
    kendall_tau as kendall_tau,
    pearson_corrcoef as pearson_corrcoef,
    spearman_corrcoef as spearman_corrcoef,
)
from gpumetrics._metrics.regression.errors import (
    max_error as max_error,
    mean_absolute_error as mean_absolute_error,
    mean_absolute_percentage_error as mean_absolute_percentage_error,
    mean_gamma_deviance as mean_gamma_deviance,
    mean_pinball_loss as mean_pinball_loss,
    mean_poisson_deviance as mean_poisson_deviance,
    mean_squared_error as mean_squared_error,
    mean_squared_log_error as mean_squared_log_error,
    mean_tweedie_deviance as mean_tweedie_deviance,
    median_absolute_error as median_absolute_error,
    root_mean_squared_error as root_mean_squared_error,
    root_mean_squared_log_error as root_mean_squared_log_error,
)
from gpumetrics._metrics.regression.forecasts import (
    crps as crps,
    interval_coverage as interval_coverage,
    mean_absolute_scaled_error as mean_absolute_scaled_error,
    root_mean_squared_scaled_error as root_mean_squared_scaled_error,
)
from gpumetrics._metrics.regression.percentages import (
    symmetric_mean_absolute_percentage_error as symmetric_mean_absolute_percentage_error,
    weighted_absolute_percentage_error as weighted_absolute_percentage_error,
)
from gpumetrics._metrics.regression.scores import (
    d2_absolute_error_score as d2_absolute_error_score,
    d2_pinball_score as d2_pinball_score,
    d2_tweedie_score as d2_tweedie_score,
    explained_variance_score as explained_variance_score,
    r2_score as r2_score,
)
from gpumetrics._report.report import Report as Report, report as report
from gpumetrics._streaming.accumulator import Accumulator as Accumulator
from gpumetrics._streaming.evaluate import evaluate as evaluate
from gpumetrics._streaming.group_scores import GroupScores as GroupScores
from gpumetrics._streaming.per_class import per_class as per_class
from gpumetrics._streaming.per_entity import per_entity as per_entity
from gpumetrics._streaming.per_image import per_image as per_image

# No metrics, and so scikit-learn's own. `dir` and `import *` leave them out.
from sklearn.metrics import (
    ConfusionMatrixDisplay as ConfusionMatrixDisplay,
    DetCurveDisplay as DetCurveDisplay,
    DistanceMetric as DistanceMetric,
    PrecisionRecallDisplay as PrecisionRecallDisplay,
    PredictionErrorDisplay as PredictionErrorDisplay,
    RocCurveDisplay as RocCurveDisplay,
    check_scoring as check_scoring,
    euclidean_distances as euclidean_distances,
    get_scorer as get_scorer,
    get_scorer_names as get_scorer_names,
    make_scorer as make_scorer,
    nan_euclidean_distances as nan_euclidean_distances,
    pairwise as pairwise,
    pairwise_distances as pairwise_distances,
    pairwise_distances_argmin as pairwise_distances_argmin,
    pairwise_distances_argmin_min as pairwise_distances_argmin_min,
    pairwise_distances_chunked as pairwise_distances_chunked,
    pairwise_kernels as pairwise_kernels,
)

__version__: str
