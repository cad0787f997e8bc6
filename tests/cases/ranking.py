"""Curves, and the areas under them."""

import numpy as np
from sklearn.metrics import roc_auc_score

from gpumetrics._arrays.libraries import to_numpy
from tests.cases import EDGES, FLOATS, Case


def binary(rng, n):
    y = rng.permutation(n) % 2
    return y, rng.normal(size=n) + y


def tied(rng, n):
    y, scores = binary(rng, n)
    return y, np.round(scores, 1)


def rare(rng, n):
    y = (rng.permutation(n) < 3).astype(np.int64)
    return y, rng.normal(size=n) + y


def whole_scores(rng, n):
    y, scores = binary(rng, n)
    return y, np.clip(scores * 10 + 60, 0, 120).astype(np.int64)


def signs(rng, n):
    y, scores = tied(rng, n)
    return 2 * y - 1, scores


def words(rng, n):
    y, scores = tied(rng, n)
    return np.array(["ham", "spam"])[y], scores


def multiclass(rng, n, k=4):
    """Probabilities in 64ths, which sum to 1 in every float dtype."""
    y = rng.permutation(n) % k
    return y, rng.multinomial(64, (np.eye(k)[y] * 0.2 + 1) / (k + 0.2)) / 64


def many_classes(rng, n):
    return multiclass(rng, n, 130)


def ten_classes(rng, n):
    return multiclass(rng, n, 10)


def spaced_classes(rng, n):
    y, scores = multiclass(rng, n)
    return 10 * y - 5, scores


def one_class_score(rng, n):
    y, scores = multiclass(rng, n)
    return y, scores[:, 2]


def multilabel(rng, n):
    y = rng.permuted(np.tile([0, 0, 0, 1, 1], (n, 1)), axis=1)
    return y, np.round(rng.normal(size=y.shape) + y, 1)


def points(rng, n):
    return np.sort(rng.uniform(size=n))[::-1], rng.uniform(size=n)


class WeightOfHits:
    """A metric that takes arrays of any library, and has the same name in every process."""

    def __call__(self, y_true, y_pred, sample_weight):
        return to_numpy(sample_weight)[to_numpy(y_true) == to_numpy(y_pred)].sum()

    def __repr__(self):
        return "hits"


AUC, AP = "roc_auc_score", "average_precision_score"
NARROW_FIRST = ("float32", "float64", "float16", "bfloat16")
BOTH = ("float32", "float64")


def twice_the_auc_less_one(y_true, y_score, pos_label=1, sample_weight=None):
    return 2 * roc_auc_score(y_true == pos_label, y_score, sample_weight=sample_weight) - 1


def gains_by_rows(y_true, y_score, n_bins=10):
    """Each row of a tie stands for the tie's mean."""
    falling = np.sort(y_score)[::-1]
    hits = np.array([y_true[y_score == score].mean() for score in falling])
    ends = -(-np.arange(1, n_bins + 1) * len(hits) // n_bins)
    response = np.array([each.mean() for each in np.split(hits, ends[:-1])])
    return {
        "count": np.diff(ends, prepend=0),
        "response": response,
        "lift": response / y_true.mean(),
        "cumulative_gain": hits.cumsum()[ends - 1] / y_true.sum(),
        "lowest_score": falling[ends - 1],
    }


CASES = [
    Case("gini", tied, weighted=True, reference=twice_the_auc_less_one),
    Case("gini", words, {"pos_label": "ham"}, reference=twice_the_auc_less_one),
    Case("gains_table", tied, {"n_bins": 7}, reference=gains_by_rows, real_size=2003),
    Case("gains_table", binary, dtypes=("float32",), reference=gains_by_rows, real_size=2003),
    Case(AUC, binary, dtypes=NARROW_FIRST, sizes=(2, *EDGES)),
    Case(AUC, tied, dtypes=NARROW_FIRST, sizes=(4099,), sanitize=True),
    Case(AUC, tied, dtypes=("float16", "float32", "float64"), weighted=True, sizes=(4099,)),
    Case(AUC, rare, dtypes=BOTH),
    Case(AUC, whole_scores, dtypes=("int64", "uint8", "int16", "uint32", "uint64")),
    Case(AUC, whole_scores, dtypes=("uint16", "int8"), sizes=(4099,)),
    Case(AUC, words),
    Case(AUC, tied, {"max_fpr": 0.3}, dtypes=BOTH),
    Case(AUC, tied, {"max_fpr": 0.3}, weighted=True),
    Case(AUC, multiclass, {"multi_class": "ovr"}, dtypes=NARROW_FIRST, sanitize=True),
    Case(AUC, multiclass, {"multi_class": "ovr", "average": None}, weighted=True),
    Case(AUC, multiclass, {"multi_class": "ovr", "average": "micro"}, weighted=True),
    Case(AUC, many_classes, {"multi_class": "ovr"}, dtypes=("float32",), real_size=20_011),
    Case(AUC, ten_classes, {"multi_class": "ovr"}, weighted=True, sizes=(300,), sanitize=True),
    Case(AUC, spaced_classes, {"multi_class": "ovr", "average": "weighted"}),
    Case(AUC, multiclass, {"multi_class": "ovo"}, dtypes=BOTH),
    Case(AUC, multiclass, {"multi_class": "ovo", "average": "weighted", "labels": [0, 1, 2, 3]}),
    Case(AUC, multilabel, {"max_fpr": 0.6}, dtypes=BOTH),
    Case(AUC, multilabel, {"average": "samples"}, weighted=True, sizes=(33,), real_size=2003),
    Case(AP, binary, dtypes=NARROW_FIRST, sizes=(33, 4099)),
    Case(AP, tied, dtypes=("float16", "float32"), sizes=(4099,), sanitize=True),
    Case(AP, tied, weighted=True, dtypes=BOTH, sizes=(33, 777), sanitize=True),
    Case(AP, whole_scores, weighted=True, dtypes=("int64", "uint8", "uint16", "uint32", "uint64")),
    Case(AP, rare),
    Case(AP, signs, {"pos_label": -1}),
    Case(AP, words, {"pos_label": "ham"}),
    Case(AP, multiclass, dtypes=BOTH),
    Case(AP, multiclass, {"average": "samples"}, sizes=(33,), real_size=2003),
    Case(AP, multilabel, {"average": "weighted"}, weighted=True),
    Case(AP, multilabel, {"average": "micro"}),
    Case(AP, multilabel, {"average": None}, dtypes=("float32",)),
    Case(AP, multilabel, {"average": "samples"}, dtypes=BOTH, sizes=(33,), real_size=2003),
    Case("roc_curve", binary, dtypes=FLOATS, sizes=(2, 257)),
    Case("roc_curve", tied, dtypes=BOTH, sizes=(3, 777), sanitize=True),
    Case("roc_curve", signs, {"drop_intermediate": False}, weighted=True),
    Case("roc_curve", one_class_score, {"pos_label": 2}),
    Case("precision_recall_curve", tied, dtypes=("float32", "bfloat16")),
    Case("precision_recall_curve", binary, {"drop_intermediate": True}, weighted=True),
    Case("det_curve", binary),
    Case("det_curve", words, {"pos_label": "spam", "drop_intermediate": True}, weighted=True),
    Case("confusion_matrix_at_thresholds", whole_scores, dtypes=("int64", "uint8")),
    Case("confusion_matrix_at_thresholds", tied, weighted=True),
    Case("auc", points, dtypes=FLOATS),
    Case(
        "metric_at_thresholds",
        tied,
        {"metric_func": WeightOfHits()},
        weighted=True,
        sizes=(12,),
        real_size=503,
    ),
]
