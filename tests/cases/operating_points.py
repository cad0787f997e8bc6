"""Points of scikit-learn's curves, and SciPy's KS statistic."""

import numpy as np
from scipy import optimize, stats
from sklearn.metrics import precision_recall_curve, roc_curve

from tests.cases import FLOATS, Case, widened
from tests.cases.ranking import binary, one_class_score, signs, tied, whole_scores, words


def recall_at_precision(y_true, y_score, precision, **options):
    precisions, recalls, _ = precision_recall_curve(y_true, widened(y_score), **options)
    return recalls[precisions >= precision].max()


def precision_at_recall(y_true, y_score, recall, **options):
    precisions, recalls, _ = precision_recall_curve(y_true, widened(y_score), **options)
    return precisions[recalls >= recall].max()


def tpr_at_fpr(y_true, y_score, fpr, **options):
    fprs, tprs, _ = roc_curve(y_true, widened(y_score), drop_intermediate=False, **options)
    return tprs[fprs <= fpr].max()


def equal_error_rate(y_true, y_score, **options):
    fprs, tprs, _ = roc_curve(y_true, widened(y_score), **options)
    return optimize.brentq(lambda rate: 1 - rate - np.interp(rate, fprs, tprs), 0, 1, xtol=1e-14)


def ks_statistic(y_true, y_score, pos_label=1):
    scores, is_positive = widened(y_score), y_true == pos_label
    return stats.ks_2samp(scores[is_positive], scores[~is_positive], method="asymp").statistic


def _row(reference, data, options, **fields):
    return Case(reference.__name__, data, options, reference=reference, **fields)


CASES = [
    _row(recall_at_precision, binary, {"precision": 0.75}, dtypes=FLOATS),
    _row(recall_at_precision, words, {"precision": 0.7, "pos_label": "spam"}, weighted=True),
    _row(precision_at_recall, tied, {"recall": 0.5}),
    _row(precision_at_recall, signs, {"recall": 0.9}, weighted=True),
    _row(tpr_at_fpr, whole_scores, {"fpr": 0.25}, dtypes=("int64", "uint8")),
    _row(tpr_at_fpr, one_class_score, {"fpr": 0.1, "pos_label": 2}, weighted=True),
    _row(equal_error_rate, binary, {}, dtypes=("float32",)),
    _row(equal_error_rate, tied, {}, weighted=True),
    _row(ks_statistic, tied, {}),
    _row(ks_statistic, binary, {"pos_label": 0}),
]
