import functools
import math

import numpy as np
import pytest
import scipy.sparse
import sklearn.metrics

import gpumetrics as gm
from tests.agreement import assert_agrees

OF_INDICATORS = ["coverage_error", "label_ranking_average_precision_score", "label_ranking_loss"]
METRICS = [*OF_INDICATORS, "dcg_score", "ndcg_score"]

# The compiled kernels take the first, and the second is sorted.
both_widths = pytest.mark.parametrize("width", [6, 520])


def rankings(rows, width):
    rng = np.random.default_rng(width)
    return rng.binomial(1, 0.4, (rows, width)), rng.integers(0, 5, (rows, width)) / 4


@both_widths
@pytest.mark.parametrize("name", METRICS)
def test_masked_entries_leave_the_ranking(backend, name, width):
    y_true, y_score = rankings(5, width)
    mask = np.arange(width) < np.array([width, 4, 0, 3, width - 1])[:, None]
    y_true[1, 0], y_score[~mask] = -100, np.nan
    weights = np.arange(1.0, 6)
    accumulator = gm.Accumulator([name], ignore_index=-100)
    for part in (slice(0), slice(2), slice(2, None)):
        true, scores, own, marks = (
            backend.array(a[part]) for a in (y_true, y_score, weights, mask)
        )
        accumulator.update(true, scores, sample_weight=own, mask=marks)
    kept, rows = mask & (y_true != -100), [0, 1, 3, 4]
    reference = getattr(sklearn.metrics, name)
    each = [reference([y_true[row, kept[row]]], [y_score[row, kept[row]]]) for row in rows]
    assert_agrees(accumulator.compute()[name], np.average(each, weights=weights[rows]))


@both_widths
def test_groups(backend, width):
    (y_true, y_score), groups = rankings(7, width), np.array([0, 2, 2, 0, 2, 2, 1])
    data, mask = map(backend.array, (y_true, y_score, groups)), backend.array(groups != 1)
    by_group = gm.evaluate_groups([gm.ndcg_score], *data, mask=mask)
    found = [each["ndcg_score"] for each in by_group.values()]
    first, last = (gm.ndcg_score(y_true[groups == g], y_score[groups == g]) for g in (0, 2))
    assert_agrees(np.array(found), np.array([first, np.nan, last]))


@both_widths
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_ignoring_ties_ranks_the_later_column_higher(backend, width, dtype):
    y_true, y_score = rankings(3, width)
    arrays = backend.array(y_true), backend.array(y_score, dtype)
    untied = y_score + np.arange(width) * 1e-6
    for k in (None, 5):
        expected = sklearn.metrics.dcg_score(y_true, untied, k=k)
        assert_agrees(gm.dcg_score(*arrays, k=k, ignore_ties=True), expected)


def test_a_mask_may_leave_fewer_labels_than_k(backend):
    y_true, y_score = rankings(3, 60)
    mask = np.arange(60) < np.array([[60], [2], [9]])
    metric, data = functools.partial(gm.ndcg_score, k=5), map(backend.array, (y_true, y_score))
    found = gm.evaluate({"ndcg": metric}, *data, mask=backend.array(mask))
    rows = zip(y_true, y_score, mask, strict=True)
    each = [sklearn.metrics.ndcg_score([y[kept]], [s[kept]], k=5) for y, s, kept in rows]
    assert_agrees(found["ndcg"], np.mean(each))


@both_widths
@pytest.mark.parametrize(
    ("true_score", "rival", "dtype", "rank"),
    [
        (2e-42, 1e-42, "float32", 1),
        (2e-39, 1e-39, "bfloat16", 1),
        (0.0, -0.0, "float32", 2),
        (1 + 2**-52, 1, "float64", 1),
    ],
)
def test_only_equal_scores_tie(backend, width, true_score, rival, dtype, rank):
    y_true = backend.array([np.arange(width) == 0])
    y_score = backend.array([[true_score, rival] + [-1] * (width - 2)], dtype)
    assert gm.label_ranking_average_precision_score(y_true, y_score) == 1 / rank


def test_a_single_label_has_perfect_precision(backend):
    arrays = backend.array([[0], [1]]), backend.array([[0.5], [0.5]])
    assert gm.label_ranking_average_precision_score(*arrays) == 1


def test_narrow_gains_do_not_wrap(backend):
    score = gm.dcg_score(backend.array([[200, 200]], "uint8"), backend.array([[1.0, 1.0]]))
    assert_agrees(score, 200 + 200 / math.log2(3))


@pytest.mark.parametrize("backend", ["numpy", "numba"], indirect=True)
def test_many_chunks(backend):
    y_true, y_score = rankings(50, 6)
    loss = gm.label_ranking_loss(np.tile(y_true, (500, 1)), np.tile(y_score, (500, 1)))
    assert_agrees(loss, sklearn.metrics.label_ranking_loss(y_true, y_score))


@pytest.mark.parametrize("name", OF_INDICATORS)
def test_sparse_truth(backend, name):
    y_true, y_score = rankings(5, 6)
    score = getattr(gm, name)(scipy.sparse.csc_array(y_true), backend.array(y_score))
    assert_agrees(score, getattr(sklearn.metrics, name)(y_true, y_score))


@both_widths
@pytest.mark.parametrize(
    ("name", "gain", "score", "message"),
    [
        ("coverage_error", 2, 0, "y_true .* 0 or 1"),
        ("label_ranking_loss", -1, 0, "y_true .* 0 or 1"),
        ("label_ranking_loss", 1, np.nan, "y_score contains NaN"),
        ("dcg_score", np.inf, 0, "y_true contains NaN"),
        ("ndcg_score", -0.5, 0, "y_true .* 0 or more"),
    ],
)
def test_bad_values(backend, width, name, gain, score, message):
    y_true, y_score = np.zeros((2, 2, width))
    y_true[1, -1], y_score[1, -1] = gain, score
    with pytest.raises(ValueError, match=message):
        getattr(gm, name)(backend.array(y_true), backend.array(y_score))


@both_widths
@pytest.mark.parametrize(
    "backend", ["torch-native", pytest.param("cupy", marks=pytest.mark.cuda)], indirect=True
)
def test_a_device_leaves_a_bad_row_out(backend, width):
    y_true, y_score = rankings(3, width)
    y_score[2, 1] = np.nan
    accumulator = gm.Accumulator([gm.dcg_score])
    accumulator.update(backend.array(y_true), backend.array(y_score))
    with pytest.warns(UserWarning, match="contains NaN"):
        found = accumulator.compute(skip_invalid=True)
    assert_agrees(found["dcg_score"], gm.dcg_score(y_true[:2], y_score[:2]))


@pytest.mark.parametrize("name", METRICS)
def test_a_vector_is_not_a_ranking(name):
    with pytest.raises(ValueError, match="pass a single row"):
        getattr(gm, name)([0, 1, 1], [0.1, 0.2, 0.3])


@both_widths
@pytest.mark.parametrize(
    ("dtype", "start"), [("int64", 2**62), ("uint64", 2**64 - 5), ("uint64", 0)]
)
def test_integer_scores_of_any_size_do_not_tie(backend, width, dtype, start):
    if dtype in backend.lacks:
        pytest.skip(f"{backend.name} computes nothing in {dtype}")
    y_true, y_score = rankings(5, width)
    mask, integers = np.indices(y_true.shape).sum(axis=0) % 3 > 0, (4 * y_score).astype(dtype)
    metrics = {name: name for name in METRICS}
    metrics["in order"] = functools.partial(gm.ndcg_score, ignore_ties=True)
    true, scores, kept = map(backend.array, (y_true, integers + start, mask))
    expected = gm.evaluate(metrics, y_true, y_score, mask=mask)
    assert_agrees(gm.evaluate(metrics, true, scores, mask=kept), expected)


@both_widths
def test_ndcg_does_not_depend_on_the_unit_of_the_gains(backend, width):
    y_true, y_score = rankings(3, width)
    y_true[:, :4] = 1
    gains, scores = map(backend.array, (y_true * [[1e308], [1], [1e-300]], y_score))
    assert_agrees(gm.ndcg_score(gains, scores), sklearn.metrics.ndcg_score(y_true, y_score))


def test_a_huge_dcg_is_right_or_refused(backend):
    gains, scores = backend.array([[1e308, 1e308, 0, 0]]), backend.array([[1.0, 1, 1, 1]])
    expected = 1e308 * sklearn.metrics.dcg_score([[1, 1, 0, 0]], [[1, 1, 1, 1]])
    assert_agrees(gm.dcg_score(gains, scores), expected)
    with pytest.raises(ValueError, match="Rescale the gains"):
        gm.dcg_score(backend.array([[1e308] * 4]), scores)
