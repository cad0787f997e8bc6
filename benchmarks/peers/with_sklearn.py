"""scikit-learn without its scan for NaN, and on a GPU through the Array API."""

from functools import partial

import sklearn
from sklearn import metrics


def _task(name, device, *arrays, **options):
    def call(**more):
        with sklearn.config_context(assume_finite=True, array_api_dispatch=device.is_gpu):
            return getattr(metrics, name)(*arrays, **options, **more)

    if name != "silhouette_score":
        return [call]
    threaded = partial(call, n_jobs=-1)
    # The other distances use all cores through BLAS, and more threads may help or hurt.
    return [threaded] if options["metric"] == "manhattan" else [call, threaded]


_ARRAY_API = (
    "confusion_matrix",
    "f1_score",
    "mean_squared_error",
    "r2_score",
    "average_precision_score",
    "calinski_harabasz_score",
    "davies_bouldin_score",
)
_NUMPY_ONLY = (
    "adjusted_rand_score",
    "adjusted_mutual_info_score",
    "roc_auc_score",
    "silhouette_score",
)
TASKS = {name: partial(_task, name) for name in _ARRAY_API + _NUMPY_ONLY}
GPU_TASKS = {name: TASKS[name] for name in _ARRAY_API}
