"""gpumetrics' side of each task: from the arguments to a timed call of the public API."""

import importlib
from functools import partial

import numpy as np

import gpumetrics
from benchmarks import data

NUMPY, FAST, GPU = "NumPy alone", "fast", "GPU"


def prepare(task, device, arrays, options):
    if task in ("update", "stream"):
        return _updates(device, *arrays, **options)
    if task in _LOOPS:
        return _LOOPS[task](*map(device.model_output, arrays), **options)
    if task in _OF_LOGITS:
        outputs = [device.model_output(array) for array in arrays]
        evaluate = partial(gpumetrics.evaluate, _OF_LOGITS[task], *outputs, predictions="logits")
        return lambda: list(evaluate().values())
    if task in _PREPARED:
        return _PREPARED[task](*arrays, **options)
    return partial(getattr(gpumetrics, task), *arrays, **options)


_OF_LOGITS = {
    "loss_and_accuracy": ["log_loss", "accuracy"],
    "loss_and_top_five": ["log_loss", "accuracy", "top_5_accuracy"],
    "mean_iou": ["jaccard_macro"],
}
_STREAMS = {
    "counts": (["accuracy", "f1_macro", "confusion_matrix"], "logits"),
    "classes": (["accuracy", "f1_macro", "log_loss", "roc_auc_ovr"], "logits"),
    "binary": (["accuracy", "f1", "roc_auc"], "probabilities"),
    "regression": (["mean_squared_error", "mean_absolute_error", "r2"], None),
}


def accumulator_for(kind):
    metrics, predictions = _STREAMS[kind]
    return gpumetrics.Accumulator(metrics, predictions=predictions)


def _updates(device, true, pred, updates, kind="counts", extra=None):
    accumulator = accumulator_for(kind)
    extras = {extra: device.place(data.update_extra(extra, len(true)))} if extra else {}
    extras = {name: device.model_output(values) for name, values in extras.items()}
    return _epoch(accumulator, *map(device.model_output, (true, pred)), updates, **extras)


def _epoch(accumulator, true, logits, updates, *, computes=False, **extras):
    def epoch():
        accumulator.reset()
        for _ in range(updates):
            accumulator.update(true, logits, **extras)
            if computes:
                accumulator.compute()
        return lambda: list(accumulator.compute().values())

    return epoch


def _soft_update(targets, logits, updates):
    accumulator = gpumetrics.Accumulator(["log_loss"], predictions="logits", task="multiclass")
    return _epoch(accumulator, targets, logits, updates)


def _window(true, logits, updates):
    accumulator = gpumetrics.Accumulator(_OF_A_STEP, predictions="logits", window=20)
    return _epoch(accumulator, true, logits, updates, computes=True)


def _grouped_update(true, logits, groups, updates):
    metrics = ["accuracy", "log_loss", "roc_auc_ovr"]
    accumulator = gpumetrics.Accumulator(metrics, predictions="logits")
    return _epoch(accumulator, true, logits, updates, groups=groups)


def _forward(true, logits, updates):
    from gpumetrics.integrations.lightning import Metrics

    metrics = Metrics(_OF_A_STEP, predictions="logits")

    def epoch():
        metrics.reset()
        steps = [metrics(logits, true) for _ in range(updates)]
        return list(map(float, steps[-1].values()))

    return epoch


_OF_A_STEP = ["accuracy", "f1_macro"]
_LOOPS = {
    "soft_update": _soft_update,
    "window": _window,
    "forward": _forward,
    "grouped_update": _grouped_update,
    "the same without groups": lambda true, logits, groups, updates: _grouped_update(
        true, logits, None, updates
    ),
}


def _interval(metric, true, pred, **options):
    def call():
        found = gpumetrics.confidence_interval(
            metric, true, pred, method="bootstrap", random_state=0, **options
        )
        return found.low, found.estimate, found.high

    return call


def _sweep(points, labelings):
    def call():
        scores = gpumetrics.compare_clusterings(points, labelings).scores
        return [scores[k].silhouette for k in labelings]

    return call


def _groups(true, pred, groups, metric):
    def call():
        found = gpumetrics.evaluate_groups([metric], true, pred, groups)
        return lambda: [values[metric] for values in found.values()]

    return call


def _plot(*arrays, name):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    draw = getattr(importlib.import_module("gpumetrics.plot"), name)

    def call():
        canvas = FigureCanvasAgg(Figure())
        axes = draw(*arrays, ax=canvas.figure.subplots())
        canvas.draw()
        return axes.dataLim.extents

    return call


def _auc_of_logits(true, logits):
    return lambda: gpumetrics.evaluate(["roc_auc"], true, logits, predictions="logits")["roc_auc"]


def _retrieval(metrics, gains, scores, query=None):
    return lambda: list(gpumetrics.evaluate(metrics, gains, scores, query=query).values())


def _segments(true, groups, scores, sample_weight):
    metrics = ["roc_auc", "average_precision"]
    return lambda: dict(
        gpumetrics.evaluate_groups(metrics, true, scores, groups, sample_weight=sample_weight)
    )


def _by_month(true, groups, scores, sample_weight, *, as_periods):
    import pandas as pd

    months = pd.Series(pd.period_range("2020-01", periods=6, freq="M")).take(groups)
    return _segments(
        true, months if as_periods else months.dt.to_timestamp(), scores, sample_weight
    )


def _report(true, groups, *scores, sample_weight):
    metrics = ["roc_auc", "average_precision", "log_loss", "brier_score"]
    keywords = {"groups": groups, "sample_weight": sample_weight, "random_state": 0}

    def call():
        report = gpumetrics.report(metrics, true, dict(enumerate(scores)), **keywords)
        return lambda: np.sort(report.to_pandas()["estimate"])

    return call


_PREPARED = {
    "segments": _segments,
    "periods": partial(_by_month, as_periods=True),
    "timestamps": partial(_by_month, as_periods=False),
    "report": _report,
    "mase": lambda true, pred, train: partial(
        gpumetrics.mean_absolute_scaled_error, true, pred, y_train=train
    ),
    "entity_f1": lambda *ids: partial(gpumetrics.per_entity("f1", data.TAGS), *ids),
    "hd95": lambda *maps: partial(gpumetrics.hausdorff_distance, *maps, percentile=95),
    "embeddings": lambda *arrays: partial(
        gpumetrics.embeddings.evaluate, ["precision@1", "r_precision", "map@r"], *arrays
    ),
    "query_rows": partial(_retrieval, ["ndcg@10", "mrr", "map"]),
    "top_ten": partial(_retrieval, ["ndcg@10", "recall@10"]),
    "precise_ten": partial(_retrieval, ["ndcg@10", "precision@10"]),
    "auc_of_logits": _auc_of_logits,
    "multilabel_precision": lambda *arrays: partial(gpumetrics.average_precision_score, *arrays),
    "precision_interval": partial(_interval, "average_precision"),
    "f1_interval": partial(_interval, "f1_macro"),
    "compare_clusterings": _sweep,
    "groups": _groups,
    "plot": _plot,
    "best_threshold": lambda true, scores, metric: partial(
        gpumetrics.best_threshold, metric, true, scores
    ),
    "metric_at_thresholds": lambda true, scores, metric: partial(
        gpumetrics.metric_at_thresholds, true, scores, getattr(gpumetrics, metric)
    ),
    "one ROC curve": lambda true, scores, metric: partial(gpumetrics.roc_curve, true, scores),
    "one silhouette of all pairs": lambda points, labelings: partial(
        gpumetrics.silhouette_score, points, labelings[2]
    ),
    "one evaluation": lambda true, pred: partial(gpumetrics.f1_score, true, pred, average="macro"),
    "one group": lambda true, pred, groups, metric: _groups(
        true, pred, np.zeros_like(groups), metric
    ),
}
