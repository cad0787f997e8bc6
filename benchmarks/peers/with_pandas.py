"""A `groupby` of a frame that is already made, with scikit-learn's metrics of each group."""

import numpy as np
import pandas as pd
import sklearn
from sklearn import metrics

_AREAS = metrics.roc_auc_score, metrics.average_precision_score


def _frame(true, groups, scores, weights):
    return pd.DataFrame(
        {"true": true, "group": groups, "weight": weights, **dict(enumerate(scores))}
    )


def _scores(table, models, functions):
    with sklearn.config_context(assume_finite=True):
        return [
            function(table["true"], table[model], sample_weight=table["weight"])
            for model in range(models)
            for function in functions
        ]


def _segments(device, true, groups, scores, sample_weight):
    frame = _frame(true, groups, [scores], sample_weight)
    return [lambda: [_scores(table, 1, _AREAS) for _, table in frame.groupby("group")]]


def _report(device, true, groups, *scores, sample_weight):
    """The bare numbers, without intervals or differences."""
    frame = _frame(true, groups, scores, sample_weight)
    functions = *_AREAS, metrics.log_loss, metrics.brier_score_loss

    def call():
        tables = frame, *(table for _, table in frame.groupby("group"))
        return np.sort([_scores(table, len(scores), functions) for table in tables], axis=None)

    return [call]


def _mase(device, true, pred, train):
    def in_long_form(**columns):
        ids = np.repeat(np.arange(len(true)), columns["y"].shape[1])
        return pd.DataFrame({"id": ids, **{name: each.ravel() for name, each in columns.items()}})

    test, history = in_long_form(y=true, pred=pred), in_long_form(y=train)

    def call():
        scales = history.groupby("id")["y"].diff().abs().groupby(history["id"]).mean()
        return ((test["y"] - test["pred"]).abs().groupby(test["id"]).mean() / scales).mean()

    return [call]


TASKS = {"segments": _segments, "report": _report, "mase": _mase}
