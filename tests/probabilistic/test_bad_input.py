import numpy as np
import pytest

import gpumetrics as gm

THREE = [[0.2, 0.3, 0.5]] * 3
HALVES = [0.5] * 3


@pytest.mark.parametrize(
    ("name", "y_true", "y_pred", "options", "message"),
    [
        ("log_loss", [0, 1, 1], [0.5, np.nan, 0.5], {}, "y_proba contains NaN"),
        ("log_loss", [0, 1, 2], [*THREE[:2], [np.inf, 0, 0]], {}, "y_proba contains NaN"),
        ("log_loss", [0, 1, 2], [*THREE[:2], [-0.1, 0.6, 0.5]], {}, "y_proba .* probability"),
        ("brier_score_loss", [0, 1, 1], [0.5, 1.5, 0.5], {}, "y_proba .* probability"),
        ("log_loss", [0, 1, np.nan], HALVES, {}, "y_true contains NaN"),
        ("log_loss", [0, 1, 0.5], HALVES, {}, "y_true .* fractions"),
        ("log_loss", [0, 1, 1], HALVES, {"sample_weight": [1, np.inf, 1]}, "sample_weight"),
        ("log_loss", [1, 1, 1], HALVES, {}, r"only labels are \[1\]"),
        ("log_loss", [0, 2, 2], THREE, {}, r"only labels are \[0, 2\]"),
        ("log_loss", [5, 7, 7], THREE, {}, r"only labels are \[5, 7\]"),
        ("log_loss", [0, 1, 1], THREE, {"labels": [0, 1]}, "for 3 classes"),
        ("log_loss", [0, 1, 2], HALVES, {}, "has 3 classes"),
        ("log_loss", [0, 1, 3], THREE, {"labels": [0, 1, 2]}, "y_true .* one of the classes"),
        ("log_loss", [1, 1, 1], HALVES, {"labels": [1]}, "at least two"),
        ("log_loss", [[0, 2, 0]] * 3, THREE, {}, "y_true .* 0 or 1"),
        ("log_loss", [0, 1, 1], HALVES, {"y_pred": HALVES}, "y_proba alone"),
        ("brier_score_loss", ["a", "b", "b"], HALVES, {}, "pos_label"),
        ("brier_score_loss", [0, 1, 1], HALVES, {"scale_by_half": "yes"}, "scale_by_half"),
        ("hinge_loss", [0, 1, 2], [*THREE[:2], [0, -np.inf, 0]], {}, "pred_decision contains"),
        ("hinge_loss", [0, 1, 1], [[0.5, 0.5]] * 3, {}, "pred_decision has 2 columns"),
        ("hinge_loss", [[0, 1, 0]] * 3, THREE, {}, "one true label per sample"),
        ("top_k_accuracy_score", [0, 1, 2], [*THREE[:2], [np.nan, 0, 0]], {}, "y_score contains"),
        ("top_k_accuracy_score", [0, 1, 2], THREE, {"labels": [2, 1, 0]}, "sorted order"),
        ("top_k_accuracy_score", [0, 1, 2], THREE, {"k": 0}, "k must be"),
    ],
)
def test_the_error_names_the_cause(backend, name, y_true, y_pred, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(gm, name)(backend.array(y_true), backend.array(y_pred), **options)


@pytest.mark.parametrize("targets", [[0.9, 0.1], [[0.9, 0.1], [0.2, 0.8]]])
def test_soft_targets_are_sent_to_evaluate(backend, targets):
    with pytest.raises(ValueError, match=r"evaluate with predictions= and task=") as raised:
        gm.log_loss(backend.array(targets), backend.array(targets))
    assert "Threshold" not in str(raised.value)


def test_a_string_is_not_parsed_after_a_numpy_scalar():
    with pytest.raises(ValueError, match="mixes numbers"):
        gm.roc_auc_score([0, 1], [np.float64(0.5), "1.5"])
