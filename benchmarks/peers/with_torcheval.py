"""torcheval, whose validation cannot be switched off."""

from torcheval import metrics as streaming
from torcheval.metrics import functional

from benchmarks.peers.tensors import count_classes, epoch, on_tensors


def _confusion(device, true, pred):
    function = functional.multiclass_confusion_matrix
    return on_tensors(function, device, pred, true, num_classes=count_classes(true))


def _f1(device, true, pred, average):
    options = {"num_classes": count_classes(true), "average": average}
    return on_tensors(functional.multiclass_f1_score, device, pred, true, **options)


def _auc(device, true, scores, multi_class=None, sample_weight=None):
    if multi_class:
        function = functional.multiclass_auroc
        return on_tensors(function, device, scores, true, num_classes=scores.shape[1])
    weight = None if sample_weight is None else device.tensor(sample_weight)
    return on_tensors(functional.binary_auroc, device, scores, true, weight=weight)


def _average_precision(device, true, scores):
    return on_tensors(functional.binary_auprc, device, scores, true)


def _mse(device, true, pred, sample_weight=None):
    weight = None if sample_weight is None else device.tensor(sample_weight)
    return on_tensors(functional.mean_squared_error, device, pred, true, sample_weight=weight)


def _r2(device, true, pred):
    return on_tensors(functional.r2_score, device, pred, true)


def _update(device, true, logits, updates):
    metrics = [
        streaming.MulticlassAccuracy(),
        streaming.MulticlassF1Score(num_classes=logits.shape[1], average="macro"),
        streaming.MulticlassConfusionMatrix(logits.shape[1]),
    ]

    def compute():
        return [metric.compute() for metric in metrics]

    return [epoch(metrics, device.tensor(logits), device.tensor(true), updates, compute)]


TASKS = {
    "confusion_matrix": _confusion,
    "f1_score": _f1,
    "roc_auc_score": _auc,
    "average_precision_score": _average_precision,
    "mean_squared_error": _mse,
    "r2_score": _r2,
    "update": _update,
}
