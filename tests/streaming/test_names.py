"""Short names, and the advice for a name that is unknown."""

from functools import partial

import pytest

import gpumetrics as gm
from tests.streaming.stored import GUESSES, INDICATORS, LABELS, LOGITS, SCORES

NUMBERS, CLASSES = (LABELS + 1, SCORES), (LABELS, GUESSES)
BINARY = LABELS % 2, GUESSES % 2


@pytest.mark.parametrize(
    ("name", "function", "data"),
    [
        ("mse", gm.mean_squared_error, NUMBERS),
        ("rmse", gm.root_mean_squared_error, NUMBERS),
        ("mae", gm.mean_absolute_error, NUMBERS),
        ("mape", gm.mean_absolute_percentage_error, NUMBERS),
        ("auroc", gm.roc_auc_score, (LABELS % 2, SCORES)),
        ("mcc", gm.matthews_corrcoef, CLASSES),
        ("dice", gm.f1_score, BINARY),
        ("dice_weighted", partial(gm.f1_score, average="weighted"), CLASSES),
        ("iou", gm.jaccard_score, BINARY),
        ("iou_samples", partial(gm.jaccard_score, average="samples"), (INDICATORS, LOGITS > 0)),
        ("miou", partial(gm.jaccard_score, average="macro"), CLASSES),
        ("top_1_accuracy", partial(gm.top_k_accuracy_score, k=1), (LABELS, LOGITS)),
    ],
)
def test_a_short_name_is_its_metric(name, function, data):
    assert gm.evaluate([name], *data) == {name: function(*data)}


def test_top_0_is_refused():
    with pytest.raises(ValueError, match="k must be"):
        gm.Accumulator(["top_0_accuracy"])


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("MSE", "mse"),
        ("precission", "precision"),
        ("f1_marco", "f1_macro"),
        ("macro_f1", "f1_macro"),
        ("r2_scor", "r2_score"),
        ("logloss", "log_loss"),
        ("fbeta", "fbeta_score"),
        ("mean_squared_eror", "mean_squared_error"),
    ],
)
def test_a_slip_of_spelling_is_pointed_out(name, meant):
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        gm.Accumulator([name])


@pytest.mark.parametrize(
    "name", ["bleu", "msle", "msse", "f2_score", "f2_macro", "mean_absolute_relative_error", ""]
)
def test_another_metric_is_never_suggested(name):
    with pytest.raises(ValueError, match=r"There is no metric called '\w*'\. (?!Did you mean)"):
        gm.Accumulator([name])
