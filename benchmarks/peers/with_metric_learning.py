"""pytorch-metric-learning with faiss, given unit vectors, and the least k that is exact."""

import torch
from pytorch_metric_learning.utils.accuracy_calculator import AccuracyCalculator

_METRICS = "precision_at_1", "r_precision", "mean_average_precision_at_r"


def _embeddings(device, points, labels):
    calculator = AccuracyCalculator(include=_METRICS, k="max_bin_count")
    points, labels = torch.nn.functional.normalize(device.tensor(points)), device.tensor(labels)
    return [lambda: list(map(calculator.get_accuracy(points, labels).get, _METRICS))]


TASKS = {"embeddings": _embeddings}
