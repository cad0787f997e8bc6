import numpy as np
import sklearn.metrics
from scipy.special import expit, softmax

from tests.cases import EDGES, FLOATS, Case, widened


def _labels(rng, n, classes):
    return rng.permutation(np.arange(n) % classes)


def two_classes(rng, n):
    return _labels(rng, n, 2), expit(rng.normal(0, 4, n))


def signs(rng, n):
    return 2 * _labels(rng, n, 2) - 1, expit(rng.normal(0, 2, n))


def decisions(rng, n):
    return _labels(rng, n, 2), rng.normal(0, 2, n)


def columns(count, labels=None):
    def data(rng, n):
        codes = _labels(rng, n, count)
        y_true = codes if labels is None else np.array(labels)[codes]
        return y_true, softmax(rng.normal(0, 3, (n, count)), axis=1)

    data.__name__ = f"{count}_columns" + ("" if labels is None else f"_from_{labels[0]}")
    return data


def one_hot(rng, n):
    y_true, y_proba = columns(4)(rng, n)
    return np.eye(4, dtype=np.int64)[y_true], y_proba


def tied_scores(rng, n):
    return _labels(rng, n, 7), rng.integers(-2, 3, (n, 7))


def clipped_log_loss(y_true, y_proba, **options):
    """scikit-learn in float64, on probabilities that are clipped as float64 or float32 is."""
    epsilon = float(np.finfo(np.float64 if y_proba.dtype == np.float64 else np.float32).eps)
    clipped = np.clip(widened(y_proba), epsilon, 1 - epsilon)
    return sklearn.metrics.log_loss(y_true, clipped, **options)


def exp_log_loss(y_true, y_proba, **options):
    return np.exp(clipped_log_loss(y_true, y_proba, **options))


WIDE = {"labels": range(4100)}


def one_less_d2(y_true, y_proba, **options):
    return 1 - sklearn.metrics.d2_log_loss_score(y_true, widened(y_proba), **options)


CASES = [
    Case("normalized_entropy", two_classes, weighted=True, reference=one_less_d2),
    Case("normalized_entropy", columns(3), reference=one_less_d2),
    Case("log_loss", two_classes, dtypes=FLOATS, reference=clipped_log_loss, sanitize=True),
    Case("log_loss", columns(10), weighted=True, sizes=EDGES, sanitize=True),
    Case("log_loss", columns(40), dtypes=FLOATS[1:], reference=clipped_log_loss),
    Case("log_loss", columns(2), {"normalize": False}),
    Case("log_loss", columns(3, ["a", "b", "c"]), {"labels": ["a", "b", "c"]}),
    Case("log_loss", columns(3, [-4, 0, 10**12]), {"labels": [-4, 0, 10**12]}),
    Case("log_loss", signs, weighted=True),
    Case("log_loss", one_hot, weighted=True, dtypes=("int64", "bool")),
    Case("perplexity", columns(10), weighted=True, reference=exp_log_loss),
    Case("d2_log_loss_score", columns(10), dtypes=("int64", "uint8")),
    Case("d2_log_loss_score", columns(257), weighted=True, sizes=(300,), real_size=30_011),
    Case("d2_log_loss_score", two_classes, weighted=True, sizes=(4099,)),
    Case("d2_log_loss_score", one_hot),
    Case("brier_score_loss", two_classes, dtypes=FLOATS[:2]),
    Case("brier_score_loss", two_classes, {"pos_label": 0, "scale_by_half": False}),
    Case("brier_score_loss", signs, weighted=True),
    Case("brier_score_loss", columns(2)),
    Case("brier_score_loss", columns(33), {"scale_by_half": True}, dtypes=FLOATS),
    Case("brier_score_loss", one_hot),
    Case("d2_brier_score", two_classes, {"pos_label": 0}, weighted=True),
    Case("d2_brier_score", columns(4100), WIDE, sizes=(5,), real_size=3001, sanitize=True),
    Case("d2_brier_score", columns(3), weighted=True),
    Case("d2_brier_score", one_hot, weighted=True),
    Case("hinge_loss", decisions, weighted=True, dtypes=FLOATS[:2]),
    Case("hinge_loss", signs),
    Case("hinge_loss", columns(100), dtypes=FLOATS[:3]),
    Case("hinge_loss", tied_scores, weighted=True, dtypes=("int64", "int8")),
    Case("top_k_accuracy_score", columns(10), dtypes=FLOATS),
    Case("top_k_accuracy_score", tied_scores, {"k": 3, "normalize": False}, weighted=True),
    Case("top_k_accuracy_score", columns(4100), {"k": 2000, **WIDE}, sizes=(9,), real_size=3001),
    Case("top_k_accuracy_score", two_classes, {"k": 1}),
    Case("top_k_accuracy_score", decisions, {"k": 1}, weighted=True),
    Case("top_k_accuracy_score", signs),
]
