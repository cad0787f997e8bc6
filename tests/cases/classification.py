import numpy as np
import sklearn.metrics

from tests.cases import EDGES, Case

INTEGERS = ("int64", "int32", "uint8", "int16")


def _noisy_copy(rng, labels, k):
    return np.where(rng.random(labels.shape) < 0.6, labels, rng.integers(k, size=labels.shape))


def _labels(rng, shape, k):
    true = rng.integers(k, size=shape)
    return true, _noisy_copy(rng, true, k)


def binary(rng, n):
    return _labels(rng, n, 2)


def multiclass(rng, n):
    return _labels(rng, n, 7)


def many_classes(rng, n):
    return _labels(rng, n, 400)


def scattered_labels(rng, n):
    names = np.array([-(10**15), -3, 0, 8, 2**53 + 1, 2**53 + 2])
    return tuple(names[codes] for codes in _labels(rng, n, len(names)))


def whole_floats(rng, n):
    return tuple(codes - 2.0 for codes in multiclass(rng, n))


def strings(rng, n):
    return tuple(np.array(["ant", "bee", "cat", "dog"])[codes] for codes in _labels(rng, n, 4))


def multilabel(rng, n):
    return _labels(rng, (n, 4), 2)


def wide_multilabel(rng, n):
    return _labels(rng, (n, 37), 2)


def _rate(metric, data, options, **fields):
    """A row whose reference is a cell of scikit-learn's 2×2 tables, over its sum with another."""
    cell, other = {
        "specificity_score": ((0, 0), (0, 1)),
        "negative_predictive_value": ((0, 0), (1, 0)),
        "false_positive_rate": ((0, 1), (0, 0)),
        "false_negative_rate": ((1, 0), (1, 1)),
    }[metric]

    def reference(y_true, y_pred, average="binary", pos_label=1, labels=None, sample_weight=None):
        tables = sklearn.metrics.multilabel_confusion_matrix(
            y_true,
            y_pred,
            labels=[pos_label] if average == "binary" else labels,
            sample_weight=sample_weight,
            samplewise=average == "samples",
        )
        tables = tables.sum(0, keepdims=True) if average == "micro" else tables
        rates = tables[:, *cell] / (tables[:, *cell] + tables[:, *other])
        shares = {"weighted": tables[:, 1].sum(1), "samples": sample_weight}.get(average)
        return np.average(rates, weights=shares) if average else rates

    return Case(metric, data, options, reference=reference, **fields)


def share_predicted(y_true, y_pred, sample_weight=None):
    return np.average(y_pred == 1, weights=sample_weight)


CASES = [
    Case("alert_rate", binary, weighted=True, reference=share_predicted),
    _rate("specificity_score", binary, {}),
    _rate("specificity_score", multiclass, {"average": None, "labels": [6, 11, 0]}, weighted=True),
    _rate("negative_predictive_value", strings, {"average": "weighted"}, weighted=True),
    _rate("negative_predictive_value", wide_multilabel, {"average": "samples"}, weighted=True),
    _rate("false_positive_rate", multiclass, {"average": "micro"}),
    _rate("false_positive_rate", multilabel, {"average": "macro"}),
    _rate("false_negative_rate", binary, {"pos_label": 0}, weighted=True),
    Case("confusion_matrix", multiclass, dtypes=INTEGERS, sizes=EDGES, sanitize=True),
    Case("confusion_matrix", multiclass, {"normalize": "true"}, weighted=True, sanitize=True),
    Case("confusion_matrix", multiclass, {"labels": [5, 9, 1], "normalize": "pred"}),
    Case("confusion_matrix", many_classes, {"normalize": "all"}, weighted=True, sanitize=True),
    Case("confusion_matrix", scattered_labels, sizes=(257, 4099), sanitize=True),
    Case("confusion_matrix", strings),
    Case("accuracy_score", multiclass, sizes=(1, *EDGES)),
    Case("accuracy_score", binary, {"normalize": False}, dtypes=("bool",)),
    Case("accuracy_score", whole_floats, dtypes=("float64", "float32", "float16", "bfloat16")),
    Case("accuracy_score", multilabel, weighted=True, sanitize=True),
    Case("zero_one_loss", multilabel, {"normalize": False}),
    Case("zero_one_loss", strings, weighted=True),
    Case("hamming_loss", wide_multilabel, dtypes=("int64", "bool"), sanitize=True),
    Case("hamming_loss", multiclass, weighted=True),
    Case("balanced_accuracy_score", many_classes),
    Case("balanced_accuracy_score", multiclass, {"adjusted": True}, weighted=True),
    Case("precision_score", binary),
    Case("precision_score", multilabel, {"average": "samples", "zero_division": np.nan}),
    Case("precision_score", many_classes, {"average": "macro", "zero_division": np.nan}),
    Case("recall_score", binary, {"pos_label": 0}, weighted=True),
    Case("recall_score", multilabel, {"average": "samples", "zero_division": 1}, weighted=True),
    Case("recall_score", many_classes, {"average": "weighted"}),
    Case("f1_score", many_classes, {"average": "macro"}, sizes=(33, 9001), weighted=True),
    Case("f1_score", multiclass, {"average": "macro"}, sizes=(9001,)),
    Case("f1_score", strings, {"average": "micro", "labels": ["dog", "ant", "eel"]}),
    Case("f1_score", scattered_labels, {"average": None}),
    Case("f1_score", wide_multilabel, {"average": "weighted"}, weighted=True),
    Case("fbeta_score", multiclass, {"beta": 0.5, "average": "weighted"}),
    Case("fbeta_score", multilabel, {"beta": 2, "average": "samples", "labels": [3, 1]}),
    Case("jaccard_score", multiclass, {"average": "macro"}),
    Case("jaccard_score", wide_multilabel, {"average": "samples"}, weighted=True),
    Case("precision_recall_fscore_support", multiclass, weighted=True),
    Case("precision_recall_fscore_support", multilabel, {"average": "micro", "beta": 3}),
    Case("multilabel_confusion_matrix", multiclass, {"labels": [6, 11, 0]}, weighted=True),
    Case("multilabel_confusion_matrix", multilabel),
    Case("multilabel_confusion_matrix", multilabel, {"samplewise": True}, weighted=True),
    Case("matthews_corrcoef", multiclass, weighted=True),
    Case("cohen_kappa_score", multiclass),
    Case("cohen_kappa_score", multiclass, {"labels": [4, 0, 2]}, weighted=True),
    Case("cohen_kappa_score", many_classes, {"weights": "linear"}),
    Case("cohen_kappa_score", multiclass, {"weights": "quadratic", "labels": [3, 8, 0, 1]}),
    Case("class_likelihood_ratios", binary, weighted=True),
    Case("classification_report", strings, {"digits": 3}),
    Case("classification_report", multilabel, {"output_dict": True}, weighted=True),
]
