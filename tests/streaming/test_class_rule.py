"""With all the data at hand, every call reads the columns of scores as the function does."""

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

PROBABILITIES = np.random.default_rng(0).dirichlet(np.ones(3), 30)
CODES = np.arange(30) % 3
METRICS = {
    "log_loss": gm.log_loss,
    "brier_score_loss": gm.brier_score_loss,
    "hinge_loss": gm.hinge_loss,
    "top_k_accuracy": gm.top_k_accuracy_score,
    "average_precision": gm.average_precision_score,
    "roc_auc_ovr": lambda *data: gm.roc_auc_score(*data, multi_class="ovr"),
}
LABELS = {"1..3": CODES + 1, "signed": CODES - 1.0, "words": np.array(["a", "b", "c"])[CODES]}


@pytest.mark.parametrize("labels", LABELS)
def test_evaluate_agrees_with_the_functions(backend, labels):
    y_true, y_pred = backend.array(LABELS[labels]), backend.array(PROBABILITIES)
    expected = {name: function(CODES, PROBABILITIES) for name, function in METRICS.items()}
    assert_agrees(gm.evaluate(list(METRICS), y_true, y_pred), expected)


def test_so_do_dask_groups_and_intervals():
    import dask.array as da

    y_true, expected = CODES + 1, gm.log_loss(CODES, PROBABILITIES)
    chunked = da.from_array(y_true, 4), da.from_array(PROBABILITIES, (4, 3))
    assert_agrees(gm.evaluate(["log_loss"], *chunked), {"log_loss": expected})
    groups = gm.evaluate_groups(["log_loss"], y_true, PROBABILITIES, np.zeros(30))
    assert_agrees(groups[0]["log_loss"], expected)
    assert_agrees(gm.confidence_interval("log_loss", y_true, PROBABILITIES).estimate, expected)


def test_with_a_class_absent_the_columns_are_numbered_from_0():
    y_true = CODES % 2
    expected = gm.log_loss(y_true, PROBABILITIES, labels=[0, 1, 2])
    assert_agrees(gm.evaluate(["log_loss"], y_true, PROBABILITIES), {"log_loss": expected})


def test_a_stream_cannot_know_the_labels_and_says_how_to_name_them():
    with pytest.raises(ValueError, match=r"not one of the classes 0\.\.2\. Pass classes="):
        gm.Accumulator(["log_loss"]).update(CODES + 1, PROBABILITIES)
