"""scikit-learn without its scan for NaN, and on a GPU through the Array API."""

import inspect
from functools import partial

import numpy as np
import sklearn
from sklearn import calibration, manifold, metrics

import gpumetrics

# Those that both libraries have.
FUNCTIONS = {
    name: function
    for module in (calibration, metrics.cluster, metrics)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if name in gpumetrics.__all__ and getattr(gpumetrics, name) is not function
}


def _task(name, device, *arrays, **options):
    def call(**more):
        with sklearn.config_context(assume_finite=True, array_api_dispatch=device.is_gpu):
            return FUNCTIONS[name](*arrays, **options, **more)

    if not name.startswith("silhouette"):
        return [call]
    threaded = partial(call, n_jobs=-1)
    # The other distances use all cores through BLAS, and more threads may help or hurt.
    return [threaded] if options["metric"] == "manhattan" else [call, threaded]


def _at_thresholds(device, true, scores, metric):
    return _task("metric_at_thresholds", device, true, scores, FUNCTIONS[metric])


def _dunn(device, points, labels, metric):
    """scikit-learn has no Dunn index. This is how people write it with its chunked distances."""

    def extremes(distances, start):
        is_own = labels[start : start + len(distances), None] == labels
        least = distances.min(axis=1, where=~is_own, initial=np.inf)
        return least, distances.max(axis=1, where=is_own, initial=0)

    def call(n_jobs):
        with sklearn.config_context(assume_finite=True):
            chunks = metrics.pairwise_distances_chunked(
                points, reduce_func=extremes, metric=metric, n_jobs=n_jobs
            )
            least, greatest = np.concatenate(list(chunks), axis=1)
        return least.min() / greatest.max()

    return [partial(call, None), partial(call, -1)]


_ARRAY_API = (
    "confusion_matrix",
    "f1_score",
    "mean_squared_error",
    "r2_score",
    "average_precision_score",
    "calinski_harabasz_score",
    "davies_bouldin_score",
)
TASKS = {name: partial(_task, name) for name in FUNCTIONS}
TASKS |= {"metric_at_thresholds": _at_thresholds, "dunn_index": _dunn}
TASKS["trustworthiness"] = lambda device, *points: [partial(manifold.trustworthiness, *points)]
GPU_TASKS = {name: TASKS[name] for name in _ARRAY_API}
