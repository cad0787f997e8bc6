"""Public calls that together run every kernel. Tests fail when a kernel has no row here."""

import importlib
import operator
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gpumetrics as gm
from gpumetrics._check import data
from gpumetrics._geometry.distances.sums import tensor_cores_at_any_size

# Odd, so that every loop has a remainder, and more than the largest GPU has threads.
_LONG = 1_000_003
_MEDIUM = 30_011
_SHORT = 2_003
_FLOAT32_EXPONENTIALS = 1e-6
_SILHOUETTE_TOLERANCE = 2e-6  # of float32 points; each side is within half of it


class Workload(NamedTuple):
    name: str
    call: Callable[..., Any]
    make: Callable[[np.random.Generator, int], data.Arguments]
    rows: int = _LONG
    dtype: str = "float32"  # of the arguments that are floats
    weighted: bool = False
    tolerance: float = 1e-9
    timed: bool = False  # on many copies of the rows...
    copies_agree: bool = True  # ...which must give the same value

    def arguments(self) -> data.Arguments:
        """With the weights last, if there are any."""
        rng = np.random.default_rng(0)
        dtype = self.dtype
        if dtype == "bfloat16":
            dtype = importlib.import_module("ml_dtypes").bfloat16
        made = self.make(rng, self.rows)
        stored = tuple(part.astype(dtype) if part.dtype.kind == "f" else part for part in made)
        return (*stored, rng.uniform(0.1, 3, self.rows)) if self.weighted else stored

    def run(self, *arguments: Any) -> Any:
        if self.weighted:
            return self.call(*arguments[:-1], sample_weight=arguments[-1])
        return self.call(*arguments)

    def tiny(self) -> "Workload":
        """At a size that the emulated device can bear, which launches the same kernels."""
        return self._replace(rows=max(self.rows // 200, 141))


def _of_logits(*metrics: str, **options: Any) -> Callable[..., Any]:
    return partial(gm.evaluate, list(metrics), predictions="logits", **options)


def _streamed(*metrics: str, predictions: Any = "logits") -> Callable[..., Any]:
    def in_three_batches(true: Any, logits: Any) -> Any:
        accumulator, step = (
            gm.Accumulator(list(metrics), predictions=predictions),
            len(true) // 3 + 1,
        )
        for start in range(0, len(true), step):
            accumulator.update(true[start : start + step], logits[start : start + step])
        return accumulator.compute()

    return in_three_batches


def _ranked(gains: Any, scores: Any, query: Any = None) -> Any:
    return gm.evaluate(["ndcg@10", "mrr", "map", "query_auc"], gains, scores, query=query)


def _silhouettes(metric: str) -> Callable[..., Any]:
    return partial(gm.silhouette_samples, metric=metric)


def _silhouette_on_tensor_cores(points: Any, labels: Any) -> Any:
    with tensor_cores_at_any_size(), warnings.catch_warnings():
        warnings.filterwarnings("error", "The tensor cores")  # else the fallback would pass
        return gm.silhouette_score(points, labels)


_macro_f1 = partial(gm.f1_score, average="macro")
_silhouette_row = partial(Workload, rows=_SHORT, dtype="float64")

FAMILIES: dict[str, list[Workload]] = {
    "ranking": [
        Workload("ROC AUC", gm.roc_auc_score, data.scores, timed=True),
        Workload("weighted ROC AUC", gm.roc_auc_score, data.scores, weighted=True),
        Workload("AP of float64", gm.average_precision_score, data.scores, dtype="float64"),
        Workload("ROC AUC of float16", gm.roc_auc_score, data.scores, dtype="float16"),
        Workload("ROC curve", gm.roc_curve, data.scores),
        Workload("weighted PR curve", gm.precision_recall_curve, data.scores, weighted=True),
        Workload("grouped AUC", partial(gm.evaluate_groups, ["roc_auc"]), data.grouped_scores),
        Workload("one-vs-rest AUC", _streamed("roc_auc_ovr"), data.logits, _MEDIUM),
        Workload(
            "weighted AUC of 70 classes",
            _of_logits("roc_auc_ovr"),
            data.wide_logits,
            _MEDIUM,
            weighted=True,
        ),
        Workload(
            "AUC of probabilities",
            partial(gm.roc_auc_score, multi_class="ovr"),
            data.probabilities,
            _MEDIUM,
        ),
        Workload("AUC of 3 classes", _of_logits("roc_auc_ovr"), data.few_logits, _MEDIUM),
        Workload("binned AUC", _of_logits("roc_auc_ovr", exact=False), data.logits, _MEDIUM),
        Workload("NDCG", gm.ndcg_score, data.label_scores, _MEDIUM),
        Workload("NDCG@3", partial(gm.ndcg_score, k=3), data.label_scores, _MEDIUM),
        Workload("label ranking loss", gm.label_ranking_loss, data.label_scores, _MEDIUM),
    ],
    "retrieval": [
        Workload("short lists", _ranked, data.label_scores, _MEDIUM, timed=True),
        Workload("long lists", _ranked, data.long_lists),
        Workload("rows with query ids", _ranked, data.query_rows),
    ],
    "regression": [
        Workload("MSE", gm.mean_squared_error, data.targets, timed=True),
        Workload("weighted MAE", gm.mean_absolute_error, data.targets, weighted=True),
        Workload("R2 of float64", gm.r2_score, data.targets, dtype="float64"),
        Workload("mean of a term", gm.mean_of(operator.sub), data.targets, weighted=True),
        Workload("streamed MAE and R2", _streamed("mae", "r2", predictions=None), data.targets),
        Workload("WAPE", gm.weighted_absolute_percentage_error, data.targets),
        Workload("Pearson", gm.pearson_corrcoef, data.targets),
        Workload("Spearman", gm.spearman_corrcoef, data.targets),
        Workload("Kendall", gm.kendall_tau, data.targets, _MEDIUM),
        Workload("median error", gm.median_absolute_error, data.targets),
        Workload(
            "grouped errors",
            partial(gm.evaluate_groups, ["r2", "mean_absolute_error", "pearson"]),
            data.grouped_targets,
        ),
    ],
    "counts": [
        Workload("macro F1", _macro_f1, data.labels, timed=True),
        Workload("F1 of labels -1 and 1", gm.f1_score, data.signed_labels),
        Workload("F1 of consecutive ids", _macro_f1, data.consecutive_ids),
        Workload("F1 of scattered labels", _macro_f1, data.scattered_labels),
        Workload("weighted confusion matrix", gm.confusion_matrix, data.labels, weighted=True),
        Workload("multilabel F1", _macro_f1, data.label_sets, _MEDIUM),
        Workload("ARI of many clusters", gm.adjusted_rand_score, data.small_clusters),
        Workload(
            "samples that count", _of_logits("n_samples", ignore_index=0), data.logits, _MEDIUM
        ),
        Workload("streamed argmax", _streamed("f1_macro"), data.logits, _MEDIUM),
        Workload(
            "argmax of bfloat16", _of_logits("accuracy"), data.wide_logits, _MEDIUM, "bfloat16"
        ),
    ],
    "scores": [
        Workload(
            "log loss of logits",
            _of_logits("log_loss"),
            data.wide_logits,
            _MEDIUM,
            tolerance=_FLOAT32_EXPONENTIALS,
            timed=True,
        ),
        Workload(
            "smoothed labels",
            _of_logits("log_loss", task="multiclass"),
            data.soft_rows,
            _MEDIUM,
            tolerance=_FLOAT32_EXPONENTIALS,
        ),
        Workload("soft binary targets", _of_logits("brier_score", task="binary"), data.soft_scores),
        Workload("weighted ECE", gm.calibration_error, data.scores, weighted=True),
        Workload(
            "quantile calibration",
            partial(gm.calibration_curve, strategy="quantile"),
            data.scores,
            _MEDIUM,
        ),
        Workload("classes from 1", lambda y, p: gm.log_loss(y + 1, p), data.probabilities, _MEDIUM),
        Workload("ECE of logits", _of_logits("ece"), data.logits, _MEDIUM),
        Workload("log loss of few logits", _of_logits("log_loss"), data.logits, _MEDIUM),
        Workload("mIoU of images", _of_logits("jaccard_macro"), data.pixel_logits, _MEDIUM),
        Workload("weighted Brier score", gm.brier_score_loss, data.scores, weighted=True),
        Workload("top-k of float16", gm.top_k_accuracy_score, data.logits, _MEDIUM, "float16"),
    ],
    "distances": [
        Workload("Davies-Bouldin", gm.davies_bouldin_score, data.blobs, _MEDIUM, timed=True),
        Workload("Calinski-Harabasz", gm.calinski_harabasz_score, data.flat_blobs),
        Workload(
            "silhouette",
            gm.silhouette_score,
            data.blobs,
            _SHORT,
            tolerance=_SILHOUETTE_TOLERANCE,
            timed=True,
            copies_agree=False,
        ),
        Workload(
            "silhouette on tensor cores",
            _silhouette_on_tensor_cores,
            data.blobs,
            _SHORT,
            tolerance=_SILHOUETTE_TOLERANCE,
        ),
        _silhouette_row("silhouettes of float64", _silhouettes("euclidean"), data.flat_blobs),
        Workload(
            "cosine silhouettes",
            partial(gm.silhouette_score, metric="cosine"),
            data.blobs,
            _SHORT,
            tolerance=_SILHOUETTE_TOLERANCE,
        ),
        _silhouette_row("Manhattan silhouettes", _silhouettes("manhattan"), data.flat_blobs),
        _silhouette_row("given distances", _silhouettes("precomputed"), data.distance_matrix),
        Workload(
            "trustworthiness",
            lambda X, labels: gm.trustworthiness(X, X[:, :2]),
            data.blobs,
            _SHORT,
        ),
        Workload("DBCV", gm.dbcv_score, data.flat_blobs, _SHORT),
        Workload("Dunn index", gm.dunn_index, data.blobs, _SHORT),
        Workload(
            "Manhattan Dunn index", partial(gm.dunn_index, metric="l1"), data.flat_blobs, _SHORT
        ),
    ],
    "resampling": [
        Workload(
            "AP bootstrap",
            partial(gm.confidence_interval, "average_precision", n_resamples=8, random_state=0),
            data.scores,
            _MEDIUM,
            timed=True,
            copies_agree=False,
        ),
        Workload(
            "F1 bootstrap", partial(gm.confidence_interval, "f1_macro", random_state=0), data.labels
        ),
    ],
}
