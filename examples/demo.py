"""Score real data on the best device here, beside scikit-learn. Run it with `make demo`."""

import argparse
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import sklearn.metrics
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import gpumetrics

PLOTS = Path("out/plots")


def best_device():
    """Its name, and the function that puts an array on it."""
    try:
        with gpumetrics.use_device("cuda"):
            gpumetrics.accuracy_score([0], [0])
    except RuntimeError:
        return "the CPU, through NumPy (`python -m gpumetrics` says why no GPU)", np.asarray
    cupy = sys.modules["cupy"]
    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return f"{name}, through CuPy", cupy.asarray


def worked_example():
    data = [1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 1, 0]
    for name in (
        "confusion_matrix",
        "accuracy_score",
        "precision_score",
        "recall_score",
        "f1_score",
    ):
        yield name, data, {}


def iris_versicolor():
    X, species = datasets.load_iris(return_X_y=True)
    X_train, X_test, y_train, y = train_test_split(X, species == 1, test_size=0.3, random_state=42)
    model = LogisticRegression(solver="liblinear").fit(X_train, y_train)
    scores = model.predict_proba(X_test)[:, 1]
    yield "roc_auc_score", (y, scores), {}
    yield "roc_auc_score", (y, scores), {"max_fpr": 0.2}
    for name in ("average_precision_score", "roc_curve", "precision_recall_curve"):
        yield name, (y, scores), {}
    yield "auc", sklearn.metrics.roc_curve(y, scores)[:2], {}


def diabetes():
    X_train, X_test, y_train, y = split(datasets.load_diabetes)
    data = y, LinearRegression().fit(X_train, y_train).predict(X_test)
    for error in ("mean_squared", "root_mean_squared", "mean_absolute", "mean_absolute_percentage"):
        yield f"{error}_error", data, {}
    yield "r2_score", data, {}


def digits():
    X_train, X_test, y_train, y = split(datasets.load_digits)
    probabilities = (
        LogisticRegression(max_iter=500).fit(X_train / 16, y_train).predict_proba(X_test / 16)
    )
    labels = y, probabilities.argmax(axis=1)
    yield "accuracy_score", labels, {}
    yield "f1_score", labels, {"average": "macro"}
    yield "fbeta_score", labels, {"beta": 2, "average": "weighted"}
    yield "precision_recall_fscore_support", labels, {"average": "macro"}
    yield "roc_auc_score", (y, probabilities), {"multi_class": "ovr"}
    yield "roc_auc_score", (y, probabilities), {"multi_class": "ovo"}
    yield "log_loss", (y, probabilities), {}


def split(load):
    return train_test_split(*load(return_X_y=True), test_size=0.3, random_state=42)


def iris_clusters():
    X, species = datasets.load_iris(return_X_y=True)
    X = StandardScaler().fit_transform(X)
    clusters = KMeans(3, random_state=42).fit_predict(X)
    for name in (
        "silhouette_score",
        "silhouette_samples",
        "calinski_harabasz_score",
        "davies_bouldin_score",
        *SUMS_OF_SQUARES,
    ):
        yield name, (X, clusters), {}
    for name in (
        "mutual_info",
        "normalized_mutual_info",
        "adjusted_mutual_info",
        "rand",
        "adjusted_rand",
        "fowlkes_mallows",
    ):
        yield f"{name}_score", (species, clusters), {}


def within(X, labels):
    return sum(((X[labels == k] - X[labels == k].mean(0)) ** 2).sum() for k in np.unique(labels))


# scikit-learn has no functions for these, so plain NumPy stands in.
SUMS_OF_SQUARES = {
    "within_cluster_sum_of_squares": within,
    "between_cluster_sum_of_squares": lambda X, labels: within(X, 0 * labels) - within(X, labels),
}
SECTIONS = {
    "y = [1, 1, 1, 0, 0, 0] and p = [1, 1, 0, 0, 1, 0]": worked_example,
    "Iris, versicolor against the rest": iris_versicolor,
    "Diabetes, linear regression (MAPE is a fraction)": diabetes,
    "Digits, logistic regression": digits,
    "Iris, three k-means clusters": iris_clusters,
}


def timed(function, data, options, repeats):
    """The result's numbers, and the best time to have them on the host."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        numbers = numbers_in(function(*data, **options))
        seconds.append(time.perf_counter() - start)
    return numbers, min(seconds)


def numbers_in(result):
    parts = result if isinstance(result, tuple) else (result,)
    return [
        part.tolist() if hasattr(part, "tolist") else part for part in parts if part is not None
    ]


def brief(numbers):
    first, *rest = numbers
    if np.ndim(first) == 1:
        return f"{len(first)} values" + f" × {len(rest) + 1}" * bool(rest)
    return str(first) if np.ndim(first) else " ".join(f"{value:.4f}" for value in (first, *rest))


def compare(name, data, options, to_device, *, their_repeats=3, tolerance=1e-9):
    """Print one line, and stop if the values differ."""
    ours, our_time = timed(
        getattr(gpumetrics, name), [to_device(array) for array in data], options, 3
    )
    reference = SUMS_OF_SQUARES.get(name) or getattr(sklearn.metrics, name)
    theirs, their_time = timed(reference, data, options, their_repeats)
    for our_part, their_part in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our_part, their_part, rtol=tolerance, atol=tolerance)
    label = " ".join([name, *(f"{key}={value}" for key, value in options.items())])
    print(
        f"  {label:46} {brief(ours):>20} {our_time * 1e3:9.2f} ms {their_time * 1e3:9.2f} ms"
        f" {their_time / our_time:6.1f}×"
    )


def large_silhouette(to_device, points):
    X, labels = datasets.make_blobs(points, 64, centers=10, cluster_std=4, random_state=0)
    data = X.astype(np.float32), labels
    print(f"\n{points:,} × 64 float32 points in 10 clusters, tile by tile")
    compare("silhouette_score", data, {}, to_device, their_repeats=1, tolerance=1e-6)
    tracemalloc.start()
    gpumetrics.silhouette_score(*map(to_device, data))
    print(f"  scratch memory on the host: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()


def score_real_data(to_device):
    print(f"  {'':46} {'value':>20} {'gpumetrics':>12} {'scikit-learn':>12}")
    for title, section in SECTIONS.items():
        print(f"\n{title}")
        for row in section():
            compare(*row, to_device)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20_000, help="of the large silhouette")
    parser.add_argument("--no-plots", action="store_true", help="then matplotlib is not needed")
    options = parser.parse_args(arguments)

    device, to_device = best_device()
    print(f"gpumetrics {gpumetrics.__version__} on {device}\n")
    score_real_data(to_device)
    large_silhouette(to_device, options.points)
    print(f"\nEvery value agrees with scikit-learn {sklearn.__version__}.")
    if not options.no_plots:
        from examples.gallery import save_plots

        save_plots(PLOTS)
        print(f"Plots are in {PLOTS}/.")


if __name__ == "__main__":
    main()
