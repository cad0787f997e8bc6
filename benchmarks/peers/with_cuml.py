"""cuML, on CuPy arrays."""

from functools import partial

from cuml import metrics


def _task(function, device, *arrays, **options):
    return [partial(function, *arrays, **options)]


TASKS = {
    "confusion_matrix": partial(_task, metrics.confusion_matrix),
    "roc_auc_score": partial(_task, metrics.roc_auc_score),
    "mean_squared_error": partial(_task, metrics.mean_squared_error),
    "r2_score": partial(_task, metrics.r2_score),
    "silhouette_score": partial(_task, metrics.cluster.silhouette_score),
}
