"""The functions on data that trips other libraries, and against exact references."""

import numpy as np
import pytest
import sklearn.metrics

import gpumetrics
from gpumetrics import average_precision_score, roc_auc_score
from gpumetrics._arrays.libraries import to_numpy
from tests.agreement import assert_agrees
from tests.backends import BACKENDS
from tests.ranking.reference import exact_auc, exact_average_precision


@pytest.mark.parametrize(
    ("y", "scores", "dtype", "auc", "precision"),
    [
        ([0, 1], [30, 40], "float32", 1, 1),
        ([0, 1, 0], [0, 1e-12, 0], "float32", 1, 1),
        ([1] + [0] * 49, [0.3] * 50, "float32", 0.5, 0.02),
        ([0, 1], [-0.0, 0.0], "float32", 0.5, 0.5),
        ([0, 1], [-0.0, 0.0], "float64", 0.5, 0.5),
        ([0, 0, 1], [-1e-45, 1e-45, 3e-45], "float32", 1, 1),
        ([0, 1], [2**62, 2**62 + 1], "int64", 1, 1),
        ([1, 0, 1, 0], [2**63 - 1, 2**63 - 1, -(2**63), -(2**63)], "int64", 0.5, 0.5),
        ([1, 0, 1, 0], [2**31 - 1, 2**31 - 1, -(2**31), -(2**31)], "int32", 0.5, 0.5),
        ([0, 1], [False, True], "bool", 1, 1),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_hard_cases(backend, y, scores, dtype, auc, precision, weighted):
    data = backend.array(y), backend.array(scores, dtype)
    weights = backend.array(np.ones(len(y))) if weighted else None
    assert_agrees(roc_auc_score(*data, sample_weight=weights), auc * 1.0)
    assert_agrees(average_precision_score(*data, sample_weight=weights), precision * 1.0)


def test_weights_count(backend):
    y, scores, weights = map(backend.array, ([0, 1], [0.8, 0.3], [3, 1]))
    assert average_precision_score(y, scores, sample_weight=weights) == 0.25


def test_subnormal_thresholds_are_kept(backend):
    scores = np.array([3e-45, -1e-45], np.float32)
    *_, thresholds = gpumetrics.roc_curve(backend.array([1, 0]), backend.array(scores))
    assert_agrees(thresholds, np.array([np.inf, *scores.tolist()]), atol=0)


def test_counts_pass_the_precision_of_float32():
    n = 2**24 + 1
    counts = gpumetrics.confusion_matrix_at_thresholds(np.ones(n, bool), np.ones(n, np.float32))
    assert counts[3].tolist() == [16_777_217]


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "int64"])
@pytest.mark.parametrize("weight_scale", [None, 1e-200, 1e200])
def test_any_offset_and_scale(backend, dtype, weight_scale):
    rng = np.random.default_rng(0)
    for offset, scale in [(0, 1e-39), (1, 1e-14), (-1e6, 3), (2**60, 1e3), (0, 1e17)]:
        y = rng.permutation(40) % 2
        exact = offset + scale * (rng.normal(size=40) + y)
        scores = BACKENDS["numpy"].array(exact, dtype)
        weights = weight_scale and weight_scale * rng.uniform(0.01, 1, 40)
        data = backend.array(y), backend.array(scores)
        options = {"sample_weight": None if weights is None else backend.array(weights)}
        assert_agrees(roc_auc_score(*data, **options), exact_auc(y, scores, weights))
        expected = exact_average_precision(y, scores, weights)
        assert_agrees(average_precision_score(*data, **options), expected)


def test_negative_weights_of_positives(backend):
    y, scores, weights = [1, 0, 1, 1, 0], [0.9, 0.7, 0.5, 0.3, 0.1], [2.0, 1, -0.5, 1, 3]
    for metric in (roc_auc_score, average_precision_score):
        expected = getattr(sklearn.metrics, metric.__name__)(y, scores, sample_weight=weights)
        result = metric(*map(backend.array, (y, scores)), sample_weight=backend.array(weights))
        assert_agrees(result, expected)


def test_strided_and_unaligned_views(backend):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, 301), rng.normal(size=301).astype(np.float32)
    for view in (slice(1, None), slice(None, None, 3)):
        result = roc_auc_score(backend.array(y)[view], backend.array(scores)[view])
        assert_agrees(result, sklearn.metrics.roc_auc_score(y[view], scores[view]))


@pytest.mark.parametrize("weights", [[-1, 2, 1], [3, -2, 1]])
def test_a_class_of_negative_weight_has_no_roc_area(backend, weights):
    y, scores, weights = map(backend.array, ([0, 1, 1], [0.1, 0.5, 0.9], weights))
    with pytest.warns(gpumetrics.UndefinedMetricWarning, match="ROC AUC is NaN"):
        assert np.isnan(gpumetrics.roc_auc_score(y, scores, sample_weight=weights))


@pytest.mark.parametrize(
    ("options", "lacking"),
    [({"pos_label": 2}, "positives"), ({"sample_weight": [0, 1]}, "negatives")],
)
def test_a_det_curve_names_the_side_that_it_lacks(options, lacking):
    with pytest.raises(ValueError, match=f"there are no {lacking}"):
        gpumetrics.det_curve([0, 1], [0.1, 0.5], **options)


def test_counts_below_a_threshold_keep_a_light_tail(backend):
    y, scores, weights = [0, 1, 0, 1], [4, 3, 2, 1], [1, 1, 1e-30, 1e-20]
    data = backend.array(y), backend.array(scores)
    options = {"sample_weight": backend.array(weights)}
    tns, _, fns, _, _ = gpumetrics.confusion_matrix_at_thresholds(*data, **options)
    assert_agrees(
        (tns, fns), (np.array([1e-30, 1e-30, 0, 0]), np.array([1, 1e-20, 1e-20, 0])), atol=0
    )
    assert_agrees(
        gpumetrics.det_curve(*data, **options)[1], np.array([0, 1e-20, 1e-20, 1, 1]), atol=0
    )


def test_weighted_counts_move_only_with_their_own_side(backend):
    rng = np.random.default_rng(0)
    y, weights = (rng.random(3000) < 0.1).astype(int), np.exp(rng.normal(size=3000) * 8)
    y[-700:] = 1
    data = backend.array(y), backend.array(-np.arange(3000.0))
    counts = gpumetrics.confusion_matrix_at_thresholds(*data, sample_weight=backend.array(weights))
    tns, fps, fns, tps = map(to_numpy, counts[:4])
    for rising, side in ((-tns, 0), (fps, 0), (-fns, 1), (tps, 1)):
        assert (np.diff(rising) >= 0).all()
        assert not np.diff(rising)[y[1:] != side].any()
    assert tns[-1] == fns[-1] == 0


def test_a_threshold_needs_a_sample_with_weight(backend):
    y, scores, weights = [1, 1, 0, 1, 0], [5, 5, 4, 3, 3], [2.0, -2, 0, 0, 1]
    y, scores, weights = map(backend.array, (y, scores, weights))
    counts = gpumetrics.confusion_matrix_at_thresholds(y, scores, sample_weight=weights)
    assert_agrees(counts[-1], np.array([5, 3]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("weighted", [False, True])
def test_groups_of_very_unequal_sizes(backend, dtype, weighted):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(5), [4, 1500, 256, 6, 700]))
    y = np.argsort(np.argsort(groups, stable=True)) % 2
    scores = (rng.normal(size=len(y)) + y).round(0 if weighted else 2).astype(dtype)
    weights = rng.random(len(y)) if weighted else np.ones(len(y))
    found = gpumetrics.evaluate_groups(
        ["roc_auc", "average_precision"],
        *map(backend.array, (y, scores, groups)),
        sample_weight=backend.array(weights) if weighted else None,
    )
    for group, values in found.items():
        rows = groups == group
        for name, value in values.items():
            metric = getattr(sklearn.metrics, f"{name}_score")
            assert_agrees(value, metric(y[rows], scores[rows], sample_weight=weights[rows]))


def test_the_area_under_a_curve_of_many_chunks():
    x, y = np.random.default_rng(0).random((2, 200_001))
    x.sort()
    assert_agrees(gpumetrics.auc(x, y), np.trapezoid(y, x))
    assert_agrees(gpumetrics.auc(x[::-1], y[::-1]), np.trapezoid(y, x))
    with pytest.raises(ValueError, match="both rises and falls"):
        gpumetrics.auc(np.abs(np.arange(len(x)) - 2**16), y)
