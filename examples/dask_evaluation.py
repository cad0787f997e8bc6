"""Score predictions and a clustering that stay on a Dask cluster's workers.

    python examples/dask_evaluation.py

It needs the `dask` extra and Dask's `distributed` package.
"""

import json

import dask.array as da
from distributed import Client, LocalCluster

import gpumetrics


def make_data():
    """Lazy arrays: true labels, a model's logits, points, and the points' clusters."""
    rng = da.random.default_rng(0)
    labels = rng.integers(0, 2, 100_000, chunks=25_000)
    logits = 2 * labels - 1 + rng.normal(size=100_000, chunks=25_000)
    clusters = rng.integers(0, 3, 2000, chunks=500)
    points = 3 * clusters[:, None] + rng.normal(size=(2000, 4), chunks=(500, 4))
    return labels, logits, points, clusters


def score(labels, logits, points, clusters):
    """The calls are the same for NumPy arrays, and return numbers in both cases."""
    metrics = ["f1", "roc_auc", "average_precision", "log_loss"]
    return gpumetrics.evaluate(metrics, labels, logits, predictions="logits") | {
        "silhouette": gpumetrics.silhouette_score(points, clusters),
        "davies_bouldin": gpumetrics.davies_bouldin_score(points, clusters),
    }


def main():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        print(json.dumps(score(*make_data())))


if __name__ == "__main__":
    main()
