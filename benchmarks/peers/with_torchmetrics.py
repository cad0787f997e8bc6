"""torchmetrics with validation off. Its AMI, a Python loop over every term, is left out."""

import math
from functools import partial

import torch
from torchmetrics import (
    MeanAbsoluteError,
    MeanSquaredError,
    MetricCollection,
    R2Score,
    classification,
)
from torchmetrics.functional import classification as classify
from torchmetrics.functional import clustering, regression
from torchmetrics.wrappers import Running

from benchmarks import data
from benchmarks.peers.tensors import count_classes, epoch, on_tensors


def _binary(function, device, true, scores):
    return on_tensors(function, device, scores, true, validate_args=False)


def _multiclass(function, device, true, pred, average=None):
    options = {"num_classes": count_classes(true), **({"average": average} if average else {})}
    return on_tensors(function, device, pred, true, validate_args=False, **options)


def _auc(device, true, scores, multi_class=None):
    if multi_class:
        return _multiclass(classify.multiclass_auroc, device, true, scores)
    return _binary(classify.binary_auroc, device, true, scores)


def _multilabel_precision(device, true, scores):
    options = {"num_labels": true.shape[1], "validate_args": False}
    return on_tensors(classify.multilabel_average_precision, device, scores, true, **options)


def _mean_iou(device, true, logits):
    options = {"num_classes": logits.shape[1], "validate_args": False}
    return on_tensors(classify.multiclass_jaccard_index, device, logits, true, **options)


def _roc(device, true, scores, drop_intermediate):
    def call(curve):
        false_rates, true_rates, thresholds = curve()
        thresholds[0] = math.inf  # where torchmetrics has 1
        return false_rates, true_rates, thresholds

    curves = [] if drop_intermediate else _binary(classify.binary_roc, device, true, scores)
    return [partial(call, curve) for curve in curves]


def _predictions_first(function, device, true, pred):
    return on_tensors(function, device, pred, true)


def counting_metrics(classes, torch_device):
    """Accuracy, macro F1 and the confusion matrix: their collection, and what gives the values."""
    options = {"num_classes": classes, "validate_args": False}
    metrics = [
        classification.MulticlassAccuracy(average="micro", **options),
        classification.MulticlassF1Score(average="macro", **options),
        classification.MulticlassConfusionMatrix(**options),
    ]
    collection = MetricCollection(metrics).to(torch_device)

    def compute():
        found = collection.compute()
        return [found[type(metric).__name__] for metric in metrics]

    return collection, compute


def _update(device, true, logits, updates):
    true, logits = device.tensor(true), device.tensor(logits)
    collection, compute = counting_metrics(logits.shape[1], logits.device)
    return [epoch([collection], logits, true, updates, compute)]


class _CrossEntropy:
    """Summed on the tensors' device, as a training loop would do it."""

    def reset(self):
        self.total = self.batches = 0

    def update(self, logits, true):
        self.total += torch.nn.functional.cross_entropy(logits, true)
        self.batches += 1


def _stream(device, true, pred, updates, kind, extra=None):
    """It takes no mask, so it gets the rows that count, picked before the timing."""
    if extra == "mask":
        kept = device.place(data.update_extra(extra, len(true)))
        true, pred = true[kept], pred[kept]
    true, pred, quick = device.tensor(true), device.tensor(pred), {"validate_args": False}
    if kind == "classes":
        metrics = [
            classification.MulticlassAccuracy(pred.shape[1], average="micro", **quick),
            classification.MulticlassF1Score(pred.shape[1], **quick),
            classification.MulticlassAUROC(pred.shape[1], **quick),
        ]
    elif kind == "binary":
        kinds = (
            classification.BinaryAccuracy,
            classification.BinaryF1Score,
            classification.BinaryAUROC,
        )
        metrics = [each(**quick) for each in kinds]
    else:
        metrics = [MeanSquaredError(), MeanAbsoluteError(), R2Score()]
    collection = MetricCollection(metrics).to(pred.device)
    losses = [_CrossEntropy()] if kind == "classes" else []

    def compute():
        found = collection.compute()
        values = [found[type(metric).__name__] for metric in metrics]
        return [*values[:2], *(loss.total / loss.batches for loss in losses), values[2]]

    return [epoch([collection, *losses], pred, true, updates, compute)]


def _of_a_step(classes):
    options = {"num_classes": classes, "validate_args": False}
    return {
        "accuracy": classification.MulticlassAccuracy(average="micro", **options),
        "f1": classification.MulticlassF1Score(**options),
    }


def _forward(true, logits, updates):
    collection = MetricCollection(_of_a_step(logits.shape[1]))
    steps = [collection(logits, true) for _ in range(updates)]
    return list(map(float, steps[-1].values()))


def _window(true, logits, updates):
    metrics = [Running(metric, 20) for metric in _of_a_step(logits.shape[1]).values()]
    for _ in range(updates):
        for metric in metrics:
            metric.update(logits, true)
        values = [metric.compute() for metric in metrics]
    return list(map(float, values))


TASKS = {
    "forward": partial(on_tensors, _forward),
    "window": partial(on_tensors, _window),
    "confusion_matrix": partial(_multiclass, classify.multiclass_confusion_matrix),
    "f1_score": partial(_multiclass, classify.multiclass_f1_score),
    "roc_auc_score": _auc,
    "auc_of_logits": partial(_auc, multi_class="ovr"),
    "multilabel_precision": _multilabel_precision,
    "mean_iou": _mean_iou,
    "roc_curve": _roc,
    "average_precision_score": partial(_binary, classify.binary_average_precision),
    "calibration_error": partial(_binary, classify.binary_calibration_error),
    "mean_squared_error": partial(_predictions_first, regression.mean_squared_error),
    "r2_score": partial(_predictions_first, regression.r2_score),
    "pearson_corrcoef": partial(_predictions_first, regression.pearson_corrcoef),
    "spearman_corrcoef": partial(_predictions_first, regression.spearman_corrcoef),
    "adjusted_rand_score": partial(_predictions_first, clustering.adjusted_rand_score),
    "calinski_harabasz_score": partial(on_tensors, clustering.calinski_harabasz_score),
    "davies_bouldin_score": partial(on_tensors, clustering.davies_bouldin_score),
    "update": _update,
    "stream": _stream,
}
