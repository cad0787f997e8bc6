"""A call reuses what an earlier one of the same signature settled, and nothing more."""

import numpy as np
import pytest

import gpumetrics

TRUE, PRED = np.array([0, 1, 1, 0]), np.array([0, 1, 0, 0])


def test_shapes_are_checked_after_a_good_call():
    assert gpumetrics.accuracy_score(TRUE, PRED, sample_weight=np.ones(4)) == 0.75
    with pytest.raises(ValueError, match="sample_weight has shape"):
        gpumetrics.accuracy_score(TRUE, PRED, sample_weight=np.ones(3))
    with pytest.raises(ValueError, match="same length"):
        gpumetrics.accuracy_score(TRUE, PRED[:3], sample_weight=np.ones(4))


def test_errors_name_each_function_s_own_arguments():
    bad = np.array([0, 1, np.nan, 0])
    with pytest.raises(ValueError, match="y_pred contains NaN"):
        gpumetrics.accuracy_score(TRUE, bad)
    with pytest.raises(ValueError, match="labels_pred contains NaN"):
        gpumetrics.adjusted_rand_score(TRUE, bad)


def test_each_call_has_its_own_strings():
    for names in (np.array(["a", "b"]), np.array(["d", "c"])):
        recalls = gpumetrics.recall_score(names[TRUE], names[PRED], labels=names, average=None)
        assert recalls.tolist() == [1, 0.5]
