"""Shapes and dtypes that every array library has."""

import numpy as np
import pytest

import gpumetrics as gm
from tests.agreement import assert_agrees

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    "function", [gm.f1_score, gm.roc_auc_score, gm.log_loss, gm.r2_score, gm.adjusted_rand_score]
)
def test_column_vectors(backend, function):
    y, p = np.array([0, 1, 1, 0, 1]), np.array([0.0, 1, 0, 0, 1])
    expected = function(y, p)
    for true, pred in [(y[:, None], p), (y, p[:, None]), (y[:, None], p[:, None])]:
        assert_agrees(function(backend.array(true), backend.array(pred)), expected)


def test_booleans_beside_integers(backend):
    y, p = backend.array([True, False, True]), backend.array([1, 0, 0])
    assert gm.recall_score(y, p) == 0.5
    assert list(gm.classification_report(y, y, output_dict=True))[:2] == ["False", "True"]


@pytest.mark.parametrize(
    "names", [{"cat": 0, "dog": 1}, {"cat": 0, "dog": 1}.keys(), {0: "cat", 1: "dog"}.values()]
)
def test_classes_are_named_from_a_dict(names):
    report = gm.classification_report([0, 1, 1], [0, 1, 1], target_names=names, output_dict=True)
    assert (report["cat"]["support"], report["dog"]["support"]) == (1, 2)


TRUE, PRED = np.array([0, 1, 1, 0]), np.array([0, 1, 0, 0])


def test_shapes_are_checked_after_a_good_call():
    assert gm.accuracy_score(TRUE, PRED, sample_weight=np.ones(4)) == 0.75
    with pytest.raises(ValueError, match="sample_weight has shape"):
        gm.accuracy_score(TRUE, PRED, sample_weight=np.ones(3))
    with pytest.raises(ValueError, match="same length"):
        gm.accuracy_score(TRUE, PRED[:3], sample_weight=np.ones(4))


def test_errors_name_each_function_s_own_arguments():
    bad = np.array([0, 1, np.nan, 0])
    with pytest.raises(ValueError, match="y_pred contains NaN"):
        gm.accuracy_score(TRUE, bad)
    with pytest.raises(ValueError, match="labels_pred contains NaN"):
        gm.adjusted_rand_score(TRUE, bad)


def test_each_call_has_its_own_strings():
    for names in (np.array(["a", "b"]), np.array(["d", "c"])):
        recalls = gm.recall_score(names[TRUE], names[PRED], labels=names, average=None)
        assert recalls.tolist() == [1, 0.5]
