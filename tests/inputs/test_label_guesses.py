"""Labels give the same results whether a guess fits them, misses a rare one, or they are found."""

import functools

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics as gm
from gpumetrics._arrays.libraries import to_numpy
from tests.dtypes import numpy_dtype

ROWS = 4500  # the strided sample is every third row
UNSEEN = 1
RNG = np.random.default_rng(0)
SCORES = RNG.uniform(0.05, 0.95, ROWS)


def drawn(common, rare=None, dtype="int64", seed=0):
    labels = np.random.default_rng(seed).choice(np.array(common, dtype), ROWS)
    if rare is not None:
        labels[UNSEEN] = rare
    return labels


@pytest.mark.parametrize(
    ("common", "rare", "dtype"),
    [
        ([-1, 1], None, "int64"),
        ([-1, 1], None, "float64"),
        ([0, 1], -1, "int64"),
        ([0, 1], -7, "int64"),
        ([-100, -3], 500, "int64"),
        ([-129, 4], None, "int64"),
        ([-1, 1], -(2**63), "int64"),
        (range(100), None, "int64"),
        (range(-5, 1300), None, "int64"),
    ],
)
def test_counts(backend, common, rare, dtype):
    true, pred = drawn(common, rare, dtype), drawn(common, None, dtype, seed=1)
    for name, options in ("confusion_matrix", {}), ("jaccard_score", {"average": None}):
        result = getattr(gm, name)(backend.array(true), backend.array(pred), **options)
        expected = getattr(sklearn.metrics, name)(true, pred, **options)
        np.testing.assert_allclose(to_numpy(result), expected, rtol=1e-12)


def test_two_models_of_signed_labels_are_compared_as_of_0_and_1(backend):
    signs = [drawn([-1, 1], seed=seed) for seed in range(3)]
    result = gm.compare("accuracy", *map(backend.array, signs))
    assert result == gm.compare("accuracy", *((each + 1) // 2 for each in signs))


def test_the_greatest_unsigned_label_is_not_minus_one(backend):
    if "uint64" in backend.lacks:
        pytest.skip("this library computes nothing in uint64")
    true, pred = drawn([1], 2**64 - 1, "uint64"), drawn([1], -1)
    pred[0] = -1
    assert gm.accuracy_score(backend.array(true), backend.array(pred)) == (ROWS - 2) / ROWS


@pytest.mark.parametrize("metric", [gm.accuracy_score, gm.log_loss, gm.roc_auc_score])
@pytest.mark.parametrize(("bad", "cause"), [(1e-20, "fractions"), (np.nan, "NaN")])
def test_an_unseen_value_that_is_no_label_is_refused(backend, metric, bad, cause):
    true = backend.array(drawn([-1, 1], bad, "float64"))
    with pytest.raises(ValueError, match=f"y_true .*{cause}"):
        metric(true, backend.array(drawn([0, 1], dtype="float64")))


@pytest.mark.parametrize(
    ("common", "rare", "dtype"),
    [
        ([-1, 1], None, "int8"),
        ([1, 2], None, "float16"),
        ([-0.0, 3], 0.0, "float32"),
        ([-5, 2**40], None, "int64"),
        ([-1], 1, "int64"),
        ([1], -1, "int64"),
        ([1], 2, "int64"),
        ([2], 1, "int64"),
        ([-1], 0, "int64"),
    ],
)
def test_one_score_for_two_labels(backend, common, rare, dtype):
    true = drawn(common, rare, dtype)
    calls = [(name, {}) for name in ("log_loss", "hinge_loss", "roc_auc_score")]
    for name in ("brier_score_loss", "average_precision_score"):
        calls += [(name, {"pos_label": int(label)}) for label in np.unique(true)]
    for name, options in calls:
        result = getattr(gm, name)(backend.array(true), backend.array(SCORES), **options)
        expected = getattr(sklearn.metrics, name)(true.astype(np.int64), SCORES, **options)
        assert result == pytest.approx(expected, rel=1e-12), (name, options)


@pytest.mark.parametrize("label", [0, -1])
def test_negatives_alone_fit_two_columns(backend, label):
    true, columns = backend.array(drawn([label])), backend.array([[0.75, 0.25]] * ROWS)
    assert gm.calibration_error(true, columns) == pytest.approx(0.25, rel=1e-12)


@pytest.mark.parametrize("ignored", [-100, 0, 1])
def test_an_ignored_label_is_neither_of_the_two(backend, ignored):
    true = drawn([-1, 2, ignored])
    arrays, kept = (backend.array(true), backend.array(SCORES)), true != ignored
    result = gm.evaluate(["roc_auc"], *arrays, ignore_index=ignored)["roc_auc"]
    assert result == pytest.approx(sklearn.metrics.roc_auc_score(true[kept], SCORES[kept]))


@pytest.mark.parametrize("count", [3, 1000, 3000])  # the last is too many for the CUDA hash set
@pytest.mark.parametrize("dtype", ["int16", "int64", "float32", "bfloat16"])
def test_labels_are_found_and_encoded(backend, dtype, count):
    common = np.arange(count) * 7 - 200  # too low for a guess
    true, pred = (drawn(common, seed=seed).astype(numpy_dtype(dtype)) for seed in (0, 1))
    pred[::2], keep = true[::2], np.arange(ROWS) % 5 > 0
    arrays = backend.array(true, dtype), backend.array(pred, dtype)
    recall = functools.partial(gm.recall_score, average=None, zero_division=0)
    (result,) = gm.evaluate([recall], *arrays, mask=backend.array(keep)).values()
    exact = (side[keep].astype(np.float64) for side in (true, pred))
    expected = sklearn.metrics.recall_score(*exact, average=None, zero_division=0)
    np.testing.assert_allclose(to_numpy(result), expected, rtol=1e-12)
